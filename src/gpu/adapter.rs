//! Finding adapters, and opening one.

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
    let mut adapters = instance.enumerate_adapters(wgpu::Backends::all()).await;
    adapters.sort_by_key(|adapter| {
        let info = adapter.get_info();
        let kinds = [DiscreteGpu, IntegratedGpu, VirtualGpu, Other, Cpu];
        let kind = kinds.iter().position(|kind| *kind == info.device_type);
        // A card that has both back ends offers more on Vulkan.
        (kind, info.backend == wgpu::Backend::Dx12)
    });
    adapters
}

/// The adapter for a choice, or none for the CPU back end.
pub(crate) async fn choose(choice: &DeviceChoice) -> Result<Option<wgpu::Adapter>> {
    if *choice == DeviceChoice::Cpu {
        return Ok(None);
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
        (found, _) => Ok(found.cloned()),
    }
}

/// An open device.
#[derive(Debug, Clone)]
pub(crate) struct Gpu {
    pub kernels: Kernels,
    pub queue: wgpu::Queue,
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
            loss,
        }
    }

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
            // that the adapter lists, on workgroup memory within bounds, after a trial of the results.
            descriptor.experimental_features = unsafe { wgpu::ExperimentalFeatures::enabled() };
        }
        let (device, queue) = adapter.request_device(&descriptor).await.map_err(|error| {
            Error::Device(format!(
                "{} cannot be opened: {error}",
                adapter.get_info().name
            ))
        })?;

        let mut gpu = Self::borrowed(Kernels::with_options(&device, options.kernels)?, queue);
        let (on_loss, on_error) = (gpu.loss.clone(), gpu.loss.clone());
        device.set_device_lost_callback(move |reason, message| {
            on_loss.get_or_init(|| format!("{reason:?} {message}"));
        });
        device.on_uncaptured_error(Arc::new(move |error| {
            on_error.get_or_init(|| error.to_string());
        }));
        if wants_f16 {
            gpu.kernels = gpu.kernels.into_f16(adapter, &gpu.queue).await?;
        }
        Ok(gpu)
    }

    pub fn check_alive(&self) -> Result<()> {
        self.loss.get().map_or(Ok(()), |cause| Err(lost(cause)))
    }
}
