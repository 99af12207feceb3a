//! What a gradient may be multiplied by on its way back.

use super::Activation;
use crate::engine::tensor::{DropoutSite, Tensor};

/// A factor on each element: a site's mask, times an activation's slope at some inputs.
#[derive(Clone, Copy, Default)]
pub(crate) struct Gate {
    pub site: DropoutSite,
    pub slope: Option<(Activation, Tensor)>,
}

impl From<DropoutSite> for Gate {
    fn from(site: DropoutSite) -> Self {
        Self { site, slope: None }
    }
}

impl Gate {
    /// Whether all its factors are 1.
    pub fn is_open(self) -> bool {
        self.site.rate == 0.0 && self.slope.is_none()
    }

    pub fn slope_at(self) -> Option<Tensor> {
        self.slope.map(|(_, inputs)| inputs)
    }

    pub fn activation(self) -> Option<Activation> {
        self.slope.map(|(activation, _)| activation)
    }
}
