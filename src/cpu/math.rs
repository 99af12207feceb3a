//! Scalar maths without branches or library calls, which the compiler turns into vector code.

use std::hint::black_box;

/// The f32 in the widest vector.
pub(crate) const LANES: usize = 16;

/// Compiles a block for each set of vector instructions, and runs the best that the processor has.
/// That reaches only the functions that are inlined into it.
macro_rules! vectorized {
    ($body:expr) => {
        pulp::Arch::new().dispatch(
            #[inline(always)]
            || $body,
        )
    };
}
pub(crate) use vectorized;

/// `exp(x)` for `x ≤ 0`, to two units in the last place; 0 below −87.
#[inline(always)]
pub(crate) fn decay(x: f32) -> f32 {
    // Adding 1.5 · 2²³ rounds to an integer, and leaves it in the low bits.
    const ROUNDER: f32 = 12_582_912.0;
    let shifted = x * std::f32::consts::LOG2_E + ROUNDER;
    let twos = shifted - ROUNDER;
    // ln 2 in two parts, the first of which multiplies exactly.
    let r = x - twos * (355.0 / 512.0) + twos * 2.121_944_4e-4;
    let tail = 1.0 / 24.0 + r * (1.0 / 120.0 + r * (1.0 / 720.0));
    let series = 1.0 + r * (1.0 + r * (0.5 + r * (1.0 / 6.0 + r * tail)));
    let power = f32::from_bits(shifted.to_bits().wrapping_add(127) << 23);
    if x < -87.0 { 0.0 } else { series * power }
}

/// The standard normal distribution at `x`, to 1e-7 (Abramowitz and Stegun, 26.2.17), and its density.
#[inline(always)]
pub(crate) fn normal(x: f32) -> (f32, f32) {
    let density = 0.398_942_3 * decay(-0.5 * x * x);
    let t = 1.0 / (1.0 + 0.231_641_9 * x.abs());
    let high = 1.781_477_9 + t * (-1.821_256 + t * 1.330_274_4);
    let tail = density * t * (0.319_381_53 + t * (-0.356_563_78 + t * high));
    (if x < 0.0 { tail } else { 1.0 - tail }, density)
}

/// The sum of `term(a[i], b[i])`, taken in lanes, so that the order is fixed and vectors can do it.
#[inline(always)]
fn sum_over(a: &[f32], b: &[f32], term: impl Fn(f32, f32) -> f32) -> f32 {
    let ((a_chunks, a_rest), (b_chunks, b_rest)) = (a.as_chunks::<LANES>(), b.as_chunks::<LANES>());
    let mut lanes = [0.0; LANES];
    for (a, b) in a_chunks.iter().zip(b_chunks) {
        for lane in 0..LANES {
            lanes[lane] += term(a[lane], b[lane]);
        }
    }
    // Hidden from the optimiser, which would otherwise narrow the loop above to suit the one below.
    let mut lanes = black_box(lanes);
    for half in [8, 4, 2, 1] {
        for lane in 0..half {
            lanes[lane] += lanes[lane + half];
        }
    }
    (a_rest.iter().zip(b_rest)).fold(lanes[0], |sum, (a, b)| sum + term(*a, *b))
}

#[inline(always)]
pub(crate) fn sum_of(values: &[f32], term: impl Fn(f32) -> f32) -> f32 {
    sum_over(values, values, |value, _| term(value))
}

#[inline(always)]
pub(crate) fn dot(a: &[f32], b: &[f32]) -> f32 {
    sum_over(a, b, |a, b| a * b)
}

/// The largest value, and at least [`f32::MIN`].
#[inline(always)]
pub(crate) fn max(values: &[f32]) -> f32 {
    // The compiler reorders a maximum only of integers. This maps floats to integers in the same
    // order, and back.
    let flip = |bits: i32| bits ^ ((bits >> 31) & i32::MAX);
    let rank = |value: f32| flip(value.to_bits().cast_signed());
    let (chunks, rest) = values.as_chunks::<LANES>();
    let mut lanes = [rank(f32::MIN); LANES];
    for chunk in chunks {
        for lane in 0..LANES {
            lanes[lane] = lanes[lane].max(rank(chunk[lane]));
        }
        black_box(());
    }
    let largest = lanes.into_iter().fold(i32::MIN, i32::max);
    let largest = rest
        .iter()
        .fold(largest, |largest, value| largest.max(rank(*value)));
    f32::from_bits(flip(largest).cast_unsigned())
}

/// Sets each `values[i]` to `f(i, values[i])`. Unlike a plain loop, it uses vectors on short rows too.
#[inline(always)]
pub(crate) fn map(values: &mut [f32], f: impl Fn(usize, f32) -> f32) {
    let (chunks, rest) = values.as_chunks_mut::<LANES>();
    for (index, chunk) in chunks.iter_mut().enumerate() {
        update(
            chunk,
            #[inline(always)]
            |lane, value| f(index * LANES + lane, value),
        );
    }
    for (lane, value) in rest.iter_mut().enumerate() {
        *value = f(chunks.len() * LANES + lane, *value);
    }
}

/// Sets each `values[i]` to `f(values[i], other[i])`.
#[inline(always)]
pub(crate) fn zip(values: &mut [f32], other: &[f32], f: impl Fn(f32, f32) -> f32) {
    let ((chunks, rest), (others, other_rest)) =
        (values.as_chunks_mut::<LANES>(), other.as_chunks::<LANES>());
    for (chunk, other) in chunks.iter_mut().zip(others) {
        update(
            chunk,
            #[inline(always)]
            |lane, value| f(value, other[lane]),
        );
    }
    for (value, other) in rest.iter_mut().zip(other_rest) {
        *value = f(*value, *other);
    }
}

#[inline(always)]
fn update(chunk: &mut [f32; LANES], f: impl Fn(usize, f32) -> f32) {
    // One store at the end: for all the compiler knows, a store could change what `f` reads.
    let mut updated = *chunk;
    for (lane, value) in updated.iter_mut().enumerate() {
        *value = f(lane, *value);
    }
    *chunk = updated;
    // Keeps it from vectorising across chunks instead, with gathers.
    black_box(());
}
