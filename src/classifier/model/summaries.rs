//! What the head reads, for fitting it apart from the encoder.

use super::Network;
use crate::Result;
use crate::classifier::encoders::Dataset;

impl Network {
    /// The head's inputs, `[examples, width]`.
    pub(crate) async fn summaries(&mut self, data: &Dataset) -> Result<Vec<f32>> {
        let mut all = Vec::with_capacity(data.len() * self.summary.width());
        for examples in self.batches(data.lengths()) {
            self.forward(data, examples)?;
            all.extend(self.session.read(self.summary).await?);
        }
        Ok(all)
    }
}
