//! How many answers were exactly right, and what that says about further ones.

use std::collections::BTreeMap;

use super::evaluation::share;

/// The 97.5th percentile of the normal distribution.
const Z: f64 = 1.959_963_984_540_054;
const THRESHOLDS: [f64; 7] = [0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99];

/// The counts behind an accuracy.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Hits {
    /// All that were counted.
    pub examples: usize,
    /// Those whose answer was exactly right.
    pub right: usize,
    /// Those of the commonest true class, or set of labels.
    pub majority: usize,
}

impl Hits {
    /// The share that was right, or 0 without examples.
    pub fn accuracy(&self) -> f64 {
        share(self.right, self.examples)
    }

    /// Wilson's 95 % interval for the accuracy on further examples that are drawn like these. It takes
    /// them to be independent.
    pub fn interval(&self) -> [f64; 2] {
        let [right, wrong] = [self.right, self.examples - self.right].map(|it| it as f64);
        let variance = right * wrong / self.examples.max(1) as f64;
        let lowest = |count: f64| {
            let margin = Z * (variance + Z * Z / 4.0).sqrt();
            (count + Z * Z / 2.0 - margin) / (right + wrong + Z * Z)
        };
        [lowest(right), 1.0 - lowest(wrong)]
    }

    /// The accuracy of always giving the commonest answer.
    pub fn majority_share(&self) -> f64 {
        share(self.majority, self.examples)
    }
}

/// What is left if only the answers of some [confidence](super::Prediction::confidence) are given.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Coverage {
    /// The least confidence of an answer that is given.
    pub threshold: f64,
    /// The share of the examples that get one.
    pub share: f64,
    /// How those fare.
    pub hits: Hits,
}

/// Counts the hits of all examples, and of those at each threshold of confidence.
#[derive(Debug, Clone, Default, PartialEq)]
pub(super) struct HitCounts {
    all: Counts,
    confident: [Counts; THRESHOLDS.len()],
}

#[derive(Debug, Clone, Default, PartialEq)]
struct Counts {
    hits: Hits,
    by_truth: BTreeMap<Vec<usize>, usize>,
}

impl HitCounts {
    pub fn add(&mut self, truth: &[usize], is_right: bool, confidence: Option<f64>) {
        let reached = THRESHOLDS.partition_point(|it| Some(*it) <= confidence);
        for Counts { hits, by_truth } in self.confident[..reached].iter_mut().chain([&mut self.all])
        {
            let alike = by_truth.entry(truth.into()).or_default();
            *alike += 1;
            hits.majority = hits.majority.max(*alike);
            hits.examples += 1;
            hits.right += usize::from(is_right);
        }
    }

    pub fn all(&self) -> Hits {
        self.all.hits
    }

    pub fn coverage(&self) -> impl Iterator<Item = Coverage> {
        let at = |(threshold, Counts { hits, .. }): (f64, &Counts)| Coverage {
            threshold,
            share: share(hits.examples, self.all.hits.examples),
            hits: *hits,
        };
        THRESHOLDS.into_iter().zip(&self.confident).map(at)
    }
}

#[cfg(test)]
mod tests {
    use approx::assert_abs_diff_eq;

    use super::*;

    fn interval(right: usize, examples: usize) -> [f64; 2] {
        let hits = Hits {
            right,
            examples,
            majority: 0,
        };
        hits.interval()
    }

    /// From SciPy's `binomtest(right, examples).proportion_ci(method="wilson")`.
    #[test]
    fn the_interval_is_wilsons() {
        for (right, examples, expected) in [
            (9, 12, [0.46769467, 0.91105833]),
            (12, 12, [0.75750599, 1.00000000]),
            (2, 4, [0.15003899, 0.84996101]),
            (2827, 3080, [0.90763153, 0.92704173]),
        ] {
            assert_abs_diff_eq!(interval(right, examples)[..], expected[..], epsilon = 1e-8);
        }
    }

    #[test]
    fn the_interval_reaches_the_ends_exactly() {
        assert_eq!([interval(0, 7)[0], interval(7, 7)[1]], [0.0, 1.0]);
        assert_eq!(interval(0, 0), [0.0, 1.0]);
    }

    #[test]
    fn a_threshold_keeps_the_answers_that_reach_it() {
        let mut counts = HitCounts::default();
        counts.add(&[0], false, Some(0.4));
        counts.add(&[0], false, Some(0.5));
        counts.add(&[0], true, Some(0.9));
        counts.add(&[1], true, Some(0.96));
        assert_eq!(counts.all().majority_share(), 0.75);
        let found = (counts.coverage()).map(|it| (it.share, it.hits.right, it.hits.majority));
        let both = (0.5, 2, 1);
        assert_eq!(
            Vec::from_iter(found),
            [
                (0.75, 2, 2),
                both,
                both,
                both,
                both,
                (0.25, 1, 1),
                (0.0, 0, 0)
            ]
        );
    }
}
