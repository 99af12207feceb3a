//! Pieces of messages, kept short and safe to print whatever the file holds.

use std::fmt::Display;
use std::io;

use super::Problem;

const QUOTED_CHARS: usize = 40;
const LISTED_ITEMS: usize = 12;

pub const NO_EXAMPLES: &str = "there are no examples in it; check that this is the right file";

/// A user's text in quotes, shortened and with control characters escaped.
pub fn quoted(text: &str) -> String {
    let mut shown: String = text.chars().take(QUOTED_CHARS).collect();
    if shown.len() < text.len() {
        shown.push('…');
    }
    // Unlike `{:?}`, this leaves the combining marks of Thai or Hindi readable.
    format!("\"{}\"", shown.escape_debug()).replace("\\'", "'")
}

/// The first few items, and the number of the others.
pub fn listed(items: impl IntoIterator<Item: Display>) -> String {
    let mut items = items.into_iter();
    let shown: Vec<_> = items
        .by_ref()
        .take(LISTED_ITEMS)
        .map(|item| item.to_string())
        .collect();
    match items.count() {
        0 => shown.join(", "),
        others => format!("{} and {others} more", shown.join(", ")),
    }
}

pub fn unreadable(error: io::Error) -> Problem {
    format!("cannot be read: {error}")
}
