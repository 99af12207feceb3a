//! `wgpu-attn check`

use std::env::consts;

use anyhow::{Result, ensure};
use clap::Args;
use serde::Serialize;
use serde_json::json;
use wgpu_attn::check::{Case, cases};
use wgpu_attn::{Device, FutureExt};

use super::Common;
use super::opening::{TierOption, Tiers};
use super::output::{device_json, note, say};

#[derive(Args)]
pub struct Options {
    /// Chooses the shapes and the values
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Run only the cases whose name contains this; it may be given several times
    #[arg(long, value_name = "TEXT")]
    only: Vec<String>,
    #[command(flatten)]
    tier: TierOption,
}

#[derive(Serialize)]
pub(super) struct Row {
    case: String,
    tier: String,
    passed: bool,
    /// The relative error, unless the case could not run or gave NaN.
    pub error: Option<f32>,
    tolerance: Option<f32>,
    failure: Option<String>,
}

pub(super) fn run(options: &Options, common: &Common) -> Result<()> {
    let mut cases = cases();
    let is_named = |case: &Case| options.only.iter().any(|text| case.name().contains(text));
    cases.retain(|case| options.only.is_empty() || is_named(case));
    ensure!(
        !cases.is_empty(),
        "no case has a name that contains any of --only {:?}",
        options.only
    );
    let Tiers {
        open: tiers,
        broken,
    } = common.open_tiers(options.tier.tier, true)?;
    if tiers[0].1.adapter().is_none() {
        note!("No GPU is checked: these are the CPU's gradients against finite differences.");
    }
    if !common.json {
        let names: String = tiers
            .iter()
            .map(|(tier, _)| format!("{tier:>18}"))
            .collect();
        say!("{:<40}{names}", "Relative error")?;
    }
    let unopened = broken.into_iter().map(|(tier, failure)| Row {
        case: "opening the device".into(),
        tier: tier.to_string(),
        passed: false,
        error: None,
        tolerance: None,
        failure: Some(failure.to_string()),
    });
    let mut rows = Vec::from_iter(unopened);
    for case in cases {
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
            "system": format!("{} {}", consts::OS, consts::ARCH),
            "device": device_json(&tiers[0].1),
            "tiers": Vec::from_iter(tiers.iter().map(|(tier, _)| tier)),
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
        "{failed} checks failed, in: {}. Please report the output of `wgpu-attn check --json`",
        failed_cases(&rows)
    );
    Ok(())
}

/// Their names, in one line.
pub(super) fn failed_cases(rows: &[Row]) -> String {
    let mut names = Vec::from_iter(rows.iter().filter(|row| !row.passed).map(|row| &*row.case));
    names.dedup();
    names.join("; ")
}

/// A GPU is checked against the CPU, and the CPU against finite differences.
pub(super) fn check(case: &Case, tier: &str, device: &Device, seed: u64) -> Option<Row> {
    let outcome = match device.adapter() {
        Some(_) => case.against_cpu(device, seed).block_on(),
        None if case.is_smooth() => case.against_finite_differences(seed).block_on(),
        None => return None,
    };
    let comparison = outcome.as_ref().ok();
    Some(Row {
        case: case.name().into(),
        tier: tier.into(),
        passed: comparison.is_some_and(|it| it.passed),
        error: comparison.map(|it| it.error),
        tolerance: comparison.map(|it| it.tolerance),
        failure: match &outcome {
            Ok(it) if it.passed => None,
            Ok(it) if it.error.is_nan() => Some("a result is NaN".into()),
            Ok(it) if it.error <= it.tolerance => Some("one element is far off".into()),
            Ok(it) => Some(format!("the error is past {:.0e}", it.tolerance)),
            Err(error) => Some(error.to_string()),
        },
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
