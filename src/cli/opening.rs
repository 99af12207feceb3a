//! Opens the device that the options ask for, and says what it got.

use std::panic;

use anyhow::{Context, Result, ensure};
use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use wgpu_attn::kernels::KernelOptions;
use wgpu_attn::{Device, DeviceChoice, DeviceOptions, Error, FutureExt, Precision, Tier, adapters};

use super::Common;
use super::output::note;

#[derive(Args, Clone, Copy, Default)]
pub struct TierOption {
    /// Use this set of shaders, or fail if the GPU does not have it
    #[arg(long, value_parser = tier_parser())]
    pub tier: Option<Tier>,
}

fn tier_parser() -> impl TypedValueParser<Value = Tier> {
    let names = PossibleValuesParser::new(["base", "subgroups", "f16"]);
    names.try_map(|name| tier_named(&name).ok_or("there is no such tier"))
}

pub(super) fn tier_named(name: &str) -> Option<Tier> {
    Tier::ALL.into_iter().find(|it| it.to_string() == name)
}

/// The tiers of a device that opened, by name, and why each broken one did not.
pub(super) struct Tiers {
    pub open: Vec<(String, Device)>,
    pub broken: Vec<(Tier, Error)>,
}

/// The library turns a panic of wgpu's into an error, which says all that a user needs. Any other
/// panic is raised again, with its message.
pub(super) fn without_panic_messages<T>(opening: impl Future<Output = T>) -> T {
    let hook = panic::take_hook();
    panic::set_hook(Box::new(|_| ()));
    let outcome = panic::catch_unwind(panic::AssertUnwindSafe(|| opening.block_on()));
    panic::set_hook(hook);
    outcome.unwrap_or_else(|cause| {
        let formatted = cause.downcast_ref::<String>().map(String::as_str);
        let message = formatted.or(cause.downcast_ref().copied());
        panic!("{}", message.unwrap_or("opening the device failed"))
    })
}

fn open_tier(tier: Tier, choice: &DeviceChoice) -> wgpu_attn::Result<Device> {
    without_panic_messages(tier.open(choice, KernelOptions::default())).inspect(note_passed_over)
}

pub(super) fn open_choice(
    choice: &DeviceChoice,
    precision: Precision,
) -> wgpu_attn::Result<Device> {
    let options = DeviceOptions {
        precision,
        ..DeviceOptions::default()
    };
    without_panic_messages(Device::open(choice, &options)).inspect(note_passed_over)
}

fn note_passed_over(device: &Device) {
    (device.passed_over().iter()).for_each(|failure| note!("{failure}. Passing it over."));
}

impl Common {
    /// In exactly the tier, if there is one. A precision that the device lacks gives way to f32.
    pub(super) fn open(
        &self,
        TierOption { tier }: TierOption,
        precision: Option<Precision>,
    ) -> Result<Device> {
        let device = match (tier, precision.unwrap_or_default()) {
            (Some(tier), _) => {
                ensure!(
                    precision.is_none_or(|it| (it == Precision::F16) == (tier == Tier::F16)),
                    "--tier {tier} and --precision ask for different things; keep one"
                );
                open_tier(tier, &self.device).with_context(|| format!("--tier {tier}"))?
            }
            (None, Precision::F32) => open_choice(&self.device, Precision::F32)?,
            (None, precision) => open_choice(&self.device, precision).or_else(|refusal| {
                let device = open_choice(&self.device, Precision::F32);
                device.inspect(|_| note!("{refusal}. Using f32 instead."))
            })?,
        };
        let found_none = self.device == DeviceChoice::Auto
            && device.adapter().is_none()
            && device.passed_over().is_empty();
        let reason = if found_none {
            ", because no hardware GPU was found"
        } else {
            ""
        };
        note!("Device: {device}, {}{reason}", device.precision());
        Ok(match dirs::cache_dir() {
            Some(cache) => device.tuned(&cache.join("wgpu-attn")),
            None => device,
        })
    }

    /// Opens one tier, or else each that the GPU has, or else the CPU. `prefers_shaders` makes `auto`
    /// take a software adapter too.
    pub(super) fn open_tiers(&self, only: Option<Tier>, prefers_shaders: bool) -> Result<Tiers> {
        let adapters = match self.device {
            DeviceChoice::Auto => adapters().block_on(),
            _ => Vec::new(),
        };
        let has_hardware = adapters
            .iter()
            .any(|it| it.info.device_type != wgpu::DeviceType::Cpu);
        let choice = match prefers_shaders && !adapters.is_empty() && !has_hardware {
            true => &DeviceChoice::Gpu,
            false => &self.device,
        };
        let (mut open, mut broken) = (Vec::<(String, Device)>::new(), Vec::new());
        let is_cpu = *choice == DeviceChoice::Cpu || *choice == DeviceChoice::Auto && !has_hardware;
        if let Some(tier) = only {
            let device = open_tier(tier, choice).with_context(|| format!("--tier {tier}"))?;
            open.push((tier.to_string(), device));
        } else if is_cpu {
            open.push(("cpu".into(), Device::cpu()));
        } else {
            for tier in Tier::ALL {
                // After the first, `auto` must not move on to another adapter.
                let first = open.first().and_then(|(_, it)| it.adapter());
                let same =
                    first.map(|it| DeviceChoice::Named(format!("{} {}", it.name, it.backend)));
                match open_tier(tier, same.as_ref().unwrap_or(choice)) {
                    Ok(device) => open.push((tier.to_string(), device)),
                    Err(Error::Unsupported(reason)) => {
                        note!("Leaving out the {tier} tier: {reason}")
                    }
                    Err(failure) => broken.push((tier, failure)),
                }
            }
        }
        let Some((_, device)) = open.first() else {
            // Every GPU has the base tier, so it is among the broken.
            return Err(broken.remove(0).1.into());
        };
        note!("Device: {device}");
        (broken.iter()).for_each(|(tier, failure)| note!("The {tier} tier is broken: {failure}"));
        Ok(Tiers { open, broken })
    }
}
