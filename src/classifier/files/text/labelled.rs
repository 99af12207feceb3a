//! Gathers records into a labelled file, and accounts for those left out.

use std::collections::BTreeMap;

use unicode_normalization::UnicodeNormalization;

use super::{Place, Source};
use crate::classifier::files::limits::{EXAMPLES, LABELLED_BYTES};
use crate::classifier::files::wording::{NO_EXAMPLES, listed};
use crate::classifier::files::{Inputs, LabelForm, LabelledFile, Problem};

const PLACES_NAMED: usize = 5;

impl Source {
    pub fn into_labelled(self) -> Result<LabelledFile, Problem> {
        let Self {
            mut layout,
            mut notes,
            records,
        } = self;
        let (mut texts, mut labels) = (Inputs::for_texts_of(&layout), Vec::new());
        let mut remarks = BTreeMap::<_, Tally>::new();
        let mut bytes = 0_u64;
        for record in records {
            let record = record?;
            let gap = match (
                record.texts.iter().all(String::is_empty),
                record.label.is_empty(),
            ) {
                (_, true) => Some("no label (left out)"),
                (true, _) => Some("no text (left out)"),
                _ => None,
            };
            let size = record.bytes() as u64;
            if let Some(remark) = gap.or(record.oddity) {
                remarks.entry(remark).or_default().add(record.place);
            }
            if gap.is_none() {
                bytes += size;
                if record.has_list {
                    layout.form = LabelForm::Lists;
                }
                texts.push_texts(record.texts);
                labels.push(composed(record.label));
                LABELLED_BYTES.check(bytes)?;
                EXAMPLES.check(texts.len())?;
            }
        }
        notes.extend(remarks.iter().map(|(remark, tally)| tally.note(remark)));
        if texts.is_empty() {
            notes.push(NO_EXAMPLES.into());
            return Err(notes.join("; "));
        }
        Ok(LabelledFile {
            inputs: texts,
            labels,
            layout,
            notes,
        })
    }
}

#[derive(Default)]
struct Tally {
    count: usize,
    first_places: Vec<Place>,
}

impl Tally {
    fn add(&mut self, place: Place) {
        self.count += 1;
        if self.first_places.len() < PLACES_NAMED {
            self.first_places.push(place);
        }
    }

    fn note(&self, remark: &str) -> String {
        let places = listed(&self.first_places);
        match self.count {
            1 => format!("1 record has {remark}: {places}"),
            count @ ..=PLACES_NAMED => format!("{count} records have {remark}: {places}"),
            count => format!("{count} records have {remark}: {places}, …"),
        }
    }
}

/// macOS spells "é" as two characters and other systems as one; the class is the same.
fn composed(label: String) -> String {
    if label.is_ascii() {
        label
    } else {
        label.nfc().collect()
    }
}
