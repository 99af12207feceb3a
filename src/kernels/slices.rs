//! The end of a reduction that is cut into slices: `shaders/sum_slices.wgsl` and its epilogue.

use std::sync::Arc;

use super::{Commands, Grid, Kernel, Kernels, Region, Shader, shared_struct};
use crate::Result;
use crate::kernels::dropout::Mask;

/// As many as the small products have, so that it can share their dispatches.
const THREADS: usize = 64;

shared_struct! {
    struct Params {
        blocks: u32,
        rows: u32,
        columns: u32,
        sums: u32,
        slices: u32,
        dropout_key: u32,
        dropout_rate: f32,
    }
}

/// Lends a kernel a buffer of at least this many elements, which the next kernel may overwrite.
pub(crate) type Scratch<'a> = &'a mut dyn FnMut(usize) -> Result<Region>;

/// Where sums go, and what is done to them first. `shaders/lib/epilogue.wgsl` explains the buffers.
#[derive(Debug, Clone)]
pub(crate) struct Epilogue {
    pub c: Region,
    pub bias: Option<Region>,
    pub pre_activation: Option<Region>,
    pub activation: Option<&'static str>,
    pub slope_at: Option<Region>,
    pub dropout: bool,
    pub residual: Option<Region>,
    /// A second result, such as a bias's gradient.
    pub row_sums: Option<Region>,
    /// Adds to `c` and `row_sums`, as for a parameter's gradient.
    pub accumulate: bool,
}

impl Epilogue {
    /// It only writes `c`.
    pub fn new(c: Region) -> Self {
        Self {
            c,
            bias: None,
            pre_activation: None,
            activation: None,
            slope_at: None,
            dropout: false,
            residual: None,
            row_sums: None,
            accumulate: false,
        }
    }

    pub(super) fn bind(&self, shader: Shader) -> Shader {
        let it = self.clone();
        shader
            .set("activation", it.activation)
            .set("dropout", it.dropout)
            .set("accumulate", it.accumulate)
            .read("bias", it.bias)
            .read("slope_at", it.slope_at)
            .read("residual", it.residual)
            .write("pre_activation", it.pre_activation)
            .write("c", it.c)
            .write("row_sums", it.row_sums)
    }
}

/// Room for the results of a reduction's slices, and the kernel that adds them up in a fixed order.
pub(crate) struct Slices {
    /// What each slice ends in, instead of the real epilogue.
    pub parts: Epilogue,
    sum: Arc<Kernel>,
}

impl Slices {
    /// `room` is for all slices of `c`, and for all of `row_sums`.
    pub fn new(
        kernels: &Kernels,
        epilogue: &Epilogue,
        room: [usize; 2],
        scratch: Scratch,
    ) -> Result<Self> {
        let second = room[0].next_multiple_of(kernels.binding_alignment());
        let whole = scratch(second + room[1])?;
        let part = |start, len, like: &Region| Region {
            start,
            len,
            ..whole.clone().in_quads_if(like.element != "f32")
        };
        let parts = Epilogue {
            row_sums: (epilogue.row_sums.as_ref()).map(|it| part(second, room[1], it)),
            ..Epilogue::new(part(0, room[0], &epilogue.c))
        };
        Ok(Self::summing(parts, epilogue))
    }

    pub(super) fn summing(parts: Epilogue, epilogue: &Epilogue) -> Self {
        let sum = Shader::new::<Params>("sum_slices", THREADS)
            .read("c_slices", parts.c.clone())
            .read("row_sum_slices", parts.row_sums.clone());
        let sum = Kernel::new(epilogue.bind(sum));
        Self { parts, sum }
    }

    /// `c` is `[blocks, rows, columns]`, and `row_sums` has `sums` elements.
    pub fn record_sum(
        &self,
        slices: usize,
        [blocks, rows, columns, sums]: [usize; 4],
        mask: Mask,
        commands: &mut Commands,
    ) -> Result<()> {
        let params = Params {
            blocks: blocks as u32,
            rows: rows as u32,
            columns: columns as u32,
            sums: sums as u32,
            slices: slices as u32,
            dropout_key: mask.key,
            dropout_rate: mask.rate,
        };
        let groups = (blocks * rows * columns.div_ceil(4)).div_ceil(THREADS);
        commands.dispatch(&self.sum, params, Grid::light(groups, THREADS, 2 * slices))
    }
}
