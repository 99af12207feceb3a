//! Which pieces get a row.
//!
//! Hashes alone hide little: pieces are short enough to try them all, and they overlap, so they spell
//! out their words. What a single example holds is therefore left out.

use std::cmp::Reverse;
use std::hash::Hash;

use foldhash::{HashMap, HashSet};

use super::corpus::{Corpus, normalise, split_at_bounds};
use super::format_1;
use super::piece::{Piece, for_pieces};
use super::vocabulary::Vocabulary;

/// So many copies of an example may be an accident, and count as one. More are how the data is.
const COPIES_AS_ONE: usize = 5;
/// Fewer different examples share too little to learn from, so their [ordinary words](is_ordinary) count too.
const FEW_EXAMPLES: usize = 100;

/// A rule for choosing a vocabulary.
#[derive(Debug, Clone, Copy)]
pub(crate) enum PieceChoice {
    /// The commonest of the pieces that several examples share.
    Shared,
    /// Only for resuming a run of that format.
    Format1,
}

impl PieceChoice {
    /// The most pieces for so many examples. Their table stays within 128 MiB, which every device can bind.
    pub(super) fn most(self, examples: usize, width: usize) -> usize {
        let wanted = match self {
            Self::Shared => (examples / 2).clamp(24_000, 200_000),
            Self::Format1 => 200_000,
        };
        ((1 << 25) / width.max(1)).clamp(1, wanted)
    }

    /// At most `most` pieces, the commonest first. `corpus` has the texts of `examples`.
    pub(super) fn choose(self, examples: &[&[String]], corpus: &Corpus, most: usize) -> Vocabulary {
        match self {
            Self::Shared => choose_shared(examples, corpus, most),
            Self::Format1 => format_1::choose(corpus, most),
        }
    }

    /// The vocabulary of a model that goes on with further examples, from which `new` was chosen.
    pub(super) fn merge(self, old: &Vocabulary, new: &Vocabulary, most: usize) -> Vocabulary {
        match self {
            Self::Shared if new.pieces().iter().all(|it| old.row(it).is_some()) => old.clone(),
            Self::Shared => take_turns(old, new, most),
            Self::Format1 => format_1::merge(old, new, most),
        }
    }
}

/// How a word or a piece is used.
#[derive(Clone, Copy, Default)]
pub(super) struct Tally {
    pub uses: u64,
    /// One of the examples that have it.
    holder: usize,
    pub deserves_row: bool,
}

impl Tally {
    pub fn one_use(holder: usize) -> Self {
        let (uses, deserves_row) = (1, false);
        Self {
            uses,
            holder,
            deserves_row,
        }
    }

    pub fn add(&mut self, other: Self) {
        let is_shared = self.uses > 0 && self.holder != other.holder;
        self.deserves_row |= other.deserves_row || is_shared;
        (self.uses, self.holder) = (self.uses + other.uses, other.holder);
    }
}

fn choose_shared(examples: &[&[String]], corpus: &Corpus, most: usize) -> Vocabulary {
    let mut words = Vec::from_iter(corpus.distinct.iter().zip(tally_words(examples, corpus)));
    // Rarer words have no hope of a row, and a file full of ids has millions of them.
    words.sort_by_key(|(_, tally)| Reverse(tally.uses));
    words.truncate(most);

    let mut pieces: HashMap<Piece, Tally> = HashMap::default();
    for (word, tally) in words {
        for_pieces(word, |it| {
            pieces.entry(Piece::of(it)).or_default().add(tally)
        });
    }
    let deserving = pieces.into_iter().filter(|(_, tally)| tally.deserves_row);
    // Ties go by hash, because an order by text would hint at the text.
    let mut ranked = Vec::from_iter(deserving.map(|(piece, it)| (Reverse(it.uses), piece)));
    ranked.sort_unstable();
    Vocabulary::new(ranked.into_iter().map(|(_, piece)| piece), most)
}

/// For each example, the one that it counts as; and whether the different ones are few.
pub(super) fn holders<T: Hash + Eq>(examples: impl Iterator<Item = T>) -> (Vec<usize>, bool) {
    let mut originals = HashMap::default();
    let holder = |(example, content)| {
        let (original, copies) = originals.entry(content).or_insert((example, 0));
        *copies += 1;
        if *copies > COPIES_AS_ONE {
            example
        } else {
            *original
        }
    };
    let holders = examples.enumerate().map(holder).collect();
    (holders, originals.len() < FEW_EXAMPLES)
}

/// A tally for each of the corpus's distinct words.
fn tally_words(examples: &[&[String]], corpus: &Corpus) -> Vec<Tally> {
    let mut tallies = vec![Tally::default(); corpus.distinct.len()];
    let (mut rest, mut lengths) = (&corpus.words[..], corpus.lengths.iter());
    let words_of = |texts: &&[String]| rest.split_off(..lengths.by_ref().take(texts.len()).sum());
    let words = Vec::from_iter(examples.iter().filter_map(words_of));
    let (holders, are_few) = holders(words.iter());
    for (words, holder) in words.into_iter().zip(holders) {
        words
            .iter()
            .for_each(|it| tallies[*it as usize].add(Tally::one_use(holder)));
    }
    if are_few {
        let ordinary = ordinary_words(examples.iter().copied().flatten());
        for (word, tally) in corpus.distinct.iter().zip(&mut tallies) {
            tally.deserves_row |= ordinary.contains(word);
        }
    }
    tallies
}

/// As a [`Corpus`] spells them.
fn ordinary_words<'a>(texts: impl Iterator<Item = &'a String>) -> HashSet<String> {
    let texts = Vec::from_iter(texts.map(|it| normalise(it)));
    let runs = texts.iter().flat_map(|it| it.split_whitespace());
    // An address falls into words that look ordinary.
    let words = runs
        .filter(|it| !it.contains(['@', '/']))
        .flat_map(split_at_bounds);
    HashSet::from_iter(Corpus::new(words.filter(|it| is_ordinary(it)), 1).distinct)
}

/// Whether all between two spaces is ordinary words.
pub(super) fn is_plain(run: &str) -> bool {
    !run.contains(['@', '/'])
        && split_at_bounds(&normalise(run)).all(|it| it == "." || is_ordinary(it))
}

/// Whether a word is not written like a number, a name, or the name of an account or a host.
fn is_ordinary(word: &str) -> bool {
    !word.contains(|it: char| it.is_numeric() || it.is_uppercase() || ['.', '_'].contains(&it))
}

/// Each side in turn gives its commonest piece that is left. So each is sure of half the rows, and the
/// last rows are still those of the rarest pieces.
fn take_turns(old: &Vocabulary, new: &Vocabulary, most: usize) -> Vocabulary {
    let ranks = 0..old.len().max(new.len());
    let turns = ranks.flat_map(|rank| [new, old].map(|side| side.pieces().get(rank)));
    Vocabulary::new(turns.flatten().copied(), most)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Those of `pieces` that get a row. `|` divides an example's texts, and `others` more examples follow.
    fn chosen<'a>(examples: &[&str], others: usize, pieces: &[&'a str]) -> Vec<&'a str> {
        let texts = |it: &&str| Vec::from_iter(it.split('|').map(String::from));
        let others = (1..=others).map(|it| vec!["! ".repeat(it)]);
        let examples = Vec::from_iter(examples.iter().map(texts).chain(others));
        let corpus = Corpus::new(examples.iter().flatten().map(String::as_str), 512);
        let examples = Vec::from_iter(examples.iter().map(Vec::as_slice));
        let vocabulary = PieceChoice::Shared.choose(&examples, &corpus, usize::MAX);
        let has_row = |piece: &&str| vocabulary.row(&Piece::of(piece)).is_some();
        pieces.iter().copied().filter(has_row).collect()
    }

    fn vocabulary(letters: &str) -> Vocabulary {
        Vocabulary::new(letters.split(' ').map(Piece::of), usize::MAX)
    }

    #[test]
    fn a_piece_needs_two_examples_however_often_one_has_it() {
        let examples = ["jane|jane jane's card", "my cards", "my 42"];
        let pieces = ["<jane>", "<jan", "<card>", "<card", "<my>", "<42>"];
        assert_eq!(chosen(&examples, 97, &pieces), ["<card", "<my>"]);
    }

    #[test]
    fn five_copies_of_an_example_count_as_one() {
        let examples = [&["pin 1234"; 4][..], &["PIN  1234"], &["error 404"; 6]].concat();
        assert_eq!(chosen(&examples, 98, &["<1234>", "<404>"]), ["<404>"]);
    }

    #[test]
    fn few_examples_keep_their_ordinary_words() {
        let example = ["refund Jane ４２ b7 (ann＠mail) x.org/bob j.doe j_roe can’t 退款"];
        let ordinary = ["<refund>", "<can't>", "<退>"];
        let telling = [
            "<jane>", "<42>", "<b7>", "<ann>", "<mail>", "<bob>", "doe", "roe",
        ];
        let pieces = [&ordinary[..], &telling].concat();
        assert_eq!(chosen(&example, 98, &pieces), ordinary);
        assert!(chosen(&example, 99, &pieces).is_empty());
    }

    #[test]
    fn the_rarest_pieces_of_both_sides_make_way() {
        let merged =
            |new, most| PieceChoice::Shared.merge(&vocabulary("a b c d e"), &vocabulary(new), most);
        assert_eq!(merged("x e", 5), vocabulary("x a e b c"));
        assert_eq!(merged("x e", 9), vocabulary("x a e b c d"));
        assert_eq!(merged("u v w x y", 5), vocabulary("u a v b w"));
        assert_eq!(merged("e b", 5), vocabulary("a b c d e"));
    }
}
