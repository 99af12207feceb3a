//! Switches tile products to f16 on cooperative matrices, once the driver has shown that it gets
//! them right.

use super::{Fragment, Kernels};
use crate::{Error, Result};

impl Kernels {
    /// The device features that [`Self::into_f16`] needs. wgpu grants them only along with
    /// [`wgpu::ExperimentalFeatures::enabled`].
    pub const F16_FEATURES: wgpu::Features = wgpu::Features::EXPERIMENTAL_COOPERATIVE_MATRIX
        .union(wgpu::Features::PASSTHROUGH_SHADERS)
        .union(wgpu::Features::SHADER_F16)
        .union(wgpu::Features::SUBGROUP);

    /// Kernels that multiply on tensor cores, with f16 inputs and f32 sums. Your buffers stay f32.
    ///
    /// The device also needs 32 KiB of `max_compute_workgroup_storage_size`. Cooperative matrices
    /// are young, so this **submits** a small trial of every tile size to `queue`, and
    /// fails unless the results agree with those in f32.
    pub async fn into_f16(self, adapter: &wgpu::Adapter, queue: &wgpu::Queue) -> Result<Self> {
        let halves = self.clone().into_untried_f16(adapter)?;
        halves.try_against(&self, queue).await?;
        Ok(halves)
    }

    pub(crate) fn into_untried_f16(mut self, adapter: &wgpu::Adapter) -> Result<Self> {
        self.fragment = Some(self.fragment_of(adapter).map_err(Error::no_f16)?);
        Ok(self)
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

#[cfg(all(test, feature = "engine"))]
mod tests {
    use pollster::FutureExt;

    use super::*;
    use crate::{DeviceChoice, Tier};

    fn trial_on_mesa(side: usize, subgroup_width: usize) -> Result<Kernels> {
        let choice = DeviceChoice::Named("llvmpipe".into());
        let device = Tier::F16
            .open_untried(&choice, Default::default())
            .block_on()?;
        let gpu = device.gpu().unwrap();
        let fragment = Fragment {
            side,
            subgroup_width,
        };
        let mut halves = gpu.kernels.clone();
        halves.fragment = Some(fragment);
        let exact = Kernels::new(&halves.device)?;
        halves
            .try_against(&exact, &gpu.queue)
            .block_on()
            .map(|()| halves)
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
