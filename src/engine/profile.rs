//! Where the time of a device's sessions goes.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

/// Watches the sessions of a [profiled](crate::Device::profiled) device. A browser has none.
#[derive(Debug, Clone, Default)]
pub struct Profiler(Arc<Mutex<Profile>>);

/// What a [`Profiler`] has seen. A GPU's work counts once it is submitted, so
/// [finish](crate::Session::finish) a session first.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct Profile {
    /// By a kernel's name and the shapes of its op's inputs: its calls, and their time on the device.
    pub kernels: BTreeMap<(&'static str, String), (u64, Duration)>,
    /// Whether the GPU has no timestamps, so that each dispatch was submitted alone and timed by the
    /// host. The times then include a submit's latency.
    pub is_timed_by_host: bool,
    /// The dispatches. On the CPU there are none.
    pub dispatches: u64,
    /// How long the host waited for a GPU, or ran the CPU's kernels.
    pub waiting: Duration,
    times_kernels: bool,
}

impl Profiler {
    /// Starts a new profile, and returns the last. To be timed, each kernel gets a dispatch of its
    /// own, which slows a GPU's steps down. So dispatches and the host's share are best measured without.
    pub fn restart(&self, times_kernels: bool) -> Profile {
        let new = Profile {
            times_kernels,
            ..Profile::default()
        };
        self.update(|profile| std::mem::replace(profile, new))
    }

    /// Counts the time until the result is dropped as waiting.
    pub(crate) fn waiting(&self) -> impl Drop + use<> {
        Waiting(self.clone(), Instant::now())
    }

    pub(crate) fn update<T>(&self, change: impl FnOnce(&mut Profile) -> T) -> T {
        change(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

/// One session's link to a [`Profiler`].
pub(crate) struct Probe {
    pub profiler: Profiler,
    /// For each op, those of its inputs.
    shapes: Vec<String>,
}

impl Probe {
    pub fn new(profiler: &Profiler, shapes: Vec<String>) -> Self {
        let profiler = profiler.clone();
        Self { profiler, shapes }
    }

    pub fn times_kernels(&self) -> bool {
        self.profiler.update(|profile| profile.times_kernels)
    }

    /// Counts one call of a kernel, by the op with this number.
    pub fn count(&self, kernel: &'static str, op: usize, time: Duration) {
        self.profiler.update(|profile| {
            let key = (kernel, self.shapes[op].clone());
            let (calls, total) = profile.kernels.entry(key).or_default();
            (*calls, *total) = (*calls + 1, *total + time);
        });
    }
}

struct Waiting(Profiler, Instant);

impl Drop for Waiting {
    fn drop(&mut self) {
        (self.0).update(|profile| profile.waiting += self.1.elapsed());
    }
}
