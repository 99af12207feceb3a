//! Makes one label of its several spellings.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;

use super::Labels;
use crate::classifier::files::spelling::folded;
use crate::classifier::files::{Layout, listed, quoted};

/// A file's labels as numbers.
pub(super) struct Numbered {
    /// The known ones, followed by the file's others.
    pub labels: Labels,
    /// One for each name.
    pub numbers: Vec<u32>,
    /// Which spellings were read as another.
    pub note: Option<String>,
}

/// A label is spelt as the model has it, or else as most of the `names` are. Those that the model or
/// the file itself tells apart stay apart.
pub(super) fn number(names: &[String], known: &Labels, layout: &Layout) -> Numbered {
    let mut counts = HashMap::<&String, usize>::default();
    names
        .iter()
        .for_each(|it| *counts.entry(it).or_default() += 1);
    let mut alike = BTreeMap::<String, Vec<&String>>::new();
    for name in BTreeSet::from_iter(counts.keys().copied().chain(&known.0)) {
        alike.entry(folded(name)).or_default().push(name);
    }
    let (is_known, is_declared) = (
        BTreeSet::from_iter(&known.0),
        BTreeSet::from_iter(&layout.declared),
    );
    let mut usual = BTreeMap::new();
    for spellings in alike.values().filter(|_| !layout.is_exact) {
        let among =
            |set: &BTreeSet<&String>| spellings.iter().filter(|it| set.contains(**it)).count();
        if among(&is_known) < 2 && among(&is_declared) < 2 {
            let best = spellings
                .iter()
                .copied()
                .max_by_key(|it| (is_known.contains(it), counts.get(it), Reverse(it.len())));
            usual.extend(
                spellings
                    .iter()
                    .filter(|it| Some(**it) != best)
                    .copied()
                    .zip(best.into_iter().cycle()),
            );
        }
    }

    let distinct = Vec::from_iter(counts.into_keys());
    let respelt = Vec::from_iter(
        distinct
            .iter()
            .map(|it| (*usual.get(it).unwrap_or(it)).clone()),
    );
    let labels = known.extended(&respelt);
    let numbers = HashMap::from_iter(distinct.into_iter().zip(labels.classes(&respelt)));
    let changes = usual
        .iter()
        .map(|(from, to)| format!("{} as {}", quoted(from), quoted(to)));
    Numbered {
        numbers: names.iter().filter_map(|it| numbers[it]).collect(),
        note: (!usual.is_empty()).then(|| {
            format!(
                "read as one label, unless `exact_labels` is given: {}",
                listed(changes)
            )
        }),
        labels,
    }
}
