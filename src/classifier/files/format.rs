//! Tells the formats apart, and hands a file to its reader.

use super::limits::LABELLED_BYTES;
use super::text::{self, Source};
use super::wording::NO_EXAMPLES;
use super::{DataFile, LabelledFile, Labels, Problem, ReadOptions, Request, table, vectors};

pub enum Opened {
    Texts(Source),
    /// Its labels are empty if they were not required.
    Vectors(LabelledFile),
}

pub fn open(file: &DataFile, options: &ReadOptions, labels: Labels) -> Result<Opened, Problem> {
    if file.is_folder() {
        return text::folder::open(file.name(), options, labels).map(Opened::Texts);
    }
    let content = &file.open()?;
    let request = Request {
        content,
        options,
        labels,
    };
    let extension = file.name().extension().unwrap_or_default();
    let extension = extension.to_string_lossy().to_lowercase();
    if let Some(way_out) = conversion(&extension) {
        return Err(format!(".{extension} files are not read; {way_out}"));
    }
    match extension.as_str() {
        "npz" => vectors::npz::read(request).map(Opened::Vectors),
        "ts" => vectors::ts::read(request).map(Opened::Vectors),
        _ => {
            if request.labels == Labels::Required {
                LABELLED_BYTES.check(content.len)?;
            }
            open_text(request, &extension).map(Opened::Texts)
        }
    }
}

fn open_text(request: Request, extension: &str) -> Result<Source, Problem> {
    let sample = request.lines()?.sample()?;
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
