//! Attention over random shapes and combinations of masks, against the f64 reference.

use wgpu_attn::check::Comparison;
use wgpu_attn::{Attention, Broadcast, Causal, Device, FutureExt, Implementation, Slices, Tier};

use crate::fixture::assert_close;
use crate::misuse::refuses;
use crate::reference::Problem;
use crate::suite::{On, Outcome, Suite};

pub fn add(suite: &mut Suite) {
    // Nearly every problem needs shaders of its own, so each tier takes a few, and different ones.
    let scale = std::env::var("WGPU_ATTN_THOROUGHNESS").map_or(1, |it| it.parse().unwrap());
    for (on, first, count) in [
        (On::Cpu, 0, 60),
        (On::Only(Tier::Base), 10_000, 6),
        (On::Only(Tier::Subgroups), 20_000, 4),
        (On::Only(Tier::F16), 30_000, 4),
    ] {
        for seed in first..first + count * scale {
            suite.add(&format!("attention::random::{seed}"), on, move |device| {
                let random = [Problem::random, Problem::random_with_positions][seed as usize % 2];
                agrees_with_the_reference(device, &random(seed))
            });
        }
    }
    suite.add("attention::widest_heads", On::All, |device| {
        agrees_with_the_reference(
            device,
            &Problem::plain(1, [1, 1], [19, 37], [vec![19], vec![37]], [256, 256]),
        )
    });
    suite.add("attention::heads_too_wide_to_fuse", On::F32, |device| {
        agrees_with_the_reference(
            device,
            &Problem::plain(1, [1, 1], [5, 7], [vec![5], vec![7]], [257, 3]),
        )
    });
    suite.add(
        "attention::more_sequences_than_a_dispatch_takes",
        On::F32,
        |device| {
            let lengths =
                [3, 2].map(|room| (0..2000).map(|index| room - index % (room + 1)).collect());
            let mut problem = Problem::plain(2, [1, 1], [3, 2], lengths, [2, 1]);
            problem.rotary = Some(10.0);
            for (broadcast, blocks) in [(Broadcast::Shared, 1), (Broadcast::PerExample, 2000)] {
                let bias = (0..6 * blocks).map(|at| (at % 7) as f32 / 7.0);
                problem.bias = Some((bias.collect(), broadcast));
                agrees_with_the_reference(device, &problem)?;
            }
            Ok(())
        },
    );
    suite.add("attention::a_thousand_keys", On::All, |device| {
        agrees_with_the_reference(
            device,
            &Problem::plain(3, [1, 1], [3, 1024], [vec![3], vec![1024]], [64, 64]),
        )
    });
    suite.add("attention::a_window_hides_whole_tiles", On::All, |device| {
        let mut problem = Problem::plain(5, [2, 1], [700; 2], [vec![700], vec![690]], [8, 5]);
        // The queries from 128 to 255 see nothing at all.
        let sees = |query: usize, key| query / 128 != 1 && query.abs_diff(key) < 50;
        let mask = (0..700 * 700).map(|at| sees(at / 700, at % 700));
        (problem.mask, problem.dropout) = (Some((mask.collect(), Broadcast::Shared)), 0.25);
        agrees_with_the_reference(device, &problem)
    });
    // The CPU cuts this backward into runs, if it has several threads.
    suite.add("attention::one_long_sequence", On::Cpu, |device| {
        let mut problem = Problem::plain(6, [2, 1], [900; 2], [vec![900], vec![900]], [4, 3]);
        problem.set_relative_bias(20);
        for (causal, window) in [(Some(Causal::TopLeft), None), (None, Some(150))] {
            (problem.causal, problem.window) = (causal, window);
            agrees_with_the_reference(device, &problem)?;
        }
        Ok(())
    });
    suite.add(
        "attention::rotary_angles_are_those_of_transformers",
        On::F32,
        rotary_far_from_zero,
    );
    suite.add(
        "attention::bad_positions_are_refused",
        On::Cpu,
        bad_positions_are_refused,
    );
    suite.add(
        "attention::gradients_repeat_bit_for_bit",
        On::All,
        |device| {
            let mut problem = Problem::plain(4, [2, 1], [257; 2], [vec![257], vec![257]], [8, 8]);
            problem.set_relative_bias(20);
            let run = || {
                problem
                    .slices()
                    .attend(device, problem.settings())
                    .block_on()
            };
            let first = run()?;
            for _ in 1..20 {
                assert!(run()? == first);
            }
            Ok(())
        },
    );
    suite.add(
        "attention::dropout_is_even_and_independent",
        On::Cpu,
        dropout_is_even_and_independent,
    );
}

/// The weights that dropout left. The reference takes nothing from them but where they are 0.
fn applied_weights(problem: &Problem) -> wgpu_attn::Result<Vec<f32>> {
    let unfused = problem.slices().implementation(Implementation::Unfused);
    Ok(unfused
        .attend(&Device::cpu(), problem.settings())
        .block_on()?
        .weights
        .unwrap())
}

fn agrees_with_the_reference(device: &Device, problem: &Problem) -> Outcome {
    let applied = applied_weights(problem)?;
    let answer = problem.solve(|index| problem.dropout == 0.0 || applied[index] != 0.0);
    let tolerance = Comparison::tolerance(device.precision());
    let with_unfused = device.adapter().is_none() || problem.seed.is_multiple_of(4);
    for implementation in
        &[Implementation::Fused, Implementation::Unfused][..1 + usize::from(with_unfused)]
    {
        let slices = problem.slices().implementation(*implementation);
        let found = slices.attend(device, problem.settings()).block_on()?;
        let (gradients, d_bias) = (found.gradients.unwrap(), found.bias_gradient.as_deref());
        answer.assert_is(&found.output, &gradients, d_bias, tolerance);
        assert_eq!(
            found.weights.is_some(),
            *implementation == Implementation::Unfused
        );
        if let Some(weights) = found.weights {
            assert_close("weights", &weights, &answer.weights, tolerance);
            assert!(
                weights
                    .iter()
                    .zip(&answer.weights)
                    .all(|(found, right)| *right != 0.0 || *found == 0.0)
            );
        }
    }
    Ok(())
}

/// The last of 8,192 keys is (1, …, 1, 0, …, 0), and all others are 0. The query is 0 and stands at
/// position 0, so its gradient is a multiple of that key, turned: the cosines, and then the sines.
fn rotary_far_from_zero(device: &Device) -> Outcome {
    const KEYS: usize = 8192;
    // From `ModernBertRotaryEmbedding`: the sines of pairs 1, 2, 3 and 5 at position 8,191.
    for (base, sines) in [
        (10_000.0, [-0.539_348, 0.533_612, -0.997_894, 0.775_704]),
        (160_000.0, [0.280_973, 0.294_635, -0.550_549, 0.288_998]),
    ] {
        let (mut key, mut value) = (vec![0.0; KEYS * 64], vec![0.0; KEYS]);
        key[(KEYS - 1) * 64..][..32].fill(1.0);
        value[KEYS - 1] = 1.0;
        // The last score's gradient is w · (1 - w), for w = 1 / KEYS.
        let upstream = [(KEYS * KEYS) as f32 / (KEYS - 1) as f32];
        let slices = Slices::new([1, 1, KEYS], &[0.0; 64], &key, &value).upstream(&upstream);
        let found = slices.attend(device, Attention::new(1).scale(1.0).rotary(base));
        let [d_query, ..] = found.block_on()?.gradients.unwrap();
        assert_close(
            "sines",
            &[1, 2, 3, 5].map(|pair| d_query[32 + pair]),
            &sines,
            1e-5,
        );
    }
    Ok(())
}

fn bad_positions_are_refused(device: &Device) -> Outcome {
    let ones = [1.0; 6];
    let (good, two) = (
        Slices::new([1, 1, 1], &ones, &ones, &ones),
        Attention::new(2),
    );
    let refused = |slices: Slices, settings, facts: &[&str]| {
        refuses(slices.attend(device, settings).block_on(), facts);
    };
    refused(good, two.rotary(100.0), &["`rotary`", "3 wide"]);
    refused(good, two.rotary(f32::NAN), &["`rotary`", "NaN"]);
    refused(
        good.relative_bias(&ones[..4]),
        two,
        &["[2·R + 1, 2]", "[2, 2]"],
    );
    let both = good.relative_bias(&ones).bias(&[0.0], Broadcast::Shared);
    refused(both, two, &["`bias` or `relative_bias`"]);
    assert_eq!(
        good.attend(device, two.window(usize::MAX))
            .block_on()?
            .output,
        ones
    );
    Ok(())
}

fn dropout_is_even_and_independent(_: &Device) -> Outcome {
    let dropped = |seed| -> wgpu_attn::Result<Vec<bool>> {
        let mut problem = Problem::plain(seed, [4, 4], [250; 2], [vec![250], vec![250]], [1, 1]);
        problem.dropout = 0.25;
        Ok(applied_weights(&problem)?
            .iter()
            .map(|weight| *weight == 0.0)
            .collect())
    };
    let (mask, other_seed) = (dropped(0)?, dropped(1)?);
    let both = |other: &[bool]| {
        mask.iter().zip(other).filter(|(a, b)| **a && **b).count() as f64 / other.len() as f64
    };
    // Five standard deviations of a share of 250,000 draws.
    assert!((both(&mask) - 0.25).abs() < 0.0045);
    for other in [&mask[1..], &mask[250..], &mask[250 * 250..], &other_seed] {
        assert!((both(other) - 0.0625).abs() < 0.003);
    }
    Ok(())
}
