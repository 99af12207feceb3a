//! The tile shapes of `shaders/lib/tile.wgsl` for a device, and the workgroup memory that they take.

use super::{Kernels, Memory, Shader, Shared};

/// How large a tile matmul and attention give to a workgroup.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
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
    /// The threads, down and across.
    pub threads: [usize; 2],
    /// A thread's 4 × 4 blocks, down and across.
    pub blocks: [usize; 2],
    pub depth: usize,
    fragment: Option<Fragment>,
    has_many_registers: bool,
}

impl Tile {
    /// The two smaller sizes have the same threads, so that products of either can share a dispatch.
    pub fn matmul(kernels: &Kernels, size: TileSize) -> Self {
        let has_many = kernels.has_many_registers;
        let (threads, blocks, depth) = match (size, kernels.fragment) {
            (TileSize::Small, _) => ([8, 8], [1, 1], 32),
            (TileSize::Medium, _) => ([8, 8], [2, 2], 16),
            (TileSize::Large, None) if has_many => ([16, 8], [2, 4], 8),
            (TileSize::Large, None) => ([16, 16], [2, 2], 16),
            (TileSize::Large, Some(_)) => ([16, 8], [2, 2], if has_many { 32 } else { 16 }),
        };
        let mut tile = Self::new(kernels, threads, blocks, depth);
        while tile.bytes(1) + 16 * tile.rows() > kernels.workgroup_bytes() {
            tile.depth /= 2;
        }
        tile
    }

    /// For heads of up to `width` columns. The sums of a head's columns take a tile's worth of
    /// registers for each `COLUMNS` of them, so wider heads get wider tiles.
    pub fn attention(kernels: &Kernels, size: TileSize, width: usize) -> Self {
        let (threads, across) = match size {
            TileSize::Small if width > 64 => ([4, 16], 1),
            // A subgroup can be 64 wide, and fragments need full ones.
            TileSize::Small if kernels.fragment.is_some() => ([8, 8], 1),
            TileSize::Small => ([4, 8], 1),
            TileSize::Medium => ([16, 8], 1),
            TileSize::Large if kernels.has_many_registers => ([16, 8], 2),
            TileSize::Large => ([16, 16], 1),
        };
        let is_deep = kernels.fragment.is_some() && size != TileSize::Small && threads[1] == 8;
        Self::new(kernels, threads, [1, across], if is_deep { 32 } else { 16 })
    }

    fn new(kernels: &Kernels, threads: [usize; 2], blocks: [usize; 2], depth: usize) -> Self {
        Self {
            threads,
            blocks,
            depth,
            fragment: kernels.fragment,
            has_many_registers: kernels.has_many_registers,
        }
    }

    pub fn rows(&self) -> usize {
        4 * self.threads[0] * self.blocks[0]
    }

    pub fn columns(&self) -> usize {
        4 * self.threads[1] * self.blocks[1]
    }

    /// How many tiles cover a matrix.
    pub fn count(&self, rows: usize, columns: usize) -> usize {
        rows.div_ceil(self.rows()) * columns.div_ceil(self.columns())
    }

    /// In f32, the quads from one line of a slab to the next.
    fn pitches(&self) -> [usize; 2] {
        [self.rows(), self.columns()].map(|extent| extent / 4 + 1)
    }

    /// Room for this many slabs on the left, and one on the right.
    fn memory(&self, left_slabs: usize) -> Vec<Memory> {
        let depth = self.depth;
        if self.fragment.is_none() {
            let [left, right] = self.pitches().map(|pitch| pitch * depth);
            return vec![
                Memory::new("left_slabs", "vec4f", left_slabs * left),
                Memory::new("right_slabs", "vec4f", right),
            ];
        }
        let slab = |extent: usize| extent * depth + 8 * extent.max(depth);
        let [patch_rows, patch_columns] = self.threads.map(|threads| 4 * threads);
        vec![
            Memory::new("left_halves", "f16", left_slabs * slab(self.rows())),
            Memory::new("right_halves", "f16", slab(self.columns())),
            Memory::new("patch_sums", "f32", patch_rows * (patch_columns + 4)),
        ]
    }

    pub fn bytes(&self, left_slabs: usize) -> usize {
        self.memory(left_slabs).iter().map(Memory::bytes).sum()
    }

    /// The registers that one tile of sums takes.
    pub fn registers(&self) -> usize {
        16 * self.blocks[0] * self.blocks[1]
    }

    /// `shaders/NAME.wgsl` on this tile, for a kernel that holds up to `tiles` of sums at once.
    pub fn shader<P: Shared>(&self, name: &'static str, left_slabs: usize, tiles: usize) -> Shader {
        let prefetches = self.has_many_registers || tiles * self.registers() <= 32;
        let [left_pitch, right_pitch] = self.pitches();
        Shader::new::<P>(name, self.threads[0] * self.threads[1])
            .share(self.memory(left_slabs))
            .set("row_threads", self.threads[0])
            .set("column_threads", self.threads[1])
            .set("row_blocks", self.blocks[0])
            .set("column_blocks", self.blocks[1])
            .set("depth", self.depth)
            .set("prefetches", prefetches)
            .set("left_pitch", left_pitch)
            .set("right_pitch", right_pitch)
            .set("fragment", self.fragment.map(|it| it.side))
            .set("subgroup_width", self.fragment.map(|it| it.subgroup_width))
    }
}

impl std::fmt::Display for Tile {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{}x{}x{}", self.rows(), self.columns(), self.depth)
    }
}

impl Kernels {
    /// The memory that one workgroup may take. Two of 48 KiB fit on a core of NVIDIA's or AMD's.
    pub(super) fn workgroup_bytes(&self) -> usize {
        (self.limits.max_compute_workgroup_storage_size as usize).min(48 << 10)
    }
}
