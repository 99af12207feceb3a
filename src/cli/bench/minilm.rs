//! A checkpoint with the shape of all-MiniLM-L6-v2 and random weights, so that nothing is downloaded.

use anyhow::Result;
use serde_json::json;
use wgpu_attn::Weights;

use super::folder::{Folder, uniform};
use super::texts::word_pieces;

pub(super) const WIDTH: usize = 384;
const LAYERS: usize = 6;
const VOCABULARY: usize = 30_522;
const POSITIONS: usize = 512;

/// Writes the files that `train --from` reads.
pub(super) fn write(folder: &Folder, width: usize) -> Result<()> {
    let config = json!({
        "model_type": "bert",
        "hidden_size": width,
        "intermediate_size": 4 * width,
        "num_attention_heads": if width == WIDTH { 12 } else { 4 },
        "num_hidden_layers": LAYERS,
        "vocab_size": VOCABULARY,
        "max_position_embeddings": POSITIONS,
    });
    folder.write("config.json", config.to_string())?;

    let marks = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"].map(String::from);
    let unused = (0..).map(|number| format!("[unused{number}]"));
    let pieces = marks.into_iter().chain(word_pieces()).chain(unused);
    folder.write(
        "vocab.txt",
        Vec::from_iter(pieces.take(VOCABULARY)).join("\n"),
    )?;
    folder.write_tensors("model.safetensors", &weights(width))
}

/// Under the names that `transformers` gives them.
fn weights(width: usize) -> Weights {
    let (square, row) = (vec![width, width], vec![width]);
    let mut shapes = vec![
        ("embeddings.word_embeddings".into(), vec![VOCABULARY, width]),
        (
            "embeddings.position_embeddings".into(),
            vec![POSITIONS, width],
        ),
        ("embeddings.token_type_embeddings".into(), vec![2, width]),
        ("embeddings.LayerNorm".into(), row.clone()),
    ];
    for layer in 0..LAYERS {
        let parts = [
            ("attention.self.query", square.clone()),
            ("attention.self.key", square.clone()),
            ("attention.self.value", square.clone()),
            ("attention.output.dense", square.clone()),
            ("attention.output.LayerNorm", row.clone()),
            ("intermediate.dense", vec![4 * width, width]),
            ("output.dense", vec![width, 4 * width]),
            ("output.LayerNorm", row.clone()),
        ];
        shapes.extend(parts.map(|(part, shape)| (format!("encoder.layer.{layer}.{part}"), shape)));
    }

    let (mut random, mut weights) = (fastrand::Rng::with_seed(0), Weights::new());
    let mut draw = |shape: &[usize]| uniform(shape, 0.05, &mut random);
    for (name, shape) in shapes {
        let mut weight = draw(&shape);
        if name.ends_with("LayerNorm") {
            weight.values.iter_mut().for_each(|gain| *gain += 1.0);
        }
        weights.insert(format!("{name}.weight"), weight);
        if !name.ends_with("embeddings") {
            weights.insert(format!("{name}.bias"), draw(&shape[..1]));
        }
    }
    weights
}
