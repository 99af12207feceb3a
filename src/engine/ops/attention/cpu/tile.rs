//! The softmax of fused attention on the CPU, a tile at a time.
//!
//! A tile is `[keys, queries]`, so each lane of a vector follows one query down the keys. No maximum
//! or sum then runs across lanes, and short sequences cost no more a pair than long ones.

use std::ops::Range;

use crate::engine::cpu::math::{LANES, Lanes, decay, lanes, zip};
use crate::engine::cpu::{Buffer, Matrix, MatrixMut};
use crate::engine::ops::scores::weight;
use crate::kernels::dropout::Mask;

/// Room for one tile. Its rows are padded to whole vectors.
#[derive(Default)]
pub(super) struct Tile {
    room: Buffer,
    keys: Range<usize>,
    queries: usize,
}

impl Tile {
    /// Fills it with the scaled dot products of a row for each of `keys` and a column for each query.
    pub fn fill(&mut self, keys: Range<usize>, [for_keys, for_queries]: [Matrix; 2], scale: f32) {
        (self.keys, self.queries) = (keys, for_queries.width());
        let size = self.padded();
        MatrixMut::dense(self.room.scratch(size[0] * size[1]), size)
            .take_columns(self.queries)
            .multiply(for_keys, for_queries, scale, false);
    }

    /// `rows` as columns, for [`Self::fill`]. The matmul would copy them for every tile of keys, unless
    /// they are very few.
    pub fn transpose<'a>(&'a mut self, rows: Matrix<'a>) -> Matrix<'a> {
        if rows.height() <= 2 {
            return rows.transposed();
        }
        rows.transposed().copied(&mut self.room)
    }

    pub fn matrix(&self) -> Matrix<'_> {
        Matrix::dense(&self.room, self.padded()).columns(0..self.queries)
    }

    /// Adds `offsets`, which are `[queries, keys]`. One of [`f32::MIN`] hides its key.
    #[inline(always)]
    pub fn offset(&mut self, offsets: Matrix) {
        let ([keys, pitch], offsets) = (self.padded(), offsets.flat());
        for (key, scores) in self.room.chunks_mut(pitch).take(keys).enumerate() {
            for (score, offsets) in scores.iter_mut().zip(offsets.chunks_exact(keys)) {
                *score = add_offset(*score, offsets[key]);
            }
        }
    }

    /// Adds it to `sums`, which are `[queries, keys]`.
    pub fn add_transposed_to(&self, mut sums: MatrixMut) {
        let pitch = self.padded()[1];
        for query in 0..self.queries {
            for (sum, row) in sums.row(query).iter_mut().zip(self.room.chunks(pitch)) {
                *sum += row[query];
            }
        }
    }

    /// How many diagonals it has, with its padding. The first is that of the last key with the first
    /// query, so a key's row meets a run of them in order.
    pub fn diagonals(&self) -> usize {
        self.keys.len() - 1 + self.queries.next_multiple_of(LANES)
    }

    /// [`Self::offset`] with one offset for each diagonal.
    #[inline(always)]
    pub fn offset_diagonals(&mut self, offsets: &[f32]) {
        let ([keys, pitch], width) = (self.padded(), self.queries.next_multiple_of(LANES));
        for (first, scores) in (0..keys).rev().zip(self.room.chunks_mut(pitch)) {
            zip(&mut scores[..width], &offsets[first..][..width], add_offset);
        }
    }

    /// Sets `sums` to those of its diagonals.
    #[inline(always)]
    pub fn sum_diagonals(&self, sums: &mut [f32]) {
        let tile = self.matrix();
        sums.fill(0.0);
        for (key, first) in (0..tile.height()).rev().enumerate() {
            let sums = &mut sums[first..][..self.queries];
            zip(sums, tile.row(key), |sum, term| sum + term);
        }
    }

    fn padded(&self) -> [usize; 2] {
        // An odd number of cache lines a row spreads a column over all of the cache's sets.
        [self.keys.len(), (self.queries.div_ceil(LANES) | 1) * LANES]
    }

    /// The vector of one group of queries at each key.
    #[inline(always)]
    fn column(&mut self, group: usize) -> impl Iterator<Item = (u32, &mut Lanes<f32>)> {
        let groups = self.padded()[1] / LANES;
        let rows = self.room.as_chunks_mut().0.chunks_exact_mut(groups);
        (self.keys.start as u32..self.keys.end as u32).zip(rows.map(move |row| &mut row[group]))
    }
}

#[inline(always)]
fn add_offset(score: f32, offset: f32) -> f32 {
    let sum = score + offset;
    if offset <= f32::MIN { f32::MIN } else { sum }
}

/// What the softmax knows of a vector's worth of queries. Spare lanes see no key.
#[derive(Clone, Copy, Default)]
pub(super) struct Group {
    /// The first key that is not hidden, and how many are not.
    pub starts: Lanes<u32>,
    pub counts: Lanes<u32>,
    pub dropout_keys: Lanes<u32>,
    /// The largest score so far.
    pub peaks: Lanes<f32>,
    /// The sum of exponentials so far; in the backward, one over the final sum.
    pub totals: Lanes<f32>,
    /// What the sums of earlier tiles shrink by under the new peaks.
    pub fades: Lanes<f32>,
    /// `output · d_output`
    pub deltas: Lanes<f32>,
}

impl Group {
    /// Turns its products in `tile` into weights relative to the new peaks, after dropout.
    #[inline(always)]
    pub fn weigh(&mut self, index: usize, tile: &mut Tile, mask: Mask) {
        let (mut peaks, mut totals, group) = (self.peaks, [0.0; LANES], *self);
        for (key, scores) in tile.column(index) {
            let visible = group.hide(key, *scores);
            *scores = visible;
            peaks = lanes(|i| {
                if visible[i] > peaks[i] {
                    visible[i]
                } else {
                    peaks[i]
                }
            });
        }
        for (_, weights) in tile.column(index) {
            let scores = *weights;
            let new = lanes(
                #[inline(always)]
                |i| weight(scores[i], peaks[i]),
            );
            *weights = new;
            totals = lanes(|i| totals[i] + new[i]);
        }
        if mask.rate > 0.0 {
            let factor = mask.factors();
            for (key, weights) in tile.column(index) {
                let all = *weights;
                *weights = lanes(
                    #[inline(always)]
                    |i| all[i] * factor(group.dropout_keys[i], key),
                );
            }
        }
        self.fades = lanes(
            #[inline(always)]
            |i| decay(group.peaks[i] - peaks[i]),
        );
        self.totals = lanes(|i| group.totals[i] * self.fades[i] + totals[i]);
        self.peaks = peaks;
    }

    /// Turns its products into the weights that were applied, and the gradients of those weights
    /// into the gradients of the scores.
    #[inline(always)]
    pub fn differentiate(self, index: usize, [tile, d_tile]: &mut [Tile; 2], mask: Mask) {
        let factor = mask.factors();
        for ((key, products), (_, gradients)) in tile.column(index).zip(d_tile.column(index)) {
            let (scores, d_applied) = (self.hide(key, *products), *gradients);
            let weights = lanes(
                #[inline(always)]
                |i| weight(scores[i], self.peaks[i]) * self.totals[i],
            );
            let applied = match mask.rate > 0.0 {
                true => lanes(
                    #[inline(always)]
                    |i| weights[i] * factor(self.dropout_keys[i], key),
                ),
                false => weights,
            };
            *products = applied;
            *gradients = lanes(|i| applied[i] * d_applied[i] - weights[i] * self.deltas[i]);
        }
    }

    #[inline(always)]
    fn hide(&self, key: u32, products: Lanes<f32>) -> Lanes<f32> {
        lanes(|i| {
            if key.wrapping_sub(self.starts[i]) < self.counts[i] {
                products[i]
            } else {
                f32::MIN
            }
        })
    }
}
