//! An evaluation's figures in words and as JSON, with what says how far to trust them.

use serde_json::{Value, json};
use wgpu_attn::model::{ClassScore, Confusion, Coverage, Evaluation, Figure};
use wgpu_attn::report::wording::context;
pub use wgpu_attn::report::wording::{interval, share, value};

pub const CONFUSIONS_SHOWN: usize = 10;

/// Its value, with any [`context`].
pub fn in_context(figure: &Figure, examples: usize) -> String {
    let value = value(figure, examples);
    match context(figure) {
        Some(context) => format!("{value} ({context})"),
        None => value,
    }
}

/// The main figures.
pub fn line(evaluation: &Evaluation) -> String {
    let examples = evaluation.examples();
    let main = evaluation.figures().iter().filter(|it| it.is_main);
    let figures = main.map(|it| format!("{} {}   ", it.title, in_context(it, examples)));
    format!("{}{examples} examples", String::from_iter(figures))
}

/// A class's precision, recall and F1.
pub fn of_class(class: &ClassScore) -> [String; 3] {
    [class.precision, class.recall, class.f1].map(|it| share(it, class.examples))
}

pub fn summary(evaluation: &Evaluation) -> Value {
    let mut summary = Value::from_iter(evaluation.figures().iter().map(|it| (it.key, it.value)));
    summary["examples"] = evaluation.examples().into();
    if let Some(hits) = evaluation.figures().iter().find_map(|it| it.hits) {
        summary["interval"] = hits.interval().into();
        summary["majority_share"] = hits.majority_share().into();
    }
    summary
}

/// The summary, with the classes, the most frequent confusions and the thresholds, if the task has them.
pub fn in_full(evaluation: &Evaluation, labels: &[String]) -> Value {
    let class = |it: ClassScore| {
        json!({
            "label": labels[it.class],
            "examples": it.examples,
            "precision": it.precision,
            "recall": it.recall,
            "f1": it.f1,
        })
    };
    let confusion = |it: Confusion| json!({"label": labels[it.truth], "predicted": labels[it.predicted], "examples": it.examples});
    let threshold = |it: Coverage| {
        let hits = Some(it.hits).filter(|it| it.examples > 0);
        json!({
            "threshold": it.threshold,
            "coverage": it.share,
            "examples": it.hits.examples,
            "accuracy": hits.map(|it| it.accuracy()),
            "interval": hits.map(|it| it.interval()),
            "majority_share": hits.map(|it| it.majority_share()),
        })
    };
    let confusions = evaluation.confusions().into_iter().take(CONFUSIONS_SHOWN);
    let mut result = summary(evaluation);
    if !evaluation.classes().is_empty() {
        result["classes"] = evaluation.classes().into_iter().map(class).collect();
    }
    if evaluation.matrix().next().is_some() {
        result["confusions"] = confusions.map(confusion).collect();
    }
    if !evaluation.coverage().is_empty() {
        result["thresholds"] = evaluation.coverage().into_iter().map(threshold).collect();
    }
    result
}
