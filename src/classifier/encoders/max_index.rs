//! The built-in task: a source of examples, whose tokens are the rows of a table that is not learned.

use serde::{Deserialize, Serialize};

use super::{Architecture, Dataset, Encode, Encoder, Feed, Tokens};
use crate::classifier::recipe::Recipe;
use crate::error::ensure;
use crate::seed::derive_seed;
use crate::{Graph, Implementation, Init, Result, Sequences, Tensor};

/// A table of random vectors. An example is some of its rows, and its class is the largest of their
/// row numbers, modulo the number of classes.
///
/// A model sees only the vectors, so it must learn to rank them and to attend to the highest. Their
/// order does not matter, so what it learns carries over to other lengths.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct MaxIndex {
    /// The rows of the table.
    pub size: usize,
    /// The width of a vector.
    pub dim: usize,
    /// The rows in a training example.
    pub seq_len: usize,
    /// The number of classes.
    pub classes: usize,
    /// Decides the table and the examples.
    pub seed: u64,
}

impl Default for MaxIndex {
    fn default() -> Self {
        Self {
            size: 256,
            dim: 128,
            seq_len: 8,
            classes: 3,
            seed: 0,
        }
    }
}

impl MaxIndex {
    /// The examples of an evaluation.
    pub const EVALUATION_EXAMPLES: usize = 10_000;
    /// The most rows in an example.
    pub const LONGEST: usize = 8192;

    /// The examples in an epoch.
    pub fn epoch_len(&self) -> usize {
        self.size.saturating_sub(self.seq_len) + 1
    }

    /// Fresh examples for each epoch.
    pub fn epoch(&self, epoch: usize) -> Result<Dataset> {
        self.draw(
            self.epoch_len(),
            self.seq_len,
            derive_seed(self.stream(1), epoch as u64),
        )
    }

    /// Examples of any length from the same table, drawn apart from those of training.
    pub fn evaluation(&self, seq_len: usize) -> Result<Dataset> {
        self.draw(
            Self::EVALUATION_EXAMPLES,
            seq_len,
            derive_seed(self.stream(2), seq_len as u64),
        )
    }

    /// One example of your own, with its class.
    pub fn example(&self, rows: &[u32]) -> Result<Dataset> {
        self.check_length(rows.len())?;
        let highest = rows.iter().fold(0, |a, b| a.max(*b));
        ensure!(
            (highest as usize) < self.size,
            "the max-index task's table has the rows 0 to {}, and no row {highest}",
            self.size - 1
        );
        self.labelled(rows.into(), rows.len())
    }

    /// `[size, dim]`, from N(0, 1).
    pub fn table(&self) -> Result<Vec<f32>> {
        self.check()?;
        Ok(Init::Normal(1.0).draw(self.stream(0), self.size * self.dim))
    }

    /// The classes' names: `0`, `1` and so on.
    pub fn labels(&self) -> Result<Vec<String>> {
        self.check()?;
        Ok((0..self.classes).map(|class| class.to_string()).collect())
    }

    fn check(&self) -> Result<()> {
        let Self {
            size,
            dim,
            seq_len,
            classes,
            ..
        } = *self;
        ensure!(
            (2..=size).contains(&classes),
            "the max-index task needs from 2 classes up to one for each of its {size} rows, but has {classes}"
        );
        ensure!(
            seq_len <= size,
            "the max-index task's length, {seq_len}, must not exceed its size, {size}"
        );
        ensure!(
            size.saturating_mul(dim.max(seq_len)) <= 1 << 28,
            "the max-index task's table of {size} × {dim}, or its epoch at length {seq_len}, would take more than 1 GiB"
        );
        Ok(())
    }

    fn stream(&self, purpose: u64) -> u64 {
        // Apart from the streams of a graph with the same seed.
        derive_seed(!self.seed, purpose)
    }

    fn check_length(&self, seq_len: usize) -> Result<()> {
        self.check()?;
        ensure!(
            (1..=Self::LONGEST).contains(&seq_len),
            "the max-index task takes lengths from 1 to {}, but got {seq_len}",
            Self::LONGEST
        );
        Ok(())
    }

    fn draw(&self, examples: usize, seq_len: usize, seed: u64) -> Result<Dataset> {
        self.check_length(seq_len)?;
        let mut random = fastrand::Rng::with_seed(seed);
        let rows: Vec<u32> = (0..examples * seq_len)
            .map(|_| random.u32(..self.size as u32))
            .collect();
        self.labelled(rows, seq_len)
    }

    fn labelled(&self, rows: Vec<u32>, seq_len: usize) -> Result<Dataset> {
        let examples = rows.len() / seq_len;
        let class =
            |example: &[u32]| example.iter().fold(0, |a, b| a.max(*b)) % self.classes as u32;
        let classes = rows.chunks(seq_len).map(class).collect();
        Dataset::new(Tokens::Rows(rows), std::iter::repeat_n(seq_len, examples)).labelled(classes)
    }
}

impl Encode for (&Architecture, &MaxIndex) {
    fn build(
        &self,
        graph: &mut Graph,
        sequences: Sequences,
        implementation: Implementation,
    ) -> Result<(Feed, Tensor)> {
        let (layers, task) = self;
        let (ids, table) = (
            graph.ids(sequences)?,
            graph.constant(task.table()?, task.dim)?,
        );
        let x = graph.lookup(table, ids)?;
        let feed: Feed = Box::new(move |batch, chosen| match chosen.all {
            Tokens::Rows(rows) => Some(batch.ids(ids, chosen.of(rows))),
            _ => None,
        });
        Ok((
            feed,
            layers.summarise(graph, x, implementation, Encoder::project)?,
        ))
    }

    fn recipe(&self, _: usize) -> Recipe {
        Recipe::max_index()
    }
}

impl Recipe {
    /// For the max-index task, whose examples never repeat and need no regularising.
    pub fn max_index() -> Self {
        let mut recipe = Self::plain(1000);
        (recipe.optimiser.weight_decay, recipe.label_smoothing) = (0.0, 0.0);
        recipe
    }
}
