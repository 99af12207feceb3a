//! The optimiser's state, which lives on the device so that no step waits for the host: clipping,
//! Adam's corrections, loss scaling and the guard against gradients that are not finite.

use crate::engine::gpu::Binder;
use crate::engine::tensor::Tensor;
use crate::kernels::{Region, Shader, shared_struct};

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
    pub const LARGEST_LOSS_SCALE: f32 = 65_536.0;

    pub fn new(loss_scale: f32) -> Self {
        Self {
            loss_scale,
            ..Self::default()
        }
    }

    pub fn from_values(values: &[f32]) -> Self {
        bytemuck::cast_slice(&values[..size_of::<Self>() / 4])[0]
    }

    pub fn declare(shader: Shader) -> Shader {
        shader.declare::<Self>("Control")
    }

    pub fn region(gpu: &Binder, control: Tensor) -> Region {
        gpu.region(control).of("Control")
    }
}
