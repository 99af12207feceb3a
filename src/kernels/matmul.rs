//! The host's side of `shaders/matmul.wgsl`: which tile a product gets, and whether its depth is cut.

use std::sync::Arc;

use super::slices::{Scratch, Slices};
use super::tile::{Tile, TileSize};
use super::tuning::{Form, Tuning};
use super::{Commands, Epilogue, Grid, Kernel, Kernels, Memory, Region, shared_struct};
use crate::Result;
use crate::kernels::dropout::Mask;

/// Workgroups that keep a large GPU busy.
const BUSY_GROUPS: usize = 128;
/// The least depth of a slice, on the small tile and on the others.
const SLICE_DEPTHS: [usize; 2] = [64, 1024];
/// The depth from which slices save more than the dispatch that adds them up. A weight's gradient
/// runs beside the input's, so it has longer.
const WORTH_SLICING: usize = 384;
const WORTH_SLICING_A_GRADIENT: usize = 1024;

shared_struct! {
    struct Params {
        blocks: u32,
        rows: u32,
        columns: u32,
        depth: u32,
        slice_depth: u32,
        dropout_key: u32,
        dropout_rate: f32,
    }
}

/// `blocks` products of `[rows, depth]` and `[depth, columns]`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct MatmulSize {
    pub blocks: usize,
    pub rows: usize,
    pub columns: usize,
    pub depth: usize,
}

impl MatmulSize {
    pub fn flops(self) -> f64 {
        2.0 * [self.blocks, self.rows, self.columns, self.depth]
            .map(|it| it as f64)
            .iter()
            .product::<f64>()
    }
}

/// How one product is spread over workgroups.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
struct Cut {
    tile: TileSize,
    /// Unlike the tile, this decides the rounding.
    slice_depth: usize,
}

/// The rule for a product's [`Cut`].
#[derive(Clone, Copy)]
struct Rule {
    /// By [`TileSize`].
    tiles: [Tile; 3],
    worth_slicing: usize,
}

impl Rule {
    fn new(kernels: &Kernels, is_gradient: bool) -> Self {
        Self {
            tiles: TileSize::ALL.map(|size| Tile::matmul(kernels, size)),
            worth_slicing: match is_gradient {
                true => WORTH_SLICING_A_GRADIENT,
                false => WORTH_SLICING,
            },
        }
    }

    fn tiles(&self, tile: TileSize, size: MatmulSize) -> usize {
        size.blocks * self.tiles[tile as usize].count(size.rows, size.columns)
    }

    fn most_slices(&self, tile: TileSize, depth: usize) -> usize {
        match depth >= self.worth_slicing {
            true => (depth / SLICE_DEPTHS[usize::from(tile != TileSize::Small)]).max(1),
            false => 1,
        }
    }

    fn slices(&self, tile: TileSize, size: MatmulSize) -> usize {
        match self.tiles(tile, size) {
            0 | BUSY_GROUPS.. => 1,
            tiles => (2 * BUSY_GROUPS / tiles).min(self.most_slices(tile, size.depth)),
        }
    }

    /// The largest tile that is mostly used, and whose slices keep the GPU busy.
    fn cut(&self, size: MatmulSize) -> Cut {
        let suits = |tile: &TileSize| {
            let shape = self.tiles[*tile as usize];
            let is_mostly_used = 2 * size.rows > shape.rows() && 2 * size.columns > shape.columns();
            is_mostly_used && self.tiles(*tile, size) * self.slices(*tile, size) >= BUSY_GROUPS
        };
        let tile = TileSize::ALL
            .into_iter()
            .rfind(suits)
            .unwrap_or(TileSize::Small);
        // Every tile's depth divides 32.
        let slice_depth = size
            .depth
            .div_ceil(self.slices(tile, size))
            .max(1)
            .next_multiple_of(32);
        Cut { tile, slice_depth }
    }

    /// The most elements that the slices of `c`, and those of `row_sums`, take up to a size.
    fn room(&self, capacity: MatmulSize) -> [usize; 2] {
        let room_on = |size: TileSize| {
            let (tile, slices) = (
                self.tiles[size as usize],
                self.most_slices(size, capacity.depth),
            );
            let rows = (slices * capacity.blocks).saturating_mul(capacity.rows);
            let rows = if slices > 1 { rows } else { 0 };
            let most_rows = 2 * BUSY_GROUPS * tile.rows();
            let elements = rows.saturating_mul(capacity.columns);
            [
                elements.min(most_rows * tile.columns()),
                rows.min(most_rows),
            ]
        };
        let rooms = TileSize::ALL.map(room_on);
        [0, 1].map(|result| rooms.iter().map(|it| it[result]).max().unwrap_or(0))
    }
}

pub(crate) struct MatmulKernel {
    rule: Rule,
    /// By [`TileSize`].
    whole: [Arc<Kernel>; 3],
    sliced: Option<([Arc<Kernel>; 3], Slices)>,
    form: Form,
    forced_tile: Option<TileSize>,
    tuning: Tuning,
}

impl MatmulKernel {
    pub fn new(
        kernels: &Kernels,
        factors: [Region; 2],
        transposes: [bool; 2],
        epilogue: &Epilogue,
        capacity: MatmulSize,
        scratch: Scratch,
    ) -> Result<Self> {
        let rule = Rule::new(kernels, epilogue.accumulate);
        let [a, b] = factors.map(|it| it.as_factor());
        let on_each_tile = |epilogue: &Epilogue| {
            rule.tiles.map(|tile| {
                let parts = Memory::new("row_sum_parts", "vec4f", tile.rows());
                let shader = (tile.shader::<Params>("matmul", 1, 1))
                    .set("label", tile.to_string())
                    .share(epilogue.row_sums.as_ref().map(|_| parts))
                    .set("transpose_a", transposes[0])
                    .set("transpose_b", transposes[1])
                    .read("a", a.clone())
                    .read("b", b.clone());
                Kernel::new(epilogue.bind(shader))
            })
        };
        let room = rule.room(capacity);
        let slices = (room[0] > 0).then(|| Slices::new(kernels, epilogue, room, scratch));
        Ok(Self {
            rule,
            whole: on_each_tile(epilogue),
            sliced: (slices.transpose()?).map(|it| (on_each_tile(&it.parts), it)),
            form: Form {
                transposes,
                elements: [a.element, b.element],
                is_gradient: epilogue.accumulate,
            },
            forced_tile: kernels.options.tile,
            tuning: kernels.tuning.clone(),
        })
    }

    pub fn record(&self, size: MatmulSize, mask: Mask, commands: &mut Commands) -> Result<()> {
        let Cut { tile, slice_depth } = self.rule.cut(size);
        let tile = (self
            .forced_tile
            .or_else(|| self.tuning.winner(self.form, size)))
        .unwrap_or(tile);
        let slices = size.depth.div_ceil(slice_depth).max(1);
        let params = Params {
            blocks: size.blocks as u32,
            rows: size.rows as u32,
            columns: size.columns as u32,
            depth: size.depth as u32,
            slice_depth: slice_depth as u32,
            dropout_key: mask.key,
            dropout_rate: mask.rate,
        };
        let shape = self.rule.tiles[tile as usize];
        let grid = Grid {
            groups: slices * self.rule.tiles(tile, size),
            flops: (2 * shape.rows() * shape.columns()) as u64 * slice_depth as u64,
            turns: slice_depth,
        };
        let Some((kernels, parts)) = self.sliced.as_ref().filter(|_| slices > 1) else {
            return commands.dispatch(&self.whole[tile as usize], params, grid);
        };
        commands.dispatch(&kernels[tile as usize], params, grid)?;
        let lengths = [size.blocks, size.rows, size.columns, size.rows];
        parts.record_sum(slices, lengths, mask, commands)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The rule on a device that computes nothing, and the workgroups that it gives a product.
    fn groups(is_gradient: bool, [rows, columns, depth]: [usize; 3]) -> usize {
        let (device, _) = wgpu::Device::noop(&Default::default());
        let rule = Rule::new(&Kernels::new(&device).unwrap(), is_gradient);
        let size = MatmulSize {
            blocks: 1,
            rows,
            columns,
            depth,
        };
        let cut = rule.cut(size);
        depth.div_ceil(cut.slice_depth) * rule.tiles(cut.tile, size)
    }

    /// The inputs and outputs of the layers of all-MiniLM-L6-v2.
    const MINILM: [[usize; 2]; 4] = [[384, 1152], [384, 384], [384, 1536], [1536, 384]];

    #[test]
    fn minilm_keeps_a_large_gpu_busy() {
        for [inputs, outputs] in MINILM {
            assert!(groups(false, [533, outputs, inputs]) >= 128);
            assert!(groups(false, [533, inputs, outputs]) >= 128);
            assert!(groups(true, [outputs, inputs, 533]) >= 128);
            // One text.
            assert!(groups(false, [15, outputs, inputs]) >= 72);
        }
    }

    #[test]
    fn the_slices_of_every_size_have_room() {
        let (device, _) = wgpu::Device::noop(&Default::default());
        let (kernels, mut random) = (Kernels::new(&device).unwrap(), fastrand::Rng::with_seed(0));
        for _ in 0..20_000 {
            let rule = Rule::new(&kernels, random.bool());
            let most = [4, 12, 12, 16].map(|bits| {
                let bound = 1 << random.u32(0..=bits);
                random.usize(1..=bound)
            });
            let live = most.map(|it| {
                if random.bool() {
                    it
                } else {
                    random.usize(0..=it)
                }
            });
            let [capacity, size] = [most, live].map(|[blocks, rows, columns, depth]| MatmulSize {
                blocks,
                rows,
                columns,
                depth,
            });
            let slices = size.depth.div_ceil(rule.cut(size).slice_depth);
            let (rows, room) = (slices * size.blocks * size.rows, rule.room(capacity));
            assert!(
                slices <= 1 || rows * size.columns <= room[0] && rows <= room[1],
                "{size:?} of {capacity:?}"
            );
        }
    }
}
