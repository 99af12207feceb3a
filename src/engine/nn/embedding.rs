use super::setters;
use crate::engine::graph::ParameterSpec;
use crate::error::ensure;
use crate::{Graph, Ids, Init, Result, Tensor};

/// From token ids to the rows of a learned `weight`, `[rows, width]`.
///
/// A table of more than 128 MiB is spread over several buffers, so it works on every device.
#[derive(Debug, Clone, Copy)]
#[must_use]
pub struct Embedding {
    rows: usize,
    width: usize,
    init: Init,
    sparse: bool,
}

impl Embedding {
    /// The elements of 128 MiB, which every device can bind.
    const SHARD: usize = 1 << 25;
    const LARGEST: usize = 1 << 30;

    /// For ids below `rows`. The table starts from N(0, 1).
    pub fn new(rows: usize, width: usize) -> Self {
        Self {
            rows,
            width,
            init: Init::Normal(1.0),
            sparse: false,
        }
    }

    setters! {
        /// How the table starts.
        init: Init,
        /// Whether an update changes only the rows that were looked up, without weight decay, as
        /// PyTorch's `SparseAdam` does. Then a step's cost does not grow with the table.
        sparse: bool,
    }

    /// Gives `[tokens, width]`.
    pub fn apply(self, graph: &mut Graph, name: &str, ids: Ids) -> Result<Tensor> {
        self.over_shards(graph, name, |graph, table, first, sum| {
            graph.lookup_in_shard(table, ids, [first, self.rows], sum)
        })
    }

    /// `x · weightᵀ`: for each row of `x`, a score for each id. Under the name that
    /// [`Self::apply`] had, this is an output layer with tied weights. The table cannot be sparse.
    pub fn logits(self, graph: &mut Graph, name: &str, x: Tensor) -> Result<Tensor> {
        ensure!(
            !self.sparse,
            "the embedding `{name}` cannot be `sparse` and give logits, whose gradient reaches every row"
        );
        ensure!(
            x.is_matrix() && x.width() == self.width,
            "the embedding `{name}` gives logits for [rows, {}], but the input is {x}",
            self.width
        );
        self.over_shards(graph, name, |graph, table, _, earlier| {
            let logits = graph.matmul_transposed(x, table)?;
            earlier.map_or(Ok(logits), |earlier| graph.concatenate(earlier, logits))
        })
    }

    /// `extend` takes each shard, its first row, and its own result for the shards before.
    fn over_shards(
        self,
        graph: &mut Graph,
        name: &str,
        extend: impl Fn(&mut Graph, Tensor, usize, Option<Tensor>) -> Result<Tensor>,
    ) -> Result<Tensor> {
        let (rows, width) = (self.rows, self.width);
        let shard_rows = (Self::SHARD / width.max(1)).max(1);
        ensure!(
            rows.saturating_mul(width) <= Self::LARGEST,
            "the embedding `{name}` of shape [{rows}, {width}] would take more than 4 GiB"
        );
        let mut result = None;
        for first in (0..rows.max(1)).step_by(shard_rows) {
            let table = graph.parameter_from(ParameterSpec {
                parts: vec![(format!("{name}.weight"), vec![rows, width])],
                init: self.init,
                sparse: self.sparse,
                shard: (rows > shard_rows).then(|| first..rows.min(first + shard_rows)),
            })?;
            result = Some(extend(graph, table, first, result)?);
        }
        Ok(result.expect("there is at least one shard"))
    }
}

/// Adds `sin(position / 10000^(2i / width))` in column `2i`, and the cosine in column `2i + 1`.
#[derive(Debug, Clone, Copy)]
#[must_use]
pub struct PositionalEncoding {
    scale: f32,
}

impl Default for PositionalEncoding {
    fn default() -> Self {
        Self::new()
    }
}

impl PositionalEncoding {
    /// At full strength.
    pub fn new() -> Self {
        Self { scale: 1.0 }
    }

    setters! {
        /// What the sines and cosines are multiplied by.
        scale: f32,
    }

    /// Keeps the shape `[tokens, width]`, for any length and width.
    pub fn apply(self, graph: &mut Graph, x: Tensor) -> Result<Tensor> {
        let (longest, width) = (x.tokens_for("positions")?.longest, x.width());
        ensure!(
            longest.saturating_mul(width) <= 1 << 28,
            "positions: {longest} positions of width {width} would take more than 1 GiB"
        );
        // In f64 and on the host, because a GPU's sine is inexact far from 0.
        let frequency = |column: usize| 10_000_f64.powf(-((column / 2 * 2) as f64) / width as f64);
        let frequencies: Vec<f64> = (0..width).map(frequency).collect();
        let entry = |index: usize| {
            let angle = (index / width) as f64 * frequencies[index % width];
            let wave = if (index % width).is_multiple_of(2) {
                angle.sin()
            } else {
                angle.cos()
            };
            self.scale * wave as f32
        };
        let table = graph.constant((0..longest * width).map(entry).collect(), width)?;
        graph.add(x, table)
    }
}
