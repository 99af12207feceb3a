//! The CPU back end: buffers, matrices, threads and vector maths.

mod buffer;
mod executor;
pub(crate) mod int8;
pub(crate) mod math;
mod matrix;
mod parallel;
mod product;
mod sums;

pub(crate) use buffer::Buffer;
pub(crate) use executor::{Executor, Frame};
pub(crate) use math::vectorized;
pub(crate) use matrix::{Matrix, MatrixMut};
pub(crate) use parallel::{for_bands, for_blocks, for_rows, for_tasks, pieces};
pub(crate) use product::Packed;
pub(crate) use sums::add_rows;
