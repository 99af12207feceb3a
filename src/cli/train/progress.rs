//! Watches a run: a progress bar on a terminal, a line for each tenth of it in a log, and signals.

use std::io::{self, IsTerminal};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use indicatif::{HumanDuration, ProgressBar, ProgressStyle};
use wgpu_attn::fit::Observer;
use wgpu_attn::train::{Run, Trainer};

use super::signals::StopSignals;
use crate::cli::notes::Notes;
use crate::cli::output::note;
use crate::cli::{report, scores};

pub struct Watcher {
    progress: Option<Progress>,
    shows_progress: bool,
    signals: StopSignals,
    stage: Stage,
}

/// How far a job has come.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Stage {
    Starting,
    Training,
    Saved,
}

impl Watcher {
    pub fn new() -> io::Result<Self> {
        Ok(Self {
            progress: None,
            shows_progress: true,
            signals: StopSignals::catch()?,
            stage: Stage::Starting,
        })
    }

    /// For several runs that save nothing: a log gets no line of them, and a signal ends the process.
    pub fn bar_only() -> Self {
        Self {
            progress: None,
            shows_progress: io::stderr().is_terminal(),
            signals: StopSignals::default(),
            stage: Stage::Starting,
        }
    }

    /// Clears the bar, and leaves signals to end the process.
    pub(super) fn finish(self) -> Stage {
        self.stage
    }
}

impl Observer for Watcher {
    fn note(&mut self, note: &str) {
        // The next step, if there is one, draws a new bar below the note.
        self.progress = None;
        Notes::default().note(note);
    }

    fn progress(&mut self, run: &Run) {
        self.stage = Stage::Training;
        match &mut self.progress {
            _ if !self.shows_progress => {}
            Some(progress) => progress.show(run),
            None => self.progress = Some(Progress::new(run.trainer())),
        }
    }

    fn interrupt(&self) -> Arc<AtomicBool> {
        self.signals.have_come.clone()
    }

    fn saved(&mut self, folder: &Path) {
        self.stage = Stage::Saved;
        report::remove_from(folder);
        note!("Saved the model in {}", folder.display());
    }
}

struct Progress {
    bar: ProgressBar,
    /// The steps that were done before this bar.
    first_step: usize,
    /// The epoch and the number of measurements that the bar's message is of.
    shown: (usize, usize),
}

impl Progress {
    fn new(trainer: &Trainer) -> Self {
        let style = ProgressStyle::with_template("{msg}  {wide_bar:.cyan/blue}  {eta} left");
        let first_step = trainer.steps_done();
        let bar = ProgressBar::new(trainer.total_steps() as u64)
            .with_style(style.expect("the template is valid"))
            .with_position(first_step as u64);
        bar.reset_eta();
        Self {
            bar,
            first_step,
            shown: (0, 0),
        }
    }

    /// Call it after each step.
    fn show(&mut self, run: &Run) {
        let (step, total) = (run.trainer().steps_done(), run.trainer().total_steps());
        if self.bar.is_hidden() {
            if 10 * step / total > 10 * (step - 1) / total {
                let left = (total - step) as f64 / (step - self.first_step) as f64;
                note!(
                    "{}  {:#} left",
                    message(run),
                    HumanDuration(self.bar.elapsed().mul_f64(left))
                );
            }
            return;
        }
        let measurements = run.history().training.len() + run.history().validation.len();
        let state = (step.div_ceil(run.trainer().steps_per_epoch()), measurements);
        if std::mem::replace(&mut self.shown, state) != state {
            self.bar.set_message(message(run));
        }
        self.bar.set_position(step as u64);
    }
}

fn message(run: &Run) -> String {
    let (trainer, history) = (run.trainer(), run.history());
    let [epoch, epochs] = [trainer.steps_done(), trainer.total_steps()]
        .map(|steps| steps.div_ceil(trainer.steps_per_epoch()));
    let mut parts = vec![format!("epoch {epoch}/{epochs}")];
    parts.extend(
        history
            .training
            .last()
            .map(|it| format!("loss {:.4}", it.loss)),
    );
    // In whole per cent, which any number of rows supports.
    parts.extend(
        run.headline()
            .map(|it| format!("validation {} {}", it.title, scores::value(&it, 0))),
    );
    parts.join("  ")
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
