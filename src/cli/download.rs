//! Finding a model by its folder or name, with a bar for any download.

use std::path::{Path, PathBuf};

use anyhow::Result;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::output::note;

pub fn locate(model: &Path) -> Result<PathBuf> {
    let style = ProgressStyle::with_template("{msg} {wide_bar} {bytes}/{total_bytes}, {eta} left")?;
    let mut bar = None;
    Ok(wgpu_attn::model::locate(model, |download| {
        let bar = bar.get_or_insert_with(|| {
            note!("Downloading {} from the Hugging Face Hub", model.display());
            (ProgressBar::no_length().with_style(style.clone()))
                .with_finish(ProgressFinish::AndClear)
        });
        bar.set_message(download.file.to_owned());
        bar.set_length(download.size.unwrap_or(download.done));
        bar.set_position(download.done);
    })?)
}
