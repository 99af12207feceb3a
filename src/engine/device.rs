//! Where a graph runs.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use crate::engine::gpu::{DeviceChoice, DeviceOptions, Gpu, Precision, candidates};
use crate::error::ensure;
use crate::kernels::{KernelOptions, Kernels, TileSize};
use crate::{Error, Profiler, Result};

/// A set of kernels, by what it needs of a GPU. A device uses the highest that it and the precision
/// allow; checks and benchmarks open each in turn.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Tier {
    /// f32 within WebGPU's default limits.
    Base,
    /// f32 with subgroup reductions, and the device's own limits.
    Subgroups,
    /// f16 on cooperative matrices.
    F16,
}

impl Tier {
    /// From the most portable to the fastest.
    pub const ALL: [Self; 3] = [Self::Base, Self::Subgroups, Self::F16];

    /// Opens a GPU with exactly this tier, or says why it does not have it.
    pub async fn open(self, choice: &DeviceChoice, kernels: KernelOptions) -> Result<Device> {
        self.open_with(choice, kernels, true).await
    }

    /// Like [`Self::open`], without the trial that f16 must pass. It is for seeing what a driver makes
    /// of the shaders, and its results cannot be trusted.
    pub async fn open_untried(
        self,
        choice: &DeviceChoice,
        kernels: KernelOptions,
    ) -> Result<Device> {
        self.open_with(choice, kernels, false).await
    }

    async fn open_with(
        self,
        choice: &DeviceChoice,
        kernels: KernelOptions,
        tries: bool,
    ) -> Result<Device> {
        let options = DeviceOptions {
            precision: if self == Self::F16 {
                Precision::F16
            } else {
                Precision::F32
            },
            portable: self == Self::Base,
            kernels,
        };
        let device = Device::open_with(choice, &options, tries).await?;
        match device.gpu() {
            Some(gpu) if self == Self::Base || gpu.kernels.uses_subgroups() => Ok(device),
            Some(_) => Err(Error::Unsupported(
                "the device has no subgroup operations".into(),
            )),
            None => Err((device.passed_over.first().cloned())
                .unwrap_or(Error::Unsupported("the CPU back end has no shaders".into()))),
        }
    }
}

impl fmt::Display for Tier {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(match self {
            Self::Base => "base",
            Self::Subgroups => "subgroups",
            Self::F16 => "f16",
        })
    }
}

/// A GPU or the CPU. Clones share it, with its compiled kernels.
#[derive(Debug, Clone)]
pub struct Device {
    gpu: Option<Gpu>,
    pub(crate) profiler: Option<Profiler>,
    /// Once it is set, the sessions that were made on this device give up their forwards and backwards.
    pub(crate) interrupt: Arc<AtomicBool>,
    passed_over: Vec<Error>,
}

impl Device {
    fn new(gpu: Option<Gpu>) -> Self {
        Self {
            gpu,
            profiler: None,
            interrupt: Arc::default(),
            passed_over: Vec::new(),
        }
    }

    /// The CPU back end. It runs on rayon's current thread pool.
    pub fn cpu() -> Self {
        Self::new(None)
    }

    /// The best hardware GPU, or else the CPU.
    pub async fn auto() -> Result<Self> {
        Self::open(&DeviceChoice::Auto, &DeviceOptions::default()).await
    }

    /// Opens a device of your choice.
    pub async fn open(choice: &DeviceChoice, options: &DeviceOptions) -> Result<Self> {
        Self::open_with(choice, options, true).await
    }

    async fn open_with(
        choice: &DeviceChoice,
        options: &DeviceOptions,
        tries: bool,
    ) -> Result<Self> {
        let mut device = Self::cpu();
        let wants_f16 = options.precision == Precision::F16;
        for adapter in candidates(choice).await? {
            match Gpu::open(&adapter, options).await {
                Ok(mut gpu) => {
                    gpu.kernels = match wants_f16 {
                        true if tries => gpu.kernels.into_f16(&adapter, &gpu.queue).await?,
                        true => gpu.kernels.into_untried_f16(&adapter)?,
                        false => gpu.kernels,
                    };
                    device.gpu = Some(gpu);
                    return Ok(device);
                }
                Err(failure) if *choice == DeviceChoice::Auto => device.passed_over.push(failure),
                Err(failure) => return Err(failure),
            }
        }
        match (wants_f16, device.passed_over.first()) {
            (true, Some(failure)) => Err(failure.clone()),
            (true, None) => Err(Error::no_f16("it needs a GPU with tensor cores")),
            (false, _) => Ok(device),
        }
    }

    /// Why [`DeviceChoice::Auto`] took none of the GPUs that are better than this device.
    pub fn passed_over(&self) -> &[Error] {
        &self.passed_over
    }

    /// Runs graphs on a [`wgpu::Device`] that you already have. Sessions submit to `queue`.
    pub fn from_kernels(kernels: Kernels, queue: &wgpu::Queue) -> Self {
        let gpu = Some(Gpu::borrowed(kernels, queue.clone()));
        Self::new(gpu)
    }

    /// The adapter that the shaders run on, or none for the CPU back end.
    pub fn adapter(&self) -> Option<wgpu::AdapterInfo> {
        self.gpu().map(|gpu| gpu.kernels.device.adapter_info())
    }

    /// Frees a GPU's buffers now, where a browser would wait until it collects garbage. Its clones and
    /// their sessions fail from then on.
    pub fn destroy(&self) {
        (self.gpu.iter()).for_each(|gpu| gpu.kernels.device.destroy());
    }

    /// The precision in use.
    pub fn precision(&self) -> Precision {
        match self.gpu().is_some_and(|gpu| gpu.kernels.uses_f16()) {
            true => Precision::F16,
            false => Precision::F32,
        }
    }

    pub(crate) fn gpu(&self) -> Option<&Gpu> {
        self.gpu.as_ref()
    }

    /// The same device, whose sessions report to a new profiler.
    #[cfg(not(target_family = "wasm"))]
    pub fn profiled(&self) -> (Self, Profiler) {
        let (mut device, profiler) = (self.clone(), Profiler::default());
        device.profiler = Some(profiler.clone());
        (device, profiler)
    }

    /// The same device, whose sessions time the tiles of their products once they have run for ten
    /// seconds, in a twentieth of the time from then on. The winners are kept in `folder`, and used
    /// at once by later runs on this adapter and driver. Tiles give the same bits, so only the speed
    /// depends on the folder, which need not exist or be writable.
    #[cfg(not(target_family = "wasm"))]
    pub fn tuned(&self, folder: &std::path::Path) -> Self {
        let mut device = self.clone();
        device.gpu.iter_mut().for_each(|gpu| gpu.tune(folder));
        device
    }

    /// The same device with another [`KernelOptions::tile`].
    pub fn with_tile(&self, tile: Option<TileSize>) -> Self {
        let mut device = self.clone();
        (device.gpu.iter_mut()).for_each(|gpu| gpu.kernels.options.tile = tile);
        device
    }

    pub(crate) fn longest_tensor(&self) -> usize {
        self.gpu()
            .map_or(1 << 30, |gpu| gpu.kernels.longest_binding())
    }

    /// Refuses a tensor of `len` elements that the device cannot hold.
    pub(crate) fn check_fits(&self, len: usize, name: impl Fn() -> String) -> Result<()> {
        let mebibytes = |len: usize| (len as f64 / f64::from(1 << 18) * 1e3).ceil() / 1e3;
        ensure!(
            len <= self.longest_tensor(),
            "{} needs {} MiB, and this device's limit for one tensor is {} MiB; use a smaller \
             batch, length or width",
            name(),
            mebibytes(len),
            mebibytes(self.longest_tensor())
        );
        Ok(())
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.adapter() {
            None => write!(f, "CPU ({} threads)", rayon::current_num_threads()),
            Some(info) => {
                // Browsers usually keep the name to themselves.
                let name = Some(info.name).filter(|name| !name.is_empty());
                let name = name.as_deref().unwrap_or("An unnamed adapter");
                match info.device_type {
                    wgpu::DeviceType::Cpu => write!(f, "{name} ({}, software)", info.backend),
                    _ => write!(f, "{name} ({})", info.backend),
                }
            }
        }
    }
}
