//! Predictions as users get them: in words, as JSON and as CSV, with notes on the doubtful ones.

pub mod answers;
mod cells;
mod spreadsheet;
mod tally;

pub use cells::{numbered, write_csv};
pub use spreadsheet::Spreadsheet;
pub use tally::Tally;
