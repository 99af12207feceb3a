//! The inputs of one step.

use std::borrow::Cow;

use super::shape::{Ids, Sequences, Tensor};

/// What a [`Session`](super::Session) runs on: a value for each input of its graph.
///
/// The session checks it before any work, and names what is missing or out of range.
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct Batch<'a> {
    pub(super) examples: usize,
    /// Each sequence's first token, and the end of the last.
    pub(super) offsets: Vec<(Sequences, Vec<usize>)>,
    pub(super) bags: Vec<(Ids, Bags)>,
    pub(super) values: Vec<(Tensor, Option<Cow<'a, [f32]>>)>,
    pub(super) labels: Option<Vec<u32>>,
    pub(super) whole: Option<Vec<u32>>,
}

/// Lists of ids, end to end.
#[derive(Debug, Clone, Default)]
pub(crate) struct Bags {
    pub ids: Vec<u32>,
    /// Where each list starts, and the last one ends.
    pub offsets: Vec<usize>,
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
        set(&mut self.bags, input, Bags { ids, offsets });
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

    /// Sets the class of each row of logits. Prediction does without.
    pub fn labels(mut self, labels: impl IntoIterator<Item = u32>) -> Self {
        self.labels = Some(labels.into_iter().collect());
        self
    }

    /// Makes this one part of a larger batch, which has these labels. The gradients of all its parts'
    /// [backwards](super::Session::backward) then add up to those of the whole.
    pub fn part_of(mut self, all_labels: impl IntoIterator<Item = u32>) -> Self {
        self.whole = Some(all_labels.into_iter().collect());
        self
    }
}

fn set<K: PartialEq, V>(entries: &mut Vec<(K, V)>, key: K, value: V) {
    entries.retain(|(other, _)| *other != key);
    entries.push((key, value));
}

pub(super) fn find<K: PartialEq, V>(entries: &[(K, V)], key: K) -> Option<&V> {
    let entry = entries.iter().find(|(other, _)| *other == key);
    entry.map(|(_, value)| value)
}
