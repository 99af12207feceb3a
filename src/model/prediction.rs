//! From one example's logits to its probabilities.

use crate::Result;
use crate::error::ensure;

/// A model's answer for one example. Classes are numbered as the model's labels are.
#[derive(Debug, Clone, PartialEq)]
pub struct Prediction {
    log_probabilities: Vec<f64>,
}

impl Prediction {
    /// `softmax(logits / temperature)`. It fails unless there are logits, and all are finite.
    pub fn new(logits: &[f32], temperature: f64) -> Result<Self> {
        let mut scaled: Vec<_> = logits
            .iter()
            .map(|it| f64::from(*it) / temperature)
            .collect();
        ensure!(
            !scaled.is_empty() && scaled.iter().all(|it| it.is_finite()),
            "the model's output is not a finite number; check that the input is on the scale of \
             the training data, or train again with a lower learning rate"
        );
        let peak = scaled.iter().copied().fold(f64::MIN, f64::max);
        let total: f64 = scaled.iter().map(|it| (it - peak).exp()).sum();
        let log_total = total.ln();
        scaled
            .iter_mut()
            .for_each(|it| *it = *it - peak - log_total);
        Ok(Self {
            log_probabilities: scaled,
        })
    }

    /// The likeliest class, with its probability. Of equals, it is the first.
    pub fn best(&self) -> (usize, f64) {
        let classes = self.log_probabilities.iter().copied().enumerate();
        let (class, log) = classes.fold((0, f64::MIN), |a, b| if b.1 > a.1 { b } else { a });
        (class, log.exp())
    }

    /// Every class with its probability, the likeliest first.
    pub fn ranked(&self) -> Vec<(usize, f64)> {
        let mut ranked: Vec<_> = self.log_probabilities.iter().copied().enumerate().collect();
        ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
        ranked.iter_mut().for_each(|(_, log)| *log = log.exp());
        ranked
    }

    /// The cross-entropy if `class` is the truth, unless the model has no such class.
    pub fn loss(&self, class: usize) -> Option<f64> {
        self.log_probabilities.get(class).map(|log| -log)
    }
}
