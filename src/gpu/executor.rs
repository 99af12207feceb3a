//! Binds every op once, then records steps and submits them many at a time.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use super::Gpu;
use super::stopwatch::run_timed;
use crate::Result;
use crate::graph::{Count, Place, Plan, Probe, Step, Tensor};
use crate::kernels::{Commands, Feed, Kernel, Kernels, Region, Shader};
use crate::ops::Op;

/// Submits that may be queued at once: enough to keep the device busy while the host records.
const IN_FLIGHT: usize = 3;
const SUBMITTING: &str = "submitting to the GPU";

/// Records an op's dispatches for one step.
#[cfg(not(target_family = "wasm"))]
pub(crate) type Recorder = Box<dyn Fn(&Step, &mut Commands) -> Result<()> + Send>;
#[cfg(target_family = "wasm")]
pub(crate) type Recorder = Box<dyn Fn(&Step, &mut Commands) -> Result<()>>;

/// What an op binds its kernels with.
pub(crate) struct Binder {
    pub kernels: Kernels,
    plan: Plan,
    buffers: Vec<Region>,
    /// From the smallest to the largest.
    scratch: Vec<Region>,
}

impl Binder {
    pub fn region(&self, tensor: Tensor) -> Region {
        let columns = tensor.shape.columns;
        let aligned = columns.count == Count::One && columns.times.is_multiple_of(4);
        self.at(self.plan.place(tensor)).in_quads_if(aligned)
    }

    pub fn optional(&self, tensor: Option<Tensor>) -> Option<Region> {
        tensor.map(|tensor| self.region(tensor))
    }

    pub fn bind(&self, shader: Shader) -> Result<Arc<Kernel>> {
        self.kernels.bind(shader)
    }

    /// At least `len` elements, which hold nothing from one op to the next.
    pub fn scratch(&mut self, len: usize) -> Result<Region> {
        if self.scratch.last().is_none_or(|largest| largest.len < len) {
            self.scratch.push(self.kernels.allocate(len)?);
        }
        Ok(self.scratch[self.scratch.len() - 1].clone())
    }

    fn at(&self, Place { buffer, start, len }: Place) -> Region {
        let whole = self.buffers[buffer].clone();
        Region {
            start,
            len,
            ..whole
        }
    }
}

pub(crate) struct Executor {
    gpu: Gpu,
    binder: Binder,
    recorders: Vec<Recorder>,
    /// Recorded, and not yet submitted.
    commands: Commands,
    feed: Feed,
    in_flight: VecDeque<wgpu::SubmissionIndex>,
    submitted_dispatches: u64,
    probe: Option<Probe>,
    /// For a probe: the op of each recorded dispatch.
    recorded_ops: Vec<usize>,
}

impl Executor {
    pub fn new(gpu: &Gpu, plan: &Plan, ops: &[Box<dyn Op>], probe: Option<Probe>) -> Result<Self> {
        let kernels = &gpu.kernels;
        let buffers = plan.buffers.iter().map(|len| kernels.allocate(*len));
        let mut binder = Binder {
            kernels: kernels.clone(),
            plan: plan.clone(),
            buffers: buffers.collect::<Result<_>>()?,
            scratch: Vec::new(),
        };
        Ok(Self {
            recorders: ops
                .iter()
                .map(|op| op.gpu(&mut binder))
                .collect::<Result<_>>()?,
            gpu: gpu.clone(),
            binder,
            commands: Commands::new(kernels),
            feed: Feed::new(kernels, &[], 2 * Commands::FULL_WORDS)?,
            in_flight: VecDeque::new(),
            submitted_dispatches: 0,
            probe,
            recorded_ops: Vec::new(),
        })
    }

    pub fn run(&mut self, ops: Range<usize>, step: &Step) -> Result<()> {
        for op in ops {
            self.recorders[op](step, &mut self.commands)?;
            if self.probe.is_some() {
                self.recorded_ops.resize(self.commands.len(), op);
            }
            if self.commands.is_full() {
                self.submit()?;
            }
        }
        self.gpu.check_alive()
    }

    pub fn write(&mut self, place: Place, values: &[f32]) -> Result<()> {
        // A write lands before the next submit, so the steps that must not see it go first.
        self.submit()?;
        let region = self.binder.at(place);
        self.gpu.kernels.guarded("writing to the GPU", || {
            let bytes = bytemuck::cast_slice(values);
            self.gpu
                .queue
                .write_buffer(&region.buffer, 4 * region.start as u64, bytes);
        })
    }

    pub async fn read(&mut self, place: Place) -> Result<Vec<f32>> {
        self.submit()?;
        let _waiting = self.probe.as_ref().map(Probe::waiting);
        let values = self
            .gpu
            .kernels
            .read(&self.gpu.queue, &self.binder.at(place))
            .await;
        self.gpu.check_alive().and(values)
    }

    pub fn dispatches(&self) -> u64 {
        self.submitted_dispatches + self.commands.len() as u64
    }

    /// The size of its buffers besides those of the plan.
    pub fn working_bytes(&self) -> u64 {
        let scratch = self
            .binder
            .scratch
            .iter()
            .map(|region| region.buffer.size());
        self.feed.buffer.size() + scratch.sum::<u64>()
    }

    fn submit(&mut self) -> Result<()> {
        let (kernels, words) = (&self.gpu.kernels, self.commands.words());
        if self.commands.len() == 0 {
            return Ok(());
        }
        if words.len() > self.feed.capacity() {
            self.feed = Feed::new(kernels, &[], words.len() + Commands::FULL_WORDS)?;
        }
        let queue = &self.gpu.queue;
        kernels.guarded(SUBMITTING, || {
            queue.write_buffer(&self.feed.buffer, 0, bytemuck::cast_slice(words));
        })?;
        match &self.probe {
            Some(probe) if probe.times_kernels() => run_timed(
                &self.gpu,
                &self.commands,
                &self.feed,
                probe,
                &self.recorded_ops,
            )?,
            _ => self.queue_commands()?,
        }
        let dispatches = self.commands.len() as u64;
        self.submitted_dispatches += dispatches;
        if let Some(probe) = &self.probe {
            probe.profiler.update(|it| it.dispatches += dispatches);
            self.recorded_ops.clear();
        }
        self.commands.clear();
        Ok(())
    }

    fn queue_commands(&mut self) -> Result<()> {
        let (kernels, queue) = (&self.gpu.kernels, &self.gpu.queue);
        let device = &kernels.device;
        // A software driver's submit blocks until the last has run, which a probe would take for work.
        let is_software = || device.adapter_info().device_type == wgpu::DeviceType::Cpu;
        let most_in_flight = if self.probe.is_some() && is_software() {
            0
        } else {
            IN_FLIGHT
        };
        for dispatches in self.commands.submits() {
            let submitted = kernels.guarded(SUBMITTING, || {
                let mut encoder = device.create_command_encoder(&Default::default());
                self.commands.encode(dispatches, &self.feed, &mut encoder);
                queue.submit([encoder.finish()])
            });
            self.in_flight
                .extend(self.gpu.check_alive().and(submitted)?);
            if self.in_flight.len() > most_in_flight {
                let _waiting = self.probe.as_ref().map(Probe::waiting);
                kernels.wait(self.in_flight.pop_front())?;
            }
        }
        Ok(())
    }
}
