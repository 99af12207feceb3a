//! The layers that are trained from scratch, on any encoder's tokens.

use serde::{Deserialize, Serialize};

use super::Pretrained;
use crate::error::ensure;
use crate::nn::{EncoderLayer, LayerNorm, Linear, MultiHeadAttention, PositionalEncoding};
use crate::{Attention, AttentionInputs, Graph, Implementation, Pooling, Result, Tensor};

/// A classifier's layers.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Architecture {
    /// Multi-head self-attention on the inputs as they are, then a linear layer on the first
    /// position's output. It has no positions, residual or norm.
    Attention {
        /// The width of a word's embedding. Vectors keep their own.
        dim: usize,
        /// The attention's heads.
        heads: usize,
        /// The rate on the attention's weights.
        dropout: f32,
    },
    /// Embeddings or projected vectors, positions, encoder layers, a norm, the mean over the tokens,
    /// and a linear layer.
    Encoder(Encoder),
    /// A BERT-family encoder, with the classification head that `transformers` gives it. It comes
    /// from [`Model::load_base`](crate::model::Model::load_base).
    #[serde(skip_deserializing)]
    Pretrained(Pretrained),
}

/// The sizes of [`Architecture::Encoder`].
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Encoder {
    /// The width of every token's vector.
    pub dim: usize,
    /// Each attention's heads.
    pub heads: usize,
    /// The number of encoder layers.
    pub layers: usize,
    /// The width inside each feed-forward pair.
    pub feed_forward: usize,
    /// The rate within the layers and before the last one. Word embeddings get it twice over.
    pub dropout: f32,
}

impl Architecture {
    /// The columns of the widest activation that has a row for each token.
    pub(crate) fn widest(&self) -> usize {
        match self {
            Self::Attention { dim, .. } => dim.saturating_mul(2),
            Self::Encoder(Encoder {
                dim, feed_forward, ..
            }) => dim.saturating_mul(3).max(*feed_forward),
            Self::Pretrained(encoder) => encoder.widest(),
        }
    }

    /// The width of a word's embedding.
    pub fn dim(&self) -> usize {
        match self {
            Self::Attention { dim, .. }
            | Self::Encoder(Encoder { dim, .. })
            | Self::Pretrained(Pretrained { dim, .. }) => *dim,
        }
    }

    /// The same layers with another dropout rate.
    pub fn with_dropout(mut self, rate: f32) -> Self {
        match &mut self {
            Self::Attention { dropout, .. } | Self::Encoder(Encoder { dropout, .. }) => {
                *dropout = rate
            }
            Self::Pretrained(encoder) => encoder.set_dropout(rate),
        }
        self
    }

    /// From `[tokens, width]` to `[examples, width]`. `prepare` makes the input of the encoder layers,
    /// which unlike a lone attention need positions.
    pub(super) fn summarise(
        &self,
        graph: &mut Graph,
        x: Tensor,
        implementation: Implementation,
        prepare: fn(&Encoder, &mut Graph, Tensor) -> Result<Tensor>,
    ) -> Result<Tensor> {
        match *self {
            Self::Attention { heads, dropout, .. } => {
                // Only the first position's output is read, so only it asks.
                let inputs = AttentionInputs::new(graph.pool(x, Pooling::First)?, x, x);
                let layer = MultiHeadAttention::new(Attention::new(heads).dropout(dropout));
                Ok(layer
                    .implementation(implementation)
                    .apply(graph, "attention", inputs)?
                    .output)
            }
            Self::Encoder(encoder) => {
                let attention = Attention::new(encoder.heads).dropout(encoder.dropout);
                attention.check()?;
                let x = prepare(&encoder, graph, x)?;
                encoder.summarise(graph, x, attention, implementation)
            }
            Self::Pretrained(_) => unreachable!("`encoder` gives it only its own tokenizer"),
        }
    }
}

impl Encoder {
    pub(crate) const MOST_LAYERS: usize = 256;

    /// For tokens that are not learned: a linear layer to its width, and positions.
    pub(super) fn project(&self, graph: &mut Graph, x: Tensor) -> Result<Tensor> {
        let x = Linear::new(self.dim).apply(graph, "projection", x)?;
        PositionalEncoding::new().apply(graph, x)
    }

    fn summarise(
        self,
        graph: &mut Graph,
        mut x: Tensor,
        attention: Attention,
        implementation: Implementation,
    ) -> Result<Tensor> {
        ensure!(
            self.layers <= Self::MOST_LAYERS,
            "an encoder has at most {} layers, but {} were asked for",
            Self::MOST_LAYERS,
            self.layers
        );
        let layer = EncoderLayer::new(attention, self.feed_forward).implementation(implementation);
        for index in 0..self.layers {
            x = layer.apply(graph, &format!("layers.{index}"), x)?.output;
        }
        let x = LayerNorm::new().apply(graph, "norm", x)?;
        let mean = graph.pool(x, Pooling::Mean)?;
        graph.dropout(mean, self.dropout)
    }
}
