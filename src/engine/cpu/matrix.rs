//! Views of matrices. `product` multiplies them.

use std::marker::PhantomData;
use std::ops::Range;

use super::Buffer;
use super::math::{LANES, map};

/// A matrix to read. Every element `row * row_stride + column * column_stride` is within `elements`.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Matrix<'a> {
    pub(super) elements: &'a [f32],
    pub(super) rows: usize,
    pub(super) columns: usize,
    pub(super) row_stride: usize,
    pub(super) column_stride: usize,
}

impl<'a> Matrix<'a> {
    pub fn dense(elements: &'a [f32], [rows, columns]: [usize; 2]) -> Self {
        Self {
            elements: &elements[..rows * columns],
            rows,
            columns,
            row_stride: columns,
            column_stride: 1,
        }
    }

    #[inline(always)]
    pub fn height(self) -> usize {
        self.rows
    }

    #[inline(always)]
    pub fn width(self) -> usize {
        self.columns
    }

    /// All elements of a matrix whose rows have no gaps between them.
    pub fn flat(self) -> &'a [f32] {
        debug_assert!(self.column_stride == 1 && self.row_stride == self.columns);
        &self.elements[..self.rows * self.columns]
    }

    /// A row of a matrix that is not transposed.
    #[inline(always)]
    pub fn row(self, row: usize) -> &'a [f32] {
        debug_assert!(self.column_stride == 1 && row < self.rows);
        &self.elements[row * self.row_stride..][..self.columns]
    }

    #[inline(always)]
    pub fn rows(self, rows: Range<usize>) -> Self {
        assert!(rows.start <= rows.end && rows.end <= self.rows);
        Self {
            elements: self
                .elements
                .get(rows.start * self.row_stride..)
                .unwrap_or_default(),
            rows: rows.len(),
            ..self
        }
    }

    #[inline(always)]
    pub fn columns(self, columns: Range<usize>) -> Self {
        self.transposed().rows(columns).transposed()
    }

    #[inline(always)]
    pub fn transposed(self) -> Self {
        Self {
            elements: self.elements,
            rows: self.columns,
            columns: self.rows,
            row_stride: self.column_stride,
            column_stride: self.row_stride,
        }
    }

    pub fn transposed_if(self, transpose: bool) -> Self {
        if transpose { self.transposed() } else { self }
    }
}

/// A matrix to write, which splits by rows or by columns into parts for several threads.
///
/// It alone may touch the elements `first + row * stride + column` for `'a`. Those between its rows
/// may belong to another, which is why it holds a pointer and no slice.
#[derive(Debug)]
pub(crate) struct MatrixMut<'a> {
    first: *mut f32,
    rows: usize,
    columns: usize,
    stride: usize,
    borrow: PhantomData<&'a mut [f32]>,
}

// SAFETY: like the `&mut [f32]` that it came from, it is the only way to its elements.
unsafe impl Send for MatrixMut<'_> {}

impl<'a> MatrixMut<'a> {
    pub fn dense(elements: &'a mut [f32], [rows, columns]: [usize; 2]) -> Self {
        Self {
            first: elements[..rows * columns].as_mut_ptr(),
            rows,
            columns,
            stride: columns,
            borrow: PhantomData,
        }
    }

    /// Scratch space whose rows are padded to whole vectors.
    pub fn padded(room: &'a mut Buffer, [rows, columns]: [usize; 2]) -> Self {
        let pitch = columns.next_multiple_of(LANES);
        Self::dense(room.scratch(rows * pitch), [rows, pitch])
    }

    /// Rows without columns, which stand in for an output that is not wanted.
    pub fn unused(rows: usize) -> Self {
        Self::dense(&mut [], [rows, 0])
    }

    #[inline(always)]
    pub fn height(&self) -> usize {
        self.rows
    }

    #[inline(always)]
    pub fn width(&self) -> usize {
        self.columns
    }

    #[inline(always)]
    pub fn row(&mut self, row: usize) -> &mut [f32] {
        assert!(row < self.rows);
        // SAFETY: the row's elements are this matrix's own, and it is borrowed while the slice lives.
        unsafe {
            std::slice::from_raw_parts_mut(self.first.wrapping_add(row * self.stride), self.columns)
        }
    }

    /// All elements of a matrix whose rows have no gaps between them.
    pub fn into_flat(self) -> &'a mut [f32] {
        assert!(self.stride == self.columns);
        // SAFETY: without gaps, the whole run of elements is this matrix's own, and it is consumed.
        unsafe { std::slice::from_raw_parts_mut(self.first, self.rows * self.columns) }
    }

    /// The same for reading.
    pub fn into_matrix(self) -> Matrix<'a> {
        let size = [self.rows, self.columns];
        Matrix::dense(self.into_flat(), size)
    }

    /// The same elements in this many rows.
    pub fn reshaped(self, rows: usize) -> Self {
        let elements = self.into_flat();
        let columns = elements.len() / rows;
        Self::dense(elements, [rows, columns])
    }

    #[inline(always)]
    pub fn clear(&mut self) {
        for row in 0..self.rows {
            map(self.row(row), |_, _| 0.0);
        }
    }

    /// Splits off the first rows, and keeps the rest.
    pub fn take_rows(&mut self, rows: usize) -> Self {
        let taken = self.part(0..rows, 0..self.columns);
        *self = self.part(rows..self.rows, 0..self.columns);
        taken
    }

    /// Splits off the first columns, and keeps the rest.
    pub fn take_columns(&mut self, columns: usize) -> Self {
        let taken = self.part(0..self.rows, 0..columns);
        *self = self.part(0..self.rows, columns..self.columns);
        taken
    }

    /// Borrows some rows.
    #[inline(always)]
    pub fn rows(&mut self, rows: Range<usize>) -> MatrixMut<'_> {
        self.part(rows, 0..self.columns)
    }

    /// Borrows some columns.
    #[inline(always)]
    pub fn columns(&mut self, columns: Range<usize>) -> MatrixMut<'_> {
        self.part(0..self.rows, columns)
    }

    /// Borrows some rows of some columns.
    pub fn block(&mut self, [rows, columns]: [Range<usize>; 2]) -> MatrixMut<'_> {
        self.part(rows, columns)
    }

    /// Borrows the whole.
    pub fn all(&mut self) -> MatrixMut<'_> {
        self.rows(0..self.rows)
    }

    /// Private, because the caller must see to it that `self` no longer touches these elements.
    #[inline(always)]
    fn part(&self, rows: Range<usize>, columns: Range<usize>) -> Self {
        assert!(rows.start <= rows.end && rows.end <= self.rows);
        assert!(columns.start <= columns.end && columns.end <= self.columns);
        Self {
            first: self
                .first
                .wrapping_add(rows.start * self.stride + columns.start),
            rows: rows.len(),
            columns: columns.len(),
            ..*self
        }
    }
}
