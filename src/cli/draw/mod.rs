//! Prose and pictures for a terminal of any width. Without colour they are plain text.

mod curve;
mod heat_map;

use std::io;

use console::{Term, measure_text_width, style};
use unicode_segmentation::UnicodeSegmentation;

use super::output::say;
pub(super) use curve::loss_curve;
pub(super) use heat_map::HeatMap;

/// Longer lines of prose are hard to read.
const WIDEST_PROSE: usize = 80;
/// Stands for a part of a text that is left out.
pub(super) const GAP: &str = "[…]";

/// The columns of the terminal, or else of `COLUMNS`.
pub(super) fn width() -> usize {
    let of_terminal = Term::stdout().size_checked().map(|(_, it)| it.into());
    let of_variable = || std::env::var("COLUMNS").ok()?.parse().ok();
    of_terminal.or_else(of_variable).unwrap_or(100).max(30)
}

/// Standard output, as a document.
pub(super) struct Page {
    /// For `--json`, which prints only its result.
    pub is_silent: bool,
}

impl Page {
    pub fn heading(&self, text: &str) -> io::Result<()> {
        let lines = wrap(text, width()).into_iter();
        self.figure(lines.map(|line| style(line).bold().to_string()))
    }

    pub fn prose(&self, text: &str) -> io::Result<()> {
        self.lines(wrap(text, width().min(WIDEST_PROSE)))
    }

    /// Lines with an empty one above them.
    pub fn figure(&self, lines: impl IntoIterator<Item = String>) -> io::Result<()> {
        self.lines([String::new()].into_iter().chain(lines))
    }

    pub fn lines(&self, lines: impl IntoIterator<Item = String>) -> io::Result<()> {
        let mut shown = lines.into_iter().filter(|_| !self.is_silent);
        shown.try_for_each(|line| say!("{}", line.trim_end()))
    }
}

/// Someone else's text, fenced in by left-to-right marks if it could reverse the labels and numbers next to it.
pub(super) fn isolated(text: &str) -> String {
    let runs_leftwards = |it: char| {
        matches!(it, '\u{590}'..='\u{8ff}' | '\u{200f}' | '\u{fb1d}'..='\u{fdff}' | '\u{fe70}'..='\u{fefc}'
            | '\u{10800}'..='\u{10fff}' | '\u{1e800}'..='\u{1efff}')
    };
    match text.contains(runs_leftwards) {
        true => format!("\u{200e}{text}\u{200e}"),
        false => text.into(),
    }
}

/// Breaks a text at spaces, but never between a number and its `%`. What is too long for a line by itself,
/// such as Chinese, breaks anywhere.
pub(super) fn wrap(text: &str, width: usize) -> Vec<String> {
    let words: Vec<_> = text.split(' ').collect();
    let mut lines: Vec<String> = Vec::new();
    let mut add = |joint: &str, part: &str| match lines.last_mut() {
        Some(line)
            if measure_text_width(line) + joint.len() + measure_text_width(part) <= width =>
        {
            line.extend([joint, part]);
        }
        _ => lines.push(part.into()),
    };
    for unit in words.chunk_by(|_, next| next.starts_with('%')) {
        let unit = unit.join(" ");
        if measure_text_width(&unit) <= width {
            add(" ", &unit);
            continue;
        }
        for (start, character) in unit.grapheme_indices(true) {
            add(if start == 0 { " " } else { "" }, character);
        }
    }
    lines
}
