//! BERT and its relatives, as `transformers` defines them.

mod family;
mod head;
mod mean;
mod subwords;
mod tensors;

use serde::Serialize;

pub use family::Family;
pub use subwords::SubwordFeatures;
pub(crate) use {subwords::Tokenizer, subwords::Usage, tensors::Entry};

use super::{Chosen, Dataset, Encode, Feed, Tokens};
use crate::classifier::recipe::{Recipe, epochs};
use crate::error::ensure;
use crate::nn::{Embedding, EncoderLayer, LayerNorm, Linear, NormPlacement};
use crate::{
    Activation, AdamW, Attention, Batch, Graph, Ids, Implementation, Result, Sequences, Tensor,
};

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
    pub(crate) positions: usize,
    /// DistilBERT has none.
    pub(crate) token_types: usize,
    pub(crate) padding_id: u32,
    pub(crate) epsilon: f64,
    #[serde(skip)]
    pub(crate) activation: Activation,
    pub(crate) dropout: f32,
    pub(crate) attention_dropout: f32,
    pub(crate) head_dropout: f32,
}

/// The inputs of a [`Pretrained`] encoder's graph.
#[derive(Debug, Clone, Copy)]
struct Lookups {
    tokens: Ids,
    positions: Ids,
    token_types: Option<Ids>,
    /// The id that positions count from, in the families that do so.
    padding_id: Option<u32>,
    /// Whether the second of two texts has a type of its own.
    tells_texts_apart: bool,
}

impl Encode for (&Pretrained, &SubwordFeatures) {
    fn build(
        &self,
        graph: &mut Graph,
        sequences: Sequences,
        implementation: Implementation,
    ) -> Result<(Feed, Tensor)> {
        let (lookups, x) = self.0.embed(graph, sequences)?;
        let feed: Feed = Box::new(move |batch, chosen| lookups.fill(batch, &chosen));
        Ok((feed, self.0.summarise(graph, x, implementation)?))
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

    /// Whether a [job](crate::fit::Job) fits the head to the encoder as it is, before the first step.
    pub(crate) fn fits_head_first(&self) -> bool {
        self.has_new_head && self.reads_mean
    }

    fn recipe(&self, examples: usize) -> Recipe {
        let slowness = (self.dim as f32 / 384.0).max(1.0);
        let most_epochs = match self.fits_head_first() {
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
        // A short run would spend its steps on making a fitted head less sure.
        if self.fits_head_first() && examples < Self::FEW_EXAMPLES {
            recipe.label_smoothing = 0.0;
        }
        recipe
    }

    fn position_origin(&self) -> Option<u32> {
        self.family.is_roberta().then_some(self.padding_id)
    }

    pub(super) fn set_dropout(&mut self, rate: f32) {
        (self.dropout, self.attention_dropout, self.head_dropout) = (rate, rate, rate);
    }

    /// The start of the graph, up to the first layer's input.
    fn embed(&self, graph: &mut Graph, sequences: Sequences) -> Result<(Lookups, Tensor)> {
        self.set_learning_rates(graph)?;
        let look_up = |graph: &mut Graph, name: &str, rows| -> Result<_> {
            let ids = graph.ids(sequences)?;
            Ok((ids, Embedding::new(rows, self.dim).apply(graph, name, ids)?))
        };
        let (tokens, mut x) = look_up(graph, "embeddings.tokens", self.vocabulary)?;
        let mut add = |name, rows| -> Result<_> {
            let (ids, vectors) = look_up(graph, name, rows)?;
            x = graph.add(x, vectors)?;
            Ok(ids)
        };
        let token_types = (self.token_types > 0).then(|| add("embeddings.types", self.token_types));
        let lookups = Lookups {
            tokens,
            token_types: token_types.transpose()?,
            positions: add("embeddings.positions", self.positions)?,
            padding_id: self.position_origin(),
            tells_texts_apart: self.token_types > 1,
        };
        let norm = LayerNorm::new().epsilon(self.epsilon as f32);
        let x = norm.apply(graph, "embeddings.norm", x)?;
        Ok((lookups, graph.dropout(x, self.dropout)?))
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
            // The pooler of a mean starts out right.
            for layer in &head::LAYERS[usize::from(self.reads_mean)..] {
                graph.scale_learning_rate(layer, Self::NEW_HEAD_SPEED);
            }
        }
        Ok(())
    }

    /// From the embeddings to the input of the last linear layer, `[examples, dim]`.
    pub(super) fn summarise(
        &self,
        graph: &mut Graph,
        mut x: Tensor,
        implementation: Implementation,
    ) -> Result<Tensor> {
        let is_distilled = self.family == Family::DistilBert;
        let attention = Attention::new(self.heads).dropout(self.attention_dropout);
        let layer = EncoderLayer::new(attention, self.feed_forward)
            .norm(NormPlacement::After)
            .epsilon(self.epsilon as f32)
            .activation(self.activation)
            .dropout(self.dropout)
            .dropout_after_attention(!is_distilled)
            .implementation(implementation);
        for index in 0..self.layers {
            let layer = layer.first_only(!self.reads_mean && index + 1 == self.layers);
            x = layer.apply(graph, &format!("layers.{index}"), x)?.output;
        }
        if self.reads_mean {
            x = self.pool(graph, x)?;
        }
        if self.reads_mean || self.family.is_roberta() {
            x = graph.dropout(x, self.head_dropout)?;
        }
        let activation = match is_distilled {
            true => Activation::Relu,
            false => Activation::Tanh,
        };
        let pooler = Linear::new(self.dim).activation(activation);
        // After the pooler of a mean, dropout would drown it in ReLU's bias.
        let rate = if self.reads_mean {
            0.0
        } else {
            self.head_dropout
        };
        pooler.dropout(rate).apply(graph, "pooler", x)
    }
}

impl Lookups {
    fn fill(self, mut batch: Batch<'static>, chosen: &Chosen) -> Option<Batch<'static>> {
        let Tokens::Subwords { ids, types, .. } = chosen.all else {
            return None;
        };
        let ids = Vec::from_iter(chosen.of(ids));
        let (mut rest, mut positions) = (ids.iter(), Vec::with_capacity(ids.len()));
        for length in chosen.lengths {
            let mut next = self.padding_id.map_or(0, |id| id + 1);
            for id in rest.by_ref().take(*length) {
                // RoBERTa does not count a padding token, even one that is spelled out in a text.
                let is_padding = self.padding_id == Some(*id);
                positions.push(if is_padding { *id } else { next });
                next += u32::from(!is_padding);
            }
        }
        if let Some(token_types) = self.token_types {
            let type_at = |place: &usize| types.get(*place).filter(|_| self.tells_texts_apart);
            let types = chosen
                .places
                .iter()
                .map(|it| type_at(it).map_or(0, |it| u32::from(*it)));
            batch = batch.ids(token_types, types);
        }
        Some(batch.ids(self.positions, positions).ids(self.tokens, ids))
    }
}
