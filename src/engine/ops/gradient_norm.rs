//! The sum of the squares of a group's gradient, in parts.

use super::decision::Decision;
use super::grids::THREADS;
use super::tensors;
use crate::Result;
use crate::engine::cpu::math::sum_of;
use crate::engine::cpu::{Frame, MatrixMut, for_rows, vectorized};
use crate::engine::gpu::{Binder, Recorder};
use crate::engine::graph::{Control, Op};
use crate::engine::tensor::{Group, Rows, Step, Tensor};
use crate::kernels::{Grid, Kernel, Region, Shader, shared_struct};

#[derive(Clone, Copy)]
pub(super) struct GradientNorm {
    pub group: Group,
    pub decision: Decision,
    /// Where this group's parts start among the decision's squares.
    pub first_part: usize,
    /// The control, if this op is to copy it for the decision.
    pub control: Option<Tensor>,
}

shared_struct! {
    struct Params { rows: u32, columns: u32, listed: u32, parts: u32 }
}

impl GradientNorm {
    pub fn parts(group: &Group) -> usize {
        (group.gradient.shape.capacity() / 8192).clamp(1, 512)
    }

    fn rows<'a>(&self, step: &Step<'a>) -> Rows<'a> {
        self.group.rows(|table| &step.tables[table].with_gradient)
    }

    fn copy(&self) -> Option<Tensor> {
        self.control.and(Some(self.decision.before))
    }
}

impl Op for GradientNorm {
    fn name(&self) -> &'static str {
        "gradient_norm"
    }

    fn inputs(&self) -> Vec<Tensor> {
        tensors![self.group.gradient, self.control]
    }

    fn outputs(&self) -> Vec<Tensor> {
        tensors![self.decision.squares, self.copy()]
    }

    fn cpu(&self, frame: &mut Frame) {
        let (gradient, rows) = (frame.read(self.group.gradient), self.rows(frame.step));
        if let Some((control, copy)) = frame.optional(self.control).zip(self.copy()) {
            frame
                .write(copy)
                .into_flat()
                .copy_from_slice(control.flat());
        }
        let parts = Self::parts(&self.group);
        let squares = &mut frame.write(self.decision.squares).into_flat()[self.first_part..];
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
        let squares = Region {
            start: self.first_part,
            len: Self::parts(&self.group),
            ..gpu.region(self.decision.squares).of("f32")
        };
        let shader = Control::declare(Shader::new::<Params>(self.name(), THREADS))
            .table(self.group.table.is_some())
            .lanes(THREADS)
            .read("control", self.control.map(|it| Control::region(gpu, it)))
            .write("before", self.copy().map(|it| Control::region(gpu, it)))
            .read("gradient", gpu.region(self.group.gradient))
            .write("squares", squares);
        let (kernel, op) = (Kernel::new(shader), *self);
        Ok(Box::new(move |step, commands| {
            let (rows, columns) = (op.rows(step), op.group.gradient.width());
            let parts = Self::parts(&op.group);
            let params = Params {
                rows: rows.count as u32,
                columns: columns as u32,
                listed: commands.table(rows.listed.unwrap_or_default()),
                parts: parts as u32,
            };
            let turns = (rows.count * columns.div_ceil(4)).div_ceil(parts * THREADS);
            commands.dispatch(&kernel, params, Grid::light(parts, THREADS, turns))
        }))
    }
}
