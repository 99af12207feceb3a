//! Finds a table's header among its first rows, if it has one.
//!
//! All functions take the sample's rows without the blank ones, and give an index into them.

use super::names::{Role, is_number};
use super::rows::{Row, commonest};
use super::values::{Values, is_prose};
use crate::classifier::files::{Labels, Request};

const MOST_TITLE_ROWS: usize = 20;
const MOST_NAME_WORDS: usize = 3;
const MOST_NAME_CHARS: usize = 40;

/// The row that names the text or label column as the user or custom does.
pub fn by_names(request: Request, rows: &[Row]) -> Option<usize> {
    let names = |row: &Row, role: Role| {
        row.filled()
            .any(|cell| role.is_named_by(cell, request.options))
    };
    let names_both =
        |row: &Row| row.filled().count() > 1 && names(row, Role::Text) && names(row, Role::Label);
    rows.iter()
        .take(MOST_TITLE_ROWS)
        .position(names_both)
        .or_else(|| {
            // One name is weaker evidence: "question" may as well be a class.
            let index = first_full_row(rows)?;
            let is_named = names(&rows[index], Role::Text) || names(&rows[index], Role::Label);
            (is_named && !looks_like_data(request, &rows[index..])).then_some(index)
        })
}

/// The row that holds names of the user's own, told by how it differs from the rows below it.
pub fn by_contrast(request: Request, rows: &[Row]) -> Option<usize> {
    let index = first_full_row(rows)?;
    let row = &rows[index];
    if row.filled().count() < 2 {
        return None;
    }
    // pandas numbers the columns that have no name.
    if row
        .filled()
        .enumerate()
        .all(|(position, cell)| cell == position.to_string())
    {
        return Some(index);
    }
    // A lone word above sentences is weak evidence, and without labels no note would own up to it.
    let trusts_brevity = request.labels == Labels::Required;
    let stands_out = columns_below(&rows[index..]).any(|(cell, values)| {
        values.are_numbers()
            || values.recur()
            || trusts_brevity && values.are_prose() && !is_prose(cell)
    });
    (stands_out && row.filled().all(could_be_name) && !looks_like_data(request, &rows[index..]))
        .then_some(index)
}

/// The first row, if it was read as data although no other row has its label.
pub fn doubtful(rows: &[Row], label_column: usize) -> Option<&Row> {
    let index = first_full_row(rows)?;
    let labels = Values::new(&rows[index + 1..], label_column);
    let label = rows[index].cell(label_column);
    (labels.recur() && !label.is_empty() && !labels.contains(label)).then_some(&rows[index])
}

/// Passes over titles. A header may lack one name, above an index column.
fn first_full_row(rows: &[Row]) -> Option<usize> {
    let usual = commonest(rows.iter().map(|row| row.filled().count()));
    let enough = if usual > 2 { usual - 1 } else { usual };
    let is_named_pair = |row: &Row| row.filled().count() > 1 && row.extent() >= enough;
    (rows.iter().take(MOST_TITLE_ROWS))
        .position(|row| row.filled().count() >= enough || is_named_pair(row))
}

/// Whether the first of these rows holds a known class, or a value that recurs below it.
fn looks_like_data(request: Request, rows: &[Row]) -> bool {
    columns_below(rows)
        .any(|(cell, values)| values.contains(cell) || request.options.hints.knows_label(cell))
}

/// Each filled cell of the first row, with the values under it. Copies of that row do not count.
fn columns_below(rows: &[Row]) -> impl Iterator<Item = (&str, Values<'_>)> {
    let top = &rows[0].cells;
    let below: Vec<_> = rows.iter().filter(|row| row.cells != *top).collect();
    let filled = top.iter().enumerate().filter(|(_, cell)| !cell.is_empty());
    filled.map(move |(column, cell)| (cell.as_str(), Values::new(below.iter().copied(), column)))
}

fn could_be_name(cell: &str) -> bool {
    !is_number(cell)
        && cell.chars().count() <= MOST_NAME_CHARS
        && cell.split_whitespace().count() <= MOST_NAME_WORDS
        && !cell.ends_with(['?', '!', '。', '？', '！'])
}
