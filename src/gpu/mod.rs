//! The GPU back end: opening an adapter, and running ops on it.

mod adapter;
mod executor;
mod stopwatch;

pub use adapter::{AdapterReport, adapters};
pub(crate) use adapter::{Gpu, choose};
pub(crate) use executor::{Binder, Executor, Recorder};
