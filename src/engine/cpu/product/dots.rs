//! A product as one dot product for each element. That suits a result with very few rows or columns,
//! which could not repay transposing the right operand, or would leave most of a tile empty.

use super::floats::Product;
use super::simd::{Simd, unrolled};
use crate::engine::cpu::{Matrix, MatrixMut};

/// The columns that are summed side by side.
const GROUP: usize = 4;

/// Whether both operands run along a depth that is worth vectors.
pub(super) fn suit([a, b]: [Matrix; 2]) -> bool {
    a.column_stride == 1 && b.row_stride == 1 && a.columns >= 32
}

pub(super) fn write<S: Simd>(simd: S, product: Product<Matrix>, c: &mut MatrixMut) {
    let Product {
        a,
        b,
        scale,
        accumulate,
    } = product;
    let columns = b.transposed();
    simd.vectorize(
        #[inline(always)]
        || {
            for row in 0..a.rows {
                for (index, values) in c.row(row).chunks_mut(GROUP).enumerate() {
                    // A short group repeats its last column.
                    let mut right = [&[][..]; GROUP];
                    unrolled!(it < GROUP, at most 6 => {
                        right[it] = columns.row(GROUP * index + it.min(values.len() - 1));
                    });
                    for (value, dot) in values.iter_mut().zip(dots(simd, a.row(row), right)) {
                        *value = dot * scale + if accumulate { *value } else { 0.0 };
                    }
                }
            }
        },
    );
}

#[inline(always)]
fn dots<S: Simd>(simd: S, left: &[f32], right: [&[f32]; GROUP]) -> [f32; GROUP] {
    let (mut sums, mut totals, mut start) = ([simd.splat(0.0); GROUP], [0.0; GROUP], 0);
    while start < left.len() {
        let vector = simd.load(&left[start..]);
        unrolled!(it < GROUP, at most 6 => {
            sums[it] = simd.mul_add(vector, simd.load(&right[it][..left.len()][start..]), sums[it]);
        });
        start += S::LANES;
    }
    unrolled!(it < GROUP, at most 6 => {
        totals[it] = simd.total(sums[it]);
    });
    totals
}
