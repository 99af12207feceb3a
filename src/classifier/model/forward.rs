//! Runs a network over any number of examples, for their outputs or their scores.

use std::collections::VecDeque;
use std::ops::Range;

use super::Network;
use crate::Result;
use crate::classifier::encoders::{Dataset, Thinning};
use crate::classifier::tasks::{Evaluation, Prediction};

impl Network {
    /// Scores labelled examples. A label past the model's own counts as a mistake.
    pub async fn evaluate(&mut self, data: &Dataset) -> Result<Evaluation> {
        let (truths, mut scorer) = (data.required_truths()?, self.model.task.rules().scorer());
        self.for_each_batch(data, |network, examples, outputs| {
            let mut scored = network.predictions(&outputs).zip(examples);
            scored
                .try_for_each(|(prediction, example)| scorer.add(&prediction?, truths.get(example)))
        })
        .await?;
        Ok(scorer.finish())
    }

    /// The head's outputs, `[examples, labels]`.
    pub async fn logits(&mut self, data: &Dataset) -> Result<Vec<f32>> {
        let mut all = Vec::with_capacity(data.len() * self.outputs.width());
        self.for_each_batch(data, |_, _, outputs| {
            all.extend(outputs);
            Ok(())
        })
        .await?;
        Ok(all)
    }

    /// What the task makes of each row of the head's outputs.
    pub(super) fn predictions(&self, outputs: &[f32]) -> impl Iterator<Item = Result<Prediction>> {
        let rows = outputs.chunks(self.outputs.width());
        rows.map(|row| self.model.task.predict(row, self.model.temperature))
    }

    /// Hands over each batch's examples and outputs, in order. A GPU has the next batches meanwhile.
    async fn for_each_batch(
        &mut self,
        data: &Dataset,
        mut take: impl FnMut(&Self, Range<usize>, Vec<f32>) -> Result<()>,
    ) -> Result<()> {
        const AHEAD: usize = 3;
        let mut waiting = self.batches(data.lengths()).into_iter();
        let mut queued = VecDeque::new();
        loop {
            for examples in waiting.by_ref().take(AHEAD - queued.len()) {
                self.forward(data, examples.clone())?;
                queued.push_back((examples, self.session.start_reading(self.outputs)?));
            }
            let Some((examples, outputs)) = queued.pop_front() else {
                return Ok(());
            };
            let mut outputs = outputs.finish().await?;
            self.model.hedge(data, examples.clone(), &mut outputs);
            take(self, examples, outputs)?;
        }
    }

    /// Runs one batch.
    pub(super) fn forward(&mut self, data: &Dataset, examples: Range<usize>) -> Result<()> {
        let batch = self.inputs(data, &Vec::from_iter(examples), &mut Thinning::none())?;
        self.session.forward(&batch)
    }
}
