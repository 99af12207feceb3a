//! From text to words.

use std::borrow::Cow;

use foldhash::HashMap;
use unicode_normalization::UnicodeNormalization;
use unicode_segmentation::UnicodeSegmentation;

/// A longer word, such as a hash or an address, counts by its start.
const LONGEST_WORD: usize = 32;

/// Texts as numbers of their distinct words.
#[derive(Debug, Default)]
pub(super) struct Corpus {
    /// In the order of their first use.
    pub distinct: Vec<String>,
    pub words: Vec<u32>,
    pub lengths: Vec<usize>,
    /// The texts that had more than the most words allowed.
    pub cut: usize,
}

impl Corpus {
    /// Splits at Unicode's word boundaries, so punctuation marks and Chinese characters are words of
    /// their own. Letter case and the ways to encode one character make no difference.
    pub fn new<'a>(texts: impl IntoIterator<Item = &'a str>, most_words: usize) -> Self {
        let mut corpus = Self::default();
        let mut numbers: HashMap<String, u32> = HashMap::default();
        for text in texts {
            let text = normalise(text).to_lowercase();
            let mut words = text.split_whitespace().flat_map(split_at_bounds);
            let start = corpus.words.len();
            for word in words.by_ref().take(most_words) {
                let word = word
                    .char_indices()
                    .nth(LONGEST_WORD)
                    .map_or(word, |(end, _)| &word[..end]);
                let number = numbers.get(word).copied().unwrap_or_else(|| {
                    numbers.insert(word.into(), corpus.distinct.len() as u32);
                    corpus.distinct.push(word.into());
                    corpus.distinct.len() as u32 - 1
                });
                corpus.words.push(number);
            }
            corpus.lengths.push(corpus.words.len() - start);
            corpus.cut += usize::from(words.next().is_some());
        }
        corpus
    }

    /// Takes all words from each text of which none passes the test.
    pub fn empty_texts_without(&mut self, test: impl Fn(u32) -> bool) {
        let (mut read, mut written) = (0, 0);
        for length in &mut self.lengths {
            let text = read..read + *length;
            read = text.end;
            if self.words[text.clone()].iter().any(|word| test(*word)) {
                self.words.copy_within(text, written);
                written += *length;
            } else {
                *length = 0;
            }
        }
        self.words.truncate(written);
    }
}

/// One of the ways to encode each character.
pub(super) fn normalise(text: &str) -> Cow<'_, str> {
    match text.is_ascii() {
        true => text.into(),
        false => text.nfkc().collect::<String>().replace('’', "'").into(),
    }
}

/// Unicode's rules are slow, and never split a run of ASCII letters and digits.
pub(super) fn split_at_bounds(run: &str) -> impl Iterator<Item = &str> {
    let is_one_word = run.bytes().all(|byte| byte.is_ascii_alphanumeric());
    let rest = if is_one_word { "" } else { run };
    (is_one_word.then_some(run).into_iter()).chain(rest.split_word_bounds())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(text: &str) -> Vec<String> {
        let corpus = Corpus::new([text], 100);
        corpus
            .words
            .iter()
            .map(|word| corpus.distinct[*word as usize].clone())
            .collect()
    }

    #[test]
    fn splits_words_and_punctuation_in_any_script() {
        assert_eq!(
            words("Where's my CARD, please?"),
            ["where's", "my", "card", ",", "please", "?"]
        );
        assert_eq!(words("请给我退款"), ["请", "给", "我", "退", "款"]);
        assert!(words("พัสดุยังไม่มาถึง").len() > 3);
        assert!(words(" \n").is_empty());
    }

    #[test]
    fn spellings_of_one_text_give_the_same_words() {
        assert_eq!(words("Ma\u{301}laga\u{a0}can’t"), words("málaga can't"));
    }
}
