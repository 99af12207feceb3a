//! Ctrl-C and SIGTERM as a request to stop.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;
use std::{io, thread};

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

use super::Interrupted;

/// Wrappers such as `timeout` deliver one signal twice, so a second counts only after this long.
const GRACE: Duration = Duration::from_millis(500);

/// While it lives, a first signal is only noted. A later one ends the process at once.
#[derive(Default)]
pub(super) struct StopSignals {
    have_come: Arc<AtomicBool>,
    are_fatal: Arc<AtomicBool>,
}

impl StopSignals {
    pub fn catch() -> io::Result<Self> {
        let signals = Self::default();
        let (have_come, are_fatal) = (signals.have_come.clone(), signals.are_fatal.clone());
        for signal in [SIGINT, SIGTERM] {
            flag::register_conditional_shutdown(
                signal,
                Interrupted::STATUS.into(),
                are_fatal.clone(),
            )?;
            flag::register(signal, have_come.clone())?;
        }
        thread::spawn(move || {
            while !are_fatal.load(Relaxed) {
                let had_come = have_come.load(Relaxed);
                thread::sleep(GRACE);
                are_fatal.fetch_or(had_come, Relaxed);
            }
        });
        Ok(signals)
    }

    pub fn have_come(&self) -> bool {
        self.have_come.load(Relaxed)
    }
}

impl Drop for StopSignals {
    fn drop(&mut self) {
        self.are_fatal.store(true, Relaxed);
    }
}
