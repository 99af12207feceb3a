//! The linear path: a table with a row for each wide feature, whose scores are added to the head's.
//!
//! With the features fixed the problem is convex, and a solver on the host reaches in a second what
//! gradient steps would not in minutes. Prediction runs the table on the device, like any other layer.

mod solver;

use rayon::prelude::*;

use super::encoders::{Wide, WideSettings};
use super::tasks::{Scaling, Truths};
use solver::{LANES, Problem};

pub(crate) struct LinearModel {
    /// `[features, outputs]`
    pub table: Vec<f32>,
    pub bias: Vec<f32>,
}

/// What a [`LinearModel`] is fitted to, besides its examples.
pub(crate) struct Aim {
    pub settings: WideSettings,
    pub outputs: usize,
    /// What turns an output into the task's number.
    pub scaling: Scaling,
    /// Whether rare labels count as much as common ones.
    pub is_balanced: bool,
    pub seed: u64,
}

impl LinearModel {
    /// For labels, a support vector machine for each against the rest. For a number, ridge regression.
    pub fn fit(wide: &Wide, truths: &Truths, aim: &Aim) -> Self {
        let problem = Problem::new(wide, truths, aim);
        let firsts = (0..aim.outputs).into_par_iter().step_by(LANES);
        let blocks: Vec<_> = firsts.map(|first| problem.solve(first)).collect();
        let row = |feature: usize| {
            blocks
                .iter()
                .flat_map(move |it| it[feature])
                .take(aim.outputs)
        };
        Self {
            table: (0..aim.settings.width).flat_map(row).collect(),
            bias: row(aim.settings.width).collect(),
        }
    }

    /// `[examples, outputs]`
    pub fn scores(&self, wide: &Wide) -> Vec<f32> {
        let (outputs, mut all) = (self.bias.len(), self.bias.repeat(wide.len()));
        all.par_chunks_mut(outputs)
            .enumerate()
            .for_each(|(example, scores)| {
                for (feature, value) in wide.terms(example) {
                    let row = &self.table[*feature as usize * outputs..][..outputs];
                    scores
                        .iter_mut()
                        .zip(row)
                        .for_each(|(score, it)| *score += value * it);
                }
            });
        all
    }
}
