//! Naming and numbering a model's outputs.

use std::collections::BTreeSet;

use foldhash::HashMap;

use crate::Result;
use crate::classifier::files::quoted;
use crate::classifier::files::spelling::folded;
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

    /// Each example's class, or none where its label is not among these in any spelling.
    pub fn classes(&self, examples: &[String]) -> Vec<Option<u32>> {
        let exact: HashMap<_, _> = self.0.iter().zip(0..).collect();
        let alike: HashMap<_, _> = self.0.iter().map(|it| folded(it)).zip(0..).collect();
        let class = |it: &String| exact.get(it).or_else(|| alike.get(&folded(it))).copied();
        examples.iter().map(class).collect()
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
