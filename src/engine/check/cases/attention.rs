//! The cases of attention's positions, and of the gradients of its biases.

use super::Rig;
use crate::engine::nn::{Linear, MultiHeadAttention};
use crate::engine::tensor::{Count, Dim, Shape};
use crate::{Attention, AttentionInputs, Causal, Implementation, Result, Tensor};

/// Two layers with joined projections, which share a table that is a product.
pub fn positions(rig: &mut Rig) -> Result<Tensor> {
    let sequences = rig.sequences(130..=150);
    let mut x = rig.vectors(sequences, 4 * 8)?;
    let buckets = rig.variable(Shape::fixed(2 * 9 + 1, 4))?;
    let biases = rig.variable(Shape::fixed(4, 4))?;
    let table = rig.graph.matmul(buckets, biases)?;
    let settings = Attention::new(4).kv_heads(2).window(37).rotary(100.0);
    for name in ["first", "second"] {
        let inputs = AttentionInputs::from(x).relative_bias(table);
        x = (MultiHeadAttention::new(settings).apply(&mut rig.graph, name, inputs)?).output;
    }
    Ok(x)
}

/// The CPU takes its shortcut. The query stands at the last key.
pub fn one_query(rig: &mut Rig) -> Result<Tensor> {
    let sequences = rig.sequences(20..=38);
    let x = rig.vectors(sequences, 8)?;
    let query = rig.variable(Shape::matrix(rig.graph.examples(), 8))?;
    let table = rig.variable(Shape::fixed(2 * 5 + 1, 2))?;
    let layers = Linear::new(0).joined(&mut rig.graph, &[("layers".into(), 2 * 8)], x)?;
    let inputs = AttentionInputs::new(query, x, x).relative_bias(table);
    let settings = Attention::new(2).causal(Causal::BottomRight).window(11);
    let attended = (rig.graph).attention_through(query, layers, [8; 3], inputs, settings)?;
    Ok(attended.output)
}

/// A matrix for each head, which the examples share.
pub fn pairwise(rig: &mut Rig, implementation: Implementation) -> Result<Tensor> {
    let (queries, keys) = (rig.sequences(20..=36), rig.sequences(50..=90));
    let bias = rig.variable(Shape {
        blocks: Dim::fixed(2),
        rows: Count::Longest(queries).into(),
        columns: Count::Longest(keys).into(),
    })?;
    let (query, key) = (rig.vectors(queries, 2 * 7)?, rig.vectors(keys, 2 * 7)?);
    let inputs = AttentionInputs::new(query, key, key).bias(bias);
    Ok((rig
        .graph
        .attention(inputs, Attention::new(2), implementation)?)
    .output)
}
