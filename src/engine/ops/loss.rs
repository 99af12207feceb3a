//! What all losses share. Each is one op that adds to the metrics, and writes the gradient that the
//! backward starts from.

use super::grids::Lanes;
use crate::Result;
use crate::engine::cpu::Frame;
use crate::engine::gpu::Binder;
use crate::engine::graph::Control;
use crate::engine::graph::Graph;
use crate::engine::tensor::{Shape, Step, Targets, Tensor};
use crate::error::ensure;
use crate::kernels::{Shader, Shared};

/// The tensors of one loss.
#[derive(Clone, Copy)]
pub(super) struct Loss {
    /// `[rows, width]`
    pub logits: Tensor,
    pub targets: Targets,
    control: Tensor,
    pub d_logits: Tensor,
    /// `[rows, 2]`: the loss and the hits, added to at every step.
    pub totals: Tensor,
}

impl Loss {
    /// It keeps the logits.
    pub fn new(graph: &mut Graph, name: &str, logits: Tensor) -> Result<Self> {
        ensure!(
            logits.is_matrix(),
            "{name}: the logits must be [rows, classes], but they are {logits}"
        );
        graph.keep(logits)?;
        let loss = Self {
            logits,
            targets: Targets(graph.totals.len()),
            control: graph.control,
            d_logits: graph.tensor(logits.shape),
            totals: graph.kept(Shape::matrix(logits.shape.rows, 2)),
        };
        graph.totals.push(loss.totals);
        Ok(loss)
    }

    pub fn inputs(self) -> Vec<Tensor> {
        vec![self.logits, self.control]
    }

    pub fn outputs(self) -> Vec<Tensor> {
        vec![self.d_logits, self.totals]
    }

    /// For a step that has no targets of the right kind, which only a prediction may.
    pub fn check_unneeded(self, step: &Step, name: &str, setter: &str) -> Result<()> {
        ensure!(
            !step.is_training() && !step.has(self.targets),
            "{name}: training needs labels; set them with {setter}"
        );
        Ok(())
    }

    pub fn loss_scale(self, frame: &Frame) -> f32 {
        Control::from_values(frame.read(self.control).flat()).loss_scale
    }

    pub fn lanes(self) -> Lanes {
        Lanes::for_width(self.logits.width())
    }

    /// The targets travel in the table, so they need no submit of their own.
    pub fn shader<P: Shared>(self, name: &'static str, gpu: &Binder) -> Shader {
        Control::declare(self.lanes().shader::<P>(name))
            .table(true)
            .read("logits", gpu.region(self.logits))
            .read("control", Control::region(gpu, self.control))
            .write("d_logits", gpu.region(self.d_logits))
            .write("totals", gpu.region(self.totals))
    }
}

/// Refuses weights unless there are none, or one above 0 for each column of the logits.
pub(super) fn check_weights(name: &str, weights: &[f32], logits: Tensor) -> Result<()> {
    let are_positive = weights.iter().all(|it| it.is_normal() && *it > 0.0);
    ensure!(
        weights.is_empty() || weights.len() == logits.width() && are_positive,
        "{name}: each of the {} classes needs one weight above 0",
        logits.width()
    );
    Ok(())
}
