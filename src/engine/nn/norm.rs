use super::setters;
use crate::engine::ops::Norm;
use crate::{Graph, Init, Result, Tensor};

/// Gives each row a mean of 0 and a variance of 1, then applies a learned `weight` and `bias`.
#[derive(Debug, Clone, Copy)]
#[must_use]
pub struct LayerNorm {
    epsilon: f32,
    learned: bool,
    bias: bool,
    centred: bool,
}

impl Default for LayerNorm {
    fn default() -> Self {
        Self::new()
    }
}

impl LayerNorm {
    /// With ε = 1e-5, a weight that starts at 1 and a bias that starts at 0.
    pub fn new() -> Self {
        Self {
            epsilon: 1e-5,
            learned: true,
            bias: true,
            centred: true,
        }
    }

    /// The RMS norm `x / √(mean(x²) + ε) ∘ weight`, which subtracts no mean and has no bias.
    #[doc(alias = "RmsNorm")]
    pub fn rms() -> Self {
        Self {
            bias: false,
            centred: false,
            ..Self::new()
        }
    }

    setters! {
        /// What is added to the variance.
        epsilon: f32,
        /// Whether it has any parameter.
        learned: bool,
        /// Whether it has a bias beside its weight.
        bias: bool,
    }

    /// Keeps the shape `[rows, width]`.
    pub fn apply(self, graph: &mut Graph, name: &str, x: Tensor) -> Result<Tensor> {
        let mut parameter = |is_wanted: bool, kind, value| {
            let name = format!("{name}.{kind}");
            is_wanted
                .then(|| graph.parameter(&name, &[x.width()], Init::Constant(value)))
                .transpose()
        };
        let norm = Norm {
            gain: parameter(self.learned, "weight", 1.0)?,
            bias: parameter(self.learned && self.bias, "bias", 0.0)?,
            epsilon: self.epsilon,
            centred: self.centred,
        };
        graph.layer_norm(x, norm)
    }
}
