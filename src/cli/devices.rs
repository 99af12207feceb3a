//! `wgpu-attn devices`

use anyhow::Result;
use serde_json::json;
use wgpu::DeviceType;
use wgpu_attn::{AdapterReport, Device, FutureExt};

use super::Common;
use super::output::say;

pub(super) fn run(common: &Common) -> Result<()> {
    let adapters = wgpu_attn::adapters().block_on();
    let hardware = adapters
        .first()
        .filter(|best| best.info.device_type != DeviceType::Cpu);
    let auto = hardware.map_or(Device::cpu().to_string(), |best| best.info.name.clone());
    if common.json {
        let describe = |adapter: &AdapterReport| {
            json!({
                "name": adapter.info.name,
                "type": kind(adapter),
                "backend": adapter.info.backend.to_str(),
                "driver": driver(adapter),
                "subgroups": adapter.subgroups,
                "tensor_cores": adapter.tensor_cores,
                "largest_binding": adapter.largest_binding,
            })
        };
        let auto = json!({"kind": if hardware.is_some() { "gpu" } else { "cpu" }, "name": auto});
        let adapters: Vec<_> = adapters.iter().map(describe).collect();
        return Ok(say!("{}", json!({"adapters": adapters, "auto": auto}))?);
    }

    if adapters.is_empty() {
        say!("No GPU adapter was found.\n")?;
    }
    let yes_or_no = |has| if has { "yes" } else { "no" };
    for adapter in &adapters {
        say!("{}", adapter.info.name)?;
        say!(
            "  type            {}, {}",
            kind(adapter),
            adapter.info.backend
        )?;
        say!("  driver          {}", driver(adapter))?;
        say!("  subgroups       {}", yes_or_no(adapter.subgroups))?;
        say!("  tensor cores    {}", yes_or_no(adapter.tensor_cores))?;
        say!("  largest tensor  {} MiB\n", adapter.largest_binding >> 20)?;
    }
    Ok(say!("`--device auto` picks: {auto}")?)
}

fn kind(adapter: &AdapterReport) -> &'static str {
    match adapter.info.device_type {
        DeviceType::DiscreteGpu => "discrete",
        DeviceType::IntegratedGpu => "integrated",
        DeviceType::VirtualGpu => "virtual",
        DeviceType::Cpu => "software",
        DeviceType::Other => "other",
    }
}

fn driver(adapter: &AdapterReport) -> String {
    format!("{} {}", adapter.info.driver, adapter.info.driver_info)
}
