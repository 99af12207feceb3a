//! The nonlinearities. `shaders/lib/activation.wgsl` is their other half.

use crate::engine::cpu::math::{decay, map, normal, zip};

/// A function of each element, such as the outputs of a [`Linear`](crate::nn::Linear) layer.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Activation {
    /// `x · Φ(x)`: the exact form, as in PyTorch's default, and not the tanh approximation.
    Gelu,
    /// `max(x, 0)`
    Relu,
    /// The hyperbolic tangent.
    Tanh,
    /// `1 / (1 + exp(−x))`
    Sigmoid,
    /// `x · sigmoid(x)`, also known as swish.
    Silu,
}

impl Activation {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Gelu => "gelu",
            Self::Relu => "relu",
            Self::Tanh => "tanh",
            Self::Sigmoid => "sigmoid",
            Self::Silu => "silu",
        }
    }

    #[inline(always)]
    pub(crate) fn apply(self, row: &mut [f32]) {
        match self {
            Self::Gelu => map(
                row,
                #[inline(always)]
                |_, x| x * normal(x).0,
            ),
            Self::Tanh => map(row, |_, x| x.tanh()),
            Self::Relu => map(row, |_, x| if x < 0.0 { 0.0 } else { x }),
            Self::Sigmoid => map(
                row,
                #[inline(always)]
                |_, x| sigmoid(x).0,
            ),
            Self::Silu => map(
                row,
                #[inline(always)]
                |_, x| x * sigmoid(x).0,
            ),
        }
    }

    /// Multiplies gradients by the derivative at the inputs.
    #[inline(always)]
    pub(crate) fn apply_slope(self, gradients: &mut [f32], inputs: &[f32]) {
        match self {
            Self::Gelu => zip(
                gradients,
                inputs,
                #[inline(always)]
                |gradient, x| {
                    let (cumulative, density) = normal(x);
                    gradient * (cumulative + x * density)
                },
            ),
            Self::Tanh => zip(gradients, inputs, |gradient, x| {
                gradient * (1.0 - x.tanh().powi(2))
            }),
            Self::Relu => zip(gradients, inputs, |gradient, x| {
                gradient * f32::from(x > 0.0)
            }),
            Self::Sigmoid => zip(
                gradients,
                inputs,
                #[inline(always)]
                |gradient, x| gradient * sigmoid(x).1,
            ),
            Self::Silu => zip(
                gradients,
                inputs,
                #[inline(always)]
                |gradient, x| {
                    let (value, slope) = sigmoid(x);
                    gradient * (value + x * slope)
                },
            ),
        }
    }
}

/// The sigmoid and its slope, in a form that neither overflows nor cancels.
#[inline(always)]
fn sigmoid(x: f32) -> (f32, f32) {
    let small = decay(-x.abs());
    let upper = 1.0 / (1.0 + small);
    let lower = small * upper;
    (if x < 0.0 { lower } else { upper }, lower * upper)
}
