//! The shaders that the check cases and the models compile. They are collected on wgpu's `noop` back
//! end, which validates every call and computes nothing.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use super::Outcome;
use crate::check::cases;
use crate::data::{Dataset, Features, Labels, MaxIndex};
use crate::files::Inputs;
use crate::kernels::{Fragment, Kernels};
use crate::model::{Architecture, Config, Encoder, Model};
use crate::train::{Examples, Recipe, Trainer};
use crate::{Device, Error, FutureExt, Implementation, Tier};

pub(super) struct Variant {
    /// Its files' names and a number.
    pub name: String,
    pub wgsl: String,
}

/// It fails if a file of `shaders/` has no variant.
pub(super) fn of(tier: Tier, fragment: Option<Fragment>) -> Outcome<Vec<Variant>> {
    let (device, queue) = open(tier)?;
    let mut kernels = Kernels::new(&device)?;
    kernels.fragment = fragment;
    kernels.has_many_registers = tier != Tier::Base;
    let device = Device::from_kernels(kernels.clone(), &queue);
    run_cases(&device)?;
    run_models(&device)?;

    let sources = BTreeSet::from_iter(kernels.sources()?);
    for file in fs::read_dir("shaders")? {
        let path = file?.path();
        let is_used = (sources.iter()).any(|(names, _)| {
            names
                .iter()
                .any(|name| path.file_stem() == Some(name.as_ref()))
        });
        if path.is_file() && !is_used {
            return Err(format!("no case or model uses {}", path.display()).into());
        }
    }
    let variant = |(number, (names, wgsl)): (usize, (Vec<&str>, String))| Variant {
        name: format!("{}-{number}", names.join("+")),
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

/// Shaders are compiled for a submit, and the first read then notices that nothing has run.
fn expect_no_answer<T>(what: &str, outcome: crate::Result<T>) -> Outcome {
    match outcome {
        Err(Error::Device(message)) if message.contains("did not run") => Ok(()),
        Err(error) => Err(format!("{what}: {error}").into()),
        Ok(_) => Err(format!("{what}: a device that computes nothing has answered").into()),
    }
}

fn run_cases(device: &Device) -> Outcome {
    (cases().iter())
        .try_for_each(|it| expect_no_answer(it.name(), it.against_cpu(device, 0).block_on()))
}

fn run_models(device: &Device) -> Outcome {
    for (config, data) in configs()? {
        for implementation in [Implementation::Fused, Implementation::Unfused] {
            let mut recipe = Recipe::max_index();
            recipe.implementation = implementation;
            let examples = Examples::Fixed(data.clone());
            let mut trainer = Trainer::new(device, config.clone(), examples, recipe, 0)?;
            trainer.step()?;
            expect_no_answer("the weights", trainer.model().block_on())?;
            expect_no_answer("the logits", trainer.network.logits(&data).block_on())?;
        }
    }
    Ok(())
}

fn configs() -> Outcome<[(Config, Dataset); 3]> {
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
    let mut pretrained = Model::load(Path::new("tests/models/pretrained"))?.config;
    if let Architecture::Pretrained(encoder) = &mut pretrained.architecture {
        // Enough rows that the unused ones sleep.
        encoder.vocabulary = 30_522;
    }
    let with_texts = |config: Config| -> Outcome<_> {
        let data = config.features.encode(&texts)?.0.labelled(vec![0, 1])?;
        Ok((config, data))
    };
    Ok([
        (max_index, MaxIndex::default().epoch(0)?),
        with_texts(text)?,
        with_texts(pretrained)?,
    ])
}
