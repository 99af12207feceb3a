//! Every op on a device against the CPU, and its gradients against finite differences.
//!
//! One [`Case`] drives both. Its shapes are odd and seeded; its op stands in the middle of a graph,
//! with each input used twice; and the rows that a batch leaves unused hold NaN, which must neither
//! reach a result nor be overwritten.

mod cases;
mod rig;
mod setup;

use std::fmt;
use std::sync::Arc;

use approx::relative_eq;

use crate::kernels::{TileSize, relative_error};
use crate::{Device, Init, Precision, Result, Tensor};
use rig::{Nudge, Rig};

pub use cases::cases;
pub use setup::Setup;

type Build = dyn Fn(&mut Rig) -> Result<Tensor> + Send + Sync;

/// One op, with one choice of its options.
#[derive(Clone)]
pub struct Case {
    name: String,
    build: Arc<Build>,
    tile: Option<TileSize>,
    /// Whether it is about the update, which is compared too.
    updates: bool,
    /// Whether finite differences apply: they mean nothing across a kink.
    smooth: bool,
}

/// How far some results are from their reference.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Comparison {
    /// The largest relative error of any array: the norm of the difference over that of the reference.
    pub error: f32,
    /// The most that passes.
    pub tolerance: f32,
    /// Whether all arrays are within it, with no element far off and no NaN on either side.
    pub passed: bool,
}

impl Comparison {
    /// Compares one array.
    pub fn new(found: &[f32], expected: &[f32], tolerance: f32) -> Self {
        let error = relative_error(found, expected);
        // A norm hides a single wrong element of a large array.
        let epsilon = 4.0
            * tolerance
            * expected
                .iter()
                .fold(0.0, |largest, it| it.abs().max(largest));
        let passed = error <= tolerance && relative_eq!(found, expected, epsilon = epsilon);
        Self {
            error,
            tolerance,
            passed,
        }
    }

    /// The relative error that rounding explains in one pass.
    pub fn tolerance(precision: Precision) -> f32 {
        match precision {
            Precision::F32 => 1e-5,
            Precision::F16 => 5e-3,
        }
    }

    fn and(self, other: Self) -> Self {
        let worse = if self.error.is_nan() || self.error >= other.error {
            self
        } else {
            other
        };
        let passed = self.passed && other.passed;
        Self { passed, ..worse }
    }
}

impl fmt::Debug for Case {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_tuple("Case").field(&self.name).finish()
    }
}

impl Case {
    /// A case of your own, such as a [custom op](crate::custom) or a layer. `build` applies it to
    /// random inputs, and returns its output.
    pub fn new(
        name: &str,
        build: impl Fn(&mut Setup) -> Result<Tensor> + Send + Sync + 'static,
    ) -> Self {
        Self {
            name: name.into(),
            build: Arc::new(move |rig| build(&mut Setup::new(rig))),
            tile: None,
            updates: false,
            smooth: true,
        }
    }

    /// What it covers.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether [`Self::against_finite_differences`] applies.
    pub fn is_smooth(&self) -> bool {
        self.smooth
    }

    /// Compares the outputs and all gradients on a device with those on the CPU.
    pub async fn against_cpu(&self, device: &Device, seed: u64) -> Result<Comparison> {
        let expected = Rig::run(self, &Device::cpu(), seed, None).await?;
        let found = Rig::run(self, &device.with_tile(self.tile), seed, None).await?;
        let tolerance = Comparison::tolerance(device.precision());
        let pairs = found.arrays().zip(expected.arrays());
        let comparisons =
            pairs.map(|(found, expected)| Comparison::new(found, expected, tolerance));
        Ok(comparisons.fold(Comparison::new(&[], &[], tolerance), Comparison::and))
    }

    /// Compares, on the CPU, each input's and parameter's gradient along a random direction with the
    /// objective's central difference.
    pub async fn against_finite_differences(&self, seed: u64) -> Result<Comparison> {
        // Between the rounding of f32 at smaller steps and curvature at larger ones, both errors
        // stay below the tolerance.
        const STEP: f32 = 4e-3;
        const TOLERANCE: f32 = 5e-3;
        let cpu = Device::cpu();
        let centre = Rig::run(self, &cpu, seed, None).await?;
        let mut all = Comparison::new(&[], &[], TOLERANCE);
        for (variable, gradient) in centre.gradients.iter().enumerate() {
            let direction = Init::Normal(1.0).draw(seed ^ variable as u64, gradient.len());
            let mut ends = [0.0; 2];
            for (end, step) in ends.iter_mut().zip([STEP, -STEP]) {
                let nudge = Nudge {
                    variable,
                    direction: &direction,
                    step,
                };
                *end = Rig::run(self, &cpu, seed, Some(nudge)).await?.objective;
            }
            let difference = (ends[0] - ends[1]) / f64::from(2.0 * STEP);
            // The slope along a random direction is about as large as the gradient's norm.
            let error = ((dot(gradient, &direction) - difference).abs()
                / dot(gradient, gradient).sqrt()) as f32;
            all = all.and(Comparison {
                error,
                tolerance: TOLERANCE,
                passed: error <= TOLERANCE,
            });
        }
        Ok(all)
    }
}

fn dot(a: &[f32], b: &[f32]) -> f64 {
    a.iter()
        .zip(b)
        .map(|(a, b)| f64::from(*a) * f64::from(*b))
        .sum()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::nn::LayerNorm;
    use crate::{DeviceChoice, FutureExt};

    #[test]
    fn a_comparison_fails_on_nan_on_either_side() {
        for (found, expected) in [(f32::NAN, 0.0), (0.0, f32::NAN), (f32::NAN, f32::NAN)] {
            let (good, bad) = (
                Comparison::new(&[1.0], &[1.0], 1e-5),
                Comparison::new(&[1.0, found], &[1.0, expected], 1e-5),
            );
            assert!(good.passed);
            for both in [good.and(bad), bad.and(good)] {
                assert!(!both.passed && both.error.is_nan());
            }
        }
    }

    /// With many threads, products are cut by columns as well as by rows.
    #[test]
    fn the_number_of_threads_changes_only_the_rounding() {
        let pools = [1, 12].map(|threads| {
            rayon::ThreadPoolBuilder::new()
                .num_threads(threads)
                .build()
                .unwrap()
        });
        for case in cases() {
            let run = || Rig::run(&case, &Device::cpu(), 0, None).block_on().unwrap();
            let [alone, shared] = pools.each_ref().map(|pool| pool.install(run));
            for (alone, shared) in alone.arrays().zip(shared.arrays()) {
                assert!(Comparison::new(shared, alone, 1e-5).passed, "{}", case.name);
            }
        }
    }

    /// Rows this narrow go 16 to a workgroup. It is too slow to be among the usual cases.
    #[test]
    #[ignore = "needs a GPU adapter"]
    fn more_groups_than_an_axis_takes_leave_the_sentinels() {
        let case = Case {
            build: Arc::new(|rig| {
                let sequences = rig.sequences(1_048_577..=1_048_577);
                let x = rig.vectors(sequences, 7)?;
                LayerNorm::new()
                    .learned(false)
                    .apply(&mut rig.graph, "norm", x)
            }),
            ..cases().remove(0)
        };
        let device = Device::open(&DeviceChoice::Gpu, &Default::default())
            .block_on()
            .unwrap();
        let comparison = case.against_cpu(&device, 0).block_on().unwrap();
        assert!(comparison.passed, "{comparison:?}");
    }

    #[test]
    fn a_comparison_fails_on_one_wrong_element_or_another_length() {
        let mut found = vec![1.0; 1_000_000];
        found[7] = 1.001;
        assert!(!Comparison::new(&found, &vec![1.0; 1_000_000], 1e-5).passed);
        assert!(!Comparison::new(&[1.0], &[1.0, 1.0], 1e-5).passed);
    }
}
