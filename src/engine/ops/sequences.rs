//! What a graph does with whole sequences. Each is a gather or two.

use super::selection::Selection;
use crate::engine::graph::Graph;
use crate::engine::tensor::{Count, Dim, Sequences, Shape, Tensor};
use crate::error::ensure;
use crate::{Error, Result};

/// How a sequence's tokens become one row. A sequence without tokens gives zeros.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Pooling {
    /// The first token.
    First,
    /// The last token, which under a causal mask has seen all others.
    Last,
    /// The mean of all.
    Mean,
}

impl Graph {
    /// From `[tokens, width]` to `[examples, width]`.
    pub fn pool(&mut self, x: Tensor, pooling: Pooling) -> Result<Tensor> {
        x.tokens_for("pool")?;
        let (tokens, examples) = (x.shape.rows, self.examples());
        let selection = match pooling {
            Pooling::First => Selection::aligned("first_token", tokens, examples),
            Pooling::Last => Selection::Last(tokens),
            Pooling::Mean => Selection::Mean(tokens),
        };
        self.gather(x, selection, examples, None)
    }

    /// Puts tokens before each sequence of `x`: all rows of a parameter, such as a class token, or
    /// the example's own row of an `[examples, width]`.
    ///
    /// The result has longer [sequences](Tensor::sequences), whose lengths follow from the batch's.
    pub fn prepend(&mut self, first: Tensor, x: Tensor) -> Result<Tensor> {
        let (sequences, examples, rows) =
            (x.tokens_for("prepend")?, self.examples(), first.shape.rows);
        ensure!(
            first.shape == Shape::matrix(rows, x.width())
                && (rows.count == Count::One || rows == examples),
            "prepend: {first} must be as wide as {x}, and have a fixed number of rows or one an example"
        );
        let to = Dim::from(Count::Tokens(
            sequences.after(rows.times, examples.capacity()),
        ));
        let first = self.gather(first, Selection::aligned("leading", rows, to), to, None)?;
        let rest = Selection::Aligned {
            name: "following",
            from: x.shape.rows,
            to,
            skip: rows.times,
        };
        self.gather(x, rest, to, Some(first))
    }
}

impl Tensor {
    /// Its sequences, which an op needs it to have.
    pub(crate) fn tokens_for(self, op: &str) -> Result<Sequences> {
        let wrong = || format!("{op}: the input must be [tokens, width], but it is {self}");
        self.sequences().ok_or_else(|| Error::Invalid(wrong()))
    }
}
