//! An example as one wide vector of fixed features, which the linear path beside the attention reads.

use std::ops::Range;
use std::sync::Arc;

/// How an encoder's wide features are best fitted.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct WideSettings {
    /// The number of features.
    pub width: usize,
    /// Whether a feature counts more the fewer examples have it.
    pub favours_rare: bool,
    /// What a margin that is missed costs, against the weights' size: an SVM's C, for examples of norm 1.
    pub cost: f32,
    /// The attention's share of the outputs, until validation rows say otherwise.
    pub attention_share: f64,
}

/// The features of some examples. Clones and subsets share the terms.
#[derive(Debug, Clone, Default)]
pub(crate) struct Wide {
    /// Each term's feature and value.
    terms: Arc<Vec<(u32, f32)>>,
    /// Each example's place among the terms, and its [familiarity](Self::familiarity).
    examples: Vec<(Range<usize>, f32)>,
}

impl Wide {
    /// Adds an example to features that are not shared yet.
    pub fn push(&mut self, terms: impl IntoIterator<Item = (u32, f32)>, familiarity: f32) {
        let all = Arc::make_mut(&mut self.terms);
        let start = all.len();
        all.extend(terms);
        self.examples.push((start..all.len(), familiarity));
    }

    pub fn append(&mut self, other: &Self) {
        (0..other.len())
            .for_each(|it| self.push(other.terms(it).iter().copied(), other.familiarity(it)));
    }

    pub fn len(&self) -> usize {
        self.examples.len()
    }

    /// Whether every example has all of so many features.
    pub fn is_dense(&self, width: usize) -> bool {
        self.examples.iter().all(|(terms, _)| terms.len() == width)
    }

    pub fn terms(&self, example: usize) -> &[(u32, f32)] {
        &self.terms[self.examples[example].0.clone()]
    }

    /// From 0, for an example that is like nothing in training, to 1.
    pub fn familiarity(&self, example: usize) -> f32 {
        self.examples[example].1
    }

    /// Numbers past the end are left out.
    pub fn subset(&self, examples: &[usize]) -> Self {
        Self {
            terms: self.terms.clone(),
            examples: examples
                .iter()
                .filter_map(|it| self.examples.get(*it).cloned())
                .collect(),
        }
    }
}
