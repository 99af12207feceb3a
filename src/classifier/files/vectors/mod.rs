//! Sequences of feature vectors.

mod npy;
pub mod npz;
pub mod ts;

use super::{Inputs, LabelledFile, Layout, VectorSequences};

fn file_of(layout: Layout, sequences: VectorSequences, labels: Vec<String>) -> LabelledFile {
    LabelledFile {
        labels,
        ..LabelledFile::new(Inputs::Vectors(sequences), layout)
    }
}
