//! Sequences of feature vectors.

mod npy;
pub mod npz;
pub mod ts;

use super::{Inputs, LabelledFile, Layout, VectorSequences};

fn file_of(format: &'static str, sequences: VectorSequences, labels: Vec<String>) -> LabelledFile {
    LabelledFile {
        inputs: Inputs::Vectors(sequences),
        labels,
        layout: Layout::without_columns(format),
        notes: Vec::new(),
    }
}
