//! How a user computes one tensor, on both back ends.

use std::fmt;
use std::sync::Arc;

/// Fills a row of the result, which starts as zeros.
type RowFunction = dyn Fn(&[Matrix], usize, &mut [f32]) + Send + Sync;

/// How one tensor follows from others, written once in WGSL and once in Rust.
///
/// `reads` names the tensors that it needs, at most 7. For a name `x`, the WGSL has
/// `x(row, column)`, `x_rows()` and `x_columns()`, and the Rust function gets a [`Matrix`]. Sizes are
/// those of the current batch, values are f32 on every tier, and anything outside a tensor reads as 0.
///
/// The WGSL always runs with wgpu's bounds checks, loop bounds and zeroed workgroup memory.
#[derive(Clone)]
pub struct Function {
    pub(super) reads: Vec<&'static str>,
    pub(super) wgsl: Arc<str>,
    pub(super) is_by_row: bool,
    pub(super) cpu: Arc<RowFunction>,
}

impl Function {
    /// Computes each element by itself. The WGSL defines `fn element(row: u32, column: u32) -> f32`,
    /// and `cpu` takes the tensors, the row and the column.
    pub fn by_element<const N: usize>(
        reads: [&'static str; N],
        wgsl: impl AsRef<str>,
        cpu: impl Fn([Matrix; N], usize, usize) -> f32 + Send + Sync + 'static,
    ) -> Self {
        let by_row = Self::by_row(reads, wgsl, move |tensors, row, result| {
            for (column, element) in result.iter_mut().enumerate() {
                *element = cpu(tensors, row, column);
            }
        });
        Self {
            is_by_row: false,
            ..by_row
        }
    }

    /// Computes a row at a time, which starts as zeros. `cpu` takes the tensors, the row's number and
    /// its elements.
    ///
    /// The WGSL defines `fn each_row(row: u32, thread: u32)`, which a workgroup of `THREADS` threads
    /// runs together. They store with `put(column, value)`. `row_sum(value)` and `row_max(value)` give
    /// each the sum or the largest of all their values, and all must call them together.
    pub fn by_row<const N: usize>(
        reads: [&'static str; N],
        wgsl: impl AsRef<str>,
        cpu: impl Fn([Matrix; N], usize, &mut [f32]) + Send + Sync + 'static,
    ) -> Self {
        Self {
            reads: reads.into(),
            wgsl: wgsl.as_ref().into(),
            is_by_row: true,
            cpu: Arc::new(move |tensors, row, result| {
                cpu(std::array::from_fn(|index| tensors[index]), row, result);
            }),
        }
    }
}

impl fmt::Debug for Function {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_tuple("Function").field(&self.reads).finish()
    }
}

/// A tensor as a [`Function`] reads it on the CPU. A vector is one row, and the matrices of a tensor
/// with three axes lie one below another.
#[derive(Debug, Clone, Copy)]
pub struct Matrix<'a> {
    pub(super) elements: &'a [f32],
    pub(super) size: [usize; 2],
}

impl<'a> Matrix<'a> {
    /// How many rows it has in this batch.
    pub fn rows(self) -> usize {
        self.size[0]
    }

    /// How many columns it has in this batch.
    pub fn columns(self) -> usize {
        self.size[1]
    }

    /// One row, which past the last is empty.
    #[inline]
    pub fn row(self, row: usize) -> &'a [f32] {
        let [rows, columns] = self.size;
        match row < rows {
            true => &self.elements[row * columns..][..columns],
            false => &[],
        }
    }

    /// One element, which outside the matrix is 0.
    #[inline]
    pub fn at(self, row: usize, column: usize) -> f32 {
        self.row(row).get(column).copied().unwrap_or(0.0)
    }
}
