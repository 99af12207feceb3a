//! The product in f32, cut into blocks that stay in the caches.

use std::cell::RefCell;
use std::ops::Range;

use super::panels::{Panels, copied};
use super::simd::{Kernel, Simd};
use super::tile::{Outcome, multiply_strip};
use super::{Finish, even_pieces};
use crate::engine::cpu::math::LANES;
use crate::engine::cpu::{Buffer, Matrix, MatrixMut, pieces};

/// The depth that is summed in registers. A strip of the left operand then stays in the first cache.
const DEPTH: usize = 512;
/// The rows of a transposed left operand that are copied at a time.
const COPIED_ROWS: usize = 1536;

thread_local! {
    /// For the copies of the two operands.
    static ROOM: RefCell<[Buffer; 2]> = RefCell::default();
}

/// `a · b · scale`, which replaces a result or is added to it.
#[derive(Clone, Copy)]
pub(super) struct Product<'a, B> {
    pub a: Matrix<'a>,
    pub b: B,
    pub scale: f32,
    pub accumulate: bool,
}

impl<B: Right> Product<'_, B> {
    /// The depth must not be 0.
    pub fn write<S: Simd>(self, simd: S, c: &mut MatrixMut, finish: Finish) {
        let Self { a, b, scale, .. } = self;
        // Columns that lie far apart would crowd a few of the cache's sets.
        let copies_a = a.column_stride >= 256 && a.columns >= 64 && c.width() > 64;
        let block_rows = if copies_a { COPIED_ROWS } else { a.rows };
        ROOM.with_borrow_mut(|[left_room, right_room]| {
            for rows in even_pieces(a.rows, block_rows, S::ROWS) {
                for depth in even_pieces(a.columns, DEPTH, LANES) {
                    let (adds, is_last) =
                        (self.accumulate || depth.start > 0, depth.end == a.columns);
                    let mut a = a.rows(rows.clone()).columns(depth.clone());
                    if copies_a {
                        a = copied(simd, a, left_room);
                    }
                    for columns in even_pieces(c.width(), S::BLOCK / depth.len(), S::WIDTH) {
                        let b = b.block(simd, [depth.clone(), columns.clone()], a.rows, right_room);
                        let mut c = c.block([rows.clone(), columns.clone()]);
                        for strip in pieces(a.rows, S::ROWS) {
                            let mut c = c.rows(strip.clone());
                            let a = [strip.clone(), strip.end..a.rows.min(strip.end + S::ROWS)]
                                .map(|it| a.rows(it));
                            multiply_strip(simd, a, b, c.all(), Scaled { scale, adds });
                            if is_last {
                                let done = rows.start + strip.start..rows.start + strip.end;
                                finish([done, columns.clone()], c);
                            }
                        }
                    }
                }
            }
        });
    }
}

#[derive(Clone, Copy)]
struct Scaled {
    scale: f32,
    adds: bool,
}

impl<S: Simd> Outcome<S> for Scaled {
    type Columns = ();

    #[inline(always)]
    fn columns(self, _: S, _: usize) {}

    #[inline(always)]
    fn of(self, simd: S, _: (usize, ()), sums: S::Vector, old: &[f32]) -> S::Vector {
        let old = if self.adds {
            simd.load(old)
        } else {
            simd.splat(0.0)
        };
        simd.mul_add(sums, simd.splat(self.scale), old)
    }
}

/// A right operand, packed or not.
pub(super) trait Right: Copy {
    /// Some of its rows and columns, by which so many `rows` are to be multiplied.
    fn block<'a, S: Simd>(
        &'a self,
        simd: S,
        block: [Range<usize>; 2],
        rows: usize,
        room: &'a mut Buffer,
    ) -> Panels<'a>;
}

impl Right for Panels<'_> {
    fn block<'a, S: Simd>(
        &'a self,
        _: S,
        [depth, columns]: [Range<usize>; 2],
        _: usize,
        _: &'a mut Buffer,
    ) -> Panels<'a> {
        self.part(depth, columns.start)
    }
}

impl Right for Matrix<'_> {
    #[inline(always)]
    fn block<'a, S: Simd>(
        &'a self,
        simd: S,
        [depth, columns]: [Range<usize>; 2],
        rows: usize,
        room: &'a mut Buffer,
    ) -> Panels<'a> {
        let b = self.rows(depth).columns(columns);
        // A copy repays only if it is read often, and is more compact.
        let repays = rows > 4 * S::ROWS && b.rows * b.row_stride > 8192 && b.row_stride > S::WIDTH;
        match Panels::in_place::<S>(b) {
            Some(panels) if !repays => panels,
            _ => Panels::pack(simd, b, room.scratch(Panels::len::<S>([b.rows, b.columns]))),
        }
    }
}
