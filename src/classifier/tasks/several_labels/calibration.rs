//! Probabilities and thresholds from held-out examples. Logits and ticks are `[examples, labels]`.

use crate::classifier::tasks::{HOTTEST, Scaling};

/// With this many held-out examples, a label's own best threshold is half believed.
const EXAMPLES_TO_TRUST: f64 = 10.0;

pub fn sigmoid(x: f64) -> f64 {
    1.0 / (1.0 + (-x).exp())
}

pub fn softplus(x: f64) -> f64 {
    x.max(0.0) + (-x.abs()).exp().ln_1p()
}

/// Platt's scaling, with one line for all labels: that with the least cross-entropy, by Newton's method.
/// Its targets keep some doubt, so that a few examples that are all right do not make the model certain.
pub fn fit_line(logits: &[f32], ticks: &[bool]) -> Scaling {
    let given = ticks.iter().filter(|it| **it).count() as f64;
    let wanted = [
        1.0 / (ticks.len() as f64 - given + 2.0),
        (given + 1.0) / (given + 2.0),
    ];
    let pairs = || {
        logits
            .iter()
            .zip(ticks)
            .map(|(x, tick)| (f64::from(*x), wanted[usize::from(*tick)]))
    };
    let loss = |[a, b]: [f64; 2]| {
        pairs()
            .map(|(x, y)| softplus(a * x + b) - y * (a * x + b))
            .sum::<f64>()
    };
    let (mut line, mut least) = ([1.0, 0.0], loss([1.0, 0.0]));
    for _ in 0..30 {
        // The slopes and the curvatures. A little more of the latter keeps equal logits solvable.
        let (mut by_a, mut by_b, mut aa, mut ab, mut bb) = (0.0, 0.0, 1e-6, 0.0, 1e-6);
        for (x, y) in pairs() {
            let p = sigmoid(line[0] * x + line[1]);
            let (error, curve) = (p - y, p * (1.0 - p));
            (by_a, by_b) = (by_a + error * x, by_b + error);
            (aa, ab, bb) = (aa + curve * x * x, ab + curve * x, bb + curve);
        }
        let within = |factor: f64| factor.clamp(HOTTEST.recip(), HOTTEST);
        let along_a = within(line[0] - (bb * by_a - ab * by_b) / (aa * bb - ab * ab)) - line[0];
        let along_b = -(by_b + ab * along_a) / bb;
        // What the step would gain.
        if -(by_a * along_a + by_b * along_b) < 1e-9 * least {
            break;
        }
        let shorter = (0..30).map(|halvings| 0.5_f64.powi(halvings));
        let lines = shorter.map(|step| [line[0] + step * along_a, line[1] + step * along_b]);
        let Some(better) = lines.map(|it| (it, loss(it))).find(|it| it.1 < least) else {
            break;
        };
        (line, least) = better;
    }
    Scaling {
        factor: line[0],
        offset: line[1],
    }
}

/// The thresholds with the best sum of micro-F1 and macro-F1. The first would have one for all labels,
/// and the second each label's own. A decision counts in the first by one over all examples, and in
/// the second by one over its label's, so the rarer a label, the nearer its threshold is to its own.
pub fn fit_thresholds(logits: &[f32], line: Scaling, ticks: &[bool], labels: usize) -> Vec<f64> {
    let probabilities = logits
        .iter()
        .map(|it| sigmoid(f64::from(*it) * line.factor + line.offset));
    let decisions = Vec::from_iter(probabilities.zip(ticks.iter().copied()));
    let shared = best_threshold(decisions.clone());
    let usual = ticks.iter().filter(|it| **it).count().max(1) as f64 / labels as f64;
    let threshold = |label: usize| {
        let own = Vec::from_iter(decisions[label..].iter().copied().step_by(labels));
        let examples = own.iter().filter(|it| it.1).count() as f64;
        let rarity = usual / (usual + examples);
        let trust = examples / (examples + EXAMPLES_TO_TRUST);
        shared + (best_threshold(own) - shared) * rarity * trust
    };
    (0..labels).map(threshold).collect()
}

/// Of calibrated probabilities, the threshold with the best F1 is half of that F1. This is steadier
/// than the threshold at which these very decisions reach it.
fn best_threshold(mut decisions: Vec<(f64, bool)>) -> f64 {
    decisions.sort_unstable_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));
    let (examples, mut hits) = (decisions.iter().filter(|it| it.1).count(), 0);
    let f1 = |(earlier, (_, is_given)): (usize, (f64, bool))| {
        hits += usize::from(is_given);
        2.0 * hits as f64 / (examples + earlier + 1) as f64
    };
    match examples {
        0 => 0.5,
        _ => {
            0.5 * decisions
                .into_iter()
                .enumerate()
                .map(f1)
                .fold(0.0, f64::max)
        }
    }
}

#[cfg(test)]
mod tests {
    use approx::assert_abs_diff_eq;

    use super::*;

    #[test]
    fn each_probability_becomes_the_share_that_was_given() {
        // Of 8 logits of -3, 1 is given; of 8 of 5, 5 are. Their targets are 7/8 and 1/12.
        let logits = [[-3.0; 8], [5.0; 8]].concat();
        let ticks = Vec::from_iter((0..16).map(|at| at == 0 || at > 10));
        let Scaling { factor, offset } = fit_line(&logits, &ticks);
        for (logit, given) in [(-3.0, 1.0), (5.0, 5.0)] {
            let share = (given * 7.0 / 8.0 + (8.0 - given) / 12.0) / 8.0;
            assert_abs_diff_eq!(sigmoid(factor * logit + offset), share, epsilon = 1e-4);
        }
    }

    #[test]
    fn a_threshold_is_half_of_the_best_f1() {
        // The first three find two of three examples.
        let given = [true, false, true, false, false, false, false, true];
        let decisions = (0..8).map(|rank| (0.9 - 0.1 * rank as f64, given[rank]));
        assert_abs_diff_eq!(best_threshold(decisions.collect()), 1.0 / 3.0);
    }
}
