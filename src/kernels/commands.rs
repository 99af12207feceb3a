//! Work recorded as plain data: a list of dispatches, and the words that they read.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use super::{Feed, Kernel, Kernels, Shared};
use crate::{Error, Result};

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
    /// In the words: those of each of its shaders, one after another.
    params: Range<usize>,
    groups: u32,
    flops: u64,
}

/// Two kernels, which are kept alive so that their addresses stay theirs, and the one that is both.
#[derive(Debug)]
struct Join {
    _parts: [Arc<Kernel>; 2],
    both: Option<Arc<Kernel>>,
}

#[derive(Debug)]
pub(crate) struct Commands {
    dispatches: Vec<Dispatch>,
    words: Vec<u32>,
    flops: u64,
    /// Whether the next grid may become a part of the last dispatch.
    is_open: bool,
    /// For every pair that has stood side by side, by its addresses.
    joins: HashMap<[usize; 2], Join>,
    /// Whether every grid gets a dispatch of its own, so that it can be timed.
    pub keeps_apart: bool,
    limits: wgpu::Limits,
    flops_per_submit: u64,
    loop_limit: usize,
}

impl Commands {
    pub fn new(kernels: &Kernels) -> Self {
        Self {
            dispatches: Vec::new(),
            words: Vec::new(),
            flops: 0,
            is_open: false,
            joins: HashMap::new(),
            keeps_apart: false,
            limits: kernels.limits.clone(),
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

    /// Records a grid, in as many dispatches as the device's axis and the submit budget need. If it is
    /// independent of the last one, it shares that one's dispatch: a small grid's time is mostly the
    /// wait for the one before it to drain.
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
                kernel.name(),
                grid.turns,
                self.loop_limit
            )));
        }
        let affordable = self.flops_per_submit / grid.flops.max(1);
        let most_groups = self.limits.max_compute_workgroups_per_dimension;
        let per_dispatch = affordable.clamp(1, most_groups.into()) as usize;
        let may_join = grid.groups <= per_dispatch && tail.is_empty() && !self.keeps_apart;
        for first_group in (0..grid.groups).step_by(per_dispatch) {
            let groups = per_dispatch.min(grid.groups - first_group) as u32;
            let start = self.align(self.limits.min_uniform_buffer_offset_alignment as usize / 4);
            let mut dispatch = Dispatch {
                kernel: kernel.clone(),
                params: start..start,
                groups,
                flops: u64::from(groups) * grid.flops,
            };
            self.flops += dispatch.flops;
            if may_join && let Some((last, both)) = self.take_partner(&dispatch) {
                self.words.extend_from_within(last.params);
                dispatch.kernel = both;
                dispatch.groups += last.groups;
                dispatch.flops += last.flops;
            }
            // The `Header` of `shaders/lib/module.wgsl`.
            (self.words).extend([first_group as u32, groups, f32::NAN.to_bits(), 0]);
            self.words.extend(bytemuck::cast_slice::<_, u32>(&[params]));
            dispatch.params.end = self.align(4);
            self.words.extend(tail);
            self.dispatches.push(dispatch);
            self.is_open = may_join;
        }
        Ok(())
    }

    /// Removes the last dispatch if `next` can join it, and gives it with the kernel for both.
    fn take_partner(&mut self, next: &Dispatch) -> Option<(Dispatch, Arc<Kernel>)> {
        let last = self.dispatches.last().filter(|last| {
            self.is_open
                && last.groups + next.groups <= self.limits.max_compute_workgroups_per_dimension
                && last.flops + next.flops <= self.flops_per_submit
        })?;
        let pair = [&last.kernel, &next.kernel];
        let addresses = pair.map(|it| Arc::as_ptr(it).addr());
        let join = self.joins.entry(addresses).or_insert_with(|| {
            let both = pair[0].module.join(&pair[1].module, &self.limits);
            Join {
                _parts: pair.map(Arc::clone),
                both: both.map(Kernel::of),
            }
        });
        let both = join.both.clone()?;
        Some((self.dispatches.pop()?, both))
    }

    fn align(&mut self, multiple: usize) -> usize {
        let len = self.words.len().next_multiple_of(multiple);
        self.words.resize(len, 0);
        len
    }

    /// Lets nothing join the last dispatch.
    pub fn close(&mut self) {
        self.is_open = false;
    }

    pub fn clear(&mut self) {
        self.dispatches.clear();
        self.words.clear();
        (self.flops, self.is_open) = (0, false);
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

    pub fn compile(&self, kernels: &Kernels) -> Result<()> {
        kernels.compile(self.dispatches.iter().map(|it| &*it.kernel))
    }

    /// Encodes some [compiled](Self::compile) dispatches as one pass. `feed` must hold [`Self::words`] when it runs.
    pub fn encode(&self, range: Range<usize>, feed: &Feed, encoder: &mut wgpu::CommandEncoder) {
        let mut pass = encoder.begin_compute_pass(&Default::default());
        self.encode_in(range, feed, &mut pass);
    }

    pub fn encode_in(&self, range: Range<usize>, feed: &Feed, pass: &mut wgpu::ComputePass) {
        for dispatch in &self.dispatches[range] {
            let (pipeline, buffers) = dispatch
                .kernel
                .compiled
                .get()
                .expect("it is compiled first");
            pass.set_pipeline(pipeline);
            pass.set_bind_group(0, &feed.params, &[4 * dispatch.params.start as u32]);
            pass.set_bind_group(1, buffers, &[]);
            if dispatch.kernel.module.has_table() {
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
        self.dispatches[dispatch].kernel.name()
    }

    /// Whether enough has been recorded that the device should start on it.
    pub fn is_full(&self) -> bool {
        self.len() >= 512
            || self.words.len() >= Self::FULL_WORDS
            || self.flops >= self.flops_per_submit
    }
}
