//! How well predictions match the truth.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::Prediction;

const CALIBRATION_BINS: usize = 15;
const MISTAKES_KEPT: usize = 10;

/// Sums over predictions, in memory that does not grow with their number.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Evaluation {
    examples: usize,
    /// By the true and the predicted class.
    counts: BTreeMap<(usize, usize), usize>,
    /// Of the examples whose class the model has: their number, and the sum of their losses.
    losses: (usize, f64),
    /// For each range of confidence, the hits less the sum of the confidences.
    surplus: [f64; CALIBRATION_BINS],
    mistakes: Vec<Mistake>,
}

/// One class's figures. A share of nothing counts as 0.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct ClassScore {
    /// Its number.
    pub class: usize,
    /// The examples that truly are of it.
    pub examples: usize,
    /// The share of its predictions that were right.
    pub precision: f64,
    /// The share of its examples that were found.
    pub recall: f64,
    /// The harmonic mean of the two.
    pub f1: f64,
}

/// A cell of the confusion matrix.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Confusion {
    /// The true class.
    pub truth: usize,
    /// The predicted class.
    pub predicted: usize,
    /// How often that happened.
    pub examples: usize,
}

/// A wrong prediction.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Mistake {
    /// The example's number.
    pub example: usize,
    /// The true class.
    pub truth: usize,
    /// The predicted class.
    pub predicted: usize,
    /// The probability that it was given.
    pub probability: f64,
}

impl Evaluation {
    /// Counts the next example. A `truth` past the model's classes is a mistake without a loss.
    pub fn add(&mut self, prediction: &Prediction, truth: usize) {
        let (predicted, probability) = prediction.best();
        *self.counts.entry((truth, predicted)).or_default() += 1;
        if let Some(loss) = prediction.loss(truth) {
            self.losses = (self.losses.0 + 1, self.losses.1 + loss);
        }
        let bin = ((probability * CALIBRATION_BINS as f64) as usize).min(CALIBRATION_BINS - 1);
        self.surplus[bin] += f64::from(predicted == truth) - probability;
        if predicted != truth {
            let place = self
                .mistakes
                .partition_point(|it| it.probability >= probability);
            let example = self.examples;
            self.mistakes.insert(
                place,
                Mistake {
                    example,
                    truth,
                    predicted,
                    probability,
                },
            );
            self.mistakes.truncate(MISTAKES_KEPT);
        }
        self.examples += 1;
    }

    /// How many were counted.
    pub fn examples(&self) -> usize {
        self.examples
    }

    /// The share that was right.
    pub fn accuracy(&self) -> f64 {
        let hits = self.matrix().filter(|it| it.truth == it.predicted);
        share(hits.map(|it| it.examples).sum(), self.examples)
    }

    /// The mean cross-entropy of the examples whose class the model has, or NaN without any.
    pub fn loss(&self) -> f64 {
        self.losses.1 / self.losses.0 as f64
    }

    /// The mean F1 of the [classes](Self::classes).
    pub fn macro_f1(&self) -> f64 {
        mean(self.classes().iter().map(|it| it.f1))
    }

    /// The mean recall of the classes that have examples.
    pub fn balanced_accuracy(&self) -> f64 {
        let classes = self.classes();
        mean(
            classes
                .iter()
                .filter(|it| it.examples > 0)
                .map(|it| it.recall),
        )
    }

    /// The expected calibration error: the mean gap between confidence and accuracy, over 15 equal
    /// ranges of confidence.
    pub fn calibration_error(&self) -> f64 {
        self.surplus.iter().map(|it| it.abs()).sum::<f64>() / self.examples.max(1) as f64
    }

    /// Each class that was the truth or the prediction at least once, in order.
    pub fn classes(&self) -> Vec<ClassScore> {
        // Hits, examples and predictions.
        let mut sums = BTreeMap::<usize, [usize; 3]>::new();
        for Confusion {
            truth,
            predicted,
            examples,
        } in self.matrix()
        {
            sums.entry(truth).or_default()[0] += examples * usize::from(truth == predicted);
            sums.entry(truth).or_default()[1] += examples;
            sums.entry(predicted).or_default()[2] += examples;
        }
        let score = |(class, [hits, examples, predictions]): (usize, [usize; 3])| ClassScore {
            class,
            examples,
            precision: share(hits, predictions),
            recall: share(hits, examples),
            f1: share(2 * hits, examples + predictions),
        };
        sums.into_iter().map(score).collect()
    }

    /// The cells of the confusion matrix that are not 0.
    pub fn matrix(&self) -> impl Iterator<Item = Confusion> {
        (self.counts.iter()).map(|(&(truth, predicted), &examples)| Confusion {
            truth,
            predicted,
            examples,
        })
    }

    /// The cells off the diagonal, the most frequent first.
    pub fn confusions(&self) -> Vec<Confusion> {
        let mut confusions: Vec<_> = self
            .matrix()
            .filter(|it| it.truth != it.predicted)
            .collect();
        confusions.sort_by_key(|it| Reverse(it.examples));
        confusions
    }

    /// The ten most confident mistakes, in that order.
    pub fn mistakes(&self) -> &[Mistake] {
        &self.mistakes
    }
}

fn share(part: usize, whole: usize) -> f64 {
    part as f64 / whole.max(1) as f64
}

fn mean(values: impl Iterator<Item = f64>) -> f64 {
    let (count, sum) = values.fold((0, 0.0), |(count, sum), value| (count + 1, sum + value));
    sum / f64::from(count.max(1))
}

#[cfg(test)]
mod tests {
    use approx::assert_abs_diff_eq;

    use super::*;

    /// Each pair is the probability of class 0, of two, and the truth.
    fn evaluate(examples: &[(f32, usize)]) -> Evaluation {
        let mut evaluation = Evaluation::default();
        for &(first, truth) in examples {
            let logits = [first.ln(), (1.0 - first).ln()];
            evaluation.add(&Prediction::new(&logits, 1.0).unwrap(), truth);
        }
        evaluation
    }

    #[test]
    fn a_class_that_the_model_lacks_counts_as_a_mistake() {
        let evaluation = evaluate(&[(0.9, 0), (0.25, 1), (0.7, 2), (0.9, 2)]);
        assert_eq!((evaluation.examples(), evaluation.accuracy()), (4, 0.5));
        // F1 is 1/2, 1 and 0, and recall 1, 1 and 0.
        assert_eq!(evaluation.macro_f1(), 0.5);
        assert_eq!(evaluation.balanced_accuracy(), 2.0 / 3.0);
        assert_abs_diff_eq!(
            evaluation.loss(),
            -(0.9_f64 * 0.75).ln() / 2.0,
            epsilon = 1e-6
        );
        let gaps = (1.8 - 1.0) + (1.0 - 0.75) + 0.7;
        assert_abs_diff_eq!(evaluation.calibration_error(), gaps / 4.0, epsilon = 1e-6);
        let mistaken = evaluation.mistakes().iter().map(|it| it.example);
        assert_eq!(Vec::from_iter(mistaken), [3, 2]);
    }
}
