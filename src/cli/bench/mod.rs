//! `wgpu-attn bench`

mod texts;
mod work;

use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use clap::Args;
use serde::Serialize;
use serde_json::json;
use wgpu_attn::{Device, FutureExt};

use super::Common;
use super::output::{device_json, note, say};
use work::{Prepared, Work};

/// Timings of each piece of work, of which the median counts.
const SAMPLES: usize = 7;
/// Each sample repeats the work for about this many seconds.
const SAMPLE_SECONDS: f64 = 0.1;
/// Slow work gets fewer samples once it has taken this long, but at least three.
const PATIENCE_SECONDS: f64 = 3.0;
/// Work past this many operations would take minutes on a software adapter.
const SOFTWARE_FLOPS: f64 = 5e9;

#[derive(Args)]
pub struct Options {
    /// Time only the work whose name contains this; it may be given several times
    #[arg(long, value_name = "TEXT")]
    only: Vec<String>,
    /// Also write the text step's made-up examples to this file, as JSON, for a peer to train on
    #[arg(long, value_name = "FILE")]
    save_texts: Option<PathBuf>,
}

#[derive(Serialize)]
struct Row {
    name: String,
    work: Work,
    tier: String,
    seconds: f64,
    /// The slowest sample less the fastest, over the median.
    spread: f64,
    tflops: Option<f64>,
    dispatches: u64,
    bytes: u64,
}

pub(super) fn run(options: &Options, common: &Common) -> Result<()> {
    let mut all = Work::all();
    all.retain(|work| {
        options.only.is_empty() || options.only.iter().any(|text| work.name().contains(text))
    });
    ensure!(
        !all.is_empty(),
        "no work has a name that contains any of {:?}",
        options.only
    );
    if let Some(path) = &options.save_texts {
        std::fs::write(path, json!(texts::queries()).to_string())
            .with_context(|| path.display().to_string())?;
    }
    let tiers = common.open_tiers(false)?;
    let adapter = tiers[0].1.adapter();
    if adapter.is_some_and(|info| info.device_type == wgpu::DeviceType::Cpu) {
        note!(
            "This adapter is software: its times say nothing about a GPU. Large work runs only if --only names it."
        );
        all.retain(|work| !options.only.is_empty() || work.flops() < Some(SOFTWARE_FLOPS));
    }

    if !common.json {
        say!(
            "{:<48}{:<10}{:>11}{:>8}{:>9}{:>12}{:>8}",
            "work",
            "tier",
            "ms",
            "spread",
            "TFLOP/s",
            "dispatches",
            "MiB"
        )?;
    }
    let mut rows = Vec::new();
    for work in all {
        for (tier, device) in &tiers {
            let row =
                time(work, tier, device).with_context(|| format!("{}, {tier}", work.name()))?;
            if !common.json {
                print(&row)?;
            }
            rows.push(row);
        }
    }
    if common.json {
        say!(
            "{}",
            json!({"device": device_json(&tiers[0].1), "rows": rows})
        )?;
    }
    Ok(())
}

fn time(work: Work, tier: &str, device: &Device) -> Result<Row> {
    let mut prepared = work.prepare(device)?;
    // The warm-up also finds how many steps make a sample.
    let mut steps = 1;
    while repeat(&mut prepared, steps)? * (steps as f64) < SAMPLE_SECONDS / 1.5 {
        steps *= 2;
    }
    let (start, before) = (Instant::now(), prepared.session().footprint());
    let mut samples = Vec::new();
    while samples.len() < 3
        || samples.len() < SAMPLES && start.elapsed().as_secs_f64() < PATIENCE_SECONDS
    {
        samples.push(repeat(&mut prepared, steps)?);
    }
    samples.sort_by(f64::total_cmp);
    let (seconds, after) = (samples[samples.len() / 2], prepared.session().footprint());
    Ok(Row {
        name: work.name(),
        work,
        tier: tier.into(),
        seconds,
        spread: (samples[samples.len() - 1] - samples[0]) / seconds,
        tflops: work.flops().map(|flops| flops / seconds / 1e12),
        dispatches: (after.dispatches - before.dispatches).div_ceil((steps * samples.len()) as u64),
        bytes: after.bytes,
    })
}

/// The seconds a step, from an idle device until it has finished them all.
fn repeat(prepared: &mut Prepared, steps: usize) -> Result<f64> {
    prepared.session().finish().block_on()?;
    let start = Instant::now();
    (0..steps).try_for_each(|_| prepared.step())?;
    prepared.session().finish().block_on()?;
    Ok(start.elapsed().as_secs_f64() / steps as f64)
}

fn print(row: &Row) -> std::io::Result<()> {
    let tflops = row
        .tflops
        .map_or(String::new(), |tflops| format!("{tflops:.3}"));
    say!(
        "{:<48}{:<10}{:>11.3}{:>7.0}%{tflops:>9}{:>12}{:>8}",
        row.name,
        row.tier,
        1e3 * row.seconds,
        100.0 * row.spread,
        row.dispatches,
        row.bytes >> 20
    )
}
