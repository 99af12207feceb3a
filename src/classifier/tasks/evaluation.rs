//! How well predictions match the truth. Each task has a [`Scorer`] that fills an [`Evaluation`].

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::hits::HitCounts;
use super::{Answer, Coverage, Hits, Prediction};
use crate::Result;

const MISTAKES_KEPT: usize = 10;

/// Sums over predictions, in memory that does not grow with their number.
pub(crate) trait Scorer: Send {
    /// Counts the next example. A label past the model's own is a mistake without a loss.
    fn add(&mut self, prediction: &Prediction, truth: Answer) -> Result<()>;

    fn finish(self: Box<Self>) -> Evaluation;
}

/// A model's figures on some labelled examples.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Evaluation {
    pub(super) figures: Vec<Figure>,
    pub(super) classes: Vec<ClassScore>,
    pub(super) matrix: Vec<Confusion>,
    /// What chooses the best epoch when rare labels count as much as common ones. More is better.
    pub(crate) balanced: f64,
    hits: HitCounts,
    mistakes: Vec<Mistake>,
}

/// One number that judges a model.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Figure {
    /// Its name for programs, such as `macro_f1`.
    pub key: &'static str,
    /// Its name for people, such as `macro-F1`.
    pub title: &'static str,
    /// NaN if the examples do not define it.
    pub value: f64,
    /// Whether it is a share, from 0 to 1.
    pub is_share: bool,
    /// Whether it belongs in a summary of one line.
    pub is_main: bool,
    /// If it is an accuracy, the counts that say how far to trust it.
    pub hits: Option<Hits>,
}

impl Figure {
    pub(super) fn number(key: &'static str, title: &'static str, value: f64) -> Self {
        Self {
            key,
            title,
            value,
            is_share: false,
            is_main: true,
            hits: None,
        }
    }

    pub(super) fn share(key: &'static str, title: &'static str, value: f64) -> Self {
        Self {
            is_share: true,
            ..Self::number(key, title, value)
        }
    }

    pub(super) fn accuracy(key: &'static str, title: &'static str, of: &Evaluation) -> Self {
        Self {
            hits: Some(of.hits.all()).filter(|it| it.examples > 0),
            ..Self::share(key, title, of.accuracy())
        }
    }

    pub(super) fn minor(self) -> Self {
        self.main_if(false)
    }

    pub(super) fn main_if(self, is_main: bool) -> Self {
        Self { is_main, ..self }
    }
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
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Mistake {
    /// The example's number.
    pub example: usize,
    /// The right answer.
    pub truth: Answer,
    /// The model's.
    pub predicted: Answer,
    /// How wrong it was: the model's confidence in what was wrong, or the size of a number's error.
    pub size: f64,
}

impl Evaluation {
    /// How many were counted.
    pub fn examples(&self) -> usize {
        self.hits.all().examples
    }

    /// The task's figures, with its headline first.
    pub fn figures(&self) -> &[Figure] {
        &self.figures
    }

    /// The figure with this key, or NaN if the task has none.
    pub fn figure(&self, key: &str) -> f64 {
        let figure = self.figures.iter().find(|it| it.key == key);
        figure.map_or(f64::NAN, |it| it.value)
    }

    /// The share of answers that were exactly right.
    pub fn accuracy(&self) -> f64 {
        self.hits.all().accuracy()
    }

    /// What rising thresholds of confidence would leave, if the task has an accuracy.
    pub fn coverage(&self) -> Vec<Coverage> {
        let has_accuracy = self.figures.iter().any(|it| it.hits.is_some());
        self.hits.coverage().filter(|_| has_accuracy).collect()
    }

    /// The mean of the task's loss, over the examples whose labels the model has, or NaN without any.
    pub fn loss(&self) -> f64 {
        self.figure("loss")
    }

    /// The mean F1 of the [classes](Self::classes).
    pub fn macro_f1(&self) -> f64 {
        mean(self.classes.iter().map(|it| it.f1))
    }

    /// The mean recall of the classes that have examples.
    pub fn balanced_accuracy(&self) -> f64 {
        mean(
            self.classes
                .iter()
                .filter(|it| it.examples > 0)
                .map(|it| it.recall),
        )
    }

    /// For one class an example, the expected calibration error: the mean gap between confidence and
    /// accuracy, over 15 equal ranges of confidence.
    pub fn calibration_error(&self) -> f64 {
        self.figure("calibration_error")
    }

    /// Each label that was the truth or the prediction at least once, in order.
    pub fn classes(&self) -> Vec<ClassScore> {
        self.classes.clone()
    }

    /// For one class an example, the cells of the confusion matrix that are not 0.
    pub fn matrix(&self) -> impl Iterator<Item = Confusion> {
        self.matrix.iter().copied()
    }

    /// The cells off the diagonal, the most frequent first.
    pub fn confusions(&self) -> Vec<Confusion> {
        let mut confusions = Vec::from_iter(self.matrix().filter(|it| it.truth != it.predicted));
        confusions.sort_by_key(|it| Reverse(it.examples));
        confusions
    }

    /// The ten largest mistakes, in that order.
    pub fn mistakes(&self) -> &[Mistake] {
        &self.mistakes
    }

    /// Counts the next example, with the [size](Mistake::size) of its mistake if it was one.
    pub(super) fn count(&mut self, prediction: &Prediction, truth: Answer, size: Option<f64>) {
        let example = self.examples();
        (self.hits).add(truth.labels(), size.is_none(), prediction.confidence());
        let Some(size) = size else { return };
        let place = self.mistakes.partition_point(|it| it.size >= size);
        if place < MISTAKES_KEPT {
            let predicted = prediction.answer.clone();
            self.mistakes.insert(
                place,
                Mistake {
                    example,
                    truth,
                    predicted,
                    size,
                },
            );
            self.mistakes.truncate(MISTAKES_KEPT);
        }
    }
}

/// For each label: its hits, its examples and its predictions.
#[derive(Default)]
pub(super) struct LabelCounts(BTreeMap<usize, [usize; 3]>);

impl LabelCounts {
    /// `truth` is sorted.
    pub fn add(&mut self, truth: &[usize], predicted: &[usize]) {
        truth
            .iter()
            .for_each(|label| self.0.entry(*label).or_default()[1] += 1);
        for label in predicted {
            let counts = self.0.entry(*label).or_default();
            counts[0] += usize::from(truth.binary_search(label).is_ok());
            counts[2] += 1;
        }
    }

    /// The F1 of all labels' decisions together.
    pub fn micro_f1(&self) -> f64 {
        let [hits, examples, predictions] =
            [0, 1, 2].map(|at| self.0.values().map(|it| it[at]).sum::<usize>());
        share(2 * hits, examples + predictions)
    }

    pub fn scores(&self) -> Vec<ClassScore> {
        let score = |(&class, &[hits, examples, predictions]): (&usize, &[usize; 3])| ClassScore {
            class,
            examples,
            precision: share(hits, predictions),
            recall: share(hits, examples),
            f1: share(2 * hits, examples + predictions),
        };
        self.0.iter().map(score).collect()
    }
}

pub(super) fn share(part: usize, whole: usize) -> f64 {
    part as f64 / whole.max(1) as f64
}

fn mean(values: impl Iterator<Item = f64>) -> f64 {
    let (count, sum) = values.fold((0, 0.0), |(count, sum), value| (count + 1, sum + value));
    sum / f64::from(count.max(1))
}
