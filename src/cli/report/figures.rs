//! The numbers behind the report's charts. The template draws them.

use std::cmp::Reverse;

use serde_json::{Value, json};
use wgpu_attn::model::{Confusion, Evaluation};
use wgpu_attn::train::{History, Point};

/// A larger matrix could not be read, so only the classes with the most mistakes are drawn.
const MOST_CLASSES: usize = 100;

/// The loss and the accuracy by epoch. A point's coordinates go from 0 to 1.
pub fn curves(history: &History, epoch_steps: usize) -> Value {
    let Some(last) = history.training.last() else {
        return json!([]);
    };
    let chart = |title: &str, top: f64, of: fn(&Point) -> f64| {
        let line = |points: &[Point]| {
            let place = |it: &Point| json!([it.step as f64 / last.step as f64, of(it) / top]);
            Value::from_iter(points.iter().map(place))
        };
        let epochs = last.step / epoch_steps;
        json!({
            "title": title,
            "top": top,
            "epochs": epochs,
            "ticks": Value::from_iter((0..=epochs).step_by(epochs.div_ceil(5))),
            "lines": {"training": line(&history.training), "validation": line(&history.validation)},
        })
    };
    let losses = history
        .training
        .iter()
        .chain(&history.validation)
        .map(|it| it.loss);
    // Each quarter of the axis ends on a tenth.
    let top_loss = (losses.fold(0.1, f64::max) / 0.4).ceil() * 0.4;
    json!([
        chart("Loss", top_loss, |it| it.loss),
        chart("Accuracy, %", 100.0, |it| 100.0 * it.accuracy)
    ])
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
