//! Which labels the model knows well, and which it takes for each other.

use serde_json::{Value, json};

use super::wording::share;
use crate::classifier::encoders::Dataset;
use crate::classifier::tasks::{ClassScore, Confusion, Evaluation, Labels};

/// As many as `eval` lists.
const CONFUSIONS: usize = 10;
/// The matrix has room for the classes of them all, and still fits on a phone.
const MOST_CLASSES: usize = 2 * CONFUSIONS;
/// Labels that take more room side by side go by letters. Wide characters have more bytes.
const HEADING_BYTES: usize = 36;

/// Each label's rows.
fn sizes(evaluation: &Evaluation, labels: &Labels) -> Vec<usize> {
    let mut sizes = vec![0; labels.0.len()];
    (evaluation.classes().iter()).for_each(|it| sizes[it.class] = it.examples);
    sizes
}

/// The most frequent first.
pub fn confusions(evaluation: &Evaluation, labels: &Labels) -> Value {
    let sizes = sizes(evaluation, labels);
    let row = |it: &Confusion| {
        json!({
            "truth": labels.0[it.truth],
            "predicted": labels.0[it.predicted],
            "examples": it.examples,
            "of": sizes[it.truth],
        })
    };
    let all = evaluation.confusions();
    all.iter().take(CONFUSIONS).map(row).collect()
}

/// Its rows, if the task has one. A cell's shade is relative to its row on the diagonal, and elsewhere
/// to the worst confusion, which would otherwise be too pale to see.
pub fn matrix(evaluation: &Evaluation, labels: &Labels) -> Value {
    let (confusions, sizes) = (evaluation.confusions(), sizes(evaluation, labels));
    let classes = match labels.0.len() {
        _ if evaluation.matrix().next().is_none() => Vec::new(),
        all @ ..=MOST_CLASSES => Vec::from_iter(0..all),
        _ => most_confused(&confusions),
    };
    let mut counts = vec![vec![0; classes.len()]; classes.len()];
    let place = |class| classes.iter().position(|it| *it == class);
    for cell in evaluation.matrix() {
        if let (Some(row), Some(column)) = (place(cell.truth), place(cell.predicted)) {
            counts[row][column] = cell.examples;
        }
    }
    let worst = confusions.first().map_or(0, |it| it.examples);
    let row = |((&class, counts), letter): ((&usize, &Vec<usize>), char)| {
        let cell = |(&predicted, &count): (&usize, &usize)| {
            let full = if predicted == class {
                sizes[class]
            } else {
                worst
            };
            json!({"count": count, "text": compact(count, classes.len()), "shade": 100 * count / full.max(1)})
        };
        let cells = Value::from_iter(classes.iter().zip(counts).map(cell));
        json!({"letter": letter, "label": labels.0[class], "cells": cells})
    };
    let longest = classes.iter().map(|it| labels.0[*it].len()).max();
    json!({
        "rows": Value::from_iter(classes.iter().zip(&counts).zip('A'..).map(row)),
        "has_letters": longest.unwrap_or(0) * classes.len() > HEADING_BYTES,
        "is_whole": classes.len() == labels.0.len(),
    })
}

/// Those of as many confusions as fit, in their order.
fn most_confused(confusions: &[Confusion]) -> Vec<usize> {
    let mut classes = Vec::new();
    for it in confusions {
        let mut new = vec![it.truth, it.predicted];
        new.retain(|class| !classes.contains(class));
        if classes.len() + new.len() > MOST_CLASSES {
            break;
        }
        classes.extend(new);
    }
    classes
}

/// A count for a cell of a matrix with so many columns.
fn compact(count: usize, columns: usize) -> String {
    match (count, columns) {
        (..1000, _) | (..10_000, ..=12) | (_, ..=6) => count.to_string(),
        _ => format!("{}k", (count + 500) / 1000),
    }
}

/// Every label: those with rows to score by their F1, and the others. A number has none.
pub fn table(evaluation: &Evaluation, labels: &Labels, training: Option<&Dataset>) -> Value {
    if evaluation.figure("macro_f1").is_nan() {
        return Value::Null;
    }
    let truths = training.and_then(|it| it.truths.as_ref());
    let trained = truths.map(|it| it.counts(labels.0.len()));
    let name = |class: usize| json!({"label": labels.0[class], "trained": trained.as_ref().map(|it| it[class])});
    let row = |it: &ClassScore| {
        let mut row = name(it.class);
        row["examples"] = it.examples.into();
        row["shares"] =
            json!([it.precision, it.recall, it.f1].map(|value| share(value, it.examples)));
        row
    };
    let (mut scored, sizes) = (evaluation.classes(), sizes(evaluation, labels));
    scored.retain(|it| it.examples > 0);
    scored.sort_by(|a, b| a.f1.total_cmp(&b.f1).then(b.examples.cmp(&a.examples)));
    json!({
        "scored": Value::from_iter(scored.iter().map(row)),
        "unscored": Value::from_iter((0..sizes.len()).filter(|it| sizes[*it] == 0).map(name)),
    })
}
