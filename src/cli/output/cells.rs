//! Users' text in the cells of a table, where it must stay text.

use super::printable;

/// The characters of a record's texts that a table shows.
pub const EXCERPT: usize = 60;

pub fn excerpt(text: &str, characters: usize) -> String {
    match text.char_indices().nth(characters) {
        Some((end, _)) => printable(&text[..end]) + "…",
        None => printable(text),
    }
}

/// The start of each of a record's texts.
pub fn excerpts(texts: &[String]) -> String {
    let starts = texts.iter().map(|it| excerpt(it, EXCERPT / texts.len()));
    Vec::from_iter(starts).join(" ‖ ")
}
