//! What the ops of an update work on.

use super::{AdamW, Tensor};

/// Parameters that are updated together, seen as one matrix.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Group {
    pub weights: Tensor,
    pub gradient: Tensor,
    pub moments: [Tensor; 2],
    /// If an update covers only some rows, its index in [`Step::tables`](super::Step::tables).
    pub table: Option<usize>,
    /// Whether it follows SparseAdam's rule.
    pub is_sparse: bool,
    /// What its learning rate is multiplied by, unless it is frozen.
    pub rate: Option<f32>,
}

/// The rows of a group that an op covers.
#[derive(Clone, Copy)]
pub(crate) struct Rows<'a> {
    pub count: usize,
    pub listed: Option<&'a [u32]>,
}

impl Rows<'_> {
    #[inline(always)]
    pub fn at(self, index: usize) -> usize {
        self.listed.map_or(index, |rows| rows[index] as usize)
    }
}

impl Group {
    /// All rows; or of a table, those that `list` gives for its index.
    pub(crate) fn rows<'a>(&self, list: impl FnOnce(usize) -> &'a [u32]) -> Rows<'a> {
        let listed = self.table.map(list);
        let count = listed.map_or(self.weights.shape.rows.capacity(), <[_]>::len);
        Rows { count, listed }
    }

    pub(crate) fn learning_rate(&self, optimiser: &AdamW) -> f32 {
        optimiser.learning_rate * self.rate.unwrap_or(0.0)
    }

    /// The share of each weight that the decay leaves.
    pub fn retained(&self, optimiser: &AdamW) -> f32 {
        match self.is_sparse {
            true => 1.0,
            false => 1.0 - self.learning_rate(optimiser) * optimiser.weight_decay,
        }
    }
}
