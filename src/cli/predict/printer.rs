//! Predictions as a table, JSON Lines or CSV.

use std::io::Write;

use anyhow::Result;
use clap::ValueEnum;
use serde::{Serialize, Serializer};
use wgpu_attn::files::Inputs;
use wgpu_attn::model::Prediction;

use crate::cli::output::{column, percent, printable};

/// The characters of a text that a table shows.
const EXCERPT: usize = 60;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Format {
    /// For reading
    Table,
    /// One JSON object a line
    Jsonl,
    /// For a spreadsheet
    Csv,
}

/// Classes with their probabilities, the likeliest first.
type Ranking = [(usize, f64)];

pub struct Printer {
    format: Format,
    top_k: usize,
    /// As the format writes them.
    labels: Vec<String>,
    /// The heading of a table's column of labels.
    heading: String,
    records: usize,
}

impl Printer {
    pub fn new(format: Format, labels: &[String], top_k: Option<usize>) -> Self {
        let (heading, labels) = match format {
            Format::Table => column("label", labels),
            Format::Jsonl => (String::new(), labels.into()),
            Format::Csv => (String::new(), labels.iter().map(|it| as_text(it)).collect()),
        };
        let usual = if format == Format::Jsonl {
            usize::MAX
        } else {
            1
        };
        Self {
            format,
            top_k: top_k.unwrap_or(usual).min(labels.len()),
            labels,
            heading,
            records: 0,
        }
    }

    /// The output for the next records. The first comes under a header.
    pub fn lines(&mut self, inputs: &Inputs, predictions: &[Prediction]) -> Result<Vec<u8>> {
        let mut out = Vec::new();
        for (index, prediction) in predictions.iter().enumerate() {
            self.records += 1;
            let input = match inputs {
                Inputs::Texts(texts) => ("text", &*texts[index]),
                Inputs::Vectors(_) => ("sequence", &*self.records.to_string()),
            };
            let ranking = &prediction.ranked()[..self.top_k];
            match self.format {
                Format::Table => self.table_row(&mut out, ranking, input)?,
                Format::Jsonl => self.json_line(&mut out, ranking)?,
                Format::Csv => self.csv_row(&mut out, ranking, input)?,
            }
        }
        Ok(out)
    }

    fn table_row(
        &self,
        out: &mut Vec<u8>,
        ranking: &Ranking,
        (kind, input): (&str, &str),
    ) -> Result<()> {
        if self.records == 1 {
            let pair = format!("{}  probability  ", self.heading);
            writeln!(out, "{}{kind}", pair.repeat(self.top_k))?;
        }
        for &(class, probability) in ranking {
            write!(
                out,
                "{}  {:>11}  ",
                self.labels[class],
                percent(probability)
            )?;
        }
        let (shown, more) = match input.char_indices().nth(EXCERPT) {
            Some((end, _)) => (&input[..end], "…"),
            None => (input, ""),
        };
        Ok(writeln!(out, "{}{more}", printable(shown))?)
    }

    fn json_line(&self, out: &mut Vec<u8>, ranking: &Ranking) -> Result<()> {
        #[derive(Serialize)]
        struct Line<'a> {
            label: &'a str,
            #[serde(serialize_with = "in_order")]
            probabilities: Vec<(&'a str, f32)>,
        }
        fn in_order<S: Serializer>(pairs: &[(&str, f32)], to: S) -> Result<S::Ok, S::Error> {
            to.collect_map(pairs.iter().copied())
        }
        let named =
            |&(class, probability): &(usize, f64)| (&*self.labels[class], probability as f32);
        let probabilities: Vec<_> = ranking.iter().map(named).collect();
        serde_json::to_writer(
            &mut *out,
            &Line {
                label: probabilities[0].0,
                probabilities,
            },
        )?;
        Ok(writeln!(out)?)
    }

    fn csv_row(
        &self,
        out: &mut Vec<u8>,
        ranking: &Ranking,
        (kind, input): (&str, &str),
    ) -> Result<()> {
        let mut writer = csv::Writer::from_writer(out);
        if self.records == 1 {
            let further = (2..=self.top_k)
                .flat_map(|rank| [format!("label_{rank}"), format!("probability_{rank}")]);
            let first = [kind, "label", "probability"].map(String::from);
            writer.write_record(first.into_iter().chain(further))?;
        }
        let pairs = (ranking.iter()).flat_map(|(class, probability)| {
            [self.labels[*class].clone(), format!("{probability:.6}")]
        });
        writer.write_record([as_text(input)].into_iter().chain(pairs))?;
        Ok(writer.flush()?)
    }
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
