//! The examples of a job's file, and which of them are held out.

use crate::classifier::encoders::Dataset;
use crate::classifier::files::{Inputs, LabelledFile, RecordId};

#[derive(Debug, Clone)]
pub(super) struct Rows {
    pub data: Dataset,
    /// Each one's group, which is never split.
    pub groups: Vec<usize>,
    /// The numbers of those that the network has not seen, in order.
    pub validation: Vec<usize>,
}

impl Rows {
    fn training_rows(&self) -> impl Iterator<Item = usize> {
        (0..self.data.len()).filter(|it| self.validation.binary_search(it).is_err())
    }

    pub fn training(&self) -> Dataset {
        self.data.subset(&Vec::from_iter(self.training_rows()))
    }

    pub fn training_groups(&self) -> Vec<usize> {
        self.training_rows().map(|it| self.groups[it]).collect()
    }
}

/// Examples as their file has them.
#[derive(Debug, Clone)]
pub(crate) struct Originals {
    pub inputs: Inputs,
    pub records: Vec<RecordId>,
}

impl Originals {
    /// Those whose numbers are among the sorted `rows`.
    pub(super) fn among(mut file: LabelledFile, rows: &[usize]) -> Self {
        file.retain(|row| rows.binary_search(&row).is_ok());
        // A copy gives back the room of the others.
        Self::from(file).clone()
    }
}

impl From<LabelledFile> for Originals {
    fn from(
        LabelledFile {
            inputs, records, ..
        }: LabelledFile,
    ) -> Self {
        Self { inputs, records }
    }
}
