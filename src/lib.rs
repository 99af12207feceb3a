//! Trainable attention on any GPU, in WGSL shaders on [`wgpu`], with a CPU back end that computes the
//! same. Values and gradients are PyTorch's.
//!
//! | To | Start at | Cargo feature |
//! |---|---|---|
//! | Run attention on your own device, buffers and encoder | [`kernels`] | none |
//! | Get attention and its gradients for arrays in memory | [`Slices`] | `engine` |
//! | Define, train and use a model of your own | [`Graph`], [`nn`], [`Session`] | `engine` |
//! | Add a loss or an op of your own | [`Pass`], [`custom`] | `engine` |
//! | Train a classifier on a labelled file | [`fit`], [`model`], [`report`] | `classifier` |
//! | Take that a part at a time | [`files`], [`data`], [`train`] | `classifier` |
//! | Check a GPU's driver against the CPU | [`check`] | `engine` |
//!
//! Each feature includes those above it. The default, `cli`, includes all, and adds the binary.
//!
//! # A model of your own
//!
//! A [`Graph`] describes a model for batches up to a size. A [`Session`] runs it on a [`Device`].
//! A [`Batch`] holds one step's inputs, with sequences of any lengths packed end to end.
//!
//! ```
#![cfg_attr(feature = "engine", doc = include_str!("../examples/custom_model.rs"))]
//! ```
//!
//! # What to expect
//!
//! - **Waiting.** Only opening a device and reading from it are `async`. Any executor will do;
//!   [`FutureExt::block_on`] is at hand for programs that have none.
//! - **Errors.** A wrong shape, an id out of range, a buffer that is too small or a lost device is an
//!   [`Error`] that says which. The library prints nothing, and does not panic on your input.
//! - **Repeatability.** The same seed and batches give the same bits on one device. The CPU and the
//!   GPU draw the same dropout masks.
//! - **Precision.** The default is true f32. [`Precision::F16`] multiplies on tensor cores.

#![warn(missing_docs)]
// wgpu's objects cannot leave their thread in a browser, but the code is that of native builds.
#![cfg_attr(target_family = "wasm", allow(clippy::arc_with_non_send_sync))]

#[cfg(feature = "engine")]
mod engine;
mod error;
pub mod kernels;
mod seed;

pub use error::{Error, Result};
pub use kernels::attention::settings::{Attention, Causal};
pub use wgpu;

#[cfg(feature = "engine")]
pub use {
    engine::{
        check,
        device::{Device, Tier},
        gpu::{AdapterReport, DeviceChoice, DeviceOptions, Precision, adapters},
        graph::{Activation, Broadcast, Graph, Init},
        nn,
        ops::{Attended, AttentionInputs, Implementation, Pooling, custom},
        profile::{Profile, Profiler},
        session::{Footprint, Metrics, Operand, Operation, Origin, Pass, Session},
        slices::{SliceResults, Slices},
        tensor::{AdamW, Array, Batch, Ids, Sequences, Targets, Tensor, Weights},
    },
    pollster::FutureExt,
};

#[cfg(feature = "classifier")]
mod classifier;
#[cfg(all(test, feature = "classifier"))]
mod portability;

#[cfg(feature = "classifier")]
pub use classifier::{files, fit, report, results};

/// Examples as a model takes them: the built-in task, and users' texts and vectors.
#[cfg(feature = "classifier")]
pub mod data {
    pub use crate::classifier::encoders::{
        Dataset, Features, MaxIndex, SubwordFeatures, TextFeatures, VectorFeatures,
    };
    pub use crate::classifier::tasks::{Labels, hold_out};
}

/// The built-in classifiers: what they are, how they are saved, and running them on a device.
#[cfg(feature = "classifier")]
pub mod model {
    pub use crate::classifier::encoders::{Architecture, Encoder, Family, Pretrained};
    #[cfg(not(target_family = "wasm"))]
    pub use crate::classifier::hub::{Download, locate};
    pub use crate::classifier::model::{
        AttentionMap, Capacity, Columns, Config, Explainer, Explanation, Model, Network, Predictor,
        Purpose,
    };
    pub use crate::classifier::tasks::{
        Answer, ClassScore, Confusion, Coverage, Evaluation, Figure, Hits, Mistake, Prediction,
        Task,
    };
}

/// The training loop, one step at a time, so that its caller decides when to report, save or stop.
#[cfg(feature = "classifier")]
pub mod train {
    pub use crate::classifier::recipe::{ClassWeights, Recipe, Schedule};
    pub use crate::classifier::store::Checkpoint;
    pub use crate::classifier::train::{Examples, History, Point, Run, Trainer};
}
