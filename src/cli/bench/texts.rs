//! Made-up queries with the statistics of Banking77, so that the benchmark needs no data.

pub(super) const CLASSES: u32 = 77;
const WORDS: usize = 1600;
/// The commonest words, each of which is one token to MiniLM. The others are two.
const WHOLE_WORDS: usize = 900;
const LETTERS: std::ops::RangeInclusive<char> = 'a'..='n';

/// The commonest first. As in a language, those are the short ones.
fn words(random: &mut fastrand::Rng) -> Vec<String> {
    let word = |rank: usize| -> String {
        (0..1 + (0.8 * (1.0 + rank as f64).ln()) as usize)
            .map(|_| random.char(LETTERS))
            .collect()
    };
    (0..WORDS).map(word).collect()
}

/// 10,000 texts and their classes. A text has 13 words on average, and the longest of 32 about 40;
/// or else each has exactly `length` words, all whole.
pub(super) fn queries(length: Option<usize>) -> impl Iterator<Item = (String, u32)> {
    let mut random = fastrand::Rng::with_seed(0);
    let words = words(&mut random);
    let ranks = length.map_or(WORDS, |_| WHOLE_WORDS) as f64;
    let text = move |_| {
        let normal = (0..12).map(|_| random.f64()).sum::<f64>() - 6.0;
        let length = length.unwrap_or((3.0 + (2.07 + 0.73 * normal).exp()).min(100.0) as usize);
        // Zipf's law.
        let drawn = (0..length).map(|_| words[ranks.powf(random.f64()) as usize - 1].as_str());
        (drawn.collect::<Vec<_>>().join(" "), random.u32(..CLASSES))
    };
    (0..10_000).map(text)
}

/// What BERT's tokenizer needs to split the queries: the whole words, and every run of up to three
/// letters, at a word's start and within it.
pub(super) fn word_pieces() -> std::collections::BTreeSet<String> {
    let mut pieces = words(&mut fastrand::Rng::with_seed(0));
    pieces.truncate(WHOLE_WORDS);
    let mut runs = vec![String::new(), "##".into()];
    for _ in 0..3 {
        let longer = |run: &String| Vec::from_iter(LETTERS.map(|letter| format!("{run}{letter}")));
        runs = runs.iter().flat_map(longer).collect();
        pieces.extend_from_slice(&runs);
    }
    pieces.into_iter().collect()
}
