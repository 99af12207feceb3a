//! The innermost loops: a few rows times a panel, summed in registers.

use prefetch_index::prefetch_index;

use super::panels::Panels;
use super::simd::{Kernel, Simd, Vector, unrolled};
use crate::engine::cpu::math::{LANES, prefetch};
use crate::engine::cpu::{Matrix, MatrixMut, pieces};

/// What the sums of a strip come to.
pub(super) trait Outcome<K: Kernel>: Copy {
    /// What all rows share in one vector of columns.
    type Columns: Copy;

    fn columns(self, kernel: K, first: usize) -> Self::Columns;

    /// `old` starts with the values that it will replace.
    fn of(self, kernel: K, at: (usize, Self::Columns), sums: Vector<K>, old: &[f32]) -> Vector<K>;
}

/// Multiplies at most a tile's rows by all panels, and meanwhile fetches the rows that come `next`.
#[inline(always)]
pub(super) fn multiply_strip<K: Kernel>(
    kernel: K,
    [a, next]: [Matrix; 2],
    b: Panels,
    mut c: MatrixMut,
    outcome: impl Outcome<K>,
) {
    let width = K::Simd::WIDTH;
    let panels = c.width().div_ceil(width);
    for (index, columns) in pieces(c.width(), width).enumerate() {
        // The processor foresees short or transposed rows by itself.
        if next.column_stride == 1 && next.columns >= 256 {
            let own = (index..next.rows).step_by(panels);
            own.for_each(|row| prefetch(next.row(row)));
        }
        let vectors = columns.len().div_ceil(K::Simd::LANES);
        let tile = Tile {
            a,
            b: b.panel(index, vectors * K::Simd::LANES),
            first_column: columns.start,
            c: c.columns(columns),
        };
        // Each size has its own code, so that the sums stay in registers.
        macro_rules! by_size {
            ($($rows:literal)*) => {
                match (a.rows, vectors) {
                    $(($rows, 1) if const { $rows <= K::ROWS } => tile.multiply::<K, $rows, 1>(kernel, outcome),
                    ($rows, 2) if const { $rows <= K::ROWS } => tile.multiply::<K, $rows, 2>(kernel, outcome),
                    ($rows, 3) if const { K::Simd::VECTORS > 2 } => tile.multiply::<K, $rows, 3>(kernel, outcome),
                    ($rows, 4) if const { K::Simd::VECTORS > 2 } => tile.multiply::<K, $rows, 4>(kernel, outcome),)*
                    _ => unreachable!("a tile is no larger than its kernel's"),
                }
            };
        }
        by_size!(1 2 3 4 5 6);
    }
}

struct Tile<'a> {
    a: Matrix<'a>,
    /// Its rows are whole vectors.
    b: Matrix<'a>,
    c: MatrixMut<'a>,
    first_column: usize,
}

impl Tile<'_> {
    #[inline(always)]
    fn multiply<K: Kernel, const ROWS: usize, const VECTORS: usize>(
        self,
        kernel: K,
        outcome: impl Outcome<K>,
    ) {
        kernel.run(
            #[inline(always)]
            move || {
                let Self {
                    a,
                    b,
                    mut c,
                    first_column,
                } = self;
                let (simd, lanes) = (kernel.simd(), K::Simd::LANES);
                assert!(c.height() == ROWS && c.width() > (VECTORS - 1) * lanes);
                unrolled!(row < ROWS, at most 6 => {
                    for column in (0..VECTORS * lanes).step_by(LANES) {
                        prefetch_index(c.row(row), column);
                    }
                });
                let sums = sums::<K, ROWS, VECTORS>(kernel, a, b);
                unrolled!(vector < VECTORS, at most 6 => {
                    let start = vector * lanes;
                    let columns = outcome.columns(kernel, first_column + start);
                    // Only the last can be short.
                    let len = if vector + 1 < VECTORS { lanes } else { c.width() - start };
                    unrolled!(row < ROWS, at most 6 => {
                        let values = &mut c.row(row)[start..][..len];
                        let new = outcome.of(kernel, (row, columns), sums[row][vector], values);
                        simd.store(values, new);
                    });
                });
            },
        );
    }
}

#[inline(always)]
fn sums<K: Kernel, const ROWS: usize, const VECTORS: usize>(
    kernel: K,
    a: Matrix,
    b: Matrix,
) -> [[Vector<K>; VECTORS]; ROWS] {
    let (simd, zero) = (kernel.simd(), kernel.simd().splat(0.0));
    assert!(a.rows == ROWS && a.columns == b.rows);
    assert!(b.columns == VECTORS * K::Simd::LANES && b.column_stride == 1);
    let mut rows = [a.elements.as_ptr(); ROWS];
    unrolled!(row < ROWS, at most 6 => {
        rows[row] = rows[row].wrapping_add(row * a.row_stride);
    });
    let mut sums = [[zero; VECTORS]; ROWS];
    let (mut column, mut line, mut left) = (0_usize, b.elements.as_ptr(), b.rows);
    while left > 0 {
        let mut right = [zero; VECTORS];
        unrolled!(vector < VECTORS, at most 6 => {
            // SAFETY: `line` starts a row of `b`, which has this many vectors.
            right[vector] = unsafe { (*line.cast::<Unaligned<Vector<K>>>().wrapping_add(vector)).0 };
        });
        unrolled!(row < ROWS, at most 6 => {
            // SAFETY: it is an element of `a`, which has these rows, and a column for each row of `b`.
            let word = simd.splat(unsafe { (*rows[row].wrapping_add(column).cast::<Unaligned<f32>>()).0 });
            unrolled!(vector < VECTORS, at most 6 => {
                sums[row][vector] = kernel.add_products(word, right[vector], sums[row][vector]);
            });
        });
        column = column.wrapping_add(a.column_stride);
        line = line.wrapping_add(b.row_stride);
        left -= 1;
    }
    sums
}

#[repr(C, packed)]
struct Unaligned<T>(T);
