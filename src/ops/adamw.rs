//! The update: the gradients' norm, one decision for all parameters, and AdamW on each group.

use super::control::Decide;
use super::gradient_norm::GradientNorm;
use super::grids::{THREADS, quad_grid};
use super::{Control, Op};
use crate::Result;
use crate::cpu::math::{map, prefetch};
use crate::cpu::{Frame, for_bands, vectorized};
use crate::error::ensure;
use crate::gpu::{Binder, Recorder};
use crate::graph::{Graph, Shape, Step, Tensor};
use crate::kernels::{Shader, shared_struct};

/// `1 - β₁`
pub(super) const FIRST_RATE: f32 = 0.1;
/// `1 - β₂`
pub(super) const SECOND_RATE: f32 = 0.001;
const EPSILON: f32 = 1e-8;
/// A mean gradient below this moves nothing. Left to decay, it would stay among the subnormal numbers,
/// on which many processors are a hundred times slower.
const NEGLIGIBLE: f32 = 1e-30;

/// The settings of one update by AdamW as PyTorch defines it, with β 0.9 and 0.999 and ε 1e-8.
///
/// A [sparse](crate::nn::Embedding::sparse) table is updated as by `SparseAdam` instead.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct AdamW {
    /// The step size. The default is 1e-3.
    pub learning_rate: f32,
    /// Each update first shrinks the weights by this times the learning rate. The default is 0.01.
    pub weight_decay: f32,
    /// The norm that the gradients of all parameters together are scaled down to, if they exceed
    /// it. The default is 0, for no clipping.
    pub clip: f32,
}

impl Default for AdamW {
    fn default() -> Self {
        Self::new(1e-3)
    }
}

impl AdamW {
    /// The defaults, with this learning rate.
    pub fn new(learning_rate: f32) -> Self {
        Self {
            learning_rate,
            weight_decay: 0.01,
            clip: 0.0,
        }
    }

    pub(crate) fn check(&self) -> Result<()> {
        for (name, value) in [
            ("learning rate", self.learning_rate),
            ("weight decay", self.weight_decay),
            ("clipping norm", self.clip),
        ] {
            ensure!(
                value.is_finite() && value >= 0.0,
                "the {name} must be a number that is not negative, but it is {value}"
            );
        }
        Ok(())
    }
}

/// Parameters that are updated together, seen as one matrix.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Group {
    pub weights: Tensor,
    pub gradient: Tensor,
    pub moments: [Tensor; 2],
    /// For a sparse table, its index in [`Step::touched`].
    pub sparse: Option<usize>,
    /// What its learning rate is multiplied by, unless it is frozen.
    pub rate: Option<f32>,
}

/// The rows of a group that an update covers.
#[derive(Clone, Copy)]
pub(super) struct Rows<'a> {
    pub count: usize,
    pub listed: Option<&'a [u32]>,
}

impl Rows<'_> {
    #[inline(always)]
    pub fn at(self, index: usize) -> usize {
        self.listed.map_or(index, |rows| rows[index] as usize)
    }
}

impl Group {
    pub(super) fn rows<'a>(&self, step: &Step<'a>) -> Rows<'a> {
        let listed = self.sparse.map(|table| &step.touched[table][..]);
        let count = listed.map_or(self.weights.shape.rows.capacity(), <[_]>::len);
        Rows { count, listed }
    }

    fn learning_rate(&self, optimiser: &AdamW) -> f32 {
        optimiser.learning_rate * self.rate.unwrap_or(0.0)
    }

    /// The share of each weight that the decay leaves.
    fn retained(&self, optimiser: &AdamW) -> f32 {
        match self.sparse {
            Some(_) => 1.0,
            None => 1.0 - self.learning_rate(optimiser) * optimiser.weight_decay,
        }
    }
}

impl Graph {
    pub(crate) fn update(&mut self, groups: &[Group], scales_loss: bool) -> Result<()> {
        let control = self.control;
        let squares = self.tensor(Shape::fixed(
            1,
            groups.iter().map(GradientNorm::parts).sum(),
        ));
        let mut first_part = 0;
        for &group in groups {
            self.push(GradientNorm {
                group,
                squares,
                first_part,
            })?;
            first_part += GradientNorm::parts(&group);
        }
        self.push(Decide {
            squares,
            control,
            scales_loss,
        })?;
        groups
            .iter()
            .try_for_each(|&group| self.push(Update { group, control }))
    }
}

struct Update {
    group: Group,
    control: Tensor,
}

shared_struct! {
    struct Params {
        rows: u32,
        columns: u32,
        listed: u32,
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
        vec![self.control]
    }

    fn outputs(&self) -> Vec<Tensor> {
        let group = self.group;
        vec![
            group.weights,
            group.gradient,
            group.moments[0],
            group.moments[1],
        ]
    }

    fn cpu(&self, frame: &mut Frame) {
        let (group, optimiser) = (self.group, frame.step.optimiser);
        let (rows, state) = (
            group.rows(frame.step),
            Control::from_values(frame.read(self.control).flat()),
        );
        let root = state.second_correction.sqrt();
        let rule = Rule {
            gradient_factor: state.gradient_factor,
            retained: group.retained(&optimiser),
            step: group.learning_rate(&optimiser) * root / state.first_correction,
            epsilon: if group.sparse.is_some() {
                EPSILON
            } else {
                EPSILON * root
            },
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
                    match state.skip {
                        0 => rule.apply(row),
                        _ => row[1].fill(0.0),
                    }
                })
            },
        );
    }

    fn gpu(&self, gpu: &mut Binder) -> Result<Recorder> {
        let group = self.group;
        let shader = Control::declare(Shader::new::<Params>(self.name(), THREADS))
            .table(group.sparse.is_some())
            .read("control", Control::region(gpu, self.control))
            .write("weights", gpu.region(group.weights))
            .write("gradient", gpu.region(group.gradient))
            .write("first_moment", gpu.region(group.moments[0]))
            .write("second_moment", gpu.region(group.moments[1]));
        let kernel = gpu.bind(shader)?;
        Ok(Box::new(move |step, commands| {
            let (rows, columns) = (group.rows(step), group.weights.width());
            let params = Params {
                rows: rows.count as u32,
                columns: columns as u32,
                listed: commands.table(rows.listed.unwrap_or_default()),
                learning_rate: group.learning_rate(&step.optimiser),
                retained: group.retained(&step.optimiser),
                first_rate: FIRST_RATE,
                second_rate: SECOND_RATE,
                epsilon: EPSILON,
            };
            commands.dispatch(&kernel, params, quad_grid([rows.count, columns], 4))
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
}

impl Rule {
    /// Updates a row, and clears its gradient.
    #[inline(always)]
    fn apply(self, [weights, gradient, first, second]: [&mut [f32]; 4]) {
        // Most of a pretrained vocabulary never occurs. Left unwritten, its zeros take no memory.
        if is_zero(second) && is_zero(first) && is_zero(gradient) {
            return map(weights, |_, weight| weight * self.retained);
        }
        let moments = first.iter_mut().zip(second);
        for ((weight, gradient), (first, second)) in weights.iter_mut().zip(gradient).zip(moments) {
            let gradient = std::mem::take(gradient) * self.gradient_factor;
            let mean = *first + FIRST_RATE * (gradient - *first);
            *first = if mean.abs() < NEGLIGIBLE { 0.0 } else { mean };
            *second += SECOND_RATE * (gradient * gradient - *second);
            *weight = *weight * self.retained - self.step * *first / (second.sqrt() + self.epsilon);
        }
    }
}

#[inline(always)]
fn is_zero(row: &[f32]) -> bool {
    row[0] == 0.0 && row.iter().fold(0, |bits, value| bits | value.to_bits()) == 0
}
