//! BERT and its relatives, as `transformers` defines them.

mod classic;
mod family;
mod head;
mod lookups;
mod mean;
mod modern;
mod mpnet;
mod subwords;
mod tensors;

use serde::Serialize;

pub use family::Family;
pub use subwords::SubwordFeatures;
pub(crate) use {
    modern::Modern, mpnet::BUCKETS, subwords::Tokenizer, subwords::Usage, tensors::Entry,
};

use super::{Dataset, Encode, Feed};
use crate::classifier::recipe::{Recipe, epochs};
use crate::error::ensure;
use crate::{Activation, AdamW, Graph, Implementation, Result, Sequences, Tensor};

/// The sizes of [`Architecture::Pretrained`](super::Architecture::Pretrained), and which of its
/// parts learn how fast.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Pretrained {
    /// Decides the positions, the head and the names of the tensors.
    pub family: Family,
    /// The width of every token's vector.
    pub dim: usize,
    /// Each attention's heads.
    pub heads: usize,
    /// The number of encoder layers.
    pub layers: usize,
    /// The width inside each feed-forward pair.
    pub feed_forward: usize,
    /// The rows of the table of tokens.
    pub vocabulary: usize,
    /// If it is set, training leaves the embeddings and this many of the lowest layers alone.
    pub frozen: Option<usize>,
    /// Whether the head has yet to learn its task, and so learns at [`Self::NEW_HEAD_SPEED`].
    pub has_new_head: bool,
    /// Whether the head reads the mean of the tokens, and not the first.
    pub reads_mean: bool,
    /// Whether a [job](crate::fit::Job) fits the head to the encoder as it is, before the first step.
    #[serde(skip)]
    pub(crate) fits_head_first: bool,
    pub(crate) positions: usize,
    /// Only BERT and the RoBERTas have any.
    pub(crate) token_types: usize,
    pub(crate) padding_id: u32,
    pub(crate) epsilon: f64,
    #[serde(skip)]
    pub(crate) activation: Activation,
    pub(crate) dropout: f32,
    pub(crate) attention_dropout: f32,
    pub(crate) head_dropout: f32,
    /// Without these, its layers are BERT's.
    #[serde(skip)]
    pub(crate) modern: Option<Modern>,
}

impl Encode for (&Pretrained, &SubwordFeatures) {
    fn build(
        &self,
        graph: &mut Graph,
        sequences: Sequences,
        implementation: Implementation,
    ) -> Result<(Feed, Tensor)> {
        let encoder = self.0;
        encoder.set_learning_rates(graph)?;
        let (lookups, summary) = match &encoder.modern {
            Some(modern) => modern.build(encoder, graph, sequences, implementation)?,
            None => encoder.classic(graph, sequences, implementation)?,
        };
        let feed: Feed = Box::new(move |batch, chosen| lookups.fill(batch, &chosen));
        Ok((feed, summary))
    }

    fn recipe(&self, examples: usize) -> Recipe {
        self.0.recipe(examples)
    }
}

impl Recipe {
    /// For a pretrained encoder. The learning rate is 1e-4 up to a width of 384, and falls in
    /// proportion past it, as wider encoders are more easily upset.
    pub fn fine_tuning(encoder: &Pretrained, data: &Dataset) -> Self {
        encoder.recipe(data.len())
    }
}

impl Pretrained {
    /// What the learning rate of a new head is multiplied by.
    pub const NEW_HEAD_SPEED: f32 = 20.0;

    /// A tenth of fewer examples is too few to choose an epoch or a temperature, and too many to spare.
    pub(crate) const FEW_EXAMPLES: usize = 1000;

    /// The most tokens that it has positions for.
    pub fn longest(&self) -> usize {
        let unused = self.position_origin().map_or(0, |id| id as usize + 1);
        self.positions.saturating_sub(unused)
    }

    /// The columns of the widest activation that has a row for each token.
    pub(super) fn widest(&self) -> usize {
        let halves = if self.modern.is_some() { 2 } else { 1 };
        (self.dim.saturating_mul(3)).max(self.feed_forward.saturating_mul(halves))
    }

    fn recipe(&self, examples: usize) -> Recipe {
        let slowness = (self.dim as f32 / 384.0).max(1.0);
        let most_epochs = match self.fits_head_first {
            true => (6.0 * slowness) as usize,
            false => 20,
        };
        let mut recipe = Recipe {
            optimiser: AdamW {
                clip: 1.0,
                ..AdamW::new(1e-4 * (384.0 / self.dim as f32).min(1.0))
            },
            ..Recipe::plain(epochs(examples, 400.0, most_epochs))
        };
        // A backward needs every layer's activations, so a deep encoder takes fewer tokens at once.
        recipe.largest_activation = recipe.largest_activation * 12 / self.layers.max(12);
        // A short run would spend its steps on making a fitted head less sure.
        if self.fits_head_first && examples < Self::FEW_EXAMPLES {
            recipe.label_smoothing = 0.0;
        }
        recipe
    }

    fn position_origin(&self) -> Option<u32> {
        self.family.follows_roberta().then_some(self.padding_id)
    }

    pub(super) fn set_dropout(&mut self, rate: f32) {
        (self.dropout, self.attention_dropout, self.head_dropout) = (rate, rate, rate);
        if let Some(modern) = &mut self.modern {
            modern.feed_forward_dropout = rate;
        }
    }

    fn set_learning_rates(&self, graph: &mut Graph) -> Result<()> {
        if let Some(frozen) = self.frozen {
            let layers = self.layers;
            ensure!(
                frozen <= layers,
                "{frozen} layers cannot be frozen, as the encoder has {layers}"
            );
            graph.freeze("embeddings.");
            (0..frozen).for_each(|layer| graph.freeze(&format!("layers.{layer}.")));
        }
        if self.has_new_head {
            // A head that is fitted first has a pooler that starts out right.
            for layer in &head::LAYERS[usize::from(self.fits_head_first)..] {
                graph.scale_learning_rate(layer, Self::NEW_HEAD_SPEED);
            }
        }
        Ok(())
    }
}
