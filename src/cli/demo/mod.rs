//! `wgpu-attn demo`. Each part prints itself, and returns its share of the JSON.

mod attending;

use anyhow::{Result, ensure};
use clap::Args;
use serde_json::{Value, json};
use wgpu_attn::check::cases;
use wgpu_attn::data::MaxIndex;
use wgpu_attn::model::Model;
use wgpu_attn::{Device, DeviceChoice, Precision};

use super::draw::{self, HeatMap, Page};
use super::opening::open_choice;
use super::output::{device_json, is_software, say};
use super::train::BuiltIn;
use super::walk_through::WalkThrough;
use super::{Common, check};

const SENTENCE: &str = "Life is short, eat dessert first";
/// Cases of `check` that compile quickly, and cover the kinds of kernel that the demo runs.
const QUICK_CASES: [&str; 5] = [
    "attention, one query",
    "cross-entropy",
    "embedding, AdamW and clipping",
    "matmul, gradient in slices",
    "split heads, softmax, combine heads",
];

#[derive(Args)]
pub struct Options {
    #[command(flatten)]
    training: BuiltIn,
}

pub(super) fn run(options: &Options, common: &Common) -> Result<()> {
    let device = open_choice(&common.device, Precision::F32)?;
    let page = Page {
        is_silent: common.json,
    };
    let checks = introduce(&page, &device, &common.device)?;
    let sentence = walk_through(&page, &device)?;
    let (model, training) = train(&page, &device, &options.training)?;
    let evaluations = attending::show(&page, &device, model)?;
    page.heading("Next")?;
    page.prose("`wgpu-attn explain` shows this model's data flow, and `wgpu-attn train FILE` trains on your own data.")?;
    if common.json {
        let result = json!({
            "device": device_json(&device),
            "checks": checks,
            "sentence": sentence,
            "training": training,
            "evaluations": evaluations,
        });
        say!("{result}")?;
    }
    Ok(())
}

fn introduce(page: &Page, device: &Device, choice: &DeviceChoice) -> Result<Value> {
    page.heading(&format!("1. The device: {device}"))?;
    if *choice == DeviceChoice::Auto && device.adapter().is_none() {
        page.prose("No hardware GPU was found, so this is the CPU back end.")?;
    } else if is_software(device) {
        page.prose("It runs the shaders on the CPU, so its speed says nothing about a GPU.")?;
    }
    let all = cases();
    let quick = all.iter().filter(|case| QUICK_CASES.contains(&case.name()));
    let rows: Vec<_> = quick
        .filter_map(|case| check::check(case, "default", device, 0))
        .collect();
    let failed = check::failed_cases(&rows);
    ensure!(
        failed.is_empty(),
        "{device} computes wrongly in: {failed}. Please report the output of `wgpu-attn check --json`; `--device cpu` needs no driver"
    );
    let reference = match device.adapter() {
        Some(_) => "Outputs and gradients match the CPU's",
        None => "Gradients match finite differences",
    };
    let worst = rows.iter().filter_map(|row| row.error).fold(0.0, f32::max);
    page.prose(&format!(
        "{reference} in {} quick checks, to a relative error of {worst:.0e}. `wgpu-attn check` runs them all.",
        rows.len()
    ))?;
    Ok(json!(rows))
}

fn walk_through(page: &Page, device: &Device) -> Result<Value> {
    let WalkThrough {
        words,
        ids,
        attention,
        ..
    } = WalkThrough::new(device, SENTENCE)?;
    page.heading(&format!("2. Self-attention on \"{SENTENCE}\""))?;
    page.prose("Each row's word shares out 100 % of its attention. Nothing is trained yet, so the pattern is random.")?;
    let (weights, all) = (&attention.heads[0], Vec::from_iter(0..words.len()));
    page.figure(HeatMap::of_head(weights, &words, &all).lines(draw::width()))?;
    Ok(json!({"words": words, "ids": ids, "weights": weights}))
}

fn train(page: &Page, device: &Device, training: &BuiltIn) -> Result<(Model, Value)> {
    let MaxIndex {
        size,
        seq_len,
        classes,
        ..
    } = MaxIndex::default();
    page.heading("3. Training on the max-index task")?;
    page.prose(&format!(
        "An example is {seq_len} rows from a table of {size} random vectors. Its class is the highest \
         row number modulo {classes}, but the model sees only the vectors."
    ))?;
    let (model, history) = training.train(device)?;
    let (points, seconds) = (&history.training, history.seconds);
    let steps = points.last().map_or(0, |it| it.step);
    page.figure(draw::loss_curve(points, steps, draw::width()))?;
    page.prose(&format!("{steps} steps took {seconds:.1} s."))?;
    let result = json!({"steps": steps, "train_seconds": seconds, "curve": points});
    Ok((model, result))
}
