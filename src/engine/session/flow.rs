//! A graph's forward pass, described for a reader.

use std::collections::HashMap;

use super::Session;
use crate::Result;
use crate::engine::tensor::{Dim, Tensor};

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
    /// Whether that is the weights of an unfused attention.
    pub gives_attention: bool,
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
                gives_attention: self.graph.attention_weights.contains(&output),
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
