//! A graph's forward pass, described for a reader.

use std::collections::HashMap;

use super::{Dim, Session, Tensor};
use crate::Result;

/// One step of a [`Session::flow`].
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Operation {
    /// Its kernel, such as `matmul`.
    pub kernel: &'static str,
    /// What it computes, such as `x1·weightᵀ + bias`. Parameters go by the last part of their names.
    pub formula: String,
    /// The tensors that it reads.
    pub inputs: Vec<Operand>,
    /// The tensor that it gives.
    pub output: Operand,
}

/// A tensor of an [`Operation`].
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Operand {
    /// A parameter's name; `input` or `table` for what the caller gives; or else `x1`, `x2` and so on.
    pub name: String,
    /// Where its values come from.
    pub origin: Origin,
    /// Its axes in any batch, such as `tokens` and `128`.
    pub axes: Vec<String>,
    /// Their sizes in the last batch. Before the first, those that depend on it are 0.
    pub shape: Vec<usize>,
}

/// Where an [`Operand`]'s values come from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    /// The batch.
    Input,
    /// A table that is not learned.
    Constant,
    /// Training.
    Parameter,
    /// An operation.
    Computed,
}

impl Session {
    /// The operations of the forward pass in order, up to the one that gives `last`.
    pub fn flow(&self, last: Tensor) -> Result<Vec<Operation>> {
        self.graph.check_own(last.graph)?;
        let ops = &self.graph.ops;
        let end = ops.iter().position(|op| op.outputs()[0].id == last.id);
        let mut results = HashMap::new();
        let mut flow = Vec::new();
        for op in &ops[..end.map_or(0, |index| index + 1)] {
            let output = op.outputs()[0];
            results.insert(output.id, format!("x{}", flow.len() + 1));
            let operand = |tensor| self.operand(tensor, &results);
            let short_name = |tensor| operand(tensor).name.rsplit('.').take(1).collect();
            flow.push(Operation {
                kernel: op.name(),
                formula: op.formula(&short_name),
                inputs: op.inputs().into_iter().map(operand).collect(),
                output: operand(output),
            });
        }
        Ok(flow)
    }

    fn operand(&self, tensor: Tensor, results: &HashMap<usize, String>) -> Operand {
        let graph = &self.graph;
        let parameter = graph.parameters.iter().find(|it| it.tensor.id == tensor.id);
        let is_input = graph.inputs.tensors.iter().any(|it| it.id == tensor.id);
        let mut rank = 2 + usize::from(tensor.shape.blocks != Dim::fixed(1));
        let (name, origin) = match (parameter, results.get(&tensor.id)) {
            (Some(parameter), _) => {
                let parts = &parameter.spec.parts;
                rank = parts[0].1.len();
                let names: Vec<_> = parts.iter().map(|(name, _)| name.as_str()).collect();
                (names.join(" | "), Origin::Parameter)
            }
            (_, Some(name)) => (name.clone(), Origin::Computed),
            _ if is_input => ("input".into(), Origin::Input),
            _ => ("table".into(), Origin::Constant),
        };
        let dims = &tensor.shape.dims()[3 - rank..];
        Operand {
            name,
            origin,
            axes: dims.iter().map(Dim::to_string).collect(),
            shape: dims.iter().map(|dim| self.sizes.of(*dim)).collect(),
        }
    }
}

#[cfg(feature = "classifier")]
impl super::Graph {
    /// Keeps the weights of the last `count` unfused attentions, before dropout, and returns them in order.
    pub(crate) fn keep_attention_weights(&mut self, count: usize) -> Result<Vec<Tensor>> {
        let softmaxes = self.ops.iter().filter(|op| op.name() == "softmax");
        let mut weights: Vec<_> = softmaxes.flat_map(|op| op.outputs()).collect();
        weights.drain(..weights.len().saturating_sub(count));
        weights.iter().try_for_each(|tensor| self.keep(*tensor))?;
        Ok(weights)
    }
}
