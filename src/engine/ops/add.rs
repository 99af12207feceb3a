//! `sum = addend + term ∘ factor`, element by element. The term may be moved along the rows, so this
//! one op adds, multiplies, slices and concatenates, and is the backward of each.

use std::ops::Range;

use super::broadcast::common_shape;
use super::grids::{THREADS, quad_grid};
use super::tensors;
use crate::Result;
use crate::engine::cpu::math::{combine, zip};
use crate::engine::cpu::{Frame, for_rows, pieces, vectorized};
use crate::engine::gpu::{Binder, Recorder};
use crate::engine::graph::{Graph, Op, Tape};
use crate::engine::tensor::{Shape, Tensor};
use crate::error::ensure;
use crate::kernels::{Kernel, Shader, shared_struct};

impl Graph {
    /// `a + b`. Either may be smaller, and is then repeated:
    ///
    /// | Its shape | Goes to |
    /// |---|---|
    /// | `[1, width]`, as a parameter `[width]` is | Every row |
    /// | `[examples, width]` | Each token of that example |
    /// | `[positions, width]`, with a row for each of the longest sequence's | The tokens at that position |
    /// | One column | Every column |
    pub fn add(&mut self, a: Tensor, b: Tensor) -> Result<Tensor> {
        let shape = common_shape("add", a, b)?;
        let (large, small) = match a.shape.rows == shape.rows {
            true => (a, b),
            false => (b, a),
        };
        let large = self.broadcast(large, shape, None)?;
        self.broadcast(small, shape, Some(large))
    }

    /// `a ∘ b`, element by element. Either may be smaller, as in [`Self::add`].
    pub fn multiply(&mut self, a: Tensor, b: Tensor) -> Result<Tensor> {
        let shape = common_shape("multiply", a, b)?;
        let a = self.broadcast(a, shape, None)?;
        let b = self.broadcast(b, shape, None)?;
        self.sum(shape, None, Term::from(a).times(Some(b)))
    }

    /// Some columns of `x`.
    pub fn slice(&mut self, x: Tensor, columns: Range<usize>) -> Result<Tensor> {
        ensure!(
            x.is_matrix() && !columns.is_empty() && columns.end <= x.width(),
            "slice: {x} has no columns {columns:?}"
        );
        let shape = Shape::matrix(x.shape.rows, columns.len());
        let shift = columns.start.cast_signed().wrapping_neg();
        self.sum(shape, None, Term::from(x).moved(shift))
    }

    /// The columns of `left`, and then those of `right`. They must have the same rows.
    pub fn concatenate(&mut self, left: Tensor, right: Tensor) -> Result<Tensor> {
        ensure!(
            left.is_matrix() && right.is_matrix() && left.shape.rows == right.shape.rows,
            "concatenate: {left} and {right} must be matrices with the same rows"
        );
        let shape = Shape::matrix(left.shape.rows, left.width().saturating_add(right.width()));
        let right = Term::from(right).moved(left.width().cast_signed());
        self.sum(shape, Some(left), right)
    }

    pub(super) fn sum(
        &mut self,
        shape: Shape,
        addend: Option<Tensor>,
        term: Term,
    ) -> Result<Tensor> {
        let sum = self.tensor(shape);
        self.push(Add {
            addend,
            term,
            sum,
            accumulate: false,
        })?;
        Ok(sum)
    }
}

impl Tape<'_> {
    /// Adds to the gradient of `x`.
    pub fn add(&mut self, x: Tensor, gradient: Tensor) -> Result<()> {
        self.add_term(x, gradient.into())
    }

    fn add_term(&mut self, x: Tensor, term: Term) -> Result<()> {
        if let Some(sum) = self.parameter_gradient(x) {
            return self.graph.push(Add {
                addend: None,
                term,
                sum,
                accumulate: true,
            });
        }
        if self.wants(x) {
            let sum = match self.take(x) {
                None if term.factor.is_none() && term.x.shape == x.shape => term.x,
                earlier => self.graph.sum(x.shape, earlier, term)?,
            };
            self.gradients.insert(x.id, sum);
        }
        Ok(())
    }
}

/// `x ∘ factor`, or `x` moved `shift` columns to the right. It is moved only into another width.
#[derive(Clone, Copy)]
pub(super) struct Term {
    x: Tensor,
    factor: Option<Tensor>,
    shift: isize,
}

impl From<Tensor> for Term {
    fn from(x: Tensor) -> Self {
        Self {
            x,
            factor: None,
            shift: 0,
        }
    }
}

impl Term {
    fn times(self, factor: Option<Tensor>) -> Self {
        Self { factor, ..self }
    }

    fn moved(self, shift: isize) -> Self {
        Self { shift, ..self }
    }
}

/// The addend and the term are 0 in the columns of the sum that they do not reach.
#[derive(Clone, Copy)]
struct Add {
    addend: Option<Tensor>,
    term: Term,
    sum: Tensor,
    /// Whether the sum is a parameter's gradient, which is added to.
    accumulate: bool,
}

shared_struct! {
    struct Params { rows: u32, columns: u32, addend_columns: u32, term_columns: u32, shift: u32 }
}

impl Add {
    /// Whether all its tensors have one shape, so that many rows can be taken as one.
    fn is_flat(&self) -> bool {
        self.term.x.shape == self.sum.shape
    }
}

impl Op for Add {
    fn name(&self) -> &'static str {
        match (self.term.factor, self.term.x.width().cmp(&self.sum.width())) {
            (Some(_), _) => "multiply",
            (None, std::cmp::Ordering::Equal) => "add",
            (None, std::cmp::Ordering::Greater) => "slice",
            (None, std::cmp::Ordering::Less) => "concatenate",
        }
    }

    fn inputs(&self) -> Vec<Tensor> {
        tensors![self.addend, self.term.x, self.term.factor]
    }

    fn outputs(&self) -> Vec<Tensor> {
        vec![self.sum]
    }

    fn moves_quads(&self) -> bool {
        self.term.shift % 4 == 0
    }

    fn backward(&mut self, tape: &mut Tape) -> Result<()> {
        let (d_sum, Term { x, factor, shift }) = (Term::from(tape.upstream(self.sum)), self.term);
        if let Some(addend) = self.addend {
            tape.add_term(addend, d_sum)?;
        }
        if let Some(factor) = factor {
            tape.add_term(factor, d_sum.times(Some(x)))?;
        }
        tape.add_term(x, d_sum.times(factor).moved(shift.wrapping_neg()))
    }

    fn cpu(&self, frame: &mut Frame) {
        let [addend, factor] = [self.addend, self.term.factor].map(|it| frame.optional(it));
        let x = frame.read(self.term.x);
        let [to, from] = [self.term.shift, -self.term.shift].map(|it| it.max(0).cast_unsigned());
        for_rows([frame.write(self.sum)], 30, |band, [mut sums]| {
            let together = if self.is_flat() { band.len() } else { 1 };
            vectorized!(for local in pieces(band.len(), together) {
                let rows = band.start + local.start..band.start + local.end;
                let sum = sums.rows(local).into_flat();
                if !self.accumulate {
                    let addend = addend.map_or(&[][..], |it| it.rows(rows.clone()).flat());
                    sum[..addend.len()].copy_from_slice(addend);
                    sum[addend.len()..].fill(0.0);
                }
                let x = &x.rows(rows.clone()).flat()[from..];
                let shared = x.len().min(sum.len() - to);
                let sum = &mut sum[to..][..shared];
                match factor.map(|it| it.rows(rows).flat()) {
                    Some(factor) => {
                        combine(sum, [x, factor], |_, sum, [x, factor]| sum + x * factor)
                    }
                    None => zip(sum, x, |sum, x| sum + x),
                }
            })
        });
    }

    fn gpu(&self, gpu: &mut Binder) -> Result<Recorder> {
        let mut term = gpu.region(self.term.x);
        if !self.moves_quads() {
            term = term.in_quads_if(false);
        }
        let shader = Shader::new::<Params>("add", THREADS)
            .set("accumulate", self.accumulate)
            .read("addend", gpu.optional(self.addend))
            .read("term", term)
            .read("factor", gpu.optional(self.term.factor))
            .write("sum", gpu.region(self.sum));
        let (kernel, op) = (Kernel::new(shader), *self);
        Ok(Box::new(move |step, commands| {
            let size_of = |x: Tensor| match op.is_flat() {
                true => [1, step.sizes.len(x.shape)],
                false => step.sizes.flat(x.shape),
            };
            let size = size_of(op.sum);
            let params = Params {
                rows: size[0] as u32,
                columns: size[1] as u32,
                addend_columns: op.addend.map_or(0, |it| size_of(it)[1]) as u32,
                term_columns: size_of(op.term.x)[1] as u32,
                shift: op.term.shift as u32,
            };
            commands.dispatch(&kernel, params, quad_grid(size, 0))
        }))
    }
}
