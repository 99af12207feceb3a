//! The two ops of layer norm's backward, which a GPU runs side by side.

use super::{LayerNorm, Params};
use crate::Result;
use crate::engine::cpu::math::{combine, dot, sum_of, zip};
use crate::engine::cpu::{Frame, MatrixMut, for_rows, vectorized};
use crate::engine::gpu::{Binder, Recorder};
use crate::engine::graph::{Gate, Op, Tape};
use crate::engine::ops::dropout::drop_row;
use crate::engine::ops::grids::THREADS;
use crate::engine::ops::tensors;
use crate::engine::tensor::{DropoutSite, Tensor};
use crate::kernels::dropout::Mask;
use crate::kernels::{Epilogue, Grid, Kernel, Memory, Shader, Slices};

pub(super) fn append(norm: LayerNorm, tape: &mut Tape) -> Result<()> {
    let d_y = tape.upstream(norm.y);
    let learned = norm.gain.map(|gain| tape.layer_gradients(gain, norm.bias));
    if let Some([Some(d_gain), d_bias]) = learned.transpose()? {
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
            site: DropoutSite::default(),
            dropped: None,
        })?;
        tape.add(norm.x, d_x)?;
    }
    Ok(())
}

struct InputGradient {
    norm: LayerNorm,
    d_y: Tensor,
    d_x: Tensor,
    addend: Option<Tensor>,
    /// Its mask applies to `dropped`, a copy of `d_x`; or without that, to `d_x` itself.
    site: DropoutSite,
    dropped: Option<Tensor>,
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
        tensors![self.d_x, self.dropped]
    }

    fn absorb(&mut self, y: Tensor, gate: Gate) -> bool {
        let can = self.d_x == y && self.site.rate == 0.0 && gate.slope.is_none();
        if can {
            self.site = gate.site;
        }
        can
    }

    fn also_drop(&mut self, y: Tensor, site: DropoutSite, dropped: Tensor) -> bool {
        let can = self.d_x == y && self.site.rate == 0.0;
        if can {
            (self.site, self.dropped) = (site, Some(dropped));
        }
        can
    }

    fn cpu(&self, frame: &mut Frame) {
        let [x, stats, d_y] = [self.norm.x, self.norm.stats, self.d_y].map(|it| frame.read(it));
        let (gain, addend) = (frame.optional(self.norm.gain), frame.optional(self.addend));
        let mask = frame.step.mask(self.site);
        let dropped = (self.dropped).map_or(MatrixMut::unused(x.height()), |it| frame.write(it));
        for_rows(
            [frame.write(self.d_x), dropped],
            80,
            |rows, [mut d_x, mut dropped]| {
                let mut normalised = vec![0.0; x.width()];
                vectorized!(for (local, row) in rows.enumerate() {
                    let (d_x, mean, inverse) =
                        (d_x.row(local), stats.row(row)[0], stats.row(row)[1]);
                    zip(&mut normalised, x.row(row), |_, x| (x - mean) * inverse);
                    match gain {
                        Some(gain) => {
                            combine(d_x, [d_y.row(row), gain.flat()], |_, _, [d_y, gain]| {
                                d_y * gain
                            })
                        }
                        None => d_x.copy_from_slice(d_y.row(row)),
                    }
                    let level = match self.norm.centred {
                        true => sum_of(d_x, |gained| gained) / x.width() as f32,
                        false => 0.0,
                    };
                    let tilt = dot(d_x, &normalised) / x.width() as f32;
                    zip(d_x, &normalised, |gained, n| {
                        (gained - level - n * tilt) * inverse
                    });
                    if let Some(addend) = addend {
                        zip(d_x, addend.row(row), |d_x, addend| d_x + addend);
                    }
                    if self.dropped.is_some() {
                        dropped.row(local).copy_from_slice(d_x);
                        drop_row(dropped.row(local), mask, [0, row, 0]);
                    } else {
                        drop_row(d_x, mask, [0, row, 0]);
                    }
                })
            },
        );
    }

    fn gpu(&self, gpu: &mut Binder) -> Result<Recorder> {
        self.norm.by_rows(self.name(), self.site, gpu, |shader| {
            shader
                .read("stats", gpu.region(self.norm.stats))
                .read("d_y", gpu.region(self.d_y))
                .read("addend", gpu.optional(self.addend))
                .set("dropout", self.site.rate > 0.0)
                .write("d_x", gpu.region(self.d_x))
                .write("dropped", gpu.optional(self.dropped))
        })
    }
}

struct ParameterGradients {
    norm: LayerNorm,
    d_y: Tensor,
    d_gain: Tensor,
    d_bias: Option<Tensor>,
}

impl Op for ParameterGradients {
    fn name(&self) -> &'static str {
        "layer_norm_d_parameters"
    }

    fn inputs(&self) -> Vec<Tensor> {
        vec![self.norm.x, self.norm.stats, self.d_y]
    }

    fn outputs(&self) -> Vec<Tensor> {
        tensors![self.d_gain, self.d_bias]
    }

    fn cpu(&self, frame: &mut Frame) {
        let [x, stats, d_y] = [self.norm.x, self.norm.stats, self.d_y].map(|it| frame.read(it));
        let d_gain = frame.write(self.d_gain).into_flat();
        let mut d_bias = self.d_bias.map(|it| frame.write(it).into_flat());
        vectorized!(for row in 0..x.height() {
            let (mean, inverse) = (stats.row(row)[0], stats.row(row)[1]);
            combine(d_gain, [x.row(row), d_y.row(row)], |_, sum, [x, d_y]| {
                sum + (x - mean) * inverse * d_y
            });
            if let Some(d_bias) = &mut d_bias {
                zip(d_bias, d_y.row(row), |sum, term| sum + term);
            }
        })
    }

    fn gpu(&self, gpu: &mut Binder) -> Result<Recorder> {
        const ACROSS: usize = 4;
        const SLICE_ROWS: usize = 1024;
        let (norm, width) = (self.norm, self.norm.x.width());
        let slices_for = |rows: usize| (rows / SLICE_ROWS).clamp(1, 256);
        let shader = Shader::new::<Params>(self.name(), THREADS)
            .set("across", ACROSS)
            .share([Memory::new("partial_sums", "mat2x4f", THREADS)])
            .read("x", gpu.region(norm.x))
            .read("stats", gpu.region(norm.stats))
            .read("d_y", gpu.region(self.d_y));
        let ending_in = |to: Epilogue| {
            let shader = shader.clone().set("accumulate", to.accumulate);
            Kernel::new(shader.write("d_gain", to.c).write("d_bias", to.row_sums))
        };
        let gradients = Epilogue {
            row_sums: gpu.optional(self.d_bias),
            accumulate: true,
            ..Epilogue::new(gpu.region(self.d_gain))
        };
        let room = [slices_for(norm.x.shape.rows.capacity()) * width; 2];
        let parts = Slices::new(&gpu.kernels.clone(), &gradients, room, &mut |len| {
            gpu.scratch(len)
        })?;
        let (whole, in_parts) = (ending_in(gradients), ending_in(parts.parts.clone()));
        Ok(Box::new(move |step, commands| {
            let (size, mask) = (step.sizes.flat(norm.x.shape), Mask::default());
            let slices = slices_for(size[0]);
            let groups = slices * width.div_ceil(4 * ACROSS);
            let grid = Grid::light(groups, THREADS, size[0].div_ceil(slices * THREADS / ACROSS));
            if slices == 1 {
                return commands.dispatch(&whole, norm.params(size, 1, mask), grid);
            }
            commands.dispatch(&in_parts, norm.params(size, slices, mask), grid)?;
            parts.record_sum(slices, [1, 1, width, width], mask, commands)
        }))
    }
}
