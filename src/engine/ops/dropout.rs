//! Dropout, or an activation by itself. With an activation's slope, it is the backward of both, and of
//! a matmul's epilogue.

use super::grids::{THREADS, quad_grid};
use super::tensors;
use crate::Result;
use crate::engine::cpu::math::map;
use crate::engine::cpu::{Frame, for_rows, vectorized};
use crate::engine::gpu::{Binder, Recorder};
use crate::engine::graph::{Activation, Gate, Graph, Op, Tape};
use crate::engine::tensor::Tensor;
use crate::kernels::dropout::Mask;
use crate::kernels::{Kernel, Shader, shared_struct};

impl Graph {
    /// In training, sets this share of the elements to 0 and scales up the rest. Otherwise `x`.
    pub fn dropout(&mut self, x: Tensor, rate: f32) -> Result<Tensor> {
        let site = self.dropout_site(rate)?;
        self.gate(x, Gate::from(site))
    }

    /// A function of each element. A [`Linear`](crate::nn::Linear) layer applies its own at less cost.
    pub fn activation(&mut self, x: Tensor, activation: Activation) -> Result<Tensor> {
        let (y, gate) = (self.tensor(x.shape), Gate::default());
        let activation = Some(activation);
        self.push(Dropout {
            x,
            y,
            activation,
            gate,
        })?;
        Ok(y)
    }

    pub(crate) fn gate(&mut self, x: Tensor, gate: Gate) -> Result<Tensor> {
        if gate.is_open() {
            return Ok(x);
        }
        let (y, activation) = (self.tensor(x.shape), None);
        self.push(Dropout {
            x,
            y,
            activation,
            gate,
        })?;
        Ok(y)
    }
}

impl Tape<'_> {
    /// [`Self::upstream`] through a gate. The op that has just computed it may apply the gate
    /// itself, which saves a dispatch and a trip through memory: in place if nothing else needs it
    /// ungated, or else on a copy.
    pub fn gated_upstream(&mut self, y: Tensor, gate: Gate) -> Result<Tensor> {
        let d_y = self.upstream(y);
        let holders = self.gradients.values().filter(|it| it.id == d_y.id).count();
        let is_private = holders == 1 && !self.graph.watched.contains(&y.id);
        let last = self.graph.ops.last_mut().filter(|_| is_private);
        if gate.is_open() || last.is_some_and(|op| op.absorb(d_y, gate)) {
            return Ok(d_y);
        }
        let dropped = self.graph.tensor(d_y.shape);
        let last = self.graph.ops.last_mut().filter(|_| gate.slope.is_none());
        match last.is_some_and(|op| op.also_drop(d_y, gate.site, dropped)) {
            true => Ok(dropped),
            false => self.graph.gate(d_y, gate),
        }
    }
}

#[derive(Clone, Copy)]
struct Dropout {
    x: Tensor,
    y: Tensor,
    activation: Option<Activation>,
    gate: Gate,
}

shared_struct! {
    struct Params { rows: u32, columns: u32, block_rows: u32, dropout_key: u32, dropout_rate: f32 }
}

/// Applies a mask to the columns of a row from `first_column` on.
#[inline(always)]
pub(super) fn drop_row(values: &mut [f32], mask: Mask, [block, row, first_column]: [usize; 3]) {
    if mask.rate > 0.0 {
        let (factor, key) = (mask.factors(), mask.row_key(block, row));
        map(
            values,
            #[inline(always)]
            |column, value| value * factor(key, (first_column + column) as u32),
        );
    }
}

impl Op for Dropout {
    fn name(&self) -> &'static str {
        self.activation.map_or("dropout", Activation::name)
    }

    fn inputs(&self) -> Vec<Tensor> {
        tensors![self.x, self.gate.slope_at()]
    }

    fn outputs(&self) -> Vec<Tensor> {
        vec![self.y]
    }

    fn backward(&mut self, tape: &mut Tape) -> Result<()> {
        let slope = self.activation.map(|activation| (activation, self.x));
        let d_x = tape.gated_upstream(self.y, Gate { slope, ..self.gate })?;
        tape.add(self.x, d_x)
    }

    fn cpu(&self, frame: &mut Frame) {
        let (x, mask) = (frame.read(self.x), frame.step.mask(self.gate.site));
        let slope = self
            .gate
            .slope
            .map(|(activation, at)| (activation, frame.read(at)));
        let block_rows = frame.step.sizes.of(self.x.shape.rows);
        let activation = self.activation.or(self.gate.activation());
        let cost = if activation.is_some() { 120 } else { 40 };
        for_rows([frame.write(self.y)], cost, |rows, [mut y]| {
            vectorized!(for (local, row) in rows.enumerate() {
                let y = y.row(local);
                y.copy_from_slice(x.row(row));
                if let Some(activation) = self.activation {
                    activation.apply(y);
                }
                drop_row(y, mask, [row / block_rows, row % block_rows, 0]);
                if let Some((activation, inputs)) = slope {
                    activation.apply_slope(y, inputs.row(row));
                }
            })
        });
    }

    fn gpu(&self, gpu: &mut Binder) -> Result<Recorder> {
        let activation = self.activation.or(self.gate.activation());
        let shader = Shader::new::<Params>("dropout", THREADS)
            .set("activation", activation.map(Activation::name))
            .read("x", gpu.region(self.x))
            .read("slope_at", gpu.optional(self.gate.slope_at()))
            .write("y", gpu.region(self.y));
        let (kernel, shape, site) = (Kernel::new(shader), self.x.shape, self.gate.site);
        Ok(Box::new(move |step, commands| {
            let (size, mask) = (step.sizes.flat(shape), step.mask(site));
            let params = Params {
                rows: size[0] as u32,
                columns: size[1] as u32,
                block_rows: step.sizes.of(shape.rows) as u32,
                dropout_key: mask.key,
                dropout_rate: mask.rate,
            };
            commands.dispatch(&kernel, params, quad_grid(size, 0))
        }))
    }
}
