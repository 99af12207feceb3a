//! Layer norm, and the two ops of its backward. The shaders' headers give the maths.

use super::grids::Lanes;
use super::{Op, tensors};
use crate::Result;
use crate::cpu::math::{combine, dot, sum_of, zip};
use crate::cpu::{Frame, for_rows, vectorized};
use crate::error::ensure;
use crate::gpu::{Binder, Recorder};
use crate::graph::{Graph, Shape, Tape, Tensor};
use crate::kernels::{Grid, Results, Shader, Sliced, shared_struct};

impl Graph {
    /// `learned` holds the gain and the bias, which are parameters of the width of `x`.
    pub(crate) fn layer_norm(
        &mut self,
        x: Tensor,
        learned: Option<[Tensor; 2]>,
        epsilon: f32,
    ) -> Result<Tensor> {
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
            gain: learned.map(|pair| pair[0]),
            bias: learned.map(|pair| pair[1]),
            y: self.tensor(x.shape),
            stats: self.tensor(Shape::matrix(x.shape.rows, 2)),
            epsilon,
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
}

shared_struct! {
    struct Params { rows: u32, columns: u32, epsilon: f32, slices: u32 }
}

impl LayerNorm {
    fn params(&self, [rows, columns]: [usize; 2], slices: usize) -> Params {
        Params {
            rows: rows as u32,
            columns: columns as u32,
            epsilon: self.epsilon,
            slices: slices as u32,
        }
    }

    /// Binds `x` and the gain to a kernel that works row by row, and `rest` the other buffers.
    fn by_rows(
        self,
        name: &'static str,
        gpu: &Binder,
        rest: impl FnOnce(Shader) -> Shader,
    ) -> Result<Recorder> {
        let lanes = Lanes::for_width(self.x.width());
        let shader = (lanes.shader::<Params>(name))
            .read("x", gpu.region(self.x))
            .read("gain", gpu.optional(self.gain));
        let kernel = gpu.bind(rest(shader))?;
        Ok(Box::new(move |step, commands| {
            let size = step.sizes.flat(self.x.shape);
            commands.dispatch(&kernel, self.params(size, 1), lanes.grid(size))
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

    fn backward(&mut self, tape: &mut Tape) -> Result<()> {
        let (norm, d_y) = (*self, tape.upstream(self.y));
        let learned = norm.gain.map(|gain| tape.layer_gradients(gain, norm.bias));
        if let Some([Some(d_gain), Some(d_bias)]) = learned.transpose()? {
            tape.graph.push(ParameterGradients {
                norm,
                d_y,
                d_gain,
                d_bias,
            })?;
        }
        if tape.wants(norm.x) {
            let (d_x, addend) = (tape.graph.tensor(norm.x.shape), tape.take(norm.x));
            tape.graph.push(InputGradient {
                norm,
                d_y,
                d_x,
                addend,
            })?;
            tape.add(norm.x, d_x)?;
        }
        Ok(())
    }

    fn cpu(&self, frame: &mut Frame) {
        let x = frame.read(self.x);
        let learned = frame.optional(self.gain).zip(frame.optional(self.bias));
        let outputs = [frame.write(self.y), frame.write(self.stats)];
        for_rows(outputs, 60, |rows, [mut y, mut stats]| {
            let (x, width) = (x.rows(rows), x.width() as f32);
            vectorized!({
                // In short loops of their own, one row's sums overlap with the next one's.
                for row in 0..x.height() {
                    stats.row(row)[0] = sum_of(x.row(row), |x| x) / width;
                }
                for row in 0..x.height() {
                    let mean = stats.row(row)[0];
                    let variance = sum_of(x.row(row), |x| (x - mean) * (x - mean)) / width;
                    stats.row(row)[1] = (variance + self.epsilon).sqrt().recip();
                }
                for row in 0..x.height() {
                    let (mean, inverse) = (stats.row(row)[0], stats.row(row)[1]);
                    let (x, y) = (x.row(row), y.row(row));
                    match learned {
                        Some((gain, bias)) => {
                            combine(y, [x, gain.flat(), bias.flat()], |_, _, [x, gain, bias]| {
                                (x - mean) * inverse * gain + bias
                            })
                        }
                        None => zip(y, x, |_, x| (x - mean) * inverse),
                    }
                }
            })
        });
    }

    fn gpu(&self, gpu: &mut Binder) -> Result<Recorder> {
        self.by_rows(self.name(), gpu, |shader| {
            shader
                .read("bias", gpu.optional(self.bias))
                .write("y", gpu.region(self.y))
                .write("stats", gpu.region(self.stats))
        })
    }
}

struct InputGradient {
    norm: LayerNorm,
    d_y: Tensor,
    d_x: Tensor,
    addend: Option<Tensor>,
}

impl Op for InputGradient {
    fn name(&self) -> &'static str {
        "layer_norm_d_input"
    }

    fn inputs(&self) -> Vec<Tensor> {
        tensors![
            self.norm.x,
            self.norm.gain,
            self.norm.stats,
            self.d_y,
            self.addend
        ]
    }

    fn outputs(&self) -> Vec<Tensor> {
        vec![self.d_x]
    }

    fn cpu(&self, frame: &mut Frame) {
        let [x, stats, d_y] = [self.norm.x, self.norm.stats, self.d_y].map(|it| frame.read(it));
        let (gain, addend) = (frame.optional(self.norm.gain), frame.optional(self.addend));
        for_rows([frame.write(self.d_x)], 80, |rows, [mut d_x]| {
            let mut normalised = vec![0.0; x.width()];
            vectorized!(for (local, row) in rows.enumerate() {
                let (d_x, mean, inverse) = (d_x.row(local), stats.row(row)[0], stats.row(row)[1]);
                zip(&mut normalised, x.row(row), |_, x| (x - mean) * inverse);
                match gain {
                    Some(gain) => combine(d_x, [d_y.row(row), gain.flat()], |_, _, [d_y, gain]| {
                        d_y * gain
                    }),
                    None => d_x.copy_from_slice(d_y.row(row)),
                }
                let level = sum_of(d_x, |gained| gained) / x.width() as f32;
                let tilt = dot(d_x, &normalised) / x.width() as f32;
                zip(d_x, &normalised, |gained, n| {
                    (gained - level - n * tilt) * inverse
                });
                if let Some(addend) = addend {
                    zip(d_x, addend.row(row), |d_x, addend| d_x + addend);
                }
            })
        });
    }

    fn gpu(&self, gpu: &mut Binder) -> Result<Recorder> {
        self.norm.by_rows(self.name(), gpu, |shader| {
            shader
                .read("stats", gpu.region(self.norm.stats))
                .read("d_y", gpu.region(self.d_y))
                .read("addend", gpu.optional(self.addend))
                .write("d_x", gpu.region(self.d_x))
        })
    }
}

struct ParameterGradients {
    norm: LayerNorm,
    d_y: Tensor,
    d_gain: Tensor,
    d_bias: Tensor,
}

impl Op for ParameterGradients {
    fn name(&self) -> &'static str {
        "layer_norm_d_parameters"
    }

    fn inputs(&self) -> Vec<Tensor> {
        vec![self.norm.x, self.norm.stats, self.d_y]
    }

    fn outputs(&self) -> Vec<Tensor> {
        vec![self.d_gain, self.d_bias]
    }

    fn cpu(&self, frame: &mut Frame) {
        let [x, stats, d_y] = [self.norm.x, self.norm.stats, self.d_y].map(|it| frame.read(it));
        let [d_gain, d_bias] = [self.d_gain, self.d_bias].map(|it| frame.write(it).into_flat());
        vectorized!(for row in 0..x.height() {
            let (mean, inverse) = (stats.row(row)[0], stats.row(row)[1]);
            combine(d_gain, [x.row(row), d_y.row(row)], |_, sum, [x, d_y]| {
                sum + (x - mean) * inverse * d_y
            });
            zip(d_bias, d_y.row(row), |sum, term| sum + term);
        })
    }

    fn gpu(&self, gpu: &mut Binder) -> Result<Recorder> {
        const ACROSS: usize = 8;
        const DOWN: usize = 32;
        const SLICE_ROWS: usize = 1024;
        let (norm, width) = (self.norm, self.norm.x.width());
        let most_slices = (norm.x.shape.rows.capacity() / SLICE_ROWS).clamp(1, 256);
        let shader = Shader::new::<Params>(self.name(), ACROSS * DOWN)
            .set("across", ACROSS)
            .read("x", gpu.region(norm.x))
            .read("stats", gpu.region(norm.stats))
            .read("d_y", gpu.region(self.d_y));
        let results = Results {
            weight: gpu.region(self.d_gain),
            bias: Some(gpu.region(self.d_bias)),
        };
        let bind = |to: Results| {
            shader
                .clone()
                .write("d_gain", to.weight)
                .write("d_bias", to.bias)
        };
        let kernels = gpu.kernels.clone();
        let kernel = Sliced::new(
            &kernels,
            most_slices,
            results,
            [width; 2],
            &mut |len| gpu.scratch(len),
            bind,
        )?;
        Ok(Box::new(move |step, commands| {
            let size = step.sizes.flat(norm.x.shape);
            let slices = kernel.slices(size[0] / SLICE_ROWS);
            let groups = slices * width.div_ceil(4 * ACROSS);
            let grid = Grid::light(groups, ACROSS * DOWN, size[0].div_ceil(slices * DOWN));
            kernel.record(slices, norm.params(size, slices), grid, commands)
        }))
    }
}
