use super::{Linear, setters};
use crate::{Activation, Graph, Result, Tensor};

/// `down(activation(gate(x)) ∘ up(x))`, with the linear layers `gate`, `up` and `down`. With GELU it
/// is known as GeGLU, and with SiLU as SwiGLU.
#[derive(Debug, Clone, Copy)]
#[must_use]
pub struct GatedFeedForward {
    hidden: usize,
    activation: Activation,
    bias: bool,
    hidden_dropout: f32,
    dropout: f32,
    residual: Option<Tensor>,
}

impl GatedFeedForward {
    /// With `hidden` outputs each for `gate` and `up`, GELU, biases and no dropout.
    pub fn new(hidden: usize) -> Self {
        Self {
            hidden,
            activation: Activation::Gelu,
            bias: true,
            hidden_dropout: 0.0,
            dropout: 0.0,
            residual: None,
        }
    }

    setters! {
        /// The function on the gate's outputs.
        activation: Activation,
        /// Whether the three layers have biases.
        bias: bool,
        /// Drops this share of the product in training.
        hidden_dropout: f32,
        /// Drops this share of the outputs in training.
        dropout: f32,
        /// Adds a tensor last.
        residual: Tensor,
    }

    /// Keeps the shape `[rows, width]`.
    pub fn apply(self, graph: &mut Graph, name: &str, x: Tensor) -> Result<Tensor> {
        let layers = ["gate", "up"].map(|part| (format!("{name}.{part}"), self.hidden));
        let layers = Linear::new(0).bias(self.bias).joined(graph, &layers, x)?;
        let joined = graph.affine(x, layers)?;
        let product = graph.gated(joined, self.activation, self.hidden_dropout)?;
        let down = Linear::ending(x.width(), self.bias, self.dropout, self.residual);
        down.apply(graph, &format!("{name}.down"), product)
    }
}
