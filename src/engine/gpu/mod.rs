//! The GPU back end: opening an adapter, and running ops on it.

mod adapter;
mod binder;
mod executor;
mod options;
mod stopwatch;
#[cfg(not(target_family = "wasm"))]
mod tuner;

pub use adapter::{AdapterReport, adapters};
pub(crate) use adapter::{Gpu, candidates};
pub(crate) use binder::{Binder, Uses};
pub(crate) use executor::{Executor, Pending, Recorder};
pub use options::{DeviceChoice, DeviceOptions, Precision};
