//! Named arrays on the host.

use std::collections::BTreeMap;

/// A row-major array of f32.
#[derive(Debug, Clone, PartialEq, Default)]
pub struct Array {
    /// The size of each axis.
    pub shape: Vec<usize>,
    /// As many values as the product of the sizes.
    pub values: Vec<f32>,
}

/// A model's parameters, or their gradients, by name.
pub type Weights = BTreeMap<String, Array>;
