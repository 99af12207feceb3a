use super::setters;
use crate::{Graph, Init, Result, Tensor};

/// Gives each row a mean of 0 and a variance of 1, then applies a learned `weight` and `bias`.
#[derive(Debug, Clone, Copy)]
#[must_use]
pub struct LayerNorm {
    epsilon: f32,
    learned: bool,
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
        }
    }

    setters! {
        /// What is added to the variance.
        epsilon: f32,
        /// Whether it has a weight and a bias.
        learned: bool,
    }

    /// Keeps the shape `[rows, width]`.
    pub fn apply(self, graph: &mut Graph, name: &str, x: Tensor) -> Result<Tensor> {
        let mut parameter = |kind, value| {
            graph.parameter(
                &format!("{name}.{kind}"),
                &[x.width()],
                Init::Constant(value),
            )
        };
        let learned = match self.learned {
            true => Some([parameter("weight", 1.0)?, parameter("bias", 0.0)?]),
            false => None,
        };
        graph.layer_norm(x, learned, self.epsilon)
    }
}
