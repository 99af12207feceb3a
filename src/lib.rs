//! Train attention classifiers on any GPU.

mod error;
pub mod files;

pub use error::{Error, Result};
