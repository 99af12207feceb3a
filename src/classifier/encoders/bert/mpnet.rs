//! MPNet: RoBERTa's layers, whose attentions share a learned bias by relative position.

use super::tensors::{Entry, layer};
use crate::{Graph, Init, Result, Tensor};

/// Its names for the parts of an encoder layer.
pub(super) const PARTS: [&str; 8] = [
    "attention.attn.q",
    "attention.attn.k",
    "attention.attn.v",
    "attention.attn.o",
    "attention.LayerNorm",
    "intermediate.dense",
    "output.dense",
    "output.LayerNorm",
];

/// Among the embeddings, so that it is frozen with them, and frozen layers need no backward.
const TABLE: &str = "embeddings.distances";

/// The rows of that table: half for the keys up to the query, and half for those after it.
pub(crate) const BUCKETS: usize = 32;

/// The distance from which all keys on one side share a bucket.
const REACH: isize = 91;

/// A bucket for each distance below 8, and then two for each doubling.
fn bucket(offset: isize) -> usize {
    let on_its_side = match offset.unsigned_abs() {
        distance @ ..8 => distance,
        distance => 8 + (distance.pow(2) / 64).ilog2() as usize,
    };
    on_its_side + BUCKETS / 2 * usize::from(offset > 0)
}

/// `[2 · REACH + 1, heads]`: the bias of a key at each offset from its query.
pub(super) fn relative_bias(graph: &mut Graph, heads: usize) -> Result<Tensor> {
    let one_hot = |offset| (0..BUCKETS).map(move |it| f32::from(it == bucket(offset)));
    let buckets = graph.constant((-REACH..=REACH).flat_map(one_hot).collect(), BUCKETS)?;
    let name = format!("{TABLE}.weight");
    let table = graph.parameter(&name, &[BUCKETS, heads], Init::Constant(0.0))?;
    graph.matmul(buckets, table)
}

/// Those that RoBERTa lacks.
pub(super) fn tensors(heads: usize) -> Vec<Entry> {
    let theirs = "encoder.relative_attention_bias";
    layer(&[TABLE], theirs, &[BUCKETS, heads], false)
}
