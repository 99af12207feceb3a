//! How a job tells its caller what it is doing.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

#[cfg(not(target_family = "wasm"))]
use crate::classifier::hub::Download;
use crate::classifier::train::Run;

/// Hears about a [`Job`](super::Job), and may stop it. `()` hears nothing.
pub trait Observer {
    /// A line for the user, such as how a file was read. It may quote the file, and names settings as
    /// an [`Error`](crate::Error) does.
    fn note(&mut self, _note: &str) {}

    /// A pretrained model is being downloaded.
    #[cfg(not(target_family = "wasm"))]
    fn download(&mut self, _model: &Path, _download: Download) {}

    /// Before the first step, and after each.
    fn progress(&mut self, _run: &Run) {}

    /// It is asked after each step.
    fn should_stop(&mut self) -> bool {
        false
    }

    /// A flag for another thread or a signal handler to set, and never to clear. The job then stops without
    /// waiting for the end of a step or of an evaluation, and so does its [predictor](super::Outcome::predictor).
    fn interrupt(&self) -> Arc<AtomicBool> {
        Arc::default()
    }

    /// The model is whole in this folder.
    fn saved(&mut self, _folder: &Path) {}
}

impl Observer for () {}

macro_rules! note {
    ($observer:expr, $($text:tt)*) => {
        $observer.note(&format!($($text)*))
    };
}
pub(super) use note;
