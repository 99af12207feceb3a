//! Replaces a model's several files as one, in a folder that may hold others.
//!
//! The new files are written into a hidden subfolder, with the configuration last. Once that has its name
//! there, they are the folder's model: [`open`] finds each of them, wherever it is by then. [`finish`] moves
//! them up, again with the configuration last, so the next writer can take over from one that was killed.
//! It takes only the renaming of files, which Windows and mounted buckets have too.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use super::{CONFIG, Files, Folder, Staged, unwritable};
use crate::Result;
use crate::classifier::model::Model;

const NEXT: &str = ".wgpu-attn-next";

/// `stage_weights` is given the folder to write in.
pub(super) fn replace(
    folder: &Path,
    described: &Files,
    stage_weights: impl FnOnce(&Path) -> Result<Staged>,
) -> Result<()> {
    finish(folder)?;
    let next = folder.join(NEXT);
    fs::create_dir_all(&next).map_err(|cause| unwritable(folder, cause))?;
    let write = |name: &str| Staged::new(&next.join(name), [&described[name][..]])?.commit();
    let write_all = || {
        stage_weights(&next)?.commit()?;
        let mut others = described.keys().filter(|name| *name != CONFIG);
        others.try_for_each(|name| write(name))?;
        sync(&next);
        write(CONFIG)
    };
    // Finishing also clears away what a failure has left.
    write_all().and(finish(folder))
}

/// Completes a replacement that has its configuration, and removes one that has not.
pub(crate) fn finish(folder: &Path) -> Result<()> {
    let next = folder.join(NEXT);
    if let Some(next) = committed(folder) {
        sync(&next);
        // The old model goes before the new one comes, so that no program takes their files for one.
        // Its configuration says which they are.
        for name in with_config_last(old_files(folder)) {
            let old = folder.join(name);
            unless_absent(&old, fs::remove_file(&old))?;
        }
        for name in with_config_last(&Model::FILES) {
            sync(folder);
            let new = folder.join(name);
            unless_absent(&new, fs::rename(next.join(name), &new))?;
        }
        sync(folder);
    }
    unless_absent(&next, fs::remove_dir_all(&next))
}

/// Opens a file of a model's folder, or the one that is on its way there.
pub(super) fn open(path: &Path) -> io::Result<File> {
    let coming = || Some(committed(path.parent()?)?.join(path.file_name()?));
    match coming().map(File::open) {
        Some(Err(cause)) if cause.kind() == ErrorKind::NotFound => File::open(path),
        Some(opened) => opened,
        None => File::open(path),
    }
}

fn committed(folder: &Path) -> Option<PathBuf> {
    Some(folder.join(NEXT)).filter(|next| next.join(CONFIG).exists())
}

fn old_files(folder: &Path) -> &'static [&'static str] {
    let config = fs::read(folder.join(CONFIG)).unwrap_or_default();
    super::files_of(Folder {
        path: folder,
        held: Some(&Files::from([(CONFIG.into(), config)])),
    })
}

fn with_config_last(names: &'static [&'static str]) -> Vec<&'static str> {
    let mut names = names.to_vec();
    names.sort_by_key(|name| *name == CONFIG);
    names
}

fn unless_absent(path: &Path, outcome: io::Result<()>) -> Result<()> {
    match outcome {
        Err(cause) if cause.kind() != ErrorKind::NotFound => Err(unwritable(path, cause)),
        _ => Ok(()),
    }
}

/// Keeps the order of a folder's changes through a power cut, on the systems that offer it.
fn sync(folder: &Path) {
    let _ = File::open(folder).and_then(|it| it.sync_all());
}
