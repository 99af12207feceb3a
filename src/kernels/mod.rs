//! The low level: fused attention on your own [`wgpu::Device`], buffers and command encoder.
//!
//! [`Kernels`] plans [`Work`]; you encode it and submit it. Planning checks every size against its
//! buffer, and neither submits nor polls. This module is all that is left of the crate with default
//! features off.
//!
//! ```no_run
#![doc = include_str!("../../examples/own_device.rs")]
//! ```

pub(crate) mod attention;
mod commands;
mod compiler;
mod device;
pub(crate) mod dropout;
mod feed;
mod guard;
mod half;
mod matmul;
#[cfg(not(target_family = "wasm"))]
pub(crate) mod memory_model;
mod module;
mod region;
mod shader;
mod slices;
mod stream;
mod tile;
mod trial;
mod tuning;
mod work;

pub use attention::{AttentionCall, AttentionForward, AttentionGradients, Lengths, View};
pub use device::{KernelOptions, Kernels};
pub use tile::TileSize;
pub use work::{Part, Work};

#[cfg(feature = "engine")]
pub(crate) use {
    attention::passes::Strides,
    slices::Slices,
    stream::{Reading, lost},
    trial::relative_error,
};
pub(crate) use {
    attention::passes::{AttentionKernel, Live, Operand, Operands, Problem},
    commands::{Commands, Grid},
    compiler::Kernel,
    feed::Feed,
    matmul::{MatmulKernel, MatmulSize},
    region::Region,
    shader::{Field, Memory, Shader, Shared, shared_struct},
    slices::Epilogue,
    stream::Stream,
    tile::Fragment,
};
#[cfg(all(feature = "engine", not(target_family = "wasm")))]
pub(crate) use {
    trial::noise,
    tuning::{Form, Records, Tuning, Verdict},
};
