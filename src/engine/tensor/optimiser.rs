//! The settings of an update.

use crate::Result;
use crate::error::ensure;

/// The settings of one update by AdamW as PyTorch defines it.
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
    /// The shares that the running means of the gradient and of its square keep at each update. The
    /// default is 0.9 and 0.999. They are f64, because `1 - β₂` in f32 would be off by 1e-5.
    ///
    /// If they change during a run, the bias correction is one minus the product of the βs so far.
    /// PyTorch takes a power of the latest.
    #[cfg_attr(
        feature = "classifier",
        serde(default = "usual_betas", skip_serializing_if = "are_usual_betas")
    )]
    pub betas: [f64; 2],
    /// What is added to the root of the mean square. The default is 1e-8.
    #[cfg_attr(
        feature = "classifier",
        serde(default = "usual_epsilon", skip_serializing_if = "is_usual_epsilon")
    )]
    pub epsilon: f32,
}

fn usual_betas() -> [f64; 2] {
    [0.9, 0.999]
}

fn usual_epsilon() -> f32 {
    1e-8
}

#[cfg(feature = "classifier")]
fn are_usual_betas(betas: &[f64; 2]) -> bool {
    *betas == usual_betas()
}

#[cfg(feature = "classifier")]
fn is_usual_epsilon(epsilon: &f32) -> bool {
    *epsilon == usual_epsilon()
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
            betas: usual_betas(),
            epsilon: usual_epsilon(),
        }
    }

    /// `1 - β₁` and `1 - β₂`
    pub(crate) fn rates(&self) -> [f32; 2] {
        self.betas.map(|beta| (1.0 - beta) as f32)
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
        let Self { betas, epsilon, .. } = self;
        ensure!(
            betas.iter().all(|beta| (0.0..1.0).contains(beta)),
            "AdamW's `betas` must be from 0 to below 1, but they are {betas:?}"
        );
        // A GPU may round a smaller one to 0, and a weight without any gradient would get 0 / 0.
        ensure!(
            (1e-25..=f32::MAX).contains(epsilon),
            "AdamW's `epsilon` must be a number of at least 1e-25, but it is {epsilon}"
        );
        Ok(())
    }
}
