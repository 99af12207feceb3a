//! The pieces of words that have a row in the embedding table.

use std::collections::hash_map::Entry;

use foldhash::HashMap;

use super::corpus::Corpus;
use super::piece::{Piece, for_pieces};

#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Vocabulary {
    pieces: Vec<Piece>,
    rows: HashMap<Piece, u32>,
}

impl Vocabulary {
    /// Gives rows to the first `most` different pieces, in their order.
    pub fn new(candidates: impl IntoIterator<Item = Piece>, most: usize) -> Self {
        let (candidates, mut rows) = (candidates.into_iter(), HashMap::default());
        let mut pieces = Vec::with_capacity(candidates.size_hint().0.min(most));
        rows.reserve(pieces.capacity());
        for piece in candidates {
            if pieces.len() < most
                && let Entry::Vacant(row) = rows.entry(piece)
            {
                row.insert(pieces.len() as u32);
                pieces.push(piece);
            }
        }
        Self { pieces, rows }
    }

    /// Every piece of these texts.
    pub fn of_texts(texts: &[String], most_words: usize) -> Self {
        let mut pieces = Vec::new();
        for word in Corpus::new(texts.iter().map(String::as_str), most_words).distinct {
            for_pieces(&word, |piece| pieces.push(Piece::of(piece)));
        }
        Self::new(pieces, usize::MAX)
    }

    /// In the order of their rows.
    pub fn pieces(&self) -> &[Piece] {
        &self.pieces
    }

    pub fn len(&self) -> usize {
        self.pieces.len()
    }

    pub fn row(&self, piece: &Piece) -> Option<u32> {
        self.rows.get(piece).copied()
    }

    /// The rows of a word's pieces. A word with none gets a vector of zeros.
    pub(super) fn bag(&self, word: &str) -> Vec<u32> {
        let mut bag = Vec::with_capacity(3 * word.len());
        for_pieces(word, |piece| bag.extend(self.row(&Piece::of(piece))));
        bag
    }
}
