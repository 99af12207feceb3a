//! The two back ends behind one interface.

use std::ops::Range;

use super::{Place, Plan, Probe, Step};
use crate::ops::Op;
use crate::{Device, Result, cpu, gpu};

pub(super) enum Executor {
    Cpu(cpu::Executor, Option<Probe>),
    Gpu(Box<gpu::Executor>),
}

impl Executor {
    pub fn new(device: &Device, plan: &Plan, ops: &[Box<dyn Op>]) -> Result<Self> {
        let probe = device.profiler.as_ref().map(|it| Probe::new(it, ops));
        Ok(match device.gpu() {
            None => Self::Cpu(cpu::Executor::new(plan)?, probe),
            Some(gpu) => Self::Gpu(Box::new(gpu::Executor::new(gpu, plan, ops, probe)?)),
        })
    }

    /// Runs some of the ops that it was made for. A GPU may only queue them.
    pub fn run(&mut self, ops: &[Box<dyn Op>], range: Range<usize>, step: &Step) -> Result<()> {
        match self {
            Self::Cpu(cpu, None) => cpu.run(&ops[range], step, |_| ()),
            Self::Cpu(cpu, Some(probe)) => probe.run_on_cpu(cpu, ops, range, step),
            Self::Gpu(gpu) => gpu.run(range, step)?,
        }
        Ok(())
    }

    /// Overwrites the start of a place.
    pub fn write(&mut self, place: Place, values: &[f32]) -> Result<()> {
        match self {
            Self::Cpu(cpu, _) => cpu.elements(place)[..values.len()].copy_from_slice(values),
            Self::Gpu(gpu) => gpu.write(place, values)?,
        }
        Ok(())
    }

    pub async fn read(&mut self, place: Place) -> Result<Vec<f32>> {
        self.start_reading(place)?.finish().await
    }

    pub fn start_reading(&mut self, place: Place) -> Result<Pending> {
        Ok(match self {
            Self::Cpu(cpu, _) => Pending::Cpu(cpu.elements(place).to_vec()),
            Self::Gpu(gpu) => Pending::Gpu(Box::new(gpu.read(place)?)),
        })
    }

    pub fn gpu(&self) -> Option<&gpu::Executor> {
        match self {
            Self::Cpu(..) => None,
            Self::Gpu(gpu) => Some(gpu),
        }
    }
}

/// Values that may still be on their way from a GPU.
pub(crate) enum Pending {
    Cpu(Vec<f32>),
    Gpu(Box<gpu::Pending>),
}

impl Pending {
    pub async fn finish(self) -> Result<Vec<f32>> {
        match self {
            Self::Cpu(values) => Ok(values),
            Self::Gpu(pending) => pending.finish().await,
        }
    }
}
