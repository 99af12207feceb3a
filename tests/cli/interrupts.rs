//! A job's interrupt, which is what a signal sets, at any moment of its work.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use wgpu_attn::files::DataFile;
use wgpu_attn::fit::{Destination, Earlier, Job, Observer, Outcome, Settings};
use wgpu_attn::model::Model;
use wgpu_attn::train::Run;
use wgpu_attn::{Device, Error, FutureExt};

use super::*;

#[derive(Default)]
struct Interrupter {
    flag: Arc<AtomicBool>,
    /// It interrupts this long after training has begun,
    delay: Option<Duration>,
    /// or else at a note that starts with this.
    note: Option<&'static str>,
}

impl Observer for Interrupter {
    fn progress(&mut self, _: &Run) {
        if let Some(delay) = self.delay.take() {
            let flag = self.flag.clone();
            thread::spawn(move || {
                thread::sleep(delay);
                flag.store(true, Relaxed);
            });
        }
    }

    fn note(&mut self, note: &str) {
        let is_due = self.note.is_some_and(|it| note.starts_with(it));
        self.flag.fetch_or(is_due, Relaxed);
    }

    fn interrupt(&self) -> Arc<AtomicBool> {
        self.flag.clone()
    }
}

/// Starts or resumes a run with dropout, whose steps have several parts and whose validations are long.
fn fit(
    folder: &Path,
    from: Option<&str>,
    every: Option<usize>,
    mut observer: Interrupter,
) -> Result<Outcome, Error> {
    let settings = Settings {
        from: from.map(in_project),
        dropout: Some(0.1),
        epochs: Some(8),
        validation: Some(0.7),
        checkpoint_every: every,
        ..Settings::on(DataFile::at(in_project("examples/tickets.csv")))
    };
    let earlier = Earlier {
        resume: true,
        overwrite: true,
    };
    let destination = Destination::claim(folder, earlier)?;
    let mut job = Job::new(settings, Some(&destination), &mut ())?;
    job.recipe.largest_activation = 1 << 13;
    job.fit(&Device::cpu(), &mut observer).block_on()
}

#[test]
fn a_run_that_is_interrupted_again_and_again_ends_as_if_unbroken() {
    for from in [None, Some("tests/fixtures/pretrained/bert")] {
        let (desk, start) = (Desk::new(), Instant::now());
        let whole = fit(&desk.path("whole"), from, None, Interrupter::default()).unwrap();
        let (duration, mut stops) = (start.elapsed(), 0);
        while !desk.path("broken/config.json").exists() {
            let observer = Interrupter {
                delay: Some(duration * stops / 1000),
                ..Interrupter::default()
            };
            match fit(&desk.path("broken"), from, None, observer) {
                Err(Error::Stopped { .. }) => stops += 1,
                outcome => assert_eq!(
                    outcome.unwrap().history.validation,
                    whole.history.validation
                ),
            }
        }
        assert!(stops > 0);
        assert!(desk.weights("broken") == desk.weights("whole"));
        assert_eq!(desk.config("broken"), desk.config("whole"));
    }
}

#[test]
fn calibration_is_given_up_only_if_a_checkpoint_has_the_last_step() {
    let desk = Desk::new();
    let whole = fit(&desk.path("whole"), None, None, Interrupter::default()).unwrap();
    for (folder, every, left) in [
        ("kept", Some(16), "wgpu-attn.checkpoint"),
        ("saved", None, "config.json"),
    ] {
        let observer = Interrupter {
            note: Some("Trained 16 steps"),
            ..Interrupter::default()
        };
        let outcome = fit(&desk.path(folder), None, every, observer);
        assert!(matches!(outcome, Err(Error::Stopped { step: 16 })));
        assert_eq!(desk.files_in(folder)[0], left);
    }
    fit(&desk.path("kept"), None, None, Interrupter::default()).unwrap();
    for folder in ["kept", "saved"] {
        assert!(Model::load(&desk.path(folder)).unwrap() == whole.model);
    }
}
