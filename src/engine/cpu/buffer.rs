//! Memory for matrices.

use std::ops::{Deref, DerefMut};

use super::math::LANES;
use crate::{Error, Result};

/// Zeros that start on a whole vector, which is a cache line. The system backs them with memory only once they are written.
#[derive(Default)]
pub(crate) struct Buffer(Vec<f32>);

impl Buffer {
    pub fn new(len: usize) -> Result<Self> {
        let out_of_memory = |()| {
            Error::Device(format!(
                "this needs {} MiB, which is more memory than there is; use a smaller model, batch or length",
                len >> 18
            ))
        };
        bytemuck::try_zeroed_vec(len.saturating_add(LANES))
            .map(Self)
            .map_err(out_of_memory)
    }

    /// A kernel's scratch space, which holds whatever was last written.
    pub fn scratch(&mut self, len: usize) -> &mut [f32] {
        if self.len() < len {
            self.0 = vec![0.0; len + LANES];
        }
        &mut self[..len]
    }

    fn start(&self) -> usize {
        (self.0.as_ptr().addr().wrapping_neg() / 4 % LANES).min(self.0.len())
    }
}

impl Deref for Buffer {
    type Target = [f32];

    fn deref(&self) -> &[f32] {
        &self.0[self.start()..]
    }
}

impl DerefMut for Buffer {
    fn deref_mut(&mut self) -> &mut [f32] {
        let start = self.start();
        &mut self.0[start..]
    }
}
