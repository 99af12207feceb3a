//! The update: the gradients' norm, one decision for all parameters, and AdamW on each group.

use super::decision::{Decision, GROWTH_INTERVAL};
use super::gradient_norm::GradientNorm;
use super::grids::THREADS;
use super::tensors;
use crate::Result;
use crate::engine::cpu::math::prefetch;
use crate::engine::cpu::{Frame, for_bands, vectorized};
use crate::engine::gpu::{Binder, Recorder};
use crate::engine::graph::{Control, Graph, Op};
use crate::engine::tensor::{Group, Rows, Shape, Step, Tensor};
use crate::kernels::{Grid, Kernel, Shader, shared_struct};

/// A mean gradient below this moves nothing. Left to decay, it would stay among the subnormal numbers,
/// on which many processors are a hundred times slower.
const NEGLIGIBLE: f32 = 1e-30;

impl Graph {
    /// Each group's parts of the norm start on a multiple of `alignment`, so that they can be bound apart.
    pub(crate) fn update(
        &mut self,
        groups: &[Group],
        scales_loss: bool,
        alignment: usize,
    ) -> Result<()> {
        let room = |group: &Group| GradientNorm::parts(group).next_multiple_of(alignment);
        let decision = Decision {
            squares: self.kept(Shape::fixed(1, groups.iter().map(room).sum())),
            before: self.kept(self.control.shape),
            scales_loss,
        };
        // The first op of each kind also looks after the control.
        let (control, mut first_part) = (self.control, 0);
        let control_for = |index: usize| (index == 0).then_some(control);
        for (index, &group) in groups.iter().enumerate() {
            self.push(GradientNorm {
                group,
                decision,
                first_part,
                control: control_for(index),
            })?;
            first_part += room(&group);
        }
        groups.iter().enumerate().try_for_each(|(index, &group)| {
            self.push(Update {
                group,
                decision,
                control: control_for(index),
            })
        })
    }
}

#[derive(Clone, Copy)]
struct Update {
    group: Group,
    decision: Decision,
    /// Where it records the decision.
    control: Option<Tensor>,
}

impl Update {
    fn rows<'a>(&self, step: &Step<'a>) -> Rows<'a> {
        self.group.rows(|table| step.tables[table].updated())
    }
}

shared_struct! {
    struct Params {
        rows: u32,
        columns: u32,
        listed: u32,
        turns: u32,
        parts: u32,
        clip: f32,
        growth_interval: u32,
        largest_loss_scale: f32,
        learning_rate: f32,
        retained: f32,
        first_rate: f32,
        second_rate: f32,
        epsilon: f32,
    }
}

impl Op for Update {
    fn name(&self) -> &'static str {
        "adamw"
    }

    fn inputs(&self) -> Vec<Tensor> {
        vec![self.decision.squares, self.decision.before]
    }

    fn outputs(&self) -> Vec<Tensor> {
        let group = self.group;
        let [first, second] = group.moments;
        tensors![group.weights, group.gradient, first, second, self.control]
    }

    fn cpu(&self, frame: &mut Frame) {
        let (group, optimiser) = (self.group, frame.step.optimiser);
        let (rows, state) = (self.rows(frame.step), self.decision.take(frame));
        if let Some(control) = self.control {
            (frame.write(control).into_flat()).copy_from_slice(bytemuck::cast_slice(&[state]));
        }
        let root = state.second_correction.sqrt();
        let rule = Rule {
            gradient_factor: state.gradient_factor,
            retained: group.retained(&optimiser),
            step: group.learning_rate(&optimiser) * root / state.first_correction,
            epsilon: optimiser.epsilon * if group.is_sparse { 1.0 } else { root },
            rates: optimiser.rates(),
        };
        let outputs = [
            group.weights,
            group.gradient,
            group.moments[0],
            group.moments[1],
        ]
        .map(|it| frame.write(it));
        let cost = 100 * group.weights.width();
        for_bands(
            rows.count,
            |index| rows.at(index),
            outputs,
            cost,
            |band, mut matrices| {
                let top = rows.at(band.start);
                vectorized!(for index in band.clone() {
                    if rows.listed.is_some() && index + 2 < band.end {
                        for matrix in &mut matrices {
                            prefetch(matrix.row(rows.at(index + 2) - top));
                        }
                    }
                    let row = rows.at(index) - top;
                    let [weights, gradient, first, second] = &mut matrices;
                    let row = [
                        weights.row(row),
                        gradient.row(row),
                        first.row(row),
                        second.row(row),
                    ];
                    match state.skips & 1 {
                        0 => rule.apply(row),
                        _ => row[1].fill(0.0),
                    }
                })
            },
        );
    }

    fn gpu(&self, gpu: &mut Binder) -> Result<Recorder> {
        let (op, group, decision) = (*self, self.group, self.decision);
        let shader = Control::declare(Shader::new::<Params>(self.name(), THREADS))
            .lanes(THREADS)
            .table(group.table.is_some())
            .set("sparse", group.is_sparse)
            .read("squares", gpu.region(decision.squares))
            .read("before", Control::region(gpu, decision.before))
            .write("control", op.control.map(|it| Control::region(gpu, it)))
            .write("weights", gpu.region(group.weights))
            .write("gradient", gpu.region(group.gradient))
            .write("first_moment", gpu.region(group.moments[0]))
            .write("second_moment", gpu.region(group.moments[1]));
        let kernel = Kernel::new(shader);
        Ok(Box::new(move |step, commands| {
            let (rows, columns) = (op.rows(step), group.weights.width());
            // Each workgroup takes the decision first, so where there are plenty, each does more.
            let shares = (rows.count * columns.div_ceil(4)).div_ceil(THREADS).max(1);
            let turns = (shares / 1024).clamp(1, 8);
            let [first_rate, second_rate] = step.optimiser.rates();
            let params = Params {
                rows: rows.count as u32,
                columns: columns as u32,
                listed: commands.table(rows.listed.unwrap_or_default()),
                turns: turns as u32,
                parts: decision.squares.width() as u32,
                clip: step.optimiser.clip,
                growth_interval: GROWTH_INTERVAL,
                largest_loss_scale: decision.largest_loss_scale(),
                learning_rate: group.learning_rate(&step.optimiser),
                retained: group.retained(&step.optimiser),
                first_rate,
                second_rate,
                epsilon: step.optimiser.epsilon,
            };
            commands.dispatch(
                &kernel,
                params,
                Grid::light(shares.div_ceil(turns), THREADS, 4 * turns),
            )
        }))
    }
}

/// An update with its bias corrections folded into `step` and `epsilon`.
#[derive(Clone, Copy)]
struct Rule {
    gradient_factor: f32,
    retained: f32,
    step: f32,
    epsilon: f32,
    rates: [f32; 2],
}

impl Rule {
    /// Updates a row, and clears its gradient.
    #[inline(always)]
    fn apply(self, [weights, gradient, first, second]: [&mut [f32]; 4]) {
        let [first_rate, second_rate] = self.rates;
        let moments = first.iter_mut().zip(second);
        for ((weight, gradient), (first, second)) in weights.iter_mut().zip(gradient).zip(moments) {
            let gradient = std::mem::take(gradient) * self.gradient_factor;
            let mean = *first + first_rate * (gradient - *first);
            *first = if mean.abs() < NEGLIGIBLE { 0.0 } else { mean };
            // With β₂ near 0, a square that is small beside the last would cancel to nothing.
            let square = gradient * gradient;
            *second = (*second + second_rate * (square - *second)).max(second_rate * square);
            *weight = *weight * self.retained - self.step * *first / (second.sqrt() + self.epsilon);
        }
    }
}
