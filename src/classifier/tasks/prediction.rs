//! What a model says about one example.

use super::{Answer, Task};

/// A model's answer for one example, and how sure it is. Labels are numbered as the model's are.
#[derive(Debug, Clone, PartialEq)]
pub struct Prediction {
    pub(super) answer: Answer,
    /// For each label. A number has none.
    pub(super) log_probabilities: Vec<f64>,
    pub(super) logits: Vec<f64>,
}

impl Prediction {
    /// Of several labels, the likeliest comes first.
    pub fn answer(&self) -> &Answer {
        &self.answer
    }

    /// The head's outputs after calibration: a logit for each label, or the number.
    pub fn logits(&self) -> &[f64] {
        &self.logits
    }

    /// The likeliest label, with its probability. Of equals, it is the first. A number has none, and gives zeros.
    pub fn best(&self) -> (usize, f64) {
        let (label, log) = largest(&self.log_probabilities);
        (label, log.exp())
    }

    /// Every label with its probability, the likeliest first.
    pub fn ranked(&self) -> Vec<(usize, f64)> {
        self.likeliest(usize::MAX)
    }

    /// The first `count` of [`Self::ranked`], which is quicker for a few.
    pub fn likeliest(&self, count: usize) -> Vec<(usize, f64)> {
        let mut ranked: Vec<_> = self.log_probabilities.iter().copied().enumerate().collect();
        let order = |a: &(usize, f64), b: &(usize, f64)| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0));
        if count < ranked.len() {
            ranked.select_nth_unstable_by(count.saturating_sub(1), order);
            ranked.truncate(count);
        }
        ranked.sort_unstable_by(order);
        ranked.iter_mut().for_each(|(_, log)| *log = log.exp());
        ranked
    }

    /// A label's probability, which is 0 if the model has no such label.
    pub fn probability(&self, label: usize) -> f64 {
        self.loss(label).map_or(0.0, |loss| (-loss).exp())
    }

    /// The probability of the answer's label. Of several labels, it is that of the least certain decision,
    /// for or against one. A number has none.
    pub fn confidence(&self) -> Option<f64> {
        match &self.answer {
            Answer::Label(label) => Some(self.probability(*label)),
            Answer::Labels(given) => {
                let of_decision = |label| match given.contains(&label) {
                    true => self.probability(label),
                    false => 1.0 - self.probability(label),
                };
                let labels = 0..self.log_probabilities.len();
                labels.map(of_decision).reduce(f64::min)
            }
            Answer::Number(_) => None,
        }
    }

    /// The negative logarithm of a label's probability, unless the model has no such label.
    pub fn loss(&self, class: usize) -> Option<f64> {
        let log = self.log_probabilities.get(class);
        log.filter(|it| it.is_finite()).map(|log| -log)
    }

    /// The same prediction of one class, where each class has a new number. The model lacks any others.
    pub(crate) fn renumbered(self, numbers: &[usize]) -> Self {
        let mut logs = vec![f64::NEG_INFINITY; numbers.iter().max().map_or(0, |last| last + 1)];
        for (number, log) in numbers.iter().zip(self.log_probabilities) {
            logs[*number] = logs[*number].max(log);
        }
        Self {
            answer: Answer::Label(largest(&logs).0),
            log_probabilities: logs.clone(),
            logits: logs,
        }
    }
}

impl Task {
    /// Whether its predictions have a [confidence](Prediction::confidence).
    pub fn has_confidence(&self) -> bool {
        self.rules().decode(vec![0.0]).confidence().is_some()
    }
}

/// The first of the largest values, with its index.
pub(super) fn largest(values: &[f64]) -> (usize, f64) {
    let values = values.iter().copied().enumerate();
    values.fold((0, f64::MIN), |a, b| if b.1 > a.1 { b } else { a })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_likeliest_come_in_order_and_equals_by_their_number() {
        let prediction = Prediction::new(&[1.0, 3.0, 2.0, 3.0, 2.0], 1.0).unwrap();
        for count in 0..7 {
            let labels = prediction.likeliest(count).into_iter().map(|it| it.0);
            assert_eq!(Vec::from_iter(labels), [1, 3, 2, 4, 0][..count.min(5)]);
        }
    }
}
