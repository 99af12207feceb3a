//! The page that `train` leaves in the model's folder. It has no scripts, and loads nothing.

mod figures;

use std::fs::{self, File};
use std::io::Read;
use std::path::Path;

use anyhow::Result;
use minijinja::Environment;
use minijinja::value::Serde;
use serde_json::{Value, json};
use wgpu_attn::FutureExt;
use wgpu_attn::model::{Evaluation, Mistake, Predictor};
use wgpu_attn::train::History;

use super::eval;
use super::input::HeldOut;
use super::output::{note, percent, printable};

pub(super) const FILE: &str = "report.html";
const TEMPLATE: &str = include_str!("report.html");
/// Stands near the start of every report.
const MARK: &str = r#"<meta name="generator" content="wgpu-attn">"#;

pub(super) fn is_ours(path: &Path) -> bool {
    let mut start = Vec::new();
    let read = File::open(path).and_then(|file| file.take(256).read_to_end(&mut start));
    read.is_ok() && String::from_utf8_lossy(&start).contains(MARK)
}

pub(super) struct Report<'a> {
    pub history: &'a History,
    pub epoch_steps: usize,
    pub kept_epoch: usize,
    /// The first is shown in detail.
    pub scores: &'a [(&'a HeldOut, Evaluation)],
}

impl Report<'_> {
    /// The model is saved by now, so a report that fails costs only a note.
    pub fn write(&self, path: &Path, predictor: &mut Predictor) {
        let has_mistakes = self
            .scores
            .first()
            .is_some_and(|(_, it)| !it.mistakes().is_empty());
        let quotes = has_mistakes && predictor.config().features.are_texts();
        match self
            .render(predictor, quotes)
            .and_then(|page| Ok(fs::write(path, page)?))
        {
            Ok(()) if quotes => note!("Report: {} (it quotes some of your texts)", path.display()),
            Ok(()) => note!("Report: {}", path.display()),
            Err(error) => note!("{} could not be written: {error:#}", path.display()),
        }
    }

    fn render(&self, predictor: &mut Predictor, quotes: bool) -> Result<String> {
        let score = |(held_out, evaluation): &(&HeldOut, Evaluation)| json!({"name": held_out.name, "figures": eval::in_full(evaluation, &held_out.labels.0)});
        let mut page = json!({
            "quotes": quotes,
            "kept_epoch": self.kept_epoch,
            "scores": Value::from_iter(self.scores.iter().map(score)),
            "charts": figures::curves(self.history, self.epoch_steps),
        });
        if let Some((held_out, evaluation)) = self.scores.first() {
            page["matrix"] = figures::matrix(evaluation, &held_out.labels.0);
            page["mistakes"] = mistakes(held_out, evaluation.mistakes(), predictor)?;
        }
        let mut templates = Environment::new();
        templates.add_filter("percent", percent);
        templates.add_filter("printable", printable);
        templates.add_filter("decimal", |it: Option<f64>| {
            it.map_or("–".into(), |it| format!("{it:.3}"))
        });
        // The name's ending has every value escaped as HTML.
        Ok(templates.render_named_str(FILE, TEMPLATE, Serde(page))?)
    }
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
            "truth": held_out.labels.0[mistake.truth],
            "predicted": held_out.labels.0[mistake.predicted],
            "probability": mistake.probability,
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
