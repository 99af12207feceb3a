//! Sequences of vectors, standardised by the training rows. A token is a stretch of steps as a front end
//! of filters sees it, or without one a step.

mod filters;
mod front_end;
mod numbers;
mod steps;

use serde::{Deserialize, Serialize};

use super::{Architecture, Dataset, Encode, Encoder, Feed, Tokens, WideSettings};
use crate::classifier::files::VectorSequences;
use crate::classifier::recipe::{Recipe, epochs};
use crate::error::ensure;
use crate::{Graph, Implementation, Result, Sequences, Tensor};
use front_end::FrontEnd;
use numbers::Moments;
use steps::Series;

/// Each feature's mean and spread in the training rows, and any filters that were fitted to them.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct VectorFeatures {
    /// Steps past this many are ignored.
    pub max_len: Option<usize>,
    pub(crate) mean: Vec<f64>,
    pub(crate) deviation: Vec<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    front_end: Option<FrontEnd>,
}

impl Encode for (&Architecture, &VectorFeatures) {
    fn build(
        &self,
        graph: &mut Graph,
        sequences: Sequences,
        implementation: Implementation,
    ) -> Result<(Feed, Tensor)> {
        let (layers, features) = self;
        let x = graph.vectors(sequences, features.token_width())?;
        let feed: Feed = Box::new(move |batch, chosen| {
            let Tokens::Vectors { values, width, .. } = chosen.all else {
                return None;
            };
            let steps = chosen
                .places
                .iter()
                .map(|step| &values[step * width..][..*width]);
            Some(batch.values(x, Vec::from_iter(steps).concat()))
        });
        Ok((
            feed,
            layers.summarise(graph, x, implementation, Encoder::project)?,
        ))
    }

    fn recipe(&self, examples: usize) -> Recipe {
        let mut recipe = recipe(examples);
        if self.1.token_width() > self.1.mean.len() {
            // Filters have done much of the work.
            recipe.epochs = epochs(examples, 600.0, 60);
        }
        recipe
    }
}

impl Recipe {
    /// For vector sequences.
    pub fn vectors() -> Self {
        Self::plain(10)
    }
}

pub(super) fn recipe(examples: usize) -> Recipe {
    Recipe {
        epochs: epochs(examples, 2000.0, 300),
        ..Recipe::vectors()
    }
}

impl VectorFeatures {
    /// The numbers in one step.
    pub fn width(&self) -> usize {
        self.mean.len()
    }

    /// Refuses what [`Self::learn`] cannot have made.
    pub(super) fn check(&self) -> Result<()> {
        ensure!(
            self.mean.len() == self.deviation.len() && self.deviation.iter().all(|it| *it > 0.0),
            "each feature needs a mean, and a deviation above 0"
        );
        (self.front_end.iter()).try_for_each(|it| it.check(self.mean.len()))
    }

    pub(super) fn learn(
        sequences: &VectorSequences,
        rows: &[usize],
        max_len: Option<usize>,
    ) -> Result<Self> {
        let (examples, width) = (cut(sequences, max_len)?, sequences.features);
        let steps = rows.iter().flat_map(|row| examples[*row].chunks(width));
        let Moments { mean, deviation } = Moments::of(steps, width);
        Ok(Self {
            max_len,
            mean,
            deviation,
            front_end: None,
        })
    }

    /// Gives it a front end, for the rows that it has learned from.
    pub(crate) fn learn_front_end(
        &mut self,
        sequences: &VectorSequences,
        rows: &[usize],
        seed: u64,
    ) -> Result<()> {
        let (values, lengths) = self.standardise(sequences)?;
        let all = self.series(&values, &lengths);
        let training = rows.iter().map(|row| all[*row]).filter(|it| it.len() > 0);
        self.front_end = Some(FrontEnd::learn(training.collect(), seed));
        Ok(())
    }

    pub(super) fn encode(&self, sequences: &VectorSequences) -> Result<(Dataset, usize)> {
        let (values, lengths) = self.standardise(sequences)?;
        let pairs = lengths.iter().zip(&sequences.lengths);
        let were_cut = pairs.filter(|(kept, all)| kept < all).count();
        let (width, stretches) = (self.token_width(), None);
        let data = match &self.front_end {
            Some(front_end) => front_end.encode(&self.series(&values, &lengths), width),
            None => Dataset::new(
                Tokens::Vectors {
                    values,
                    width,
                    stretches,
                },
                lengths,
            ),
        };
        Ok((data, were_cut))
    }

    pub(super) fn wide(&self) -> Option<WideSettings> {
        self.front_end.as_ref()?.wide()
    }

    fn token_width(&self) -> usize {
        self.mean.len() + self.front_end.as_ref().map_or(0, FrontEnd::added_width)
    }

    /// All values up to the length limit, and each example's steps.
    fn standardise(&self, sequences: &VectorSequences) -> Result<(Vec<f32>, Vec<usize>)> {
        let (width, given) = (self.mean.len(), sequences.features);
        ensure!(
            given == width,
            "the sequences have {given} features, and the model takes {width}; give it the features that it was trained on"
        );
        let examples = cut(sequences, self.max_len)?;
        let statistics = self.mean.iter().zip(&self.deviation).cycle();
        let values = (examples.iter().copied().flatten().zip(statistics))
            .map(|(value, (mean, deviation))| ((f64::from(*value) - mean) / deviation) as f32)
            .collect();
        Ok((values, examples.iter().map(|it| it.len() / width).collect()))
    }

    fn series<'a>(&self, mut rest: &'a [f32], lengths: &[usize]) -> Vec<Series<'a>> {
        let width = self.mean.len();
        let take = |length: &usize| {
            let values;
            (values, rest) = rest.split_at(length * width);
            Series { values, width }
        };
        lengths.iter().map(take).collect()
    }
}

/// Each example's values, up to the length limit.
fn cut(sequences: &VectorSequences, max_len: Option<usize>) -> Result<Vec<&[f32]>> {
    let (width, mut rest) = (sequences.features, &sequences.values[..]);
    let steps = sequences
        .lengths
        .iter()
        .fold(0, |sum, length| length.saturating_add(sum));
    ensure!(
        width > 0 && steps.checked_mul(width) == Some(rest.len()),
        "{} values do not make {steps} steps of {width} features",
        rest.len()
    );
    let take = |&length: &usize| {
        let example;
        (example, rest) = rest.split_at(length * width);
        &example[..max_len.map_or(length, |most| length.min(most)) * width]
    };
    Ok(sequences.lengths.iter().map(take).collect())
}
