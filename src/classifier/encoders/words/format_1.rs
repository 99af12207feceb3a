//! Which pieces got a row in format 1. Its checkpoints hold no vocabulary, so it is learned again.
//!
//! Nothing here may follow a change elsewhere: it spells out what was.

use std::cmp::Reverse;

use foldhash::HashMap;

use super::corpus::Corpus;
use super::piece::{Piece, for_pieces};
use super::vocabulary::Vocabulary;

/// The commonest pieces of the commonest words, with ties in byte order.
pub(super) fn choose(corpus: &Corpus, most: usize) -> Vocabulary {
    let mut words = Vec::from_iter(corpus.distinct.iter().map(|word| (word, 0_u64)));
    corpus
        .words
        .iter()
        .for_each(|it| words[*it as usize].1 += 1);
    words.sort_by_key(|(_, uses)| Reverse(*uses));

    let mut counts: HashMap<String, u64> = HashMap::default();
    for (word, uses) in words.into_iter().take(most) {
        for_pieces(word, |it| *counts.entry(it.into()).or_default() += uses);
    }
    let mut ranked = Vec::from_iter(counts.iter().map(|(piece, uses)| (Reverse(uses), piece)));
    ranked.sort_unstable();
    Vocabulary::new(ranked.iter().map(|(_, piece)| Piece::of(piece)), most)
}

/// New pieces came last, as far as there was room.
pub(super) fn merge(old: &Vocabulary, new: &Vocabulary, most: usize) -> Vocabulary {
    let pieces = old.pieces().iter().chain(new.pieces());
    Vocabulary::new(pieces.copied(), most.max(old.len()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_went_by_count_then_by_text_and_new_pieces_came_last() {
        let old = choose(&Corpus::new(["c 7 b c"], 9), 9);
        assert_eq!(old.pieces(), ["<c>", "<7>", "<b>"].map(Piece::of));
        let merged = merge(&old, &choose(&Corpus::new(["e e b a"], 9), 4), 4);
        assert_eq!(merged.pieces(), ["<c>", "<7>", "<b>", "<e>"].map(Piece::of));
    }
}
