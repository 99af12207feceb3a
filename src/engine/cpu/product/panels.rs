//! The right operand as the tiles read it, and the copying that gets it there.

use std::ops::Range;

use super::simd::{Simd, unrolled};
use crate::engine::cpu::math::{LANES, prefetch};
use crate::engine::cpu::{Buffer, Matrix, MatrixMut, pieces};

/// A matrix cut into panels of a tile's width. Each panel's rows can be read to the end of a vector.
#[derive(Clone, Copy)]
pub(super) struct Panels<'a> {
    elements: &'a [f32],
    depth: usize,
    width: usize,
    row_stride: usize,
    panel_stride: usize,
}

impl<'a> Panels<'a> {
    /// A matrix where it lies, unless it is transposed, or its last vector would end past its memory.
    pub fn in_place<S: Simd>(b: Matrix<'a>) -> Option<Self> {
        let end = (b.rows - 1) * b.row_stride + b.columns.next_multiple_of(S::LANES);
        (b.column_stride == 1 && end <= b.elements.len()).then_some(Self {
            elements: b.elements,
            depth: b.rows,
            width: S::WIDTH,
            row_stride: b.row_stride,
            panel_stride: S::WIDTH,
        })
    }

    /// The room that [`Self::pack`] needs.
    pub fn len<S: Simd>([depth, columns]: [usize; 2]) -> usize {
        depth * columns.next_multiple_of(Self::pitch::<S>(columns))
    }

    /// What [`Self::pack`] has written for a matrix of this size.
    pub fn packed<S: Simd>(elements: &'a [f32], [depth, columns]: [usize; 2]) -> Self {
        Self {
            elements,
            depth,
            width: S::WIDTH,
            row_stride: Self::pitch::<S>(columns),
            panel_stride: depth * S::WIDTH,
        }
    }

    /// Copies a matrix so that each panel is one run of memory.
    pub fn pack<S: Simd>(simd: S, b: Matrix, room: &'a mut [f32]) -> Self {
        let pitch = Self::pitch::<S>(b.columns);
        for (columns, panel) in pieces(b.columns, pitch).zip(room.chunks_mut(b.rows * pitch)) {
            let panel = MatrixMut::dense(panel, [b.rows, pitch]);
            copy(simd, b.columns(columns), panel);
        }
        Self::packed::<S>(room, [b.rows, b.columns])
    }

    fn pitch<S: Simd>(columns: usize) -> usize {
        columns.next_multiple_of(S::LANES).min(S::WIDTH)
    }

    /// Some rows, from a column on that starts a panel.
    pub fn part(self, rows: Range<usize>, first_column: usize) -> Self {
        assert!(first_column.is_multiple_of(self.width) && rows.end <= self.depth);
        let start = first_column / self.width * self.panel_stride + rows.start * self.row_stride;
        Self {
            elements: &self.elements[start..],
            depth: rows.len(),
            ..self
        }
    }

    /// Its first columns, one after another.
    pub fn columns<S: Simd>(self, simd: S, count: usize) -> Vec<f32> {
        let (mut values, mut room) = (Vec::with_capacity(count * self.depth), Buffer::default());
        for (index, columns) in pieces(count, self.width).enumerate() {
            let columns = copied(
                simd,
                self.panel(index, columns.len()).transposed(),
                &mut room,
            );
            (0..columns.rows).for_each(|it| values.extend(columns.row(it)));
        }
        values
    }

    /// The first columns of a panel.
    #[inline(always)]
    pub fn panel(self, index: usize, columns: usize) -> Matrix<'a> {
        let len = (self.depth - 1) * self.row_stride + columns;
        Matrix {
            elements: &self.elements[index * self.panel_stride..][..len],
            rows: self.depth,
            columns,
            row_stride: self.row_stride,
            column_stride: 1,
        }
    }
}

/// A copy that is not transposed.
pub(super) fn copied<'a, S: Simd>(simd: S, a: Matrix, room: &'a mut Buffer) -> Matrix<'a> {
    // An odd number of cache lines a row spreads a column over all of the cache's sets.
    let size = [a.rows, (a.columns.div_ceil(LANES) | 1) * LANES];
    let room = room.scratch(size[0] * size[1]);
    copy(simd, a, MatrixMut::dense(room, size));
    Matrix::dense(room, size).columns(0..a.columns)
}

/// Copies a matrix, transposed or not, into rows that are padded to whole vectors.
fn copy<S: Simd>(simd: S, from: Matrix, mut to: MatrixMut) {
    const AHEAD: usize = 8;
    simd.vectorize(
        #[inline(always)]
        || {
            if from.column_stride == 1 {
                for row in 0..from.rows {
                    if row + AHEAD < from.rows {
                        prefetch(from.row(row + AHEAD));
                    }
                    let (from, to) = (from.row(row), to.row(row));
                    for start in (0..from.len()).step_by(S::LANES) {
                        simd.store(&mut to[start..], simd.load(&from[start..]));
                    }
                }
                return;
            }
            for columns in pieces(from.columns, S::LANES) {
                let lines = from.transposed().rows(columns.clone());
                let mut to = to.columns(columns.start..columns.start + S::LANES);
                for rows in pieces(from.rows, S::LANES) {
                    let (square, to) = (lines.columns(rows.clone()), to.rows(rows));
                    // The same code twice, of which the first loses all its conditions.
                    match (square.rows, square.columns) == (S::LANES, S::LANES) {
                        true => transpose(simd, square, to, [S::LANES; 2]),
                        false => transpose(simd, square, to, [square.rows, square.columns]),
                    }
                }
            }
        },
    );
}

/// Up to a vector's worth of rows and columns.
#[inline(always)]
fn transpose<S: Simd>(simd: S, from: Matrix, mut to: MatrixMut, [rows, columns]: [usize; 2]) {
    assert!(from.rows == rows && from.columns == columns && from.column_stride == 1);
    assert!(to.height() == columns && to.width() == S::LANES);
    let mut vectors = [simd.splat(0.0); 16];
    unrolled!(row < S::LANES => {
        if row < rows {
            // SAFETY: it is a row of `from`.
            let values = unsafe {
                std::slice::from_raw_parts(from.elements.as_ptr().wrapping_add(row * from.row_stride), columns)
            };
            vectors[row] = simd.load(values);
        }
    });
    // Each square of four by four is transposed in its place, and then the squares change places.
    let quads = S::LANES / 4;
    unrolled!(quad < S::LANES / 4, at most 6 => {
        let four = &mut vectors[4 * quad..][..4];
        let ([a, b], [c, d]) = (simd.zip(four[0], four[2]), simd.zip(four[1], four[3]));
        ([four[0], four[1]], [four[2], four[3]]) = (simd.zip(a, c), simd.zip(b, d));
    });
    unrolled!(_round < (S::LANES / 4).ilog2(), at most 6 => {
        let old = vectors;
        unrolled!(pair < S::LANES / 2 => {
            let even = pair / 4 * 8 + pair % 4;
            [vectors[pair], vectors[pair + 2 * quads]] = simd.unzip_quads(old[even], old[even + 4]);
        });
    });
    unrolled!(column < S::LANES => {
        if column < columns {
            simd.store(to.row(column), vectors[column]);
        }
    });
}
