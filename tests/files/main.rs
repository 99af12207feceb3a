//! The file readers, on files as users bring them.

mod columns;
mod formats;
mod in_memory;
mod samples;
mod series;
mod streaming;
mod tasks;
mod texts;
mod vectors;

use std::fs;
use std::path::{Path, PathBuf};

use tempfile::TempDir;
use wgpu_attn::Result;
use wgpu_attn::files::{Inputs, LabelledFile, ReadOptions, read_inputs, read_labelled};

fn sample(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/inputs")
        .join(name)
}

/// A file that lasts as long as this value.
struct Scratch {
    path: PathBuf,
    _folder: TempDir,
}

fn scratch(name: &str, content: impl AsRef<[u8]>) -> Scratch {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join(name);
    fs::write(&path, content).unwrap();
    Scratch {
        path,
        _folder: folder,
    }
}

fn read(path: &Path) -> Result<LabelledFile> {
    read_labelled(path, &ReadOptions::default())
}

fn read_content(name: &str, content: impl AsRef<[u8]>) -> Result<LabelledFile> {
    read(&scratch(name, content).path)
}

fn texts(inputs: &Inputs) -> &[String] {
    match inputs {
        Inputs::Texts(texts) => texts,
        _ => panic!("expected one text an example"),
    }
}

fn streamed_texts(path: &Path, options: &ReadOptions) -> Vec<String> {
    let chunks = read_inputs(path, options).unwrap();
    chunks
        .flat_map(|chunk| texts(&chunk.unwrap()).to_vec())
        .collect()
}

#[track_caller]
fn assert_same_as_clean(file: &LabelledFile, case: &str) {
    let clean = read(&sample("clean.csv")).unwrap();
    assert_eq!(
        (&file.inputs, &file.labels),
        (&clean.inputs, &clean.labels),
        "{case}"
    );
}

#[track_caller]
fn assert_refused(result: Result<LabelledFile>, parts: &[&str]) {
    let message = result.unwrap_err().to_string();
    for part in parts {
        assert!(message.contains(part), "{part:?} is not in: {message}");
    }
}
