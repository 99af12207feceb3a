//! Gives a pretrained encoder the head for a task.

use super::Pretrained;
use crate::data::Labels;
use crate::seed::derive_seed;
use crate::{Array, Init, Weights};

/// The linear layers between the first token's vector and the logits.
pub(super) const LAYERS: [&str; 2] = ["pooler", "classifier"];

/// How `transformers` starts a new layer's weight. The bias starts at 0.
const NEW_WEIGHT: Init = Init::Normal(0.02);

impl Pretrained {
    /// Keeps the head if its `labels` are those of the examples, in any order. Otherwise the
    /// classifier is drawn anew, and so is the pooler if there is none.
    pub(in crate::model) fn fit_head(
        &mut self,
        (weights, labels): (&mut Weights, &mut Labels),
        examples: &[String],
        seed: u64,
    ) {
        let wanted = Labels::of(examples);
        let sorted = |labels: &Labels| Labels::of(&labels.0);
        self.has_new_head = sorted(labels) != wanted;
        if !self.has_new_head {
            return;
        }
        let [pooler, classifier] = self.head_tensors(wanted.0.len());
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
        *labels = wanted;
    }
}
