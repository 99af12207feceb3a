//! Turns shaders into pipelines for one device, once each.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use super::commands::PARAMS_WINDOW;
use super::guard::{Guard, if_ready};
use super::shader::{Binding, Region, Shader};
use super::tile::{Fragment, TileSize};
use crate::{Error, Result};

/// How kernels are built and their work is cut up. The defaults suit the device.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub struct KernelOptions {
    /// Keeps wgpu's index clamps, loop bounds and zeroed workgroup memory. The host validates every
    /// size, so they only cost time.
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
    /// Set when tile products run on cooperative matrices, in f16.
    pub(crate) fragment: Option<Fragment>,
    pub(super) loop_limit: usize,
    pub(super) params_layout: wgpu::BindGroupLayout,
    pub(super) table_layout: wgpu::BindGroupLayout,
    pub(super) guard: Guard,
    pipelines: Arc<Mutex<HashMap<String, Pipeline>>>,
}

#[derive(Debug, Clone)]
struct Pipeline {
    compute: wgpu::ComputePipeline,
    buffers_layout: wgpu::BindGroupLayout,
    #[cfg(test)]
    source: (&'static str, String),
}

/// A compiled shader with its buffers bound.
#[derive(Debug)]
pub(crate) struct Kernel {
    pub name: &'static str,
    pub(super) pipeline: wgpu::ComputePipeline,
    pub(super) buffers: wgpu::BindGroup,
    pub(super) has_table: bool,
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
        // About half a second on a slow device of each kind.
        let flops_per_submit = options.flops_per_submit.unwrap_or(match info.device_type {
            wgpu::DeviceType::DiscreteGpu => 400_000_000_000,
            _ if info.name.starts_with("Apple M") => 200_000_000_000,
            wgpu::DeviceType::Cpu => 4_000_000_000,
            _ => 40_000_000_000,
        });
        let guard = Guard::default();
        let (kernels, outcome) = guard.watch(device, "setting up the kernels", || Self {
            device: device.clone(),
            limits: device.limits(),
            options,
            flops_per_submit,
            // Browsers refuse a barrier that depends on the subgroup size.
            subgroups: device.features().contains(wgpu::Features::SUBGROUP)
                && info.backend != wgpu::Backend::BrowserWebGpu,
            fragment: None,
            loop_limit: loop_limit(&info),
            params_layout: layout(device, [params]),
            table_layout: layout(device, [storage(false)]),
            guard: guard.clone(),
            pipelines: Arc::default(),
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

    /// A binding starts on a multiple of this many elements.
    pub(crate) fn binding_alignment(&self) -> usize {
        self.limits.min_storage_buffer_offset_alignment as usize / 4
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
        })
    }

    pub(crate) fn bind(&self, shader: Shader) -> Result<Arc<Kernel>> {
        let shader = shader.set("subgroups", self.uses_subgroups());
        let pipeline = self.pipeline(&shader)?;
        let entries: Vec<_> = (0..)
            .zip(&shader.bindings)
            .map(|(binding, Binding { region, .. })| wgpu::BindGroupEntry {
                binding,
                resource: wgpu::BindingResource::Buffer(wgpu::BufferBinding {
                    buffer: &region.buffer,
                    offset: 4 * region.start as u64,
                    size: wgpu::BufferSize::new(4 * region.len as u64),
                }),
            })
            .collect();
        let buffers = self.guarded(shader.name, || {
            self.device.create_bind_group(&wgpu::BindGroupDescriptor {
                label: Some(shader.name),
                layout: &pipeline.buffers_layout,
                entries: &entries,
            })
        })?;
        Ok(Arc::new(Kernel {
            name: shader.name,
            pipeline: pipeline.compute,
            buffers,
            has_table: shader.has_table,
        }))
    }

    fn pipeline(&self, shader: &Shader) -> Result<Pipeline> {
        let identity = shader.identity();
        let mut pipelines = (self.pipelines.lock()).unwrap_or_else(PoisonError::into_inner);
        if let Some(pipeline) = pipelines.get(&identity) {
            return Ok(pipeline.clone());
        }
        let wgsl = shader.wgsl()?;
        let module = self.translate(shader, wgsl)?;
        let pipeline = self.guarded(shader.name, || self.link(shader, &module))?;
        pipelines.insert(identity, pipeline.clone());
        Ok(pipeline)
    }

    fn translate(&self, shader: &Shader, wgsl: String) -> Result<wgpu::ShaderModule> {
        let (device, label) = (&self.device, Some(shader.name));
        let source = wgpu::ShaderSource::Wgsl(wgsl.into());
        let checks = match self.options.runtime_checks {
            true => wgpu::ShaderRuntimeChecks::checked(),
            false => wgpu::ShaderRuntimeChecks::unchecked(),
        };
        // SAFETY: the source is ours. Its loops count up to sizes that the host passes, and it
        // divides only by those that are not 0. It indexes only within matrices, ids and labels
        // that the host has checked against the bound buffers. It reads no workgroup memory that it
        // has not written.
        let (module, outcome) = self.guard.watch(device, shader.name, || unsafe {
            device.create_shader_module_trusted(
                wgpu::ShaderModuleDescriptor { label, source },
                checks,
            )
        });
        let Err(error) = outcome else {
            return Ok(module);
        };
        // A browser's error has the details already.
        let messages = if_ready(module.get_compilation_info())
            .into_iter()
            .flat_map(|info| info.messages);
        let details: String = messages.map(|it| it.message).collect();
        Err(Error::Device(format!("{error}{details}")))
    }

    fn link(&self, shader: &Shader, module: &wgpu::ShaderModule) -> Pipeline {
        let (device, label) = (&self.device, Some(shader.name));
        let buffers = shader
            .bindings
            .iter()
            .map(|buffer| storage(buffer.writable));
        let buffers_layout = layout(device, buffers);
        let groups = [&self.params_layout, &buffers_layout, &self.table_layout].map(Some);
        let layout = device.create_pipeline_layout(&wgpu::PipelineLayoutDescriptor {
            label,
            bind_group_layouts: &groups[..2 + usize::from(shader.has_table)],
            immediate_size: 0,
        });
        let compute = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label,
            layout: Some(&layout),
            module,
            entry_point: Some("main"),
            compilation_options: wgpu::PipelineCompilationOptions {
                zero_initialize_workgroup_memory: self.options.runtime_checks,
                ..Default::default()
            },
            cache: None,
        });
        Pipeline {
            compute,
            buffers_layout,
            #[cfg(test)]
            source: (shader.name, shader.wgsl().expect("it has compiled")),
        }
    }

    /// The name and the WGSL of every variant so far.
    #[cfg(test)]
    pub(crate) fn sources(&self) -> Vec<(&'static str, String)> {
        let pipelines = self.pipelines.lock().unwrap();
        pipelines.values().map(|it| it.source.clone()).collect()
    }
}

fn storage(writable: bool) -> wgpu::BindingType {
    wgpu::BindingType::Buffer {
        ty: wgpu::BufferBindingType::Storage {
            read_only: !writable,
        },
        has_dynamic_offset: false,
        min_binding_size: None,
    }
}

fn layout(
    device: &wgpu::Device,
    types: impl IntoIterator<Item = wgpu::BindingType>,
) -> wgpu::BindGroupLayout {
    let entry = |(binding, ty)| wgpu::BindGroupLayoutEntry {
        binding,
        visibility: wgpu::ShaderStages::COMPUTE,
        ty,
        count: None,
    };
    device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor {
        label: None,
        entries: &(0..).zip(types).map(entry).collect::<Vec<_>>(),
    })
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
