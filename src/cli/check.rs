//! `wgpu-attn check`

use anyhow::{Result, ensure};
use clap::Args;
use serde::Serialize;
use serde_json::json;
use wgpu_attn::check::{Case, cases};
use wgpu_attn::{Device, FutureExt};

use super::Common;
use super::output::{device_json, say};

#[derive(Args)]
pub struct Options {
    /// Chooses the shapes and the values
    #[arg(long, default_value_t = 0)]
    seed: u64,
}

#[derive(Serialize)]
struct Row {
    case: String,
    tier: String,
    passed: bool,
    /// The relative error, unless the case could not run or gave NaN.
    error: Option<f32>,
    failure: Option<String>,
}

pub(super) fn run(options: &Options, common: &Common) -> Result<()> {
    let tiers = common.open_tiers(true)?;
    if !common.json {
        let names: String = tiers
            .iter()
            .map(|(tier, _)| format!("{tier:>18}"))
            .collect();
        say!("{:<40}{names}", "Relative error")?;
    }
    let mut rows = Vec::new();
    for case in cases() {
        let first = rows.len();
        rows.extend(
            tiers
                .iter()
                .filter_map(|(tier, device)| check(&case, tier, device, options.seed)),
        );
        if !common.json && rows.len() > first {
            say!(
                "{:<40}{}",
                case.name(),
                rows[first..].iter().map(cell).collect::<String>()
            )?;
        }
    }

    let failed = rows.iter().filter(|row| !row.passed).count();
    if common.json {
        let result = json!({
            "version": env!("CARGO_PKG_VERSION"),
            "device": device_json(&tiers[0].1),
            "seed": options.seed,
            "passed": failed == 0,
            "checks": rows,
        });
        say!("{result}")?;
    } else {
        for row in &rows {
            row.failure
                .iter()
                .try_for_each(|failure| say!("{}, {}: {failure}", row.case, row.tier))?;
        }
        say!("\n{} passed, {failed} failed", rows.len() - failed)?;
    }
    ensure!(
        failed == 0,
        "{failed} checks failed; please report the output of `wgpu-attn check --json`"
    );
    Ok(())
}

/// A GPU is checked against the CPU, and the CPU against finite differences.
fn check(case: &Case, tier: &str, device: &Device, seed: u64) -> Option<Row> {
    let outcome = match device.adapter() {
        Some(_) => case.against_cpu(device, seed).block_on(),
        None if case.is_smooth() => case.against_finite_differences(seed).block_on(),
        None => return None,
    };
    Some(Row {
        case: case.name().into(),
        tier: tier.into(),
        passed: outcome.as_ref().is_ok_and(|comparison| comparison.passed),
        error: outcome.as_ref().ok().map(|comparison| comparison.error),
        failure: outcome.err().map(|error| error.to_string()),
    })
}

fn cell(row: &Row) -> String {
    let error = row
        .error
        .map_or(String::new(), |error| format!("{error:.1e}"));
    format!(
        "{error:>11} {:<6}",
        if row.passed { "ok" } else { "FAILED" }
    )
}
