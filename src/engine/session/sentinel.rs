//! Catches kernels that reach past the live rows, in a session whose buffers have guards.

use super::Session;
use crate::engine::tensor::{Count, Place, Shape, Tensor};
use crate::{Error, Result};

impl Session {
    /// A signalling NaN, which arithmetic changes. Each buffer has its own, so a copy shows too.
    fn sentinel(place: Place) -> u32 {
        0x7f90_0000 + place.buffer as u32
    }

    /// Activations and inputs, each with its shape.
    fn guarded_places(&self) -> Vec<(Shape, Place)> {
        let inputs = self
            .graph
            .inputs
            .tensors
            .iter()
            .chain(&self.graph.inputs.upstreams);
        let outputs = self.graph.ops.iter().flat_map(|op| op.outputs());
        let is_state = |tensor: &Tensor| {
            let is_fixed = tensor
                .shape
                .dims()
                .iter()
                .all(|dim| dim.count == Count::One);
            is_fixed || self.graph.totals.contains(tensor)
        };
        let tensors = inputs
            .copied()
            .chain(outputs)
            .filter(|tensor| !is_state(tensor));
        tensors
            .map(|tensor| (tensor.shape, self.plan.place(tensor)))
            .collect()
    }

    /// Fills them with NaN, which shows in the results if a kernel reads past the live rows.
    pub(crate) fn set_sentinels(&mut self) -> Result<()> {
        for (_, place) in self.guarded_places() {
            let sentinels = vec![f32::from_bits(Self::sentinel(place)); place.len];
            self.executor.write(place, &sentinels)?;
        }
        Ok(())
    }

    /// Fails if a kernel has written past the live rows.
    pub(crate) async fn check_sentinels(&mut self) -> Result<()> {
        for (shape, place) in self.guarded_places() {
            let spare = &self.executor.read(place).await?[self.sizes.len(shape)..];
            if spare
                .iter()
                .any(|value| value.to_bits() != Self::sentinel(place))
            {
                return Err(Error::Device(format!(
                    "a kernel wrote past the end of {shape}"
                )));
            }
        }
        Ok(())
    }
}
