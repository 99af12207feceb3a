//! A text's wide features: its words, its pairs of words, and the runs of characters between its spaces.
//!
//! Unlike a word's pieces they span words, and the characters of scripts that have no spaces.

use std::cmp::Reverse;
use std::ops::RangeInclusive;

use foldhash::HashMap;
use rayon::prelude::*;

use super::choice::{Tally, holders, is_plain};
use super::corpus::{normalise, split_at_bounds};
use super::{Piece, Vocabulary};
use crate::classifier::encoders::Wide;
use crate::classifier::files::Inputs;

const CHARACTERS: RangeInclusive<usize> = 2..=5;
/// Random letters match shorter runs by chance.
const TELLING_CHARACTERS: usize = 4;
/// With so much of it known, a text is as familiar as any.
const FAMILIAR_SHARE: f32 = 0.5;
/// The examples that one thread takes at a time, and remembers the runs of.
const EXAMPLES_A_TASK: usize = 512;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Word,
    Pair,
    Short,
    Telling,
}

/// What stands between two spaces.
struct Run {
    words: Vec<Piece>,
    grams: Vec<(Piece, Kind)>,
}

impl Run {
    fn new(run: &str, most_words: usize) -> Self {
        let words = Vec::from_iter(split_at_bounds(run).take(most_words));
        let marked = format!(" {} ", words.concat());
        let bounds = Vec::from_iter(marked.char_indices().map(|it| it.0).chain([marked.len()]));
        let mut grams = Vec::new();
        for length in CHARACTERS {
            let kind = if length < TELLING_CHARACTERS {
                Kind::Short
            } else {
                Kind::Telling
            };
            grams.extend(
                bounds
                    .windows(length + 1)
                    .map(|it| (Piece::of(&marked[it[0]..it[length]]), kind)),
            );
        }
        // Punctuation says nothing about whether a text is familiar.
        let kind = |word: &str| {
            if word.contains(char::is_alphabetic) {
                Kind::Word
            } else {
                Kind::Pair
            }
        };
        let pieces = Vec::from_iter(words.iter().map(|it| Piece::of(&format!("<{it}>"))));
        grams.extend(pieces.iter().copied().zip(words.iter().map(|it| kind(it))));
        Self {
            words: pieces,
            grams,
        }
    }
}

/// Goes through examples, and works out each different run only once.
struct Reader<T> {
    max_len: usize,
    /// Each run's words, and what the caller made of its grams.
    runs: HashMap<Box<str>, (Vec<Piece>, T)>,
}

enum Step<'a, T> {
    Run(&'a mut T),
    Pair(Piece),
}

impl<T> Reader<T> {
    fn new(max_len: usize) -> Self {
        let runs = HashMap::default();
        Self { max_len, runs }
    }

    /// A text's first word is paired with the empty word.
    fn read(
        &mut self,
        texts: &[String],
        make: impl Fn(Vec<(Piece, Kind)>) -> T,
        mut visit: impl FnMut(Step<T>),
    ) {
        for text in texts {
            let (mut last, mut words) = (Piece::of("<>"), 0);
            for run in normalise(text).to_lowercase().split_whitespace() {
                if words >= self.max_len {
                    break;
                }
                if !self.runs.contains_key(run) {
                    let Run { words, grams } = Run::new(run, self.max_len);
                    self.runs.insert(run.into(), (words, make(grams)));
                }
                let (own, made) = self.runs.get_mut(run).expect("it was just put in");
                visit(Step::Run(made));
                for word in own.iter() {
                    visit(Step::Pair(
                        std::mem::replace(&mut last, *word).followed_by(*word),
                    ));
                }
                words += own.len();
            }
        }
    }
}

/// The `most` commonest grams that several examples share, by the rule for a word's pieces.
pub(super) fn choose(inputs: &Inputs, max_len: usize, most: usize) -> Vocabulary {
    let examples = Vec::from_iter((0..inputs.len()).map(|it| inputs.texts_of(it)));
    let (holders, are_few) = holders(examples.iter().map(|it| it.concat().to_lowercase()));
    let (mut reader, mut tallies) = (Reader::new(max_len), HashMap::<Piece, Tally>::default());
    for (texts, holder) in examples.iter().zip(holders) {
        reader.read(
            texts,
            |grams| (grams, Tally::default()),
            |step| match step {
                Step::Run((_, tally)) => tally.add(Tally::one_use(holder)),
                Step::Pair(pair) => tallies.entry(pair).or_default().add(Tally::one_use(holder)),
            },
        );
    }
    let runs = examples
        .iter()
        .copied()
        .flatten()
        .flat_map(|it| it.split_whitespace());
    for run in runs.filter(|it| are_few && is_plain(it)) {
        (reader.runs.get_mut(&*normalise(run)))
            .into_iter()
            .for_each(|(_, (_, tally))| tally.deserves_row = true);
    }
    for (_, (grams, tally)) in reader.runs.into_values() {
        grams
            .into_iter()
            .for_each(|(gram, _)| tallies.entry(gram).or_default().add(tally));
    }
    let deserving = tallies.into_iter().filter(|(_, tally)| tally.deserves_row);
    let mut ranked = Vec::from_iter(deserving.map(|(gram, it)| (Reverse(it.uses), gram)));
    ranked.sort_unstable();
    Vocabulary::new(ranked.into_iter().map(|(_, gram)| gram), most)
}

/// Every gram of these texts.
pub(crate) fn all_of(texts: &[String], max_len: usize) -> Vocabulary {
    let mut all = Vec::new();
    Reader::new(max_len).read(
        texts,
        |grams| grams,
        |step| match step {
            Step::Run(grams) => all.extend(grams.iter().map(|it| it.0)),
            Step::Pair(pair) => all.push(pair),
        },
    );
    Vocabulary::new(all, usize::MAX)
}

/// A known gram's value is `(1 + ln uses) / √n`, where `n` counts the uses of all known grams of its
/// sort: those of words and pairs, or those of characters.
pub(super) fn encode(grams: &Vocabulary, inputs: &Inputs, max_len: usize) -> Wide {
    let encode_some = |examples: &[usize]| {
        let (mut reader, mut counter, mut wide) =
            (Reader::new(max_len), Counter::default(), Wide::default());
        let rows = |all: Vec<(Piece, Kind)>| {
            Vec::from_iter(all.iter().map(|(it, kind)| (grams.row(it), *kind)))
        };
        for example in examples {
            reader.read(inputs.texts_of(*example), rows, |step| match step {
                Step::Run(rows) => rows.iter().for_each(|(row, kind)| counter.add(*row, *kind)),
                Step::Pair(pair) => counter.add(grams.row(&pair), Kind::Pair),
            });
            counter.finish(&mut wide);
        }
        wide
    };
    let mut all = Wide::default();
    // A few tasks at a time, so that the features are never held twice.
    for examples in Vec::from_iter(0..inputs.len()).chunks(8 * EXAMPLES_A_TASK) {
        let parts: Vec<_> = examples
            .par_chunks(EXAMPLES_A_TASK)
            .map(encode_some)
            .collect();
        parts.iter().for_each(|it| all.append(it));
    }
    all
}

/// The grams of one example.
#[derive(Default)]
struct Counter {
    /// Each known one's row, whether it is of characters, and its uses, in the order of first use.
    found: Vec<(u32, bool, u32)>,
    /// For each row, 1 more than its place among those, or 0.
    places: Vec<u32>,
    /// For each [`Kind`], the uses of unknown and of known grams.
    uses: [[u32; 2]; 4],
}

impl Counter {
    fn add(&mut self, row: Option<u32>, kind: Kind) {
        self.uses[kind as usize][usize::from(row.is_some())] += 1;
        let Some(row) = row else { return };
        if self.places.len() <= row as usize {
            self.places.resize(row as usize + 1, 0);
        }
        let place = &mut self.places[row as usize];
        if *place == 0 {
            self.found
                .push((row, matches!(kind, Kind::Short | Kind::Telling), 0));
            *place = self.found.len() as u32;
        }
        self.found[*place as usize - 1].2 += 1;
    }

    fn finish(&mut self, wide: &mut Wide) {
        let [words, pairs, short, telling] = std::mem::take(&mut self.uses);
        let scales =
            [words[1] + pairs[1], short[1] + telling[1]].map(|it| (it as f32).sqrt().recip());
        let share = |[unknown, known]: [u32; 2]| known as f32 / (known + unknown).max(1) as f32;
        let known = (share(words).max(share(telling)) / FAMILIAR_SHARE).min(1.0);
        let terms = self.found.drain(..).map(|(row, is_of_characters, uses)| {
            self.places[row as usize] = 0;
            let weight = if uses == 1 {
                1.0
            } else {
                1.0 + (uses as f32).ln()
            };
            (row, weight * scales[usize::from(is_of_characters)])
        });
        wide.push(terms, known * known);
    }
}
