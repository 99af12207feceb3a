//! Gathers records into a labelled file, and accounts for those left out.

use std::collections::{BTreeMap, BTreeSet};

use unicode_normalization::UnicodeNormalization;

use super::{Place, Source};
use crate::files::limits::{EXAMPLES, LABELLED_BYTES};
use crate::files::wording::{NO_EXAMPLES, listed, quoted};
use crate::files::{Inputs, LabelledFile, Problem};

const PLACES_NAMED: usize = 5;

impl Source {
    pub fn into_labelled(self) -> Result<LabelledFile, Problem> {
        let Self {
            layout,
            mut notes,
            records,
        } = self;
        let (mut texts, mut labels) = (Vec::new(), Vec::new());
        let mut remarks = BTreeMap::<_, Tally>::new();
        let mut bytes = 0_u64;
        for record in records {
            let record = record?;
            let gap = match (record.text.is_empty(), record.label.is_empty()) {
                (_, true) => Some("no label (left out)"),
                (true, _) => Some("no text (left out)"),
                _ => None,
            };
            if let Some(remark) = gap.or(record.oddity) {
                remarks.entry(remark).or_default().add(record.place);
            }
            if gap.is_none() {
                bytes += (record.text.len() + record.label.len()) as u64;
                texts.push(record.text);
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
        notes.extend(note_on_spellings(&labels));
        Ok(LabelledFile {
            inputs: Inputs::Texts(texts),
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

/// `Billing` beside `billing`, or `1.0` beside `1`, is usually a slip, but only the user can tell.
fn note_on_spellings(labels: &[String]) -> Option<String> {
    let mut classes = BTreeSet::new();
    let mut spellings = BTreeMap::<_, Vec<_>>::new();
    for label in labels.iter().filter(|&label| classes.insert(label)) {
        let folded = label.nfkc().collect::<String>().to_lowercase();
        let stem = folded.trim_end_matches(".0").trim_end_matches('.');
        spellings.entry(stem.to_owned()).or_default().push(label);
    }
    let alike = spellings.values().filter(|group| group.len() > 1).flatten();
    let alike = listed(alike.map(|label| quoted(label)));
    (!alike.is_empty())
        .then(|| format!("labels that look alike count as separate classes: {alike}"))
}
