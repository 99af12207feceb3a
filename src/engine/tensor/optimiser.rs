//! The settings of an update.

use crate::Result;
use crate::error::ensure;

/// The settings of one update by AdamW as PyTorch defines it, with β 0.9 and 0.999 and ε 1e-8.
///
/// A [sparse](crate::nn::Embedding::sparse) table is updated as by `SparseAdam` instead.
#[derive(Debug, Clone, Copy, PartialEq)]
#[cfg_attr(feature = "classifier", derive(serde::Serialize, serde::Deserialize))]
pub struct AdamW {
    /// The step size. The default is 1e-3.
    pub learning_rate: f32,
    /// Each update first shrinks the weights by this times the learning rate. The default is 0.01.
    pub weight_decay: f32,
    /// The norm that the gradients of all parameters together are scaled down to, if they exceed
    /// it. The default is 0, for no clipping.
    pub clip: f32,
}

impl Default for AdamW {
    fn default() -> Self {
        Self::new(1e-3)
    }
}

impl AdamW {
    /// The defaults, with this learning rate.
    pub fn new(learning_rate: f32) -> Self {
        Self {
            learning_rate,
            weight_decay: 0.01,
            clip: 0.0,
        }
    }

    pub(crate) fn check(&self) -> Result<()> {
        for (name, value) in [
            ("learning rate", self.learning_rate),
            ("weight decay", self.weight_decay),
            ("clipping norm", self.clip),
        ] {
            ensure!(
                value.is_finite() && value >= 0.0,
                "the {name} must be a number that is not negative, but it is {value}"
            );
        }
        Ok(())
    }
}
