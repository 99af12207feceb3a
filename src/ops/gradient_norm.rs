//! The sum of the squares of a group's gradient, in parts.

use super::grids::THREADS;
use super::{Group, Op};
use crate::Result;
use crate::cpu::math::sum_of;
use crate::cpu::{Frame, MatrixMut, for_rows, vectorized};
use crate::gpu::{Binder, Recorder};
use crate::graph::Tensor;
use crate::kernels::{Grid, Shader, shared_struct};

#[derive(Clone, Copy)]
pub(super) struct GradientNorm {
    pub group: Group,
    /// The parts of all groups, of which this one's start at `first_part`.
    pub squares: Tensor,
    pub first_part: usize,
}

shared_struct! {
    struct Params { rows: u32, columns: u32, listed: u32, parts: u32, first_part: u32 }
}

impl GradientNorm {
    pub fn parts(group: &Group) -> usize {
        (group.gradient.shape.capacity() / 8192).clamp(1, 512)
    }
}

impl Op for GradientNorm {
    fn name(&self) -> &'static str {
        "gradient_norm"
    }

    fn inputs(&self) -> Vec<Tensor> {
        vec![self.group.gradient]
    }

    fn outputs(&self) -> Vec<Tensor> {
        vec![self.squares]
    }

    fn cpu(&self, frame: &mut Frame) {
        let (gradient, rows) = (frame.read(self.group.gradient), self.group.rows(frame.step));
        let parts = Self::parts(&self.group);
        let squares = &mut frame.write(self.squares).into_flat()[self.first_part..];
        let cost = 20 * rows.count * gradient.width() / parts;
        for_rows(
            [MatrixMut::dense(squares, [parts, 1])],
            cost,
            |band, [squares]| {
                vectorized!(for (part, total) in band.zip(squares.into_flat()) {
                    *total = 0.0;
                    for index in rows.count * part / parts..rows.count * (part + 1) / parts {
                        *total += sum_of(gradient.row(rows.at(index)), |value| value * value);
                    }
                })
            },
        );
    }

    fn gpu(&self, gpu: &mut Binder) -> Result<Recorder> {
        let shader = Shader::new::<Params>(self.name(), THREADS)
            .table(self.group.sparse.is_some())
            .set("lanes", THREADS)
            .read("gradient", gpu.region(self.group.gradient))
            .write("squares", gpu.region(self.squares).of("f32"));
        let (kernel, op) = (gpu.bind(shader)?, *self);
        Ok(Box::new(move |step, commands| {
            let (rows, columns) = (op.group.rows(step), op.group.gradient.width());
            let parts = Self::parts(&op.group);
            let params = Params {
                rows: rows.count as u32,
                columns: columns as u32,
                listed: commands.table(rows.listed.unwrap_or_default()),
                parts: parts as u32,
                first_part: op.first_part as u32,
            };
            let turns = (rows.count * columns.div_ceil(4)).div_ceil(parts * THREADS);
            commands.dispatch(&kernel, params, Grid::light(parts, THREADS, turns))
        }))
    }
}
