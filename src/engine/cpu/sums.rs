//! Weighted sums of a matrix's rows, which stay in registers from the first term to the last.

use std::ops::Range;

use super::Matrix;
use super::math::{LANES, lanes, prefetch, zip};

/// The elements of a matrix whose rows will have left the second cache.
const LARGE: usize = 1 << 18;
/// The terms by which the rows of such a matrix are fetched early.
const AHEAD: usize = 32;

/// Adds the terms `chosen` of `all` to `sum`, in their order. `split` gives a term's row of `x` and its weight.
#[inline(always)]
pub(crate) fn add_rows<T>(
    sum: &mut [f32],
    x: Matrix,
    (all, chosen): (&[T], Range<usize>),
    split: impl Fn(&T) -> (usize, f32),
) {
    let later = match x.height() * x.width() >= LARGE {
        true => all.get(chosen.start + AHEAD..).unwrap_or_default(),
        false => &[],
    };
    let mut terms = Terms {
        x,
        own: &all[chosen],
        later,
        split,
    };
    if sum.len() < LANES {
        for index in 0..terms.own.len() {
            let (row, weight) = terms.get(index);
            zip(sum, row, |sum, x| sum + weight * x);
        }
        return;
    }
    // The last vector may overlap the one before, so the two must be in the same pass.
    let mut first = 0;
    while sum.len() - first > 5 * LANES {
        terms.add::<4>(sum, first);
        (first, terms.later) = (first + 4 * LANES, &[]);
    }
    match (sum.len() - first).div_ceil(LANES) {
        1 => terms.add::<1>(sum, first),
        2 => terms.add::<2>(sum, first),
        3 => terms.add::<3>(sum, first),
        4 => terms.add::<4>(sum, first),
        _ => terms.add::<5>(sum, first),
    }
}

struct Terms<'a, T, F> {
    x: Matrix<'a>,
    own: &'a [T],
    /// For each of those, the term whose row to start fetching.
    later: &'a [T],
    split: F,
}

impl<'a, T, F: Fn(&T) -> (usize, f32)> Terms<'a, T, F> {
    #[inline(always)]
    fn get(&self, index: usize) -> (&'a [f32], f32) {
        if let Some(later) = self.later.get(index) {
            prefetch(self.x.row((self.split)(later).0));
        }
        let (row, weight) = (self.split)(&self.own[index]);
        (self.x.row(row), weight)
    }

    /// Adds `N` vectors from the column `first` on. The last stops at the row's end.
    #[inline(always)]
    fn add<const N: usize>(&self, sum: &mut [f32], first: usize) {
        let last = (first + (N - 1) * LANES).min(sum.len() - LANES);
        let mut sums = vectors::<N>(sum, first, last);
        for index in 0..self.own.len() {
            let (row, weight) = self.get(index);
            for (sum, x) in sums.iter_mut().zip(vectors::<N>(row, first, last)) {
                let old = *sum;
                *sum = lanes(|lane| old[lane] + weight * x[lane]);
            }
        }
        sum[first..][..(N - 1) * LANES].copy_from_slice(sums[..N - 1].as_flattened());
        sum[last..][..LANES].copy_from_slice(&sums[N - 1]);
    }
}

/// All but one from `first` on, and one at `last`.
#[inline(always)]
fn vectors<const N: usize>(row: &[f32], first: usize, last: usize) -> [[f32; LANES]; N] {
    let (whole, mut vectors) = (&row[first..][..(N - 1) * LANES], [[0.0; LANES]; N]);
    for index in 0..N - 1 {
        vectors[index].copy_from_slice(&whole[index * LANES..][..LANES]);
    }
    vectors[N - 1].copy_from_slice(&row[last..][..LANES]);
    vectors
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_width_gets_each_chosen_term_once() {
        for width in 0..=10 * LANES {
            let elements = Vec::from_iter((0..2 * width).map(|index| index as f32));
            let terms = [(0, 7.0), (1, 2.0), (0, 3.0), (1, 9.0)];
            let (x, mut sum) = (Matrix::dense(&elements, [2, width]), vec![1.0; width]);
            add_rows(&mut sum, x, (&terms, 1..3), |it| *it);
            let expected = (0..width).map(|column| (1 + 2 * (width + column) + 3 * column) as f32);
            assert_eq!(sum, Vec::from_iter(expected));
        }
    }
}
