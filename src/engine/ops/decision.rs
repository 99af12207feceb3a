//! What an update does with the gradients: how far it scales them, or that it skips them.

use crate::engine::cpu::Frame;
use crate::engine::cpu::math::sum_of;
use crate::engine::graph::Control;
use crate::engine::tensor::Tensor;

/// The loss scale doubles after this many steps without an overflow, and after every step until the first.
pub(super) const GROWTH_INTERVAL: u32 = 200;

/// What the next [`Control`] follows from. `shaders/lib/control.wgsl` is the other half.
#[derive(Clone, Copy)]
pub(super) struct Decision {
    /// The parts of the gradients' sum of squares.
    pub squares: Tensor,
    /// A copy of the control as the last update left it.
    pub before: Tensor,
    pub scales_loss: bool,
}

impl Decision {
    pub fn largest_loss_scale(&self) -> f32 {
        if self.scales_loss {
            Control::LARGEST_LOSS_SCALE
        } else {
            1.0
        }
    }

    pub fn take(&self, frame: &Frame) -> Control {
        let total = sum_of(frame.read(self.squares).flat(), |part| part);
        let clip = frame.step.optimiser.clip;
        let mut state = Control::from_values(frame.read(self.before).flat());
        let skips = !total.is_finite() || state.failed_at != 0;
        state.attempts = state.attempts.wrapping_add(1);
        state.skips = state.skips << 1 | u32::from(skips);
        if !skips {
            let norm = total.sqrt() / state.loss_scale;
            let clipping = if clip > 0.0 {
                (clip / (norm + 1e-6)).min(1.0)
            } else {
                1.0
            };
            state.gradient_factor = clipping / state.loss_scale;
            let [first_rate, second_rate] = frame.step.optimiser.rates();
            state.first_correction += first_rate * (1.0 - state.first_correction);
            state.second_correction += second_rate * (1.0 - state.second_correction);
            state.calm_steps = state.calm_steps.wrapping_add(1);
            if state.calm_steps.is_multiple_of(GROWTH_INTERVAL)
                || state.calm_steps == state.attempts
            {
                state.loss_scale = (2.0 * state.loss_scale).min(self.largest_loss_scale());
            }
        } else if state.loss_scale > 1.0 {
            state.loss_scale *= 0.5;
            state.calm_steps = 0;
        } else if state.failed_at == 0 {
            state.failed_at = state.attempts;
        }
        state
    }
}
