//! Prose and pictures for a terminal of any width. Without colour they are plain text.

mod curve;
mod heat_map;

use std::io;

use console::{Term, measure_text_width, style};

use super::output::say;
pub(super) use curve::loss_curve;
pub(super) use heat_map::HeatMap;

/// Longer lines of prose are hard to read.
const WIDEST_PROSE: usize = 80;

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

/// Breaks a text at spaces, but never between a number and its `%`.
pub(super) fn wrap(text: &str, width: usize) -> Vec<String> {
    let words: Vec<_> = text.split(' ').collect();
    let mut lines: Vec<String> = Vec::new();
    for unit in words.chunk_by(|_, next| next.starts_with('%')) {
        let unit = unit.join(" ");
        match lines.last_mut() {
            Some(line) if measure_text_width(line) + measure_text_width(&unit) < width => {
                *line = format!("{line} {unit}");
            }
            _ => lines.push(unit),
        }
    }
    lines
}
