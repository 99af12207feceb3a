//! The caller's arrays, and the checks that make it safe to run on them without bounds checks.

use super::passes::Operand;
use crate::Result;
use crate::error::ensure;
use crate::kernels::{Kernels, Region};

/// An array `[sequences, heads, rows, columns]` of 4-byte elements in a storage buffer. Its sizes
/// are those of the call that it is passed to.
///
/// Columns are adjacent. Another axis follows densely on those within it, unless it is given a
/// stride, counted in elements. A stride of 0 broadcasts, and takes no room. Loads are fastest when the
/// offset, the strides and the number of columns are multiples of 4.
///
/// ```
/// # use wgpu_attn::kernels::View;
/// # fn views(joined: &wgpu::Buffer, mask: &wgpu::Buffer, width: usize) {
/// // Each token's query, key and value side by side, each `width` wide with all its heads.
/// let key = View::by_row(joined).row_stride(3 * width).offset(width);
/// // `[sequences, queries, keys]`, the same for all heads.
/// let mask = View::by_head(mask).head_stride(0);
/// # }
/// ```
#[derive(Debug, Clone, Copy)]
#[must_use]
pub struct View<'a> {
    pub(super) buffer: &'a wgpu::Buffer,
    pub(super) offset: usize,
    /// Its three outer axes, from the innermost.
    order: [usize; 3],
    strides: [Option<usize>; 3],
    pub(super) radius: Option<usize>,
}

const SEQUENCES: usize = 0;
const HEADS: usize = 1;
const ROWS: usize = 2;

impl<'a> View<'a> {
    /// Stored as `[sequences, heads, rows, columns]`, the order of PyTorch's attention. The buffer
    /// needs [`wgpu::BufferUsages::STORAGE`].
    pub fn by_head(buffer: &'a wgpu::Buffer) -> Self {
        Self {
            buffer,
            offset: 0,
            order: [ROWS, HEADS, SEQUENCES],
            strides: [None; 3],
            radius: None,
        }
    }

    /// Stored as `[sequences, rows, heads, columns]`, as a linear layer leaves it.
    pub fn by_row(buffer: &'a wgpu::Buffer) -> Self {
        Self {
            order: [HEADS, ROWS, SEQUENCES],
            ..Self::by_head(buffer)
        }
    }

    /// A bias by relative position, or its gradient: `[2 · radius + 1, heads]`. Query `i` with key `j`
    /// has its row `radius + clamp(j − i, −radius, radius)`.
    pub fn relative(buffer: &'a wgpu::Buffer, radius: usize) -> Self {
        Self {
            radius: Some(radius),
            ..Self::by_head(buffer)
        }
    }

    /// Starts at this element of the buffer.
    pub fn offset(self, offset: usize) -> Self {
        Self { offset, ..self }
    }

    /// From one sequence to the next. Unused by the rows of [packed](super::Lengths::Packed) ones.
    pub fn sequence_stride(self, stride: usize) -> Self {
        self.stride(SEQUENCES, stride)
    }

    /// From one head to the next. Unused by a [relative](Self::relative) bias.
    pub fn head_stride(self, stride: usize) -> Self {
        self.stride(HEADS, stride)
    }

    /// From one row to the next.
    pub fn row_stride(self, stride: usize) -> Self {
        self.stride(ROWS, stride)
    }

    fn stride(mut self, axis: usize, stride: usize) -> Self {
        self.strides[axis] = Some(stride);
        self
    }

    fn strides(&self, shape: [usize; 4]) -> [usize; 4] {
        let (mut strides, mut within) = ([1; 4], shape[3]);
        for axis in self.order {
            strides[axis] = self.strides[axis].unwrap_or(within);
            within = within.max(strides[axis].saturating_mul(shape[axis]));
        }
        strides
    }

    /// `shape` with a single sequence or head where it broadcasts them.
    pub(super) fn stored(&self, mut shape: [usize; 4]) -> [usize; 4] {
        for axis in [SEQUENCES, HEADS] {
            if self.strides[axis] == Some(0) {
                shape[axis] = 1;
            }
        }
        shape
    }

    pub(super) fn check_not_relative(&self, name: &str) -> Result<()> {
        ensure!(
            self.radius.is_none(),
            "attention: `{name}` is a relative view, which only a bias can be"
        );
        Ok(())
    }

    /// Refuses strides that give two elements of a result the same place.
    pub(super) fn check_distinct(&self, name: &str, shape: [usize; 4]) -> Result<()> {
        let strides = self.strides(shape);
        let mut axes: Vec<_> = strides
            .into_iter()
            .zip(shape)
            .filter(|axis| axis.1 > 1)
            .collect();
        axes.sort_unstable();
        let mut extent = 1_usize;
        for (stride, size) in axes {
            ensure!(
                stride >= extent,
                "attention: `{name}` is written, and the strides {strides:?} make its shape {shape:?} overlap itself"
            );
            extent = extent.saturating_add(stride.saturating_mul(size - 1));
        }
        Ok(())
    }

    /// Checks that an array of `shape` lies within the buffer, and finds the region to bind.
    pub(super) fn locate(
        &self,
        kernels: &Kernels,
        name: &str,
        shape: [usize; 4],
    ) -> Result<Operand> {
        ensure!(
            self.buffer.usage().contains(wgpu::BufferUsages::STORAGE),
            "attention: the buffer of `{name}` needs the usage STORAGE, but has {:?}",
            self.buffer.usage()
        );
        // An axis of one entry is never stepped along, whatever its stride.
        let given = self.strides(shape);
        let strides: [usize; 4] =
            std::array::from_fn(|axis| given[axis] * usize::from(shape[axis] > 1));
        let reach = |(size, stride): (usize, usize)| size.saturating_sub(1).saturating_mul(stride);
        let extent = (shape.into_iter().zip(strides).map(reach)).fold(1, usize::saturating_add);
        let end = self.offset.saturating_add(extent);
        ensure!(
            end as u64 <= self.buffer.size() / 4,
            "attention: `{name}` of shape {shape:?} needs {} bytes of its buffer, which has {}",
            end.saturating_mul(4),
            self.buffer.size()
        );

        let start = self.offset - self.offset % kernels.binding_alignment();
        let region = Region {
            buffer: self.buffer.clone(),
            start,
            len: end - start,
            element: "f32",
            twin: None,
        };
        check_span(kernels, name, region.len)?;
        let steps = [self.offset - start, strides[0], strides[1], strides[2]];
        let aligned = steps.iter().chain(&shape[3..]).all(|step| step % 4 == 0);
        Ok(Operand {
            region: region.in_quads_if(aligned),
            strides: steps.map(|step| step as u32),
        })
    }
}

pub(super) fn check_span(kernels: &Kernels, name: &str, len: usize) -> Result<()> {
    ensure!(
        len <= kernels.longest_binding(),
        "attention: `{name}` spans {} bytes, and the device binds at most {}",
        (len as u64).saturating_mul(4),
        4 * kernels.longest_binding() as u64
    );
    Ok(())
}

/// Gives two outputs in one buffer the same region, since writable bindings must not overlap.
pub(super) fn join(kernels: &Kernels, name: &str, [a, b]: [&mut Operand; 2]) -> Result<()> {
    if a.region.buffer != b.region.buffer {
        return Ok(());
    }
    let start = a.region.start.min(b.region.start);
    let end = (a.region.start + a.region.len).max(b.region.start + b.region.len);
    let aligned = a.region.element == "vec4f" && b.region.element == "vec4f";
    let len = end - start;
    let whole = Region {
        start,
        len,
        ..a.region.clone().in_quads_if(aligned)
    };
    check_span(kernels, name, len)?;
    for operand in [a, b] {
        operand.strides[0] += (operand.region.start - start) as u32;
        operand.region = whole.clone();
    }
    Ok(())
}
