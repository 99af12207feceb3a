//! Fixed filters, and how often their responses pass thresholds. The idea is MiniRocket's (Dempster,
//! Schmidt and Webb, 2021).
//!
//! No sum here is reordered or fused, so every processor gets the same bits.

use std::ops::Range;

use fastrand::Rng;
use serde::{Deserialize, Serialize};

use super::numbers::{Moments, Packed};
use super::steps::Series;
use crate::engine::cpu::vectorized;

pub(super) const TAPS: usize = 9;
/// Those of one filter.
pub(super) const THRESHOLDS: usize = 4;
/// The most features that one group adds up.
const MOST_CHANNELS: usize = 9;
/// Lifts a threshold above the rounding errors of a response that recurs, as along a flat stretch.
const MARGIN: f32 = 1e-5;

/// What a group's filters see of a series.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum View {
    Steps,
    /// Each step less the one before.
    Changes,
    /// The mean of as many steps as lie between two taps, so that none is passed over.
    Means,
}

/// What a group is drawn to be.
#[derive(Clone, Copy)]
pub(super) struct Plan {
    pub view: View,
    /// Otherwise a filter's taps add up to 0, and it sees only shapes.
    pub sees_level: bool,
    pub dilation: usize,
    pub filters: usize,
    pub in_tokens: bool,
}

/// Filters that share a signal.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Group {
    /// The features whose sum it reads.
    channels: Vec<usize>,
    view: View,
    /// The steps from one tap to the next.
    dilation: usize,
    /// Whether the tokens have a column for it.
    pub in_tokens: bool,
    /// `[filters, TAPS]`
    taps: Packed,
    /// `[filters, THRESHOLDS]`, as are the next two.
    thresholds: Packed,
    mean: Packed,
    deviation: Packed,
}

impl Group {
    /// There must be an example, and each must have a step.
    pub fn learn(plan: Plan, examples: &[Series], random: &mut Rng) -> Self {
        let width = examples[0].width;
        // Few channels are likelier than many, which would blur each other.
        let most = random.usize(1..=width.min(MOST_CHANNELS));
        let count = random.usize(1..=most);
        let taps = (0..plan.filters).flat_map(|_| draw_taps(plan.sees_level, random));
        let mut group = Self {
            taps: taps.collect(),
            channels: random.choose_multiple(0..width, count),
            view: plan.view,
            dilation: plan.dilation,
            in_tokens: plan.in_tokens,
            thresholds: Packed::default(),
            mean: Packed::default(),
            deviation: Packed::default(),
        };
        // The response at a random step is a random quantile, without any sorting.
        let draw = |index: usize| {
            let signal = group.signal(examples[random.usize(..examples.len())]);
            let (step, mut response) = (random.usize(..signal.len), [0.0]);
            signal.respond(&group.filters()[index / THRESHOLDS], step, &mut response);
            response[0] + MARGIN
        };
        group.thresholds = (0..plan.filters * THRESHOLDS).map(draw).collect();
        let shares = Vec::from_iter(examples.iter().map(|it| group.shares(*it)));
        let moments = Moments::of(shares.iter().map(Vec::as_slice), group.len());
        group.mean = moments.mean.iter().map(|it| *it as f32).collect();
        group.deviation = moments.deviation.iter().map(|it| *it as f32).collect();
        group
    }

    /// Whether [`Self::learn`] can have made it, for series of this many features.
    pub fn is_sound(&self, width: usize) -> bool {
        let filters = self.filters().len();
        (filters > 0 && self.taps.len() == filters * TAPS)
            && [&self.thresholds, &self.mean, &self.deviation]
                .iter()
                .all(|it| it.len() == filters * THRESHOLDS)
            && self.deviation.iter().all(|it| *it > 0.0)
            && (1..=MOST_CHANNELS).contains(&self.channels.len())
            && self.channels.iter().all(|it| *it < width)
            && self.dilation > 0
    }

    /// The number of its pooled features.
    pub fn len(&self) -> usize {
        self.thresholds.len()
    }

    /// Its [shares](Self::shares), standardised.
    pub fn pooled(&self, series: Series) -> impl Iterator<Item = f32> {
        let statistics = self.mean.iter().zip(self.deviation.iter());
        (self.shares(series).into_iter().zip(statistics))
            .map(|(share, (mean, deviation))| (share - mean) / deviation)
    }

    /// For each stretch, its first filter's mean share.
    pub fn along(&self, series: Series, stretches: &[Range<usize>]) -> Vec<f32> {
        let mut responses = vec![0.0; series.len()];
        (self.signal(series)).respond(&self.filters()[0], 0, &mut responses);
        let share = |stretch: &Range<usize>| {
            let shares = shares_above(&responses[stretch.clone()], &self.limits()[0]);
            shares.iter().sum::<f32>() / THRESHOLDS as f32
        };
        stretches.iter().map(share).collect()
    }

    /// For each threshold, the share of the steps whose response is above it.
    fn shares(&self, series: Series) -> Vec<f32> {
        let signal = self.signal(series);
        let mut responses = vec![0.0; signal.len];
        let mut shares = Vec::with_capacity(self.len());
        for (index, (taps, thresholds)) in self.filters().iter().zip(self.limits()).enumerate() {
            // Half the filters see where a series begins and ends, and half only what lies within.
            let steps = match index % 2 {
                0 => 0..signal.len,
                _ => signal.inner_steps(),
            };
            let responses = &mut responses[..steps.len()];
            signal.respond(taps, steps.start, responses);
            shares.extend(shares_above(responses, thresholds));
        }
        shares
    }

    fn filters(&self) -> &[[f32; TAPS]] {
        self.taps.as_chunks().0
    }

    /// Each filter's thresholds.
    fn limits(&self) -> &[[f32; THRESHOLDS]] {
        self.thresholds.as_chunks().0
    }

    fn signal(&self, series: Series) -> Signal {
        let sum = |step: &[f32]| self.channels.iter().map(|it| step[*it]).sum();
        let mut values: Vec<f32> = series.steps().map(sum).collect();
        match self.view {
            View::Steps => {}
            View::Changes => {
                let mut before = values.first().copied().unwrap_or(0.0);
                for value in &mut values {
                    *value -= std::mem::replace(&mut before, *value);
                }
            }
            View::Means => values = moving_means(&values, self.dilation),
        }
        Signal::new(&values, self.dilation)
    }
}

/// Three taps against the other six.
fn draw_taps(sees_level: bool, random: &mut Rng) -> [f32; TAPS] {
    let mut taps = [2.0, 2.0, 2.0, -1.0, -1.0, -1.0, -1.0, -1.0, -1.0];
    random.shuffle(&mut taps);
    match sees_level {
        true => {
            let offset = 3.0 * (random.f32() - 0.5);
            taps.map(|it| it + offset)
        }
        false => taps,
    }
}

/// Each window starts `window / 2` steps before its own, and has zeros beyond the ends.
fn moving_means(values: &[f32], window: usize) -> Vec<f32> {
    let mut sums = vec![0.0; values.len() + 1];
    for (step, value) in values.iter().enumerate() {
        sums[step + 1] = sums[step] + f64::from(*value);
    }
    let mean = |step: usize| {
        let start = step.saturating_sub(window / 2);
        let end = values.len().min(step.saturating_add(window.div_ceil(2)));
        ((sums[end] - sums[start]) / window as f64) as f32
    };
    (0..values.len()).map(mean).collect()
}

/// One value a step, between as many zeros as a filter reaches.
struct Signal {
    padded: Vec<f32>,
    len: usize,
    dilation: usize,
}

impl Signal {
    fn new(values: &[f32], dilation: usize) -> Self {
        // Any wider, the outer taps would read only zeros as well.
        let (len, dilation) = (values.len(), dilation.min(values.len()));
        let reach = TAPS / 2 * dilation;
        let mut padded = vec![0.0; len + 2 * reach];
        padded[reach..][..len].copy_from_slice(values);
        Self {
            padded,
            len,
            dilation,
        }
    }

    /// The steps at which no tap reads the padding, or all if there are none.
    fn inner_steps(&self) -> Range<usize> {
        match TAPS / 2 * self.dilation {
            reach if self.len > 2 * reach => reach..self.len - reach,
            _ => 0..self.len,
        }
    }

    /// A filter's responses from step `first` on.
    fn respond(&self, taps: &[f32; TAPS], first: usize, responses: &mut [f32]) {
        let len = responses.len();
        vectorized!({
            let under = |tap: usize| &self.padded[first + tap * self.dilation..][..len];
            let (a, b, c) = (under(0), under(1), under(2));
            let (d, e, f) = (under(3), under(4), under(5));
            let (g, h, i) = (under(6), under(7), under(8));
            let w = *taps;
            for t in 0..len {
                let sum = w[0] * a[t] + w[1] * b[t] + w[2] * c[t] + w[3] * d[t] + w[4] * e[t];
                responses[t] = sum + w[5] * f[t] + w[6] * g[t] + w[7] * h[t] + w[8] * i[t];
            }
        })
    }
}

fn shares_above(responses: &[f32], thresholds: &[f32; THRESHOLDS]) -> [f32; THRESHOLDS] {
    let counts = vectorized!({
        let ([a, b, c, d], mut counts) = (*thresholds, [0_u32; THRESHOLDS]);
        for &response in responses {
            counts[0] += u32::from(response > a);
            counts[1] += u32::from(response > b);
            counts[2] += u32::from(response > c);
            counts[3] += u32::from(response > d);
        }
        counts
    });
    counts.map(|count| count as f32 / responses.len().max(1) as f32)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_impulse_gives_the_taps_backwards_a_dilation_apart() {
        let (mut impulse, mut responses) = ([0.0; 17], [0.0; 17]);
        impulse[8] = 1.0;
        let taps = std::array::from_fn(|it| it as f32 + 1.0);
        let signal = Signal::new(&impulse, 2);
        signal.respond(&taps, 0, &mut responses);
        let expected = [9, 0, 8, 0, 7, 0, 6, 0, 5, 0, 4, 0, 3, 0, 2, 0, 1];
        assert_eq!(responses, expected.map(|it| it as f32));
        assert_eq!(signal.inner_steps(), 8..9);
        assert_eq!(Signal::new(&impulse, usize::MAX).inner_steps(), 0..17);
    }

    #[test]
    fn moving_means_have_zeros_beyond_the_ends() {
        assert_eq!(moving_means(&[3.0, 6.0, 9.0], 3), [3.0, 6.0, 5.0]);
        assert_eq!(moving_means(&[2.0, 4.0, 8.0], 2), [1.0, 3.0, 6.0]);
    }
}
