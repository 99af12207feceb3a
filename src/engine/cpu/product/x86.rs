//! AVX2 and AVX-512, with and without their dot products of bytes.
//!
//! Each type is made only by its `detect`. So every `unsafe` here that says no more is sound because
//! `self` proves that the processor has the instruction.

use std::arch::x86_64::*;

use bytemuck::cast;
use pulp::x86::{V3, V4};

use super::simd::{ByteKernel, Kernel, Simd};

#[derive(Clone, Copy)]
pub(super) struct Avx512(V4);

impl Avx512 {
    pub fn detect() -> Option<Self> {
        V4::try_new().map(Self)
    }

    #[inline(always)]
    fn mask(len: usize) -> __mmask16 {
        ((1_u32 << len.min(16)) - 1) as __mmask16
    }
}

impl Simd for Avx512 {
    type Vector = __m512;
    const VECTORS: usize = 4;
    const BLOCK: usize = 96 << 10;

    #[inline(always)]
    fn vectorize<R>(self, body: impl FnOnce() -> R) -> R {
        self.0.vectorize(body)
    }

    #[inline(always)]
    fn splat(self, value: f32) -> __m512 {
        unsafe { _mm512_set1_ps(value) }
    }

    #[inline(always)]
    fn mul_add(self, a: __m512, b: __m512, sum: __m512) -> __m512 {
        unsafe { _mm512_fmadd_ps(a, b, sum) }
    }

    #[inline(always)]
    fn total(self, vector: __m512) -> f32 {
        unsafe { _mm512_reduce_add_ps(vector) }
    }

    #[inline(always)]
    fn zip(self, a: __m512, b: __m512) -> [__m512; 2] {
        unsafe { [_mm512_unpacklo_ps(a, b), _mm512_unpackhi_ps(a, b)] }
    }

    #[inline(always)]
    fn unzip_quads(self, a: __m512, b: __m512) -> [__m512; 2] {
        unsafe {
            [
                _mm512_shuffle_f32x4::<0x88>(a, b),
                _mm512_shuffle_f32x4::<0xdd>(a, b),
            ]
        }
    }

    #[inline(always)]
    fn load_few(self, values: &[f32]) -> __m512 {
        // SAFETY: the mask leaves out the lanes past the slice.
        unsafe { _mm512_maskz_loadu_ps(Self::mask(values.len()), values.as_ptr()) }
    }

    #[inline(always)]
    fn store_few(self, values: &mut [f32], vector: __m512) {
        // SAFETY: the mask leaves out the lanes past the slice.
        unsafe { _mm512_mask_storeu_ps(values.as_mut_ptr(), Self::mask(values.len()), vector) }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Avx2(V3);

impl Avx2 {
    pub fn detect() -> Option<Self> {
        V3::try_new().map(Self)
    }

    #[inline(always)]
    fn mask(self, len: usize) -> __m256i {
        let lanes = cast([0, 1, 2, 3, 4, 5, 6, 7]);
        unsafe { _mm256_cmpgt_epi32(_mm256_set1_epi32(len.min(8) as i32), lanes) }
    }
}

impl Simd for Avx2 {
    type Vector = __m256;
    const VECTORS: usize = 2;
    const BLOCK: usize = 48 << 10;

    #[inline(always)]
    fn vectorize<R>(self, body: impl FnOnce() -> R) -> R {
        self.0.vectorize(body)
    }

    #[inline(always)]
    fn splat(self, value: f32) -> __m256 {
        unsafe { _mm256_set1_ps(value) }
    }

    #[inline(always)]
    fn mul_add(self, a: __m256, b: __m256, sum: __m256) -> __m256 {
        unsafe { _mm256_fmadd_ps(a, b, sum) }
    }

    #[inline(always)]
    fn total(self, vector: __m256) -> f32 {
        pulp::Simd::reduce_sum_f32s(self.0, cast(vector))
    }

    #[inline(always)]
    fn zip(self, a: __m256, b: __m256) -> [__m256; 2] {
        unsafe { [_mm256_unpacklo_ps(a, b), _mm256_unpackhi_ps(a, b)] }
    }

    #[inline(always)]
    fn unzip_quads(self, a: __m256, b: __m256) -> [__m256; 2] {
        unsafe {
            [
                _mm256_permute2f128_ps::<0x20>(a, b),
                _mm256_permute2f128_ps::<0x31>(a, b),
            ]
        }
    }

    #[inline(always)]
    fn load_few(self, values: &[f32]) -> __m256 {
        // SAFETY: the mask leaves out the lanes past the slice.
        unsafe { _mm256_maskload_ps(values.as_ptr(), self.mask(values.len())) }
    }

    #[inline(always)]
    fn store_few(self, values: &mut [f32], vector: __m256) {
        // SAFETY: the mask leaves out the lanes past the slice.
        unsafe { _mm256_maskstore_ps(values.as_mut_ptr(), self.mask(values.len()), vector) }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Avx512Vnni(Avx512);

impl Avx512Vnni {
    pub fn detect() -> Option<Self> {
        (Avx512::detect().map(Self)).filter(|_| is_x86_feature_detected!("avx512vnni"))
    }
}

impl Kernel for Avx512Vnni {
    type Simd = Avx512;

    #[inline(always)]
    fn simd(self) -> Avx512 {
        self.0
    }

    #[inline(always)]
    fn run(self, body: impl FnOnce()) {
        #[target_feature(enable = "avx512f,avx512bw,avx512vnni")]
        fn compiled(body: impl FnOnce()) {
            body();
        }
        unsafe { compiled(body) }
    }

    #[inline(always)]
    fn add_products(self, a: __m512, b: __m512, sums: __m512) -> __m512 {
        unsafe {
            let (a, b) = (_mm512_castps_si512(a), _mm512_castps_si512(b));
            _mm512_castsi512_ps(_mm512_dpbusd_epi32(_mm512_castps_si512(sums), a, b))
        }
    }
}

impl ByteKernel for Avx512Vnni {
    const LOWEST: f32 = 0.0;

    #[inline(always)]
    fn to_floats(self, sums: __m512) -> __m512 {
        unsafe { _mm512_cvtepi32_ps(_mm512_castps_si512(sums)) }
    }
}

/// With `VNNI`, one instruction does what takes four without.
#[derive(Clone, Copy)]
pub(super) struct Avx2Bytes<const VNNI: bool>(Avx2);

impl<const VNNI: bool> Avx2Bytes<VNNI> {
    pub fn detect() -> Option<Self> {
        (Avx2::detect().map(Self)).filter(|_| !VNNI || is_x86_feature_detected!("avxvnni"))
    }
}

impl<const VNNI: bool> Kernel for Avx2Bytes<VNNI> {
    type Simd = Avx2;
    const ROWS: usize = if VNNI { 6 } else { 4 };

    #[inline(always)]
    fn simd(self) -> Avx2 {
        self.0
    }

    #[inline(always)]
    fn run(self, body: impl FnOnce()) {
        #[target_feature(enable = "avx2,fma,avxvnni")]
        fn compiled(body: impl FnOnce()) {
            body();
        }
        match const { VNNI } {
            true => unsafe { compiled(body) },
            false => self.0.vectorize(body),
        }
    }

    #[inline(always)]
    fn add_products(self, a: __m256, b: __m256, sums: __m256) -> __m256 {
        unsafe {
            let (a, b) = (_mm256_castps_si256(a), _mm256_castps_si256(b));
            let sums = _mm256_castps_si256(sums);
            _mm256_castsi256_ps(if VNNI {
                _mm256_dpbusd_avx_epi32(sums, a, b)
            } else {
                // Pairs of products saturate at 2¹⁵. With a's signs moved to b, they are at most 2 · 128 · 127.
                let pairs = _mm256_maddubs_epi16(_mm256_abs_epi8(a), _mm256_sign_epi8(b, a));
                _mm256_add_epi32(sums, _mm256_madd_epi16(pairs, _mm256_set1_epi16(1)))
            })
        }
    }
}

impl<const VNNI: bool> ByteKernel for Avx2Bytes<VNNI> {
    const LOWEST: f32 = if VNNI { 0.0 } else { -128.0 };

    #[inline(always)]
    fn to_floats(self, sums: __m256) -> __m256 {
        unsafe { _mm256_cvtepi32_ps(_mm256_castps_si256(sums)) }
    }
}
