//! The product in int8. The weights are whole multiples of a scale for each output, and each row of
//! the left operand is rounded to 256 levels of its own, so no row depends on another.

use std::cell::RefCell;
use std::slice::ChunksMut;

use super::panels::Panels;
use super::simd::{ByteKernel, Simd, Vector};
use super::tile::{Outcome, multiply_strip};
use super::{Finish, even_pieces};
use crate::engine::cpu::int8::Rows;
use crate::engine::cpu::math::{LANES, ROUNDER};
use crate::engine::cpu::{Buffer, Matrix, MatrixMut, pieces, vectorized};

/// Past this depth a sum could overflow.
pub(super) const DEEPEST: usize = i32::MAX as usize / (255 * 127);

thread_local! {
    /// For the left operand's bytes and levels.
    static ROOM: RefCell<(Buffer, Vec<Levels>)> = RefCell::default();
}

/// A right operand, four rows to a word.
pub(super) struct Bytes {
    words: Buffer,
    /// For each column.
    scales: Vec<f32>,
    /// Each column's sum of bytes.
    sums: Vec<f32>,
    depth: usize,
}

/// A row's byte `n` stands for `step · (n − zero)`.
#[derive(Clone, Copy, Default)]
struct Levels {
    step: f32,
    zero: f32,
}

impl Bytes {
    /// From its columns.
    pub fn pack<S: Simd>(simd: S, columns: Rows) -> Self {
        let (width, depth) = (columns.scales.len(), columns.width());
        let size = [width, depth.div_ceil(4)];
        let (mut plain, mut words) = (vec![0.0; size[0] * size[1]], Buffer::default());
        let mut sums = Vec::with_capacity(width);
        for (column, words) in columns.bytes.chunks(depth).zip(plain.chunks_mut(size[1])) {
            bytemuck::cast_slice_mut(words)[..depth].copy_from_slice(column);
            sums.push(column.iter().map(|it| i32::from(*it)).sum::<i32>() as f32);
        }
        let room = words.scratch(Panels::len::<S>([size[1], width]));
        Panels::pack(simd, Matrix::dense(&plain, size).transposed(), room);
        Self {
            words,
            scales: columns.scales,
            sums,
            depth,
        }
    }

    /// The reverse of [`Self::pack`].
    pub fn unpack<S: Simd>(&self, simd: S) -> Rows {
        let words = self.panels::<S>().columns(simd, self.scales.len());
        let columns = words.chunks(self.depth.div_ceil(4));
        let columns = columns.map(|words| &bytemuck::cast_slice(words)[..self.depth]);
        Rows {
            bytes: Vec::from_iter(columns).concat(),
            scales: self.scales.clone(),
        }
    }

    fn panels<S: Simd>(&self) -> Panels<'_> {
        Panels::packed::<S>(&self.words, [self.depth.div_ceil(4), self.scales.len()])
    }

    /// Sets `c` to `a` times the columns from `first` on. `a` is not transposed.
    pub fn multiply<K: ByteKernel>(
        &self,
        kernel: K,
        (a, first): (Matrix, usize),
        c: &mut MatrixMut,
        finish: Finish,
    ) {
        let depth = self.depth.div_ceil(4);
        let pitch = (depth.div_ceil(LANES) | 1) * LANES;
        ROOM.with_borrow_mut(|(room, levels)| {
            let words = room.scratch(a.rows * pitch);
            levels.resize(a.rows, Levels::default());
            for columns in even_pieces(c.width(), K::Simd::BLOCK / depth, K::Simd::WIDTH) {
                let start = first + columns.start;
                let b = self.panels::<K::Simd>().part(0..depth, start);
                let (scales, sums) = (&self.scales[start..], &self.sums[start..]);
                let mut c = c.columns(columns.clone());
                for strip in pieces(a.rows, K::ROWS) {
                    let (levels, mut c) = (&mut levels[strip.clone()], c.rows(strip.clone()));
                    let words = &mut words[strip.start * pitch..];
                    if columns.start == 0 {
                        round(
                            a.rows(strip.clone()),
                            K::LOWEST,
                            levels,
                            words.chunks_mut(pitch),
                        );
                    }
                    let a = Matrix::dense(words, [strip.len(), pitch]).columns(0..depth);
                    multiply_strip(
                        kernel,
                        [a, a.rows(0..0)],
                        b,
                        c.all(),
                        Widened {
                            levels,
                            scales,
                            sums,
                        },
                    );
                    finish([strip, columns.clone()], c);
                }
            }
        });
    }
}

/// `(dot − zero · sum) · scale · step`
#[derive(Clone, Copy)]
struct Widened<'a> {
    levels: &'a [Levels],
    scales: &'a [f32],
    sums: &'a [f32],
}

impl<K: ByteKernel> Outcome<K> for Widened<'_> {
    type Columns = [Vector<K>; 2];

    #[inline(always)]
    fn columns(self, kernel: K, first: usize) -> Self::Columns {
        let simd = kernel.simd();
        [
            simd.load(&self.scales[first..]),
            simd.load(&self.sums[first..]),
        ]
    }

    #[inline(always)]
    fn of(
        self,
        kernel: K,
        (row, [scales, sums]): (usize, Self::Columns),
        dots: Vector<K>,
        _: &[f32],
    ) -> Vector<K> {
        let (simd, Levels { step, zero }) = (kernel.simd(), self.levels[row]);
        let (dots, nothing) = (kernel.to_floats(dots), simd.splat(-0.0));
        let dots = simd.mul_add(simd.splat(-zero), sums, dots);
        simd.mul_add(
            simd.mul_add(dots, scales, nothing),
            simd.splat(step),
            nothing,
        )
    }
}

/// Rounds each row to the 256 whole numbers from `lowest` on, of which one stands for exactly 0. A row
/// that is not finite gets a step that is not.
fn round(a: Matrix, lowest: f32, levels: &mut [Levels], lines: ChunksMut<f32>) {
    vectorized!({
        // In a loop of their own, one row's divisions overlap with the next one's.
        for (row, levels) in levels.iter_mut().enumerate() {
            // The compiler reorders a maximum only of integers. As signed ones, the largest bits are
            // those of the largest float, and as unsigned ones those of the most negative.
            let (mut high, mut low) = (0, (-0.0_f32).to_bits());
            for bits in a.row(row).iter().map(|it| it.to_bits()) {
                (high, low) = (high.max(bits.cast_signed()), low.max(bits));
            }
            let (high, low) = (f32::from_bits(high.cast_unsigned()), f32::from_bits(low));
            // One step is spare, for moving 0 onto a level.
            let step = high * (1.0 / 254.0) - low * (1.0 / 254.0) + 1e-30;
            let zero = (-low / step).ceil() + lowest;
            *levels = Levels { step, zero };
        }
        for (row, (levels, line)) in levels.iter().zip(lines).enumerate() {
            let (inverse, offset) = (levels.step.recip(), levels.zero + ROUNDER);
            for (byte, value) in bytemuck::cast_slice_mut(line).iter_mut().zip(a.row(row)) {
                *byte = (value * inverse + offset).to_bits() as u8;
            }
        }
    })
}
