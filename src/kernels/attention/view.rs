//! The caller's arrays, and the checks that make it safe to run on them without bounds checks.

use super::passes::Operand;
use crate::Result;
use crate::error::ensure;
use crate::kernels::{Kernels, Region};

/// An array `[sequences, heads, rows, columns]` of 4-byte elements in a storage buffer.
///
/// Columns are adjacent. The other axes have any stride, counted in elements; a stride of 0
/// broadcasts an input. Loads are fastest when the offset, the strides and the number of columns
/// are multiples of 4.
#[derive(Debug, Clone, Copy)]
pub struct View<'a> {
    /// A buffer with [`wgpu::BufferUsages::STORAGE`].
    pub buffer: &'a wgpu::Buffer,
    /// The first element.
    pub offset: usize,
    /// From one sequence to the next. Unused by the rows of [packed](super::Lengths::Packed) ones.
    pub sequence_stride: usize,
    /// From one head to the next.
    pub head_stride: usize,
    /// From one row to the next.
    pub row_stride: usize,
}

impl<'a> View<'a> {
    /// A dense `[sequences, heads, rows, columns]`, the order of PyTorch's attention.
    pub fn by_head(buffer: &'a wgpu::Buffer, [heads, rows, columns]: [usize; 3]) -> Self {
        let head_stride = rows.saturating_mul(columns);
        Self {
            buffer,
            offset: 0,
            sequence_stride: heads.saturating_mul(head_stride),
            head_stride,
            row_stride: columns,
        }
    }

    /// A dense `[sequences, rows, heads, columns]`, as a linear layer leaves it.
    pub fn by_row(buffer: &'a wgpu::Buffer, [rows, heads, columns]: [usize; 3]) -> Self {
        let view = Self::by_head(buffer, [rows, heads, columns]);
        Self {
            head_stride: view.row_stride,
            row_stride: view.head_stride,
            ..view
        }
    }

    /// Refuses strides that give two elements of a result the same place.
    pub(super) fn check_distinct(&self, name: &str, shape: [usize; 4]) -> Result<()> {
        let strides = [self.sequence_stride, self.head_stride, self.row_stride, 1];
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
        let given = [self.sequence_stride, self.head_stride, self.row_stride, 1];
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
        check_span(kernels, name, &region)?;
        let steps = [self.offset - start, strides[0], strides[1], strides[2]];
        let aligned = steps.iter().chain(&shape[3..]).all(|step| step % 4 == 0);
        Ok(Operand {
            region: region.in_quads_if(aligned),
            strides: steps.map(|step| step as u32),
        })
    }
}

fn check_span(kernels: &Kernels, name: &str, region: &Region) -> Result<()> {
    ensure!(
        region.len <= kernels.longest_binding(),
        "attention: `{name}` spans {} bytes, and the device binds at most {}",
        4 * region.len as u64,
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
    check_span(kernels, name, &whole)?;
    for operand in [a, b] {
        operand.strides[0] += (operand.region.start - start) as u32;
        operand.region = whole.clone();
    }
    Ok(())
}
