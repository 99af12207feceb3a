//! A text's wide features: its words, its pairs of words, and the runs of characters between its spaces.
//!
//! Unlike a word's pieces they span words, and the characters of scripts that have no spaces.

use std::cmp::Reverse;
use std::ops::RangeInclusive;

use foldhash::HashMap;

use super::choice::{Tally, holders, is_plain};
use super::corpus::{normalise, split_at_bounds};
use super::piece::runs;
use super::{Piece, Vocabulary};
use crate::classifier::files::Inputs;

const CHARACTERS: RangeInclusive<usize> = 2..=5;
/// Random letters match shorter runs by chance.
const TELLING_CHARACTERS: usize = 4;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Word,
    Pair,
    Short,
    Telling,
}

/// What stands between two spaces.
#[derive(Default)]
struct Run {
    /// Its words, between two spaces.
    marked: String,
    words: Vec<Piece>,
    grams: Vec<(Piece, Kind)>,
}

impl Run {
    /// Becomes another, in the same memory.
    fn set(&mut self, run: &str, most_words: usize) {
        let words = Vec::from_iter(split_at_bounds(run).take(most_words));
        self.marked.clear();
        (self.marked).extend([&[" "], &words[..], &[" "]].into_iter().flatten().copied());
        self.grams.clear();
        for length in CHARACTERS {
            let kind = match length < TELLING_CHARACTERS {
                true => Kind::Short,
                false => Kind::Telling,
            };
            (self.grams).extend(runs(&self.marked, length).map(|it| (Piece::of(it), kind)));
        }
        self.words.clear();
        for word in words {
            let piece = Piece::of(&["<", word, ">"].concat());
            // Punctuation says nothing about whether a text is familiar.
            let kind = match word.contains(char::is_alphabetic) {
                true => Kind::Word,
                false => Kind::Pair,
            };
            self.words.push(piece);
            self.grams.push((piece, kind));
        }
    }
}

/// Goes through examples, and works out each different run only once.
pub(super) struct Reader<T> {
    max_len: usize,
    /// Each run's words, and what the caller made of its grams.
    runs: HashMap<Box<str>, (Vec<Piece>, T)>,
    newest: Run,
}

pub(super) enum Step<'a, T> {
    Run(&'a mut T),
    Pair(Piece),
}

impl<T> Reader<T> {
    pub fn new(max_len: usize) -> Self {
        Self {
            max_len,
            runs: HashMap::with_capacity_and_hasher(64, Default::default()),
            newest: Run::default(),
        }
    }

    /// A text's first word is paired with the empty word.
    pub fn read(
        &mut self,
        texts: &[String],
        make: impl Fn(&[(Piece, Kind)]) -> T,
        mut visit: impl FnMut(Step<T>),
    ) {
        for text in texts {
            let (mut last, mut words) = (Piece::of("<>"), 0);
            for run in normalise(text).to_lowercase().split_whitespace() {
                if words >= self.max_len {
                    break;
                }
                let (own, made) = match self.runs.get_mut(run) {
                    Some(known) => known,
                    None => {
                        self.newest.set(run, self.max_len);
                        let new = (self.newest.words.clone(), make(&self.newest.grams));
                        self.runs.entry(run.into()).or_insert(new)
                    }
                };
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
            |grams| (grams.to_vec(), Tally::default()),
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
        |grams| grams.to_vec(),
        |step| match step {
            Step::Run(grams) => all.extend(grams.iter().map(|it| it.0)),
            Step::Pair(pair) => all.push(pair),
        },
    );
    Vocabulary::new(all, usize::MAX)
}
