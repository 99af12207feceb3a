//! Counts the records whose results deserve less trust, for the notes at the end.

use crate::classifier::encoders::{Dataset, Features};
use crate::classifier::files::Chunk;

/// The records so far that were cut, incomplete, unknown or unreadable.
#[derive(Debug, Default)]
pub struct Tally {
    cut: usize,
    partial: usize,
    without_known_words: usize,
    unreadable: usize,
}

impl Tally {
    /// `data` is the chunk's, and `cut` of its examples were too long.
    ///
    /// A stream may never end, so it gives the first fault of all, to be told at once.
    pub fn add(
        &mut self,
        features: &Features,
        chunk: &Chunk,
        data: &Dataset,
        cut: usize,
    ) -> Option<String> {
        let mut faults = chunk.records.iter().filter_map(|it| it.fault.clone());
        let first_fault = faults.next().filter(|_| self.unreadable == 0);
        self.cut += cut;
        self.partial += features.count_partial(&chunk.inputs);
        for (record, length) in chunk.records.iter().zip(data.lengths()) {
            self.unreadable += usize::from(record.fault.is_some());
            self.without_known_words += usize::from(record.fault.is_none() && length == 0);
        }
        first_fault
    }

    /// Lines for the user. The results of `unsure` records were below the least confidence.
    pub fn notes(&self, features: &Features, unsure: usize) -> impl Iterator<Item = String> {
        let counts = [
            (
                "Texts with no word that the model knows, whose results are guesses",
                self.without_known_words,
            ),
            (
                "Unreadable records, whose results have no answer",
                self.unreadable,
            ),
            (
                "Records below `min_confidence`, which have no label",
                unsure,
            ),
        ];
        let counts = counts.into_iter().filter(|(_, count)| *count > 0);
        (features.notes(self.cut, self.partial))
            .chain(counts.map(|(what, count)| format!("{what}: {count}")))
    }
}
