//! Finding adapters, and opening one.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, OnceLock};

use crate::kernels::{Fragment, Kernels, lost};
use crate::{DeviceChoice, DeviceOptions, Error, Precision, Result};

/// What an adapter is and what it offers.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct AdapterReport {
    /// Its name, kind, back end and driver.
    pub info: wgpu::AdapterInfo,
    /// Whether it has subgroup operations.
    pub subgroups: bool,
    /// Whether it has the cooperative matrices that [`Precision::F16`] needs.
    pub tensor_cores: bool,
    /// The largest tensor that it takes, in bytes.
    pub largest_binding: u64,
}

/// The machine's adapters, best first. [`DeviceChoice::Auto`] takes the first unless it is software.
pub async fn adapters() -> Vec<AdapterReport> {
    let report = |adapter: wgpu::Adapter| AdapterReport {
        info: adapter.get_info(),
        subgroups: adapter.features().contains(wgpu::Features::SUBGROUP),
        tensor_cores: adapter.features().contains(Kernels::F16_FEATURES)
            && Fragment::of(&adapter).is_some(),
        largest_binding: adapter.limits().max_storage_buffer_binding_size,
    };
    ranked().await.into_iter().map(report).collect()
}

async fn ranked() -> Vec<wgpu::Adapter> {
    use wgpu::DeviceType::{Cpu, DiscreteGpu, IntegratedGpu, Other, VirtualGpu};
    let descriptor = wgpu::InstanceDescriptor {
        // Debug builds of a caller would otherwise validate and label every call.
        flags: wgpu::InstanceFlags::empty(),
        ..wgpu::InstanceDescriptor::new_without_display_handle()
    };
    let instance = wgpu::Instance::new(descriptor.with_env());
    let mut adapters = match cfg!(target_family = "wasm") {
        // A browser offers one, which on a laptop is the slower unless it is asked otherwise.
        true => {
            let options = wgpu::RequestAdapterOptions {
                power_preference: wgpu::PowerPreference::HighPerformance,
                ..Default::default()
            };
            Vec::from_iter(instance.request_adapter(&options).await)
        }
        false => instance.enumerate_adapters(wgpu::Backends::all()).await,
    };
    adapters.sort_by_key(|adapter| {
        let info = adapter.get_info();
        let kinds = [DiscreteGpu, IntegratedGpu, VirtualGpu, Other, Cpu];
        let kind = kinds.iter().position(|kind| *kind == info.device_type);
        // A card that has both back ends offers more on Vulkan.
        (kind, info.backend == wgpu::Backend::Dx12)
    });
    adapters
}

/// The adapters that suit a choice, best first. There are none for the CPU back end.
pub(crate) async fn candidates(choice: &DeviceChoice) -> Result<Vec<wgpu::Adapter>> {
    if *choice == DeviceChoice::Cpu {
        return Ok(Vec::new());
    }
    let adapters = ranked().await;
    let suits = |adapter: &&wgpu::Adapter| {
        let info = adapter.get_info();
        match choice {
            DeviceChoice::Auto => info.device_type != wgpu::DeviceType::Cpu,
            DeviceChoice::Named(name) => {
                let full = format!("{} {}", info.name, info.backend);
                full.to_lowercase().contains(&name.to_lowercase())
            }
            _ => true,
        }
    };
    match (adapters.iter().find(suits), choice) {
        (None, DeviceChoice::Named(name)) => {
            let names: Vec<_> = adapters.iter().map(|it| it.get_info().name).collect();
            Err(Error::Device(format!(
                "no adapter's name contains {name:?}; the adapters are {names:?}, and `auto`, `gpu` and `cpu` work too"
            )))
        }
        (None, DeviceChoice::Gpu) => Err(Error::Device(
            "no GPU adapter was found; install a Vulkan, Metal or DX12 driver, or use the device `cpu`".into(),
        )),
        _ => Ok(adapters.iter().filter(suits).cloned().collect()),
    }
}

/// An open device.
#[derive(Debug, Clone)]
pub(crate) struct Gpu {
    pub kernels: Kernels,
    pub queue: wgpu::Queue,
    #[cfg(not(target_family = "wasm"))]
    pub(super) tuner: Option<Arc<super::tuner::Tuner>>,
    /// Why it was lost, if it was.
    loss: Arc<OnceLock<String>>,
}

impl Gpu {
    /// For a device whose owner has its own callback for its loss. Reads still fail after one.
    pub fn borrowed(kernels: Kernels, queue: wgpu::Queue) -> Self {
        let loss = Arc::default();
        Self {
            kernels,
            queue,
            #[cfg(not(target_family = "wasm"))]
            tuner: None,
            loss,
        }
    }

    /// With the features that the precision needs, but still in f32.
    pub async fn open(adapter: &wgpu::Adapter, options: &DeviceOptions) -> Result<Self> {
        let wants_f16 = options.precision == Precision::F16;
        let mut descriptor = wgpu::DeviceDescriptor {
            label: Some("wgpu-attn"),
            memory_hints: wgpu::MemoryHints::MemoryUsage,
            ..Default::default()
        };
        if !options.portable {
            // Timestamps cost nothing until a profiler asks for them.
            let wanted = wgpu::Features::SUBGROUP | wgpu::Features::TIMESTAMP_QUERY;
            descriptor.required_features = adapter.features() & wanted;
            descriptor.required_limits = adapter.limits();
        }
        if wants_f16 && !options.portable {
            descriptor.required_features |= adapter.features() & Kernels::F16_FEATURES;
            // SAFETY: the only experimental feature is cooperative matrices. They are used in shapes
            // that the adapter lists, on workgroup memory within bounds.
            descriptor.experimental_features = unsafe { wgpu::ExperimentalFeatures::enabled() };
        }
        let refusal = |cause: &dyn std::fmt::Display| {
            Error::Device(format!(
                "{} cannot be opened: {cause}",
                adapter.get_info().name
            ))
        };
        // wgpu panics if a driver refuses a feature that it has listed.
        let request = catch_unwind(AssertUnwindSafe(|| adapter.request_device(&descriptor)))
            .map_err(|_| refusal(&"its driver refuses a feature that it lists"))?;
        let (device, queue) = request.await.map_err(|error| refusal(&error))?;

        let gpu = Self::borrowed(Kernels::with_options(&device, options.kernels)?, queue);
        let (on_loss, on_error) = (gpu.loss.clone(), gpu.loss.clone());
        device.set_device_lost_callback(move |reason, message| {
            on_loss.get_or_init(|| format!("{reason:?} {message}"));
        });
        device.on_uncaptured_error(Arc::new(move |error| {
            on_error.get_or_init(|| error.to_string());
        }));
        Ok(gpu)
    }

    pub fn check_alive(&self) -> Result<()> {
        self.loss.get().map_or(Ok(()), |cause| Err(lost(cause)))
    }
}
