//! Cross-entropy: the loss of one class a row.

use std::sync::Arc;

use super::loss::{Loss, check_weights};
use crate::engine::cpu::math::{decay, map, max, sum_of, zip};
use crate::engine::cpu::{Frame, for_rows, vectorized};
use crate::engine::gpu::{Binder, Recorder};
use crate::engine::graph::Graph;
use crate::engine::graph::Op;
use crate::engine::tensor::{Dim, Step, Targets, Tensor, Wanted};
use crate::error::ensure;
use crate::kernels::{Kernel, shared_struct};
use crate::{Error, Result};

const NAME: &str = "cross-entropy";

impl Graph {
    /// Adds the mean cross-entropy of `logits`, `[rows, classes]`, to the loss that training
    /// minimises. `smoothing` is the share of each label that is spread over all classes.
    ///
    /// The labels come from [`Batch::classes`](crate::Batch::classes), or for a graph's first loss
    /// from [`Batch::labels`](crate::Batch::labels): one for each example or token, whichever the
    /// rows are. The mean leaves out those that are [`Targets::IGNORED`]. The logits are [kept](Self::keep).
    pub fn cross_entropy(&mut self, logits: Tensor, smoothing: f32) -> Result<Targets> {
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
    ) -> Result<Targets> {
        let loss = self.score(logits, smoothing, weights)?;
        self.start_backward(logits, loss.d_logits);
        Ok(loss.targets)
    }

    /// Like [`Self::cross_entropy`], for [metrics](crate::Session::take_metrics) without training.
    pub fn measure(&mut self, logits: Tensor) -> Result<Targets> {
        Ok(self.score(logits, 0.0, &[])?.targets)
    }

    fn score(&mut self, logits: Tensor, smoothing: f32, weights: &[f32]) -> Result<Loss> {
        check_weights(NAME, weights, logits)?;
        ensure!(
            (0.0..=1.0).contains(&smoothing),
            "label smoothing must be from 0 to 1, but it is {smoothing}"
        );
        let loss = Loss::new(self, NAME, logits)?;
        self.push(CrossEntropy {
            loss,
            smoothing,
            weights: weights.into(),
        })?;
        Ok(loss)
    }
}

impl Targets {
    /// The class of a row that has no loss, gets no gradient and is in no metric, as PyTorch's
    /// `ignore_index`. A batch of only such rows has a loss of 0, where PyTorch's is NaN.
    pub const IGNORED: u32 = u32::MAX;
}

impl Step<'_> {
    /// How many of its rows a loss scores.
    pub fn scored(&self, targets: Targets, rows: Dim) -> usize {
        (self.classes(targets)).map_or(self.sizes.of(rows), |it| counted(it.own).count())
    }
}

/// The labels that are not ignored.
fn counted(labels: &[u32]) -> impl Iterator<Item = usize> {
    let counted = labels.iter().filter(|label| **label != Targets::IGNORED);
    counted.map(|label| *label as usize)
}

#[derive(Clone)]
struct CrossEntropy {
    loss: Loss,
    smoothing: f32,
    weights: Arc<[f32]>,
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
struct Shares<'a> {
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

impl Shares<'_> {
    #[inline(always)]
    fn weight(&self, class: usize) -> f32 {
        self.weights.get(class).copied().unwrap_or(1.0)
    }
}

impl CrossEntropy {
    /// `labels` are those of the whole batch.
    fn shares(&self, step: &Step, labels: &[u32]) -> Shares<'_> {
        let (smoothing, weights) = match step.is_training() {
            true => (self.smoothing, &self.weights[..]),
            false => (0.0, &[][..]),
        };
        let count = counted(labels).count() as f32;
        let (mean, label_weights) = match weights {
            [] => (1.0, count),
            _ => (
                weights.iter().sum::<f32>() / weights.len() as f32,
                counted(labels).map(|label| weights[label]).sum(),
            ),
        };
        Shares {
            smoothing,
            weights,
            spread_mass: smoothing * mean,
            share: count / label_weights,
            label_weights,
        }
    }
}

impl Op for CrossEntropy {
    fn name(&self) -> &'static str {
        "cross_entropy"
    }

    fn inputs(&self) -> Vec<Tensor> {
        self.loss.inputs()
    }

    fn outputs(&self) -> Vec<Tensor> {
        self.loss.outputs()
    }

    fn check(&self, step: &Step) -> Result<()> {
        let Some(wanted) = step.classes(self.loss.targets) else {
            return (self.loss).check_unneeded(step, NAME, "`Batch::labels` or `Batch::classes`");
        };
        let [rows, classes] = step.sizes.flat(self.loss.logits.shape);
        wanted.check_len(NAME, rows, "rows of logits")?;
        let (labels, all) = (wanted.own, wanted.all);
        let [own, whole] = [labels, all].map(|it| counted(it).count());
        ensure!(
            own <= whole,
            "{NAME}: {own} labels that are not ignored cannot be part of {whole}"
        );
        match labels
            .iter()
            .chain(all)
            .position(|label| *label as usize >= classes && *label != Targets::IGNORED)
        {
            None => Ok(()),
            Some(row) => Err(Error::Invalid(format!(
                "{NAME}: row {row} of the batch has the label {}, and there are {classes} classes",
                [labels, all].concat()[row]
            ))),
        }
    }

    fn cpu(&self, frame: &mut Frame) {
        let Some(Wanted { own: labels, all }) = frame.step.classes(self.loss.targets) else {
            return;
        };
        let (logits, shares) = (frame.read(self.loss.logits), self.shares(frame.step, all));
        let smoothing = shares.smoothing;
        let spread = smoothing / logits.width() as f32;
        let factor = self.loss.loss_scale(frame) / shares.label_weights;
        let share = shares.share;
        let outputs = [
            frame.write(self.loss.d_logits),
            frame.write(self.loss.totals),
        ];
        for_rows(outputs, 150, |rows, [mut d_logits, mut totals]| {
            vectorized!(for (local, row) in rows.enumerate() {
                let (logits, d_logits) = (logits.row(row), d_logits.row(local));
                if labels[row] == Targets::IGNORED {
                    d_logits.fill(0.0);
                    continue;
                }
                let (label, peak) = (labels[row] as usize, max(logits));
                zip(
                    d_logits,
                    logits,
                    #[inline(always)]
                    |_, logit| decay(logit - peak),
                );
                let total = sum_of(d_logits, |weight| weight);
                let own = (1.0 - smoothing) * shares.weight(label);
                let mass = own + shares.spread_mass;
                map(d_logits, |class, weight| {
                    let wanted = spread * shares.weight(class) + own * f32::from(class == label);
                    (weight / total * mass - wanted) * factor
                });

                let shifted = match shares.weights {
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
        let kernel = Kernel::new(self.loss.shader::<Params>(self.name(), gpu));
        let (op, lanes) = (self.clone(), self.loss.lanes());
        Ok(Box::new(move |step, commands| {
            let Some(Wanted { own: labels, all }) = step.classes(op.loss.targets) else {
                return Ok(());
            };
            let size = step.sizes.flat(op.loss.logits.shape);
            let shares = op.shares(step, all);
            let params = Params {
                rows: size[0] as u32,
                columns: size[1] as u32,
                labels: commands.table(labels),
                weights: commands.table(bytemuck::cast_slice(shares.weights)),
                weighted: u32::from(!shares.weights.is_empty()),
                smoothing: shares.smoothing,
                spread_mass: shares.spread_mass,
                label_weights: shares.label_weights,
                share: shares.share,
            };
            commands.dispatch(&kernel, params, lanes.grid(size))
        }))
    }
}
