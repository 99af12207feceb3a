//! L-BFGS, for a smooth and convex function.

use std::collections::VecDeque;

use crate::Result;

const MOST_STEPS: usize = 100;
/// The latest steps that estimate the curvature.
const REMEMBERED: usize = 10;
/// It ends when a step gains less than this share of the value, which is close to the rounding of f32.
const LEAST_GAIN: f64 = 1e-5;

/// A step, and how the gradient changed over it.
struct Secant {
    step: Vec<f32>,
    change: Vec<f32>,
    curvature: f64,
}

/// The place of the least value. `function` gives the value and the gradient.
pub(super) async fn minimise(
    mut place: Vec<f32>,
    mut function: impl AsyncFnMut(&[f32]) -> Result<(f64, Vec<f32>)>,
) -> Result<Vec<f32>> {
    let (mut value, mut gradient) = function(&place).await?;
    let (mut secants, mut length) = (VecDeque::new(), 1.0);
    for _ in 0..MOST_STEPS {
        let uphill = newton_step(&gradient, &secants);
        let (next, promised) = (
            plus(&place, -length, &uphill),
            length * dot(&gradient, &uphill),
        );
        let (next_value, next_gradient) = function(&next).await?;
        let gain = value - next_value;
        if gain.abs() <= LEAST_GAIN * value && promised <= LEAST_GAIN * value && !secants.is_empty()
        {
            break;
        }
        if gain.is_nan() || gain < 1e-4 * promised {
            length /= 4.0;
            continue;
        }
        let (step, change) = (
            plus(&next, -1.0, &place),
            plus(&next_gradient, -1.0, &gradient),
        );
        let curvature = dot(&step, &change);
        if curvature > 0.0 {
            secants.truncate(REMEMBERED - 1);
            secants.push_front(Secant {
                step,
                change,
                curvature,
            });
        }
        (place, value, gradient, length) = (next, next_value, next_gradient, 1.0);
    }
    Ok(place)
}

/// The gradient over the curvature that the secants show, the latest of which comes first.
fn newton_step(gradient: &[f32], secants: &VecDeque<Secant>) -> Vec<f32> {
    let (mut step, mut shares) = (gradient.to_vec(), Vec::new());
    for it in secants {
        let share = dot(&it.step, &step) / it.curvature;
        step = plus(&step, -share, &it.change);
        shares.push(share);
    }
    if let Some(latest) = secants.front() {
        let scale = latest.curvature / dot(&latest.change, &latest.change);
        step.iter_mut().for_each(|it| *it *= scale as f32);
    }
    for (it, share) in secants.iter().zip(shares).rev() {
        let excess = share - dot(&it.change, &step) / it.curvature;
        step = plus(&step, excess, &it.step);
    }
    step
}

pub(super) fn dot(a: &[f32], b: &[f32]) -> f64 {
    a.iter().zip(b).map(|(a, b)| f64::from(a * b)).sum()
}

/// `a + factor · b`
pub(super) fn plus(a: &[f32], factor: f64, b: &[f32]) -> Vec<f32> {
    let factor = factor as f32;
    a.iter().zip(b).map(|(a, b)| a + factor * b).collect()
}
