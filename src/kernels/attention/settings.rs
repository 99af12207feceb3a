//! What attention computes, whichever way it is called.

use crate::Result;
use crate::error::ensure;
use crate::kernels::dropout::check_rate;

/// The settings of `dropout(softmax(Q·Kᵀ · scale + bias)) · V`.
///
/// Values and gradients are those of PyTorch's `scaled_dot_product_attention`. A hidden key has a
/// weight of exactly 0, and a query that sees no key gives zeros and gets no gradient.
///
/// ```
/// use wgpu_attn::{Attention, Causal};
///
/// let decoder = Attention::new(8).kv_heads(2).causal(Causal::TopLeft).dropout(0.1);
/// ```
#[derive(Debug, Clone, Copy, PartialEq)]
#[must_use]
pub struct Attention {
    pub(crate) heads: usize,
    pub(crate) kv_heads: usize,
    pub(crate) scale: Option<f32>,
    pub(crate) causal: Option<Causal>,
    pub(crate) dropout: f32,
}

/// Where a causal mask's diagonal is anchored when queries and keys differ in number.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Causal {
    /// The first query sees only the first key, as in PyTorch.
    TopLeft,
    /// The last query sees every key, as when decoding with a cache.
    BottomRight,
}

impl Attention {
    /// The widest head that the fused kernels take.
    pub const WIDEST_FUSED_HEAD: usize = 256;

    /// Attention with this many heads, no mask and no dropout.
    pub fn new(heads: usize) -> Self {
        Self {
            heads,
            kv_heads: heads,
            scale: None,
            causal: None,
            dropout: 0.0,
        }
    }

    /// Uses fewer heads for keys and values. Each serves `heads / kv_heads` query heads in a row.
    pub fn kv_heads(self, kv_heads: usize) -> Self {
        Self { kv_heads, ..self }
    }

    /// Replaces the default scale, `1 / √(key width)`.
    pub fn scale(self, scale: f32) -> Self {
        let scale = Some(scale);
        Self { scale, ..self }
    }

    /// Hides from each query the keys that come after it.
    pub fn causal(self, anchor: Causal) -> Self {
        let causal = Some(anchor);
        Self { causal, ..self }
    }

    /// Drops this share of the weights in training, and scales up the rest.
    pub fn dropout(self, dropout: f32) -> Self {
        Self { dropout, ..self }
    }

    pub(crate) fn check(&self) -> Result<()> {
        let (heads, kv_heads) = (self.heads, self.kv_heads);
        ensure!(
            (1..=u16::MAX.into()).contains(&heads),
            "attention: the number of heads must be from 1 to 65,535, but it is {heads}"
        );
        ensure!(
            heads.is_multiple_of(kv_heads),
            "attention: {heads} query heads cannot share {kv_heads} key/value heads evenly"
        );
        let scale = self.scale_for(1);
        ensure!(scale.is_finite(), "attention: the scale is {scale}");
        check_rate(self.dropout)
    }

    /// The query heads that share a head of keys and values.
    #[cfg(feature = "engine")]
    pub(crate) fn sharers(&self) -> usize {
        self.heads / self.kv_heads
    }

    pub(crate) fn scale_for(&self, key_width: usize) -> f32 {
        self.scale
            .unwrap_or((1.0 / (key_width as f64).sqrt()) as f32)
    }
}

impl Causal {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::TopLeft => "top_left",
            Self::BottomRight => "bottom_right",
        }
    }
}

/// Where one sequence's queries and keys lie among those of the batch.
#[derive(Debug, Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(crate) struct Span {
    pub first_query: u32,
    pub queries: u32,
    pub first_key: u32,
    pub keys: u32,
}
