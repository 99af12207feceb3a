//! Layer norm and RMS norm. The shaders' headers give the maths.

mod backward;

use super::grids::Lanes;
use super::tensors;
use crate::Result;
use crate::engine::cpu::math::{combine, sum_of, zip};
use crate::engine::cpu::{Frame, for_rows, vectorized};
use crate::engine::gpu::{Binder, Recorder};
use crate::engine::graph::{Graph, Op, Tape};
use crate::engine::tensor::{DropoutSite, Shape, Tensor};
use crate::error::ensure;
use crate::kernels::dropout::Mask;
use crate::kernels::{Kernel, Shader, shared_struct};

/// A norm's parameters, which have the width of its input, and its settings.
#[derive(Clone, Copy)]
pub(crate) struct Norm {
    pub gain: Option<Tensor>,
    /// Only beside a gain.
    pub bias: Option<Tensor>,
    pub epsilon: f32,
    /// Whether a row's mean is subtracted. An RMS norm takes it to be 0.
    pub centred: bool,
}

impl Graph {
    pub(crate) fn layer_norm(&mut self, x: Tensor, norm: Norm) -> Result<Tensor> {
        let Norm {
            gain,
            bias,
            epsilon,
            centred,
        } = norm;
        ensure!(
            x.is_matrix(),
            "layer norm: the input must be [rows, width], but it is {x}"
        );
        ensure!(
            epsilon >= 0.0,
            "layer norm: ε must not be negative, but it is {epsilon}"
        );
        let op = LayerNorm {
            x,
            gain,
            bias,
            y: self.tensor(x.shape),
            stats: self.tensor(Shape::matrix(x.shape.rows, 2)),
            epsilon,
            centred,
        };
        self.push(op)?;
        Ok(op.y)
    }
}

#[derive(Clone, Copy)]
struct LayerNorm {
    x: Tensor,
    gain: Option<Tensor>,
    bias: Option<Tensor>,
    y: Tensor,
    /// Each row's mean, and one over its standard deviation.
    stats: Tensor,
    epsilon: f32,
    centred: bool,
}

shared_struct! {
    struct Params { rows: u32, columns: u32, epsilon: f32, slices: u32, dropout_key: u32, dropout_rate: f32 }
}

impl LayerNorm {
    fn params(&self, [rows, columns]: [usize; 2], slices: usize, mask: Mask) -> Params {
        Params {
            rows: rows as u32,
            columns: columns as u32,
            epsilon: self.epsilon,
            slices: slices as u32,
            dropout_key: mask.key,
            dropout_rate: mask.rate,
        }
    }

    /// Binds `x` and the gain to a kernel that works row by row, and `rest` the other buffers.
    fn by_rows(
        self,
        name: &'static str,
        site: DropoutSite,
        gpu: &Binder,
        rest: impl FnOnce(Shader) -> Shader,
    ) -> Result<Recorder> {
        let lanes = Lanes::for_width(self.x.width());
        let shader = (lanes.shader::<Params>(name))
            .set("centred", self.centred)
            .read("x", gpu.region(self.x))
            .read("gain", gpu.optional(self.gain));
        let kernel = Kernel::new(rest(shader));
        Ok(Box::new(move |step, commands| {
            let size = step.sizes.flat(self.x.shape);
            commands.dispatch(
                &kernel,
                self.params(size, 1, step.mask(site)),
                lanes.grid(size),
            )
        }))
    }
}

impl Op for LayerNorm {
    fn name(&self) -> &'static str {
        "layer_norm"
    }

    fn inputs(&self) -> Vec<Tensor> {
        tensors![self.x, self.gain, self.bias]
    }

    fn outputs(&self) -> Vec<Tensor> {
        vec![self.y, self.stats]
    }

    fn formula(&self, name: &dyn Fn(Tensor) -> String) -> String {
        let norm = if self.centred { "layer" } else { "rms" };
        let inputs = Vec::from_iter(self.inputs().into_iter().map(name));
        format!("{norm}_norm({})", inputs.join(", "))
    }

    fn backward(&mut self, tape: &mut Tape) -> Result<()> {
        backward::append(*self, tape)
    }

    fn cpu(&self, frame: &mut Frame) {
        let x = frame.read(self.x);
        let (gain, bias) = (frame.optional(self.gain), frame.optional(self.bias));
        let outputs = [frame.write(self.y), frame.write(self.stats)];
        for_rows(outputs, 60, |rows, [mut y, mut stats]| {
            let (x, width) = (x.rows(rows), x.width() as f32);
            vectorized!({
                // In short loops of their own, one row's sums overlap with the next one's.
                for row in 0..x.height() {
                    stats.row(row)[0] = match self.centred {
                        true => sum_of(x.row(row), |x| x) / width,
                        false => 0.0,
                    };
                }
                for row in 0..x.height() {
                    let mean = stats.row(row)[0];
                    let variance = sum_of(x.row(row), |x| (x - mean) * (x - mean)) / width;
                    stats.row(row)[1] = (variance + self.epsilon).sqrt().recip();
                }
                for row in 0..x.height() {
                    let (mean, inverse) = (stats.row(row)[0], stats.row(row)[1]);
                    let (x, y) = (x.row(row), y.row(row));
                    match (gain, bias) {
                        (Some(gain), Some(bias)) => {
                            combine(y, [x, gain.flat(), bias.flat()], |_, _, [x, gain, bias]| {
                                (x - mean) * inverse * gain + bias
                            })
                        }
                        (Some(gain), None) => combine(y, [x, gain.flat()], |_, _, [x, gain]| {
                            (x - mean) * inverse * gain
                        }),
                        (None, _) => zip(y, x, |_, x| (x - mean) * inverse),
                    }
                }
            })
        });
    }

    fn gpu(&self, gpu: &mut Binder) -> Result<Recorder> {
        self.by_rows(self.name(), DropoutSite::default(), gpu, |shader| {
            shader
                .read("bias", gpu.optional(self.bias))
                .write("y", gpu.region(self.y))
                .write("stats", gpu.region(self.stats))
        })
    }
}
