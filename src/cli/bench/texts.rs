//! Made-up queries with the statistics of Banking77, so that the benchmark needs no data.

pub(super) const CLASSES: u32 = 77;

/// 10,000 texts and their classes. A text has 13 words on average, and the longest of 32 about 40.
pub(super) fn queries() -> (Vec<String>, Vec<u32>) {
    const WORDS: f64 = 1600.0;
    let mut random = fastrand::Rng::with_seed(0);
    // As in a language, the common words are the short ones.
    let mut word = |rank: usize| -> String {
        (0..1 + (0.8 * (1.0 + rank as f64).ln()) as usize)
            .map(|_| random.char('a'..='n'))
            .collect()
    };
    let words: Vec<_> = (0..WORDS as usize).map(&mut word).collect();
    let mut text = |_| {
        let normal = (0..12).map(|_| random.f64()).sum::<f64>() - 6.0;
        let length = (3.0 + (2.07 + 0.73 * normal).exp()).min(100.0) as usize;
        // Zipf's law.
        let drawn = (0..length).map(|_| words[WORDS.powf(random.f64()) as usize - 1].as_str());
        (drawn.collect::<Vec<_>>().join(" "), random.u32(..CLASSES))
    };
    (0..10_000).map(&mut text).unzip()
}
