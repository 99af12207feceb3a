//! Repeats a tensor to a larger shape, with ops that have their backward already: rows by a gather,
//! and a column by a product with ones. [`Graph::add`] lists the rules.

use super::AttentionInputs;
use super::selection::Selection;
use crate::Result;
use crate::engine::graph::Graph;
use crate::engine::tensor::{Count, Dim, Shape, Tensor};
use crate::error::ensure;

impl Graph {
    /// `addend + x`, where `x` [broadcasts to](Tensor::broadcasts_to) the shape, and the addend has it.
    pub(crate) fn broadcast(
        &mut self,
        mut x: Tensor,
        shape: Shape,
        addend: Option<Tensor>,
    ) -> Result<Tensor> {
        if x.shape.columns != shape.columns {
            let width = shape.columns.capacity();
            let ones = self.constant(vec![1.0; width], width)?;
            x = self.matmul(x, ones)?;
        }
        let selection = match repetition(x.shape.rows, shape.rows) {
            Some(selection) if x.shape != shape => selection,
            _ => return addend.map_or(Ok(x), |it| self.sum(shape, Some(it), x.into())),
        };
        // One row goes to the tokens by way of their examples, so that its gradient is many short
        // sums and not a single long one.
        if let Selection::Spread(_) = selection {
            x = self.for_each_example(x)?;
        }
        self.gather(x, selection, shape.rows, addend)
    }

    /// Where the query is a single row, such as a parameter, every example gets it.
    pub(crate) fn with_a_query_each(&mut self, inputs: AttentionInputs) -> Result<AttentionInputs> {
        let query = self.for_each_example(inputs.query)?;
        Ok(AttentionInputs { query, ..inputs })
    }

    fn for_each_example(&mut self, x: Tensor) -> Result<Tensor> {
        match x.shape == Shape::fixed(1, x.width()) {
            true => self.broadcast(x, Shape::matrix(self.examples(), x.width()), None),
            false => Ok(x),
        }
    }
}

impl Tensor {
    pub(crate) fn broadcasts_to(self, shape: Shape) -> bool {
        let (rows, width) = (self.shape.rows, shape.columns.capacity());
        let repeats = self.is_matrix()
            && shape == Shape::matrix(shape.rows, width)
            && [1, width].contains(&self.width())
            && (rows == shape.rows || repetition(rows, shape.rows).is_some());
        self.shape == shape || repeats
    }
}

/// The shape that both operands of an op broadcast to.
pub(super) fn common_shape(op: &str, a: Tensor, b: Tensor) -> Result<Shape> {
    if a.shape == b.shape {
        return Ok(a.shape);
    }
    let rows = repetition(a.shape.rows, b.shape.rows).map_or(a.shape.rows, |_| b.shape.rows);
    let shape = Shape::matrix(rows, a.width().max(b.width()));
    ensure!(
        a.broadcasts_to(shape) && b.broadcasts_to(shape),
        "{op}: the shapes {a} and {b} differ, and neither repeats to fit the other"
    );
    Ok(shape)
}

/// How fewer rows repeat to become more, if they do.
fn repetition(from: Dim, to: Dim) -> Option<Selection> {
    let is_one_row = from == Dim::fixed(1);
    match (from.count, to.count) {
        (Count::One, Count::Tokens(sequences)) if from.times >= sequences.longest => {
            Some(Selection::aligned("positions", from, to))
        }
        (Count::One | Count::Examples(_), Count::Tokens(_)) if from.times == 1 => {
            Some(Selection::Spread(to))
        }
        _ => is_one_row.then_some(Selection::Repeat(to)),
    }
}
