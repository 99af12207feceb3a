//! Turns shaders into pipelines for one device, once each.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use super::guard::if_ready;
use super::module::Module;
use super::{Kernels, Shader};
use crate::{Error, Result};

/// By [`Module::identity`]. Clones share them.
pub(super) type Pipelines = Arc<Mutex<HashMap<String, Arc<OnceLock<Result<Pipeline>>>>>>;

#[derive(Debug, Clone)]
pub(super) struct Pipeline {
    compute: wgpu::ComputePipeline,
    buffers_layout: wgpu::BindGroupLayout,
    #[cfg(test)]
    source: (Vec<&'static str>, String),
}

/// Shaders with their buffers. It is compiled when it is first dispatched, so an op can offer
/// variants for all its sizes, and pays only for those that occur.
#[derive(Debug)]
pub(crate) struct Kernel {
    pub(super) module: Module,
    pub(super) compiled: OnceLock<(wgpu::ComputePipeline, wgpu::BindGroup)>,
}

impl Kernel {
    pub fn new(shader: Shader) -> Arc<Self> {
        Self::of(Module::new(vec![shader]))
    }

    pub(super) fn of(module: Module) -> Arc<Self> {
        let compiled = OnceLock::new();
        Arc::new(Self { module, compiled })
    }

    /// That of its first shader.
    pub fn name(&self) -> &'static str {
        self.module.shaders[0].name
    }
}

impl Kernels {
    /// Makes kernels ready to run. The pipelines that are new compile side by side.
    pub(crate) fn compile<'a>(&self, kernels: impl Iterator<Item = &'a Kernel>) -> Result<()> {
        let mut waiting = Vec::from_iter(kernels.filter(|it| it.compiled.get().is_none()));
        if waiting.is_empty() {
            return Ok(());
        }
        waiting.sort_by_key(|it| std::ptr::from_ref(*it));
        waiting.dedup_by_key(|it| std::ptr::from_ref(*it));
        let cells = {
            let mut pipelines = (self.pipelines.lock()).unwrap_or_else(PoisonError::into_inner);
            let cell = |it: &&Kernel| pipelines.entry(it.module.identity()).or_default().clone();
            Vec::from_iter(waiting.iter().map(cell))
        };
        let pipeline =
            |index: usize| cells[index].get_or_init(|| self.build(&waiting[index].module));

        let mut new = Vec::from_iter((0..cells.len()).filter(|it| cells[*it].get().is_none()));
        new.sort_by_key(|it| Arc::as_ptr(&cells[*it]));
        new.dedup_by_key(|it| Arc::as_ptr(&cells[*it]));
        side_by_side(new.len(), |job| _ = pipeline(new[job]));

        (waiting.iter().enumerate())
            .try_for_each(|(index, kernel)| self.bind(kernel, &pipeline(index).clone()?))
    }

    fn bind(&self, kernel: &Kernel, pipeline: &Pipeline) -> Result<()> {
        #[cfg(test)]
        assert!(
            pipeline.source.1 == kernel.module.wgsl(self)?,
            "two modules have one identity"
        );
        let entries: Vec<_> = (0..)
            .zip(&kernel.module.buffers)
            .map(|(binding, it)| wgpu::BindGroupEntry {
                binding,
                resource: wgpu::BindingResource::Buffer(wgpu::BufferBinding {
                    buffer: &it.region.buffer,
                    offset: it.region.bytes().start,
                    size: wgpu::BufferSize::new(it.region.bytes().end - it.region.bytes().start),
                }),
            })
            .collect();
        let buffers = self.guarded(kernel.name(), || {
            self.device.create_bind_group(&wgpu::BindGroupDescriptor {
                label: Some(kernel.name()),
                layout: &pipeline.buffers_layout,
                entries: &entries,
            })
        })?;
        (kernel.compiled).get_or_init(|| (pipeline.compute.clone(), buffers));
        Ok(())
    }

    fn build(&self, module: &Module) -> Result<Pipeline> {
        let (device, wgsl, name) = (&self.device, module.wgsl(self)?, module.label());
        let is_checked = self.options.runtime_checks || module.is_custom();
        let translated =
            match module.cooperates() && device.adapter_info().backend == wgpu::Backend::Vulkan {
                #[cfg(not(target_family = "wasm"))]
                true => self.translate_with_visible_memory(&name, &wgsl)?,
                _ => self.translate(&name, &wgsl, is_checked)?,
            };
        self.guarded(&name, || {
            let label = Some(&*name);
            let buffers_layout =
                layout(device, module.buffers.iter().map(|it| storage(it.writable)));
            let groups = [&self.params_layout, &buffers_layout, &self.table_layout].map(Some);
            let layout = device.create_pipeline_layout(&wgpu::PipelineLayoutDescriptor {
                label,
                bind_group_layouts: &groups[..2 + usize::from(module.has_table())],
                immediate_size: 0,
            });
            let compute = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
                label,
                layout: Some(&layout),
                module: &translated,
                entry_point: Some("main"),
                compilation_options: wgpu::PipelineCompilationOptions {
                    zero_initialize_workgroup_memory: is_checked,
                    ..Default::default()
                },
                cache: None,
            });
            Pipeline {
                compute,
                buffers_layout,
                #[cfg(test)]
                source: (module.shaders.iter().map(|it| it.name).collect(), wgsl),
            }
        })
    }

    fn translate(&self, name: &str, wgsl: &str, is_checked: bool) -> Result<wgpu::ShaderModule> {
        let (device, label) = (&self.device, Some(name));
        let source = wgpu::ShaderSource::Wgsl(wgsl.into());
        let checks = match is_checked {
            true => wgpu::ShaderRuntimeChecks::checked(),
            false => wgpu::ShaderRuntimeChecks::unchecked(),
        };
        // SAFETY: a source without checks is ours. Its loops count up to sizes that the host passes,
        // and it divides only by those that are not 0. It indexes only within matrices, ids and
        // labels that the host has checked against the bound buffers. It reads no workgroup memory
        // that it has not written.
        let (module, outcome) = self.guard.watch(device, name, || unsafe {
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

    /// The names of the shaders and the WGSL of every variant so far.
    #[cfg(test)]
    pub(crate) fn sources(&self) -> Result<Vec<(Vec<&'static str>, String)>> {
        let pipelines = self.pipelines.lock().unwrap();
        let built = pipelines.values().filter_map(|it| it.get().cloned());
        built.map(|it| Ok(it?.source)).collect()
    }
}

/// Does the jobs `0..count` on all cores.
#[cfg(not(target_family = "wasm"))]
fn side_by_side(count: usize, job: impl Fn(usize) + Sync) {
    use std::sync::atomic::{AtomicUsize, Ordering};
    use std::thread;
    // Drivers' compilers recurse deeply.
    const STACK_BYTES: usize = 16 << 20;
    let next = AtomicUsize::new(0);
    let work = || {
        let jobs = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        jobs.take_while(|index| *index < count).for_each(&job);
    };
    thread::scope(|scope| {
        for _ in 1..count.min(thread::available_parallelism().map_or(1, usize::from)) {
            // A thread that cannot start leaves its share to the others.
            let _ = (thread::Builder::new().stack_size(STACK_BYTES)).spawn_scoped(scope, work);
        }
        work();
    });
}

/// wgpu's objects cannot leave their thread in a browser, which compiles in the background anyway.
#[cfg(target_family = "wasm")]
fn side_by_side(count: usize, job: impl Fn(usize)) {
    (0..count).for_each(job);
}

pub(super) fn storage(writable: bool) -> wgpu::BindingType {
    wgpu::BindingType::Buffer {
        ty: wgpu::BufferBindingType::Storage {
            read_only: !writable,
        },
        has_dynamic_offset: false,
        min_binding_size: None,
    }
}

pub(super) fn layout(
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
