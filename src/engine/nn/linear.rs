use super::setters;
use crate::engine::graph::ParameterSpec;
use crate::engine::ops::Affine;
use crate::engine::tensor::Shape;
use crate::error::ensure;
use crate::{Activation, Graph, Init, Result, Tensor};

/// `residual + dropout(activation(x · Wᵀ + b))`, in one kernel.
///
/// `weight` is `[outputs, inputs]` and `bias` is `[outputs]`. Both start uniform in `±1/√inputs`.
#[derive(Debug, Clone, Copy)]
#[must_use]
pub struct Linear {
    outputs: usize,
    bias: bool,
    activation: Option<Activation>,
    dropout: f32,
    residual: Option<Tensor>,
}

impl Linear {
    /// A layer with a bias, and nothing after it.
    pub fn new(outputs: usize) -> Self {
        Self {
            outputs,
            bias: true,
            activation: None,
            dropout: 0.0,
            residual: None,
        }
    }

    /// The last layer of a larger one, which passes on its own settings.
    pub(super) fn ending(
        outputs: usize,
        bias: bool,
        dropout: f32,
        residual: Option<Tensor>,
    ) -> Self {
        Self {
            bias,
            dropout,
            residual,
            ..Self::new(outputs)
        }
    }

    setters! {
        /// Whether it has a bias.
        bias: bool,
        /// Applies a function to the outputs.
        activation: Activation,
        /// Drops this share of the outputs in training.
        dropout: f32,
        /// Adds a tensor last, which may be smaller as in [`Graph::add`].
        residual: Tensor,
    }

    /// From `[rows, inputs]` to `[rows, outputs]`.
    pub fn apply(self, graph: &mut Graph, name: &str, x: Tensor) -> Result<Tensor> {
        let mut layer = self.joined(graph, &[(name.into(), self.outputs)], x)?;
        let shape = Shape::matrix(x.shape.rows, self.outputs);
        if let Some(residual) = self.residual.filter(|it| it.broadcasts_to(shape)) {
            layer.residual = Some(graph.broadcast(residual, shape, None)?);
        }
        graph.affine(x, layer)
    }

    /// Several layers on one input, by name and width, with their outputs side by side.
    pub(crate) fn joined(
        self,
        graph: &mut Graph,
        layers: &[(String, usize)],
        x: Tensor,
    ) -> Result<Affine> {
        ensure!(
            x.is_matrix(),
            "linear `{}`: the input must be [rows, width], but it is {x}",
            layers[0].0
        );
        let mut parameter = |kind: &str, inputs: &[usize]| {
            let part = |(name, outputs): &(String, usize)| {
                (format!("{name}.{kind}"), [&[*outputs], inputs].concat())
            };
            graph.parameter_from(ParameterSpec {
                parts: layers.iter().map(part).collect(),
                init: Init::Uniform((x.width() as f32).sqrt().recip()),
                sparse: false,
                shard: None,
            })
        };
        Ok(Affine {
            weight: parameter("weight", &[x.width()])?,
            bias: self.bias.then(|| parameter("bias", &[])).transpose()?,
            activation: self.activation,
            dropout: self.dropout,
            residual: self.residual,
        })
    }
}
