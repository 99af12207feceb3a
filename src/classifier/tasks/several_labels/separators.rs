//! Cells with a comma, semicolon or bar between their labels, and how to tell them from names and numbers.

use std::collections::{BTreeMap, BTreeSet};

use crate::classifier::files::spelling::{folded, number};
use crate::classifier::files::{lists, quoted};
use crate::{Error, Result};

/// The least likely to be part of a label comes first.
pub const USUAL: [&str; 3] = ["|", ";", ","];

/// Of the rows with a separator, at least this share must be made of labels.
const MOSTLY_LABELS: f64 = 0.75;
/// And this share must have a label that also occurs alone.
const SOME_ALONE: f64 = 0.5;
/// Below this share of rows that are made of labels, a comma and a space are part of a name.
const SELDOM_LABELS: f64 = 0.25;
/// From this share of rows that no list would be written as, commas mark decimals.
const SOME_DECIMALS: f64 = 0.02;

pub fn split(cell: &str, separator: &str) -> Vec<String> {
    lists::tidy(cell.split(separator))
}

/// Whether a separator stands between labels. It fails if that may or may not be so.
pub fn are_separated(cells: &[String]) -> Result<bool> {
    let mut counts = BTreeMap::<&str, usize>::new();
    cells
        .iter()
        .for_each(|cell| *counts.entry(cell).or_default() += 1);
    for separator in USUAL {
        if Compounds::new(&counts, separator).are_lists()? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The cells that hold one separator.
struct Compounds<'a> {
    separator: &'a str,
    /// Every distinct cell, with its number of rows.
    all: &'a BTreeMap<&'a str, usize>,
    /// Each one's cell, its parts and its number of rows.
    cells: Vec<(&'a str, Vec<String>, usize)>,
}

impl<'a> Compounds<'a> {
    fn new(all: &'a BTreeMap<&'a str, usize>, separator: &'a str) -> Self {
        let with = all.iter().filter(|(cell, _)| cell.contains(separator));
        let cells = with
            .map(|(cell, rows)| (*cell, split(cell, separator), *rows))
            .collect();
        Self {
            separator,
            all,
            cells,
        }
    }

    /// Of their rows, the share whose parts pass.
    fn share(&self, test: impl Fn(&[String]) -> bool) -> f64 {
        let rows = |only_passing: bool| {
            let counted = self.cells.iter().filter(|it| !only_passing || test(&it.1));
            counted.map(|it| it.2).sum::<usize>() as f64
        };
        rows(true) / rows(false)
    }

    fn are_lists(&self) -> Result<bool> {
        let Some((example, ..)) = self.cells.first() else {
            return Ok(false);
        };
        let doubt = |other: &str, task: &str| {
            Err(Error::Invalid(format!(
                "{} may be several labels or {other}; say which with `task` multi or `task` {task}",
                quoted(example)
            )))
        };
        if self.separator == "," && self.all.keys().all(|it| number(it).is_some()) {
            return match self.share(is_decimal) >= SOME_DECIMALS {
                true => Ok(false),
                false => doubt("a decimal number", "regression"),
            };
        }

        let alone = BTreeSet::from_iter(self.all.keys().map(|it| folded(it)));
        let is_alone = |part: &String| alone.contains(&folded(part));
        let mut homes = BTreeMap::<&String, usize>::new();
        for part in self.cells.iter().flat_map(|it| BTreeSet::from_iter(&it.1)) {
            *homes.entry(part).or_default() += 1;
        }
        // A piece of a class's name occurs nowhere else, unless it qualifies, as in "Yes, partly".
        let is_label = |part: &String| is_alone(part) || homes[part] > 1;
        let is_prose = self.separator == "," && example.contains(", ");
        let of_labels = self.share(|it| it.iter().all(is_label));
        let some_alone = self.share(|it| it.iter().any(is_alone));
        let may_qualify = is_prose && self.share(|it| it.iter().all(is_alone)) < SOME_ALONE;
        match of_labels {
            MOSTLY_LABELS.. if some_alone >= SOME_ALONE && !may_qualify => Ok(true),
            ..SELDOM_LABELS if is_prose => Ok(false),
            0.0 if some_alone == 0.0 => Ok(false),
            _ => doubt("the name of one class", "single"),
        }
    }
}

/// No list repeats a label, signs one, or pads only its second.
fn is_decimal(parts: &[String]) -> bool {
    let is_padded = |part: &String| part.len() > 1 && part.starts_with('0');
    matches!(parts, [whole, fraction]
        if whole == fraction || whole.starts_with('-') || is_padded(fraction) && whole.len() != fraction.len())
}
