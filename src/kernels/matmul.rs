//! The host's side of `shaders/matmul.wgsl`.

use std::sync::Arc;

use super::slices::{Scratch, Slices};
use super::tile::{BUSY_GROUPS, Tile};
use super::{Commands, Grid, Kernel, Kernels, Region, Shader, shared_struct};
use crate::Result;
use crate::dropout::Mask;

/// The least depth that is worth a slice of its own.
const SLICE_DEPTH: usize = 256;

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
    pub dropout: bool,
    pub residual: Option<Region>,
    pub row_sums: Option<Region>,
    /// Adds to `c`, as for a parameter's gradient. Only `row_sums` may go with it.
    pub accumulate: bool,
}

pub(crate) struct MatmulKernel {
    kernel: Arc<Kernel>,
    tile: Tile,
    slices: Option<Slices>,
    most_slices: usize,
}

impl MatmulKernel {
    pub fn new(
        kernels: &Kernels,
        [a, b, mut c]: [Region; 3],
        [transpose_a, transpose_b]: [bool; 2],
        mut epilogue: Epilogue,
        capacity: MatmulSize,
        scratch: Scratch,
    ) -> Result<Self> {
        let (rows, columns) = (capacity.rows, capacity.columns);
        // A weight's gradient is a small matrix summed over many tokens. Its tiles alone would
        // leave the GPU idle, so its depth is cut up too.
        let possible_slices = match epilogue.accumulate {
            true => (capacity.depth / SLICE_DEPTH).max(1),
            false => 1,
        };
        let tile = Tile::for_matmul(kernels, capacity.blocks * possible_slices, rows, columns);
        let most_slices = (2 * BUSY_GROUPS / tile.count(rows, columns)).clamp(1, possible_slices);

        let mut slices = None;
        if most_slices > 1 {
            let row_sums = epilogue.row_sums.map(|sums| (sums, rows));
            let parts = Slices::new(
                kernels,
                most_slices,
                ((c, rows * columns), row_sums),
                scratch,
            )?;
            (c, epilogue.row_sums) = (parts.weight.clone(), parts.bias.clone());
            epilogue.accumulate = false;
            slices = Some(parts);
        }

        let shader = Shader::new::<Params>("matmul", tile.threads())
            .set("transpose_a", transpose_a)
            .set("transpose_b", transpose_b)
            .set("activation", epilogue.activation)
            .set("dropout", epilogue.dropout)
            .set("accumulate", epilogue.accumulate)
            .read("a", a)
            .read("b", b)
            .read("bias", epilogue.bias)
            .read("residual", epilogue.residual)
            .write("c", c)
            .write("pre_activation", epilogue.pre_activation)
            .write("row_sums", epilogue.row_sums);
        Ok(Self {
            kernel: kernels.bind(tile.specialise(shader))?,
            tile,
            slices,
            most_slices,
        })
    }

    pub fn record(&self, size: MatmulSize, mask: Mask, commands: &mut Commands) -> Result<()> {
        let tile = &self.tile;
        let slices = (size.depth / SLICE_DEPTH).clamp(1, self.most_slices);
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
        commands.dispatch(&self.kernel, params, grid)?;
        (self.slices.as_ref()).map_or(Ok(()), |parts| parts.record(slices, commands))
    }
}
