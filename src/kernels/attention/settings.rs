//! What attention computes, whichever way it is called.

use crate::Result;
use crate::error::ensure;
use crate::kernels::Shader;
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
    pub(crate) window: Option<usize>,
    pub(crate) rotary: Option<f32>,
    pub(crate) dropout: f32,
}

/// Where a causal mask's diagonal is anchored when queries and keys differ in number. That also gives
/// the queries their positions, for a window, rotary positions and a relative bias.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Causal {
    /// The first query stands at the first key, and sees only it, as in PyTorch.
    TopLeft,
    /// The last query stands at the last key, and sees every key, as when decoding with a cache.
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
            window: None,
            rotary: None,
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

    /// Hides from each query the keys that are more than `reach` positions away, on either side. The
    /// fused kernels skip them, so their time is linear in the length.
    pub fn window(self, reach: usize) -> Self {
        // No sequence is longer, and shaders count in i32.
        let window = Some(reach.min(1 << 29));
        Self { window, ..self }
    }

    /// Gives queries and keys rotary positions, counted from 0 in each sequence. Columns `c` and
    /// `c + width / 2` of a head turn by `position / base^(2c / width)`, as in the Llama and ModernBERT
    /// of `transformers`. The heads' width must be even.
    pub fn rotary(self, base: f32) -> Self {
        let rotary = Some(base);
        Self { rotary, ..self }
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
        if let Some(base) = self.rotary {
            ensure!(
                base.is_finite() && base >= 1.0,
                "attention: the base of `rotary` must be a number of at least 1, but it is {base}"
            );
        }
        check_rate(self.dropout)
    }

    /// The query heads that share a head of keys and values.
    #[cfg(feature = "engine")]
    pub(crate) fn sharers(&self) -> usize {
        self.heads / self.kv_heads
    }

    /// Sets the constants of `shaders/lib/scores.wgsl`. Only a relative bias has a `radius`.
    pub(crate) fn specialise(&self, shader: Shader, radius: Option<usize>) -> Shader {
        shader
            .set("causal", self.causal.map(Causal::name))
            .set("window", self.window.is_some())
            .set("relative", radius.is_some())
    }

    /// A query's position is its index plus this.
    #[cfg(feature = "engine")]
    pub(crate) fn diagonal(&self, span: Span) -> isize {
        match self.causal {
            Some(Causal::BottomRight) => span.keys as isize - span.queries as isize,
            _ => 0,
        }
    }

    /// The most of `others`, the rows of the other side, that a run of `own` rows can see.
    pub(crate) fn within_reach(&self, own: usize, others: usize) -> usize {
        (self.window).map_or(others, |reach| others.min(own + 2 * reach))
    }

    pub(crate) fn scale_for(&self, key_width: usize) -> f32 {
        self.scale
            .unwrap_or((1.0 / (key_width as f64).sqrt()) as f32)
    }
}

impl Causal {
    fn name(self) -> &'static str {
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
