//! The loss and the task's headline figure by epoch.

use serde_json::{Value, json};

use crate::classifier::fit::Outcome;
use crate::classifier::train::Point;

/// A chart for each that was measured. A point goes from 0 to 100 on both axes, from the top left.
pub fn charts(outcome: &Outcome) -> Vec<Value> {
    let (history, headline) = (&outcome.history, outcome.model.task.headline());
    let Some(last) = history.training.last() else {
        return Vec::new();
    };
    let chart = |title: &str, is_share: bool, of: &dyn Fn(&Point) -> Option<f64>| {
        let of = |it: &Point| of(it).filter(|it| it.is_finite());
        let all = history.training.iter().chain(&history.validation);
        let highest = all.filter_map(of).reduce(f64::max)?;
        let top = if is_share { 1.0 } else { round_top(highest) };
        let line = |points: &[Point]| {
            let place = |it: &Point| {
                let shares = [it.step as f64 / last.step as f64, 1.0 - of(it)? / top];
                Some(shares.map(|it| (1000.0 * it).round() / 10.0))
            };
            Vec::from_iter(points.iter().filter_map(place))
        };
        let (epochs, unit) = (outcome.epochs, if is_share { 100.0 } else { 1.0 });
        Some(json!({
            "title": if is_share { format!("{title}, %") } else { title.into() },
            "marks": Value::from_iter((0..=4).map(|it| short(unit * top * f64::from(it) / 4.0))),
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
