//! Holds a plan's buffers, and lends them to one op at a time.

use super::parallel::Venue;
use super::{Buffer, Matrix, MatrixMut, Packed};
use crate::Result;
use crate::engine::tensor::{Place, Plan, Step, Tensor};

pub(crate) struct Executor {
    plan: Plan,
    buffers: Vec<Buffer>,
    /// By buffer. It is the only copy of its values, so it cannot go stale.
    fixed: Vec<Option<Fixed>>,
    venue: Venue,
}

/// A linear layer's weight that only the host changes.
struct Fixed {
    size: [usize; 2],
    int8: bool,
    /// From the first write on.
    packed: Option<Packed>,
}

impl Executor {
    /// The `fixed` weights each have a buffer to themselves, and ops take them only as [`Frame::packed`].
    /// `int8` is that of [`Packed::new`].
    pub fn new(plan: &Plan, fixed: &[Tensor], int8: bool) -> Result<Self> {
        // A system may grant many buffers that it cannot back together, and kill the process later.
        // It refuses a single one of their total size.
        std::hint::black_box(Buffer::new(
            plan.buffers
                .iter()
                .fold(0, |sum, len| len.saturating_add(sum)),
        )?);
        let mut executor = Self {
            buffers: plan
                .buffers
                .iter()
                .map(|len| Buffer::new(*len))
                .collect::<Result<_>>()?,
            fixed: plan.buffers.iter().map(|_| None).collect(),
            plan: plan.clone(),
            venue: Venue::default(),
        };
        for weight in fixed {
            let (buffer, width) = (plan.place(*weight).buffer, weight.width());
            let (size, packed) = ([weight.shape.capacity() / width, width], None);
            executor.buffers[buffer] = Buffer::default();
            executor.fixed[buffer] = Some(Fixed { size, int8, packed });
        }
        Ok(executor)
    }

    /// Overwrites the start of a place, or the whole of a fixed weight.
    pub fn write(&mut self, place: Place, values: &[f32]) {
        match &mut self.fixed[place.buffer] {
            Some(it) => it.packed = Some(Packed::new(Matrix::dense(values, it.size), it.int8)),
            None => {
                self.buffers[place.buffer][place.range()][..values.len()].copy_from_slice(values)
            }
        }
    }

    pub fn read(&self, place: Place) -> Vec<f32> {
        match self.packed(place) {
            Some(packed) => packed.unpack(),
            None => self.buffers[place.buffer][place.range()].to_vec(),
        }
    }

    fn packed(&self, place: Place) -> Option<&Packed> {
        self.fixed[place.buffer].as_ref()?.packed.as_ref()
    }

    /// Runs a program: work that [lends](Self::lend) the buffers to one op after another.
    pub fn run(&mut self, program: impl FnOnce(&mut Self) + Send) {
        let mut venue = self.venue;
        venue.run(|| program(self));
        self.venue = venue;
    }

    pub fn lend(&mut self, outputs: Vec<Tensor>, step: &Step, op: impl FnOnce(&mut Frame)) {
        let take = |tensor: Tensor| {
            let place = self.plan.place(tensor);
            (
                tensor.id,
                place,
                std::mem::take(&mut self.buffers[place.buffer]),
            )
        };
        let mut outputs: Vec<_> = outputs.into_iter().map(take).collect();
        let elements =
            (outputs.iter_mut()).map(|(id, place, buffer)| (*id, &mut buffer[place.range()]));
        op(&mut Frame {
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
        Matrix::dense(&buffer[place.range()], self.step.sizes.flat(tensor.shape))
    }

    /// A weight that is held in this form, and cannot be [read](Self::read).
    pub fn packed(&self, tensor: Tensor) -> Option<&'a Packed> {
        self.executor.packed(self.executor.plan.place(tensor))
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
