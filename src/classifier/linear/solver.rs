//! Coordinate descent on the dual (Hsieh and others, 2008), for several outputs side by side.
//!
//! Each output minimises `½‖w‖² + Σ cost · miss²`. The miss of a label is `max(0, 1 − y w·x)` with
//! `y = ±1`, and that of a number `y − w·x`. The solution is `w = Σ α x`, and a step sets one example's
//! `α` to its best.

use std::array;

use super::{Aim, gram};
use crate::classifier::encoders::Wide;
use crate::classifier::tasks::{Truths, shuffled};
use crate::seed::derive_seed;

pub const LANES: usize = 8;
const MOST_PASSES: usize = 200;
/// A solution is good enough when no example's margin is further than this from its best.
const TOLERANCE: f32 = 0.1;

type Lanes = [f32; LANES];

pub struct Problem<'a> {
    wide: &'a Wide,
    truths: &'a Truths,
    aim: &'a Aim,
    /// The square of what each feature is multiplied by. The weights that come out include it.
    scales: Vec<f32>,
    /// Each example's `‖x‖²` with its 1 for the bias, and `1 / (2 · cost)`.
    examples: Vec<[f32; 2]>,
    /// With them, the steps keep each example's scores up to date in place of the weights.
    products: Option<Vec<f32>>,
}

impl<'a> Problem<'a> {
    pub fn new(wide: &'a Wide, truths: &'a Truths, aim: &'a Aim) -> Self {
        let (settings, count) = (aim.settings, wide.len() as f32);
        let mut scales = vec![1.0_f32; settings.width];
        if settings.favours_rare {
            let terms = (0..wide.len()).flat_map(|it| wide.terms(it));
            terms.for_each(|(feature, _)| scales[*feature as usize] += 1.0);
            // The inverse document frequency.
            scales
                .iter_mut()
                .for_each(|it| *it = (1.0 + ((1.0 + count) / *it).ln()).powi(2));
        }
        let square = |(feature, value): &(u32, f32)| value * value * scales[*feature as usize];
        let norms = Vec::from_iter(
            (0..wide.len()).map(|it| wide.terms(it).iter().map(square).sum::<f32>()),
        );
        let mean = (norms.iter().sum::<f32>() / count).max(f32::EPSILON);
        scales.iter_mut().for_each(|it| *it /= mean);

        let counts = truths.counts(aim.outputs);
        let weight = |labels: &[u32]| {
            let rarest = labels
                .iter()
                .filter_map(|it| counts.get(*it as usize))
                .min();
            rarest
                .filter(|_| aim.is_balanced)
                .map_or(1.0, |it| count / (aim.outputs * it) as f32)
        };
        let example = |(norm, labels)| [norm / mean + 1.0, 0.5 / (settings.cost * weight(labels))];
        let examples = norms
            .into_iter()
            .zip(truths.labels())
            .map(example)
            .collect();
        Self {
            wide,
            truths,
            aim,
            products: gram::products(wide, &scales),
            scales,
            examples,
        }
    }

    /// For the outputs from `first` on: each feature's weights, and then the bias.
    pub fn solve(&self, first: usize) -> Vec<Lanes> {
        let (count, width) = (self.wide.len(), self.aim.settings.width);
        let (mut weights, mut alphas) = (vec![[0.0; LANES]; width + 1], vec![[0.0; LANES]; count]);
        let mut scores = self.products.as_ref().map(|_| alphas.clone());
        let state = scores.as_mut().unwrap_or(&mut weights);
        // An example that is far on its right side is left alone until the others have settled.
        let mut is_resting = vec![false; count];
        let mut has_all = true;
        for pass in 0..MOST_PASSES {
            let mut worst = 0.0_f32;
            for example in shuffled(count, derive_seed(self.aim.seed, pass as u64)) {
                if has_all || !is_resting[example] {
                    let (gap, is_far) = self.step(example, first, &mut alphas[example], state);
                    (worst, is_resting[example]) = (worst.max(gap), is_far && pass > 0);
                }
            }
            if worst < TOLERANCE && has_all {
                break;
            }
            has_all = worst < TOLERANCE;
        }
        if self.products.is_some() {
            (0..count).for_each(|it| self.add_to_weights(it, alphas[it], &mut weights));
        }
        weights
    }

    /// It gives how far the example was from its best, and whether it is well past every margin.
    fn step(
        &self,
        example: usize,
        first: usize,
        alphas: &mut Lanes,
        state: &mut [Lanes],
    ) -> (f32, bool) {
        let [norm, softness] = self.examples[example];
        let scores = match self.products {
            Some(_) => state[example],
            None => self.scores(example, state),
        };
        let (targets, has_margins) = self.targets(example, first);
        let (mut changes, mut is_far) = ([0.0; LANES], has_margins);
        for lane in 0..LANES.min(self.aim.outputs - first) {
            let (target, alpha) = (targets[lane], alphas[lane]);
            let best = alpha + (target - scores[lane] - softness * alpha) / (norm + softness);
            alphas[lane] = if has_margins && best * target < 0.0 {
                0.0
            } else {
                best
            };
            changes[lane] = alphas[lane] - alpha;
            is_far &= alphas[lane] == 0.0 && target * scores[lane] > 1.0 + TOLERANCE;
        }
        if changes != [0.0; LANES] {
            match &self.products {
                Some(all) => {
                    let products = &all[example * state.len()..];
                    for (row, product) in state.iter_mut().zip(products) {
                        *row = array::from_fn(|lane| row[lane] + product * changes[lane]);
                    }
                }
                None => self.add_to_weights(example, changes, state),
            }
        }
        let largest = changes.iter().fold(0.0_f32, |most, it| most.max(it.abs()));
        (largest * (norm + softness), is_far)
    }

    fn scores(&self, example: usize, weights: &[Lanes]) -> Lanes {
        let mut scores = weights[weights.len() - 1];
        for (feature, value) in self.wide.terms(example) {
            let row = &weights[*feature as usize];
            scores = array::from_fn(|lane| scores[lane] + value * row[lane]);
        }
        scores
    }

    fn add_to_weights(&self, example: usize, changes: Lanes, weights: &mut [Lanes]) {
        let scaled = (self.wide.terms(example).iter())
            .map(|(it, value)| (*it as usize, value * self.scales[*it as usize]));
        for (feature, value) in scaled.chain([(weights.len() - 1, 1.0)]) {
            let row = &mut weights[feature];
            *row = array::from_fn(|lane| row[lane] + value * changes[lane]);
        }
    }

    /// Also whether they are margins, which it costs nothing to pass.
    fn targets(&self, example: usize, first: usize) -> (Lanes, bool) {
        let labels = match self.truths {
            Truths::Label(all) => &all[example..=example],
            Truths::Labels(all) => &all[example],
            Truths::Number(all) => {
                let scaling = self.aim.scaling;
                return (
                    [((all[example] - scaling.offset) / scaling.factor) as f32; LANES],
                    false,
                );
            }
        };
        let target = |lane| {
            if labels.contains(&((first + lane) as u32)) {
                1.0
            } else {
                -1.0
            }
        };
        (array::from_fn(target), true)
    }
}
