//! What the values of one column look like.

use std::collections::HashSet;

use super::names::is_number;
use super::rows::Row;

/// The filled cells of a column in the sample.
pub struct Values<'a> {
    cells: Vec<&'a str>,
    distinct: HashSet<&'a str>,
}

impl<'a> Values<'a> {
    pub fn new(rows: impl IntoIterator<Item = &'a Row>, column: usize) -> Self {
        let cells = rows.into_iter().map(|row| row.cell(column));
        let cells: Vec<_> = cells.filter(|cell| !cell.is_empty()).collect();
        Self {
            distinct: cells.iter().copied().collect(),
            cells,
        }
    }

    pub fn count(&self) -> usize {
        self.cells.len()
    }

    pub fn first(&self) -> Option<&str> {
        self.cells.first().copied()
    }

    pub fn contains(&self, value: &str) -> bool {
        self.distinct.contains(value)
    }

    pub fn mostly(&self, test: impl Fn(&str) -> bool) -> bool {
        2 * self.cells.iter().filter(|cell| test(cell)).count() > self.count()
    }

    pub fn are_numbers(&self) -> bool {
        self.mostly(is_number)
    }

    /// Such as `2.5` or `2,5`, which no identifier or date is.
    pub fn are_decimals(&self) -> bool {
        let is_decimal = |cell: &str| {
            cell.replace(',', ".")
                .parse::<f64>()
                .is_ok_and(|it| it.fract() != 0.0)
        };
        self.mostly(is_decimal)
    }

    pub fn are_lists(&self) -> bool {
        self.mostly(|cell| cell.starts_with('[') && cell.ends_with(']'))
    }

    pub fn are_prose(&self) -> bool {
        self.mostly(is_prose)
    }

    pub fn are_unique(&self) -> bool {
        self.distinct.len() == self.count()
    }

    /// Whether each value occurs twice or more on average, as classes do.
    pub fn recur(&self) -> bool {
        (1..=self.count() / 2).contains(&self.distinct.len())
    }

    /// Row numbers, ticket codes and the like.
    pub fn are_identifiers(&self) -> bool {
        let is_code = |cell: &str| !is_prose(cell) && cell.contains(|c: char| c.is_ascii_digit());
        self.are_unique() && self.mostly(is_code)
    }
}

/// Several words, or a script that may do without spaces.
pub fn is_prose(cell: &str) -> bool {
    !is_number(cell) && cell.contains(|c: char| c.is_whitespace() || c > '\u{7ff}')
}
