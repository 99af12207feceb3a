//! The tensors that an attention reads.

use crate::Result;
use crate::engine::tensor::{Count, Dim, Shape, Tensor};
use crate::error::ensure;

/// The tensors that an attention reads.
///
/// Queries, keys and values are `[tokens, heads × width]`, and an example's queries see only its own
/// keys. Queries may belong to other sequences than the keys and values, or be `[examples, …]`: one
/// query each, at position 0. A single row, such as a parameter, is the query of every example.
#[derive(Debug, Clone, Copy)]
#[must_use]
pub struct AttentionInputs {
    pub(crate) query: Tensor,
    pub(crate) key: Tensor,
    pub(crate) value: Tensor,
    pub(crate) mask: Option<Tensor>,
    pub(crate) bias: Option<Tensor>,
    pub(crate) relative_bias: Option<Tensor>,
}

impl AttentionInputs {
    /// For cross-attention, or self-attention on tensors that are already projected.
    pub fn new(query: Tensor, key: Tensor, value: Tensor) -> Self {
        Self {
            query,
            key,
            value,
            mask: None,
            bias: None,
            relative_bias: None,
        }
    }

    /// Hides the keys where a [`Graph::pairwise`](crate::Graph::pairwise) input is 0.
    pub fn mask(self, mask: Tensor) -> Self {
        let mask = Some(mask);
        Self { mask, ..self }
    }

    /// Adds a [`Graph::pairwise`](crate::Graph::pairwise) input to the scaled scores.
    /// −∞ and [`f32::MIN`] hide a key. It gets a gradient like any other input.
    pub fn bias(self, bias: Tensor) -> Self {
        let bias = Some(bias);
        Self { bias, ..self }
    }

    /// Adds a bias by relative position to the scaled scores, in place of a pairwise one. `table` is
    /// `[2·R + 1, heads]`, and query `i` with key `j` gets its row `R + clamp(j − i, −R, R)`.
    ///
    /// It may be a parameter or be computed from one, and several layers may share it.
    pub fn relative_bias(self, table: Tensor) -> Self {
        let relative_bias = Some(table);
        Self {
            relative_bias,
            ..self
        }
    }

    /// `longest` is that of the queries, and that of the keys.
    pub(super) fn check_masks_and_biases(&self, heads: usize, longest: [Dim; 2]) -> Result<()> {
        for (name, array) in [("mask", self.mask), ("bias", self.bias)] {
            let Some(array) = array else { continue };
            let Shape {
                blocks,
                rows,
                columns,
            } = array.shape;
            let broadcasts = matches!(blocks.count, Count::One | Count::Examples(_))
                && [1, heads].contains(&blocks.times);
            ensure!(
                broadcasts && [rows, columns] == longest,
                "attention: the {name} {array} does not broadcast to [examples × {heads}, {}, {}]",
                longest[0],
                longest[1]
            );
        }
        if let Some(table) = self.relative_bias {
            let rows = table.shape.rows.times;
            ensure!(
                table.shape == Shape::fixed(rows, heads) && rows % 2 == 1,
                "attention: the relative bias must be [2·R + 1, {heads}], but it is {table}"
            );
            ensure!(
                self.bias.is_none(),
                "attention: give `bias` or `relative_bias`, not both; `mask` can hide keys beside either"
            );
        }
        Ok(())
    }
}

impl From<Tensor> for AttentionInputs {
    /// Self-attention: `x` is the queries, the keys and the values.
    fn from(x: Tensor) -> Self {
        Self::new(x, x, x)
    }
}
