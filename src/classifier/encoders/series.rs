//! Sequences of vectors: each step is a token, standardised by the training rows.

use serde::{Deserialize, Serialize};

use super::{Architecture, Dataset, Encode, Encoder, Feed, Tokens};
use crate::classifier::files::VectorSequences;
use crate::classifier::recipe::{Recipe, epochs};
use crate::error::ensure;
use crate::{Graph, Implementation, Result, Sequences, Tensor};

/// Each feature's mean and spread in the training rows.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct VectorFeatures {
    /// Steps past this many are ignored.
    pub max_len: Option<usize>,
    pub(crate) mean: Vec<f64>,
    pub(crate) deviation: Vec<f64>,
}

impl Encode for (&Architecture, &VectorFeatures) {
    fn build(
        &self,
        graph: &mut Graph,
        sequences: Sequences,
        implementation: Implementation,
    ) -> Result<(Feed, Tensor)> {
        let (layers, features) = self;
        let x = graph.vectors(sequences, features.mean.len())?;
        let feed: Feed = Box::new(move |batch, chosen| {
            let Tokens::Vectors { values, width } = chosen.all else {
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
        recipe(examples)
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
    /// Refuses what [`Self::learn`] cannot have made.
    pub(super) fn check(&self) -> Result<()> {
        ensure!(
            self.mean.len() == self.deviation.len() && self.deviation.iter().all(|it| *it > 0.0),
            "each feature needs a mean, and a deviation above 0"
        );
        Ok(())
    }

    pub(super) fn learn(
        sequences: &VectorSequences,
        rows: &[usize],
        max_len: Option<usize>,
    ) -> Result<Self> {
        let (examples, width) = (cut(sequences, max_len)?, sequences.features);
        let steps = || rows.iter().flat_map(|row| examples[*row].chunks(width));
        let count = steps().count().max(1) as f64;
        let means_of = |term: &dyn Fn(usize, f64) -> f64| {
            let mut means = vec![0.0; width];
            for step in steps() {
                for (feature, value) in step.iter().enumerate() {
                    means[feature] += term(feature, f64::from(*value));
                }
            }
            means.into_iter().map(|sum| sum / count).collect::<Vec<_>>()
        };
        let mean = means_of(&|_, value| value);
        let variance = means_of(&|feature, value| (value - mean[feature]).powi(2));
        // A feature that never varies is left at its scale.
        let deviation = variance
            .into_iter()
            .map(|it| if it > 0.0 { it.sqrt() } else { 1.0 });
        Ok(Self {
            max_len,
            deviation: deviation.collect(),
            mean,
        })
    }

    pub(super) fn encode(&self, sequences: &VectorSequences) -> Result<(Dataset, usize)> {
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
        let lengths = examples.iter().map(|example| example.len() / width);
        let were_cut = lengths
            .clone()
            .zip(&sequences.lengths)
            .filter(|(kept, all)| kept < all)
            .count();
        Ok((
            Dataset::new(Tokens::Vectors { values, width }, lengths),
            were_cut,
        ))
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
