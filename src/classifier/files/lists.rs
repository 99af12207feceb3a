//! Cells that hold a list of labels.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::spelling::{is_missing, number};
use super::{Hints, LabelForm, LabelledFile};

/// The cell of an example that has these labels.
pub(super) fn cell_of(labels: impl IntoIterator<Item: Into<Value>>) -> String {
    Value::from_iter(labels).to_string()
}

/// The items of a list as JSON, Python, NumPy or PostgreSQL write it.
pub fn items(cell: &str) -> Option<Vec<String>> {
    let enclosed =
        |[opening, closing]: [char; 2]| cell.strip_prefix(opening)?.strip_suffix(closing);
    let inside = [['[', ']'], ['(', ')'], ['{', '}']]
        .into_iter()
        .find_map(enclosed);
    let mut rest = inside.or((cell == "set()").then_some(""))?.trim();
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

pub fn tidy<'a>(items: impl Iterator<Item = &'a str>) -> Vec<String> {
    items
        .map(str::trim)
        .filter(|it| !it.is_empty())
        .map(String::from)
        .collect()
}

/// Each distinct cell that is a list, with its items.
type Lists = BTreeMap<String, Vec<String>>;

/// Finds out whether a file's labels are lists, whatever its format. Lists of 0 and 1 become the indices
/// of their ones, and lists that all have one item become that item.
pub(super) fn settle(file: &mut LabelledFile, hints: &Hints) {
    let mut lists = Lists::new();
    for cell in &file.labels {
        if !lists.contains_key(cell) {
            lists.extend(items(cell).map(|items| (cell.clone(), items)));
        }
    }
    if file.layout.form != LabelForm::Lists {
        let are_classes =
            hints.has_whole_cells || hints.labels.iter().any(|it| lists.contains_key(it));
        if file.layout.form != LabelForm::Unknown || are_classes || !look_like_lists(file, &lists) {
            return;
        }
        file.leave_out_missing(is_missing);
    }
    let are_ticks = are_ticks(&lists, hints);
    if are_ticks {
        for items in lists.values_mut() {
            let ones = (0..items.len()).filter(|it| number(&items[*it]) == Some(1.0));
            *items = ones.map(|it| it.to_string()).collect();
        }
    }
    let are_single = lists.values().all(|items| items.len() == 1);
    file.layout.form = if are_single {
        LabelForm::Whole
    } else {
        LabelForm::Lists
    };
    for cell in &mut file.labels {
        match lists.get(cell) {
            Some(items) if are_single => cell.clone_from(&items[0]),
            Some(items) if are_ticks => *cell = cell_of(items.iter().map(String::as_str)),
            _ => {}
        }
    }
}

/// Brackets may also be part of a class's name, as in `[spam]` and `[0, 10]`.
fn look_like_lists(file: &LabelledFile, lists: &Lists) -> bool {
    let is_quoted =
        |cell: &String| cell == "[]" || cell.get(1..2).is_some_and(|it| "'\"".contains(it));
    let are_all = || (file.labels.iter()).all(|it| lists.contains_key(it) || is_missing(it));
    let are_numbers = lists.values().flatten().all(|it| number(it).is_some());
    let has_several = lists.values().any(|items| items.len() != 1);
    lists.keys().any(is_quoted)
        || !lists.is_empty() && are_all() && (has_several || are_numbers) && !are_ranges(lists)
}

/// Such as `[0, 10]` and `[10, 20]`: none starts within another.
fn are_ranges(lists: &Lists) -> bool {
    let range = |items: &Vec<String>| match &items[..] {
        [low, high] => Some((number(low)?, number(high)?)).filter(|(low, high)| low < high),
        _ => None,
    };
    let ranges: Option<Vec<_>> = lists.values().map(range).collect();
    ranges.is_some_and(|mut ranges| {
        ranges.sort_by(|a, b| a.0.total_cmp(&b.0));
        ranges.len() > 1 && ranges.windows(2).all(|it| it[0].1 <= it[1].0)
    })
}

/// Whether each list has a 0 or a 1 for every label. Alone, `[0, 1]` is two labels of a larger model.
fn are_ticks(lists: &Lists, hints: &Hints) -> bool {
    let is_tick = |item: &String| matches!(number(item), Some(0.0 | 1.0));
    let lengths = Vec::from_iter(BTreeSet::from_iter(lists.values().map(Vec::len)));
    let may_be_labels = lengths == [2] && lists.len() == 1 && hints.labels.len() != 2;
    matches!(lengths[..], [length] if length > 1)
        && !may_be_labels
        && lists.values().flatten().all(is_tick)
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
            ("set()", &[]),
        ] {
            assert_eq!(items(cell).unwrap(), expected, "{cell}");
        }
        for cell in ["a", "(0, 10]", "['open]", "["] {
            assert_eq!(items(cell), None, "{cell}");
        }
    }
}
