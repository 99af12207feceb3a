//! A training step in two halves, between which the caller computes a loss.

use std::mem::offset_of;

use super::Session;
use crate::Result;
use crate::engine::graph::{Control, Graph};
use crate::engine::ops::custom::{Function, Op};
use crate::engine::tensor::{Batch, Step, Tensor};
use crate::error::ensure;

/// A [training forward](Session::training_forward) that waits for its backward.
///
/// It borrows the session, so no prediction or update can come between the two and overwrite what the
/// backward needs:
///
/// ```compile_fail,E0499
/// # fn step(session: &mut wgpu_attn::Session, batch: &wgpu_attn::Batch) -> wgpu_attn::Result<()> {
/// let pass = session.training_forward(batch)?;
/// session.forward(batch)?;
/// pass.backward(&[])
/// # }
/// ```
#[must_use = "no gradient is computed until `Pass::backward`"]
pub struct Pass<'a> {
    session: &'a mut Session,
    step: Step<'a>,
}

impl Session {
    /// The first half of a training step with a [loss of your own](Graph::upstream): it computes the
    /// outputs, with dropout. Read them from the [`Pass`], and give it their gradients.
    ///
    /// Built-in losses take their labels from the batch, and count in the metrics now. A pass that is
    /// dropped adds no gradient, and the next one has new masks.
    ///
    /// ```
    /// # use wgpu_attn::{AdamW, Batch, Device, FutureExt, Graph, Init, Session};
    /// let mut graph = Graph::new(1, 0);
    /// let w = graph.parameter("w", &[8], Init::Constant(0.0))?;
    /// let y = graph.dropout(w, 0.5)?;
    /// let d_y = graph.upstream(y)?;
    /// let (mut session, batch) = (Session::new(&Device::cpu(), graph)?, Batch::new(1));
    ///
    /// // The loss is Σ (y - 1)².
    /// let mut pass = session.training_forward(&batch)?;
    /// let found = pass.read(y).block_on()?;
    /// let gradient: Vec<f32> = found.iter().map(|y| 2.0 * (y - 1.0)).collect();
    /// pass.backward(&[(d_y, &gradient)])?;
    /// session.update(&AdamW::new(0.01))?;
    /// # Ok::<(), wgpu_attn::Error>(())
    /// ```
    pub fn training_forward<'a>(&'a mut self, batch: &'a Batch) -> Result<Pass<'a>> {
        let step = self.training_step(batch)?;
        self.run(&step, false)?;
        Ok(Pass {
            session: self,
            step,
        })
    }
}

impl Pass<'_> {
    /// The values that a [kept](Graph::keep) tensor has in this forward, row by row.
    pub async fn read(&mut self, tensor: Tensor) -> Result<Vec<f32>> {
        self.session.read(tensor).await
    }

    /// Adds the step's gradients to those of the parameters, through the forward's activations and
    /// masks. `gradients` has the values of each of the graph's [upstream inputs](Graph::upstream).
    pub fn backward(self, gradients: &[(Tensor, &[f32])]) -> Result<()> {
        let Self { session, step } = self;
        let upstreams = &session.graph.inputs.upstreams;
        for (tensor, values) in gradients {
            ensure!(
                upstreams.contains(tensor),
                "backward: {tensor} is not a tensor that `Graph::upstream` returned"
            );
            let (given, needed) = (values.len(), step.sizes.len(tensor.shape));
            ensure!(
                given == needed,
                "backward: the gradient {tensor} has {given} values, and needs {needed}"
            );
        }
        for upstream in upstreams {
            let count = gradients.iter().filter(|(it, _)| it == upstream).count();
            ensure!(
                count == 1,
                "backward: the upstream input {upstream} needs one gradient, but has {count}"
            );
        }
        session.look_up_rows(&step)?;
        (gradients.iter()).try_for_each(|(tensor, values)| session.give(*tensor, values))?;
        session.awaits_update = true;
        session.run_until_interrupted(session.forward_end..session.backward_end, &step)?;
        session.has_gradients = true;
        Ok(())
    }
}

impl std::fmt::Debug for Pass<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_tuple("Pass").field(&self.session).finish()
    }
}

impl Graph {
    /// Has the backward start from the caller's gradients times the loss scale, as it does from those
    /// of the built-in losses. Without anything to update, the scale stays 1.
    pub(super) fn scale_upstreams(&mut self) -> Result<()> {
        const AT: usize = offset_of!(Control, loss_scale) / 4;
        let wgsl = format!(
            "fn element(row: u32, column: u32) -> f32 {{ return given(row, column) * control(0u, {AT}u); }}"
        );
        let product = Function::by_element(
            ["given", "control"],
            wgsl,
            |[given, control], row, column| given.at(row, column) * control.at(0, AT),
        );
        let scale = Op::new("loss_scale", product);
        let learns = self.parameters.iter().any(|it| it.rate.is_some());
        for index in 0..self.seeds.len() {
            let given = self.seeds[index].1;
            if learns && self.inputs.upstreams.contains(&given) {
                self.seeds[index].1 = scale.apply(self, &[given, self.control])?;
            }
        }
        Ok(())
    }
}
