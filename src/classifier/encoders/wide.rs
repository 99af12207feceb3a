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
    /// Each term's feature and value, in the parts that threads have made.
    parts: Arc<Vec<Vec<(u32, f32)>>>,
    examples: Vec<Example>,
}

#[derive(Debug, Clone)]
struct Example {
    part: usize,
    terms: Range<usize>,
    familiarity: f32,
}

impl Wide {
    /// Adds an example to features that are not shared yet.
    pub fn push(&mut self, terms: impl IntoIterator<Item = (u32, f32)>, familiarity: f32) {
        let parts = Arc::make_mut(&mut self.parts);
        parts.resize(parts.len().max(1), Vec::new());
        let (part, start) = (0, parts[0].len());
        parts[part].extend(terms);
        self.examples.push(Example {
            part,
            terms: start..parts[part].len(),
            familiarity,
        });
    }

    /// The examples of all in their order, without a copy of their terms.
    pub fn joined(all: Vec<Self>) -> Self {
        let (mut parts, mut examples) = (Vec::new(), Vec::new());
        for wide in all {
            let moved = |it: Example| Example {
                part: parts.len() + it.part,
                ..it
            };
            examples.extend(wide.examples.into_iter().map(moved));
            parts.extend(Arc::unwrap_or_clone(wide.parts));
        }
        let parts = Arc::new(parts);
        Self { parts, examples }
    }

    pub fn len(&self) -> usize {
        self.examples.len()
    }

    /// Whether every example has all of so many features.
    pub fn is_dense(&self, width: usize) -> bool {
        self.examples.iter().all(|it| it.terms.len() == width)
    }

    pub fn terms(&self, example: usize) -> &[(u32, f32)] {
        let Example { part, terms, .. } = &self.examples[example];
        &self.parts[*part][terms.clone()]
    }

    /// From 0, for an example that is like nothing in training, to 1.
    pub fn familiarity(&self, example: usize) -> f32 {
        self.examples[example].familiarity
    }

    /// Numbers past the end are left out.
    pub fn subset(&self, examples: &[usize]) -> Self {
        Self {
            parts: self.parts.clone(),
            examples: examples
                .iter()
                .filter_map(|it| self.examples.get(*it).cloned())
                .collect(),
        }
    }
}
