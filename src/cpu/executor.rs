//! Holds a plan's buffers, and lends them to one op at a time.

use super::{Matrix, MatrixMut};
use crate::graph::{Place, Plan, Step, Tensor};
use crate::ops::Op;
use crate::{Error, Result};

/// The elements of a cache line.
const LINE: usize = 16;

/// Zeros that start on a cache line. The system backs them with memory only once they are touched.
#[derive(Default)]
struct Buffer(Vec<f32>);

impl Buffer {
    fn new(len: usize) -> Result<Self> {
        let out_of_memory = |()| {
            Error::Device(format!(
                "this needs {} MiB, which is more memory than there is; use a smaller model, batch or length",
                len >> 18
            ))
        };
        bytemuck::try_zeroed_vec(len.saturating_add(LINE))
            .map(Self)
            .map_err(out_of_memory)
    }

    fn range(&self, place: Place) -> std::ops::Range<usize> {
        let start = self.0.as_ptr().addr().wrapping_neg() / 4 % LINE + place.start;
        start..start + place.len
    }

    fn elements_mut(&mut self, place: Place) -> &mut [f32] {
        let range = self.range(place);
        &mut self.0[range]
    }
}

pub(crate) struct Executor {
    plan: Plan,
    buffers: Vec<Buffer>,
}

impl Executor {
    pub fn new(plan: &Plan) -> Result<Self> {
        // A system may grant many buffers that it cannot back together, and kill the process later.
        // It refuses a single one of their total size.
        std::hint::black_box(Buffer::new(
            plan.buffers
                .iter()
                .fold(0, |sum, len| len.saturating_add(sum)),
        )?);
        Ok(Self {
            buffers: plan
                .buffers
                .iter()
                .map(|len| Buffer::new(*len))
                .collect::<Result<_>>()?,
            plan: plan.clone(),
        })
    }

    pub fn elements(&mut self, place: Place) -> &mut [f32] {
        self.buffers[place.buffer].elements_mut(place)
    }

    pub fn run(&mut self, ops: &[Box<dyn Op>], step: &Step) {
        // Entering the pool once is much cheaper than entering it for every op.
        rayon::scope(|_| ops.iter().for_each(|op| self.run_one(op.as_ref(), step)));
    }

    fn run_one(&mut self, op: &dyn Op, step: &Step) {
        let take = |tensor: Tensor| {
            let place = self.plan.place(tensor);
            (
                tensor.id,
                place,
                std::mem::take(&mut self.buffers[place.buffer]),
            )
        };
        let mut outputs: Vec<_> = op.outputs().into_iter().map(take).collect();
        let elements =
            (outputs.iter_mut()).map(|(id, place, buffer)| (*id, buffer.elements_mut(*place)));
        op.cpu(&mut Frame {
            step,
            executor: self,
            outputs: elements.collect(),
        });
        for (_, place, buffer) in outputs {
            self.buffers[place.buffer] = buffer;
        }
    }
}

/// The tensors of one op in one step, each as the rows of all its blocks, at their live size.
pub(crate) struct Frame<'a> {
    pub step: &'a Step<'a>,
    executor: &'a Executor,
    outputs: Vec<(usize, &'a mut [f32])>,
}

impl<'a> Frame<'a> {
    pub fn read(&self, tensor: Tensor) -> Matrix<'a> {
        let place = self.executor.plan.place(tensor);
        let buffer = &self.executor.buffers[place.buffer];
        Matrix::dense(
            &buffer.0[buffer.range(place)],
            self.step.sizes.flat(tensor.shape),
        )
    }

    pub fn optional(&self, tensor: Option<Tensor>) -> Option<Matrix<'a>> {
        tensor.map(|tensor| self.read(tensor))
    }

    /// Each output can be taken once.
    pub fn write(&mut self, tensor: Tensor) -> MatrixMut<'a> {
        let index = self.outputs.iter().position(|(id, _)| *id == tensor.id);
        let (_, elements) = self
            .outputs
            .swap_remove(index.expect("an op writes only its outputs"));
        MatrixMut::dense(elements, self.step.sizes.flat(tensor.shape))
    }
}
