//! `wgpu-attn explain`

mod flow;
mod json;
mod selection;
mod subject;
mod svg;

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use console::style;

use super::Common;
use super::draw::{self, Page};
use super::input::{Reading, positive};
use super::output::{OutputFile, note, say};
use super::train::BuiltIn;
use selection::{Layer, Selection};
use subject::Subject;

#[derive(Args)]
#[command(mut_arg("epochs", |epochs| epochs.conflicts_with_all(["model", "text"])))]
pub struct Options {
    /// The folder that `train` wrote, or a BERT-family classifier by its folder or Hugging Face name [default: train the max-index model now]
    model: Option<PathBuf>,
    /// A file to take the input from, in any format that `predict` reads
    data: Option<PathBuf>,
    /// The input of a text model; without MODEL, of one untrained self-attention
    #[arg(long, conflicts_with_all = ["data", "rows", "example"], allow_hyphen_values = true)]
    text: Option<String>,
    /// The second text, for a model of pairs
    #[arg(
        long,
        requires = "text",
        requires = "model",
        allow_hyphen_values = true
    )]
    pair: Option<String>,
    /// The input of a max-index model, as row numbers such as 17,250,3
    #[arg(long, value_delimiter = ',', conflicts_with_all = ["data", "example"])]
    rows: Vec<u32>,
    /// Which record of DATA, or which fresh example of the max-index task, from 1 [default: 1]
    #[arg(long, value_name = "NUMBER", value_parser = positive)]
    example: Option<usize>,
    #[command(flatten)]
    training: BuiltIn,
    /// Also draw the flow and every chosen head in this file
    #[arg(long, value_name = "FILE", help_heading = "What to show")]
    svg: Option<PathBuf>,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    reading: Reading,
}

pub(super) fn run(options: &Options, common: &Common) -> Result<()> {
    let claim = |path| OutputFile::claim(path, &svg::PICTURE);
    let picture = options.svg.as_deref().map(claim).transpose()?;
    let device = common.open(Default::default(), None)?;
    let subject = Subject::new(options, &device)?;
    let layers = options.selection.of(&subject)?;
    if let Some(file) = picture {
        file.write(&svg::picture(&subject, &layers)?)?;
        if file.is_standard_output() {
            return Ok(());
        }
        note!("Picture: {}", file.path().display());
    }
    match common.json {
        true => Ok(say!("{}", json::document(&device, &subject, &layers)?)?),
        false => print(&subject, &layers),
    }
}

fn print(subject: &Subject, layers: &[Layer]) -> Result<()> {
    let (page, width) = (Page { is_silent: false }, draw::width());
    page.heading("Data flow")?;
    let lines = flow::lines(subject, width).into_iter();
    page.lines(lines.map(|line| match line.is_remark {
        true => style(line.text).dim().to_string(),
        false => line.text,
    }))?;
    for layer in layers {
        let panels = match layer.has_overview() {
            true => vec![layer.overview()],
            false => layer.head_panels(),
        };
        for panel in panels {
            page.heading(&panel.title)?;
            page.prose(&layer.caption())?;
            page.figure(panel.map.lines(width))?;
        }
    }
    if let Some(verdict) = subject.verdict() {
        page.heading("Answer")?;
        page.prose(&verdict)?;
    }
    Ok(())
}
