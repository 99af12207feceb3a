//! The answer of `/predict`.

use serde::{Deserialize, Serialize};
use wgpu_attn::model::{Answer, Prediction};

/// What a client wants made of the logits, in place of the task's own scores.
#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Function {
    None,
    Sigmoid,
    Softmax,
}

#[derive(Clone, Copy)]
pub struct Style {
    pub is_batch: bool,
    pub function: Option<Function>,
    pub top_k: usize,
}

#[derive(Serialize)]
struct Entry<'a> {
    label: &'a str,
    score: Score,
    /// Of several labels, whether `predict` gives this one. Each has a threshold of its own.
    #[serde(skip_serializing_if = "Option::is_none")]
    given: Option<bool>,
}

/// Each with the digits that `predict` prints.
#[derive(Serialize)]
#[serde(untagged)]
enum Score {
    OfLabel(f32),
    Number(f64),
}

/// The most memory that one example's prediction and its JSON take together.
pub fn bytes_an_example(labels: &[String]) -> usize {
    const BESIDES_THE_LABEL: usize = 80;
    let in_json = |label| serde_json::to_string(label).map_or(0, |it| it.len());
    (labels.iter().map(|it| in_json(it) + BESIDES_THE_LABEL)).sum()
}

pub fn json(predictions: &[Prediction], labels: &[String], style: Style) -> Vec<u8> {
    let entries = |prediction| entries(prediction, labels, style);
    let json = match predictions {
        [only] if !style.is_batch => serde_json::to_vec(&entries(only)),
        all => serde_json::to_vec(&Vec::from_iter(all.iter().map(entries))),
    };
    json.expect("strings and numbers have JSON")
}

/// The highest score first.
fn entries<'a>(prediction: &Prediction, labels: &'a [String], style: Style) -> Vec<Entry<'a>> {
    let answer = prediction.answer();
    let scores = match (style.function, answer) {
        (Some(function), _) => function.ranked(prediction.logits()),
        (None, Answer::Number(number)) => vec![(0, *number)],
        (None, _) => prediction.ranked(),
    };
    let entry = |(label, score): (usize, f64)| Entry {
        label: &labels[label],
        score: match answer {
            Answer::Number(_) => Score::Number(score),
            _ => Score::OfLabel(score as f32),
        },
        given: matches!(answer, Answer::Labels(_)).then(|| answer.labels().contains(&label)),
    };
    scores.into_iter().take(style.top_k).map(entry).collect()
}

impl Function {
    fn ranked(self, logits: &[f64]) -> Vec<(usize, f64)> {
        let mut ranked = Vec::from_iter(logits.iter().copied().enumerate());
        ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
        let peak = ranked[0].1;
        let total: f64 = logits.iter().map(|it| (it - peak).exp()).sum();
        let apply = |logit: f64| match self {
            Self::None => logit,
            Self::Sigmoid => 1.0 / (1.0 + (-logit).exp()),
            Self::Softmax => (logit - peak).exp() / total,
        };
        ranked.iter_mut().for_each(|(_, it)| *it = apply(*it));
        ranked
    }
}
