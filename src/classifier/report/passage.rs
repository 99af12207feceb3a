//! An example's texts as they were written, shaded by the attention on their tokens.
//!
//! Tokens come without their places, and respelled. So both sides are folded to their bare letters,
//! and each token is looked for after the one before it. What is not found gets no shade.

use std::ops::Range;

use serde::Serialize;
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;
use unicode_segmentation::UnicodeSegmentation;

use super::wording::printable;

/// The characters of an example that are shown. Its texts share them.
const LONGEST: usize = 1200;
/// The tokens that end one of several texts.
const DIVIDERS: [&str; 3] = ["‖", "[SEP]", "</s>"];

#[derive(Serialize)]
pub struct Passage {
    /// Each stretch of the text, with its [shade](shades).
    runs: Vec<(String, u8)>,
    /// The characters that follow.
    left_out: usize,
}

/// From 0 for the smallest share to 100 for the largest. Shares that hardly differ single out nothing, and stay pale.
pub fn shades(shares: &[f32]) -> Vec<u8> {
    let mean = shares.iter().sum::<f32>() / shares.len() as f32;
    let least = shares.iter().copied().fold(mean, f32::min);
    let range = shares.iter().map(|it| it - least).fold(mean, f32::max);
    let shade = |it: &f32| (100.0 * (it - least) / range).round() as u8;
    shares.iter().map(shade).collect()
}

/// Without `shares`, nothing is shaded.
pub fn shaded(texts: &[String], tokens: &[String], shares: &[f32]) -> Vec<Passage> {
    let found = places(texts, tokens).into_iter().zip(shares);
    let (places, shares): (Vec<_>, Vec<_>) = found
        .filter_map(|(place, share)| Some((place?, *share)))
        .unzip();
    let shades = shades(&shares);
    let passage = |(number, text): (usize, &String)| {
        let mut starts = text.grapheme_indices(true).map(|it| it.0);
        let end = starts.nth(LONGEST / texts.len()).unwrap_or(text.len());
        let (mut runs, mut done) = (Vec::new(), 0);
        let mut run_to = |next: usize, shade: u8| {
            let next = next.min(end);
            if next > done {
                let lines = text[done..next]
                    .split('\n')
                    .map(|it| printable(it.trim_end_matches('\r')));
                runs.push((Vec::from_iter(lines).join("\n"), shade));
                done = next;
            }
        };
        for ((_, bytes), shade) in places.iter().zip(&shades).filter(|(it, _)| it.0 == number) {
            run_to(bytes.start, 0);
            run_to(bytes.end, *shade);
        }
        run_to(end, 0);
        let left_out = text[end..].graphemes(true).count();
        Passage { runs, left_out }
    };
    texts.iter().enumerate().map(passage).collect()
}

/// For each token that is found, the number of its text and its bytes there.
fn places(texts: &[String], tokens: &[String]) -> Vec<Option<(usize, Range<usize>)>> {
    let (mut letters, mut homes) = (Vec::new(), Vec::new());
    for (number, text) in texts.iter().enumerate() {
        for (start, character) in text.grapheme_indices(true).take(LONGEST) {
            letters.extend(folded(character));
            homes.resize(letters.len(), (number, start..start + character.len()));
        }
    }
    let end_of = |text: usize| homes.partition_point(|it| it.0 <= text);
    // `text` is that of the last token found, until a divider.
    let (mut next, mut text) = (0, None);
    let place = |token: &String| {
        if texts.len() > 1 && DIVIDERS.contains(&token.as_str()) {
            next = text.take().map_or(next, end_of);
            return None;
        }
        let bare = token
            .strip_prefix("##")
            .unwrap_or(token)
            .trim_start_matches(['▁', 'Ġ']);
        let wanted = Vec::from_iter(folded(bare));
        // A byte-level tokenizer spells the bytes of other scripts with these, so a match ahead would be chance.
        let may_be_bytes = bare.chars().all(|it| ('\u{a1}'..='\u{143}').contains(&it));
        let end = end_of(text.or(homes.get(next).map(|it| it.0))?);
        let mut starts = (next..end).take(if may_be_bytes { 1 } else { usize::MAX });
        let start =
            starts.find(|at| !wanted.is_empty() && letters[*at..end].starts_with(&wanted))?;
        next = start + wanted.len();
        let ((number, first), (_, last)) = (&homes[start], &homes[next - 1]);
        text = Some(*number);
        Some((*number, first.start..last.end))
    };
    tokens.iter().map(place).collect()
}

/// Without case, accents and spaces.
fn folded(text: &str) -> impl Iterator<Item = char> {
    let letters = text.nfkd().flat_map(char::to_lowercase);
    let bare = letters.filter(|it| !is_combining_mark(*it) && !it.is_whitespace());
    bare.map(|it| match it {
        '’' => '\'',
        'ς' => 'σ',
        other => other,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The texts, with each token that was found in brackets.
    fn marked(texts: &[&str], tokens: &str) -> String {
        let texts = Vec::from_iter(texts.iter().map(|it| it.to_string()));
        let tokens = Vec::from_iter(tokens.split(' ').map(String::from));
        let mut marked = texts.clone();
        for (text, bytes) in places(&texts, &tokens).into_iter().flatten().rev() {
            marked[text].insert(bytes.end, ']');
            marked[text].insert(bytes.start, '[');
        }
        marked.join("/")
    }

    #[test]
    fn shades_follow_the_shares_of_the_tokens_that_are_found() {
        let tokens = ["[CLS]", "a", "b", "c"].map(String::from);
        let passages = shaded(&["A\r\nb\x1bc".into()], &tokens, &[0.4, 0.1, 0.3, 0.2]);
        let runs = [("A", 0), ("\n", 0), ("b", 100), ("\u{fffd}", 0), ("c", 50)];
        assert_eq!(
            passages[0].runs,
            runs.map(|(run, shade)| (run.into(), shade))
        );
        assert_eq!(shades(&[0.49, 0.51]), [0, 4]);
    }

    #[test]
    fn the_tokens_of_any_tokenizer_are_found_in_the_text() {
        for (text, tokens, expected) in [
            (
                "Can’t  PAY,\r\nΟΔΟΣ",
                "can't pay , οδος",
                "[Can’t]  [PAY][,]\r\n[ΟΔΟΣ]",
            ),
            (
                "Málaga 🦀 top",
                "[CLS] mala ##ga [UNK] top [SEP]",
                "[Mála][ga] 🦀 [top]",
            ),
            ("退款 ＡＢ", "<s> ▁ 退 款 ▁AB </s>", "[退][款] [ＡＢ]"),
            ("中 is a", "<s> ä ¸ Ń Ġis Ġa </s>", "中 [is] [a]"),
        ] {
            assert_eq!(marked(&[text], tokens), expected);
        }
    }

    #[test]
    fn a_token_stays_in_its_own_text_when_the_first_is_cut() {
        for tokens in ["a ‖ b", "<s> a </s> </s> b </s>"] {
            assert_eq!(marked(&["a b", "b a"], tokens), "[a] b/[b] a");
        }
        assert_eq!(marked(&["", "b a"], "‖ b a"), "/[b] [a]");
    }

    #[test]
    fn a_long_text_says_how_much_is_left_out() {
        let passages = shaded(&["é".repeat(LONGEST + 7)], &[], &[]);
        assert_eq!(passages[0].runs, [("é".repeat(LONGEST), 0)]);
        assert_eq!(passages[0].left_out, 7);
    }
}
