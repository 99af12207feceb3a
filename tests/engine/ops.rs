//! The cases of `wgpu_attn::check`: each op on each tier against the CPU, and on the CPU against
//! finite differences.

use wgpu_attn::FutureExt;
use wgpu_attn::check::cases;

use crate::suite::{On, Suite};

pub fn add(suite: &mut Suite) {
    for case in cases() {
        let name = format!("ops::{}", case.name().replace(", ", "::").replace(' ', "_"));
        if case.is_smooth() {
            let case = case.clone();
            suite.add(&name, On::Cpu, move |_| {
                for seed in 0..3 {
                    let comparison = case.against_finite_differences(seed).block_on()?;
                    assert!(comparison.passed, "seed {seed}: {comparison:?}");
                }
                Ok(())
            });
        }
        suite.add(&name, On::Gpu, move |device| {
            for seed in 0..2 {
                let comparison = case.against_cpu(device, seed).block_on()?;
                assert!(comparison.passed, "seed {seed}: {comparison:?}");
            }
            Ok(())
        });
    }
}
