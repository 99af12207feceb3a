//! Weights in 8 bits: each row is whole numbers from −127 to 127, times a scale.

use super::math::ROUNDER;
use super::vectorized;

pub(crate) struct Rows {
    pub bytes: Vec<i8>,
    /// One for each row.
    pub scales: Vec<f32>,
}

impl Rows {
    /// The nearest, where each row's largest value becomes ±127. Rounding what [`Self::widen`] gives
    /// changes nothing more, so the values can travel as f32 in between.
    pub fn round(values: &[f32], width: usize) -> Self {
        let (mut bytes, mut scales) = (vec![0; values.len()], Vec::new());
        vectorized!(
            for (row, bytes) in values.chunks(width).zip(bytes.chunks_mut(width)) {
                let largest = row.iter().fold(0, |bits, it| it.abs().to_bits().max(bits));
                let scale = f32::from_bits(largest) / 127.0;
                // A smaller scale would have too few digits, and counts as 0.
                let is_zero = scale < f32::MIN_POSITIVE;
                let inverse = if is_zero { 0.0 } else { scale.recip() };
                for (byte, value) in bytes.iter_mut().zip(row) {
                    *byte = (value * inverse + ROUNDER).to_bits() as i8;
                }
                scales.push(if is_zero { 0.0 } else { scale });
            }
        );
        Self { bytes, scales }
    }

    /// The same, if no value changes by it.
    pub fn exactly(values: &[f32], width: usize) -> Option<Self> {
        let rounded = Self::round(values, width);
        let rows = values.chunks(width).zip(rounded.bytes.chunks(width));
        let mut is_exact = true;
        vectorized!(for ((row, bytes), scale) in rows.zip(&rounded.scales) {
            for (value, byte) in row.iter().zip(bytes) {
                is_exact &= *value == f32::from(*byte) * scale;
            }
        });
        is_exact.then_some(rounded)
    }

    pub fn width(&self) -> usize {
        self.bytes.len() / self.scales.len()
    }

    pub fn widen(&self) -> Vec<f32> {
        let mut values = Vec::with_capacity(self.bytes.len());
        for (row, scale) in self.bytes.chunks(self.width()).zip(&self.scales) {
            values.extend(row.iter().map(|it| f32::from(*it) * scale));
        }
        values
    }
}
