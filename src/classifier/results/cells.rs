//! Users' text in the cells of CSV, where it must stay text.

use std::io::{self, Write};

use crate::classifier::report::wording::printable;

/// `label`, `label_2` and so on.
pub fn numbered(name: &str, number: usize) -> String {
    if number == 1 {
        name.into()
    } else {
        format!("{name}_{number}")
    }
}

/// One row. Each cell is on one line, and no spreadsheet takes it for a formula.
pub fn write_csv(out: &mut impl Write, cells: impl Iterator<Item: AsRef<str>>) -> io::Result<()> {
    let mut writer = csv::WriterBuilder::new()
        .buffer_capacity(512)
        .from_writer(Vec::new());
    writer.write_record(cells.map(|it| as_text(it.as_ref())))?;
    out.write_all(&writer.into_inner().map_err(|it| it.into_error())?)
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
