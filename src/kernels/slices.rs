//! Cuts a long reduction into slices that run side by side, and adds them up in a fixed order.

use std::sync::Arc;

use super::{Commands, Grid, Kernel, Kernels, Region, Shader, Shared, shared_struct};
use crate::Result;

const THREADS: usize = 64;

shared_struct! {
    struct Params { slices: u32, weights: u32, biases: u32 }
}

/// Lends a kernel a buffer of at least this many elements, which the next kernel may overwrite.
pub(crate) type Scratch<'a> = &'a mut dyn FnMut(usize) -> Result<Region>;

/// Where a kernel's results go: those for a weight, and perhaps those for its bias.
#[derive(Clone)]
pub(crate) struct Results {
    pub weight: Region,
    pub bias: Option<Region>,
}

/// A kernel that writes its results itself when it runs as one slice. As several, each writes a part
/// of its own, and the parts are then added to the results.
pub(crate) struct Sliced {
    whole: Arc<Kernel>,
    /// The same shader on the parts, and the kernel that adds them up.
    in_parts: Option<[Arc<Kernel>; 2]>,
    lengths: [usize; 2],
    most: usize,
}

impl Sliced {
    /// `lengths` are those of the weight's and the bias's results. `shader` binds either place.
    pub fn new(
        kernels: &Kernels,
        most: usize,
        results: Results,
        lengths: [usize; 2],
        scratch: Scratch,
        shader: impl Fn(Results) -> Shader,
    ) -> Result<Self> {
        let mut sliced = Self {
            whole: kernels.bind(shader(results.clone()))?,
            in_parts: None,
            lengths,
            most,
        };
        if most > 1 {
            let [weights, biases] = lengths.map(|len| most * len);
            let bias_start = weights.next_multiple_of(kernels.binding_alignment());
            let room = scratch(bias_start + biases)?;
            let part = |start, len, like: &Region| {
                let whole = room.clone().of(like.element);
                Region {
                    start,
                    len,
                    ..whole
                }
            };
            let parts = Results {
                weight: part(0, weights, &results.weight),
                bias: (results.bias.as_ref()).map(|bias| part(bias_start, biases, bias)),
            };
            let sum = Shader::new::<Params>("sum_slices", THREADS)
                .read("weight_slices", parts.weight.clone())
                .read("bias_slices", parts.bias.clone())
                .write("weight", results.weight)
                .write("bias", results.bias);
            sliced.in_parts = Some([kernels.bind(shader(parts))?, kernels.bind(sum)?]);
        }
        Ok(sliced)
    }

    /// The nearest number of slices that there is room for.
    pub fn slices(&self, wanted: usize) -> usize {
        wanted.clamp(1, self.most)
    }

    pub fn record(
        &self,
        slices: usize,
        params: impl Shared,
        grid: Grid,
        commands: &mut Commands,
    ) -> Result<()> {
        let Some([in_parts, sum]) = self.in_parts.as_ref().filter(|_| slices > 1) else {
            return commands.dispatch(&self.whole, params, grid);
        };
        commands.dispatch(in_parts, params, grid)?;
        let params = Params {
            slices: slices as u32,
            weights: self.lengths[0] as u32,
            biases: self.lengths[1] as u32,
        };
        let groups = self.lengths[0].div_ceil(4 * THREADS);
        commands.dispatch(sum, params, Grid::light(groups, THREADS, 2 * slices))
    }
}
