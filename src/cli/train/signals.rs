//! Ctrl-C, SIGTERM and a hang-up as a request to stop.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;
use std::{io, thread};

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

use super::Interrupted;

/// Wrappers such as `timeout` deliver one signal twice, so a second counts only after this long.
const GRACE: Duration = Duration::from_millis(500);

/// While it lives, a first signal is only noted. A later Ctrl-C or SIGTERM ends the process at once.
#[derive(Default)]
pub struct StopSignals {
    pub have_come: Arc<AtomicBool>,
    are_fatal: Arc<AtomicBool>,
    is_dropped: Arc<AtomicBool>,
}

impl StopSignals {
    pub fn catch() -> io::Result<Self> {
        let signals = Self::default();
        for signal in [SIGINT, SIGTERM] {
            signals.note_until(&signals.are_fatal, signal)?;
        }
        #[cfg(unix)]
        {
            // The shell and the terminal each send a hang-up, so a second shows no impatience.
            if !is_ignored(libc::SIGHUP) {
                signals.note_until(&signals.is_dropped, libc::SIGHUP)?;
            }
            // A checkpoint past `ulimit -f` then fails to be written, as on a full disk.
            flag::register(libc::SIGXFSZ, Arc::default())?;
        }
        let (have_come, are_fatal) = (signals.have_come.clone(), signals.are_fatal.clone());
        thread::spawn(move || {
            while !are_fatal.load(Relaxed) {
                let had_come = have_come.load(Relaxed);
                thread::sleep(GRACE);
                are_fatal.fetch_or(had_come, Relaxed);
            }
        });
        Ok(signals)
    }

    fn note_until(&self, is_fatal: &Arc<AtomicBool>, signal: i32) -> io::Result<()> {
        flag::register_conditional_shutdown(signal, Interrupted::STATUS.into(), is_fatal.clone())?;
        flag::register(signal, self.have_come.clone()).map(drop)
    }
}

impl Drop for StopSignals {
    fn drop(&mut self) {
        self.are_fatal.store(true, Relaxed);
        self.is_dropped.store(true, Relaxed);
    }
}

/// As `nohup` arranges for a run that should outlive its terminal.
#[cfg(unix)]
fn is_ignored(signal: i32) -> bool {
    // SAFETY: zeros are a valid `sigaction`, and without a new action the call only fills in the old one.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}
