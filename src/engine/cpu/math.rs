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

/// Adding 1.5 · 2²³ rounds to an integer, and leaves it in the low bits.
pub(super) const ROUNDER: f32 = 12_582_912.0;

/// `c₀ + c₁ x + c₂ x² + c₃ x³`. Polynomials are summed in such parts, as one long chain of
/// multiplications would keep the processor waiting.
#[inline(always)]
fn cubic(x: f32, c: [f32; 4]) -> f32 {
    (c[0] + c[1] * x) + x * x * (c[2] + c[3] * x)
}

/// 2 to the power of what was added to [`ROUNDER`].
#[inline(always)]
fn power_of_two(shifted: f32) -> f32 {
    f32::from_bits(shifted.to_bits().wrapping_add(127) << 23)
}

/// `exp(x)` for `x ≤ 0`, to two units in the last place; 0 below −87.
#[inline(always)]
pub(crate) fn decay(x: f32) -> f32 {
    let shifted = x * std::f32::consts::LOG2_E + ROUNDER;
    let twos = shifted - ROUNDER;
    // ln 2 in two parts, the first of which multiplies exactly.
    let r = x - twos * (355.0 / 512.0) + twos * 2.121_944_4e-4;
    // Taylor's series, with its term in r⁷ spread over those in r³ and r⁵.
    let tail = cubic(r, [0.166_664_2, 1.0 / 24.0, 8.375e-3, 1.0 / 720.0]);
    let series = 1.0 + ((r + 0.5 * (r * r)) + r * r * r * tail);
    if x < -87.0 {
        0.0
    } else {
        series * power_of_two(shifted)
    }
}

/// The standard normal distribution at `x`, to 2e-7, and its density.
#[inline(always)]
pub(crate) fn normal(x: f32) -> (f32, f32) {
    // Minimax fits: of the tail's log₂ up to 6, weighted by the tail, and of 2ʳ for |r| ≤ ½.
    const SLOPE: f32 = std::f32::consts::LN_2 - 1.8e-7;
    let (a, square) = (x.abs(), x * x);
    let low = cubic(a, [-1.0, -1.151_106, -0.459_198_24, -0.052_533_787]);
    let high = cubic(
        a,
        [
            7.127_159_7e-3,
            -1.919_607_9e-4,
            -1.611_747_3e-4,
            3.371_015_6e-5,
        ],
    );
    let fourth = square * square;
    let log = low + fourth * (high - 2.332_423e-6 * fourth);
    let shifted = log + ROUNDER;
    let r = log - (shifted - ROUNDER);
    let series = (1.0 + SLOPE * r)
        + r * r
            * cubic(
                r,
                [0.240_222_42, 0.055_507_336, 9.671_518e-3, 1.326_474_2e-3],
            );
    let tail = if a > 8.0 {
        0.0
    } else {
        series * power_of_two(shifted)
    };
    let density = 0.398_942_3 * decay(-0.5 * square);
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_exponential_and_the_normal_distribution_keep_their_bounds() {
        let density = |x: f64| (-0.5 * x * x).exp() / std::f64::consts::TAU.sqrt();
        // By Simpson's rule, from where it is below 1e-50.
        let (step, mut integral) = (1.0 / 4096.0, 0.0);
        for x in (-16 * 4096..16 * 4096).map(|it| f64::from(it) * step) {
            let (actual, slope) = normal(x as f32);
            assert!((f64::from(actual) - integral).abs() < 2e-7, "{x}");
            assert!((f64::from(slope) - density(x)).abs() < 1e-7, "{x}");
            integral +=
                step / 6.0 * (density(x) + 4.0 * density(x + step / 2.0) + density(x + step));

            let x = -5.0 * x.abs();
            let error = f64::from(decay(x as f32)) / x.exp() - 1.0;
            assert!(error.abs() < 2.0 * f64::from(f32::EPSILON), "{x}");
        }
        assert_eq!([normal(-1e30), normal(1e30)], [(0.0, 0.0), (1.0, 0.0)]);
        assert!(normal(f32::NAN).0.is_nan());
    }
}
