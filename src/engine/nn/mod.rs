//! Layers. Each is a small description, which `apply` adds to a [`Graph`](crate::Graph).
//!
//! A layer takes its input's width from the tensor, and names its parameters `NAME.weight`,
//! `NAME.query.bias` and so on. Applying it again under the same name shares them. Shapes, first
//! values and results are those of PyTorch.
//!
//! Fused attention stacks the projections that have one input. So an attention layer can be shared
//! only among uses that stack alike: all self-attention, say, or all unfused.

mod attention;
mod embedding;
mod encoder;
mod feed_forward;
mod linear;
mod norm;

pub use attention::{MultiHeadAttention, SelfAttention, SelfAttentionBlock};
pub use embedding::{Embedding, PositionalEncoding};
pub use encoder::{EncoderLayer, NormPlacement};
pub use feed_forward::GatedFeedForward;
pub use linear::Linear;
pub use norm::LayerNorm;

/// Defines methods that each return the layer with one field replaced.
macro_rules! setters {
    ($($(#[$about:meta])* $field:ident: $kind:ty),* $(,)?) => {
        $(
            $(#[$about])*
            pub fn $field(mut self, $field: $kind) -> Self {
                self.$field = $field.into();
                self
            }
        )*
    };
}
pub(crate) use setters;
