//! Temperature scaling: one number that makes a model's probabilities match how often it is right.

/// The temperature is kept between this and its inverse.
const HOTTEST: f64 = 20.0;

/// The temperature with the least cross-entropy on held-out `logits`, `[examples, classes]`.
///
/// As in Platt's scaling, `1 / (examples + 2)` of each label goes to the other classes. Otherwise a
/// few examples that happen to be all right would make the model certain of everything.
pub(super) fn fit_temperature(logits: &[f32], classes: &[u32]) -> f64 {
    let width = logits.len() / classes.len();
    let doubt = 1.0 / (classes.len() + 2) as f64;
    // By 1 / temperature the loss is convex. Its slope is the mean logit under the predicted
    // probabilities, less that under the wanted ones.
    let slope = |temperature: f64| -> f64 {
        let of_example = |(logits, class): (&[f32], &u32)| {
            let peak = f64::from(logits.iter().copied().fold(f32::MIN, f32::max));
            let (mut total, mut predicted, mut wanted) = (0.0, 0.0, 0.0);
            for (other, logit) in (0..).zip(logits) {
                let logit = f64::from(*logit) - peak;
                let odds = (logit / temperature).exp();
                total += odds;
                predicted += odds * logit;
                wanted += match other == *class {
                    true => logit * (1.0 - doubt),
                    false => logit * doubt / (width - 1) as f64,
                };
            }
            predicted / total - wanted
        };
        logits.chunks(width).zip(classes).map(of_example).sum()
    };
    let (mut cold, mut hot) = (HOTTEST.recip(), HOTTEST);
    for _ in 0..20 {
        let middle = (cold * hot).sqrt();
        *(if slope(middle) > 0.0 {
            &mut cold
        } else {
            &mut hot
        }) = middle;
    }
    (cold * hot).sqrt()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_probability_becomes_the_share_that_was_right() {
        for (right, wanted) in [(6, 0.7_f64), (8, 0.9)] {
            let classes: Vec<_> = (0..8).map(|row| u32::from(row >= right)).collect();
            let temperature = fit_temperature(&[1.0, 0.0].repeat(8), &classes);
            let log_odds = (wanted / (1.0 - wanted)).ln();
            approx::assert_relative_eq!(temperature, log_odds.recip(), max_relative = 1e-4);
        }
    }
}
