//! Rotary positions: their table, and the host's side of `shaders/attention_rotary.wgsl`.

use crate::Result;
use crate::error::ensure;

/// The angles of rotary positions, for heads of one width.
pub(crate) struct Angles {
    /// For each pair of columns, the radians from one position to the next.
    frequencies: Vec<f32>,
    positions: usize,
}

impl Angles {
    /// The most positions times columns.
    const MOST: usize = 1 << 27;

    pub fn new(base: f32, width: usize, positions: usize) -> Result<Self> {
        ensure!(
            width.is_multiple_of(2),
            "attention: `rotary` turns pairs of columns, but the heads are {width} wide"
        );
        ensure!(
            positions.saturating_mul(width) <= Self::MOST,
            "attention: `rotary` takes up to {} positions for heads of {width}, not {positions}",
            Self::MOST / width
        );
        // `transformers` rounds the exponent, the power, its inverse and the angle to f32. At position
        // 8,192 that moves an angle by up to 0.001, and pretrained models have learnt those angles.
        let frequency = |pair: usize| {
            let exponent = (2 * pair) as f32 / width as f32;
            (f64::from(base).powf(exponent.into()) as f32).recip()
        };
        Ok(Self {
            frequencies: (0..width / 2).map(frequency).collect(),
            positions: positions.max(1),
        })
    }

    /// A position's cosines, and then its sines. A GPU's own are inexact far from 0.
    pub fn row(&self, position: usize) -> impl Iterator<Item = f32> {
        let angles = (self.frequencies.iter()).map(move |it| f64::from(position as f32 * it));
        let (cosines, sines) = (angles.clone().map(f64::cos), angles.map(f64::sin));
        cosines.chain(sines).map(|it| it as f32)
    }

    /// `[positions, width]`
    pub fn table(&self) -> Vec<f32> {
        (0..self.positions).flat_map(|it| self.row(it)).collect()
    }
}
