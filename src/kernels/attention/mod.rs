//! Fused attention on the caller's own buffers.

pub(crate) mod bias_gradient;
mod lengths;
pub(crate) mod passes;
mod plan;
mod planner;
pub(crate) mod rotary;
pub(crate) mod settings;
mod view;

pub use lengths::Lengths;
pub use plan::AttentionForward;
use settings::Attention;
pub use view::View;

/// One attention: its settings, its sizes, and the f32 arrays that it reads and writes.
///
/// Inputs may share a buffer, and so may outputs that do not overlap, but no input with an output.
#[derive(Debug, Clone, Copy)]
pub struct AttentionCall<'a> {
    /// Heads, scale, causal mask, window, rotary positions and dropout.
    pub settings: Attention,
    /// The sequences.
    pub lengths: Lengths<'a>,
    /// The columns of one head of the queries and keys, up to 256.
    pub key_width: usize,
    /// The columns of one head of the values and outputs, up to 256.
    pub value_width: usize,
    /// `[sequences, heads, queries, key_width]`
    pub query: View<'a>,
    /// `[sequences, kv_heads, keys, key_width]`
    pub key: View<'a>,
    /// `[sequences, kv_heads, keys, value_width]`
    pub value: View<'a>,
    /// `[sequences, heads, queries, value_width]`, which the forward writes and the backward reads.
    pub output: View<'a>,
    /// `[sequences, heads, queries, keys]` of u32 or f32, where 0 hides a key. For packed
    /// sequences, `queries` and `keys` are the most that any has.
    pub mask: Option<View<'a>>,
    /// Added to the scaled scores: an array like `mask`, or a [`View::relative`]. −∞ and
    /// [`f32::MIN`] hide a key.
    pub bias: Option<View<'a>>,
    /// Chooses the dropout mask. Use a new one each step.
    pub seed: u64,
}

/// The gradients of a loss by the arrays of an [`AttentionCall`], each in its array's shape.
#[derive(Debug, Clone, Copy)]
pub struct AttentionGradients<'a> {
    /// Read.
    pub output: View<'a>,
    /// Overwritten.
    pub query: View<'a>,
    /// Overwritten.
    pub key: View<'a>,
    /// Overwritten.
    pub value: View<'a>,
    /// Overwritten, if it is given. Where its stride for sequences or heads is 0, it is their sum.
    pub bias: Option<View<'a>>,
}
