//! Cells that hold several labels: as a list in brackets, or with a separator between them.

use std::collections::{BTreeMap, BTreeSet};

use crate::classifier::files::quoted;
use crate::{Error, Result};

/// Of those that occur equally often the last wins, being the least likely to be part of a label.
pub const SEPARATORS: [&str; 3] = [",", ";", "|"];

/// The items of a list as JSON, Python, NumPy or PostgreSQL write it.
pub fn items(cell: &str) -> Option<Vec<String>> {
    let enclosed =
        |[opening, closing]: [char; 2]| cell.strip_prefix(opening)?.strip_suffix(closing);
    let mut rest = [['[', ']'], ['(', ')'], ['{', '}']]
        .into_iter()
        .find_map(enclosed)?
        .trim();
    if let Ok(strings) = serde_json::from_str::<Vec<String>>(cell) {
        return Some(tidy(strings.iter().map(String::as_str)));
    }
    // NumPy leaves out the commas.
    let is_numpy = rest.split_whitespace().all(|it| it.parse::<f64>().is_ok());
    let mut items = Vec::new();
    while !rest.is_empty() {
        let (item, after) = match rest.chars().next().filter(|it| "'\"".contains(*it)) {
            Some(quote) => rest[1..].split_once(quote)?,
            None => rest
                .split_once(if is_numpy { ' ' } else { ',' })
                .unwrap_or((rest, "")),
        };
        items.push(item);
        rest = after.trim_start_matches(|it: char| it == ',' || it.is_whitespace());
    }
    Some(tidy(items.into_iter()))
}

pub fn split(cell: &str, separator: &str) -> Vec<String> {
    tidy(cell.split(separator))
}

fn tidy<'a>(items: impl Iterator<Item = &'a str>) -> Vec<String> {
    items
        .map(str::trim)
        .filter(|it| !it.is_empty())
        .map(String::from)
        .collect()
}

/// Whether the cells are lists, of which some do not have exactly one item. Brackets may also be part
/// of a class's name, so it takes them around all cells, or quotes within them.
pub fn are_lists(cells: &[String]) -> bool {
    let is_telling = |cell: &&String| items(cell).is_some_and(|it| it.len() != 1);
    let is_quoted =
        |cell: &String| cell == "[]" || cell.starts_with("['") || cell.starts_with("[\"");
    let mut telling = cells.iter().filter(is_telling).peekable();
    telling.peek().is_some()
        && (telling.any(is_quoted) || cells.iter().all(|it| items(it).is_some()))
}

/// The candidate that the most cells contain.
pub fn commonest_separator<'a, 'b>(
    candidates: impl IntoIterator<Item = &'a str>,
    cells: impl Iterator<Item = &'b String> + Clone,
) -> Option<&'a str> {
    let uses = |separator| {
        (
            cells.clone().filter(|it| it.contains(separator)).count(),
            separator,
        )
    };
    let (uses, separator) = candidates.into_iter().map(uses).max_by_key(|it| it.0)?;
    (uses > 0).then_some(separator)
}

/// Whether a separator stands between labels, and not within the names of classes or in numbers.
pub fn are_separated(cells: &[String]) -> Result<bool> {
    let Some(separator) = commonest_separator(SEPARATORS, cells.iter()) else {
        return Ok(false);
    };
    let mut distinct = BTreeMap::<&str, usize>::new();
    cells
        .iter()
        .for_each(|cell| *distinct.entry(cell).or_default() += 1);
    let mut compounds = Vec::new();
    let mut homes = BTreeMap::<String, usize>::new();
    for (&cell, &rows) in distinct.iter().filter(|(cell, _)| cell.contains(separator)) {
        let parts = split(cell, separator);
        BTreeSet::from_iter(&parts)
            .into_iter()
            .for_each(|it| *homes.entry(it.clone()).or_default() += 1);
        compounds.push((parts, rows));
    }
    let share = |test: &dyn Fn(&[String]) -> bool| {
        let rows = |all: bool| {
            compounds
                .iter()
                .filter(|it| all || test(&it.0))
                .map(|it| it.1)
                .sum::<usize>()
        };
        rows(false) as f64 / rows(true) as f64
    };
    let is_alone = |part: &String| distinct.contains_key(part.as_str());
    // A piece of a class's name occurs nowhere else.
    let is_label = |part: &String| is_alone(part) || homes[part] > 1;
    let (lists, some_alone) = (
        share(&|it| it.iter().all(is_label)),
        share(&|it| it.iter().any(is_alone)),
    );

    let example = cells
        .iter()
        .find(|it| it.contains(separator))
        .map_or("", |it| it);
    let doubt = |other: &str, task: &str| {
        Err(Error::Invalid(format!(
            "{} may be several labels or {other}; say which with `task` multi or `task` {task}",
            quoted(example)
        )))
    };
    if separator == ","
        && distinct
            .keys()
            .all(|it| it.replacen(',', ".", 1).parse::<f64>().is_ok())
    {
        // No list repeats a label, or pads or signs one.
        let is_decimal = |it: &[String]| match it {
            [whole, fraction] => {
                whole == fraction
                    || whole.starts_with('-')
                    || fraction.len() > 1 && fraction.starts_with('0')
            }
            _ => false,
        };
        return match share(&is_decimal) >= 0.02 {
            true => Ok(false),
            false => doubt("a decimal number", "regression"),
        };
    }
    let is_prose = example.contains(", ") && lists < 0.25;
    match lists {
        0.75.. if some_alone >= 0.5 => Ok(true),
        _ if is_prose || lists == 0.0 && some_alone == 0.0 => Ok(false),
        _ => doubt("the name of one class", "single"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_are_read_as_their_writers_mean_them() {
        for (cell, expected) in [
            (r#"["a, b", "c\"d"]"#, &["a, b", "c\"d"][..]),
            (r#"['a, b', "it's"]"#, &["a, b", "it's"]),
            ("['a' 'b c']", &["a", "b c"]),
            ("[ 4 27]", &["4", "27"]),
            ("[4, 27]", &["4", "27"]),
            ("('a',)", &["a"]),
            ("{new york,oslo}", &["new york", "oslo"]),
            ("[]", &[]),
        ] {
            assert_eq!(items(cell).unwrap(), expected, "{cell}");
        }
        for cell in ["a", "(0, 10]", "['open]", "["] {
            assert_eq!(items(cell), None, "{cell}");
        }
    }
}
