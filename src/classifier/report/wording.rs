//! Figures and users' texts in words, as the report and the command line both give them.

use crate::classifier::tasks::{Figure, Hits};

/// A share that was measured on so many examples, in per cent.
pub fn share(value: f64, examples: usize) -> String {
    format!("{} %", digits(value, examples))
}

/// The error of a share falls tenfold, and earns a digit, for a hundred times the examples. Only all
/// of them read as 100, and only none as 0.
fn digits(share: f64, examples: usize) -> String {
    let supported = match examples {
        ..1_000 => 0,
        1_000..100_000 => 1,
        _ => 2,
    };
    let to_an_end = 100.0 * share.min(1.0 - share);
    let is_told_from_it = |decimals: &i32| to_an_end * 10_f64.powi(*decimals) > 0.501;
    let decimals = (supported..9).find(is_told_from_it).unwrap_or(supported) as usize;
    format!("{:.decimals$}", 100.0 * share)
}

/// An accuracy's 95 % interval.
pub fn interval(hits: Hits) -> String {
    let [low, high] = hits.interval().map(|it| digits(it, hits.examples));
    format!("{low}–{high} %")
}

/// A figure's value alone.
pub fn value(figure: &Figure, examples: usize) -> String {
    match figure.value {
        value if !value.is_finite() => "–".into(),
        value if figure.is_share => share(value, examples),
        value => amount(value),
    }
}

/// With fewer decimals the larger it is.
pub(super) fn amount(value: f64) -> String {
    match value.abs() {
        1e5.. => format!("{value:.0}"),
        1e3.. => number(value, 2),
        _ => number(value, 4),
    }
}

/// What stands beside an accuracy.
pub fn context(figure: &Figure) -> Option<String> {
    let hits = figure.hits?;
    let majority = share(hits.majority_share(), hits.examples);
    Some(format!(
        "95 % interval {}, majority class {majority}",
        interval(hits)
    ))
}

/// With so many decimals, or with an exponent if it is too small to have two digits in them.
pub fn number(value: f64, decimals: usize) -> String {
    match value.abs() {
        size if size > 0.0 && size < 0.1_f64.powi(decimals as i32 - 1) => format!("{value:.3e}"),
        _ => format!("{value:.decimals$}"),
    }
}

/// Someone else's text on one line, without the characters that steer a terminal or reorder a line.
pub fn printable(text: &str) -> String {
    let shown = |character: char| match character {
        '\t' | '\n' | '\r' | '\u{2028}' | '\u{2029}' => ' ',
        // XML forbids these two.
        '\u{fffe}' | '\u{ffff}' => char::REPLACEMENT_CHARACTER,
        '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => char::REPLACEMENT_CHARACTER,
        _ if character.is_control() => char::REPLACEMENT_CHARACTER,
        _ => character,
    };
    text.chars().map(shown).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn digits_follow_the_examples_and_never_round_to_all_or_none() {
        for (part, whole, expected) in [
            (2, 3, "67 %"),
            (666, 999, "67 %"),
            (2_000, 3_000, "66.7 %"),
            (200_000, 300_000, "66.67 %"),
            (12, 12, "100 %"),
            (0, 3_000, "0.0 %"),
            (199, 200, "99.5 %"),
            (1, 200, "0.5 %"),
            (9_999, 10_000, "99.99 %"),
        ] {
            assert_eq!(share(part as f64 / whole as f64, whole), expected);
        }
    }
}
