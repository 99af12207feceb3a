//! Numbering the classes, and holding out rows for validation.

use std::collections::BTreeSet;

use foldhash::HashMap;

use crate::Result;
use crate::error::ensure;

/// The classes' names, in the order of a model's outputs.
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
}

/// `0..len` in a random order that is the same on every platform.
pub(crate) fn shuffled(len: usize, seed: u64) -> Vec<usize> {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut order: Vec<_> = (0..len).collect();
    for last in (1..len).rev() {
        order.swap(last, random.u32(..=last as u32) as usize);
    }
    order
}

/// Splits examples at random into rows for training and for validation, by their numbers.
///
/// Each class gives `fraction` of its rows, to within one, but keeps at least one for training.
pub fn hold_out(classes: &[u32], fraction: f64, seed: u64) -> Result<[Vec<usize>; 2]> {
    ensure!(
        (0.0..1.0).contains(&fraction),
        "the validation share must be at least 0 and below 1, but it is {fraction}"
    );
    let mut order = shuffled(classes.len(), seed);
    order.sort_by_key(|row| classes[*row]);
    let (mut training, mut validation) = (Vec::new(), Vec::new());
    // What rounding leaves over goes to the next class, so that many small classes still give their share.
    let mut owed = 0.0;
    for rows in order.chunk_by(|a, b| classes[*a] == classes[*b]) {
        owed += fraction * rows.len() as f64;
        let held = (owed.round() as usize).min(rows.len() - 1);
        owed = (owed - held as f64).min(0.5);
        validation.extend(&rows[..held]);
        training.extend(&rows[held..]);
    }
    training.sort_unstable();
    validation.sort_unstable();
    Ok([training, validation])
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

    #[test]
    fn each_class_gives_its_share_and_keeps_a_row() {
        let classes = [vec![0; 100], vec![1; 20], vec![2; 1]].concat();
        let [training, validation] = hold_out(&classes, 0.1, 7).unwrap();
        let held = |class| {
            validation
                .iter()
                .filter(|row| classes[**row] == class)
                .count()
        };
        assert_eq!([held(0), held(1), held(2)], [10, 2, 0]);
        assert_eq!(training.len() + validation.len(), 121);
        assert!(training.iter().all(|row| !validation.contains(row)));
        assert_ne!(validation, hold_out(&classes, 0.1, 8).unwrap()[1]);
    }
}
