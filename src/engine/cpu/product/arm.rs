//! NEON, with and without its dot products of bytes.
//!
//! Each type is made only by its `detect`. So every `unsafe` here is sound because `self` proves that
//! the processor has the instruction.

use std::arch::aarch64::*;
use std::arch::{asm, is_aarch64_feature_detected};

use super::simd::{ByteKernel, Kernel, Simd};

#[derive(Clone, Copy)]
pub(super) struct Neon(());

impl Neon {
    pub fn detect() -> Option<Self> {
        is_aarch64_feature_detected!("neon").then_some(Self(()))
    }
}

impl Simd for Neon {
    type Vector = float32x4_t;
    const VECTORS: usize = 4;
    const BLOCK: usize = 96 << 10;

    /// The target has NEON switched on throughout.
    #[inline(always)]
    fn vectorize<R>(self, body: impl FnOnce() -> R) -> R {
        body()
    }

    #[inline(always)]
    fn splat(self, value: f32) -> float32x4_t {
        unsafe { vdupq_n_f32(value) }
    }

    #[inline(always)]
    fn mul_add(self, a: float32x4_t, b: float32x4_t, sum: float32x4_t) -> float32x4_t {
        unsafe { vfmaq_f32(sum, a, b) }
    }

    #[inline(always)]
    fn total(self, vector: float32x4_t) -> f32 {
        unsafe { vaddvq_f32(vector) }
    }

    #[inline(always)]
    fn zip(self, a: float32x4_t, b: float32x4_t) -> [float32x4_t; 2] {
        unsafe { [vzip1q_f32(a, b), vzip2q_f32(a, b)] }
    }
}

#[derive(Clone, Copy)]
pub(super) struct NeonDot(Neon);

impl NeonDot {
    pub fn detect() -> Option<Self> {
        (Neon::detect().map(Self)).filter(|_| is_aarch64_feature_detected!("dotprod"))
    }
}

impl Kernel for NeonDot {
    type Simd = Neon;

    #[inline(always)]
    fn simd(self) -> Neon {
        self.0
    }

    #[inline(always)]
    fn run(self, body: impl FnOnce()) {
        #[target_feature(enable = "dotprod")]
        fn compiled(body: impl FnOnce()) {
            body();
        }
        unsafe { compiled(body) }
    }

    #[inline(always)]
    fn add_products(self, a: float32x4_t, b: float32x4_t, sums: float32x4_t) -> float32x4_t {
        unsafe { signed_dots(a, b, sums) }
    }
}

impl ByteKernel for NeonDot {
    const LOWEST: f32 = -128.0;

    #[inline(always)]
    fn to_floats(self, sums: float32x4_t) -> float32x4_t {
        unsafe { vcvtq_f32_s32(vreinterpretq_s32_f32(sums)) }
    }
}

/// `vdotq_s32`, which stable Rust does not have yet.
#[inline]
#[target_feature(enable = "dotprod")]
fn signed_dots(a: float32x4_t, b: float32x4_t, mut sums: float32x4_t) -> float32x4_t {
    // SAFETY: it touches only these registers.
    unsafe {
        asm!(
            "sdot {sums:v}.4s, {a:v}.16b, {b:v}.16b",
            sums = inout(vreg) sums,
            a = in(vreg) a,
            b = in(vreg) b,
            options(pure, nomem, nostack, preserves_flags),
        );
    }
    sums
}
