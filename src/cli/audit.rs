//! `wgpu-attn audit`

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, ValueEnum};
use serde_json::{Value, json};
use wgpu_attn::FutureExt;
use wgpu_attn::fit::{Audit, Findings, Suspect};
use wgpu_attn::results::{numbered, write_csv};

use super::notes::Notes;
use super::output::cells::excerpts;
use super::output::{column, note, percent, say};
use super::train::{Choices, Watcher};
use super::{Common, scores};

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    /// For reading
    Table,
    /// One object, with the figures and the suspects
    Json,
    /// The suspects, for a spreadsheet
    Csv,
}

#[derive(Args)]
#[command(allow_negative_numbers = true)]
pub struct Options {
    /// Texts or sequences of one class each, in any format that `train` reads
    #[arg(required = true)]
    data: Vec<PathBuf>,
    /// The parts to cut the rows into; each is scored by a model of all the others
    #[arg(long, default_value_t = 5)]
    folds: usize,
    /// [default: table, or json with --json]
    #[arg(long)]
    format: Option<Format>,
    #[command(flatten)]
    choices: Choices,
}

pub(super) fn run(options: &Options, common: &Common) -> Result<()> {
    let format = common.format(options.format, Format::Table, Format::Json)?;
    let settings = options.choices.settings(&options.data);
    let precision = settings.precision;
    let audit = Audit::new(settings, options.folds, &mut Notes::default())?;
    let device = common.open(options.choices.tier, precision)?;
    let findings = audit.run(&device, &mut Watcher::bar_only()).block_on()?;
    match format {
        Format::Table => print_table(&findings),
        Format::Json => Ok(say!("{}", as_json(&findings, options.folds))?),
        Format::Csv => print_csv(&findings),
    }
}

/// `text`, `text_2` and so on, with their values.
fn texts(suspect: &Suspect) -> impl Iterator<Item = (String, &String)> {
    (1..).map(|it| numbered("text", it)).zip(&suspect.texts)
}

fn as_json(findings: &Findings, folds: usize) -> Value {
    let suspect = |it: &Suspect| {
        let mut suspect = Value::from_iter(texts(it).map(|(key, text)| (key, text.as_str())));
        suspect["record"] = json!(it.record);
        suspect["label"] = json!(it.label);
        suspect["suggested"] = json!(it.suggested);
        suspect["probability"] = json!(it.probability);
        suspect
    };
    let mut result = scores::in_full(&findings.evaluation, &findings.labels.0);
    result["folds"] = folds.into();
    result["suspects"] = findings.suspects.iter().map(suspect).collect();
    result
}

fn print_csv(findings: &Findings) -> Result<()> {
    note!("{}", scores::line(&findings.evaluation));
    let mut out = BufWriter::new(io::stdout());
    let most_texts = findings.suspects.iter().map(|it| it.texts.len()).max();
    let slots = 0..most_texts.unwrap_or(0);
    let headings = ["record", "label", "suggested", "probability"].map(String::from);
    let text_headings = slots.clone().map(|it| numbered("text", it + 1));
    write_csv(&mut out, headings.into_iter().chain(text_headings))?;
    for it in &findings.suspects {
        let (record, probability) = (it.record.to_string(), format!("{:.6}", it.probability));
        let cells = [&record, &it.label, &it.suggested, &probability].map(String::as_str);
        let texts = (slots.clone()).map(|slot| it.texts.get(slot).map_or("", String::as_str));
        write_csv(&mut out, cells.into_iter().chain(texts))?;
    }
    Ok(out.flush()?)
}

fn print_table(findings: &Findings) -> Result<()> {
    let suspects = &findings.suspects;
    say!("{}\n", scores::line(&findings.evaluation))?;
    let Some(first) = suspects.first() else {
        return Ok(say!("No label looks wrong.")?);
    };
    say!(
        "Labels to check, as a model that had not seen the row prefers another: {}",
        suspects.len()
    )?;
    let of = |heading, cell: fn(&Suspect) -> String| {
        column(heading, &Vec::from_iter(suspects.iter().map(cell)))
    };
    let (record, records) = of("record", |it| it.record.to_string());
    let (label, labels) = of("label", |it| it.label.clone());
    let (suggested, suggestions) = of("suggested", |it| it.suggested.clone());
    let text = if first.texts.is_empty() { "" } else { "  text" };
    say!("{record}  {label}  {suggested}  probability{text}")?;
    for (row, it) in suspects.iter().enumerate() {
        let line = format!(
            "{}  {}  {}  {:>11}  {}",
            records[row],
            labels[row],
            suggestions[row],
            percent(it.probability),
            excerpts(&it.texts)
        );
        say!("{}", line.trim_end())?;
    }
    Ok(())
}
