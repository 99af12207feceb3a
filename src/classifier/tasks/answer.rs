//! The shapes that an answer has, whether a model gave it or a file.

use std::collections::BTreeSet;

use super::Labels;
use crate::Error;

/// What is said about one example. Labels are numbered as the model's are.
#[derive(Debug, Clone, PartialEq)]
pub enum Answer {
    /// One label.
    Label(usize),
    /// Any number of labels.
    Labels(Vec<usize>),
    /// A number.
    Number(f64),
}

impl Answer {
    /// The labels in it.
    pub fn labels(&self) -> &[usize] {
        match self {
            Self::Label(label) => std::slice::from_ref(label),
            Self::Labels(labels) => labels,
            Self::Number(_) => &[],
        }
    }
}

/// What a task makes of a file's labels.
pub(crate) struct Answers {
    /// The known labels, followed by the file's others.
    pub labels: Labels,
    pub truths: Truths,
    /// What the user should be told about it.
    pub note: Option<String>,
}

impl Answers {
    pub fn shares_labels_with(&self, known: &Labels) -> bool {
        (self.truths.labels().flatten()).any(|it| (*it as usize) < known.0.len())
    }
}

/// The right [`Answer`]s of some examples.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Truths {
    Label(Vec<u32>),
    /// Each list is sorted.
    Labels(Vec<Vec<u32>>),
    Number(Vec<f64>),
}

impl Truths {
    pub fn len(&self) -> usize {
        match self {
            Self::Label(all) => all.len(),
            Self::Labels(all) => all.len(),
            Self::Number(all) => all.len(),
        }
    }

    pub fn get(&self, example: usize) -> Answer {
        match self {
            Self::Label(all) => Answer::Label(all[example] as usize),
            Self::Labels(all) => {
                Answer::Labels(all[example].iter().map(|it| *it as usize).collect())
            }
            Self::Number(all) => Answer::Number(all[example]),
        }
    }

    /// Numbers past the end are left out.
    pub fn subset(&self, examples: &[usize]) -> Self {
        fn pick<T: Clone>(all: &[T], examples: &[usize]) -> Vec<T> {
            examples
                .iter()
                .filter_map(|it| all.get(*it).cloned())
                .collect()
        }
        match self {
            Self::Label(all) => Self::Label(pick(all, examples)),
            Self::Labels(all) => Self::Labels(pick(all, examples)),
            Self::Number(all) => Self::Number(pick(all, examples)),
        }
    }

    /// Each example's labels in turn.
    pub fn labels(&self) -> impl Iterator<Item = &[u32]> {
        (0..self.len()).map(move |example| match self {
            Self::Label(all) => &all[example..=example],
            Self::Labels(all) => &all[example][..],
            Self::Number(_) => &[],
        })
    }

    /// How many examples have each of the first `labels` labels.
    pub fn counts(&self, labels: usize) -> Vec<usize> {
        let mut counts = vec![0; labels];
        let known = self
            .labels()
            .flatten()
            .filter(|it| (**it as usize) < labels);
        known.for_each(|label| counts[*label as usize] += 1);
        counts
    }

    pub fn distinct_labels(&self) -> usize {
        BTreeSet::from_iter(self.labels().flatten()).len()
    }

    pub fn add_to(&self, add: &mut impl FnMut(&[u32])) {
        match self {
            Self::Label(all) => add(all),
            Self::Labels(all) => all.iter().for_each(|labels| add(labels)),
            Self::Number(all) => add(bytemuck::cast_slice(all)),
        }
    }
}

/// The error of a task that is given answers of another shape.
pub(super) fn for_another_task() -> Error {
    Error::Invalid("the examples are labelled for another task than the model's".into())
}
