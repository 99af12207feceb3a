//! What a model says about one example.

use super::Answer;

/// A model's answer for one example, and how sure it is. Labels are numbered as the model's are.
#[derive(Debug, Clone, PartialEq)]
pub struct Prediction {
    pub(super) answer: Answer,
    /// For each label. A number has none.
    pub(super) log_probabilities: Vec<f64>,
}

impl Prediction {
    /// Of several labels, the likeliest comes first.
    pub fn answer(&self) -> &Answer {
        &self.answer
    }

    /// The likeliest label, with its probability. Of equals, it is the first. A number has none, and gives zeros.
    pub fn best(&self) -> (usize, f64) {
        let (label, log) = largest(&self.log_probabilities);
        (label, log.exp())
    }

    /// Every label with its probability, the likeliest first.
    pub fn ranked(&self) -> Vec<(usize, f64)> {
        let mut ranked: Vec<_> = self.log_probabilities.iter().copied().enumerate().collect();
        ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
        ranked.iter_mut().for_each(|(_, log)| *log = log.exp());
        ranked
    }

    /// The negative logarithm of a label's probability, unless the model has no such label.
    pub fn loss(&self, class: usize) -> Option<f64> {
        self.log_probabilities.get(class).map(|log| -log)
    }
}

/// The first of the largest values, with its index.
pub(super) fn largest(values: &[f64]) -> (usize, f64) {
    let values = values.iter().copied().enumerate();
    values.fold((0, f64::MIN), |a, b| if b.1 > a.1 { b } else { a })
}
