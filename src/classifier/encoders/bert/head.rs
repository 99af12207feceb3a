//! Gives a pretrained encoder the head for a task.

use super::{Entry, Family, Pretrained};
use crate::seed::derive_seed;
use crate::{Array, Init, Weights};

/// The linear layers between a text's vector and the logits.
pub(super) const LAYERS: [&str; 2] = ["pooler", "classifier"];

/// How `transformers` starts a new layer's weight. The bias starts at 0.
const NEW_WEIGHT: Init = Init::Normal(0.02);

/// What the pooler of a mean starts by multiplying it with. So little leaves tanh nearly straight.
const POOLER_GAIN: f32 = 0.25;

/// A square matrix that multiplies by `factor`.
pub(super) fn diagonal(dim: usize, factor: f32) -> Vec<f32> {
    let mut values = vec![0.0; dim * dim];
    values
        .iter_mut()
        .step_by(dim + 1)
        .for_each(|it| *it = factor);
    values
}

impl Pretrained {
    /// Draws the classifier anew, for the first token, and the pooler too if there is none for that.
    pub(crate) fn draw_head(&mut self, weights: &mut Weights, outputs: usize, seed: u64) {
        let [pooler, classifier] = self.head_tensors(outputs);
        let read_mean = std::mem::take(&mut self.reads_mean);
        for entry in pooler.iter().filter(|_| read_mean).chain(&classifier) {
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

    /// Lets a new head read the mean of the tokens, through a pooler that passes it on.
    pub(crate) fn read_mean(&mut self, weights: &mut Weights) {
        self.reads_mean = true;
        // ReLU is straight only above 0.
        let bias = f32::from(self.family == Family::DistilBert);
        let [pooler, _] = self.head_tensors(0);
        let values = [diagonal(self.dim, POOLER_GAIN), vec![bias; self.dim]];
        for (Entry { ours, shape, .. }, values) in pooler.into_iter().zip(values) {
            weights.insert(ours, Array { shape, values });
        }
    }

    /// About how long a vector from that pooler is, without its bias.
    pub(crate) fn summary_length(&self) -> f32 {
        POOLER_GAIN * (self.dim as f32).sqrt()
    }
}
