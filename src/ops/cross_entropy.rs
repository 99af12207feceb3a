//! Cross-entropy: the metrics, and the gradient that the backward starts from.

use std::sync::Arc;

use super::grids::Lanes;
use super::{Control, Op};
use crate::cpu::math::{decay, map, max, sum_of, zip};
use crate::cpu::{Frame, for_rows, vectorized};
use crate::error::ensure;
use crate::gpu::{Binder, Recorder};
use crate::graph::{Graph, Shape, Step, Tensor};
use crate::kernels::{Kernel, shared_struct};
use crate::{Error, Result};

impl Graph {
    /// Makes the mean cross-entropy of `logits`, `[rows, classes]`, the loss that training
    /// minimises. `smoothing` is the share of each label that is spread over all classes.
    ///
    /// The labels come from [`Batch::labels`](crate::Batch::labels). The logits are
    /// [kept](Self::keep).
    pub fn cross_entropy(&mut self, logits: Tensor, smoothing: f32) -> Result<()> {
        self.weighted_cross_entropy(logits, smoothing, &[])
    }

    /// Like [`Self::cross_entropy`], with a weight for each class, as PyTorch's `weight`: a batch's
    /// loss is divided by the sum of its labels' weights. They count only in training steps, and
    /// an empty list weights all classes alike.
    pub fn weighted_cross_entropy(
        &mut self,
        logits: Tensor,
        smoothing: f32,
        weights: &[f32],
    ) -> Result<()> {
        let are_positive = weights.iter().all(|it| it.is_normal() && *it > 0.0);
        ensure!(
            weights.is_empty() || weights.len() == logits.width() && are_positive,
            "cross-entropy: each of the {} classes needs one weight above 0",
            logits.width()
        );
        let d_logits = self.score(logits, smoothing, weights)?;
        self.start_backward(logits, d_logits);
        Ok(())
    }

    /// Like [`Self::cross_entropy`], for [metrics](crate::Session::take_metrics) without training.
    pub fn measure(&mut self, logits: Tensor) -> Result<()> {
        self.score(logits, 0.0, &[]).map(drop)
    }

    fn score(&mut self, logits: Tensor, smoothing: f32, weights: &[f32]) -> Result<Tensor> {
        ensure!(
            logits.is_matrix(),
            "cross-entropy: the logits must be [rows, classes], but they are {logits}"
        );
        ensure!(
            self.totals.is_none(),
            "cross-entropy: the graph already has its logits"
        );
        ensure!(
            (0.0..=1.0).contains(&smoothing),
            "label smoothing must be from 0 to 1, but it is {smoothing}"
        );
        self.keep(logits)?;
        let op = CrossEntropy {
            logits,
            smoothing,
            weights: weights.into(),
            control: self.control,
            d_logits: self.tensor(logits.shape),
            totals: self.kept(Shape::matrix(logits.shape.rows, 2)),
        };
        self.totals = Some(op.totals);
        self.push(op.clone())?;
        Ok(op.d_logits)
    }
}

#[derive(Clone)]
struct CrossEntropy {
    logits: Tensor,
    smoothing: f32,
    weights: Arc<[f32]>,
    control: Tensor,
    d_logits: Tensor,
    totals: Tensor,
}

shared_struct! {
    struct Params {
        rows: u32,
        columns: u32,
        labels: u32,
        weights: u32,
        weighted: u32,
        smoothing: f32,
        spread_mass: f32,
        label_weights: f32,
        share: f32,
    }
}

/// What one step's rows should come to. The shader has the maths.
struct Targets<'a> {
    smoothing: f32,
    /// Empty if all are 1.
    weights: &'a [f32],
    /// The smoothing times the mean weight.
    spread_mass: f32,
    /// The sum of the weights of the batch's labels.
    label_weights: f32,
    /// What a row's loss is multiplied by, so that their plain mean is the batch's loss.
    share: f32,
}

impl Targets<'_> {
    #[inline(always)]
    fn weight(&self, class: usize) -> f32 {
        self.weights.get(class).copied().unwrap_or(1.0)
    }
}

impl CrossEntropy {
    fn targets(&self, step: &Step) -> Targets<'_> {
        let labels = step.all_labels();
        let (smoothing, weights) = match step.is_training() {
            true => (self.smoothing, &self.weights[..]),
            false => (0.0, &[][..]),
        };
        let (mean, label_weights) = match weights {
            [] => (1.0, labels.len() as f32),
            _ => (
                weights.iter().sum::<f32>() / weights.len() as f32,
                labels.iter().map(|label| weights[*label as usize]).sum(),
            ),
        };
        Targets {
            smoothing,
            weights,
            spread_mass: smoothing * mean,
            share: labels.len() as f32 / label_weights,
            label_weights,
        }
    }
}

impl Op for CrossEntropy {
    fn name(&self) -> &'static str {
        "cross_entropy"
    }

    fn inputs(&self) -> Vec<Tensor> {
        vec![self.logits, self.control]
    }

    fn outputs(&self) -> Vec<Tensor> {
        vec![self.d_logits, self.totals]
    }

    fn check(&self, step: &Step) -> Result<()> {
        let Some(labels) = step.labels() else {
            ensure!(
                !step.is_training(),
                "training needs labels; set them with `Batch::labels`"
            );
            return Ok(());
        };
        let ([rows, classes], given) = (step.sizes.flat(self.logits.shape), labels.len());
        ensure!(
            given == rows,
            "cross-entropy: there are {rows} rows of logits, but {given} labels"
        );
        let all = step.all_labels();
        ensure!(
            all.len() >= given,
            "cross-entropy: {given} labels cannot be part of {}",
            all.len()
        );
        match labels
            .iter()
            .chain(all)
            .position(|label| *label as usize >= classes)
        {
            None => Ok(()),
            Some(row) => Err(Error::Invalid(format!(
                "cross-entropy: row {row} of the batch has the label {}, and there are {classes} classes",
                [labels, all].concat()[row]
            ))),
        }
    }

    fn cpu(&self, frame: &mut Frame) {
        let Some(labels) = frame.step.labels() else {
            return;
        };
        let (logits, targets) = (frame.read(self.logits), self.targets(frame.step));
        let smoothing = targets.smoothing;
        let spread = smoothing / logits.width() as f32;
        let factor = Control::from_values(frame.read(self.control).flat()).loss_scale
            / targets.label_weights;
        let share = targets.share;
        let outputs = [frame.write(self.d_logits), frame.write(self.totals)];
        for_rows(outputs, 150, |rows, [mut d_logits, mut totals]| {
            vectorized!(for (local, row) in rows.enumerate() {
                let (logits, d_logits) = (logits.row(row), d_logits.row(local));
                let (label, peak) = (labels[row] as usize, max(logits));
                zip(
                    d_logits,
                    logits,
                    #[inline(always)]
                    |_, logit| decay(logit - peak),
                );
                let total = sum_of(d_logits, |weight| weight);
                let own = (1.0 - smoothing) * targets.weight(label);
                let mass = own + targets.spread_mass;
                map(d_logits, |class, weight| {
                    let wanted = spread * targets.weight(class) + own * f32::from(class == label);
                    (weight / total * mass - wanted) * factor
                });

                let shifted = match targets.weights {
                    // Another class's logit of −∞ must not become 0 · ∞.
                    _ if smoothing == 0.0 => 0.0,
                    [] => sum_of(logits, |logit| logit - peak),
                    weights => (logits.iter().zip(weights))
                        .map(|(logit, weight)| (logit - peak) * weight)
                        .sum(),
                };
                let predicted = logits.iter().position(|logit| *logit == peak);
                let totals = totals.row(local);
                totals[0] +=
                    (total.ln() * mass - own * (logits[label] - peak) - spread * shifted) * share;
                totals[1] += f32::from(predicted == Some(label) && total.is_finite());
            })
        });
    }

    fn gpu(&self, gpu: &mut Binder) -> Result<Recorder> {
        let lanes = Lanes::for_width(self.logits.width());
        let shader = Control::declare(lanes.shader::<Params>(self.name()))
            .table(true)
            .read("logits", gpu.region(self.logits))
            .read("control", Control::region(gpu, self.control))
            .write("d_logits", gpu.region(self.d_logits))
            .write("totals", gpu.region(self.totals));
        let (kernel, op) = (Kernel::new(shader), self.clone());
        Ok(Box::new(move |step, commands| {
            let Some(labels) = step.labels() else {
                return Ok(());
            };
            let size = step.sizes.flat(op.logits.shape);
            let targets = op.targets(step);
            let params = Params {
                rows: size[0] as u32,
                columns: size[1] as u32,
                labels: commands.table(labels),
                weights: commands.table(bytemuck::cast_slice(targets.weights)),
                weighted: u32::from(!targets.weights.is_empty()),
                smoothing: targets.smoothing,
                spread_mass: targets.spread_mass,
                label_weights: targets.label_weights,
                share: targets.share,
            };
            commands.dispatch(&kernel, params, lanes.grid(size))
        }))
    }
}
