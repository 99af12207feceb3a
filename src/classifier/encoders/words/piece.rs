//! The pieces that a word's vector is made of.

use std::hash::{Hash, Hasher};

use bytemuck::{Pod, Zeroable};
use xxhash_rust::xxh3::xxh3_64;

/// The hash of a piece's text, which is all that a model keeps of it. Saved models hold these bytes, so
/// they must not change.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Pod, Zeroable)]
#[repr(transparent)]
pub(crate) struct Piece([u8; 8]);

impl Piece {
    pub fn of(text: &str) -> Self {
        Self(xxh3_64(text.as_bytes()).to_be_bytes())
    }

    /// The piece of a pair of words.
    pub fn followed_by(self, next: Self) -> Self {
        Self(xxh3_64([self.0, next.0].as_flattened()).to_be_bytes())
    }
}

/// As one number, which is quicker than as a run of bytes.
impl Hash for Piece {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        hasher.write_u64(u64::from_ne_bytes(self.0));
    }
}

/// Visits `<word>`, and then each of its shorter runs of 3 to 5 characters. They let a misspelt or
/// unseen word share what was learned about words like it.
pub(super) fn for_pieces(word: &str, mut visit: impl FnMut(&str)) {
    let marked = ["<", word, ">"].concat();
    visit(&marked);
    for length in 3..=5 {
        let shorter = |run: &&str| run.len() < marked.len();
        runs(&marked, length).filter(shorter).for_each(&mut visit);
    }
}

/// Each run of `length` characters, from the left.
pub(super) fn runs(text: &str, length: usize) -> impl Iterator<Item = &str> {
    let bounds = (0..=text.len()).filter(|at| text.is_char_boundary(*at));
    (bounds.clone().zip(bounds.skip(length))).map(|(start, end)| &text[start..end])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pieces_are_the_word_and_its_shorter_runs() {
        let mut pieces = Vec::new();
        for_pieces("año", |piece| pieces.push(piece.to_string()));
        assert_eq!(pieces, ["<año>", "<añ", "año", "ño>", "<año", "año>"]);
    }

    /// The values are those of `xxh3_64_intdigest` in Python's `xxhash`.
    #[test]
    fn hashes_are_those_of_the_reference_implementation() {
        let pieces = ["<añ", "<the>", "<internationalisation>"].map(Piece::of);
        let expected: [u64; 3] = [0xf1431adac811e66c, 0x5aa212e04e162fbd, 0x18854a5bcaa3c979];
        assert_eq!(pieces.map(|it| it.0), expected.map(u64::to_be_bytes));
    }
}
