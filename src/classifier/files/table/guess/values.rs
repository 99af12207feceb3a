//! What the values of one column look like.

use std::collections::HashMap;

use crate::classifier::files::spelling::{is_missing, number};

/// The filled cells of a column in the sample.
pub struct Values<'a> {
    cells: Vec<&'a str>,
    counts: HashMap<&'a str, usize>,
    rows: usize,
}

impl<'a> Values<'a> {
    pub fn new(rows: impl IntoIterator<Item = &'a Vec<String>>, column: usize) -> Self {
        let mut cells = Vec::from_iter(
            rows.into_iter()
                .map(|row| row.get(column).map_or("", String::as_str)),
        );
        let (rows, mut counts) = (cells.len(), HashMap::new());
        cells.retain(|cell| !cell.is_empty());
        cells
            .iter()
            .for_each(|cell| *counts.entry(*cell).or_default() += 1);
        Self {
            cells,
            counts,
            rows,
        }
    }

    pub fn count(&self) -> usize {
        self.cells.len()
    }

    pub fn distinct(&self) -> usize {
        self.counts.len()
    }

    pub fn first(&self) -> Option<&str> {
        self.cells.first().copied()
    }

    pub fn contains(&self, value: &str) -> bool {
        self.counts.contains_key(value)
    }

    pub fn mostly(&self, test: impl Fn(&str) -> bool) -> bool {
        2 * self.cells.iter().filter(|cell| test(cell)).count() > self.count()
    }

    pub fn is_mostly_filled(&self) -> bool {
        2 * self.count() > self.rows
    }

    pub fn are_numeric(&self) -> bool {
        self.mostly(is_numeric)
    }

    pub fn are_numbers(&self) -> bool {
        self.mostly(|cell| number(cell).is_some() || is_missing(cell))
    }

    pub fn have_fractions(&self) -> bool {
        self.cells
            .iter()
            .any(|cell| number(cell).is_some_and(|it| it.fract() != 0.0))
    }

    pub fn count_rows(&self) -> bool {
        let follows =
            |pair: &[&str]| number(pair[0]).is_some_and(|it| Some(it + 1.0) == number(pair[1]));
        self.count() > 2 && self.cells.windows(2).all(follows)
    }

    pub fn are_lists(&self) -> bool {
        self.mostly(|cell| cell.starts_with(['[', '{']) && cell.ends_with([']', '}']))
    }

    pub fn are_prose(&self) -> bool {
        self.mostly(is_prose)
    }

    /// Whether each value occurs twice or more on average, as classes do.
    pub fn recur(&self) -> bool {
        (1..=self.count() / 2).contains(&self.distinct())
    }

    pub fn all_repeat(&self) -> bool {
        self.recur() && self.counts.values().all(|it| *it > 1)
    }

    /// Row numbers, ticket codes and the like.
    pub fn are_identifiers(&self) -> bool {
        let is_code = |cell: &str| !is_prose(cell) && cell.contains(|c: char| c.is_ascii_digit());
        self.distinct() == self.count() && self.mostly(is_code)
    }
}

/// A number, date or time, however it is punctuated.
pub fn is_numeric(cell: &str) -> bool {
    let is_part = |it: char| it.is_ascii_digit() || it.is_ascii_punctuation() || it == ' ';
    number(cell).is_some()
        || cell.contains(|it: char| it.is_ascii_digit()) && cell.chars().all(is_part)
}

/// Several words, or a script that may do without spaces.
pub fn is_prose(cell: &str) -> bool {
    !is_numeric(cell) && cell.contains(|c: char| c.is_whitespace() || c > '\u{7ff}')
}

/// The value that occurs most often; the largest of them if several do.
pub fn commonest(values: impl Iterator<Item = usize>) -> usize {
    let mut values: Vec<_> = values.collect();
    values.sort_unstable();
    values
        .chunk_by(usize::eq)
        .max_by_key(|run| run.len())
        .map_or(0, |run| run[0])
}
