//! A page about a run, for people to read. It has no scripts, and loads nothing.

mod figures;
pub mod wording;

use minijinja::Environment;
use minijinja::value::Serde;
use serde_json::{Value, json};

use super::fit::{HeldOut, Outcome};
use super::model::Predictor;
use super::tasks::{Answer, ClassScore, Evaluation, Figure, Mistake};
use crate::{Error, Result};

const TEMPLATE: &str = include_str!("report.html");

/// Whether the [page](html) shows some of the examples, and so should be read before it is shared.
pub fn quotes_data(outcome: &Outcome) -> bool {
    let has_mistakes = (outcome.scores.first()).is_some_and(|(_, it)| !it.mistakes().is_empty());
    has_mistakes && outcome.model.config.features.are_texts()
}

/// The whole page. It runs the outcome's predictor, for the attention on the mistakes.
pub async fn html(outcome: &mut Outcome) -> Result<String> {
    let score = |(held_out, evaluation): &(HeldOut, Evaluation)| {
        let figure = |it: &Figure| {
            let value = wording::value(it, evaluation.examples());
            json!({"title": it.title, "value": value, "context": wording::context(it)})
        };
        let class = |it: ClassScore| json!({"label": held_out.labels.0[it.class], "examples": it.examples, "precision": it.precision, "recall": it.recall, "f1": it.f1});
        json!({
            "name": held_out.name,
            "figures": Value::from_iter(evaluation.figures().iter().map(figure)),
            "details": {"examples": evaluation.examples(), "classes": Value::from_iter(evaluation.classes().into_iter().map(class))},
        })
    };
    let mut page = json!({
        "quotes": quotes_data(outcome),
        "task": outcome.model.task.description(),
        "kept_epoch": outcome.kept_epoch,
        "scores": Value::from_iter(outcome.scores.iter().map(score)),
        "charts": figures::curves(&outcome.history, outcome.epoch_steps, outcome.model.task.headline()),
    });
    if let Some((held_out, evaluation)) = outcome.scores.first() {
        page["matrix"] = figures::matrix(evaluation, &held_out.labels.0);
        page["mistakes"] =
            mistakes(held_out, evaluation.mistakes(), &mut outcome.predictor).await?;
    }
    let mut templates = Environment::new();
    templates.add_filter("percent", |it: f64| format!("{:.2} %", 100.0 * it));
    templates.add_filter("share_of", wording::share);
    templates.add_filter("printable", wording::printable);
    templates.add_filter("decimal", |it: f64| format!("{it:.3}"));
    templates.add_filter("title", |it: &str| it[..1].to_uppercase() + &it[1..]);
    // The name's ending has every value escaped as HTML.
    let page = templates.render_named_str("report.html", TEMPLATE, Serde(page));
    page.map_err(|cause| Error::Invalid(cause.to_string()))
}

async fn mistakes(
    held_out: &HeldOut,
    mistakes: &[Mistake],
    predictor: &mut Predictor,
) -> Result<Value> {
    let data = held_out
        .data
        .subset(&Vec::from_iter(mistakes.iter().map(|it| it.example)));
    let attention = predictor.attention(&data).await?;
    let describe = |(index, (mistake, shares)): (usize, (&Mistake, Vec<f32>))| {
        let most = shares.iter().copied().fold(f32::MIN_POSITIVE, f32::max);
        let token = |(name, share): (String, f32)| json!({"name": name, "share": share, "shade": share / most});
        json!({
            "truth": text(&mistake.truth, &held_out.labels.0),
            "predicted": text(&mistake.predicted, &held_out.labels.0),
            "probability": matches!(mistake.predicted, Answer::Label(_)).then_some(mistake.size),
            "tokens": Value::from_iter(data.token_names(index).into_iter().zip(shares).map(token)),
        })
    };
    Ok(mistakes
        .iter()
        .zip(attention)
        .enumerate()
        .map(describe)
        .collect())
}

fn text(answer: &Answer, labels: &[String]) -> String {
    match answer {
        Answer::Number(value) => wording::number(*value, 6),
        _ => Vec::from_iter(answer.labels().iter().map(|it| labels[*it].as_str())).join("|"),
    }
}
