//! Naming and numbering a model's outputs.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;
use unicode_normalization::UnicodeNormalization;

use crate::Result;
use crate::classifier::files::{listed, quoted};
use crate::error::ensure;

/// Past this many, a column holds identifiers and not labels.
const MOST: usize = 20_000;

/// The names of a model's outputs, in order: its classes or labels, or what its number is called.
#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Labels(pub Vec<String>);

impl Labels {
    /// The distinct labels of some examples: whole numbers by value, then the rest in byte order.
    pub fn of(examples: &[String]) -> Self {
        let distinct: BTreeSet<_> = examples.iter().collect();
        let mut names: Vec<_> = distinct.into_iter().cloned().collect();
        names.sort_by_key(|name| name.parse::<i64>().map_err(drop));
        Self(names)
    }

    /// These labels, followed by those of the examples that are not among them.
    pub fn extended(&self, examples: &[String]) -> Self {
        let known: BTreeSet<_> = self.0.iter().collect();
        let mut new = Self::of(examples).0;
        new.retain(|label| !known.contains(label));
        Self([self.0.clone(), new].concat())
    }

    /// Each example's class, or none where its label is not among these.
    pub fn classes(&self, examples: &[String]) -> Vec<Option<u32>> {
        let numbers: HashMap<_, _> = self.0.iter().zip(0..).collect();
        examples
            .iter()
            .map(|label| numbers.get(label).copied())
            .collect()
    }

    /// Refuses fewer than `fewest`, too many, and any that is there twice.
    pub(super) fn check(&self, fewest: usize, word: &str) -> Result<()> {
        const WAY_OUT: &str = "check the labels, or choose another column with `label_columns`";
        let count = self.0.len();
        if let [only] = &self.0[..] {
            ensure!(
                fewest == 1,
                "every example has the label {}, and training needs at least {fewest} {word}; {WAY_OUT}",
                quoted(only)
            );
        }
        ensure!(count >= fewest, "there are no {word}; {WAY_OUT}");
        ensure!(
            count <= MOST,
            "its {count} {word} are past the limit of {MOST}; {WAY_OUT}"
        );
        ensure!(
            BTreeSet::from_iter(&self.0).len() == count,
            "the labels must be all different"
        );
        Ok(())
    }

    /// `Billing` beside `billing`, or `1.0` beside `1`, is usually a slip, but only the user can tell.
    pub(crate) fn note_on_spellings(&self) -> Option<String> {
        let mut spellings = BTreeMap::<_, Vec<_>>::new();
        for label in &self.0 {
            let folded = label.nfkc().collect::<String>().to_lowercase();
            let stem = folded.trim_end_matches(".0").trim_end_matches('.');
            spellings.entry(stem.to_owned()).or_default().push(label);
        }
        let alike = spellings.values().filter(|group| group.len() > 1).flatten();
        let alike = listed(alike.map(|label| quoted(label)));
        (!alike.is_empty())
            .then(|| format!("labels that look alike count as separate classes: {alike}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn labels_do_not_depend_on_the_order_of_rows() {
        let labels = Labels::of(&["zebra", "apple", "10", "2", "apple"].map(String::from));
        assert_eq!(labels.0, ["2", "10", "apple", "zebra"]);
        assert_eq!(
            labels.classes(&["apple", "pear"].map(String::from)),
            [Some(2), None]
        );
    }
}
