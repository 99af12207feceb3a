//! Predictions as a table, JSON Lines or CSV.

use std::io::Write;

use anyhow::Result;
use clap::ValueEnum;
use console::{Alignment, pad_str};
use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};
use wgpu_attn::files::Inputs;
use wgpu_attn::model::{Answer, Prediction};

use crate::cli::answers;
use crate::cli::output::{column, percent, printable};

/// The characters of a record's texts that a table shows.
const EXCERPT: usize = 60;
/// Rows are printed as they come, so these columns cannot follow their content.
const LABELS_WIDTH: usize = 36;
const NUMBER_WIDTH: usize = 14;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Format {
    /// For reading
    Table,
    /// One JSON object a line
    Jsonl,
    /// For a spreadsheet
    Csv,
}

/// Labels with their probabilities, the likeliest first.
type Ranking = [(usize, f64)];

pub struct Printer {
    format: Format,
    top_k: Option<usize>,
    labels: Vec<String>,
    /// The labels as a table or CSV writes them.
    cells: Vec<String>,
    /// The heading of a table's column of labels.
    heading: String,
    records: usize,
}

/// One record, and what the model made of it.
struct Row<'a> {
    /// Each input's heading and content.
    inputs: Vec<(String, &'a str)>,
    /// Unless it is simply the first of the ranking.
    answer: Option<&'a Answer>,
    prediction: &'a Prediction,
}

impl Printer {
    pub fn new(format: Format, labels: &[String], top_k: Option<usize>) -> Self {
        let (heading, cells) = match format {
            Format::Table => column("label", labels),
            Format::Jsonl => Default::default(),
            Format::Csv => (String::new(), labels.iter().map(|it| as_text(it)).collect()),
        };
        Self {
            format,
            top_k,
            labels: labels.into(),
            cells,
            heading,
            records: 0,
        }
    }

    /// The output for the next records. The first comes under a header.
    pub fn lines(&mut self, inputs: &Inputs, predictions: &[Prediction]) -> Result<Vec<u8>> {
        let mut out = Vec::new();
        for (index, prediction) in predictions.iter().enumerate() {
            self.records += 1;
            let number = self.records.to_string();
            let row = || Row {
                inputs: match inputs.texts_of(index) {
                    [] => vec![("sequence".into(), &number)],
                    texts => (1..)
                        .map(|at| numbered("text", at))
                        .zip(texts.iter().map(String::as_str))
                        .collect(),
                },
                answer: Some(prediction.answer()).filter(|it| !matches!(it, Answer::Label(_))),
                prediction,
            };
            match self.format {
                Format::Table => self.table_row(&mut out, &row())?,
                Format::Jsonl => self.json_line(&mut out, prediction)?,
                Format::Csv => self.csv_row(&mut out, &row())?,
            }
        }
        Ok(out)
    }

    fn ranking(&self, prediction: &Prediction, usual: usize) -> Vec<(usize, f64)> {
        let mut ranking = prediction.ranked();
        ranking.truncate(self.top_k.unwrap_or(usual));
        ranking
    }

    fn table_row(&self, out: &mut Vec<u8>, row: &Row) -> Result<()> {
        let ranking = self.ranking(row.prediction, usize::from(row.answer.is_none()));
        let answer = row.answer.map(|it| match it {
            Answer::Labels(given) => {
                let label = |it: &usize| {
                    format!(
                        "{} {:.0} %",
                        self.cells[*it].trim_end(),
                        100.0 * probability(row, *it)
                    )
                };
                [
                    answers::key(it),
                    &Vec::from_iter(given.iter().map(label)).join(", "),
                ]
                .map(|cell| pad(cell, LABELS_WIDTH, Alignment::Left))
            }
            _ => [answers::key(it), &answers::text(it, &self.labels)]
                .map(|cell| pad(cell, NUMBER_WIDTH, Alignment::Right)),
        });
        let [answer_heading, answer] = answer.unwrap_or_default();
        if self.records == 1 {
            let pairs = format!("{}  probability  ", self.heading).repeat(ranking.len());
            writeln!(out, "{answer_heading}{pairs}{}", row.inputs[0].0)?;
        }
        write!(out, "{answer}")?;
        for (class, probability) in ranking {
            write!(out, "{}  {:>11}  ", self.cells[class], percent(probability))?;
        }
        let excerpt =
            |(_, text): &(_, &str)| match text.char_indices().nth(EXCERPT / row.inputs.len()) {
                Some((end, _)) => printable(&text[..end]) + "…",
                None => printable(text),
            };
        Ok(writeln!(
            out,
            "{}",
            Vec::from_iter(row.inputs.iter().map(excerpt)).join(" ‖ ")
        )?)
    }

    fn json_line(&self, out: &mut Vec<u8>, prediction: &Prediction) -> Result<()> {
        struct InOrder<'a>(&'a Ranking, &'a [String]);
        impl Serialize for InOrder<'_> {
            fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
                to.collect_map(
                    self.0
                        .iter()
                        .map(|(label, share)| (&self.1[*label], *share as f32)),
                )
            }
        }
        let (answer, ranking) = (prediction.answer(), self.ranking(prediction, usize::MAX));
        let mut serializer = serde_json::Serializer::new(&mut *out);
        let mut line = serializer.serialize_map(None)?;
        line.serialize_entry(answers::key(answer), &answers::json(answer, &self.labels))?;
        if !ranking.is_empty() {
            line.serialize_entry("probabilities", &InOrder(&ranking, &self.labels))?;
        }
        line.end()?;
        Ok(writeln!(out)?)
    }

    fn csv_row(&self, out: &mut Vec<u8>, row: &Row) -> Result<()> {
        let mut columns = Vec::from_iter(
            row.inputs
                .iter()
                .map(|(name, it)| (name.clone(), as_text(it))),
        );
        columns.extend(row.answer.map(|it| {
            (
                answers::key(it).into(),
                as_text(&answers::text(it, &self.labels)),
            )
        }));
        // Only the first row needs them.
        let heading = |name: &dyn Fn() -> String| {
            if self.records == 1 {
                name()
            } else {
                String::new()
            }
        };
        if let (Some(Answer::Labels(_)), None) = (row.answer, self.top_k) {
            for (label, name) in self.labels.iter().enumerate() {
                let name = heading(&|| format!("probability_{}", printable(name)));
                columns.push((name, format!("{:.6}", probability(row, label))));
            }
        } else {
            for (rank, (label, probability)) in (1..).zip(self.ranking(row.prediction, 1)) {
                columns.push((
                    heading(&|| numbered("label", rank)),
                    self.cells[label].clone(),
                ));
                columns.push((
                    heading(&|| numbered("probability", rank)),
                    format!("{probability:.6}"),
                ));
            }
        }
        let mut writer = csv::Writer::from_writer(out);
        if self.records == 1 {
            writer.write_record(columns.iter().map(|(name, _)| name))?;
        }
        writer.write_record(columns.iter().map(|(_, cell)| cell))?;
        Ok(writer.flush()?)
    }
}

fn probability(row: &Row, label: usize) -> f64 {
    row.prediction.loss(label).map_or(0.0, |loss| (-loss).exp())
}

/// `label`, `label_2` and so on.
fn numbered(name: &str, number: usize) -> String {
    if number == 1 {
        name.into()
    } else {
        format!("{name}_{number}")
    }
}

fn pad(cell: &str, width: usize, alignment: Alignment) -> String {
    pad_str(cell, width, alignment, None).into_owned() + "  "
}

/// A cell on one line that no spreadsheet takes for a formula.
fn as_text(cell: &str) -> String {
    let cell = printable(cell);
    let is_formula = cell.trim_start().starts_with(['=', '+', '-', '@']);
    let is_number = cell.parse().is_ok_and(f64::is_finite);
    if is_formula && !is_number {
        format!("'{cell}")
    } else {
        cell
    }
}
