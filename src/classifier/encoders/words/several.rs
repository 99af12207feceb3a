//! Several texts as one sequence of words.
//!
//! A word's type says which text it is from, and whether another of them has it too. One small
//! encoder could not learn to match words by itself, and for most pairs that is what counts.

use super::corpus::Corpus;

/// Stands before each text but the first. It has no pieces.
const DIVIDER: &str = "‖";

/// The number of types: twice a text's number, plus 1 for a word that is shared.
pub(super) fn types(texts: usize) -> usize {
    2 * texts
}

/// Joins each run of `texts` texts into an example of at most `max_len` words, and gives the words' types.
pub(super) fn join(corpus: &mut Corpus, texts: usize, max_len: usize) -> Vec<u8> {
    let divider = corpus.distinct.len() as u32;
    corpus.distinct.push(DIVIDER.into());
    let (mut words, mut types, mut lengths, mut cut) = (Vec::new(), Vec::new(), Vec::new(), 0);
    // For each distinct word, a bit for each of the example's texts that has it.
    let mut homes = vec![0_u64; corpus.distinct.len()];
    let mut rest = &corpus.words[..];
    for own in corpus.lengths.chunks(texts) {
        let dividers = own[1..].iter().filter(|it| **it > 0).count();
        let most = longest_share(own, max_len - dividers);
        cut += usize::from(own.iter().any(|it| *it > most));
        let take = |length: &usize| {
            let text;
            (text, rest) = rest.split_at(*length);
            &text[..most.min(*length)]
        };
        let parts = Vec::from_iter(
            (0_u8..)
                .zip(own.iter().map(take))
                .filter(|it| !it.1.is_empty()),
        );
        for (number, text) in &parts {
            text.iter()
                .for_each(|word| homes[*word as usize] |= 1 << number);
        }
        let start = words.len();
        for (number, text) in parts {
            for &word in (number > 0).then_some(&divider).into_iter().chain(text) {
                words.push(word);
                types.push(2 * number + u8::from(homes[word as usize].count_ones() > 1));
            }
        }
        words[start..]
            .iter()
            .for_each(|word| homes[*word as usize] = 0);
        lengths.push(words.len() - start);
    }
    (corpus.words, corpus.lengths, corpus.cut) = (words, lengths, cut);
    types
}

/// The most words that any one text may keep, if together they have `room`.
fn longest_share(lengths: &[usize], mut room: usize) -> usize {
    let mut sorted = lengths.to_vec();
    sorted.sort_unstable();
    for (shorter, length) in sorted.into_iter().enumerate() {
        let share = room / (lengths.len() - shorter);
        if length > share {
            return share;
        }
        room -= length;
    }
    usize::MAX
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_longest_text_is_cut_first_and_shared_words_are_marked() {
        let mut corpus = Corpus::new(["a b", "b c d e a", "", "a", "a a", ""], 100);
        let types = join(&mut corpus, 2, 6);
        let words = corpus
            .words
            .iter()
            .map(|it| &*corpus.distinct[*it as usize]);
        assert_eq!(String::from_iter(words), "ab‖bcd‖aaa");
        assert_eq!(types, [0, 1, 2, 3, 2, 2, 2, 2, 0, 0]);
        assert_eq!((corpus.lengths, corpus.cut), (vec![6, 2, 2], 1));
    }
}
