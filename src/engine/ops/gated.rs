//! The middle of a gated feed-forward, in one pass each way. The shader's header gives the maths.

use super::dropout::drop_row;
use super::grids::{THREADS, quad_grid};
use super::tensors;
use crate::Result;
use crate::engine::cpu::math::zip;
use crate::engine::cpu::{Frame, for_rows, vectorized};
use crate::engine::gpu::{Binder, Recorder};
use crate::engine::graph::{Activation, Graph, Op, Tape};
use crate::engine::tensor::{DropoutSite, Shape, Tensor};
use crate::kernels::{Kernel, Shader, shared_struct};

impl Graph {
    /// `dropout(activation(gate) ∘ up)`, where `joined` holds `gate` and `up` side by side.
    pub(crate) fn gated(
        &mut self,
        joined: Tensor,
        activation: Activation,
        dropout: f32,
    ) -> Result<Tensor> {
        let op = Gated {
            joined,
            activation,
            site: self.dropout_site(dropout)?,
            d_y: None,
            result: self.tensor(Shape::matrix(joined.shape.rows, joined.width() / 2)),
        };
        self.push(op)?;
        Ok(op.result)
    }
}

#[derive(Clone, Copy)]
struct Gated {
    joined: Tensor,
    activation: Activation,
    site: DropoutSite,
    /// This makes it the backward, whose result is the gradient of `joined`.
    d_y: Option<Tensor>,
    result: Tensor,
}

shared_struct! {
    struct Params { rows: u32, columns: u32, dropout_key: u32, dropout_rate: f32 }
}

impl Gated {
    fn hidden(&self) -> usize {
        self.joined.width() / 2
    }
}

impl Op for Gated {
    fn name(&self) -> &'static str {
        match self.d_y {
            None => "gated",
            Some(_) => "gated_backward",
        }
    }

    fn inputs(&self) -> Vec<Tensor> {
        tensors![self.joined, self.d_y]
    }

    fn outputs(&self) -> Vec<Tensor> {
        vec![self.result]
    }

    fn moves_quads(&self) -> bool {
        self.hidden().is_multiple_of(4)
    }

    fn formula(&self, name: &dyn Fn(Tensor) -> String) -> String {
        let (activation, x, hidden) = (self.activation.name(), name(self.joined), self.hidden());
        let product = format!("{activation}({x}[..{hidden}]) ∘ {x}[{hidden}..]");
        match self.site.rate > 0.0 {
            true => format!("dropout({product})"),
            false => product,
        }
    }

    fn backward(&mut self, tape: &mut Tape) -> Result<()> {
        let op = Self {
            d_y: Some(tape.upstream(self.result)),
            result: tape.graph.tensor(self.joined.shape),
            ..*self
        };
        tape.graph.push(op)?;
        tape.add(self.joined, op.result)
    }

    fn cpu(&self, frame: &mut Frame) {
        let (joined, d_y) = (frame.read(self.joined), frame.optional(self.d_y));
        let (hidden, mask) = (self.hidden(), frame.step.mask(self.site));
        for_rows([frame.write(self.result)], 120, |rows, [mut result]| {
            vectorized!(for (local, row) in rows.enumerate() {
                let (gate, up) = joined.row(row).split_at(hidden);
                let Some(d_y) = d_y else {
                    let y = result.row(local);
                    y.copy_from_slice(gate);
                    self.activation.apply(y);
                    zip(y, up, |activated, up| activated * up);
                    drop_row(y, mask, [0, row, 0]);
                    continue;
                };
                let (d_gate, d_up) = result.row(local).split_at_mut(hidden);
                d_gate.copy_from_slice(d_y.row(row));
                drop_row(d_gate, mask, [0, row, 0]);
                d_up.copy_from_slice(gate);
                self.activation.apply(d_up);
                zip(d_up, d_gate, |activated, d| activated * d);
                zip(d_gate, up, |d, up| d * up);
                self.activation.apply_slope(d_gate, gate);
            })
        });
    }

    fn gpu(&self, gpu: &mut Binder) -> Result<Recorder> {
        let region = |tensor| gpu.region(tensor).in_quads_if(self.moves_quads());
        let shader = Shader::new::<Params>("gated", THREADS)
            .set("activation", self.activation.name())
            .set("dropout", self.site.rate > 0.0)
            .read("joined", region(self.joined))
            .read("d_y", self.d_y.map(region))
            .write("result", region(self.result));
        let (kernel, op) = (Kernel::new(shader), *self);
        Ok(Box::new(move |step, commands| {
            let size = [step.sizes.of(op.joined.shape.rows), op.hidden()];
            let mask = step.mask(op.site);
            let params = Params {
                rows: size[0] as u32,
                columns: size[1] as u32,
                dropout_key: mask.key,
                dropout_rate: mask.rate,
            };
            commands.dispatch(&kernel, params, quad_grid(size, 0))
        }))
    }
}
