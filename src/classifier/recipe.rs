//! The settings of the training loop. Each encoder has its defaults.

use serde::{Deserialize, Serialize};

use crate::error::ensure;
use crate::kernels::dropout::check_rate;
use crate::{AdamW, Implementation, Result};

/// How the learning rate changes over a run.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Schedule {
    /// Up in a line over the first 5 % of the steps, then down to 0 along a cosine.
    Cosine,
    /// The same at every step.
    Constant,
}

/// How much each class counts in the loss.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ClassWeights {
    /// Every example counts the same.
    None,
    /// Every class counts the same, however few examples it has.
    Balanced,
}

/// The settings of a training run.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Recipe {
    /// Passes over the examples.
    pub epochs: usize,
    /// Examples in a step.
    pub batch_size: usize,
    /// The update, with the highest learning rate of the schedule.
    pub optimiser: AdamW,
    /// How the learning rate changes.
    pub schedule: Schedule,
    /// The share of each label that is spread over all classes.
    pub label_smoothing: f32,
    /// How much each class counts in the loss.
    pub class_weights: ClassWeights,
    /// The share of tokens that are left out of each training batch.
    pub token_dropout: f32,
    /// The share of each word's pieces that are left out of each training batch.
    pub piece_dropout: f32,
    /// The most elements of one activation. A batch with more tokens than that allows is split into
    /// parts, which changes only the rounding and the dropout masks. The default, 64 MiB, fits every
    /// device.
    pub largest_activation: usize,
    /// Which attention kernels to train through.
    pub implementation: Implementation,
    /// Decides the first weights, the order of the examples and all dropout.
    pub seed: u64,
}

impl Recipe {
    /// What each encoder's default starts from.
    pub(crate) fn plain(epochs: usize) -> Self {
        Self {
            epochs,
            batch_size: 32,
            optimiser: AdamW::new(2e-3),
            schedule: Schedule::Cosine,
            label_smoothing: 0.1,
            class_weights: ClassWeights::None,
            token_dropout: 0.0,
            piece_dropout: 0.0,
            largest_activation: 1 << 24,
            implementation: Implementation::Fused,
            seed: 0,
        }
    }

    pub(super) fn check(&self) -> Result<()> {
        ensure!(self.batch_size > 0, "the batch size must be at least 1");
        check_rate(self.token_dropout)?;
        check_rate(self.piece_dropout)?;
        self.optimiser.check()
    }

    /// The update of step number `step`, counted from 0.
    pub(super) fn optimiser(&self, step: usize, total_steps: usize) -> AdamW {
        let warm_up = total_steps.div_ceil(20);
        let factor = match self.schedule {
            Schedule::Constant => 1.0,
            Schedule::Cosine if step < warm_up => (step + 1) as f64 / warm_up as f64,
            Schedule::Cosine => {
                let progress = (step - warm_up) as f64 / (total_steps - warm_up) as f64;
                0.5 * (1.0 + (std::f64::consts::PI * progress).cos())
            }
        };
        AdamW {
            learning_rate: self.optimiser.learning_rate * factor as f32,
            ..self.optimiser
        }
    }
}

/// Steps grow with the square root of the rows: few rows need many passes, and many need few.
pub(crate) fn epochs(rows: usize, scale: f64, most: usize) -> usize {
    ((scale / (rows as f64).sqrt()).round() as usize).clamp(2, most)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cosine_schedule_warms_up_and_decays() {
        let rate = |step| Recipe::plain(1).optimiser(step, 200).learning_rate / 2e-3;
        for (step, expected) in [(0, 0.1), (9, 1.0), (10, 1.0), (105, 0.5), (199, 6.834_7e-5)] {
            approx::assert_relative_eq!(rate(step), expected, max_relative = 1e-4);
        }
    }
}
