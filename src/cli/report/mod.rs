//! The page that `train` writes about a run. It has no scripts, and loads nothing.

mod figures;
mod place;

use anyhow::Result;
use minijinja::Environment;
use minijinja::value::Serde;
use serde_json::{Value, json};
use wgpu_attn::FutureExt;
use wgpu_attn::fit::{HeldOut, Outcome};
use wgpu_attn::model::{Answer, Evaluation, Figure, Mistake, Predictor};

use super::output::{OutputFile, note, percent, printable};
use super::{answers, scores};
pub(super) use place::{claim, remove_from};

const TEMPLATE: &str = include_str!("report.html");

/// The model is saved by now, so a report that fails costs only a note. It says whether there is one.
pub(super) fn write(file: &OutputFile, outcome: &mut Outcome) -> bool {
    let has_mistakes = outcome
        .scores
        .first()
        .is_some_and(|(_, it)| !it.mistakes().is_empty());
    let quotes = has_mistakes && outcome.model.config.features.are_texts();
    let written = render(outcome, quotes).and_then(|page| file.write(&page));
    let path = file.path().display();
    match &written {
        Ok(()) if quotes => note!("Report: {path} (it quotes some of your texts)"),
        Ok(()) => note!("Report: {path}"),
        Err(error) => note!("There is no new report: {error:#}"),
    }
    written.is_ok()
}

/// The first of the scores is shown in detail.
fn render(outcome: &mut Outcome, quotes: bool) -> Result<String> {
    let score = |(held_out, evaluation): &(HeldOut, Evaluation)| {
        let figure = |it: &Figure| {
            let value = scores::value(it, evaluation.examples());
            json!({"title": it.title, "value": value, "context": scores::context(it)})
        };
        json!({
            "name": held_out.name,
            "figures": Value::from_iter(evaluation.figures().iter().map(figure)),
            "details": scores::in_full(evaluation, &held_out.labels.0),
        })
    };
    let mut page = json!({
        "quotes": quotes,
        "task": outcome.model.task.description(),
        "kept_epoch": outcome.kept_epoch,
        "scores": Value::from_iter(outcome.scores.iter().map(score)),
        "charts": figures::curves(&outcome.history, outcome.epoch_steps, outcome.model.task.headline()),
    });
    if let Some((held_out, evaluation)) = outcome.scores.first() {
        page["matrix"] = figures::matrix(evaluation, &held_out.labels.0);
        page["mistakes"] = mistakes(held_out, evaluation.mistakes(), &mut outcome.predictor)?;
    }
    let mut templates = Environment::new();
    templates.add_filter("percent", percent);
    templates.add_filter("share_of", scores::share);
    templates.add_filter("printable", printable);
    templates.add_filter("decimal", |it: f64| format!("{it:.3}"));
    templates.add_filter("title", |it: &str| it[..1].to_uppercase() + &it[1..]);
    // The name's ending has every value escaped as HTML.
    Ok(templates.render_named_str("report.html", TEMPLATE, Serde(page))?)
}

fn mistakes(held_out: &HeldOut, mistakes: &[Mistake], predictor: &mut Predictor) -> Result<Value> {
    let data = held_out
        .data
        .subset(&Vec::from_iter(mistakes.iter().map(|it| it.example)));
    let attention = predictor.attention(&data).block_on()?;
    let describe = |(index, (mistake, shares)): (usize, (&Mistake, Vec<f32>))| {
        let most = shares.iter().copied().fold(f32::MIN_POSITIVE, f32::max);
        let token = |(name, share): (String, f32)| json!({"name": name, "share": share, "shade": share / most});
        json!({
            "truth": answers::text(&mistake.truth, &held_out.labels.0),
            "predicted": answers::text(&mistake.predicted, &held_out.labels.0),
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
