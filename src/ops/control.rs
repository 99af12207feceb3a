//! The optimiser's state, which lives on the device so that no step waits for the host: clipping,
//! Adam's corrections, loss scaling and the guard against gradients that are not finite.

use super::Op;
use super::adamw::{FIRST_RATE, SECOND_RATE};
use super::grids::THREADS;
use crate::Result;
use crate::cpu::Frame;
use crate::gpu::{Binder, Recorder};
use crate::graph::Tensor;
use crate::kernels::{Grid, Region, Shader, Shared, shared_struct};

/// The loss scale doubles after this many steps without an overflow.
const GROWTH_INTERVAL: u32 = 200;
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
        /// Whether this update is skipped.
        skip: u32,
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
        shader.set("control_fields", Self::fields())
    }

    pub(super) fn region(gpu: &Binder, control: Tensor) -> Region {
        gpu.region(control).of("Control")
    }
}

/// Updates the [`Control`] from the parts of the gradients' sum of squares.
#[derive(Clone, Copy)]
pub(super) struct Decide {
    pub squares: Tensor,
    pub control: Tensor,
    pub scales_loss: bool,
}

shared_struct! {
    struct Params {
        parts: u32,
        clip: f32,
        first_rate: f32,
        second_rate: f32,
        growth_interval: u32,
        largest_loss_scale: f32,
    }
}

impl Decide {
    fn largest_loss_scale(&self) -> f32 {
        Control::new(self.scales_loss).loss_scale
    }
}

impl Op for Decide {
    fn name(&self) -> &'static str {
        "control"
    }

    fn inputs(&self) -> Vec<Tensor> {
        vec![self.squares]
    }

    fn outputs(&self) -> Vec<Tensor> {
        vec![self.control]
    }

    fn cpu(&self, frame: &mut Frame) {
        let total: f32 = frame.read(self.squares).flat().iter().sum();
        let clip = frame.step.optimiser.clip;
        let state: &mut Control =
            &mut bytemuck::cast_slice_mut(frame.write(self.control).into_flat())[0];
        state.attempts = state.attempts.wrapping_add(1);
        state.skip = u32::from(!total.is_finite() || state.failed_at != 0);
        if state.skip == 0 {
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
    }

    fn gpu(&self, gpu: &mut Binder) -> Result<Recorder> {
        let shader = Control::declare(Shader::new::<Params>(self.name(), THREADS))
            .set("lanes", THREADS)
            .read("squares", gpu.region(self.squares).of("f32"))
            .write("control", Control::region(gpu, self.control));
        let (kernel, op, parts) = (gpu.bind(shader)?, *self, self.squares.width());
        Ok(Box::new(move |step, commands| {
            let params = Params {
                parts: parts as u32,
                clip: step.optimiser.clip,
                first_rate: FIRST_RATE,
                second_rate: SECOND_RATE,
                growth_interval: GROWTH_INTERVAL,
                largest_loss_scale: op.largest_loss_scale(),
            };
            commands.dispatch(&kernel, params, Grid::light(1, THREADS, parts / THREADS))
        }))
    }
}
