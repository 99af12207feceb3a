//! The two back ends behind one interface.

use std::ops::Range;
use std::time::Instant;

use crate::engine::graph::{Graph, Op};
use crate::engine::profile::Probe;
use crate::engine::tensor::{Place, Plan, Step};
use crate::engine::{cpu, gpu};
use crate::{Device, Result};

pub(super) enum Executor {
    Cpu(cpu::Executor, Option<Probe>),
    Gpu(Box<gpu::Executor>),
}

impl Executor {
    pub fn new(device: &Device, plan: &Plan, graph: &Graph) -> Result<Self> {
        let ops = &graph.ops;
        // Further inputs are biases, residuals and saved values.
        let shapes = ops.iter().map(|op| {
            Vec::from_iter(op.inputs().iter().take(2).map(|it| it.to_string())).join(" ")
        });
        let probe = device
            .profiler
            .as_ref()
            .map(|it| Probe::new(it, shapes.collect()));
        let Some(gpu) = device.gpu() else {
            let cpu = cpu::Executor::new(plan, &graph.fixed_weights(plan), graph.is_int8)?;
            return Ok(Self::Cpu(cpu, probe));
        };
        let uses = Vec::from_iter(ops.iter().map(|op| gpu::Uses {
            inputs: op.inputs(),
            outputs: op.outputs(),
            factors: op.factors(),
            moves_quads: op.moves_quads(),
        }));
        let mut binder = gpu::Binder::new(&gpu.kernels, plan, &uses)?;
        let recorders = ops
            .iter()
            .map(|op| op.gpu(&mut binder))
            .collect::<Result<_>>()?;
        let executor = gpu::Executor::new(gpu, binder, recorders, probe)?;
        Ok(Self::Gpu(Box::new(executor)))
    }

    /// Runs some of the ops that it was made for. A GPU may only queue them.
    pub fn run(&mut self, ops: &[Box<dyn Op>], range: Range<usize>, step: &Step) -> Result<()> {
        self.run_while(|| true, ops, range, step)
    }

    /// Like [`Self::run`], but the CPU asks before each op whether to go on.
    pub fn run_while(
        &mut self,
        goes_on: impl Fn() -> bool + Sync,
        ops: &[Box<dyn Op>],
        range: Range<usize>,
        step: &Step,
    ) -> Result<()> {
        let (cpu, probe) = match self {
            Self::Cpu(cpu, probe) => (cpu, probe.as_ref()),
            Self::Gpu(gpu) => return gpu.run(range, step),
        };
        let _waiting = probe.map(|it| it.profiler.waiting());
        let timer = probe.filter(|it| it.times_kernels());
        cpu.run(|cpu| {
            for (index, op) in range.clone().zip(&ops[range]).take_while(|_| goes_on()) {
                let timing = timer.map(|probe| (probe, Instant::now()));
                cpu.lend(op.outputs(), step, |frame| op.cpu(frame));
                if let Some((probe, start)) = timing {
                    probe.count(op.name(), index, start.elapsed());
                }
            }
        });
        Ok(())
    }

    /// Overwrites the start of a place.
    pub fn write(&mut self, place: Place, values: &[f32]) -> Result<()> {
        match self {
            Self::Cpu(cpu, _) => cpu.write(place, values),
            Self::Gpu(gpu) => gpu.write(place, values)?,
        }
        Ok(())
    }

    pub async fn read(&mut self, place: Place) -> Result<Vec<f32>> {
        self.start_reading(place)?.finish().await
    }

    pub fn start_reading(&mut self, place: Place) -> Result<Pending> {
        Ok(match self {
            Self::Cpu(cpu, _) => Pending::Cpu(cpu.read(place)),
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
