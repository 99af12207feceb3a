//! A progress bar on a terminal, and a line for each tenth of the run in a log.

use std::time::{Duration, Instant};

use indicatif::{HumanDuration, ProgressBar, ProgressStyle};
use wgpu_attn::Metrics;

use crate::cli::output::note;

/// Reading the loss makes a GPU wait, so it is done rarely.
const INTERVAL: Duration = Duration::from_millis(250);

pub(super) struct Progress {
    bar: ProgressBar,
    steps_per_epoch: usize,
    total_steps: usize,
    shown_at: Instant,
    tenths_logged: usize,
}

impl Progress {
    pub fn new(steps_per_epoch: usize, total_steps: usize) -> Self {
        let style = ProgressStyle::with_template("{msg}  {wide_bar:.cyan/blue}  {eta} left");
        let bar =
            ProgressBar::new(total_steps as u64).with_style(style.expect("the template is valid"));
        Self {
            bar,
            steps_per_epoch,
            total_steps,
            shown_at: Instant::now(),
            tenths_logged: 0,
        }
    }

    pub fn is_due(&self, step: usize) -> bool {
        match self.bar.is_hidden() {
            true => self.tenths(step) > self.tenths_logged,
            false => self.shown_at.elapsed() >= INTERVAL,
        }
    }

    /// `metrics` are those of the steps since the last call.
    pub fn show(&mut self, step: usize, metrics: Metrics) {
        let [epoch, epochs] =
            [step, self.total_steps].map(|steps| steps.div_ceil(self.steps_per_epoch));
        let message = format!("epoch {epoch}/{epochs}  loss {:.4}", metrics.loss);
        if self.bar.is_hidden() {
            let left = self
                .bar
                .elapsed()
                .mul_f64((self.total_steps - step) as f64 / step as f64);
            note!("{message}  {:#} left", HumanDuration(left));
        }
        self.bar.set_position(step as u64);
        self.bar.set_message(message);
        (self.shown_at, self.tenths_logged) = (Instant::now(), self.tenths(step));
    }

    fn tenths(&self, step: usize) -> usize {
        10 * step / self.total_steps
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
