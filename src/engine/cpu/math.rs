//! Scalar maths without branches or library calls, which the compiler turns into vector code.

use std::hint::black_box;

/// The f32 in the widest vector.
pub(crate) const LANES: usize = 16;

/// One vector's worth.
pub(crate) type Lanes<T> = [T; LANES];

/// The vector of `f(lane)`.
#[inline(always)]
pub(crate) fn lanes(f: impl Fn(usize) -> f32) -> Lanes<f32> {
    let mut vector = [0.0; LANES];
    for (lane, value) in vector.iter_mut().enumerate() {
        *value = f(lane);
    }
    // Keeps the compiler from vectorising across the turns of the caller's loop instead, with gathers.
    black_box(());
    vector
}

/// Compiles a block for each set of vector instructions, and runs the best that the processor has.
/// That reaches only the functions that are inlined into it.
macro_rules! vectorized {
    ($body:expr) => {
        $crate::engine::cpu::math::dispatch(
            #[inline(always)]
            || $body,
        )
    };
}
pub(crate) use vectorized;

/// The bound makes the closure `FnOnce` only. Any other is called through a shim that may not be
/// inlined, and then runs without the wide vectors.
#[inline(always)]
pub(crate) fn dispatch<R>(body: impl FnOnce() -> R) -> R {
    pulp::Arch::new().dispatch(body)
}

/// Starts to fetch a row that lies where the processor cannot foresee, such as in a large table.
#[inline(always)]
pub(crate) fn prefetch(row: &[f32]) {
    for index in (0..row.len()).step_by(LANES) {
        prefetch_index::prefetch_index(row, index);
    }
}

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
    combine(
        values,
        [],
        #[inline(always)]
        |index, value, []| f(index, value),
    );
}

/// Sets each `values[i]` to `f(values[i], other[i])`.
#[inline(always)]
pub(crate) fn zip(values: &mut [f32], other: &[f32], f: impl Fn(f32, f32) -> f32) {
    combine(
        values,
        [other],
        #[inline(always)]
        |_, value, [other]| f(value, other),
    );
}

/// Sets each `values[i]` to `f(i, values[i], [other[i], …])`.
#[inline(always)]
pub(crate) fn combine<const N: usize>(
    values: &mut [f32],
    others: [&[f32]; N],
    f: impl Fn(usize, f32, [f32; N]) -> f32,
) {
    let Some(last) = values.len().checked_sub(LANES) else {
        for (index, value) in values.iter_mut().enumerate() {
            let mut at_index = [0.0; N];
            for side in 0..N {
                at_index[side] = others[side][index];
            }
            *value = f(index, *value, at_index);
        }
        return;
    };
    // The last vector may overlap the one before, so it is computed from the old values first.
    let end = combine_at(last, values, others, &f);
    for start in (0..last).step_by(LANES) {
        let vector = combine_at(start, values, others, &f);
        values[start..][..LANES].copy_from_slice(&vector);
    }
    values[last..][..LANES].copy_from_slice(&end);
}

#[inline(always)]
fn combine_at<const N: usize>(
    start: usize,
    values: &[f32],
    others: [&[f32]; N],
    f: &impl Fn(usize, f32, [f32; N]) -> f32,
) -> Lanes<f32> {
    let (mut own, mut vectors) = ([0.0; LANES], [[0.0; LANES]; N]);
    own.copy_from_slice(&values[start..][..LANES]);
    for side in 0..N {
        vectors[side].copy_from_slice(&others[side][start..][..LANES]);
    }
    lanes(
        #[inline(always)]
        |lane| {
            let mut at_lane = [0.0; N];
            for side in 0..N {
                at_lane[side] = vectors[side][lane];
            }
            f(start + lane, own[lane], at_lane)
        },
    )
}
