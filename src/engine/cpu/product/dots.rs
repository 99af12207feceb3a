//! A product as one dot product for each element. That suits a result with very few rows or columns,
//! which could not repay transposing the right operand, or would leave most of a tile empty.

use super::floats::Product;
use super::simd::Simd;
use crate::engine::cpu::{Matrix, MatrixMut};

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
    let (columns, whole) = (b.transposed(), a.columns / S::LANES * S::LANES);
    simd.vectorize(
        #[inline(always)]
        || {
            for row in 0..a.rows {
                let (left, left_rest) = a.row(row).split_at(whole);
                let left_rest = simd.load(left_rest);
                for (column, value) in c.row(row).iter_mut().enumerate() {
                    let (right, right_rest) = columns.row(column).split_at(whole);
                    let mut sums = simd.splat(0.0);
                    for (a, b) in (left.chunks_exact(S::LANES)).zip(right.chunks_exact(S::LANES)) {
                        sums = simd.mul_add(simd.load(a), simd.load(b), sums);
                    }
                    if !right_rest.is_empty() {
                        sums = simd.mul_add(left_rest, simd.load(right_rest), sums);
                    }
                    *value = simd.total(sums) * scale + if accumulate { *value } else { 0.0 };
                }
            }
        },
    );
}
