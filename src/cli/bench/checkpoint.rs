//! Checkpoints with the shapes of well-known encoders and random weights, so that nothing is downloaded.

use anyhow::Result;
use serde::Deserialize;
use serde_json::{Value, json};
use wgpu_attn::Weights;

use super::folder::{Folder, uniform};
use super::texts::word_pieces;

pub(super) const MINILM_WIDTH: usize = 384;
pub(super) const BASE_WIDTH: usize = 768;

/// The `config.json` of all-MiniLM-L6-v2, at any width.
pub(super) fn minilm(width: usize) -> Value {
    json!({
        "model_type": "bert",
        "hidden_size": width,
        "intermediate_size": 4 * width,
        "num_attention_heads": if width == MINILM_WIDTH { 12 } else { 4 },
        "num_hidden_layers": 6,
        "vocab_size": 30_522,
        "max_position_embeddings": 512,
    })
}

/// That of ModernBERT-base.
pub(super) fn modernbert() -> Value {
    json!({
        "model_type": "modernbert",
        "hidden_size": BASE_WIDTH,
        "intermediate_size": 1152,
        "num_attention_heads": 12,
        "num_hidden_layers": 22,
        "vocab_size": 50_368,
        "max_position_embeddings": 8192,
        "classifier_pooling": "mean",
    })
}

/// That of all-mpnet-base-v2.
pub(super) fn mpnet() -> Value {
    json!({
        "model_type": "mpnet",
        "hidden_size": BASE_WIDTH,
        "intermediate_size": 3072,
        "num_attention_heads": 12,
        "num_hidden_layers": 12,
        "vocab_size": 30_527,
        "max_position_embeddings": 514,
        "layer_norm_eps": 1e-5,
    })
}

/// Writes the files that `train --from` reads. Every family gets BERT's tokenizer, and so the same tokens.
pub(super) fn write(folder: &Folder, config: &Value) -> Result<()> {
    let sizes = Sizes::deserialize(config)?;
    folder.write("config.json", config.to_string())?;
    let class = json!({"tokenizer_class": "BertTokenizer"});
    folder.write("tokenizer_config.json", class.to_string())?;
    folder.write("tokenizer.json", tokenizer(sizes.vocab_size).to_string())?;
    folder.write_tensors("model.safetensors", &sizes.weights())
}

fn tokenizer(vocabulary: usize) -> Value {
    let marks = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"].map(String::from);
    let unused = (0..).map(|number| format!("[unused{number}]"));
    let pieces = marks.into_iter().chain(word_pieces()).chain(unused);
    json!({
        "version": "1.0",
        "model": {
            "type": "WordPiece",
            "vocab": Value::from_iter(pieces.zip(0..vocabulary)),
            "unk_token": "[UNK]",
            "continuing_subword_prefix": "##",
            "max_input_chars_per_word": 100,
        },
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "post_processor": {"type": "BertProcessing", "cls": ["[CLS]", 2], "sep": ["[SEP]", 3]},
    })
}

#[derive(Deserialize)]
struct Sizes {
    model_type: String,
    hidden_size: usize,
    intermediate_size: usize,
    num_attention_heads: usize,
    num_hidden_layers: usize,
    vocab_size: usize,
    max_position_embeddings: usize,
}

/// Layers, by the names that `transformers` gives them, with the shapes of their weights.
type Layers = Vec<(String, Vec<usize>)>;

impl Sizes {
    fn weights(&self) -> Weights {
        let (layers, has_biases) = match &*self.model_type {
            "modernbert" => (self.of_modernbert(), false),
            _ => (self.of_bert(), true),
        };
        let (mut random, mut weights) = (fastrand::Rng::with_seed(0), Weights::new());
        let mut draw = |shape: &[usize]| uniform(shape, 0.05, &mut random);
        for (name, shape) in layers {
            let mut weight = draw(&shape);
            if shape.len() == 1 {
                weight.values.iter_mut().for_each(|gain| *gain += 1.0);
            }
            weights.insert(format!("{name}.weight"), weight);
            if has_biases && !name.ends_with("embeddings") && !name.ends_with("bias") {
                weights.insert(format!("{name}.bias"), draw(&shape[..1]));
            }
        }
        weights
    }

    /// Or of MPNet, which differs in its attention.
    fn of_bert(&self) -> Layers {
        let (dim, inner) = (self.hidden_size, self.intermediate_size);
        let (own_table, [query, key, value, output, norm]) = match &*self.model_type {
            "mpnet" => (
                (
                    "encoder.relative_attention_bias",
                    vec![32, self.num_attention_heads],
                ),
                ["attn.q", "attn.k", "attn.v", "attn.o", "LayerNorm"],
            ),
            _ => (
                ("embeddings.token_type_embeddings", vec![2, dim]),
                [
                    "self.query",
                    "self.key",
                    "self.value",
                    "output.dense",
                    "output.LayerNorm",
                ],
            ),
        };
        let positions = self.max_position_embeddings;
        let mut layers = within(
            "",
            [
                ("embeddings.word_embeddings", vec![self.vocab_size, dim]),
                ("embeddings.position_embeddings", vec![positions, dim]),
                own_table,
                ("embeddings.LayerNorm", vec![dim]),
            ],
        );
        for index in 0..self.num_hidden_layers {
            let attention = format!("encoder.layer.{index}.attention.");
            let projections = [query, key, value, output].map(|it| (it, vec![dim, dim]));
            layers.extend(within(&attention, projections));
            layers.extend(within(&attention, [(norm, vec![dim])]));
            let rest = [
                ("intermediate.dense", vec![inner, dim]),
                ("output.dense", vec![dim, inner]),
                ("output.LayerNorm", vec![dim]),
            ];
            layers.extend(within(&format!("encoder.layer.{index}."), rest));
        }
        layers
    }

    fn of_modernbert(&self) -> Layers {
        let (dim, inner, words) = (self.hidden_size, self.intermediate_size, self.vocab_size);
        let mut layers = within(
            "",
            [
                ("model.embeddings.tok_embeddings", vec![words, dim]),
                ("model.embeddings.norm", vec![dim]),
                ("model.final_norm", vec![dim]),
                ("head.dense", vec![dim, dim]),
                ("head.norm", vec![dim]),
            ],
        );
        for index in 0..self.num_hidden_layers {
            let parts = [
                ("attn_norm", vec![dim]),
                ("attn.Wqkv", vec![3 * dim, dim]),
                ("attn.Wo", vec![dim, dim]),
                ("mlp_norm", vec![dim]),
                ("mlp.Wi", vec![2 * inner, dim]),
                ("mlp.Wo", vec![dim, inner]),
            ];
            // The embeddings' norm serves the first attention.
            let parts = parts.into_iter().skip(usize::from(index == 0));
            layers.extend(within(&format!("model.layers.{index}."), parts));
        }
        layers
    }
}

fn within<'a>(prefix: &str, layers: impl IntoIterator<Item = (&'a str, Vec<usize>)>) -> Layers {
    let named = |(name, shape)| (format!("{prefix}{name}"), shape);
    layers.into_iter().map(named).collect()
}
