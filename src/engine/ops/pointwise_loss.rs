//! Losses in which each output has a target of its own. `shaders/lib/pointwise_loss.wgsl` is their other half.

use std::sync::Arc;

use super::loss::{Loss, check_weights};
use crate::Result;
use crate::engine::cpu::math::{combine, decay, sum_of};
use crate::engine::cpu::{Frame, for_rows, vectorized};
use crate::engine::gpu::{Binder, Recorder};
use crate::engine::graph::Graph;
use crate::engine::graph::Op;
use crate::engine::tensor::{Step, Targets, Tensor};
use crate::error::ensure;
use crate::kernels::{Kernel, shared_struct};

impl Graph {
    /// Adds the mean binary cross-entropy of `logits`, `[rows, labels]`, to the loss that training
    /// minimises, as PyTorch's `binary_cross_entropy_with_logits`. `positive_weights` is its
    /// `pos_weight`, or empty; they count only in training steps.
    ///
    /// The targets, from 0 to 1, come from [`Batch::numbers`](crate::Batch::numbers). The logits are
    /// [kept](Self::keep).
    pub fn binary_cross_entropy(
        &mut self,
        logits: Tensor,
        positive_weights: &[f32],
    ) -> Result<Targets> {
        self.pointwise_loss(Kind::BinaryCrossEntropy, logits, positive_weights)
    }

    /// Adds the mean squared error of `outputs`, `[rows, width]`, to the loss that training minimises.
    ///
    /// The targets come from [`Batch::numbers`](crate::Batch::numbers). The outputs are [kept](Self::keep).
    pub fn squared_error(&mut self, outputs: Tensor) -> Result<Targets> {
        self.pointwise_loss(Kind::SquaredError, outputs, &[])
    }

    fn pointwise_loss(&mut self, kind: Kind, logits: Tensor, weights: &[f32]) -> Result<Targets> {
        check_weights(kind.name(), weights, logits)?;
        let loss = Loss::new(self, kind.name(), logits)?;
        self.push(PointwiseLoss {
            kind,
            loss,
            weights: weights.into(),
        })?;
        self.start_backward(logits, loss.d_logits);
        Ok(loss.targets)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    BinaryCrossEntropy,
    SquaredError,
}

/// What one output comes to.
struct Term {
    loss: f32,
    slope: f32,
    is_miss: bool,
}

impl Kind {
    fn name(self) -> &'static str {
        match self {
            Self::BinaryCrossEntropy => "binary_cross_entropy",
            Self::SquaredError => "squared_error",
        }
    }

    /// Sets a row to one part of its terms. No weights count as 1.
    #[inline(always)]
    fn fill(
        self,
        row: &mut [f32],
        [logits, wanted, weights]: [&[f32]; 3],
        part: impl Fn(Term) -> f32,
    ) {
        match weights {
            [] => row.fill(1.0),
            _ => row.copy_from_slice(weights),
        }
        combine(
            row,
            [logits, wanted],
            #[inline(always)]
            |_, weight, [x, wanted]| part(self.term(x, wanted, weight)),
        );
    }

    /// The shader of the same name has the maths.
    #[inline(always)]
    fn term(self, x: f32, wanted: f32, weight: f32) -> Term {
        if self == Self::SquaredError {
            let error = x - wanted;
            return Term {
                loss: error * error,
                slope: 2.0 * error,
                is_miss: true,
            };
        }
        let odds = decay(-x.abs());
        let [likelier, other] = [1.0 / (1.0 + odds), odds / (1.0 + odds)];
        let [yes, no] = if x > 0.0 {
            [likelier, other]
        } else {
            [other, likelier]
        };
        let (positive, negative) = (weight * wanted, 1.0 - wanted);
        let tail = log_of_one_plus(odds);
        Term {
            loss: negative * (x.max(0.0) + tail) + positive * ((-x).max(0.0) + tail),
            slope: negative * yes - positive * no,
            is_miss: (x > 0.0) != (wanted > 0.5),
        }
    }
}

/// `log(1 + x)` for `x` from 0 to 1, as `2 atanh(x / (2 + x))`.
#[inline(always)]
fn log_of_one_plus(x: f32) -> f32 {
    let z = x / (2.0 + x);
    let s = z * z;
    let high = 1.0 / 7.0 + s * (1.0 / 9.0 + s * (1.0 / 11.0 + s / 13.0));
    2.0 * z * (1.0 + s * (1.0 / 3.0 + s * (1.0 / 5.0 + s * high)))
}

#[derive(Clone)]
struct PointwiseLoss {
    kind: Kind,
    loss: Loss,
    weights: Arc<[f32]>,
}

shared_struct! {
    struct Params { rows: u32, columns: u32, wanted: u32, weights: u32, weighted: u32, share: f32 }
}

impl PointwiseLoss {
    fn weights(&self, step: &Step) -> &[f32] {
        if step.is_training() {
            &self.weights
        } else {
            &[]
        }
    }
}

impl Op for PointwiseLoss {
    fn name(&self) -> &'static str {
        self.kind.name()
    }

    fn inputs(&self) -> Vec<Tensor> {
        self.loss.inputs()
    }

    fn outputs(&self) -> Vec<Tensor> {
        self.loss.outputs()
    }

    fn check(&self, step: &Step) -> Result<()> {
        let name = self.name();
        let Some(wanted) = step.numbers(self.loss.targets) else {
            return self.loss.check_unneeded(step, name, "`Batch::numbers`");
        };
        wanted.check_len(name, step.sizes.len(self.loss.logits.shape), "outputs")?;
        let (range, words) = match self.kind {
            Kind::BinaryCrossEntropy => (0.0..=1.0, "from 0 to 1"),
            Kind::SquaredError => (f32::MIN..=f32::MAX, "finite"),
        };
        ensure!(
            wanted.own.iter().all(|it| range.contains(it)),
            "{name}: every target must be {words}"
        );
        Ok(())
    }

    fn cpu(&self, frame: &mut Frame) {
        let Some(wanted) = frame.step.numbers(self.loss.targets) else {
            return;
        };
        let (logits, kind, weights) = (
            frame.read(self.loss.logits),
            self.kind,
            self.weights(frame.step),
        );
        let (width, factor) = (
            logits.width(),
            self.loss.loss_scale(frame) / wanted.all.len() as f32,
        );
        let outputs = [
            frame.write(self.loss.d_logits),
            frame.write(self.loss.totals),
        ];
        for_rows(outputs, 300, |rows, [mut d_logits, mut totals]| {
            vectorized!(for (local, row) in rows.enumerate() {
                let inputs = [
                    logits.row(row),
                    &wanted.own[row * width..][..width],
                    weights,
                ];
                // The gradient's row holds each part of the terms in turn.
                let (parts, totals) = (d_logits.row(local), totals.row(local));
                kind.fill(parts, inputs, |term| term.loss);
                totals[0] += sum_of(parts, |loss| loss) / width as f32;
                kind.fill(parts, inputs, |term| f32::from(term.is_miss));
                totals[1] += f32::from(sum_of(parts, |miss| miss) == 0.0);
                kind.fill(parts, inputs, |term| term.slope * factor);
            })
        });
    }

    fn gpu(&self, gpu: &mut Binder) -> Result<Recorder> {
        let kernel = Kernel::new(self.loss.shader::<Params>(self.name(), gpu));
        let (op, lanes) = (self.clone(), self.loss.lanes());
        Ok(Box::new(move |step, commands| {
            let Some(wanted) = step.numbers(op.loss.targets) else {
                return Ok(());
            };
            let (size, weights) = (step.sizes.flat(op.loss.logits.shape), op.weights(step));
            let params = Params {
                rows: size[0] as u32,
                columns: size[1] as u32,
                wanted: commands.table(bytemuck::cast_slice(wanted.own)),
                weights: commands.table(bytemuck::cast_slice(weights)),
                weighted: u32::from(!weights.is_empty()),
                share: 1.0 / wanted.all.len() as f32,
            };
            commands.dispatch(&kernel, params, lanes.grid(size))
        }))
    }
}
