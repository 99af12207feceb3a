//! Gives a pretrained encoder the head for a task.

use super::Pretrained;
use crate::seed::derive_seed;
use crate::{Array, Init, Weights};

/// The linear layers between the first token's vector and the logits.
pub(super) const LAYERS: [&str; 2] = ["pooler", "classifier"];

/// How `transformers` starts a new layer's weight. The bias starts at 0.
const NEW_WEIGHT: Init = Init::Normal(0.02);

impl Pretrained {
    /// Draws the classifier anew, and the pooler too if there is none.
    pub(crate) fn draw_head(&self, weights: &mut Weights, outputs: usize, seed: u64) {
        let [pooler, classifier] = self.head_tensors(outputs);
        for entry in &classifier {
            weights.remove(&entry.ours);
        }
        for (layer, entries) in (0..).zip([pooler, classifier]) {
            for (entry, init) in entries.into_iter().zip([NEW_WEIGHT, Init::Constant(0.0)]) {
                weights.entry(entry.ours).or_insert_with(|| Array {
                    values: init.draw(derive_seed(seed, layer), entry.shape.iter().product()),
                    shape: entry.shape,
                });
            }
        }
    }
}
