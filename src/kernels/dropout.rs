//! Dropout masks as a pure function of a key and a place, so that nothing is stored for the
//! backward and both back ends draw the same. `shaders/lib/random.wgsl` is the other half.

use crate::Result;
use crate::error::ensure;
use crate::seed::derive_seed;

/// One use of dropout in one step.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Mask {
    pub key: u32,
    pub rate: f32,
}

impl Mask {
    pub fn new(seed: u64, rate: f32) -> Self {
        let key = derive_seed(seed, 0) as u32;
        Self { key, rate }
    }
}

#[cfg(feature = "engine")]
impl Mask {
    /// What decides the factors of one row.
    #[inline(always)]
    pub fn row_key(self, block: usize, row: usize) -> u32 {
        let block_key = scramble(self.key.wrapping_add(block as u32));
        scramble(block_key.wrapping_add(row as u32))
    }

    /// The factor for a row's key and a column: 0 where dropped, `1 / (1 - rate)` where kept.
    #[inline(always)]
    pub fn factors(self) -> impl Fn(u32, u32) -> f32 {
        let threshold = (self.rate * (1 << 24) as f32).ceil() as u32;
        let kept = 1.0 / (1.0 - self.rate);
        #[inline(always)]
        move |row_key, column| {
            let bits = scramble(row_key ^ column.wrapping_mul(0x9e37_79b9));
            if bits >> 8 >= threshold { kept } else { 0.0 }
        }
    }
}

#[cfg(feature = "engine")]
#[inline(always)]
fn scramble(seed: u32) -> u32 {
    let bits = (seed ^ (seed >> 16)).wrapping_mul(0x7feb_352d);
    let bits = (bits ^ (bits >> 15)).wrapping_mul(0x846c_a68b);
    bits ^ (bits >> 16)
}

pub(crate) fn check_rate(rate: f32) -> Result<()> {
    ensure!(
        (0.0..1.0).contains(&rate),
        "dropout must be at least 0 and below 1, but it is {rate}"
    );
    Ok(())
}
