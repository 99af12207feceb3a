//! Work recorded as plain data: a list of dispatches, and the words that they read.

use std::ops::Range;
use std::sync::Arc;

use super::compiler::{Kernel, Kernels};
use super::shader::Shared;
use crate::{Error, Result};

/// The words that a kernel can see as `params`.
pub(super) const PARAMS_WINDOW: usize = 4096;

/// How much work a kernel is asked for.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Grid {
    pub groups: usize,
    /// An upper estimate for one group.
    pub flops: u64,
    /// The most turns that one thread makes of all its loops together.
    pub turns: usize,
}

impl Grid {
    /// For a kernel that mostly moves memory, with `threads` threads a group and few loops.
    pub fn light(groups: usize, threads: usize, turns: usize) -> Self {
        // Moving a quad takes about as long as this many operations.
        let flops = 256 * threads as u64 * turns.max(1) as u64;
        Self {
            groups,
            flops,
            turns,
        }
    }
}

#[derive(Debug)]
struct Dispatch {
    kernel: Arc<Kernel>,
    params_start: usize,
    groups: u32,
    flops: u64,
}

#[derive(Debug)]
pub(crate) struct Commands {
    dispatches: Vec<Dispatch>,
    words: Vec<u32>,
    flops: u64,
    alignment: usize,
    most_groups: u64,
    flops_per_submit: u64,
    loop_limit: usize,
}

impl Commands {
    pub fn new(kernels: &Kernels) -> Self {
        Self {
            dispatches: Vec::new(),
            words: Vec::new(),
            flops: 0,
            alignment: kernels.limits.min_uniform_buffer_offset_alignment as usize / 4,
            most_groups: kernels.limits.max_compute_workgroups_per_dimension.into(),
            flops_per_submit: kernels.flops_per_submit,
            loop_limit: kernels.loop_limit,
        }
    }

    pub fn dispatch(
        &mut self,
        kernel: &Arc<Kernel>,
        params: impl Shared,
        grid: Grid,
    ) -> Result<()> {
        self.dispatch_with(kernel, params, &[], grid)
    }

    /// Records a grid, in as many dispatches as the device's axis and the submit budget need.
    /// `tail` follows `params`, on a multiple of 16 bytes.
    pub fn dispatch_with(
        &mut self,
        kernel: &Arc<Kernel>,
        params: impl Shared,
        tail: &[u32],
        grid: Grid,
    ) -> Result<()> {
        if grid.turns > self.loop_limit {
            return Err(Error::Device(format!(
                "{}: this size needs {} loop turns, and this version of Mesa's software driver \
                 stops at {}; use Mesa 26 or later, a GPU, or the CPU",
                kernel.name, grid.turns, self.loop_limit
            )));
        }
        let affordable = self.flops_per_submit / grid.flops.max(1);
        let per_dispatch = affordable.clamp(1, self.most_groups) as usize;
        for first_group in (0..grid.groups).step_by(per_dispatch) {
            let params_start = self.align(self.alignment);
            self.words.extend([first_group as u32, 0, 0, 0]);
            self.words.extend(bytemuck::cast_slice::<_, u32>(&[params]));
            self.align(4);
            self.words.extend(tail);

            let groups = per_dispatch.min(grid.groups - first_group);
            let flops = groups as u64 * grid.flops;
            self.flops += flops;
            self.dispatches.push(Dispatch {
                kernel: kernel.clone(),
                params_start,
                groups: groups as u32,
                flops,
            });
        }
        Ok(())
    }

    fn align(&mut self, multiple: usize) -> usize {
        let len = self.words.len().next_multiple_of(multiple);
        self.words.resize(len, 0);
        len
    }

    pub fn words(&self) -> &[u32] {
        &self.words
    }

    pub fn len(&self) -> usize {
        self.dispatches.len()
    }

    /// Runs of dispatches, in order, that each fit in one submit.
    pub fn submits(&self) -> Vec<Range<usize>> {
        let mut submits: Vec<Range<usize>> = Vec::new();
        let mut flops = 0;
        for (index, dispatch) in self.dispatches.iter().enumerate() {
            flops += dispatch.flops;
            match submits.last_mut() {
                Some(last) if flops <= self.flops_per_submit => last.end += 1,
                _ => {
                    submits.push(index..index + 1);
                    flops = dispatch.flops;
                }
            }
        }
        submits
    }

    /// Encodes some dispatches as one pass. `feed` must hold [`Self::words`] when it runs.
    pub fn encode(&self, range: Range<usize>, feed: &Feed, encoder: &mut wgpu::CommandEncoder) {
        let mut pass = encoder.begin_compute_pass(&Default::default());
        self.encode_in(range, feed, &mut pass);
    }

    pub fn encode_in(&self, range: Range<usize>, feed: &Feed, pass: &mut wgpu::ComputePass) {
        for dispatch in &self.dispatches[range] {
            pass.set_pipeline(&dispatch.kernel.pipeline);
            pass.set_bind_group(0, &feed.params, &[4 * dispatch.params_start as u32]);
            pass.set_bind_group(1, &dispatch.kernel.buffers, &[]);
            if dispatch.kernel.has_table {
                pass.set_bind_group(2, &feed.table, &[]);
            }
            pass.dispatch_workgroups(dispatch.groups, 1, 1);
        }
    }
}

#[cfg(feature = "engine")]
impl Commands {
    pub const FULL_WORDS: usize = 1 << 18;

    /// Passes indices to later dispatches, and returns where they start in the shader's `table`.
    pub fn table(&mut self, entries: &[u32]) -> u32 {
        let start = self.words.len();
        self.words.extend(entries);
        start as u32
    }

    pub fn kernel_name(&self, dispatch: usize) -> &'static str {
        self.dispatches[dispatch].kernel.name
    }

    /// Whether enough has been recorded that the device should start on it.
    pub fn is_full(&self) -> bool {
        self.len() >= 512
            || self.words.len() >= Self::FULL_WORDS
            || self.flops >= self.flops_per_submit
    }

    pub fn clear(&mut self) {
        self.dispatches.clear();
        self.words.clear();
        self.flops = 0;
    }
}

/// The device's copy of [`Commands::words`].
#[derive(Debug)]
pub(crate) struct Feed {
    #[cfg_attr(
        not(feature = "engine"),
        expect(dead_code, reason = "only sessions refill it")
    )]
    pub buffer: wgpu::Buffer,
    params: wgpu::BindGroup,
    table: wgpu::BindGroup,
}

impl Feed {
    /// A feed that starts with `words`, and has room for `capacity`.
    pub fn new(kernels: &Kernels, words: &[u32], capacity: usize) -> Result<Self> {
        use wgpu::BufferUsages as Usage;
        use wgpu::util::DeviceExt;
        let device = &kernels.device;
        let mut contents = words.to_vec();
        contents.resize(capacity + PARAMS_WINDOW, 0);
        kernels.guarded("passing a step's indices to the device", || {
            let buffer = device.create_buffer_init(&wgpu::util::BufferInitDescriptor {
                label: Some("feed"),
                contents: bytemuck::cast_slice(&contents),
                usage: Usage::UNIFORM | Usage::STORAGE | Usage::COPY_DST,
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
                table: bind(&kernels.table_layout, contents.len()),
                buffer,
            }
        })
    }

    #[cfg(feature = "engine")]
    pub fn capacity(&self) -> usize {
        (self.buffer.size() / 4) as usize - PARAMS_WINDOW
    }
}
