//! What the spellings of one label have in common.

use unicode_normalization::UnicodeNormalization;

use super::{Problem, quoted};

/// A double tells numbers apart by this many digits.
const EXACT_DIGITS: usize = 15;

/// A label without its letter case, spacing, invisible characters and way of writing a number. A single
/// letter keeps its case, because `a` and `A` are classes of their own in handwriting and in music.
pub fn folded(label: &str) -> String {
    let mut visible: String = label
        .chars()
        .filter(|it| !is_invisible(*it))
        .nfc()
        .collect();
    let has_words = visible.contains(char::is_alphabetic);
    // `1 2` is not `12`.
    let between = if has_words { "" } else { " " };
    visible = Vec::from_iter(visible.split_whitespace()).join(between);
    match visible.parse::<f64>() {
        Ok(number) if number.abs() < 10_f64.powi(EXACT_DIGITS as i32) => (number + 0.0).to_string(),
        _ if visible.chars().count() == 1 => visible,
        _ => visible.to_lowercase(),
    }
}

/// Soft hyphens, zero-width characters, marks of direction, variation selectors and byte-order marks.
fn is_invisible(character: char) -> bool {
    matches!(character, '\u{ad}' | '\u{61c}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}'
        | '\u{2060}'..='\u{2069}' | '\u{fe00}'..='\u{fe0f}' | '\u{feff}')
        || character.is_control() && !character.is_whitespace()
}

/// How R, pandas, spreadsheets and databases write a missing value.
pub fn is_missing(cell: &str) -> bool {
    const MISSING: [&str; 8] = ["na", "n/a", "#n/a", "nan", "null", "none", "?", "-"];
    MISSING.iter().any(|it| it.eq_ignore_ascii_case(cell))
}

/// With a decimal point or comma.
pub fn number(cell: &str) -> Option<f64> {
    let number = cell.parse().or_else(|_| cell.replacen(',', ".", 1).parse());
    number.ok().filter(|it: &f64| it.is_finite())
}

/// Refuses numbers in which every comma could also mark thousands, as in `1,234`.
pub fn check_commas<'a>(numbers: impl Iterator<Item = &'a String>) -> Result<(), Problem> {
    let may_be_thousands = |cell: &&String| {
        let (high, low) = cell
            .trim_start_matches('-')
            .split_once(',')
            .unwrap_or_default();
        (1..=3).contains(&high.len()) && !high.starts_with('0') && low.len() == 3
    };
    let mut with_comma = numbers.filter(|it| it.contains(',')).peekable();
    match with_comma.peek().copied() {
        Some(first) if with_comma.all(|it| may_be_thousands(&it)) => Err(format!(
            "the comma in {} may mark decimals or thousands; write the numbers without it, and decimals with a point",
            quoted(first)
        )),
        _ => Ok(()),
    }
}
