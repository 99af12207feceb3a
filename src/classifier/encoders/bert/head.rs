//! Gives a pretrained encoder the head for a task.

use super::{Entry, Family, Pretrained};
use crate::seed::derive_seed;
use crate::{Init, Weights};

/// The linear layers between a text's vector and the logits.
pub(super) const LAYERS: [&str; 2] = ["pooler", "classifier"];

/// What a pooler that passes its input on multiplies it by, if its values are about 1. So little leaves
/// tanh nearly straight.
const POOLER_GAIN: f32 = 0.25;

/// How `transformers` starts a tensor of a new head.
fn first_values(entry: &Entry, seed: u64) -> Vec<f32> {
    let init = match entry.shape[..] {
        [_, _] => Init::Normal(0.02),
        _ => Init::Constant(f32::from(entry.theirs.ends_with("norm.weight"))),
    };
    init.draw(seed, entry.shape.iter().product())
}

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
    /// Draws the classifier anew, and the pooler too if there is none for what the stock head reads.
    pub(crate) fn draw_head(&mut self, weights: &mut Weights, outputs: usize, seed: u64) {
        let had_mean_layer = self.has_mean_layer();
        (self.reads_mean, self.fits_head_first) = (self.reads_mean && !had_mean_layer, false);
        let [pooler, classifier] = self.head_tensors(outputs);
        for (layer, (entries, is_spent)) in
            (0..).zip([(pooler, had_mean_layer), (classifier, true)])
        {
            for entry in entries {
                if is_spent || !weights.contains_key(&entry.ours[0]) {
                    let values = first_values(&entry, derive_seed(seed, layer));
                    weights.extend(entry.split(values));
                }
            }
        }
    }

    /// Whether its pooler can pass its input on, as [`Self::start_fitted_head`] needs.
    pub(crate) fn can_fit_head_first(&self) -> bool {
        self.modern.is_none()
    }

    /// Lets a new head read the mean of the tokens, or failing that the first, through a pooler that
    /// passes it on.
    pub(crate) fn start_fitted_head(&mut self, weights: &mut Weights) {
        (self.fits_head_first, self.reads_mean) = (true, self.can_take_mean_layer());
        let last_gains = weights.get(&format!(
            "layers.{}.feed_forward_norm.weight",
            self.layers - 1
        ));
        // The mean is normalised, and the first token is as large as the last norm makes it.
        let mean_square = last_gains.filter(|_| !self.reads_mean).map_or(1.0, |it| {
            it.values.iter().map(|it| it * it).sum::<f32>() / self.dim as f32
        });
        let gain = POOLER_GAIN / mean_square.sqrt().max(1e-3);
        // ReLU is straight only above 0.
        let bias = f32::from(self.family == Family::DistilBert);
        let [pooler, _] = self.head_tensors(0);
        for (entry, values) in pooler
            .into_iter()
            .zip([diagonal(self.dim, gain), vec![bias; self.dim]])
        {
            weights.extend(entry.split(values));
        }
    }

    /// About how long a vector from that pooler is, without its bias.
    pub(crate) fn summary_length(&self) -> f32 {
        POOLER_GAIN * (self.dim as f32).sqrt()
    }
}
