//! All that is guessed about a table, from its first rows. What fits two readings is refused.

mod dialect;
mod header;
mod names;
mod roles;
mod sequences;
mod values;

pub use dialect::starts_with_header;
pub use header::header;
pub use names::{Role, is_heading, is_measurement, same_name};
pub use values::{Values, commonest};
