//! Counts the records whose results deserve less trust, for the notes at the end.

use wgpu_attn::data::{Dataset, Features};
use wgpu_attn::files::Chunk;

use crate::cli::notes::{note_all, with_options};
use crate::cli::output::note;

#[derive(Default)]
pub struct Tally {
    cut: usize,
    partial: usize,
    without_known_words: usize,
    unreadable: usize,
}

impl Tally {
    /// `data` is the chunk's, and `cut` of its examples were too long.
    pub fn add(&mut self, features: &Features, chunk: &Chunk, data: &Dataset, cut: usize) {
        self.cut += cut;
        self.partial += features.count_partial(&chunk.inputs);
        for (record, length) in chunk.records.iter().zip(data.lengths()) {
            // A stream may never end, so the first is told at once.
            if let (Some(fault), 0) = (&record.fault, self.unreadable) {
                note!("  {}", with_options(fault));
            }
            self.unreadable += usize::from(record.fault.is_some());
            self.without_known_words += usize::from(record.fault.is_none() && length == 0);
        }
    }

    pub fn note(&self, features: &Features, unsure: usize) {
        note_all(features.notes(self.cut, self.partial));
        for (what, count) in [
            (
                "Texts with no word that the model knows, whose results are guesses",
                self.without_known_words,
            ),
            (
                "Unreadable records, whose results have no answer",
                self.unreadable,
            ),
            (
                "Records below --min-confidence, which have no label",
                unsure,
            ),
        ] {
            if count > 0 {
                note!("  {what}: {count}");
            }
        }
    }
}
