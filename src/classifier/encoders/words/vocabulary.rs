//! The pieces of words that have a row in the embedding table.

use foldhash::HashMap;

use super::corpus::{Corpus, for_pieces};

#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Vocabulary {
    rows: HashMap<Box<str>, u32>,
}

impl Vocabulary {
    /// The `most` commonest pieces of a corpus, the commonest first.
    pub(super) fn learn(corpus: &Corpus, most: usize) -> Self {
        let mut uses = vec![0_u64; corpus.distinct.len()];
        corpus
            .words
            .iter()
            .for_each(|word| uses[*word as usize] += 1);
        let mut words: Vec<_> = corpus.distinct.iter().zip(uses).collect();
        // Rarer words have no hope of a row, and a file full of ids has millions of them.
        words.sort_by_key(|(_, uses)| std::cmp::Reverse(*uses));
        words.truncate(most);

        let mut counts: HashMap<Box<str>, u64> = HashMap::default();
        for (word, uses) in words {
            for_pieces(word, |piece| match counts.get_mut(piece) {
                Some(count) => *count += uses,
                None => drop(counts.insert(piece.into(), uses)),
            });
        }
        let mut counts: Vec<_> = counts.into_iter().collect();
        counts.sort_unstable_by(|a, b| b.1.cmp(&a.1).then_with(|| a.0.cmp(&b.0)));
        Self::from_pieces(counts.into_iter().take(most).map(|(piece, _)| piece))
    }

    /// Appends the pieces of `other` that are new, until there are `most`.
    pub(super) fn extend(&mut self, other: &Self, most: usize) {
        for piece in other.pieces() {
            let row = self.len();
            if row < most {
                self.rows.entry(piece.into()).or_insert(row as u32);
            }
        }
    }

    /// Every piece of these texts.
    pub fn of_texts(texts: &[String], most_words: usize) -> Self {
        let corpus = Corpus::new(texts.iter().map(String::as_str), most_words);
        Self::learn(&corpus, usize::MAX)
    }

    pub fn has(&self, piece: &str) -> bool {
        self.rows.contains_key(piece)
    }

    pub fn from_pieces(pieces: impl IntoIterator<Item = Box<str>>) -> Self {
        let rows = pieces.into_iter().zip(0..).collect();
        Self { rows }
    }

    /// In the order of their rows.
    pub fn pieces(&self) -> Vec<&str> {
        let mut pieces: Vec<_> = self.rows.iter().collect();
        pieces.sort_unstable_by_key(|(_, row)| **row);
        pieces.into_iter().map(|(piece, _)| &**piece).collect()
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    /// The rows of a word's pieces. A word with none gets a vector of zeros.
    pub(super) fn bag(&self, word: &str) -> Vec<u32> {
        let mut bag = Vec::new();
        for_pieces(word, |piece| bag.extend(self.rows.get(piece)));
        bag
    }
}
