//! The host's side of `shaders/matmul.wgsl`.

use super::slices::{Results, Scratch, Sliced};
use super::tile::{BUSY_GROUPS, Tile};
use super::{Commands, Grid, Kernels, Region, Shader, shared_struct};
use crate::Result;
use crate::dropout::Mask;

shared_struct! {
    struct Params {
        rows: u32,
        columns: u32,
        depth: u32,
        slices: u32,
        slice_depth: u32,
        dropout_key: u32,
        dropout_rate: f32,
    }
}

/// `blocks` products of `[rows, depth]` and `[depth, columns]`.
#[derive(Debug, Clone, Copy)]
pub(crate) struct MatmulSize {
    pub blocks: usize,
    pub rows: usize,
    pub columns: usize,
    pub depth: usize,
}

/// What the shader does besides multiplying. Its header explains the buffers.
#[derive(Debug, Default)]
pub(crate) struct Epilogue {
    pub bias: Option<Region>,
    pub pre_activation: Option<Region>,
    pub activation: Option<&'static str>,
    pub slope_at: Option<Region>,
    pub dropout: bool,
    pub residual: Option<Region>,
    pub row_sums: Option<Region>,
    /// Adds to `c`, as for a parameter's gradient. Only `row_sums` may go with it.
    pub accumulate: bool,
}

pub(crate) struct MatmulKernel {
    kernel: Sliced,
    tile: Tile,
    /// The least depth that is worth a slice of its own.
    slice_depth: usize,
}

impl MatmulKernel {
    pub fn new(
        kernels: &Kernels,
        [a, b, c]: [Region; 3],
        [transpose_a, transpose_b]: [bool; 2],
        epilogue: Epilogue,
        capacity: MatmulSize,
        scratch: Scratch,
    ) -> Result<Self> {
        let (rows, columns) = (capacity.rows, capacity.columns);
        // A weight's gradient is a small matrix summed over many tokens. Where its tiles alone would
        // leave the GPU idle, its depth is cut up too, at the price of one more dispatch.
        let slices_of = |depth: usize| {
            if epilogue.accumulate {
                (capacity.depth / depth).max(1)
            } else {
                1
            }
        };
        let tile = Tile::for_matmul(kernels, capacity.blocks * slices_of(1024), rows, columns);
        let tiles = tile.count(rows, columns);
        let slice_depth = if 2 * tiles < BUSY_GROUPS { 256 } else { 2048 };
        let most_slices = (2 * BUSY_GROUPS / tiles).clamp(1, slices_of(slice_depth));

        let shader = Shader::new::<Params>("matmul", tile.threads())
            .set("transpose_a", transpose_a)
            .set("transpose_b", transpose_b)
            .set("activation", epilogue.activation)
            .set("dropout", epilogue.dropout)
            .set("accumulate", epilogue.accumulate)
            .read("a", a)
            .read("b", b)
            .read("bias", epilogue.bias)
            .read("slope_at", epilogue.slope_at)
            .read("residual", epilogue.residual)
            .write("pre_activation", epilogue.pre_activation);
        let results = Results {
            weight: c,
            bias: epilogue.row_sums,
        };
        let bind = |to: Results| {
            tile.specialise(shader.clone())
                .write("c", to.weight)
                .write("row_sums", to.bias)
        };
        Ok(Self {
            kernel: Sliced::new(
                kernels,
                most_slices,
                results,
                [rows * columns, rows],
                scratch,
                bind,
            )?,
            tile,
            slice_depth,
        })
    }

    pub fn record(&self, size: MatmulSize, mask: Mask, commands: &mut Commands) -> Result<()> {
        let tile = &self.tile;
        let slices = self.kernel.slices(size.depth / self.slice_depth);
        let slice_depth = size.depth.div_ceil(slices).next_multiple_of(tile.depth);
        let params = Params {
            rows: size.rows as u32,
            columns: size.columns as u32,
            depth: size.depth as u32,
            slices: slices as u32,
            slice_depth: slice_depth as u32,
            dropout_key: mask.key,
            dropout_rate: mask.rate,
        };
        let grid = Grid {
            groups: size.blocks * slices * tile.count(size.rows, size.columns),
            flops: (2 * tile.rows() * tile.columns()) as u64 * slice_depth as u64,
            turns: slice_depth / tile.depth,
        };
        self.kernel.record(slices, params, grid, commands)
    }
}
