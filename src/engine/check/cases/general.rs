//! The cases of the ops that work element by element, or move rows and columns.

use super::{Rig, tokens};
use crate::{Activation, Init, Pooling, Result, Tensor};

pub fn activations(rig: &mut Rig) -> Result<Tensor> {
    let x = tokens(rig, 20..=60, 21)?;
    let x = rig.graph.activation(x, Activation::Silu)?;
    rig.graph.activation(x, Activation::Sigmoid)
}

pub fn broadcasts(rig: &mut Rig) -> Result<Tensor> {
    let (x, graph) = (tokens(rig, 20..=40, 12)?, &mut rig.graph);
    let row = graph.parameter("row", &[12], Init::Normal(1.0))?;
    let positions = graph.parameter("positions", &[50, 12], Init::Normal(1.0))?;
    let mean = graph.pool(x, Pooling::Mean)?;
    let squares = graph.multiply(positions, positions)?;
    let y = graph.multiply(x, row)?;
    let y = graph.add(y, squares)?;
    let y = graph.multiply(mean, y)?;
    graph.add(row, y)
}

/// Halves that start on a quad, and halves that do not although the whole is in quads.
pub fn gated(rig: &mut Rig) -> Result<Tensor> {
    let x = tokens(rig, 20..=60, 24)?;
    let x = rig.graph.gated(x, Activation::Gelu, 0.2)?;
    rig.graph.gated(x, Activation::Silu, 0.0)
}

/// Columns that start on a quad, and others.
pub fn columns(rig: &mut Rig) -> Result<Tensor> {
    let (x, graph) = (tokens(rig, 20..=60, 24)?, &mut rig.graph);
    let (quads, odd) = (graph.slice(x, 8..20)?, graph.slice(x, 3..10)?);
    let y = graph.concatenate(quads, x)?;
    graph.concatenate(odd, y)
}

/// The poolings show where the longer sequences start and end.
pub fn prepend(rig: &mut Rig) -> Result<Tensor> {
    let (x, graph) = (tokens(rig, 5..=9, 24)?, &mut rig.graph);
    let first = graph.parameter("first", &[2, 24], Init::Normal(1.0))?;
    let x = graph.prepend(first, x)?;
    let mean = graph.pool(x, Pooling::Mean)?;
    [Pooling::First, Pooling::Last]
        .into_iter()
        .try_fold(mean, |sum, pooling| {
            let pooled = graph.pool(x, pooling)?;
            graph.add(sum, pooled)
        })
}
