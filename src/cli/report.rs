//! Writes the report. It goes beside the model's folder, because it quotes the data and folders get shared.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use wgpu_attn::fit::{Destination, Outcome};
use wgpu_attn::{FutureExt, report};

use super::output::{Kind, OutputFile, Refusal, note};

const REPORT: Kind = Kind {
    name: "report",
    option: "--report",
    opening: "<!doctype html>",
    mark: r#"<meta name="generator" content="wgpu-attn">"#,
};

/// The chosen file, or else the usual one. A run does without that if it cannot be written, as when
/// the model's folder is a container's only volume.
pub fn claim(chosen: Option<&Path>, destination: &Destination) -> Result<Option<OutputFile>> {
    if let Some(path) = chosen {
        ensure!(
            !destination.writes(path),
            "{} is a file of the model; choose another with --report",
            path.display()
        );
        return Ok(Some(OutputFile::claim(path, &REPORT)?));
    }
    let Some(path) = beside(destination.path()) else {
        note!("There will be no report; choose a file with --report");
        return Ok(None);
    };
    match OutputFile::claim(&path, &REPORT) {
        Err(refusal @ Refusal::Unwritable(..)) => {
            note!("There will be no report. {refusal}");
            Ok(None)
        }
        claimed => Ok(Some(claimed?)),
    }
}

/// `.` and `..` count by their real names. Nothing is beside the root.
fn beside(folder: &Path) -> Option<PathBuf> {
    let named = match folder.file_name() {
        Some(_) => folder.into(),
        None => fs::canonicalize(folder).ok()?,
    };
    let mut name = named.file_name()?.to_owned();
    name.push(".report.html");
    Some(named.with_file_name(name))
}

/// The model is saved by now, so a report that fails costs only a note. It says whether there is one.
pub fn write(file: &OutputFile, outcome: &mut Outcome) -> bool {
    let page = report::html(outcome).block_on();
    let written = page.map_err(Into::into).and_then(|it| file.write(&it));
    let path = file.path().display();
    match &written {
        Ok(()) if report::quotes_data(outcome) => {
            let are_texts = outcome.model.config.features.are_texts();
            let examples = if are_texts { "texts" } else { "series" };
            note!("Report: {path} (it quotes some of your {examples})")
        }
        Ok(()) => note!("Report: {path}"),
        Err(error) => note!("There is no new report: {error:#}"),
    }
    written.is_ok()
}

/// Removes the report that earlier versions put in a model's folder. It quotes the data of a model that
/// has been replaced.
pub fn remove_from(folder: &Path) {
    let old = folder.join("report.html");
    if REPORT.is_at(&old) {
        let _ = fs::remove_file(old);
    }
}
