//! From the [grams](super::grams) of texts to the values of their wide features.

use std::ops::Range;
use std::sync::LazyLock;

use rayon::prelude::*;

use super::grams::{Kind, Reader, Step};
use super::{Piece, Vocabulary};
use crate::classifier::encoders::Wide;
use crate::classifier::files::Inputs;

/// With so much of it known, a text is as familiar as any.
const FAMILIAR_SHARE: f32 = 0.5;
/// The bytes of text that a thread takes at a time. It remembers their runs, so more is quicker, up to
/// the memory that this may take.
const TASK_BYTES: Range<usize> = 4 << 10..1 << 20;

/// Consecutive examples for each thread to take. Little text makes one task.
pub(super) fn tasks(inputs: &Inputs) -> Vec<Range<usize>> {
    let bytes = |example| {
        inputs
            .texts_of(example)
            .iter()
            .map(String::len)
            .sum::<usize>()
    };
    let all: usize = (0..inputs.len()).map(bytes).sum();
    let share = match all > TASK_BYTES.start {
        true => all.div_ceil(rayon::current_num_threads()),
        false => all,
    };
    let share = share.clamp(TASK_BYTES.start, TASK_BYTES.end);
    let (mut tasks, mut start, mut taken) = (Vec::new(), 0, 0);
    for example in 0..inputs.len() {
        taken += bytes(example);
        if taken >= share || example + 1 == inputs.len() {
            tasks.push(start..example + 1);
            (start, taken) = (example + 1, 0);
        }
    }
    tasks
}

/// A known gram's value is `(1 + ln uses) / √n`, where `n` counts the uses of all known grams of its
/// sort: those of words and pairs, or those of characters.
pub(super) fn encode(
    grams: &Vocabulary,
    inputs: &Inputs,
    tasks: &[Range<usize>],
    max_len: usize,
) -> Wide {
    let encode_some = |examples: &Range<usize>| {
        let (mut reader, mut counter) = (Reader::new(max_len), Counter::new(grams.len()));
        let mut wide = Wide::default();
        for example in examples.clone() {
            let look_up = |all: &[(Piece, Kind)]| Known::among(all, grams);
            reader.read(inputs.texts_of(example), look_up, |step| match step {
                Step::Run(known) => counter.add_run(known),
                Step::Pair(pair) => counter.add_pair(grams.row(&pair)),
            });
            counter.finish(&mut wide);
        }
        wide
    };
    match tasks {
        [only] => encode_some(only),
        _ => Wide::joined(tasks.par_iter().map(encode_some).collect()),
    }
}

/// For each [`Kind`], the uses of unknown and of known grams.
type Uses = [[u32; 2]; 4];

/// A row of the linear path, and whether its gram is of characters.
type Gram = (u32, bool);

/// What a vocabulary has of one run's grams.
struct Known {
    grams: Vec<Gram>,
    uses: Uses,
}

impl Known {
    fn among(all: &[(Piece, Kind)], vocabulary: &Vocabulary) -> Self {
        let (mut grams, mut uses) = (Vec::with_capacity(all.len()), Uses::default());
        for (piece, kind) in all {
            let row = vocabulary.row(piece);
            uses[*kind as usize][usize::from(row.is_some())] += 1;
            grams.extend(row.map(|row| (row, matches!(kind, Kind::Short | Kind::Telling))));
        }
        Self { grams, uses }
    }
}

/// The grams of one example.
struct Counter {
    /// The known ones, in the order of their first use.
    found: Vec<Gram>,
    uses_by_row: Vec<u32>,
    uses: Uses,
}

impl Counter {
    fn new(rows: usize) -> Self {
        Self {
            found: Vec::new(),
            uses_by_row: vec![0; rows],
            uses: Uses::default(),
        }
    }

    fn add_run(&mut self, run: &Known) {
        let totals = self.uses.as_flattened_mut().iter_mut();
        (totals.zip(run.uses.as_flattened())).for_each(|(total, uses)| *total += uses);
        self.count(&run.grams);
    }

    fn add_pair(&mut self, row: Option<u32>) {
        self.uses[Kind::Pair as usize][usize::from(row.is_some())] += 1;
        self.count(row.map(|row| (row, false)).as_slice());
    }

    #[inline]
    fn count(&mut self, grams: &[Gram]) {
        let mut end = self.found.len();
        self.found.resize(end + grams.len(), Gram::default());
        // Without a branch, as nothing predicts whether a gram is new.
        for gram in grams {
            let uses = &mut self.uses_by_row[gram.0 as usize];
            self.found[end] = *gram;
            end += usize::from(*uses == 0);
            *uses += 1;
        }
        self.found.truncate(end);
    }

    fn finish(&mut self, wide: &mut Wide) {
        static USUAL: LazyLock<[f32; 64]> = LazyLock::new(|| std::array::from_fn(weight));
        let [words, pairs, short, telling] = std::mem::take(&mut self.uses);
        let scales =
            [words[1] + pairs[1], short[1] + telling[1]].map(|it| (it as f32).sqrt().recip());
        let share = |[unknown, known]: [u32; 2]| known as f32 / (known + unknown).max(1) as f32;
        let known = (share(words).max(share(telling)) / FAMILIAR_SHARE).min(1.0);
        let usual = &*USUAL;
        let terms = self.found.drain(..).map(|(row, is_of_characters)| {
            let uses = std::mem::take(&mut self.uses_by_row[row as usize]) as usize;
            let weight = usual.get(uses).copied().unwrap_or_else(|| weight(uses));
            (row, weight * scales[usize::from(is_of_characters)])
        });
        wide.push(terms, known * known);
    }
}

fn weight(uses: usize) -> f32 {
    1.0 + (uses as f32).ln()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// "ab" said `n` times has its word `n` times, the pair `n - 1` times, and "b " `n` times.
    #[test]
    fn values_follow_the_formula_however_the_examples_are_shared_out() {
        let word = Piece::of("<ab>");
        let grams = Vocabulary::new([Piece::of("b "), word, word.followed_by(word)], 3);
        let repeats = [2, 3, 70, 2000, 64, 2];
        let inputs = Inputs::Texts(repeats.map(|it| "ab ".repeat(it)).into());
        let whole = std::iter::once(0..6).collect();
        for tasks in [whole, vec![0..1, 1..5, 5..6], tasks(&inputs)] {
            let wide = encode(&grams, &inputs, &tasks, usize::MAX);
            assert_eq!(wide.len(), repeats.len());
            for (example, n) in repeats.map(|it| it as f32).into_iter().enumerate() {
                let (rows, values): (Vec<_>, Vec<_>) = wide.terms(example).iter().copied().unzip();
                let of_words = 2.0 * n - 1.0;
                let expected = [(n, n), (n, of_words), (n - 1.0, of_words)]
                    .map(|(uses, all)| (1.0 + uses.ln()) / all.sqrt());
                assert_eq!(rows, [0, 1, 2]);
                approx::assert_abs_diff_eq!(values[..], expected[..], epsilon = 1e-6);
            }
        }
    }
}
