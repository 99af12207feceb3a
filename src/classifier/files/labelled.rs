//! Gathers entries into a labelled file, and accounts for those left out.

use std::collections::BTreeMap;

use unicode_normalization::UnicodeNormalization;

use super::format::{self, Opened};
use super::limits::{EXAMPLES, LABELLED_BYTES, VALUES};
use super::source::{Entry, Place, Source};
use super::wording::{NO_EXAMPLES, listed};
use super::{DataFile, Inputs, LabelForm, LabelledFile, Problem, RecordId, Request};

const PLACES_NAMED: usize = 5;
/// Before more than this is held, the whole file is measured. So one that is past a limit gets its
/// message, however little memory there is.
const UNMEASURED_BYTES: u64 = 256 << 20;

pub fn read(file: &DataFile, request: Request) -> Result<LabelledFile, Problem> {
    let measure = || {
        if let Opened::Entries(source) = format::open(file, request)? {
            let mut size = Size::default();
            for entry in source.entries {
                size.add(&entry?)?;
            }
        }
        Ok(())
    };
    match format::open(file, request)? {
        Opened::Entries(source) => gather(source, request, measure),
        Opened::Whole(file) => Ok(file),
    }
}

fn gather(
    source: Source,
    request: Request,
    measure: impl FnOnce() -> Result<(), Problem>,
) -> Result<LabelledFile, Problem> {
    let mut file = LabelledFile::new(Inputs::for_entries_of(&source.layout), source.layout);
    file.notes = source.notes;
    let mut remarks = BTreeMap::<_, Tally>::new();
    let (mut size, mut measure) = (Size::default(), Some(measure));
    for entry in source.entries {
        let mut entry = entry?;
        entry.fault(request.options).map_or(Ok(()), Err)?;
        size.add(&entry)?;
        file.records_read += 1;
        if let Some(measure) = measure.take_if(|_| size.memory() > UNMEASURED_BYTES) {
            measure()?;
        }
        let has_input = !entry.steps.is_empty() || entry.texts.iter().any(|it| !it.is_empty());
        let gap = match (entry.label.is_empty(), has_input) {
            (true, _) => Some("no label (left out)"),
            (_, false) => Some("no text (left out)"),
            _ => None,
        };
        if let Some(remark) = gap.or(entry.flaws.oddity) {
            remarks.entry(remark).or_default().add(&entry.place);
        }
        if gap.is_none() {
            if entry.has_list {
                file.layout.form = LabelForm::Lists;
            }
            file.inputs.push(&mut entry);
            file.labels.push(composed(entry.label));
            file.groups
                .extend(file.layout.group.as_ref().map(|_| entry.group));
            file.records.push(match entry.place {
                Place::File(name) => RecordId::File(name),
                _ => RecordId::Number(file.records_read),
            });
        }
    }
    (file.notes).extend(remarks.iter().map(|(remark, tally)| tally.note(remark)));
    if file.labels.is_empty() {
        file.notes.push(NO_EXAMPLES.into());
        return Err(file.notes.join("; "));
    }
    Ok(file)
}

#[derive(Default)]
struct Size {
    entries: usize,
    bytes: u64,
    numbers: usize,
}

impl Size {
    fn add(&mut self, entry: &Entry) -> Result<(), Problem> {
        self.entries += 1;
        self.bytes += entry.bytes() as u64;
        self.numbers += entry.steps.len();
        EXAMPLES.check(self.entries)?;
        VALUES.check(self.numbers)?;
        LABELLED_BYTES.check(self.bytes)
    }

    /// Each example also costs two strings and their allocations.
    fn memory(&self) -> u64 {
        self.bytes + 100 * self.entries as u64
    }
}

#[derive(Default)]
struct Tally {
    count: usize,
    first_places: Vec<Place>,
}

impl Tally {
    fn add(&mut self, place: &Place) {
        self.count += 1;
        if self.first_places.len() < PLACES_NAMED {
            self.first_places.push(place.clone());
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
