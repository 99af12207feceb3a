//! Runs each test on the CPU and on each tier of shaders. A tier that the machine lacks is reported
//! as ignored. If `WGPU_ATTN_TIERS` lists some, as in `base,f16`, only those run, and they must.
//! `none` leaves the CPU alone.

use libtest_mimic::{Arguments, Failed, Trial};
use wgpu_attn::kernels::KernelOptions;
use wgpu_attn::{Device, DeviceChoice, FutureExt, Tier};

pub type Outcome = Result<(), Failed>;

/// The back ends and tiers that a test is for.
#[derive(Clone, Copy)]
pub enum On {
    /// The CPU and all tiers.
    All,
    /// The CPU and the tiers in f32.
    F32,
    /// All tiers.
    Gpu,
    Only(Tier),
    Cpu,
}

pub struct Suite {
    devices: Vec<(Option<Tier>, wgpu_attn::Result<Device>)>,
    are_required: bool,
    trials: Vec<Trial>,
}

/// The base tier keeps wgpu's runtime checks on.
fn open(tier: Tier) -> wgpu_attn::Result<Device> {
    let kernels = KernelOptions {
        runtime_checks: tier == Tier::Base,
        ..KernelOptions::default()
    };
    tier.open(&DeviceChoice::Gpu, kernels).block_on()
}

/// The tiers in a value of `WGPU_ATTN_TIERS`.
pub fn listed_tiers(list: &str) -> Result<Vec<Tier>, String> {
    let tier = |name: &str| {
        let found = Tier::ALL
            .into_iter()
            .find(|it| it.to_string() == name.trim());
        found.ok_or(format!(
            "WGPU_ATTN_TIERS: {name:?} is no tier; list some of base,subgroups,f16, or say none"
        ))
    };
    match list {
        "none" => Ok(Vec::new()),
        _ => list.split(',').map(tier).collect(),
    }
}

impl Suite {
    pub fn new() -> Self {
        let listed = std::env::var_os("WGPU_ATTN_TIERS")
            .map(|list| listed_tiers(&list.to_string_lossy()).unwrap_or_else(|it| panic!("{it}")));
        let is_wanted = |tier: &Tier| listed.iter().all(|list| list.contains(tier));
        let tiers = Tier::ALL
            .into_iter()
            .filter(is_wanted)
            .map(|tier| (Some(tier), open(tier)));
        Self {
            devices: [(None, Ok(Device::cpu()))]
                .into_iter()
                .chain(tiers)
                .collect(),
            are_required: listed.is_some(),
            trials: Vec::new(),
        }
    }

    pub fn add(
        &mut self,
        name: &str,
        on: On,
        test: impl Fn(&Device) -> Outcome + Clone + Send + 'static,
    ) {
        for (tier, device) in &self.devices {
            let applies = match on {
                On::All => true,
                On::F32 => *tier != Some(Tier::F16),
                On::Gpu => tier.is_some(),
                On::Only(only) => *tier == Some(only),
                On::Cpu => tier.is_none(),
            };
            if applies {
                let tier = tier.map_or("cpu".into(), |tier| tier.to_string());
                let ignored = device.is_err() && !self.are_required;
                let (device, test) = (device.clone(), test.clone());
                let trial = Trial::test(format!("{name}::{tier}"), move || test(&device?));
                self.trials.push(trial.with_ignored_flag(ignored));
            }
        }
    }

    pub fn run(self) -> std::process::ExitCode {
        libtest_mimic::run(&Arguments::from_args(), self.trials).exit_code()
    }
}
