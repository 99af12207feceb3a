//! The sum of two tensors.

use super::grids::{THREADS, quad_grid};
use super::tensors;
use crate::Result;
use crate::engine::cpu::math::zip;
use crate::engine::cpu::{Frame, for_rows, vectorized};
use crate::engine::gpu::{Binder, Recorder};
use crate::engine::graph::{Graph, Op, Tape};
use crate::engine::tensor::Tensor;
use crate::error::ensure;
use crate::kernels::{Kernel, Shader, shared_struct};

impl Graph {
    /// `a + b`, which must have the same shape.
    pub fn add(&mut self, a: Tensor, b: Tensor) -> Result<Tensor> {
        ensure!(a.shape == b.shape, "add: the shapes {a} and {b} differ");
        let sum = self.tensor(a.shape);
        self.push(Add { a, b: Some(b), sum })?;
        Ok(sum)
    }
}

impl Tape<'_> {
    /// Adds to the gradient of `x`.
    pub fn add(&mut self, x: Tensor, gradient: Tensor) -> Result<()> {
        if let Some(sum) = self.parameter_gradient(x) {
            return self.graph.push(Add {
                a: gradient,
                b: None,
                sum,
            });
        }
        if self.wants(x) {
            let sum = match self.take(x) {
                Some(earlier) => self.graph.add(earlier, gradient)?,
                None => gradient,
            };
            self.gradients.insert(x.id, sum);
        }
        Ok(())
    }
}

/// `sum = a + b`; or without `b`, `sum += a`.
#[derive(Clone, Copy)]
struct Add {
    a: Tensor,
    b: Option<Tensor>,
    sum: Tensor,
}

shared_struct! {
    struct Params { length: u32 }
}

impl Op for Add {
    fn name(&self) -> &'static str {
        "add"
    }

    fn inputs(&self) -> Vec<Tensor> {
        tensors![self.a, self.b]
    }

    fn outputs(&self) -> Vec<Tensor> {
        vec![self.sum]
    }

    fn backward(&mut self, tape: &mut Tape) -> Result<()> {
        let gradient = tape.upstream(self.sum);
        self.inputs()
            .into_iter()
            .try_for_each(|x| tape.add(x, gradient))
    }

    fn cpu(&self, frame: &mut Frame) {
        let (a, b) = (frame.read(self.a), frame.optional(self.b));
        for_rows([frame.write(self.sum)], 30, |rows, [sum]| {
            let sum = sum.into_flat();
            if let Some(b) = b {
                sum.copy_from_slice(b.rows(rows.clone()).flat());
            }
            vectorized!(zip(sum, a.rows(rows).flat(), |sum, a| sum + a));
        });
    }

    fn gpu(&self, gpu: &mut Binder) -> Result<Recorder> {
        let shader = Shader::new::<Params>(self.name(), THREADS)
            .read("a", gpu.region(self.a))
            .read("b", gpu.optional(self.b))
            .write("sum", gpu.region(self.sum));
        let (kernel, shape) = (Kernel::new(shader), self.sum.shape);
        Ok(Box::new(move |step, commands| {
            let length = step.sizes.len(shape);
            let params = Params {
                length: length as u32,
            };
            commands.dispatch(&kernel, params, quad_grid([1, length], 0))
        }))
    }
}
