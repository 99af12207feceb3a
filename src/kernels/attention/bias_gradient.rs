//! The gradient of a bias: the host's side of `shaders/attention_d_bias.wgsl` and
//! `shaders/diagonal_sums.wgsl`.

use std::sync::Arc;

use super::passes::{Live, Operands, Params, Problem, SPANS, Strides, is_short, longest};
use super::planner::{Pass, Planner};
use super::settings::{Attention, Causal};
use crate::Result;
use crate::kernels::slices::Scratch;
use crate::kernels::tile::Tile;
use crate::kernels::{Commands, Grid, Kernel, Kernels, Region, Shader, shared_struct};

/// For a relative bias, the sequences are dealt into shares until there are about this many workgroups.
const GROUPS: usize = 512;

/// The tiles that a workgroup adds up in one dispatch, unless one sequence has more.
const TILES: usize = 128;

/// It must follow the rest of the backward, which leaves the deltas in `stats`.
pub(crate) struct BiasGradientKernel {
    settings: Attention,
    params: Params,
    variants: [(Tile, Pass); 2],
    /// For a relative bias, whose tiles go to scratch space first.
    diagonals: Option<DiagonalSums>,
}

impl BiasGradientKernel {
    /// `room` is the most queries and keys that a sequence can have.
    pub fn new(
        kernels: &Kernels,
        problem: &Problem,
        gradients: &Operands,
        d_bias: Region,
        room: [usize; 2],
        scratch: Scratch,
    ) -> Result<Self> {
        let (settings, planners) = (problem.settings, Planner::both(kernels, problem));
        let (tiles, diagonals) = match problem.radius() {
            None => (d_bias.of("f32"), None),
            Some(radius) => {
                let [short, long] = planners.each_ref().map(|Planner { tile, .. }| {
                    let groups = settings.heads * Band::new(settings, room, tile).tiles;
                    groups.max(GROUPS) * tile.rows() * tile.columns()
                });
                let tiles = scratch(short.max(long))?;
                let sums =
                    DiagonalSums::new(tiles.clone(), d_bias, settings.heads, radius, |it| it);
                (tiles.of("vec4f"), Some(sums))
            }
        };
        let d_output = &gradients[3].region;
        Ok(Self {
            settings,
            params: Params::new(problem, Some(gradients)),
            variants: planners.map(|it| (it.tile, it.bias_gradient(d_output, tiles.clone()))),
            diagonals,
        })
    }

    /// `strides` are the gradient's, and `size` the rows and columns of a pairwise one.
    pub fn record(
        &self,
        live: &Live,
        strides: Strides,
        size: [usize; 2],
        commands: &mut Commands,
    ) -> Result<()> {
        let (tile, _) = self.variant(live);
        let (heads, sequences) = (self.settings.heads, live.spans.len());
        let Some(diagonals) = &self.diagonals else {
            let own_heads = if strides[2] == 0 { 1 } else { heads };
            let params = Params {
                d_bias: strides,
                bias_heads: own_heads as u32,
                bias_rows: size[0] as u32,
                bias_columns: size[1] as u32,
                ..self.params
            };
            let shares = (strides[1] == 0).then_some(1);
            return self.add_tiles(live, params, shares, heads / own_heads, commands);
        };

        let lengths = longest(live.spans).map(|it| it as usize);
        let band = Band::new(self.settings, lengths, tile);
        let (rows, columns) = (tile.rows(), band.tiles * tile.columns());
        let shares = (GROUPS / (heads * band.tiles)).clamp(1, sequences);
        let params = Params {
            d_bias: [0, heads * rows * columns, rows * columns, columns].map(|it| it as u32),
            bias_heads: heads as u32,
            bias_rows: rows as u32,
            bias_columns: columns as u32,
            behind: band.behind as u32,
            ..self.params
        };
        let tiles = lengths[0].div_ceil(rows).max(1);
        self.add_tiles(live, params, Some(shares), tiles, commands)?;
        diagonals.record([shares, rows, columns], params.behind, strides, commands)
    }

    /// The sequences add to this many `shares` in turn, or else each has its own. A sequence gives a
    /// workgroup up to `tiles`.
    fn add_tiles(
        &self,
        live: &Live,
        params: Params,
        shares: Option<usize>,
        tiles: usize,
        commands: &mut Commands,
    ) -> Result<()> {
        let ((tile, pass), mut params) = (self.variant(live), params.during(live));
        params.tiles = params.bias_columns.div_ceil(tile.columns() as u32);
        let row_tiles = params.bias_rows.div_ceil(tile.rows() as u32);
        let at_once = shares.map_or(SPANS, |shares| SPANS.min(shares * TILES.div_ceil(tiles)));
        for spans in live.spans.chunks(at_once) {
            let count = shares.unwrap_or(SPANS).min(spans.len());
            (params.sequences, params.shares) = (spans.len() as u32, count as u32);
            let steps = spans.len().div_ceil(count) * tiles;
            let grid = Grid {
                groups: count * (params.bias_heads * row_tiles * params.tiles) as usize,
                flops: (2 * tile.rows() * tile.columns() * pass.columns) as u64 * steps as u64,
                turns: steps * (16 + pass.columns.div_ceil(2)),
            };
            commands.dispatch_with(&pass.kernel, params, bytemuck::cast_slice(spans), grid)?;
            params.first_sequence += params.sequences;
            match shares {
                Some(_) => params.accumulates = 1,
                None => params.d_bias[0] += params.sequences * params.d_bias[1],
            }
        }
        Ok(())
    }

    fn variant(&self, live: &Live) -> &(Tile, Pass) {
        &self.variants[usize::from(!is_short(live.spans))]
    }
}

/// The distances that the queries of a tile can have to the keys that they see.
struct Band {
    /// The farthest that a key can lie before its query.
    behind: usize,
    /// The tiles side by side that cover them all.
    tiles: usize,
}

impl Band {
    fn new(settings: Attention, [queries, keys]: [usize; 2], tile: &Tile) -> Self {
        let sides = match settings.causal {
            None => [queries, keys],
            Some(Causal::TopLeft) => [queries, 0],
            Some(Causal::BottomRight) => [keys, 0],
        };
        let [behind, ahead] = sides.map(|it| settings.window.map_or(it, |reach| reach.min(it)));
        let tiles = (behind + ahead + tile.rows()).div_ceil(tile.columns());
        Self { behind, tiles }
    }
}

shared_struct! {
    struct SumParams {
        blocks: u32,
        heads: u32,
        rows: u32,
        columns: u32,
        radius: u32,
        diagonal: u32,
        start: u32,
        stride: u32,
    }
}

/// From the gradients of scores to that of a relative bias.
pub(crate) struct DiagonalSums {
    kernel: Arc<Kernel>,
    heads: usize,
    radius: usize,
}

impl DiagonalSums {
    const THREADS: usize = 256;

    /// `adapt` may give the shader a table.
    pub fn new(
        terms: Region,
        sums: Region,
        heads: usize,
        radius: usize,
        adapt: fn(Shader) -> Shader,
    ) -> Self {
        let shader = Shader::new::<SumParams>("diagonal_sums", Self::THREADS)
            .lanes(Self::THREADS)
            .read("terms", terms.of("f32"))
            .write("sums", sums);
        Self {
            kernel: Kernel::new(adapt(shader)),
            heads,
            radius,
        }
    }

    /// `strides` are those of the sums. The shader explains the rest.
    pub fn record(
        &self,
        [blocks, rows, columns]: [usize; 3],
        diagonal: u32,
        strides: Strides,
        commands: &mut Commands,
    ) -> Result<()> {
        let params = SumParams {
            blocks: blocks as u32,
            heads: self.heads as u32,
            rows: rows as u32,
            columns: columns as u32,
            radius: self.radius as u32,
            diagonal,
            start: strides[0],
            stride: strides[3],
        };
        // The first and the last distance look at every term, and the others at one of each row.
        let distances = 2 * self.radius + 1;
        let turns = |terms: usize| (blocks * rows * terms).div_ceil(Self::THREADS);
        let groups = distances * self.heads.div_ceil(4);
        let grid = Grid {
            turns: turns(columns),
            ..Grid::light(groups, Self::THREADS, turns(1 + 2 * columns / distances))
        };
        commands.dispatch(&self.kernel, params, grid)
    }
}
