//! A series as curves over bands of attention, in a box of 1000 × 100 from the top left.

use serde_json::{Value, json};

use super::passage::shades;
use crate::classifier::encoders::{Dataset, Tokens};
use crate::classifier::files::VectorSequences;

const MOST_FEATURES: usize = 3;
const MOST_BANDS: usize = 32;
/// A curve has the lowest and the highest step of each of at most this many stretches, so no spike is lost.
const STRETCHES: usize = 100;

/// `data` has the tokens of `all`, and `shares` the attention on those of the example.
pub fn drawing(all: &VectorSequences, data: &Dataset, example: usize, shares: &[f32]) -> Value {
    let (steps, before) = (
        all.lengths[example],
        all.lengths[..example].iter().sum::<usize>(),
    );
    let values = &all.values[before * all.features..][..steps * all.features];
    let feature = |number| {
        curve(&Vec::from_iter(
            values[number..].iter().copied().step_by(all.features),
        ))
    };

    let end_of = |token: usize| match &*data.tokens {
        Tokens::Vectors {
            stretches: Some(all),
            ..
        } => all[data.examples[example].start + token].end,
        _ => token + 1,
    };
    let together = shares.len().div_ceil(MOST_BANDS).max(1);
    let means = shares
        .chunks(together)
        .map(|it| it.iter().sum::<f32>() / it.len() as f32);
    let mut left = 0;
    let band = |(number, shade): (usize, u8)| {
        let right = 1000 * end_of(shares.len().min(number * together) - 1) / steps;
        let left = std::mem::replace(&mut left, right);
        json!({"left": left, "width": right.saturating_sub(left), "shade": shade})
    };
    json!({
        "steps": steps,
        "features": all.features,
        "curves": Value::from_iter((0..all.features.min(MOST_FEATURES)).map(feature)),
        "bands": Value::from_iter((1..).zip(shades(&Vec::from_iter(means))).map(band)),
    })
}

fn curve(values: &[f32]) -> Value {
    let extremes = |steps: &[usize]| {
        let by_value = |a: &usize, b: &usize| values[*a].total_cmp(&values[*b]);
        let steps = steps.iter().copied();
        [steps.clone().min_by(by_value), steps.max_by(by_value)].map(Option::unwrap_or_default)
    };
    let all = Vec::from_iter(0..values.len());
    let [low, high] = extremes(&all).map(|it| f64::from(values[it]));
    let mut kept = Vec::from_iter(all.chunks(all.len().div_ceil(STRETCHES)).flat_map(extremes));
    kept.sort_unstable();
    kept.dedup();
    let point = |step: &usize| {
        let height = if high > low {
            (f64::from(values[*step]) - low) / (high - low)
        } else {
            0.5
        };
        format!(
            "{},{:.0}",
            (1000 * step + 500) / values.len(),
            92.0 - 84.0 * height
        )
    };
    // A line needs two points, even for one step.
    let points = kept.iter().chain(kept.last()).map(point);
    json!({"points": Vec::from_iter(points).join(" "), "low": rough(low), "high": rough(high)})
}

/// To four digits.
fn rough(value: f64) -> String {
    let text = format!("{value:.3e}");
    match text.parse::<f64>() {
        Ok(rounded) if matches!(rounded.abs(), 0.0 | 1e-3..1e7) => rounded.to_string(),
        _ => text,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_curve_is_thinned_and_keeps_its_spike() {
        let mut values = vec![-2.5; 100_000];
        values[25_031] = 1234.56;
        let curve = curve(&values);
        let points = Vec::from_iter(curve["points"].as_str().unwrap().split(' '));
        assert!(points.len() <= 2 * STRETCHES + 1 && points.contains(&"250,8"));
        assert_eq!([&curve["low"], &curve["high"]], ["-2.5", "1235"]);
    }
}
