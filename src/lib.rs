//! Train attention classifiers on any GPU.

mod error;

pub use error::{Error, Result};
