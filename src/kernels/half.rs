//! Switches tile products to f16 on cooperative matrices, once the driver has shown that it gets
//! them right.

use super::matmul::{Epilogue, MatmulKernel, MatmulSize};
use super::tile::{Fragment, TileSize};
use super::{AttentionCall, AttentionGradients, Commands, Kernels, Lengths, Region, View, Work};
use crate::dropout::{Mask, derive_seed};
use crate::{Attention, Error, Result};

/// The relative error that f16 inputs explain.
const TOLERANCE: f32 = 5e-3;

// The trial's sizes fill some tiles and leave others partly empty. It has enough blocks
// that workgroups run side by side.
const BLOCKS: usize = 48;
const ROWS: usize = 72;
const WIDTH: usize = 40;

impl Kernels {
    /// The device features that [`Self::into_f16`] needs. wgpu grants them only along with
    /// [`wgpu::ExperimentalFeatures::enabled`].
    pub const F16_FEATURES: wgpu::Features = wgpu::Features::EXPERIMENTAL_COOPERATIVE_MATRIX
        .union(wgpu::Features::SHADER_F16)
        .union(wgpu::Features::SUBGROUP);

    /// Kernels that multiply on tensor cores, with f16 inputs and f32 sums. Buffers stay f32.
    ///
    /// The device also needs 32 KiB of `max_compute_workgroup_storage_size`. Cooperative matrices
    /// are young, so this **submits** a small trial of every tile size to `queue`, and
    /// fails unless the results agree with those in f32.
    pub async fn into_f16(self, adapter: &wgpu::Adapter, queue: &wgpu::Queue) -> Result<Self> {
        let fragment = self.fragment_of(adapter).map_err(Error::no_f16)?;
        self.with_fragment(fragment, queue).await
    }

    /// Whether products take f16 inputs.
    pub fn uses_f16(&self) -> bool {
        self.fragment.is_some()
    }

    fn fragment_of(&self, adapter: &wgpu::Adapter) -> Result<Fragment, String> {
        let missing = Self::F16_FEATURES - self.device.features();
        if !missing.is_empty() {
            return Err(format!("the device lacks {missing}"));
        }
        if !self.uses_subgroups() || self.limits.max_compute_workgroup_storage_size < 32 * 1024 {
            return Err("it needs subgroups and 32 KiB of workgroup memory".into());
        }
        Fragment::of(adapter)
            .ok_or("the device has no 8 × 8 or 16 × 16 matrices of f16 with f32 sums".into())
    }

    async fn with_fragment(mut self, fragment: Fragment, queue: &wgpu::Queue) -> Result<Self> {
        let mut exact = self.clone();
        exact.options.tile = Some(TileSize::Small);
        let expected = exact.trial(queue).await?;
        self.fragment = Some(fragment);
        for size in TileSize::ALL {
            let mut candidate = self.clone();
            candidate.options.tile = Some(size);
            let results = candidate.trial(queue).await?;
            for ((name, found), (_, expected)) in results.iter().zip(&expected) {
                let error = relative_error(found, expected);
                if error.is_nan() || error > TOLERANCE {
                    return Err(Error::Device(format!(
                        "f16 cannot be trusted: the driver gets {name} wrong (relative error {error:.1e})"
                    )));
                }
            }
        }
        Ok(self)
    }

    /// Runs each form of matmul, and attention both ways, on fixed inputs.
    async fn trial(&self, queue: &wgpu::Queue) -> Result<Vec<(&'static str, Vec<f32>)>> {
        let matrix = || Ok(self.allocate(BLOCKS * ROWS * WIDTH)?.of("vec4f"));
        let random = |seed| {
            let region: Region = matrix()?;
            let draw = |index| (derive_seed(seed, index) >> 40) as f32 / (1 << 23) as f32 - 1.0;
            let values: Vec<f32> = (0..region.len as u64).map(draw).collect();
            queue.write_buffer(&region.buffer, 0, bytemuck::cast_slice(&values));
            Ok(region)
        };
        let [query, key, value, d_output] = [random(0)?, random(1)?, random(2)?, random(3)?];
        let mut results = Vec::new();

        let mut products = Commands::new(self);
        let size = MatmulSize {
            blocks: BLOCKS,
            rows: ROWS,
            columns: WIDTH,
            depth: WIDTH,
        };
        for transposes in [[false, false], [false, true], [true, false], [true, true]] {
            let operands = [query.clone(), key.clone(), matrix()?];
            results.push(("matmul", operands[2].clone()));
            let scratch = &mut |len| self.allocate(len);
            MatmulKernel::new(
                self,
                operands,
                transposes,
                Epilogue::default(),
                size,
                scratch,
            )?
            .record(size, Mask::default(), &mut products)?;
        }

        fn view(region: &Region) -> View<'_> {
            View::by_head(&region.buffer, [BLOCKS, ROWS, WIDTH])
        }
        let [output, d_query, d_key, d_value] = [matrix()?, matrix()?, matrix()?, matrix()?];
        let stats = self.allocate(4 * BLOCKS * ROWS)?;
        let call = AttentionCall {
            settings: Attention::new(BLOCKS),
            lengths: Lengths::Packed {
                query_lengths: &[ROWS],
                key_lengths: &[ROWS],
            },
            key_width: WIDTH,
            value_width: WIDTH,
            query: view(&query),
            key: view(&key),
            value: view(&value),
            output: view(&output),
            stats: &stats.buffer,
            mask: None,
            bias: None,
            seed: 0,
        };
        let gradients = AttentionGradients {
            output: view(&d_output),
            query: view(&d_query),
            key: view(&d_key),
            value: view(&d_value),
        };
        let mut encoder = self.device.create_command_encoder(&Default::default());
        Work::new(self, products)?.encode(&mut encoder);
        self.attention(&call)?.encode(&mut encoder);
        self.attention_backward(&call, &gradients)?
            .encode(&mut encoder);
        queue.submit([encoder.finish()]);
        results.push(("attention", output));
        results.extend([d_query, d_key, d_value].map(|region| ("attention's backward", region)));

        let mut values = Vec::new();
        for (name, region) in results {
            values.push((name, self.read(queue, &region).await?));
        }
        Ok(values)
    }
}

impl Fragment {
    /// The largest that an adapter has and the shaders can use.
    pub(crate) fn of(adapter: &wgpu::Adapter) -> Option<Self> {
        use wgpu::CooperativeScalarType::{F16, F32};
        let info = adapter.get_info();
        let subgroup_width = match info.backend {
            // Metal reports a range, but the GPUs that have its matrices are all 32 wide.
            wgpu::Backend::Metal => 32,
            _ => info.subgroup_max_size as usize,
        };
        // A shape that is not listed runs without an error, but may give wrong values.
        let listed = adapter.cooperative_matrix_properties();
        let is_usable = |side: &usize| {
            let is_listed = listed.iter().any(|shape| {
                [shape.m_size, shape.n_size, shape.k_size] == [*side as u32; 3]
                    && (shape.ab_type, shape.cr_type) == (F16, F32)
            });
            // Each subgroup needs at least one fragment of sums, and a thread holds 16 sums.
            is_listed && (side * side / 16..=64).contains(&subgroup_width)
        };
        let side = [16, 8].into_iter().find(is_usable)?;
        Some(Self {
            side,
            subgroup_width,
        })
    }
}

impl Error {
    pub(crate) fn no_f16(cause: impl std::fmt::Display) -> Self {
        Self::Unsupported(format!("f16 is not available: {cause}"))
    }
}

/// The norm of the difference over the norm of what was expected. NaN if either holds one.
pub(crate) fn relative_error(found: &[f32], expected: &[f32]) -> f32 {
    let square = |value: f32| f64::from(value).powi(2);
    let difference: f64 = found
        .iter()
        .zip(expected)
        .fold(0.0, |sum, (a, b)| sum + square(a - b));
    let size: f64 = expected.iter().copied().map(square).sum();
    (difference / size.max(f64::MIN_POSITIVE)).sqrt() as f32
}

#[cfg(all(test, feature = "engine"))]
mod tests {
    use pollster::FutureExt;

    use super::*;
    use crate::{DeviceChoice, Tier};

    fn trial_on_mesa(side: usize, subgroup_width: usize) -> Result<Kernels> {
        let choice = DeviceChoice::Named("llvmpipe".into());
        let device = Tier::F16.open(&choice, Default::default()).block_on()?;
        let gpu = device.gpu().unwrap();
        let fragment = Fragment {
            side,
            subgroup_width,
        };
        Kernels::new(&gpu.kernels.device)?
            .with_fragment(fragment, &gpu.queue)
            .block_on()
    }

    /// Mesa does not list 16 × 16 matrices, but computes them. Its subgroups are 8 wide, so the spare
    /// ones repeat the work of others here.
    #[test]
    #[ignore = "needs Mesa's software driver, version 26.2"]
    fn the_shaders_for_16_by_16_matrices_pass_the_trial() {
        assert!(trial_on_mesa(16, 32).unwrap().uses_f16());
    }

    /// Subgroups that are wider than the driver says leave half of the fragments to nobody.
    #[test]
    #[ignore = "needs Mesa's software driver, version 26.2"]
    fn the_trial_catches_a_driver_that_computes_wrongly() {
        let refusal = trial_on_mesa(8, 4).unwrap_err().to_string();
        assert!(
            refusal.contains("the driver gets matmul wrong"),
            "{refusal}"
        );
    }
}
