//! The buffer through which recorded words reach the shaders.

use super::Kernels;
use crate::{Error, Result};

/// The words that a kernel can see as `params`.
pub(super) const PARAMS_WINDOW: usize = 4096;

const PASSING: &str = "passing a step's indices to the device";

/// The device's copy of [`Commands::words`](super::Commands::words).
#[derive(Debug)]
pub(crate) struct Feed {
    pub buffer: wgpu::Buffer,
    pub(super) params: wgpu::BindGroup,
    pub(super) table: wgpu::BindGroup,
}

impl Feed {
    /// A feed that starts with `words`, and has room for `capacity`.
    pub fn new(kernels: &Kernels, words: &[u32], capacity: usize) -> Result<Self> {
        use wgpu::BufferUsages as Usage;
        let (device, len) = (&kernels.device, capacity + PARAMS_WINDOW);
        let feed = kernels.guarded(PASSING, || {
            let buffer = device.create_buffer(&wgpu::BufferDescriptor {
                label: Some("feed"),
                size: 4 * len as u64,
                usage: Usage::UNIFORM | Usage::STORAGE | Usage::COPY_DST,
                mapped_at_creation: !words.is_empty(),
            });
            let bind = |layout, len: usize| {
                device.create_bind_group(&wgpu::BindGroupDescriptor {
                    label: Some("feed"),
                    layout,
                    entries: &[wgpu::BindGroupEntry {
                        binding: 0,
                        resource: wgpu::BindingResource::Buffer(wgpu::BufferBinding {
                            buffer: &buffer,
                            offset: 0,
                            size: wgpu::BufferSize::new(4 * len as u64),
                        }),
                    }],
                })
            };
            Self {
                params: bind(&kernels.params_layout, PARAMS_WINDOW),
                table: bind(&kernels.table_layout, len),
                buffer,
            }
        })?;
        if !words.is_empty() {
            let mapped = feed.buffer.get_mapped_range_mut(..4 * words.len() as u64);
            let mut mapped =
                mapped.map_err(|cause| Error::Device(format!("{PASSING}: {cause}")))?;
            mapped.copy_from_slice(bytemuck::cast_slice(words));
            drop(mapped);
            feed.buffer.unmap();
        }
        Ok(feed)
    }

    pub fn capacity(&self) -> usize {
        (self.buffer.size() / 4) as usize - PARAMS_WINDOW
    }
}
