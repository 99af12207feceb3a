//! Standardised series, and the stretches that they are cut into.

use std::ops::Range;

/// One example.
#[derive(Clone, Copy)]
pub(super) struct Series<'a> {
    /// `[steps, width]`
    pub values: &'a [f32],
    pub width: usize,
}

impl<'a> Series<'a> {
    pub fn len(self) -> usize {
        self.values.len() / self.width
    }

    pub fn steps(self) -> impl Iterator<Item = &'a [f32]> {
        self.values.chunks_exact(self.width)
    }

    /// Its steps in at most this many parts, which differ by one step at most.
    pub fn stretches(self, most: usize) -> Vec<Range<usize>> {
        let (len, count) = (self.len() as u64, self.len().min(most) as u64);
        let start = |index: u64| (index * len / count) as usize;
        (0..count).map(|it| start(it)..start(it + 1)).collect()
    }

    /// Each feature's mean over a stretch.
    pub fn means(self, stretch: Range<usize>) -> impl Iterator<Item = f32> {
        let (mut sums, count) = (vec![0.0; self.width], stretch.len() as f64);
        for step in self.steps().skip(stretch.start).take(stretch.len()) {
            for (sum, value) in sums.iter_mut().zip(step) {
                *sum += f64::from(*value);
            }
        }
        sums.into_iter().map(move |sum| (sum / count) as f32)
    }
}
