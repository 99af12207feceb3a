//! Shapes whose sizes may depend on the batch. Each has a capacity, for which buffers are made
//! once, and a live size in every step.

use std::fmt;

/// One sequence for each example of a batch, packed end to end without padding.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Sequences {
    pub(crate) graph: u32,
    pub(crate) index: u32,
    pub(crate) longest: usize,
    pub(crate) tokens: usize,
    /// The tokens that the graph has put before each sequence of the batch. The capacities count them.
    pub(crate) leading: usize,
}

impl Sequences {
    /// These, each after `count` more tokens.
    pub(crate) fn after(mut self, count: usize, examples: usize) -> Self {
        self.longest = self.longest.saturating_add(count);
        self.tokens = self.tokens.saturating_add(count.saturating_mul(examples));
        self.leading = self.leading.saturating_add(count);
        self
    }
}

/// An input of token ids: one id, or one bag of ids, for each token of some [`Sequences`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Ids {
    pub(crate) index: usize,
    pub(crate) sequences: Sequences,
}

/// An input of what one loss compares its outputs with. Set it with [`Batch::classes`](super::Batch::classes)
/// for cross-entropy, and with [`Batch::numbers`](super::Batch::numbers) for the others.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Targets(pub(crate) usize);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Count {
    One,
    /// With the most that a batch may have.
    Examples(usize),
    Tokens(Sequences),
    Longest(Sequences),
}

/// The size of an axis: a count, times a constant.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Dim {
    pub count: Count,
    pub times: usize,
}

impl Dim {
    pub fn fixed(size: usize) -> Self {
        Self::from(Count::One).times(size)
    }

    pub fn times(self, factor: usize) -> Self {
        let times = self.times.saturating_mul(factor);
        Self { times, ..self }
    }

    pub fn capacity(self) -> usize {
        self.times.saturating_mul(match self.count {
            Count::One => 1,
            Count::Examples(most) => most,
            Count::Tokens(sequences) => sequences.tokens,
            Count::Longest(sequences) => sequences.longest,
        })
    }

    /// For rows that belong to examples, the most that one example has: one, or its tokens.
    pub fn longest(self) -> Option<Self> {
        match (self.count, self.times) {
            (Count::Examples(_), 1) => Some(Count::One.into()),
            (Count::Tokens(sequences), 1) => Some(Count::Longest(sequences).into()),
            _ => None,
        }
    }
}

impl From<Count> for Dim {
    fn from(count: Count) -> Self {
        Self { count, times: 1 }
    }
}

impl fmt::Display for Dim {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.count {
            Count::One => return write!(f, "{}", self.times),
            Count::Examples(_) => write!(f, "examples")?,
            Count::Tokens(Sequences { index: 0, .. }) => write!(f, "tokens")?,
            Count::Longest(Sequences { index: 0, .. }) => write!(f, "longest")?,
            Count::Tokens(Sequences { index, .. }) => write!(f, "tokens{}", index + 1)?,
            Count::Longest(Sequences { index, .. }) => write!(f, "longest{}", index + 1)?,
        }
        if let Count::Tokens(sequences) | Count::Longest(sequences) = self.count
            && sequences.leading > 0
        {
            write!(f, "+{}", sequences.leading)?;
        }
        match self.times {
            1 => Ok(()),
            times => write!(f, " × {times}"),
        }
    }
}

/// Row-major matrices end to end, dense at their live sizes. Most tensors have a single block.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Shape {
    pub blocks: Dim,
    pub rows: Dim,
    pub columns: Dim,
}

impl Shape {
    pub fn matrix(rows: impl Into<Dim>, columns: usize) -> Self {
        Self {
            blocks: Dim::fixed(1),
            rows: rows.into(),
            columns: Dim::fixed(columns),
        }
    }

    pub fn fixed(rows: usize, columns: usize) -> Self {
        Self::matrix(Dim::fixed(rows), columns)
    }

    pub fn dims(self) -> [Dim; 3] {
        [self.blocks, self.rows, self.columns]
    }

    pub fn capacity(self) -> usize {
        (self.dims().into_iter().map(Dim::capacity)).fold(1, usize::saturating_mul)
    }

    pub fn transposed_if(self, transpose: bool) -> Self {
        let (rows, columns) = match transpose {
            true => (self.columns, self.rows),
            false => (self.rows, self.columns),
        };
        Self {
            rows,
            columns,
            ..self
        }
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.blocks == Dim::fixed(1) {
            true => write!(f, "[{}, {}]", self.rows, self.columns),
            false => write!(f, "[{}, {}, {}]", self.blocks, self.rows, self.columns),
        }
    }
}

/// An array of f32 in a [`Graph`](crate::Graph). It displays as its shape, such as `[tokens, 128]`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Tensor {
    pub(crate) graph: u32,
    pub(crate) id: usize,
    pub(crate) shape: Shape,
}

impl Tensor {
    /// Its number of columns; or the most, where that depends on the batch.
    pub fn width(self) -> usize {
        self.shape.columns.capacity()
    }

    /// Whether it is one matrix whose width is the same in every batch.
    pub(crate) fn is_matrix(self) -> bool {
        self.shape == Shape::matrix(self.shape.rows, self.width())
    }

    /// The sequences whose tokens are its rows, if that is what they are.
    pub fn sequences(self) -> Option<Sequences> {
        match self.shape.rows.count {
            Count::Tokens(sequences) if self.is_matrix() && self.shape.rows.times == 1 => {
                Some(sequences)
            }
            _ => None,
        }
    }

    /// The same elements in another shape of the same size.
    pub(crate) fn reshaped(self, shape: Shape) -> Self {
        Self { shape, ..self }
    }
}

impl fmt::Display for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.shape.fmt(f)
    }
}
