//! A page about a run, for people to read. It has no scripts, and loads nothing.

mod about;
mod classes;
mod curves;
mod mistakes;
mod passage;
mod scores;
mod series;
pub mod wording;

use minijinja::Environment;
use minijinja::value::Serde;
use serde_json::json;

use super::fit::Outcome;
use crate::{Error, Result};

const TEMPLATE: &str = include_str!("report.html");
const STYLE: &str = include_str!("report.css");
/// A longer name loses its middle.
const LONGEST_NAME: usize = 200;

/// Whether the [page](html) shows some of the user's examples, and so should be read before it is shared.
pub fn quotes_data(outcome: &Outcome) -> bool {
    let has_mistakes = (outcome.scores.first()).is_some_and(|(_, it)| !it.mistakes().is_empty());
    has_mistakes && outcome.background.training.is_some()
}

/// The whole page. It runs the outcome's predictor on the mistakes, and on a sample of the training rows.
pub async fn html(outcome: &mut Outcome) -> Result<String> {
    let mut page = json!({
        "quotes": quotes_data(outcome),
        "run": about::run(outcome),
        "charts": curves::charts(outcome),
        "scores": scores::cards(outcome).await?,
    });
    // Looking into the test rows would use them up, so the details are of the validation rows if there are any.
    if let Some((held_out, evaluation)) = outcome.scores.first() {
        let training = outcome.background.training.as_ref();
        page["details"] = json!({
            "rows": held_out.name,
            "confusions": classes::confusions(evaluation, &held_out.labels),
            "matrix": classes::matrix(evaluation, &held_out.labels),
            "classes": classes::table(evaluation, &held_out.labels, training),
            "thresholds": scores::thresholds(evaluation),
            "mistakes": mistakes::largest(held_out, evaluation, &mut outcome.predictor).await?,
        });
    }

    let mut templates = Environment::new();
    templates.add_global("style", STYLE);
    templates.add_filter("capital", |it: &str| it[..1].to_uppercase() + &it[1..]);
    templates.add_filter("glued", |it: &str| it.replace(" %", "\u{a0}%"));
    templates.add_filter("grouped", grouped);
    templates.add_filter("pieces", pieces);
    // The name's ending has every value escaped as HTML.
    let page = templates.render_named_str("report.html", TEMPLATE, Serde(page));
    page.map_err(|cause| Error::Invalid(cause.to_string()))
}

/// Such as `12,345`.
fn grouped(count: usize) -> String {
    match count {
        ..1000 => count.to_string(),
        _ => format!("{},{:03}", grouped(count / 1000), count % 1000),
    }
}

/// A label or a path, cut where a line may break although there is no space.
fn pieces(name: &str) -> Vec<String> {
    let mut characters = Vec::from_iter(wording::printable(name).chars());
    if characters.len() > LONGEST_NAME {
        let half = LONGEST_NAME / 2;
        characters.splice(half..characters.len() - half, ['…']);
    }
    let pieces = characters.split_inclusive(|it| "_/\\|".contains(*it));
    pieces.map(String::from_iter).collect()
}
