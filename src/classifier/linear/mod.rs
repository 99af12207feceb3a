//! The linear path: a table with a row for each wide feature, whose scores are added to the head's.
//!
//! With the features fixed the problem is convex, and a solver on the host reaches in a second what
//! gradient steps would not in minutes. Prediction runs the table on the device, like any other layer.

mod gram;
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

#[cfg(test)]
mod tests {
    use super::*;

    /// One feature, with the value 1 or -1. The bias is 0 by symmetry.
    fn fitted(truths: Truths, outputs: usize) -> Vec<f32> {
        let mut wide = Wide::default();
        [1.0, -1.0]
            .into_iter()
            .for_each(|value| wide.push([(0, value)], 1.0));
        let settings = WideSettings {
            width: 1,
            favours_rare: false,
            cost: 0.5,
            attention_share: 0.0,
        };
        let scaling = Scaling {
            factor: 2.0,
            offset: 10.0,
        };
        let aim = Aim {
            settings,
            outputs,
            scaling,
            is_balanced: false,
            seed: 0,
        };
        LinearModel::fit(&wide, &truths, &aim).scores(&wide)
    }

    /// `w²/2 + 2 · cost · (y − w)²` is least at `w = 2y/3`.
    #[test]
    fn it_reaches_the_minimum_of_each_loss() {
        let third = 1.0 / 3.0;
        let scores = fitted(Truths::Label(vec![9, 0]), 10);
        approx::assert_abs_diff_eq!(scores[9], 2.0 * third, epsilon = 1e-6);
        approx::assert_abs_diff_eq!(scores[0], -2.0 * third, epsilon = 1e-6);
        let scores = fitted(Truths::Number(vec![16.0, 4.0]), 1);
        approx::assert_abs_diff_eq!(scores[..], [2.0, -2.0], epsilon = 1e-6);
    }
}
