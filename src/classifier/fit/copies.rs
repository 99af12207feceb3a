//! Examples that have the same input, and must not stand on both sides of a split.

use std::hash::{BuildHasher, Hash, Hasher};

use foldhash::quality::FixedState;
use foldhash::{HashMap, HashSet};

use crate::classifier::files::{Inputs, LabelledFile};
use crate::classifier::tasks::Truths;

/// A hash of each example's input. Letter case and white space make no difference to a text.
#[derive(Debug, Default)]
pub(super) struct Fingerprints(Vec<u64>);

impl Fingerprints {
    pub fn of(inputs: &Inputs) -> Self {
        let state = FixedState::default();
        let Inputs::Vectors(sequences) = inputs else {
            let of_texts = |example| {
                let mut hasher = state.build_hasher();
                for text in inputs.texts_of(example) {
                    let mut folded = text.to_lowercase();
                    folded.retain(|it| !it.is_whitespace());
                    folded.hash(&mut hasher);
                }
                hasher.finish()
            };
            return Self((0..inputs.len()).map(of_texts).collect());
        };
        let mut values: &[u32] = bytemuck::cast_slice(&sequences.values);
        let of_steps =
            |steps: &usize| state.hash_one(values.split_off(..steps * sequences.features));
        Self(sequences.lengths.iter().map(of_steps).collect())
    }

    /// Each example's group: its copies, those of the same value in the group column, and theirs in turn.
    /// Groups are numbered in the order of their first examples.
    pub fn groups(&self, file: &LabelledFile) -> Vec<usize> {
        let mut leaders = Vec::from_iter(0..self.0.len());
        join(&mut leaders, self.0.iter().enumerate());
        join(
            &mut leaders,
            file.groups.iter().enumerate().filter(|it| !it.1.is_empty()),
        );
        let mut count = 0;
        for row in 0..leaders.len() {
            // An earlier row already has its group's number in place of its leader.
            let is_first = leaders[row] == row;
            leaders[row] = if is_first {
                count
            } else {
                leaders[leaders[row]]
            };
            count += usize::from(is_first);
        }
        leaders
    }

    /// Says how many examples repeat another, and how many inputs have answers that differ.
    pub fn note_on_repeats(&self, truths: &Truths, inputs: &str) -> Option<String> {
        let (mut firsts, mut disputed) = (HashMap::default(), HashSet::default());
        for (row, input) in self.0.iter().enumerate() {
            let first = *firsts.entry(input).or_insert(row);
            if first != row && truths.get(first) != truths.get(row) {
                disputed.insert(input);
            }
        }
        let (repeats, disputed) = (self.0.len() - firsts.len(), disputed.len());
        (repeats > 0).then(|| {
            format!("repeated {inputs}, which stay on one side of the split: {repeats}; {inputs} with conflicting labels: {disputed}")
        })
    }

    pub fn count_among(&self, others: &Self) -> usize {
        let others = HashSet::from_iter(&others.0);
        self.0.iter().filter(|it| others.contains(it)).count()
    }
}

/// Union-find: rows with the same key get one leader, and a row's leader never comes after it.
fn join<K: Hash + Eq>(leaders: &mut [usize], keyed: impl Iterator<Item = (usize, K)>) {
    let mut firsts = HashMap::default();
    for (row, key) in keyed {
        let [a, b] = [*firsts.entry(key).or_insert(row), row].map(|mut row| {
            while leaders[row] != row {
                leaders[row] = leaders[leaders[row]];
                row = leaders[row];
            }
            row
        });
        leaders[a.max(b)] = a.min(b);
    }
}
