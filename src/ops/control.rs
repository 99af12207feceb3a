//! The optimiser's state, which lives on the device so that no step waits for the host: clipping,
//! Adam's corrections, loss scaling and the guard against gradients that are not finite.

use super::adamw::{FIRST_RATE, SECOND_RATE};
use crate::cpu::Frame;
use crate::cpu::math::sum_of;
use crate::gpu::Binder;
use crate::graph::Tensor;
use crate::kernels::{Region, Shader, shared_struct};

/// The loss scale doubles after this many steps without an overflow.
pub(super) const GROWTH_INTERVAL: u32 = 200;
const LARGEST_LOSS_SCALE: f32 = 65_536.0;

shared_struct! {
    pub(crate) struct Control {
        /// What this update multiplies the gradients by: the clipping, over the loss scale.
        gradient_factor: f32,
        /// `1 - β₁ᵗ`, kept as a running value, which needs no `pow` and does not cancel.
        first_correction: f32,
        /// `1 - β₂ᵗ`
        second_correction: f32,
        /// What the loss's gradient is multiplied by, so that small gradients survive in f16.
        loss_scale: f32,
        calm_steps: u32,
        /// The updates so far, skipped or not.
        attempts: u32,
        /// Which of the last 32 updates were skipped. The lowest bit is the latest.
        skips: u32,
        /// The first update whose gradient was not finite at a loss scale of 1, or 0.
        failed_at: u32,
    }
}

impl Control {
    pub fn new(scales_loss: bool) -> Self {
        Self {
            loss_scale: if scales_loss { LARGEST_LOSS_SCALE } else { 1.0 },
            ..Self::default()
        }
    }

    pub fn from_values(values: &[f32]) -> Self {
        bytemuck::cast_slice(&values[..size_of::<Self>() / 4])[0]
    }

    pub(super) fn declare(shader: Shader) -> Shader {
        shader.declare::<Self>("Control")
    }

    pub(super) fn region(gpu: &Binder, control: Tensor) -> Region {
        gpu.region(control).of("Control")
    }
}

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
        Control::new(self.scales_loss).loss_scale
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
            state.first_correction += FIRST_RATE * (1.0 - state.first_correction);
            state.second_correction += SECOND_RATE * (1.0 - state.second_correction);
            state.calm_steps = state.calm_steps.wrapping_add(1);
            if state.calm_steps.is_multiple_of(GROWTH_INTERVAL) {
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
