//! An evaluation's figures in words and as JSON, with what says how far to trust them.

use serde_json::{Value, json};
use wgpu_attn::model::{ClassScore, Confusion, Coverage, Evaluation, Figure, Hits};

use super::answers::number;

pub const CONFUSIONS_SHOWN: usize = 10;

/// A share that was measured on so many examples, in per cent.
pub fn share(value: f64, examples: usize) -> String {
    format!("{} %", digits(value, examples))
}

/// The error of a share falls tenfold, and earns a digit, for a hundred times the examples. Only all
/// of them read as 100, and only none as 0.
fn digits(share: f64, examples: usize) -> String {
    let supported = match examples {
        ..1_000 => 0,
        1_000..100_000 => 1,
        _ => 2,
    };
    let to_an_end = 100.0 * share.min(1.0 - share);
    let is_told_from_it = |decimals: &i32| to_an_end * 10_f64.powi(*decimals) > 0.501;
    let decimals = (supported..9).find(is_told_from_it).unwrap_or(supported) as usize;
    format!("{:.decimals$}", 100.0 * share)
}

pub fn interval(hits: Hits) -> String {
    let [low, high] = hits.interval().map(|it| digits(it, hits.examples));
    format!("{low}–{high} %")
}

/// Its value alone.
pub fn value(figure: &Figure, examples: usize) -> String {
    match figure.value {
        value if !value.is_finite() => "–".into(),
        value if figure.is_share => share(value, examples),
        value => number(value, 4),
    }
}

/// What stands beside an accuracy.
pub fn context(figure: &Figure) -> Option<String> {
    let hits = figure.hits?;
    let majority = share(hits.majority_share(), hits.examples);
    Some(format!(
        "95 % interval {}, majority class {majority}",
        interval(hits)
    ))
}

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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn digits_follow_the_examples_and_never_round_to_all_or_none() {
        for (part, whole, expected) in [
            (2, 3, "67 %"),
            (666, 999, "67 %"),
            (2_000, 3_000, "66.7 %"),
            (200_000, 300_000, "66.67 %"),
            (12, 12, "100 %"),
            (0, 3_000, "0.0 %"),
            (199, 200, "99.5 %"),
            (1, 200, "0.5 %"),
            (9_999, 10_000, "99.99 %"),
        ] {
            assert_eq!(share(part as f64 / whole as f64, whole), expected);
        }
    }
}
