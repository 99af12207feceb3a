//! Runs each test on the CPU and on each tier of shaders. A tier that the machine lacks is reported
//! as ignored, unless `WGPU_ATTN_REQUIRE` lists it, as in `base,subgroups,f16`.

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
    trials: Vec<Trial>,
}

/// Opens a device of the test's own. The base tier keeps wgpu's runtime checks on.
pub fn open(tier: Tier, mut kernels: KernelOptions) -> wgpu_attn::Result<Device> {
    kernels.runtime_checks = tier == Tier::Base;
    tier.open(&DeviceChoice::Gpu, kernels).block_on()
}

impl Suite {
    pub fn new() -> Self {
        let tiers = Tier::ALL.map(|tier| (Some(tier), open(tier, KernelOptions::default())));
        Self {
            devices: [(None, Ok(Device::cpu()))]
                .into_iter()
                .chain(tiers)
                .collect(),
            trials: Vec::new(),
        }
    }

    pub fn add(
        &mut self,
        name: &str,
        on: On,
        test: impl Fn(&Device) -> Outcome + Clone + Send + 'static,
    ) {
        let required = std::env::var("WGPU_ATTN_REQUIRE").unwrap_or_default();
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
                let ignored = device.is_err() && !required.split(',').any(|name| name == tier);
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
