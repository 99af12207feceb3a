//! The tile shapes of `shaders/lib/tile.wgsl`, and the rules that choose among them.

use super::compiler::Kernels;
use super::shader::Shader;

/// How large a tile matmul and attention give to a workgroup.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TileSize {
    /// For work that larger tiles would mostly pad, or spread over too few workgroups.
    Small,
    /// Between the two.
    Medium,
    /// For the most arithmetic per byte loaded.
    Large,
}

impl TileSize {
    /// From the smallest to the largest.
    pub const ALL: [Self; 3] = [Self::Small, Self::Medium, Self::Large];
}

/// The square cooperative matrices of a device.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Fragment {
    pub side: usize,
    /// The most threads that a subgroup can have.
    pub subgroup_width: usize,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Tile {
    /// A team's threads, down and across.
    team: [usize; 2],
    /// A thread's 4 × 4 blocks, down and across.
    blocks: [usize; 2],
    pub depth: usize,
    /// Teams in a workgroup.
    pub teams: usize,
    fragment: Option<Fragment>,
}

/// Workgroups that keep a large GPU busy.
pub(super) const BUSY_GROUPS: usize = 128;

/// Whether a workgroup has twice WebGPU's default memory, as Metal and DX12 always give.
fn is_roomy(kernels: &Kernels) -> bool {
    kernels.limits.max_compute_workgroup_storage_size >= 32 * 1024
}

impl Tile {
    /// The largest tile that still gives `blocks` matrices of `rows × columns` enough workgroups.
    pub fn for_matmul(kernels: &Kernels, blocks: usize, rows: usize, columns: usize) -> Self {
        let fits = |size: &TileSize| {
            let tile = Self::matmul(kernels, *size);
            let mostly_used = 2 * rows > tile.rows() && 2 * columns > tile.columns();
            mostly_used && blocks * tile.count(rows, columns) >= BUSY_GROUPS
        };
        let by_rule = TileSize::ALL.into_iter().rev().find(fits);
        let size = kernels.options.tile.or(by_rule);
        Self::matmul(kernels, size.unwrap_or(TileSize::Small))
    }

    fn matmul(kernels: &Kernels, size: TileSize) -> Self {
        let roomy = is_roomy(kernels);
        let fragment = kernels.fragment;
        let (team, blocks, depth) = match (size, fragment) {
            (TileSize::Small, _) => ([8, 8], [1, 1], 32),
            (TileSize::Medium, None) => ([16, 16], [1, 1], 16),
            (TileSize::Large, None) => ([16, 16], [2, 2], if roomy { 16 } else { 8 }),
            (TileSize::Medium, Some(_)) => ([16, 8], [1, 2], 32),
            (TileSize::Large, Some(_)) => ([16, 8], [2, 2], 32),
        };
        Self {
            team,
            blocks,
            depth,
            teams: 1,
            fragment,
        }
    }

    /// Attention's weights are the left tile of its second product, a block of each thread at a time,
    /// so `depth` is the width of those blocks together.
    pub fn attention(kernels: &Kernels, size: TileSize, heads: usize) -> Self {
        let fragment = kernels.fragment;
        let (team, across, teams) = match (size, fragment) {
            (TileSize::Small, None) => ([4, 4], 1, 1 << heads.trailing_zeros().min(2)),
            (TileSize::Small, Some(_)) => ([8, 8], 1, 1),
            (TileSize::Large, _) if is_roomy(kernels) => ([16, 8], 2, 1),
            (TileSize::Medium | TileSize::Large, _) => ([16, 8], 1, 1),
        };
        Self {
            team,
            blocks: [1, across],
            depth: 4 * team[1],
            teams,
            fragment,
        }
    }

    pub fn rows(&self) -> usize {
        4 * self.team[0] * self.blocks[0]
    }

    pub fn columns(&self) -> usize {
        4 * self.team[1] * self.blocks[1]
    }

    pub fn threads(&self) -> usize {
        self.teams * self.team[0] * self.team[1]
    }

    /// How many tiles cover a matrix.
    pub fn count(&self, rows: usize, columns: usize) -> usize {
        rows.div_ceil(self.rows()) * columns.div_ceil(self.columns())
    }

    pub fn specialise(&self, shader: Shader) -> Shader {
        shader
            .set("row_threads", self.team[0])
            .set("column_threads", self.team[1])
            .set("row_blocks", self.blocks[0])
            .set("column_blocks", self.blocks[1])
            .set("depth", self.depth)
            .set("teams", self.teams)
            .set("fragment", self.fragment.map(|it| it.side))
            .set("subgroup_width", self.fragment.map(|it| it.subgroup_width))
    }
}
