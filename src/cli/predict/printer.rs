//! Predictions as a table, JSON Lines or CSV.

use std::io::Write;

use anyhow::Result;
use clap::ValueEnum;
use console::{Alignment, pad_str};
use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};
use wgpu_attn::files::{Chunk, Record};
use wgpu_attn::model::{Answer, Prediction};
use wgpu_attn::results::Spreadsheet;

use crate::cli::answers;
use crate::cli::notes::with_options;
use crate::cli::output::cells::{EXCERPT, excerpt, excerpts};
use crate::cli::output::{column, percent};

/// Rows are printed as they come, so these columns cannot follow their content.
const KEPT_WIDTH: usize = 12;
const LABELS_WIDTH: usize = 36;
const NUMBER_WIDTH: usize = 14;
/// Stands in a table where an unsure record's label would.
const UNSURE: &str = "?";
const JSON_KEYS: [&str; 3] = ["record", "error", "probabilities"];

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

pub struct Printer<W> {
    out: W,
    format: Format,
    top_k: Option<usize>,
    min_confidence: Option<f64>,
    /// The records so far that did not reach it.
    pub unsure: usize,
    labels: Vec<String>,
    /// The labels as a table writes them.
    cells: Vec<String>,
    /// The heading of a table's column of labels.
    heading: String,
    records: usize,
    /// What the first record has decided for all: the names of the kept columns, and that of the inputs.
    kept: Vec<String>,
    shown: &'static str,
    sheet: Spreadsheet,
}

/// One record, and what the model made of it.
struct Row<'a> {
    record: &'a Record,
    inputs: &'a [String],
    prediction: &'a Prediction,
    is_unsure: bool,
}

impl Row<'_> {
    /// Unless it is simply the first of the ranking.
    fn answer(&self) -> Option<&Answer> {
        Some(self.prediction.answer()).filter(|it| !matches!(it, Answer::Label(_)))
    }
}

impl<W: Write> Printer<W> {
    pub fn new(
        out: W,
        format: Format,
        labels: &[String],
        top_k: Option<usize>,
        min_confidence: Option<f64>,
    ) -> Self {
        let (heading, cells) = column("label", labels);
        Self {
            out,
            format,
            top_k,
            min_confidence,
            unsure: 0,
            labels: labels.into(),
            cells,
            heading,
            records: 0,
            kept: Vec::new(),
            shown: "",
            sheet: Spreadsheet::new(labels, top_k, min_confidence),
        }
    }

    /// Prints some of a chunk's records, each given by its index. The first of all comes under a header.
    pub fn print<'a>(
        &mut self,
        chunk: &Chunk,
        predictions: impl Iterator<Item = (usize, &'a Prediction)>,
    ) -> Result<()> {
        for (index, prediction) in predictions {
            self.records += 1;
            let number = [self.records.to_string()];
            let texts = Some(chunk.inputs.texts_of(index)).filter(|it| !it.is_empty());
            let row = Row {
                record: &chunk.records[index],
                inputs: texts.unwrap_or(&number),
                prediction,
                is_unsure: (self.min_confidence)
                    .is_some_and(|least| prediction.confidence() < Some(least)),
            };
            self.unsure += usize::from(row.is_unsure && row.record.fault.is_none());
            if self.records == 1 {
                self.start(chunk, &row)?;
            }
            match self.format {
                Format::Table => self.table_row(&row)?,
                Format::Jsonl => self.json_line(&row)?,
                Format::Csv => self.sheet.write(&mut self.out, chunk, index, prediction)?,
            }
        }
        Ok(self.out.flush()?)
    }

    fn start(&mut self, chunk: &Chunk, row: &Row) -> Result<()> {
        self.shown = match chunk.inputs.most_texts() {
            0 => "sequence",
            _ => "text",
        };
        let mut own = Vec::from(match self.format {
            Format::Jsonl => JSON_KEYS.map(String::from),
            _ => [self.shown, "label", "probability"].map(String::from),
        });
        own.push(answers::key(row.prediction.answer()).into());
        self.kept = chunk.layout.kept_columns_beside(&own);
        match self.format {
            Format::Jsonl | Format::Csv => Ok(()),
            Format::Table => {
                let kept = String::from_iter(self.kept.iter().map(|it| kept_cell(it)));
                let answer = row
                    .answer()
                    .map(|it| answer_cell(it, answers::key(it)))
                    .unwrap_or_default();
                let pairs = format!("{}  probability  ", self.heading)
                    .repeat(self.table_ranking(row).len());
                Ok(writeln!(self.out, "{kept}{answer}{pairs}{}", self.shown)?)
            }
        }
    }

    fn ranking(&self, row: &Row, usual: usize) -> Vec<(usize, f64)> {
        row.prediction.likeliest(self.top_k.unwrap_or(usual))
    }

    fn table_ranking(&self, row: &Row) -> Vec<(usize, f64)> {
        self.ranking(row, usize::from(row.answer().is_none()))
    }

    fn table_row(&mut self, row: &Row) -> Result<()> {
        let mut line = String::from_iter(row.record.kept_cells().map(|it| kept_cell(&it)));
        if let Some(fault) = &row.record.fault {
            return Ok(writeln!(
                self.out,
                "{line}unreadable: {}",
                with_options(fault)
            )?);
        }
        line.extend(row.answer().map(|answer| {
            let label = |it: &usize| {
                format!(
                    "{} {:.0} %",
                    self.cells[*it].trim_end(),
                    100.0 * row.prediction.probability(*it)
                )
            };
            match answer {
                _ if row.is_unsure => answer_cell(answer, UNSURE),
                Answer::Labels(given) => {
                    answer_cell(answer, &Vec::from_iter(given.iter().map(label)).join(", "))
                }
                _ => answer_cell(answer, &answers::text(answer, &self.labels)),
            }
        }));
        for (class, probability) in self.table_ranking(row) {
            let label = if row.is_unsure {
                UNSURE
            } else {
                &self.cells[class]
            };
            line += &pad_str(label, self.heading.len(), Alignment::Left, None);
            line += &format!("  {:>11}  ", percent(probability));
        }
        Ok(writeln!(self.out, "{line}{}", excerpts(row.inputs))?)
    }

    fn json_line(&mut self, row: &Row) -> Result<()> {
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
        let [record, error, probabilities] = JSON_KEYS;
        let (answer, ranking) = (row.prediction.answer(), self.ranking(row, usize::MAX));
        let is_given = row.record.fault.is_none() && !row.is_unsure;
        let given = is_given.then(|| answers::json(answer, &self.labels));
        let mut bytes = Vec::new();
        let mut serializer = serde_json::Serializer::new(&mut bytes);
        let mut line = serializer.serialize_map(None)?;
        line.serialize_entry(answers::key(answer), &given)?;
        match &row.record.file {
            Some(file) => line.serialize_entry(record, file)?,
            None => line.serialize_entry(record, &self.records)?,
        }
        for (name, value) in self.kept.iter().zip(&row.record.kept) {
            line.serialize_entry(name, value)?;
        }
        match &row.record.fault {
            Some(fault) => {
                line.serialize_entry(error, &format!("unreadable: {}", with_options(fault)))?
            }
            None if ranking.is_empty() => {}
            None => line.serialize_entry(probabilities, &InOrder(&ranking, &self.labels))?,
        }
        line.end()?;
        bytes.push(b'\n');
        Ok(self.out.write_all(&bytes)?)
    }
}

fn kept_cell(cell: &str) -> String {
    pad_str(&excerpt(cell, EXCERPT), KEPT_WIDTH, Alignment::Left, None).into_owned() + "  "
}

fn answer_cell(answer: &Answer, cell: &str) -> String {
    let (width, alignment) = match answer {
        Answer::Labels(_) => (LABELS_WIDTH, Alignment::Left),
        _ => (NUMBER_WIDTH, Alignment::Right),
    };
    pad_str(cell, width, alignment, None).into_owned() + "  "
}
