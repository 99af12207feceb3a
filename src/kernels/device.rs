//! What the kernels know of their device.

use super::compiler::{Pipelines, layout, storage};
use super::feed::PARAMS_WINDOW;
use super::guard::Guard;
use super::region::Region;
use super::tile::{Fragment, TileSize};
use super::tuning::Tuning;
use crate::Result;

// PCI vendor ids.
const AMD: u32 = 0x1002;
const NVIDIA: u32 = 0x10de;

/// How kernels are built and their work is cut up. The defaults suit the device.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub struct KernelOptions {
    /// Keeps wgpu's index clamps, loop bounds and zeroed workgroup memory. The host validates every
    /// size, so they only cost time. The shaders of your own ops always keep them.
    pub runtime_checks: bool,
    /// Uses tiles of one size everywhere, instead of choosing by the size of the work.
    pub tile: Option<TileSize>,
    /// The most floating-point operations in one submit, which keeps it clear of the driver's
    /// watchdog.
    pub flops_per_submit: Option<u64>,
}

/// The kernels for one [`wgpu::Device`]. It compiles each variant at its first use, and keeps it.
/// Clones share what is compiled.
#[derive(Debug, Clone)]
pub struct Kernels {
    pub(crate) device: wgpu::Device,
    pub(crate) limits: wgpu::Limits,
    pub(crate) options: KernelOptions,
    pub(crate) flops_per_submit: u64,
    subgroups: bool,
    /// Whether a thread may take up to 255 registers. Elsewhere it has 128.
    pub(crate) has_many_registers: bool,
    /// Set when tile products run on cooperative matrices, in f16.
    pub(crate) fragment: Option<Fragment>,
    pub(super) loop_limit: usize,
    pub(super) params_layout: wgpu::BindGroupLayout,
    pub(super) table_layout: wgpu::BindGroupLayout,
    pub(super) guard: Guard,
    pub(super) pipelines: Pipelines,
    pub(crate) tuning: Tuning,
}

impl Kernels {
    /// Kernels in f32. They need no feature, and no limit above WebGPU's defaults.
    pub fn new(device: &wgpu::Device) -> Result<Self> {
        Self::with_options(device, KernelOptions::default())
    }

    /// Like [`Self::new`], for tests and tuning.
    pub fn with_options(device: &wgpu::Device, options: KernelOptions) -> Result<Self> {
        let info = device.adapter_info();
        let params = wgpu::BindingType::Buffer {
            ty: wgpu::BufferBindingType::Uniform,
            has_dynamic_offset: true,
            min_binding_size: wgpu::BufferSize::new(4 * PARAMS_WINDOW as u64),
        };
        // About a tenth of a second on a slow device of each kind.
        let flops_per_submit = options.flops_per_submit.unwrap_or(match info.device_type {
            wgpu::DeviceType::DiscreteGpu => 80_000_000_000,
            _ if info.name.starts_with("Apple M") => 40_000_000_000,
            // It has no watchdog, and this much keeps a layer's products whole, as on a GPU.
            wgpu::DeviceType::Cpu => 4_000_000_000,
            _ => 8_000_000_000,
        });
        // Browsers refuse a barrier that depends on the subgroup size.
        let subgroups = device.features().contains(wgpu::Features::SUBGROUP)
            && info.backend != wgpu::Backend::BrowserWebGpu;
        let guard = Guard::default();
        let (kernels, outcome) = guard.watch(device, "setting up the kernels", || Self {
            device: device.clone(),
            limits: device.limits(),
            options,
            flops_per_submit,
            subgroups,
            has_many_registers: match info.device_type {
                // Software has no preference, so the tests get each kind of tile on some tier.
                wgpu::DeviceType::Cpu => subgroups,
                _ => [AMD, NVIDIA].contains(&info.vendor),
            },
            fragment: None,
            loop_limit: loop_limit(&info),
            params_layout: layout(device, [params]),
            table_layout: layout(device, [storage(false)]),
            guard: guard.clone(),
            pipelines: Pipelines::default(),
            tuning: Tuning::default(),
        });
        outcome.map(|()| kernels)
    }

    /// Whether reductions use subgroup operations.
    pub fn uses_subgroups(&self) -> bool {
        self.subgroups
    }

    /// The most elements that one binding can hold.
    pub(crate) fn longest_binding(&self) -> usize {
        let limits = &self.limits;
        let bytes = (limits.max_storage_buffer_binding_size).min(limits.max_buffer_size);
        // Shaders index with u32, and wgpu clamps indices by a size in bytes that is one too.
        (bytes.min(u32::MAX.into()) / 4) as usize
    }

    /// A binding starts on a multiple of this many elements, and so does its twin in f16.
    pub(crate) fn binding_alignment(&self) -> usize {
        let smallest_element = if self.uses_f16() { 2 } else { 4 };
        self.limits.min_storage_buffer_offset_alignment as usize / smallest_element
    }

    /// A new buffer of zeros.
    pub(crate) fn allocate(&self, len: usize) -> Result<Region> {
        use wgpu::BufferUsages as Usage;
        let len = len.max(1).next_multiple_of(4);
        let descriptor = wgpu::BufferDescriptor {
            label: None,
            size: 4 * len as u64,
            usage: Usage::STORAGE | Usage::COPY_SRC | Usage::COPY_DST,
            mapped_at_creation: false,
        };
        let purpose = format!("allocating {} bytes", descriptor.size);
        Ok(Region {
            buffer: self.guarded(&purpose, || self.device.create_buffer(&descriptor))?,
            start: 0,
            len,
            element: "f32",
            twin: None,
        })
    }
}

/// Older versions of Mesa's software driver silently end a shader's loops after 65,535 turns in all.
fn loop_limit(info: &wgpu::AdapterInfo) -> usize {
    let version = info.driver_info.trim_start_matches("Mesa ");
    let major = version.split('.').next().and_then(|text| text.parse().ok());
    match info.driver == "llvmpipe" && major < Some(26u32) {
        true => 65_000,
        false => usize::MAX,
    }
}
