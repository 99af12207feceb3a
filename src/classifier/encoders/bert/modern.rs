//! ModernBERT: rotary positions, a window in most attentions, gated feed-forwards, and norms first.

use super::Pretrained;
use super::lookups::Lookups;
use super::tensors::{Entry, layer};
use crate::nn::{Embedding, GatedFeedForward, LayerNorm, Linear, MultiHeadAttention};
use crate::{Activation, Attention, Graph, Implementation, Pooling, Result, Sequences, Tensor};

/// The settings that only ModernBERT has.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Modern {
    /// One layer in so many, from the first on, sees the whole text.
    pub global_every: usize,
    /// How far a query of the other layers sees to each side.
    pub reach: usize,
    /// The rotary bases of the two kinds of layer.
    pub global_base: f32,
    pub local_base: f32,
    pub feed_forward_dropout: f32,
    pub head_activation: Activation,
    pub norm_bias: bool,
    pub attention_bias: bool,
    pub feed_forward_bias: bool,
    pub head_bias: bool,
    /// The ids of the tokens around a text, which only `transformers` reads from here.
    pub marks: [Option<u32>; 4],
}

impl Modern {
    /// Its inputs, and the input of the last linear layer, `[examples, dim]`.
    pub(super) fn build(
        &self,
        encoder: &Pretrained,
        graph: &mut Graph,
        sequences: Sequences,
        implementation: Implementation,
    ) -> Result<(Lookups, Tensor)> {
        let norm = (LayerNorm::new().epsilon(encoder.epsilon as f32)).bias(self.norm_bias);
        let feed_forward = GatedFeedForward::new(encoder.feed_forward)
            .activation(encoder.activation)
            .bias(self.feed_forward_bias)
            .hidden_dropout(self.feed_forward_dropout);

        let tokens = graph.ids(sequences)?;
        let table = Embedding::new(encoder.vocabulary, encoder.dim);
        let mut x = table.apply(graph, "embeddings.tokens", tokens)?;
        x = norm.apply(graph, "embeddings.norm", x)?;
        x = graph.dropout(x, encoder.dropout)?;
        for index in 0..encoder.layers {
            let name = |part| format!("layers.{index}.{part}");
            let input = match index {
                0 => x,
                _ => norm.apply(graph, &name("attention_norm"), x)?,
            };
            let attention = MultiHeadAttention::new(self.attention(encoder, index))
                .bias(self.attention_bias)
                .dropout(encoder.attention_dropout)
                .residual(x)
                .implementation(implementation);
            x = attention.apply(graph, &name("attention"), input)?.output;
            let input = norm.apply(graph, &name("feed_forward_norm"), x)?;
            x = (feed_forward.residual(x)).apply(graph, &name("feed_forward"), input)?;
        }
        x = norm.apply(graph, "norm", x)?;

        x = match encoder.reads_mean {
            true => graph.pool(x, Pooling::Mean)?,
            false => graph.pool(x, Pooling::First)?,
        };
        let pooler =
            (Linear::new(encoder.dim).bias(self.head_bias)).activation(self.head_activation);
        x = pooler.apply(graph, "pooler", x)?;
        x = norm.apply(graph, "pooler.norm", x)?;
        Ok((Lookups::of(tokens), graph.dropout(x, encoder.head_dropout)?))
    }

    fn attention(&self, encoder: &Pretrained, layer: usize) -> Attention {
        let attention = Attention::new(encoder.heads).dropout(encoder.attention_dropout);
        match layer.is_multiple_of(self.global_every) {
            true => attention.rotary(self.global_base),
            false => attention.rotary(self.local_base).window(self.reach),
        }
    }

    pub(super) fn tensors(&self, encoder: &Pretrained) -> Vec<Entry> {
        let (dim, inner) = (encoder.dim, encoder.feed_forward);
        let table = [encoder.vocabulary, dim];
        let mut entries = layer(
            &["embeddings.tokens"],
            "embeddings.tok_embeddings",
            &table,
            false,
        );
        entries.extend(layer(
            &["embeddings.norm"],
            "embeddings.norm",
            &[dim],
            self.norm_bias,
        ));
        for index in 0..encoder.layers {
            let mut add = |ours: &[&str], theirs, shape: &[usize], has_bias| {
                let name = |part: &&str| format!("layers.{index}.{part}");
                let ours = Vec::from_iter(ours.iter().map(name));
                entries.extend(layer(&ours, &name(&theirs), shape, has_bias));
            };
            if index > 0 {
                add(&["attention_norm"], "attn_norm", &[dim], self.norm_bias);
            }
            let projections = ["attention.query", "attention.key", "attention.value"];
            add(
                &projections,
                "attn.Wqkv",
                &[dim.saturating_mul(3), dim],
                self.attention_bias,
            );
            add(
                &["attention.output"],
                "attn.Wo",
                &[dim, dim],
                self.attention_bias,
            );
            add(&["feed_forward_norm"], "mlp_norm", &[dim], self.norm_bias);
            let halves = ["feed_forward.gate", "feed_forward.up"];
            add(
                &halves,
                "mlp.Wi",
                &[inner.saturating_mul(2), dim],
                self.feed_forward_bias,
            );
            add(
                &["feed_forward.down"],
                "mlp.Wo",
                &[dim, inner],
                self.feed_forward_bias,
            );
        }
        entries.extend(layer(&["norm"], "final_norm", &[dim], self.norm_bias));
        entries
    }

    pub(super) fn pooler_tensors(&self, dense: &str, dim: usize) -> Vec<Entry> {
        let mut entries = layer(&["pooler"], dense, &[dim, dim], self.head_bias);
        entries.extend(layer(&["pooler.norm"], "head.norm", &[dim], self.norm_bias));
        entries
    }
}
