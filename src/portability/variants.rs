//! The shaders that the check cases and the models compile. They are collected on wgpu's `noop` back
//! end, which validates every call and computes nothing.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use super::Outcome;
use crate::check::cases;
use crate::data::{Features, Labels, MaxIndex};
use crate::files::Inputs;
use crate::kernels::{Fragment, Kernels};
use crate::model::{Architecture, Capacity, Config, Encoder, Model, Network, Purpose};
use crate::{Device, Error, FutureExt, Implementation, Tier};

pub(super) struct Variant {
    /// Its file's name and a number.
    pub name: String,
    pub wgsl: String,
}

/// It fails if a file of `shaders/` has no variant.
pub(super) fn of(tier: Tier, fragment: Option<Fragment>) -> Outcome<Vec<Variant>> {
    let (device, queue) = open(tier)?;
    let mut kernels = Kernels::new(&device)?;
    kernels.fragment = fragment;
    let device = Device::from_kernels(kernels.clone(), &queue);
    run_cases(&device)?;
    build_models(&device)?;

    let sources = BTreeSet::from_iter(kernels.sources());
    for file in fs::read_dir("shaders")? {
        let path = file?.path();
        let is_used = (sources.iter()).any(|(name, _)| path.file_stem() == Some(name.as_ref()));
        if path.is_file() && !is_used {
            return Err(format!("no case or model uses {}", path.display()).into());
        }
    }
    let variant = |(number, (name, wgsl))| Variant {
        name: format!("{name}-{number}"),
        wgsl,
    };
    Ok(sources.into_iter().enumerate().map(variant).collect())
}

fn open(tier: Tier) -> Outcome<(wgpu::Device, wgpu::Queue)> {
    let mut instance = wgpu::InstanceDescriptor::new_without_display_handle();
    instance.backends = wgpu::Backends::NOOP;
    instance.backend_options.noop.enable = true;
    let adapter =
        (wgpu::Instance::new(instance).request_adapter(&Default::default())).block_on()?;
    let mut descriptor = wgpu::DeviceDescriptor::default();
    if tier != Tier::Base {
        descriptor.required_features = wgpu::Features::SUBGROUP;
        // All that Metal and DX12 have.
        (descriptor.required_limits).max_compute_workgroup_storage_size = 32 * 1024;
    }
    if tier == Tier::F16 {
        descriptor.required_features = Kernels::F16_FEATURES;
        // SAFETY: this back end runs no shader.
        descriptor.experimental_features = unsafe { wgpu::ExperimentalFeatures::enabled() };
    }
    Ok(adapter.request_device(&descriptor).block_on()?)
}

fn run_cases(device: &Device) -> Outcome {
    for case in cases() {
        match case.against_cpu(device, 0).block_on() {
            // A session notices that its updates were not computed.
            Err(Error::Device(message)) if message.contains("it finished 0 of") => (),
            Err(error) => return Err(format!("{}: {error}", case.name()).into()),
            Ok(_) => (),
        }
    }
    Ok(())
}

fn build_models(device: &Device) -> Outcome {
    let capacity = Capacity {
        examples: 32,
        longest: 12,
        tokens: 32 * 12,
    };
    let training = Purpose::Training {
        label_smoothing: 0.1,
        seed: 0,
    };
    for config in configs()? {
        for purpose in [training, Purpose::Inference] {
            for implementation in [Implementation::Fused, Implementation::Unfused] {
                Network::new(device, &config, None, capacity, purpose, implementation)?;
            }
        }
    }
    Ok(())
}

fn configs() -> Outcome<[Config; 3]> {
    let (dim, heads, dropout) = (128, 4, 0.1);
    let max_index = Config {
        architecture: Architecture::Attention {
            dim,
            heads,
            dropout,
        },
        features: Features::MaxIndex(MaxIndex::default()),
        labels: Labels(MaxIndex::default().labels()?),
    };
    let texts = Inputs::Texts(vec!["Life is short, eat dessert first".into(); 2]);
    let text = Config {
        architecture: Architecture::Encoder(Encoder {
            dim,
            heads,
            layers: 1,
            feed_forward: 2 * dim,
            dropout,
        }),
        features: Features::learn(&texts, &[0, 1], None, dim)?,
        labels: max_index.labels.clone(),
    };
    let pretrained = Model::load(Path::new("tests/models/pretrained"))?.config;
    Ok([max_index, text, pretrained])
}
