//! BERT, and the families that keep its layers: learned positions, and a norm after each residual.

use super::lookups::Lookups;
use super::tensors::{Entry, layer};
use super::{Family, Pretrained, mpnet};
use crate::nn::{Embedding, EncoderLayer, LayerNorm, Linear, NormPlacement};
use crate::{Activation, Attention, Graph, Implementation, Result, Sequences, Tensor};

/// Our names for the parts of an encoder layer.
const PARTS: [&str; 8] = [
    "attention.query",
    "attention.key",
    "attention.value",
    "attention.output",
    "attention_norm",
    "feed_forward.up",
    "feed_forward.down",
    "feed_forward_norm",
];

const BERT_PARTS: [&str; 8] = [
    "attention.self.query",
    "attention.self.key",
    "attention.self.value",
    "attention.output.dense",
    "attention.output.LayerNorm",
    "intermediate.dense",
    "output.dense",
    "output.LayerNorm",
];

const DISTILBERT_PARTS: [&str; 8] = [
    "attention.q_lin",
    "attention.k_lin",
    "attention.v_lin",
    "attention.out_lin",
    "sa_layer_norm",
    "ffn.lin1",
    "ffn.lin2",
    "output_layer_norm",
];

impl Pretrained {
    /// Its inputs, and the input of the last linear layer, `[examples, dim]`.
    pub(super) fn classic(
        &self,
        graph: &mut Graph,
        sequences: Sequences,
        implementation: Implementation,
    ) -> Result<(Lookups, Tensor)> {
        let (lookups, mut x) = self.embed(graph, sequences)?;
        let attention = Attention::new(self.heads).dropout(self.attention_dropout);
        let mut layer = EncoderLayer::new(attention, self.feed_forward)
            .norm(NormPlacement::After)
            .epsilon(self.epsilon as f32)
            .activation(self.activation)
            .dropout(self.dropout)
            .dropout_after_attention(self.family != Family::DistilBert)
            .implementation(implementation);
        if self.family == Family::MpNet {
            layer = layer.relative_bias(mpnet::relative_bias(graph, self.heads)?);
        }
        for index in 0..self.layers {
            let layer = layer.first_only(!self.reads_mean && index + 1 == self.layers);
            x = layer.apply(graph, &format!("layers.{index}"), x)?.output;
        }
        if self.reads_mean {
            x = self.pool(graph, x)?;
        }
        Ok((lookups, self.pooler(graph, x)?))
    }

    fn embed(&self, graph: &mut Graph, sequences: Sequences) -> Result<(Lookups, Tensor)> {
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
            positions: Some(add("embeddings.positions", self.positions)?),
            padding_id: self.position_origin(),
            tells_texts_apart: self.token_types > 1,
        };
        let norm = LayerNorm::new().epsilon(self.epsilon as f32);
        let x = norm.apply(graph, "embeddings.norm", x)?;
        Ok((lookups, graph.dropout(x, self.dropout)?))
    }

    fn pooler(&self, graph: &mut Graph, x: Tensor) -> Result<Tensor> {
        let [before, after] = match (self.reads_mean, self.family.follows_roberta()) {
            // After the pooler of a mean, dropout would drown it in ReLU's bias.
            (true, _) => [self.head_dropout, 0.0],
            (false, true) => [self.head_dropout; 2],
            (false, false) => [0.0, self.head_dropout],
        };
        let activation = match self.family {
            Family::DistilBert => Activation::Relu,
            _ => Activation::Tanh,
        };
        let x = graph.dropout(x, before)?;
        let pooler = Linear::new(self.dim).activation(activation);
        pooler.dropout(after).apply(graph, "pooler", x)
    }

    pub(super) fn classic_tensors(&self) -> Vec<Entry> {
        let (dim, inner) = (self.dim, self.feed_forward);
        let mut entries = Vec::new();
        for (ours, theirs, rows) in [
            ("tokens", "word", self.vocabulary),
            ("positions", "position", self.positions),
            ("types", "token_type", self.token_types),
        ] {
            let theirs = format!("embeddings.{theirs}_embeddings");
            let table = layer(
                &[format!("embeddings.{ours}")],
                &theirs,
                &[rows, dim],
                false,
            );
            entries.extend(table.into_iter().filter(|_| rows > 0));
        }
        entries.extend(layer(
            &["embeddings.norm"],
            "embeddings.LayerNorm",
            &[dim],
            true,
        ));

        let (stack, parts) = match self.family {
            Family::DistilBert => ("transformer", DISTILBERT_PARTS),
            Family::MpNet => {
                entries.extend(mpnet::tensors(self.heads));
                ("encoder", mpnet::PARTS)
            }
            _ => ("encoder", BERT_PARTS),
        };
        let (square, row): (&[usize], &[usize]) = (&[dim, dim], &[dim]);
        let (up, down): (&[usize], &[usize]) = (&[inner, dim], &[dim, inner]);
        let shapes = [square, square, square, square, row, up, down, row];
        for index in 0..self.layers {
            for ((ours, theirs), shape) in PARTS.iter().zip(parts).zip(shapes) {
                let theirs = format!("{stack}.layer.{index}.{theirs}");
                entries.extend(layer(
                    &[format!("layers.{index}.{ours}")],
                    &theirs,
                    shape,
                    true,
                ));
            }
        }
        entries
    }
}
