//! Classifiers, from a file to a saved model. `docs/architecture.md` has the order of these modules.

pub(crate) mod encoders;
pub mod files;
pub mod fit;
#[cfg(not(target_family = "wasm"))]
pub(crate) mod hub;
mod linear;
pub(crate) mod model;
pub(crate) mod recipe;
pub mod report;
pub mod results;
pub(crate) mod store;
pub(crate) mod tasks;
pub(crate) mod train;
