//! What the library says while it works, for a terminal: with options in place of settings, and a
//! bar for a download.

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::CommandFactory;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use wgpu_attn::fit::Observer;
use wgpu_attn::model::Download;

use super::Cli;
use super::output::{note, printable};

/// The library names a setting by its field, in backticks. The options' fields have the same names.
pub fn with_options(message: &str) -> String {
    let mut message = printable(message);
    if message.contains('`') {
        let cli = Cli::command();
        let commands = ["train", "predict", "audit"]
            .into_iter()
            .filter_map(|it| cli.find_subcommand(it));
        for argument in commands.flat_map(|it| it.get_arguments()) {
            if let Some(option) = argument.get_long() {
                message =
                    message.replace(&format!("`{}`", argument.get_id()), &format!("--{option}"));
            }
        }
    }
    message
}

#[derive(Default)]
pub struct Notes {
    download: Option<ProgressBar>,
}

impl Observer for Notes {
    fn note(&mut self, note: &str) {
        self.download = None;
        note!("{}", with_options(note));
    }

    fn download(&mut self, model: &Path, download: Download) {
        if let Some(note) = download.note {
            return self.note(note);
        }
        let bar = self.download.get_or_insert_with(|| {
            note!("Downloading {} from the Hugging Face Hub", model.display());
            let style =
                ProgressStyle::with_template("{msg} {wide_bar} {bytes}/{total_bytes}, {eta} left");
            (ProgressBar::no_length().with_style(style.expect("the template is valid")))
                .with_finish(ProgressFinish::AndClear)
        });
        bar.set_message(download.file.to_owned());
        bar.set_length(download.size.unwrap_or(download.done));
        bar.set_position(download.done);
    }
}

/// Finds a model by its folder or name.
pub fn locate(model: &Path) -> Result<PathBuf> {
    let mut notes = Notes::default();
    Ok(wgpu_attn::model::locate(model, |it| {
        notes.download(model, it)
    })?)
}

/// Passes on the library's notes about some inputs.
pub fn note_all(notes: impl Iterator<Item = String>) {
    notes.for_each(|it| note!("  {}", with_options(&it)));
}
