//! One file an op: its shapes, its backward, its CPU kernel and its GPU dispatch.

mod adamw;
mod add;
mod attention;
mod broadcast;
mod cross_entropy;
pub mod custom;
mod decision;
mod dropout;
mod gated;
mod gather;
mod gradient_norm;
mod grids;
mod heads;
mod late_decay;
mod layer_norm;
mod loss;
mod matmul;
mod pointwise_loss;
mod scores;
mod selection;
mod sequences;
mod softmax;

pub use attention::{Attended, AttentionInputs, Implementation};
pub use sequences::Pooling;
pub(crate) use {late_decay::LateDecay, layer_norm::Norm, matmul::Affine};

/// A list of tensors, some of them optional.
macro_rules! tensors {
    ($($tensor:expr),*) => {
        [$(Option::<$crate::engine::tensor::Tensor>::from($tensor)),*].into_iter().flatten().collect()
    };
}
use tensors;
