//! Cuts a long reduction into slices that run side by side, and adds them up in a fixed order.

use std::sync::Arc;

use super::{Commands, Grid, Kernel, Kernels, Region, Shader, shared_struct};
use crate::Result;

const THREADS: usize = 64;

shared_struct! {
    struct Params { slices: u32, weights: u32, biases: u32 }
}

/// Lends a kernel a buffer of at least this many elements, which the next kernel may overwrite.
pub(crate) type Scratch<'a> = &'a mut dyn FnMut(usize) -> Result<Region>;

/// The gradient of a weight, and perhaps of its bias, each with its length.
pub(crate) type Gradients = ((Region, usize), Option<(Region, usize)>);

pub(crate) struct Slices {
    kernel: Arc<Kernel>,
    weights: usize,
    biases: usize,
    /// Where each slice writes its part of the weight's gradient.
    pub weight: Region,
    /// And of the bias's.
    pub bias: Option<Region>,
}

impl Slices {
    /// Room for `most` slices, which [`Self::record`] adds to the gradients.
    pub fn new(
        kernels: &Kernels,
        most: usize,
        gradients: Gradients,
        scratch: Scratch,
    ) -> Result<Self> {
        let ((weight, weights), bias) = gradients;
        let (bias, biases) = bias.unzip();
        let biases = biases.unwrap_or(0);
        let bias_start = (most * weights).next_multiple_of(kernels.binding_alignment());
        let room = scratch(bias_start + most * biases)?;
        let part = |start, len, like: &Region| {
            let whole = room.clone().of(like.element);
            Region {
                start,
                len,
                ..whole
            }
        };
        let weight_slices = part(0, most * weights, &weight);
        let bias_slices = (bias.as_ref()).map(|bias| part(bias_start, most * biases, bias));
        let shader = Shader::new::<Params>("sum_slices", THREADS)
            .read("weight_slices", weight_slices.clone())
            .read("bias_slices", bias_slices.clone())
            .write("weight", weight)
            .write("bias", bias);
        Ok(Self {
            kernel: kernels.bind(shader)?,
            weights,
            biases,
            weight: weight_slices,
            bias: bias_slices,
        })
    }

    pub fn record(&self, slices: usize, commands: &mut Commands) -> Result<()> {
        let params = Params {
            slices: slices as u32,
            weights: self.weights as u32,
            biases: self.biases as u32,
        };
        let groups = self.weights.div_ceil(4 * THREADS);
        commands.dispatch(
            &self.kernel,
            params,
            Grid::light(groups, THREADS, 2 * slices),
        )
    }
}
