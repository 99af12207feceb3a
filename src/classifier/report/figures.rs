//! The numbers behind the report's charts. The template draws them.

use std::cmp::Reverse;

use serde_json::{Value, json};

use crate::classifier::tasks::{Confusion, Evaluation, Figure};
use crate::classifier::train::{History, Point};

/// A larger matrix could not be read, so only the classes with the most mistakes are drawn.
const MOST_CLASSES: usize = 100;

/// The loss and the task's headline figure by epoch. A point's coordinates go from 0 to 1.
pub fn curves(history: &History, epoch_steps: usize, headline: Figure) -> Value {
    let Some(last) = history.training.last() else {
        return json!([]);
    };
    let chart = |title: &str, is_share: bool, of: &dyn Fn(&Point) -> Option<f64>| {
        let highest = history
            .training
            .iter()
            .chain(&history.validation)
            .filter_map(of)
            .reduce(f64::max)?;
        let top = if is_share { 1.0 } else { round_top(highest) };
        let line = |points: &[Point]| {
            let place =
                |it: &Point| Some(json!([it.step as f64 / last.step as f64, of(it)? / top]));
            Value::from_iter(points.iter().filter_map(place))
        };
        let (epochs, unit) = (last.step / epoch_steps, if is_share { 100.0 } else { 1.0 });
        Some(json!({
            "title": if is_share { format!("{title}, %") } else { title.into() },
            "marks": Value::from_iter((0..=4).map(|it| short(unit * top * f64::from(it) / 4.0))),
            "epochs": epochs,
            "ticks": Value::from_iter((0..=epochs).step_by(epochs.div_ceil(5))),
            "lines": {"training": line(&history.training), "validation": line(&history.validation)},
        }))
    };
    // Accuracy is the one figure that training batches have too.
    let score = |it: &Point| {
        it.score
            .or((headline.key == "accuracy").then_some(it.accuracy))
    };
    let charts = [
        chart("loss", false, &|it| Some(it.loss)),
        chart(headline.title, headline.is_share, &score),
    ];
    charts.into_iter().flatten().collect()
}

/// The top of an axis whose quarters end on round numbers.
fn round_top(highest: f64) -> f64 {
    let quarter = highest.max(1e-30) / 4.0;
    let unit = 10_f64.powf(quarter.log10().floor());
    4.0 * unit * (quarter / unit).ceil()
}

/// An axis's mark, in at most five characters or so.
fn short(mark: f64) -> String {
    match mark as f32 {
        mark @ (0.0 | 0.001..1e5) => mark.to_string(),
        mark => format!("{mark:e}"),
    }
}

/// The confusion matrix: its labels, and each cell that is not 0 with its share of its row.
pub fn matrix(evaluation: &Evaluation, labels: &[String]) -> Value {
    let mut classes = evaluation.classes();
    let left_out = classes.len().saturating_sub(MOST_CLASSES);
    classes.sort_by_key(|it| Reverse((it.examples as f64 * (1.0 - it.recall)).round() as usize));
    classes.truncate(MOST_CLASSES);
    classes.sort_by_key(|it| it.class);
    let place = |class| classes.binary_search_by_key(&class, |it| it.class).ok();
    let cell = |it: Confusion| {
        let (row, column) = (place(it.truth)?, place(it.predicted)?);
        let share = it.examples as f64 / classes[row].examples as f64;
        Some(json!({"row": row, "column": column, "examples": it.examples, "share": share}))
    };
    json!({
        "labels": Value::from_iter(classes.iter().map(|it| labels[it.class].as_str())),
        "cells": Value::from_iter(evaluation.matrix().filter_map(cell)),
        "left_out": left_out,
    })
}
