//! Records steps and submits them many at a time.

use std::ops::Range;

use super::stopwatch::run_timed;
use super::{Binder, Gpu};
use crate::engine::profile::Probe;
use crate::engine::tensor::{Place, Step};
use crate::kernels::{Commands, Reading, Stream};
use crate::{Profiler, Result};

/// Submits that may be queued at once: enough to keep the device busy while the host records.
const IN_FLIGHT: usize = 3;

/// Records an op's dispatches for one step.
#[cfg(not(target_family = "wasm"))]
pub(crate) type Recorder = Box<dyn Fn(&Step, &mut Commands) -> Result<()> + Send>;
#[cfg(target_family = "wasm")]
pub(crate) type Recorder = Box<dyn Fn(&Step, &mut Commands) -> Result<()>>;

pub(crate) struct Executor {
    gpu: Gpu,
    binder: Binder,
    recorders: Vec<Recorder>,
    /// Recorded, and not yet submitted.
    commands: Commands,
    stream: Stream,
    submitted_dispatches: u64,
    probe: Option<Probe>,
    /// For a probe: the op of each recorded dispatch.
    recorded_ops: Vec<usize>,
}

/// A read that is under way.
pub(crate) struct Pending {
    reading: Reading,
    gpu: Gpu,
    profiler: Option<Profiler>,
}

impl Pending {
    pub async fn finish(self) -> Result<Vec<f32>> {
        let _waiting = self.profiler.as_ref().map(Profiler::waiting);
        let values = self.reading.finish().await;
        self.gpu.check_alive().and(values)
    }
}

impl Executor {
    /// `recorders` has one for each op.
    pub fn new(
        gpu: &Gpu,
        binder: Binder,
        recorders: Vec<Recorder>,
        probe: Option<Probe>,
    ) -> Result<Self> {
        Ok(Self {
            recorders,
            gpu: gpu.clone(),
            binder,
            commands: Commands::new(&gpu.kernels),
            stream: Stream::new(&gpu.kernels, &gpu.queue, 2 * Commands::FULL_WORDS)?,
            submitted_dispatches: 0,
            probe,
            recorded_ops: Vec::new(),
        })
    }

    /// Dispatches are shared only within a program, and a submit never parts them, so steps of one
    /// size need the same kernels.
    pub fn run(&mut self, ops: Range<usize>, step: &Step) -> Result<()> {
        self.commands.keeps_apart = self.probe.as_ref().is_some_and(Probe::times_kernels);
        for op in ops {
            self.recorders[op](step, &mut self.commands)?;
            self.note_op(op);
        }
        self.commands.close();
        if self.commands.is_full() {
            self.submit()?;
        }
        self.gpu.check_alive()
    }

    pub fn write(&mut self, place: Place, values: &[f32]) -> Result<()> {
        // A write lands before the next submit, so the steps that must not see it go first.
        self.submit()?;
        self.stream
            .write(&self.binder.at(place), values, &mut self.commands)?;
        self.commands.close();
        self.note_op(0);
        Ok(())
    }

    pub fn read(&mut self, place: Place) -> Result<Pending> {
        self.submit()?;
        let profiler = self.probe.as_ref().map(|it| it.profiler.clone());
        let _waiting = profiler.as_ref().map(Profiler::waiting);
        let reading = self.stream.read(&self.binder.at(place));
        Ok(Pending {
            reading: self.gpu.check_alive().and(reading)?,
            gpu: self.gpu.clone(),
            profiler,
        })
    }

    pub fn dispatches(&self) -> u64 {
        self.submitted_dispatches + self.commands.len() as u64
    }

    /// The size of its buffers besides those of the plan.
    pub fn working_bytes(&self) -> u64 {
        self.stream.feed.buffer.size() + self.binder.working_bytes()
    }

    /// For a probe: the dispatches since the last call count as this op's.
    fn note_op(&mut self, op: usize) {
        if self.probe.is_some() {
            self.recorded_ops.resize(self.commands.len(), op);
        }
    }

    fn submit(&mut self) -> Result<()> {
        if self.commands.len() == 0 {
            return Ok(());
        }
        let uploaded = self.stream.upload(&self.commands);
        self.gpu.check_alive().and(uploaded)?;
        match &self.probe {
            Some(probe) if probe.times_kernels() => {
                run_timed(&mut self.stream, &self.commands, probe, &self.recorded_ops)?;
            }
            _ => self.queue_commands()?,
        }
        let dispatches = self.commands.len() as u64;
        self.submitted_dispatches += dispatches;
        if let Some(probe) = &self.probe {
            probe.profiler.update(|it| it.dispatches += dispatches);
            self.recorded_ops.clear();
        }
        self.commands.clear();
        #[cfg(not(target_family = "wasm"))]
        self.gpu.tuner.iter().for_each(|it| it.take_turn(&self.gpu));
        Ok(())
    }

    fn queue_commands(&mut self) -> Result<()> {
        // A software driver's submit blocks until the last has run, which a probe would take for work.
        let device = &self.gpu.kernels.device;
        let is_software = || device.adapter_info().device_type == wgpu::DeviceType::Cpu;
        let most_in_flight = match self.probe.is_some() && is_software() {
            true => 0,
            false => IN_FLIGHT,
        };
        for dispatches in self.commands.submits() {
            let submitted = self.stream.submit(&self.commands, dispatches);
            self.gpu.check_alive().and(submitted)?;
            let _waiting = self.probe.as_ref().map(|it| it.profiler.waiting());
            self.stream.wait_for_all_but(most_in_flight)?;
        }
        Ok(())
    }
}
