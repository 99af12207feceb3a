//! A batch that has been checked against its graph, as the ops see it.

use std::ops::Range;

use super::batch::{Bags, Batch, Values, find};
use super::shape::{Count, Dim, Ids, Sequences, Shape, Targets, Tensor};
use super::{AdamW, Table};
use crate::error::ensure;
use crate::kernels::dropout::Mask;
use crate::seed::derive_seed;
use crate::{Error, Result};

/// One place in a graph where dropout is applied.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct DropoutSite {
    pub(crate) index: u64,
    pub rate: f32,
}

/// What every batch of a graph must provide.
#[derive(Debug, Default)]
pub(crate) struct Inputs {
    pub most_examples: usize,
    pub sequences: Vec<Sequences>,
    pub ids: Vec<Ids>,
    pub tensors: Vec<Tensor>,
    /// Gradients of outputs, which only a backward needs.
    pub upstreams: Vec<Tensor>,
}

/// The live size of each [`Count`].
#[derive(Debug, Clone, Default)]
pub(crate) struct Sizes {
    examples: usize,
    /// The tokens and the longest length of each of the graph's sequences.
    sequences: Vec<[usize; 2]>,
}

impl Sizes {
    pub fn of(&self, dim: Dim) -> usize {
        let of = |sequences: Sequences| self.sequences.get(sequences.index as usize);
        dim.times
            * match dim.count {
                Count::One => 1,
                Count::Examples(_) => self.examples,
                Count::Tokens(it) => {
                    of(it).map_or(0, |sizes| sizes[0] + it.leading * self.examples)
                }
                Count::Longest(it) => of(it).map_or(0, |sizes| sizes[1] + it.leading),
            }
    }

    /// The rows of all blocks together, and the columns.
    pub fn flat(&self, shape: Shape) -> [usize; 2] {
        [
            self.of(shape.blocks) * self.of(shape.rows),
            self.of(shape.columns),
        ]
    }

    pub fn len(&self, shape: Shape) -> usize {
        self.flat(shape).iter().product()
    }
}

pub(crate) struct Step<'a> {
    pub(crate) batch: &'a Batch<'a>,
    pub sizes: Sizes,
    /// The seed of this step's dropout masks. There is none outside training.
    pub(crate) seed: Option<u64>,
    pub optimiser: AdamW,
    /// For the ops of an update.
    pub tables: &'a [Table],
}

impl<'a> Step<'a> {
    /// A step that no op asks about the batch.
    pub(crate) fn unchecked(batch: &'a Batch) -> Self {
        Self {
            batch,
            sizes: Sizes::default(),
            seed: None,
            optimiser: AdamW::default(),
            tables: &[],
        }
    }

    pub(crate) fn new(inputs: &Inputs, batch: &'a Batch, seed: Option<u64>) -> Result<Self> {
        let (examples, most) = (batch.examples, inputs.most_examples);
        ensure!(
            (1..=most).contains(&examples),
            "the batch has {examples} examples, and the graph takes from 1 to {most}"
        );
        let measure = |sequences: &Sequences| measure(*sequences, batch);
        let sequences = inputs
            .sequences
            .iter()
            .map(measure)
            .collect::<Result<_>>()?;
        let step = Self {
            sizes: Sizes {
                examples,
                sequences,
            },
            seed,
            ..Self::unchecked(batch)
        };

        for &ids in &inputs.ids {
            let given = find(&batch.bags, ids)
                .ok_or_else(|| missing("ids", "ids"))?
                .iter()
                .len();
            let tokens = step.sizes.of(Count::Tokens(ids.sequences).into());
            ensure!(
                given == tokens,
                "the batch has {tokens} tokens, but ids for {given}"
            );
        }
        Ok(step)
    }

    pub fn is_training(&self) -> bool {
        self.seed.is_some()
    }

    pub fn mask(&self, site: DropoutSite) -> Mask {
        let mask = |seed| Mask::new(derive_seed(seed, site.index), site.rate);
        self.seed.map(mask).unwrap_or_default()
    }

    /// Each example's rows along an axis that has a [`Dim::longest`].
    pub fn rows_by_example(&self, rows: Dim) -> impl ExactSizeIterator<Item = Range<usize>> {
        let (offsets, leading) = match rows.count {
            Count::Tokens(sequences) => {
                let own = |it: &Sequences| {
                    (it.graph, it.index, it.leading) == (sequences.graph, sequences.index, 0)
                };
                (
                    self.batch.offsets.iter().find(|(it, _)| own(it)),
                    sequences.leading,
                )
            }
            _ => (None, 1),
        };
        let start = move |example: usize| {
            offsets.map_or(0, |(_, starts)| starts[example]) + example * leading
        };
        (0..self.sizes.examples).map(move |example| start(example)..start(example + 1))
    }

    pub fn bags(&self, ids: Ids) -> &Bags {
        find(&self.batch.bags, ids).expect("`Step::new` checked the graph's ids")
    }

    /// The classes of a loss, if the batch has them.
    pub fn classes(&self, of: Targets) -> Option<Wanted<'a, u32>> {
        self.wanted(of, |values| match values {
            Values::Classes(classes) => Some(classes),
            Values::Numbers(_) => None,
        })
    }

    /// The numbers of a loss, if the batch has them.
    pub fn numbers(&self, of: Targets) -> Option<Wanted<'a, f32>> {
        self.wanted(of, |values| match values {
            Values::Numbers(numbers) => Some(numbers),
            Values::Classes(_) => None,
        })
    }

    /// Whether the batch gives these targets in any form.
    pub fn has(&self, targets: Targets) -> bool {
        find(&self.batch.targets, targets).is_some()
    }

    fn wanted<T>(
        &self,
        of: Targets,
        kind: fn(&Values) -> Option<&Vec<T>>,
    ) -> Option<Wanted<'a, T>> {
        let own = find(&self.batch.targets, of).and_then(kind)?;
        let all = find(&self.batch.whole, of).and_then(kind).unwrap_or(own);
        Some(Wanted { own, all })
    }
}

/// One loss's targets in one step.
pub(crate) struct Wanted<'a, T> {
    pub own: &'a [T],
    /// Those of the batch that this one is a part of, or else its own.
    pub all: &'a [T],
}

impl<T> Wanted<'_, T> {
    pub fn check_len(&self, loss: &str, needed: usize, unit: &str) -> Result<()> {
        let (given, all) = (self.own.len(), self.all.len());
        ensure!(
            given == needed,
            "{loss}: there are {needed} {unit}, but {given} labels"
        );
        ensure!(
            all >= given,
            "{loss}: {given} labels cannot be part of {all}"
        );
        Ok(())
    }
}

/// The tokens of some sequences in a batch, and the longest length.
fn measure(sequences: Sequences, batch: &Batch) -> Result<[usize; 2]> {
    let offsets = find(&batch.offsets, sequences).ok_or_else(|| missing("lengths", "lengths"))?;
    let (given, examples) = (offsets.len() - 1, batch.examples);
    ensure!(
        given == examples,
        "the batch has {examples} examples, but {given} lengths"
    );
    let mut longest = 0;
    for (example, ends) in offsets.windows(2).enumerate() {
        longest = longest.max(ends[1] - ends[0]);
        ensure!(
            longest <= sequences.longest,
            "example {example} has {longest} tokens, and the graph takes up to {}",
            sequences.longest
        );
    }
    let tokens = offsets[examples];
    ensure!(
        tokens <= sequences.tokens,
        "the batch has {tokens} tokens, and the graph takes up to {}",
        sequences.tokens
    );
    Ok([tokens, longest])
}

fn missing(what: &str, method: &str) -> Error {
    Error::Invalid(format!(
        "the batch has no {what}; set them with `Batch::{method}`"
    ))
}
