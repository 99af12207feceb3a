//! The low level: fused attention on your own [`wgpu::Device`], buffers and command encoder.
//!
//! [`Kernels`] plans [`Work`]; you encode it and submit it. Planning checks every size against its
//! buffer, and neither submits nor polls. This module is all that is left of the crate with default
//! features off.
//!
//! ```no_run
#![doc = include_str!("../../examples/own_device.rs")]
//! ```

mod attention;
mod commands;
mod compiler;
mod guard;
mod half;
mod matmul;
mod shader;
mod slices;
mod tile;
mod transfer;
mod work;

pub use attention::{AttentionCall, AttentionGradients, Lengths, View};
pub use compiler::{KernelOptions, Kernels};
pub use tile::TileSize;
pub use work::{Part, Work};

pub(crate) use commands::{Commands, Feed, Grid};
pub(crate) use compiler::Kernel;
pub(crate) use shader::{Field, Region, Shader, Shared, shared_struct};
#[cfg(feature = "engine")]
pub(crate) use {
    attention::passes::{AttentionKernel, Live, Operand, Operands, Problem, Strides},
    half::relative_error,
    matmul::{Epilogue, MatmulKernel, MatmulSize},
    slices::{Results, Sliced},
    tile::Fragment,
    transfer::lost,
};
