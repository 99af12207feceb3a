//! `wgpu-attn bench`

mod checkpoint;
mod commands;
mod compile;
mod folder;
mod kernels;
mod models;
mod prediction;
mod profile;
mod row;
mod sweep;
mod texts;
mod timing;
mod work;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use serde::Serialize;
use serde_json::json;
use wgpu_attn::{Device, DeviceChoice};

use super::Common;
use super::opening::tier_named;
use super::output::{device_json, is_closed_pipe, is_software, note, say};
use folder::Folder;
use profile::Breakdown;
use row::Row;
use sweep::Sweep;
use work::{Task, Work};

const EXAMPLES: &str = "\
Examples:
  wgpu-attn bench --list                                 the names of all work
  wgpu-attn bench --only step --skip untuned             the training steps
  wgpu-attn bench --only matmul --tier f16               matmul on tensor cores
  wgpu-attn bench --only 'text step' --exact --profile   where that step's time goes
  wgpu-attn bench --sweep                                which tiles suit this GPU";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Options {
    /// Time only the work whose name contains this; it may be given several times
    #[arg(long, value_name = "TEXT")]
    only: Vec<String>,
    /// Leave out the work whose name contains this; it may be given several times
    #[arg(long, value_name = "TEXT")]
    skip: Vec<String>,
    /// Make --only and --skip match whole names
    #[arg(long)]
    exact: bool,
    /// Use only this set of kernels [default: each that the device has]
    #[arg(long, value_parser = ["cpu", "base", "subgroups", "f16"])]
    tier: Option<String>,
    /// Give the time by kernel, with dispatches and host time a step
    #[arg(long, group = "instead")]
    profile: bool,
    /// Check and time every tile size on a GPU, and set the best against the rule's choice
    #[arg(long, group = "instead")]
    sweep: bool,
    /// Name the work, and time nothing
    #[arg(long, group = "instead")]
    list: bool,
    /// Do the work once, and time nothing
    #[arg(long, group = "instead")]
    once: bool,
    /// Like --once, on each tile and with attention at all widths, for a driver that only compiles
    #[arg(long, hide = true, group = "instead", requires = "tier")]
    compile: bool,
    /// Write the inputs and results of one piece of work to a new folder, for a peer to reproduce
    #[arg(long, value_name = "DIR", group = "instead")]
    export: Option<PathBuf>,
}

/// One tier of the chosen device.
#[derive(Clone)]
struct Target {
    choice: DeviceChoice,
    tier: String,
    device: Device,
}

impl Target {
    /// With the same device, set up differently.
    fn on(&self, device: Device) -> Self {
        Self {
            device,
            ..self.clone()
        }
    }
}

pub(super) fn run(options: &Options, common: &Common) -> Result<()> {
    let mut tasks = options.tasks()?;
    if options.compile {
        let tier = options.tier.as_deref().and_then(tier_named);
        return compile::run(
            &tasks,
            tier.context("--compile needs a tier of shaders")?,
            &common.device,
        );
    }
    let targets = options.targets(common)?;
    if is_software(&targets[0].device) {
        note!(
            "This adapter is software: its times say nothing about a GPU. Large work runs only if --only names it."
        );
        tasks.retain(|task| !options.only.is_empty() || !task.work.is_large());
    }

    if options.list {
        list(&tasks, &targets, common.json)
    } else if options.once {
        for_each_pair(&tasks, &targets, |task, target| task.work.once(target))
    } else if let Some(path) = &options.export {
        export(&tasks, &targets[0], path)
    } else if options.profile {
        tasks.retain(|task| !task.work.is_process());
        report(
            &tasks,
            &targets,
            common.json,
            Breakdown::measure,
            Breakdown::print,
        )
        .map(drop)
    } else if options.sweep {
        tasks.retain(|task| !options.only.is_empty() || !task.is_untuned());
        sweep(tasks, &targets, common.json)
    } else {
        time(&tasks, &targets, common.json)
    }
}

impl Options {
    fn tasks(&self) -> Result<Vec<Task>> {
        let matches = |texts: &[String], name: &str| {
            (texts.iter()).any(|text| name == text || !self.exact && name.contains(text))
        };
        let mut tasks = Task::all();
        if self.compile {
            tasks.extend(compile::every_attention());
        }
        tasks.retain(|task| self.only.is_empty() || matches(&self.only, &task.name));
        tasks.retain(|task| !matches(&self.skip, &task.name));
        ensure!(
            !tasks.is_empty(),
            "--only and --skip leave no work; `wgpu-attn bench --list` gives the names"
        );
        Ok(tasks)
    }

    fn targets(&self, common: &Common) -> Result<Vec<Target>> {
        let wanted = self.tier.as_deref();
        let choice = &common.device;
        let tiers = common.open_tiers(wanted.and_then(tier_named), false)?.open;
        ensure!(
            wanted.is_none_or(|tier| tier == tiers[0].0),
            "--tier cpu needs --device cpu"
        );
        let target = |(tier, device)| Target {
            choice: choice.clone(),
            tier,
            device,
        };
        Ok(tiers.into_iter().map(target).collect())
    }
}

/// Does each piece of work on each tier. One that fails is reported, and the rest go on.
fn for_each_pair(
    tasks: &[Task],
    targets: &[Target],
    mut act: impl FnMut(&Task, &Target) -> Result<()>,
) -> Result<()> {
    let mut last_failure = Ok(());
    for task in tasks {
        for target in targets {
            let outcome = act(task, target);
            match outcome.with_context(|| format!("{}, {}", task.name, target.tier)) {
                Ok(()) => (),
                Err(error) if is_closed_pipe(&error) => return Err(error),
                failure => {
                    if let Err(earlier) = std::mem::replace(&mut last_failure, failure) {
                        note!("error: {earlier:#}");
                    }
                }
            }
        }
    }
    last_failure
}

fn list(tasks: &[Task], targets: &[Target], as_json: bool) -> Result<()> {
    if as_json {
        let (device, tiers) = (&targets[0].device, targets.iter().map(|it| &it.tier));
        let tiers = Vec::from_iter(tiers);
        let listing = json!({"device": device_json(device), "tiers": tiers, "rows": tasks});
        return Ok(say!("{listing}")?);
    }
    Ok(tasks.iter().try_for_each(|task| say!("{}", task.name))?)
}

fn export(tasks: &[Task], target: &Target, path: &Path) -> Result<()> {
    let [task] = tasks else {
        bail!(
            "--export takes one piece of work, and {} are chosen; name it with --only and --exact",
            tasks.len()
        );
    };
    let folder = Folder::lasting(path)?;
    let case = task.work.case(&target.device, &folder)?;
    case.save(task, &folder)
}

fn time(tasks: &[Task], targets: &[Target], as_json: bool) -> Result<()> {
    let is_alone = tasks.len() * targets.len() == 1;
    let measure = |task: &Task, target: &Target| match task.work.has_model() {
        true if !is_alone => Row::measure_apart(task, target),
        _ => Row::measure(task, target),
    };
    if !as_json {
        Row::print_heading()?;
    }
    report(tasks, targets, as_json, measure, Row::print).map(drop)
}

fn sweep(mut tasks: Vec<Task>, targets: &[Target], as_json: bool) -> Result<()> {
    ensure!(
        targets[0].device.adapter().is_some(),
        "--sweep needs a GPU, as the CPU back end has no tiles to choose; pass --device gpu"
    );
    tasks.retain(|task| {
        matches!(
            task.work,
            Work::Step(_) | Work::Matmul(_) | Work::Attention(_)
        )
    });
    if !as_json {
        Sweep::print_heading()?;
    }
    let rows = report(&tasks, targets, as_json, Sweep::measure, Sweep::print)?;
    ensure!(!rows.iter().any(Sweep::has_failed), "some tiles failed");
    Ok(())
}

/// Measures each pair, and prints it at once; or all as JSON at the end.
fn report<R: Serialize>(
    tasks: &[Task],
    targets: &[Target],
    as_json: bool,
    measure: impl Fn(&Task, &Target) -> Result<R>,
    print: fn(&R) -> std::io::Result<()>,
) -> Result<Vec<R>> {
    ensure!(
        !tasks.is_empty(),
        "none of the chosen work can be measured in this way; choose steps or kernels"
    );
    let mut rows = Vec::new();
    let outcome = for_each_pair(tasks, targets, |task, target| {
        let row = measure(task, target)?;
        if !as_json {
            print(&row)?;
        }
        rows.push(row);
        Ok(())
    });
    if as_json {
        let device = device_json(&targets[0].device);
        say!("{}", json!({"device": device, "rows": rows}))?;
    }
    outcome.map(|()| rows)
}
