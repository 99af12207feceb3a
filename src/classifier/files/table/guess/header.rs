//! Finds a table's header among its first rows that are not blank, if it has one.

use super::values::{is_numeric, is_prose};
use super::{Role, Values, commonest};
use crate::classifier::files::table::grid::Row;
use crate::classifier::files::{Problem, Request, quoted};

pub const MOST_TITLE_ROWS: usize = 20;
const MOST_NAME_WORDS: usize = 3;
const MOST_NAME_CHARS: usize = 40;

pub struct Header {
    pub index: usize,
    /// Whether it has a name that is known, and does not merely differ from the rows below it.
    pub is_named: bool,
}

pub fn header(request: Request, rows: &[&Row]) -> Result<Option<Header>, Problem> {
    if let Some(index) = by_names(request, rows) {
        return Ok(Some(Header {
            index,
            is_named: true,
        }));
    }
    let Some(index) = first_full_row(rows) else {
        return Ok(None);
    };
    let (row, rows) = (rows[index], &rows[index..]);
    let header = Ok(Some(Header {
        index,
        is_named: false,
    }));
    // pandas numbers the columns that have no name.
    let numbers = || row.filled().filter(|it| is_numeric(it));
    let first = usize::from(numbers().next() == Some("1") && !row.filled().all(is_numeric));
    let are_counted = numbers()
        .zip(first..)
        .all(|(cell, it)| cell == it.to_string());
    if are_counted && numbers().count() >= row.filled().count().min(2) {
        return header;
    }
    if looks_like_data(request, rows) {
        return Ok(None);
    }
    let any = |test: fn(&str, &Values) -> bool| {
        columns_below(rows).any(|(cell, below)| test(cell, &below))
    };
    let are_names = row.filled().all(could_be_name);
    let is_plain = are_names
        && any(|_, below| below.are_numeric() || below.recur() || below.are_identifiers());
    let is_likely = are_names && any(|cell, below| below.are_prose() && !is_prose(cell))
        || any(|cell, below| !is_numeric(cell) && below.all_repeat());
    // Training can spare a record, and says so. A prediction must not go missing.
    if is_plain || is_likely && request.wants_labels {
        return header;
    }
    match is_likely && request.options.text_columns.is_empty() {
        true => Err(row.place.blame(format!(
            "{} may be a header or a record; pass `text_columns` with a name if it is a header, and else with a number",
            quoted(&Vec::from_iter(row.filled()).join(", "))
        ))),
        false => Ok(None),
    }
}

/// The row that names columns as an option, the training file or custom does.
pub fn by_names(request: Request, rows: &[&Row]) -> Option<usize> {
    let both = (rows.iter().take(MOST_TITLE_ROWS)).position(|row| names_both(request, row));
    both.or_else(|| {
        let index = first_full_row(rows)?;
        let has = |test: &dyn Fn(Role, &str) -> bool| {
            (rows[index].filled()).any(|cell| test(Role::Text, cell) || test(Role::Label, cell))
        };
        // One usual name is weak evidence: "question" may as well be a class.
        let is_header = has(&|role, cell| role.is_own(cell, request.options))
            || has(&|role, cell| role.is_named_by(cell, request.options))
                && !looks_like_data(request, &rows[index..]);
        is_header.then_some(index)
    })
}

pub fn names_both(request: Request, row: &Row) -> bool {
    let names = |role: Role| row.filled().any(|it| role.is_named_by(it, request.options));
    row.filled().count() > 1 && names(Role::Text) && names(Role::Label)
}

/// Passes over titles. A header may lack one name, above an index column.
fn first_full_row(rows: &[&Row]) -> Option<usize> {
    let usual = commonest(rows.iter().map(|row| row.filled().count()));
    let enough = if usual > 2 { usual - 1 } else { usual };
    let is_full = |row: &&Row| {
        row.filled().count() >= enough || row.filled().count() > 1 && row.extent() >= enough
    };
    rows.iter().take(MOST_TITLE_ROWS).position(is_full)
}

/// Whether the first of these rows has a value that recurs below it, a class above classes, or a code above codes.
fn looks_like_data(request: Request, rows: &[&Row]) -> bool {
    columns_below(rows).any(|(cell, below)| {
        below.contains(cell)
            || request.is_class(cell)
                && (below.count() == 0 || below.mostly(|it| request.is_class(it)))
            || cell.contains(|it: char| it.is_ascii_digit())
                && below.are_identifiers()
                && !below.are_numeric()
    })
}

/// Each filled cell of the first row, with the values under it. Copies of that row do not count.
fn columns_below<'a>(rows: &[&'a Row]) -> impl Iterator<Item = (&'a str, Values<'a>)> {
    let top = &rows[0].cells;
    let below = Vec::from_iter(rows.iter().map(|row| &row.cells).filter(|it| *it != top));
    let filled = top.iter().enumerate().filter(|(_, cell)| !cell.is_empty());
    filled.map(move |(column, cell)| (cell.as_str(), Values::new(below.iter().copied(), column)))
}

pub fn could_be_name(cell: &str) -> bool {
    !is_numeric(cell)
        && cell.chars().count() <= MOST_NAME_CHARS
        && cell.split_whitespace().count() <= MOST_NAME_WORDS
        && !cell.ends_with(['?', '!', '。', '？', '！'])
}
