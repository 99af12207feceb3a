//! `wgpu-attn bench --compile`: hands a driver every shader that some work can need, for
//! `scripts/gpu-compilers/check.py` to read its statistics. It is for drivers that execute nothing:
//! any other would do all the work.

use anyhow::Result;
use wgpu_attn::kernels::{KernelOptions, TileSize};
use wgpu_attn::{DeviceChoice, Tier};

use super::kernels::{Attention, Mask};
use super::work::{Task, Work};
use super::{Target, for_each_pair};
use crate::cli::opening::without_panic_messages;

/// The end of the error that a read gives on a driver that only compiles.
const NOTHING_RAN: &str = "did not run all the work that it was given";

/// Rotary positions are a pass of their own, which the benchmark's rows cover.
const MASKS: [Mask; 7] = [
    Mask::Plain,
    Mask::Causal,
    Mask::Ragged,
    Mask::Window,
    Mask::Relative,
    Mask::All,
    Mask::AllPositions,
];

/// Heads share their shaders up to each multiple of 32 columns, and differ only in whether they load
/// quads. Short and long sequences have different tiles.
pub(super) fn every_attention() -> Vec<Task> {
    let mut all = Vec::new();
    for width in [31, 32, 63, 64, 95, 96, 127, 128] {
        for tokens in [16, 128] {
            for mask in MASKS {
                let (shape, backward) = ([2, 2, tokens, width], true);
                let attention = Attention {
                    shape,
                    mask,
                    backward,
                };
                all.push(Task {
                    name: attention.name() + " (widths)",
                    work: Work::Attention(attention),
                    least_steps: 1,
                });
            }
        }
    }
    all
}

pub(super) fn run(tasks: &[Task], tier: Tier, choice: &DeviceChoice) -> Result<()> {
    let target = Target {
        choice: choice.clone(),
        tier: tier.to_string(),
        device: without_panic_messages(tier.open_untried(choice, KernelOptions::default()))?,
    };
    for_each_pair(tasks, &[target], |task, target| {
        // Another batch, or a timing, may give a product any tile.
        let others = match task.work {
            Work::Command | Work::FirstStep => return Ok(()),
            Work::Step(_) | Work::Matmul(_) if !task.is_untuned() => &TileSize::ALL[..],
            _ => &[],
        };
        let mut work = task.work;
        if let Work::Step(training) = &mut work {
            // Such a driver has little memory.
            training.is_cut_down = true;
        }
        for tile in [None].into_iter().chain(others.iter().copied().map(Some)) {
            match work.once(&target.on(target.device.with_tile(tile))) {
                Err(error) if !error.to_string().ends_with(NOTHING_RAN) => return Err(error),
                _ => (),
            }
        }
        Ok(())
    })
}
