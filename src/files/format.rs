//! Tells the formats apart, and hands a file to its reader.

use std::fs;

use super::limits::LABELLED_BYTES;
use super::lines::Lines;
use super::text::{self, Source};
use super::wording::{NO_EXAMPLES, unreadable};
use super::{LabelledFile, Labels, Problem, Request, table, vectors};

pub enum Opened {
    Texts(Source),
    /// Its labels are empty if they were not required.
    Vectors(LabelledFile),
}

pub fn open(request: Request) -> Result<Opened, Problem> {
    let metadata = fs::metadata(request.path).map_err(unreadable)?;
    if metadata.is_dir() {
        return text::folder::open(request).map(Opened::Texts);
    }
    if !metadata.is_file() {
        // Files are read more than once, which a pipe does not allow.
        return Err("this is a pipe or a device; save the data to a file first".into());
    }
    let extension = request.path.extension().unwrap_or_default();
    let extension = extension.to_string_lossy().to_lowercase();
    if let Some(way_out) = conversion(&extension) {
        return Err(format!(".{extension} files are not read; {way_out}"));
    }
    match extension.as_str() {
        "npz" => vectors::npz::read(request).map(Opened::Vectors),
        "ts" => vectors::ts::read(request).map(Opened::Vectors),
        _ => {
            if request.labels == Labels::Required {
                LABELLED_BYTES.check(metadata.len())?;
            }
            open_text(request, &extension).map(Opened::Texts)
        }
    }
}

fn open_text(request: Request, extension: &str) -> Result<Source, Problem> {
    let sample = Lines::open(request.path, request.options)?.sample()?;
    let first = sample.iter().find(|line| !line.is_blank());
    if first.is_none() && request.labels == Labels::Required {
        return Err(NO_EXAMPLES.into());
    }
    let is_named_table = matches!(extension, "csv" | "tsv");
    let is_named_json = matches!(extension, "jsonl" | "ndjson" | "json");
    if first.is_some_and(|line| is_named_json || text::json_lines::recognises(line)) {
        text::json_lines::open(request, &sample)
    } else if !is_named_table && text::fasttext::recognises(&sample) {
        text::fasttext::open(request)
    } else if let Some(dialect) = table::Dialect::detect(request, &sample, is_named_table)? {
        table::open(request, &sample, dialect)
    } else {
        text::plain::open(request)
    }
}

/// The way from a format that users often have to one that is read.
fn conversion(extension: &str) -> Option<&'static str> {
    match extension {
        "xlsx" | "xls" | "ods" | "numbers" => Some("save the sheet as CSV (UTF-8)"),
        "parquet" | "arrow" | "feather" => Some("export the table as CSV or JSON Lines"),
        "zip" | "gz" | "tgz" | "bz2" | "xz" | "zst" => Some("unpack it first"),
        "npy" => Some("save both arrays with numpy.savez(path, x=x, y=y)"),
        _ => None,
    }
}
