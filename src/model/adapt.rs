//! Fits a trained model to new data, so that training can go on from it.

use super::{Architecture, EMBEDDING, Model};
use crate::Result;
use crate::data::{Features, Labels, SubwordFeatures};
use crate::error::ensure;
use crate::files::LabelledFile;

/// The tensors that have a row for each class.
const HEAD: [&str; 2] = ["classifier.weight", "classifier.bias"];

impl Model {
    /// The model with room for a file's labels, and for the words of its training `rows`. What is
    /// new starts at zero, and the rest keeps its weights.
    ///
    /// A file that shares no label with the model is another task: its labels replace the old ones.
    ///
    /// A pretrained model keeps its tokenizer. It keeps its head if the labels are the same, and
    /// else gets a new one, which `seed` decides.
    pub fn adapted(
        mut self,
        file: &LabelledFile,
        rows: &[usize],
        max_len: Option<usize>,
        seed: u64,
    ) -> Result<Self> {
        if let (Architecture::Pretrained(encoder), Features::Subwords(features)) =
            (&mut self.config.architecture, &mut self.config.features)
        {
            features.max_len = max_len.unwrap_or(features.max_len);
            let (shortest, longest) = (SubwordFeatures::SHORTEST, encoder.longest());
            ensure!(
                (shortest..=longest).contains(&features.max_len),
                "this model's length limit (--max-len) must be from {shortest} to {longest} tokens"
            );
            let head = (&mut self.weights, &mut self.config.labels);
            encoder.fit_head(head, &file.labels, seed);
            return Ok(Self::new(self.config, self.weights));
        }

        let width = self.config.architecture.dim();
        self.config
            .features
            .extend(&file.inputs, rows, max_len, width)?;
        if let Features::Text(text) = &self.config.features {
            self.resize(EMBEDDING, usize::MAX, text.vocabulary.len());
        }

        let old = &self.config.labels;
        let is_same_task = old.classes(&file.labels).iter().any(Option::is_some);
        let (kept, labels) = match is_same_task {
            true => (old.0.len(), old.extended(&file.labels)),
            false => (0, Labels::of(&file.labels)),
        };
        HEAD.iter()
            .for_each(|name| self.resize(name, kept, labels.0.len()));
        self.config.labels = labels;
        Ok(Self::new(self.config, self.weights))
    }

    /// Gives a tensor `rows` rows: up to `kept` of its own, and then zeros. One that is missing or
    /// misshapen is left for the network to refuse.
    fn resize(&mut self, name: &str, kept: usize, rows: usize) {
        if let Some(array) = self.weights.get_mut(name)
            && let Some(height @ 1..) = array.shape.first_mut()
        {
            let width = array.values.len() / *height;
            array.values.truncate(kept.saturating_mul(width));
            array.values.resize(rows * width, 0.0);
            *height = rows;
        }
    }
}
