//! The inputs of one step.

use std::borrow::Cow;

use super::shape::{Ids, Sequences, Targets, Tensor};

/// What a [`Session`](crate::Session) runs on: a value for each input of its graph.
///
/// The session checks it before any work, and names what is missing or out of range.
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct Batch<'a> {
    pub(crate) examples: usize,
    /// Each sequence's first token, and the end of the last.
    pub(crate) offsets: Vec<(Sequences, Vec<usize>)>,
    pub(crate) bags: Vec<(Ids, Bags)>,
    pub(crate) values: Vec<(Tensor, Option<Cow<'a, [f32]>>)>,
    pub(crate) targets: Vec<(Targets, Values)>,
    /// The targets of the batch that this one is a part of.
    pub(crate) whole: Vec<(Targets, Values)>,
    pub(crate) is_part: bool,
}

/// What a batch gives for some [`Targets`].
#[derive(Debug, Clone)]
pub(crate) enum Values {
    Classes(Vec<u32>),
    Numbers(Vec<f32>),
}

/// Lists of ids, end to end.
#[derive(Debug, Clone, Default)]
pub(crate) struct Bags {
    pub ids: Vec<u32>,
    /// Where each list starts, and the last one ends.
    pub offsets: Vec<usize>,
    /// Each id's weight in its list. Without any, it is 1 over the square root of the list's length.
    pub weights: Vec<f32>,
}

impl Bags {
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[u32]> {
        self.offsets
            .windows(2)
            .map(|ends| &self.ids[ends[0]..ends[1]])
    }
}

impl<'a> Batch<'a> {
    /// A batch of this many examples, with no inputs yet.
    pub fn new(examples: usize) -> Self {
        Self {
            examples,
            ..Self::default()
        }
    }

    /// Sets the length of each example's sequence.
    pub fn lengths(mut self, of: Sequences, lengths: impl IntoIterator<Item = usize>) -> Self {
        let ends = lengths.into_iter().scan(0, |end: &mut usize, length| {
            *end = end.saturating_add(length);
            Some(*end)
        });
        set(&mut self.offsets, of, [0].into_iter().chain(ends).collect());
        self
    }

    /// Sets one id for each token, sequence after sequence.
    pub fn ids(self, input: Ids, ids: impl IntoIterator<Item = u32>) -> Self {
        self.bags_by(input, ids, |id, all| all.push(id))
    }

    /// Sets a bag of ids for each token, such as a word and its character n-grams. A bag's vector is
    /// the sum of its ids' rows over the square root of their number.
    pub fn bags(self, input: Ids, bags: impl IntoIterator<Item: AsRef<[u32]>>) -> Self {
        self.bags_by(input, bags, |bag, ids| ids.extend(bag.as_ref()))
    }

    /// Like [`Self::bags`], where `append` adds one token's ids to those of the tokens before it.
    pub(crate) fn bags_by<T>(
        mut self,
        input: Ids,
        tokens: impl IntoIterator<Item = T>,
        mut append: impl FnMut(T, &mut Vec<u32>),
    ) -> Self {
        let (mut ids, mut offsets) = (Vec::new(), vec![0]);
        for token in tokens {
            append(token, &mut ids);
            offsets.push(ids.len());
        }
        let weights = Vec::new();
        set(
            &mut self.bags,
            input,
            Bags {
                ids,
                offsets,
                weights,
            },
        );
        self
    }

    /// Like [`Self::bags`], where each id comes with the weight of its row in the sum.
    pub fn weighted_bags(
        mut self,
        input: Ids,
        bags: impl IntoIterator<Item: IntoIterator<Item = (u32, f32)>>,
    ) -> Self {
        let (mut terms, mut offsets) = ((Vec::new(), Vec::new()), vec![0]);
        for bag in bags {
            terms.extend(bag);
            offsets.push(terms.0.len());
        }
        let (ids, weights) = terms;
        set(
            &mut self.bags,
            input,
            Bags {
                ids,
                offsets,
                weights,
            },
        );
        self
    }

    /// Sets an input tensor, row by row.
    pub fn values(mut self, input: Tensor, values: impl Into<Cow<'a, [f32]>>) -> Self {
        set(&mut self.values, input, Some(values.into()));
        self
    }

    /// Leaves an input tensor as an earlier batch of the same lengths set it, which spares the copy.
    pub fn unchanged(mut self, input: Tensor) -> Self {
        set(&mut self.values, input, None);
        self
    }

    /// Sets the class of each row of a cross-entropy's logits. Prediction does without.
    pub fn classes(mut self, of: Targets, classes: impl IntoIterator<Item = u32>) -> Self {
        set(
            &mut self.targets,
            of,
            Values::Classes(classes.into_iter().collect()),
        );
        self
    }

    /// Sets a target for each output of a binary cross-entropy or a squared error, row by row.
    pub fn numbers(mut self, of: Targets, numbers: impl IntoIterator<Item = f32>) -> Self {
        set(
            &mut self.targets,
            of,
            Values::Numbers(numbers.into_iter().collect()),
        );
        self
    }

    /// Sets the [classes](Self::classes) of the graph's first loss.
    pub fn labels(self, labels: impl IntoIterator<Item = u32>) -> Self {
        self.classes(Targets(0), labels)
    }

    /// Makes this one part of a larger batch, of which only the targets need be set. The gradients of
    /// all its parts' [backwards](crate::Session::backward) then add up to those of the whole.
    /// The gradients of a loss of your own are taken as they are, so divide them by the whole's size.
    pub fn within(mut self, whole: &Batch) -> Self {
        self.whole.clone_from(&whole.targets);
        self.is_part = true;
        self
    }

    /// [`Self::within`] a batch that has these [labels](Self::labels).
    pub fn part_of(self, all_labels: impl IntoIterator<Item = u32>) -> Self {
        self.within(&Batch::default().labels(all_labels))
    }
}

fn set<K: PartialEq, V>(entries: &mut Vec<(K, V)>, key: K, value: V) {
    entries.retain(|(other, _)| *other != key);
    entries.push((key, value));
}

pub(crate) fn find<K: PartialEq, V>(entries: &[(K, V)], key: K) -> Option<&V> {
    let entry = entries.iter().find(|(other, _)| *other == key);
    entry.map(|(_, value)| value)
}
