//! Users' text in the cells of a table or of CSV, where it must stay text.

use std::io::Write;

use anyhow::Result;

use super::printable;

/// The characters of a record's texts that a table shows.
pub const EXCERPT: usize = 60;

/// `label`, `label_2` and so on.
pub fn numbered(name: &str, number: usize) -> String {
    if number == 1 {
        name.into()
    } else {
        format!("{name}_{number}")
    }
}

pub fn excerpt(text: &str, characters: usize) -> String {
    match text.char_indices().nth(characters) {
        Some((end, _)) => printable(&text[..end]) + "…",
        None => printable(text),
    }
}

/// The start of each of a record's texts.
pub fn excerpts(texts: &[String]) -> String {
    let starts = texts.iter().map(|it| excerpt(it, EXCERPT / texts.len()));
    Vec::from_iter(starts).join(" ‖ ")
}

/// Each cell is on one line, and no spreadsheet takes it for a formula.
pub fn write_csv(out: &mut impl Write, cells: impl Iterator<Item: AsRef<str>>) -> Result<()> {
    let mut writer = csv::WriterBuilder::new()
        .buffer_capacity(512)
        .from_writer(Vec::new());
    writer.write_record(cells.map(|it| as_text(it.as_ref())))?;
    Ok(out.write_all(&writer.into_inner()?)?)
}

fn as_text(cell: &str) -> String {
    let cell = printable(cell);
    let is_formula = cell.trim_start().starts_with(['=', '+', '-', '@']);
    let is_number = cell.parse().is_ok_and(f64::is_finite);
    if is_formula && !is_number {
        format!("'{cell}")
    } else {
        cell
    }
}
