//! The host's side of `shaders/lib/quads.wgsl` and `shaders/lib/rows.wgsl`.

use crate::kernels::{Grid, Shader, Shared};

pub(super) const THREADS: usize = 128;

/// A thread for each four columns of a matrix.
pub(super) fn quad_grid([rows, columns]: [usize; 2], turns: usize) -> Grid {
    Grid::light(
        (rows * columns.div_ceil(4)).div_ceil(THREADS),
        THREADS,
        turns,
    )
}

/// How many threads share a row in a kernel that reduces along it.
#[derive(Debug, Clone, Copy)]
pub(super) struct Lanes(usize);

impl Lanes {
    /// One warp for the usual widths, and a whole workgroup for very wide rows.
    pub fn for_width(width: usize) -> Self {
        Self(match width {
            0..=32 => 8,
            33..=2048 => 32,
            _ => THREADS,
        })
    }

    pub fn shader<P: Shared>(self, name: &'static str) -> Shader {
        Shader::new::<P>(name, THREADS).lanes(self.0)
    }

    /// For a kernel that goes over each row up to three times.
    pub fn grid(self, [rows, columns]: [usize; 2]) -> Grid {
        let turns = 3 * (1 + columns.div_ceil(4 * self.0));
        Grid::light(rows.div_ceil(THREADS / self.0), THREADS, turns)
    }
}
