//! Train attention classifiers on any GPU.

#![warn(missing_docs)]

mod attention;
mod dropout;
mod error;
pub mod kernels;

pub use attention::{Attention, Causal};
pub use error::{Error, Result};
pub use wgpu;

#[cfg(feature = "engine")]
pub mod check;
#[cfg(feature = "engine")]
mod cpu;
#[cfg(feature = "engine")]
mod device;
#[cfg(feature = "engine")]
mod gpu;
#[cfg(feature = "engine")]
mod graph;
#[cfg(feature = "engine")]
pub mod nn;
#[cfg(feature = "engine")]
mod ops;
#[cfg(feature = "engine")]
mod slices;

#[cfg(feature = "engine")]
pub use {
    device::{Device, DeviceChoice, DeviceOptions, Precision, Tier},
    gpu::{AdapterReport, adapters},
    graph::{
        Array, Batch, Broadcast, Footprint, Graph, Ids, Init, Metrics, Sequences, Session, Tensor,
        Weights,
    },
    ops::{Activation, AdamW, Attended, AttentionInputs, Implementation, Pooling},
    pollster::FutureExt,
    slices::{SliceResults, Slices},
};

#[cfg(feature = "classifier")]
pub mod data;
#[cfg(feature = "classifier")]
pub mod files;
#[cfg(feature = "classifier")]
pub mod model;
#[cfg(feature = "classifier")]
pub mod train;
