//! Returns wgpu's errors to the caller, instead of leaving them to the device's handler.
//!
//! Native back ends judge a call at once. A browser does so later, and its error is then returned by
//! a later call, or at the latest by the next read.

use std::collections::VecDeque;
use std::pin::Pin;
use std::sync::{Arc, Mutex, PoisonError};
use std::task::{Context, Poll, Waker};

use super::Kernels;
use crate::{Error, Result};

/// Whether some calls succeeded. It is `Send` except in a browser.
trait Verdict: Future<Output = Result<()>> + wgpu::WasmNotSend {}
impl<T: Future<Output = Result<()>> + wgpu::WasmNotSend> Verdict for T {}

type Owed = VecDeque<Pin<Box<dyn Verdict>>>;

/// The verdicts that a browser still owes, oldest first. Clones share them.
#[derive(Clone, Default)]
pub(super) struct Guard(Arc<Mutex<Owed>>);

impl Guard {
    /// Runs wgpu calls. Beside their value, it gives the first error that is known so far.
    pub fn watch<T>(
        &self,
        device: &wgpu::Device,
        doing: &str,
        calls: impl FnOnce() -> T,
    ) -> (T, Result<()>) {
        use wgpu::ErrorFilter::{Internal, OutOfMemory, Validation};
        let mut scopes = [Validation, Internal, OutOfMemory].map(|it| device.push_error_scope(it));
        let value = calls();
        scopes.reverse();
        let (errors, doing) = (scopes.map(|scope| scope.pop()), doing.to_owned());
        let mut verdict = Box::pin(async move {
            for error in errors {
                if let Some(error) = error.await {
                    return Err(Error::Device(format!("{doing}: {error}")));
                }
            }
            Ok(())
        });
        let outcome = if_ready(&mut verdict).unwrap_or_else(|| self.defer(verdict));
        (value, outcome)
    }

    /// Waits for the verdicts on all calls so far.
    pub async fn settle(&self) -> Result<()> {
        let owed = std::mem::take(&mut *self.0.lock().unwrap_or_else(PoisonError::into_inner));
        for verdict in owed {
            verdict.await?;
        }
        Ok(())
    }

    /// Keeps a verdict for later, and collects those that have come meanwhile.
    fn defer(&self, verdict: Pin<Box<dyn Verdict>>) -> Result<()> {
        let mut owed = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        owed.push_back(verdict);
        while let Some(outcome) = owed.front_mut().and_then(if_ready) {
            owed.pop_front();
            outcome?;
        }
        Ok(())
    }
}

impl std::fmt::Debug for Guard {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_struct("Guard").finish_non_exhaustive()
    }
}

impl Kernels {
    /// Runs wgpu calls, and returns the error that would otherwise reach the device's handler.
    pub(crate) fn guarded<T>(&self, doing: &str, calls: impl FnOnce() -> T) -> Result<T> {
        let (value, outcome) = self.guard.watch(&self.device, doing, calls);
        outcome.map(|()| value)
    }
}

pub(super) fn if_ready<T>(answer: impl Future<Output = T>) -> Option<T> {
    match std::pin::pin!(answer).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(value) => Some(value),
        Poll::Pending => None,
    }
}
