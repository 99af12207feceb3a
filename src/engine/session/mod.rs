//! A graph made ready on a device, and the three programs that it can run.

mod backward;
mod executor;
mod flow;
mod inputs;
mod interrupt;
mod own_loss;
mod packing;
mod readback;
mod sentinel;
mod tables;

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

pub use flow::{Operand, Operation, Origin};
pub use own_loss::Pass;
pub use readback::Metrics;

use crate::engine::graph::{Control, Graph, Storage};
use crate::engine::tensor::{AdamW, Batch, Plan, Sizes, Step, Table, Targets, Tensor, Weights};
use crate::error::ensure;
use crate::seed::derive_seed;
use crate::{Device, Precision, Result};
use executor::Executor;

/// A [`Graph`] with its buffers and kernels on a [`Device`].
///
/// Running a step allocates no buffer and reads nothing back. On a GPU it is only queued, and the
/// `async` methods wait for it; a kernel is compiled when the first step needs it. Many steps share a
/// submit, unless they bring [values](Batch::values). The same graph, seed and batches give the same
/// bits on one device.
pub struct Session {
    graph: Graph,
    plan: Plan,
    executor: Executor,
    interrupt: Arc<AtomicBool>,
    /// The ops up to here are the forward, those up to `backward_end` the gradients, and those up to
    /// `update_end` the update. The rest belong to the tables.
    forward_end: usize,
    backward_end: usize,
    update_end: usize,
    watched: HashMap<usize, Tensor>,
    tables: Vec<Table>,
    scales_loss: bool,
    /// Those of the last batch.
    sizes: Sizes,
    /// Whether the last program was the backward, so that watched gradients are still its own.
    has_gradients: bool,
    /// Whether a backward has added to the parameters' gradients since the last update.
    awaits_update: bool,
    /// The training steps that have drawn dropout masks.
    backwards: u32,
    /// By input tensor: how many values it was last given.
    given: HashMap<usize, usize>,
    /// For each loss, the rows that it has scored since the metrics were last taken.
    scored: Vec<usize>,
}

/// What a [`Session`] takes of its device.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Footprint {
    /// The size of all its buffers.
    pub bytes: u64,
    /// The dispatches so far. On the CPU there are none.
    pub dispatches: u64,
}

impl Session {
    /// Prepares a graph, with new random parameters.
    ///
    /// It can be trained if it has a [loss](Graph::cross_entropy) or an
    /// [upstream gradient](Graph::upstream). Without either it only predicts, in less memory.
    pub fn new(device: &Device, graph: Graph) -> Result<Self> {
        Self::start(device, graph, None, None)
    }

    /// Prepares a graph with these parameters, which must be exactly those that it has.
    pub fn with_weights(device: &Device, graph: Graph, weights: Weights) -> Result<Self> {
        Self::start(device, graph, Some(weights), None)
    }

    /// `guard` is that of [`Plan::new`].
    pub(crate) fn start(
        device: &Device,
        mut graph: Graph,
        mut weights: Option<Weights>,
        guard: Option<usize>,
    ) -> Result<Self> {
        graph.check_sizes(device)?;
        graph.settle_rates()?;
        if device.gpu().is_none() {
            graph.take_shortcuts();
        }
        let trains = !graph.seeds.is_empty();
        let forward_end = graph.ops.len();
        let scales_loss = device.precision() == Precision::F16;
        if scales_loss {
            graph.scale_upstreams()?;
        }
        let watched = graph.differentiate()?;
        let backward_end = graph.ops.len();
        // On a GPU a dispatch costs more than a small parameter's update. The CPU can write only
        // one tensor of a buffer at a time, and gains nothing from joining them.
        let (longest, alignment) = match device.gpu() {
            Some(gpu) => (device.longest_tensor(), gpu.kernels.binding_alignment()),
            None => (0, 1),
        };
        let (mut groups, tables) = graph.group_parameters(longest, alignment);
        for group in &groups {
            let needed = [
                group.weights,
                group.gradient,
                group.moments[0],
                group.moments[1],
            ];
            let needed = &needed[..if trains && group.rate.is_some() { 4 } else { 1 }];
            needed.iter().try_for_each(|flat| graph.keep(*flat))?;
        }
        groups.retain(|group| trains && group.rate.is_some());
        if !groups.is_empty() {
            graph.update(&groups, scales_loss, alignment)?;
        }
        let update_end = graph.ops.len();
        let tables = graph.tables(&groups, &tables)?;

        let plan = Plan::new(&graph, guard, device.gpu().is_some());
        let mut session = Self {
            executor: Executor::new(device, &plan, &graph)?,
            interrupt: device.interrupt.clone(),
            tables,
            scored: vec![0; graph.totals.len()],
            graph,
            plan,
            forward_end,
            backward_end,
            update_end,
            watched,
            scales_loss,
            sizes: Sizes::default(),
            has_gradients: false,
            awaits_update: false,
            backwards: 0,
            given: HashMap::new(),
        };

        for (tensor, values) in std::mem::take(&mut session.graph.constants) {
            session.write(tensor, &values)?;
        }
        // A caller's gradient may have any size, so its scale works its way up.
        let control = match scales_loss && session.graph.inputs.upstreams.is_empty() {
            true => Control::new(Control::LARGEST_LOSS_SCALE),
            false => Control::new(1.0),
        };
        session.write(session.graph.control, bytemuck::cast_slice(&[control]))?;
        for index in 0..session.graph.parameters.len() {
            let parameter = &session.graph.parameters[index];
            let values = match &mut weights {
                Some(weights) => parameter.take_from(weights, "")?,
                None => parameter.first_values(session.graph.seed),
            };
            session.write(parameter.tensor, &values)?;
        }
        check_all_taken(&weights.unwrap_or_default())?;
        Ok(session)
    }

    /// Computes the outputs, without dropout. A batch with labels also counts in the
    /// [metrics](Self::take_metrics).
    pub fn forward(&mut self, batch: &Batch) -> Result<()> {
        let step = Step::new(&self.graph.inputs, batch, None)?;
        self.run(&step, false)
    }

    /// Computes the outputs with dropout, and adds the batch's gradients to those of the parameters.
    ///
    /// The batch must bring any [upstream gradients](Graph::upstream), before the outputs are known. In
    /// a graph with dropout they could not be those of these outputs, so it is refused: use
    /// [`Self::training_forward`].
    pub fn backward(&mut self, batch: &Batch) -> Result<()> {
        ensure!(
            self.graph.inputs.upstreams.is_empty() || !self.graph.has_dropout(),
            "backward: the graph has dropout, so the gradient of your own loss must come from the \
             outputs of this very step; use `Session::training_forward`, and then `Pass::backward`"
        );
        self.backward_of_fixed_upstreams(batch)
    }

    /// [`Self::backward`], also under dropout, for upstream gradients that do not depend on the outputs:
    /// those of a weighted sum of them.
    pub fn backward_of_fixed_upstreams(&mut self, batch: &Batch) -> Result<()> {
        let step = self.training_step(batch)?;
        self.run(&step, true)
    }

    /// Applies the gradients to the parameters, and clears them. A backward must have come first.
    ///
    /// A gradient that is not finite changes nothing. In f16 the loss scale is then halved; in f32,
    /// or once the scale is down to 1, all later updates are skipped too, and reading the metrics
    /// or the weights gives [`Error::Diverged`](crate::Error::Diverged).
    pub fn update(&mut self, optimiser: &AdamW) -> Result<()> {
        optimiser.check()?;
        let ops = self.backward_end..self.update_end;
        self.check_trains()?;
        ensure!(!ops.is_empty(), "the graph has no parameters to update");
        ensure!(
            self.awaits_update,
            "update: there are no gradients, since no backward has run after the last update"
        );
        self.tables.iter_mut().for_each(Table::list_rows);
        let no_batch = Batch::default();
        let step = Step {
            optimiser: *optimiser,
            tables: &self.tables,
            ..Step::unchecked(&no_batch)
        };
        self.executor.run(&self.graph.ops, ops, &step)?;
        (self.has_gradients, self.awaits_update) = (false, false);
        self.owe_decay(optimiser)
    }

    /// One step of training: [`Self::backward`], then [`Self::update`].
    pub fn train(&mut self, batch: &Batch, optimiser: &AdamW) -> Result<()> {
        optimiser.check()?;
        self.backward(batch)?;
        self.update(optimiser)
    }

    /// The memory and the dispatches that it has used.
    pub fn footprint(&self) -> Footprint {
        let planned: u64 = self.plan.buffers.iter().map(|len| 4 * *len as u64).sum();
        let gpu = self.executor.gpu();
        Footprint {
            bytes: planned + gpu.map_or(0, |gpu| gpu.working_bytes()),
            dispatches: gpu.map_or(0, |gpu| gpu.dispatches()),
        }
    }

    fn training_step<'a>(&self, batch: &'a Batch) -> Result<Step<'a>> {
        self.check_trains()?;
        let seed = derive_seed(self.graph.seed, self.backwards.into());
        Step::new(&self.graph.inputs, batch, Some(seed))
    }

    /// Runs the forward, and `with_backward` goes on through that.
    fn run(&mut self, step: &Step, with_backward: bool) -> Result<()> {
        let end = |whole| {
            if whole {
                self.backward_end
            } else {
                self.forward_end
            }
        };
        let (checked, ops) = (0..end(step.is_training()), 0..end(with_backward));
        let inputs = self.checked_inputs(step, with_backward)?;
        (self.graph.ops[checked].iter()).try_for_each(|op| op.check(step))?;
        self.has_gradients = false;
        match with_backward {
            true => self.look_up_rows(step)?,
            // Rows have no gradient until a backward has run.
            false => self.look_up_rows(&Step::unchecked(step.batch))?,
        }
        (inputs.into_iter()).try_for_each(|(input, values)| self.give(input, values))?;
        self.awaits_update |= with_backward;
        self.run_until_interrupted(ops, step)?;
        self.has_gradients = with_backward;
        self.backwards = self.backwards.wrapping_add(step.is_training().into());
        self.sizes.clone_from(&step.sizes);
        for (loss, totals) in self.graph.totals.iter().enumerate() {
            if step.has(Targets(loss)) {
                self.scored[loss] += step.scored(Targets(loss), totals.shape.rows);
            }
        }
        Ok(())
    }

    fn write(&mut self, tensor: Tensor, values: &[f32]) -> Result<()> {
        self.executor.write(self.plan.place(tensor), values)
    }

    fn check_trains(&self) -> Result<()> {
        ensure!(
            !self.graph.seeds.is_empty(),
            "the graph has no gradients; give it a loss with `Graph::cross_entropy`, or use `Graph::upstream`"
        );
        Ok(())
    }
}

impl std::fmt::Debug for Session {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_tuple("Session").field(&self.graph).finish()
    }
}

impl Graph {
    fn check_sizes(&self, device: &Device) -> Result<()> {
        for (id, slot) in self.slots.iter().enumerate() {
            let (shape, len) = (slot.shape, slot.shape.capacity());
            let name = || match self.parameters.iter().find(|it| it.tensor.id == id) {
                Some(parameter) => format!("`{}`", parameter.spec.parts[0].0),
                None if slot.storage == Storage::Transient => "an activation".into(),
                None => "an input".into(),
            };
            ensure!(
                len > 0,
                "{} of shape {shape} has no room for any element",
                name()
            );
            device.check_fits(len, || format!("{} of shape {shape}", name()))?;
        }
        Ok(())
    }
}

fn check_all_taken(weights: &Weights) -> Result<()> {
    let left: Vec<_> = weights.keys().take(5).collect();
    ensure!(
        left.is_empty(),
        "the model has no use for the tensors {left:?}"
    );
    Ok(())
}
