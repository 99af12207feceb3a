//! Fits a trained model to new data, so that training can go on from it.

use super::{HEAD_BIAS, HEAD_WEIGHT, Model};
use crate::classifier::encoders::words::PieceChoice;
use crate::classifier::encoders::{Architecture, Features, LINEAR_TABLE, SubwordFeatures};
use crate::classifier::files::{Inputs, LabelledFile};
use crate::classifier::tasks::{Answers, Labels, Task, Truths};
use crate::error::ensure;
use crate::{Array, Result};

impl Model {
    /// The model for one class an example, with room for a file's classes, and for the words of its
    /// training `rows`. What is new starts at zero, and the rest keeps its weights.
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
        self.adapt_encoder(PieceChoice::Shared, &file.inputs, rows, max_len)?;
        self.adapt_head(Task::default(), file, rows, seed)?;
        Ok(self)
    }

    /// Prepares a pretrained encoder's new head for being fitted before the first step.
    pub(crate) fn start_fitted_head(&mut self) {
        if let Architecture::Pretrained(encoder) = &mut self.config.architecture {
            encoder.start_fitted_head(&mut self.weights);
        }
    }

    pub(crate) fn adapt_encoder(
        &mut self,
        choice: PieceChoice,
        inputs: &Inputs,
        rows: &[usize],
        max_len: Option<usize>,
    ) -> Result<()> {
        match (&self.config.architecture, &mut self.config.features) {
            (Architecture::Pretrained(encoder), Features::Subwords(features)) => {
                features.max_len = max_len.unwrap_or(features.max_len);
                features.texts = Some(inputs.most_texts());
                let (shortest, longest) = (SubwordFeatures::SHORTEST, encoder.longest());
                ensure!(
                    (shortest..=longest).contains(&features.max_len),
                    "this model's length limit (`max_len`) must be from {shortest} to {longest} tokens"
                );
            }
            (layers, features) => features.extend(
                choice,
                inputs,
                rows,
                max_len,
                layers.dim(),
                &mut self.weights,
            )?,
        }
        Ok(())
    }

    /// Whether its head goes on with this task and file.
    pub(crate) fn keeps_head(&self, task: &Task, file: &LabelledFile) -> Result<bool> {
        let old = &self.config.labels;
        let are_the_same = |it: Answers| {
            it.labels == *old && [0, old.0.len()].contains(&it.truths.distinct_labels())
        };
        Ok(self.task.name() == task.name()
            && self.task.rules().goes_on_with(file, old)
            && match self.config.architecture {
                Architecture::Pretrained(_) => are_the_same(task.rules().read(file, old)?),
                _ => true,
            })
    }

    /// It gives the file's answers, numbered as the head's labels now are.
    pub(crate) fn adapt_head(
        &mut self,
        task: Task,
        file: &LabelledFile,
        rows: &[usize],
        seed: u64,
    ) -> Result<Truths> {
        let (old, keeps_head) = (&self.config.labels, self.keeps_head(&task, file)?);
        let known = if keeps_head { old } else { &Labels(Vec::new()) };
        let (kept, Answers { labels, truths, .. }) =
            (known.0.len(), task.rules().read(file, known)?);
        task.rules().check(&labels)?;
        let outputs = labels.0.len();
        (self.config.labels, self.temperature) = (labels, 1.0);
        if !keeps_head {
            self.task = task;
        }

        if let Architecture::Pretrained(encoder) = &mut self.config.architecture {
            encoder.has_new_head = !keeps_head;
            if encoder.has_new_head {
                encoder.draw_head(&mut self.weights, outputs, seed);
            }
        } else {
            self.resize(HEAD_WEIGHT, kept, outputs);
            self.resize(HEAD_BIAS, kept, outputs);
            self.resize_linear_path(kept, outputs);
        }
        let training = truths.subset(rows);
        self.task.rules_mut().learn(file, &training);
        if let Some(first) = self.task.rules().first_bias(&training, outputs)
            && let Some(bias) = self.weights.get_mut(HEAD_BIAS)
        {
            bias.values
                .iter_mut()
                .zip(first)
                .skip(kept)
                .for_each(|(bias, first)| *bias = first);
        }
        Ok(truths)
    }

    /// It has a column for each output. One that keeps none has nothing left to say.
    fn resize_linear_path(&mut self, kept: usize, outputs: usize) {
        let table = self.weights.remove(LINEAR_TABLE).filter(|_| kept > 0);
        if let Some(Array { shape, values }) = table {
            let zeros = vec![0.0; outputs - kept];
            let values = values
                .chunks(kept)
                .flat_map(|row| row.iter().chain(&zeros))
                .copied()
                .collect();
            let shape = vec![shape[0], outputs];
            self.weights
                .insert(LINEAR_TABLE.into(), Array { shape, values });
        }
    }

    /// Gives a tensor `rows` rows: up to `kept` of its own, and then zeros. One that is missing is
    /// left for the network to refuse.
    fn resize(&mut self, name: &str, kept: usize, rows: usize) {
        if let Some(array) = self.weights.get_mut(name)
            && let [height, columns @ ..] = &mut array.shape[..]
        {
            let width: usize = columns.iter().product();
            array.values.truncate(kept.saturating_mul(width));
            array.values.resize(rows * width, 0.0);
            *height = rows;
        }
    }
}
