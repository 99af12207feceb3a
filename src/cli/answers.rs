//! Answers in words and as JSON. It knows their shapes, and no task.

use serde_json::Value;
use wgpu_attn::model::Answer;
use wgpu_attn::report::wording::number;

/// Stands between several labels, where `train` would read them again.
const SEPARATOR: &str = "|";

/// What an answer of its shape is called.
pub fn key(answer: &Answer) -> &'static str {
    match answer {
        Answer::Label(_) => "label",
        Answer::Labels(_) => "labels",
        Answer::Number(_) => "value",
    }
}

pub fn json(answer: &Answer, labels: &[String]) -> Value {
    match answer {
        Answer::Label(label) => labels[*label].as_str().into(),
        Answer::Labels(given) => given.iter().map(|it| labels[*it].as_str()).collect(),
        Answer::Number(number) => (*number).into(),
    }
}

/// For a cell of a table.
pub fn text(answer: &Answer, labels: &[String]) -> String {
    match answer {
        Answer::Number(value) => number(*value, 6),
        _ => Vec::from_iter(answer.labels().iter().map(|it| labels[*it].as_str())).join(SEPARATOR),
    }
}
