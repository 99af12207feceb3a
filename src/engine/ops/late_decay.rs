//! The weight decay that a [table](crate::engine::tensor::Table)'s sleeping rows owe.

use super::grids::{THREADS, quad_grid};
use crate::Result;
use crate::engine::cpu::math::map;
use crate::engine::cpu::{Frame, for_bands, vectorized};
use crate::engine::gpu::{Binder, Recorder};
use crate::engine::graph::{Control, Op};
use crate::engine::tensor::{Group, Tensor};
use crate::kernels::{Kernel, Shader, shared_struct};

#[derive(Clone, Copy)]
pub(crate) struct LateDecay {
    pub group: Group,
    /// The group's index in [`Step::tables`](crate::engine::tensor::Step::tables).
    pub table: usize,
    pub control: Tensor,
}

shared_struct! {
    struct Params { rows: u32, columns: u32, listed: u32, owed: u32, updates: u32 }
}

impl Op for LateDecay {
    fn name(&self) -> &'static str {
        "late_decay"
    }

    fn inputs(&self) -> Vec<Tensor> {
        vec![self.control]
    }

    fn outputs(&self) -> Vec<Tensor> {
        vec![self.group.weights]
    }

    fn cpu(&self, frame: &mut Frame) {
        let table = &frame.step.tables[self.table];
        let skips = Control::from_values(frame.read(self.control).flat()).skips;
        let ages = (0..table.owed.len()).rev();
        let applied = ages
            .zip(&table.owed)
            .filter(|(age, _)| skips >> age & 1 == 0);
        let factors = Vec::from_iter(applied.map(|(_, retained)| *retained));
        let row = |index: usize| table.paying[index] as usize;
        let weights = frame.write(self.group.weights);
        let cost = (20 + factors.len()) * weights.width();
        for_bands(
            table.paying.len(),
            row,
            [weights],
            cost,
            |band, [mut weights]| {
                let top = row(band.start);
                vectorized!(for index in band {
                    for retained in &factors {
                        map(weights.row(row(index) - top), |_, weight| weight * retained);
                    }
                })
            },
        );
    }

    fn gpu(&self, gpu: &mut Binder) -> Result<Recorder> {
        let shader = Control::declare(Shader::new::<Params>(self.name(), THREADS))
            .table(true)
            .read("control", Control::region(gpu, self.control))
            .write("weights", gpu.region(self.group.weights));
        let (kernel, op) = (Kernel::new(shader), *self);
        Ok(Box::new(move |step, commands| {
            let table = &step.tables[op.table];
            let size = [table.paying.len(), op.group.weights.width()];
            let params = Params {
                rows: size[0] as u32,
                columns: size[1] as u32,
                listed: commands.table(&table.paying),
                owed: commands.table(bytemuck::cast_slice(&table.owed)),
                updates: table.owed.len() as u32,
            };
            commands.dispatch(&kernel, params, quad_grid(size, 2))
        }))
    }
}
