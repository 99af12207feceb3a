//! The run of `wgpu-attn train` without a file, a few steps at a time.

use serde_json::json;
use wasm_bindgen::prelude::*;
use wgpu_attn::Device;
use wgpu_attn::data::{Dataset, Features, Labels, MaxIndex};
use wgpu_attn::model::{Architecture, Config, Explainer};
use wgpu_attn::train::{Examples, Recipe, Trainer};

use crate::{Answer, Gpu, answer};

/// The `attention` model on the max-index task.
#[wasm_bindgen]
pub struct Training {
    trainer: Trainer,
    task: MaxIndex,
    /// Examples that training never sees.
    held_out: Dataset,
}

#[wasm_bindgen]
impl Training {
    /// Starts from random weights, with room to [evaluate](Self::evaluate) at up to `longest` rows.
    pub async fn begin(
        gpu: &Gpu,
        heads: usize,
        dim: usize,
        seq_len: usize,
        epochs: usize,
        longest: usize,
    ) -> Result<Self, JsError> {
        let task = MaxIndex {
            dim,
            seq_len,
            ..MaxIndex::default()
        };
        let config = Config {
            architecture: Architecture::Attention {
                dim,
                heads,
                dropout: 0.1,
            },
            features: Features::MaxIndex(task),
            labels: Labels(task.labels()?),
        };
        let mut recipe = Recipe::max_index();
        recipe.epochs = epochs;
        let examples = Examples::MaxIndex(task);
        let trainer = || Trainer::new(&gpu.0, config.clone(), examples.clone(), recipe, longest);
        // A step compiles the shaders, which the device keeps for the real run.
        let mut rehearsal = trainer()?;
        rehearsal.step()?;
        rehearsal.network.session.finish().await?;
        Ok(Self {
            trainer: trainer()?,
            task,
            held_out: task.evaluation(seq_len)?,
        })
    }

    /// The steps of the whole run.
    pub fn steps(&self) -> usize {
        self.trainer.total_steps()
    }

    /// Takes up to `steps` steps, waits for the GPU, and gives their mean loss and accuracy.
    pub async fn advance(&mut self, steps: usize) -> Answer {
        for _ in 0..steps {
            self.trainer.step()?;
        }
        let metrics = self.trainer.network.session.take_metrics().await?;
        let step = self.trainer.steps_done();
        answer(json!({"step": step, "loss": metrics.loss, "accuracy": metrics.accuracy}))
    }

    /// What the model as it is now attends to, in `count` held-out examples from number `first`.
    pub async fn explain(&mut self, first: usize, count: usize) -> Answer {
        let numbers = (first..first + count).map(|number| number % self.held_out.len());
        let data = self.held_out.subset(&Vec::from_iter(numbers));
        // A few examples are no work for the CPU, and a browser frees a GPU's buffers only late.
        let model = self.trainer.model().await?;
        let mut explainer = Explainer::new(&Device::cpu(), model, data.longest())?;
        let explanations = explainer.explain(&data).await?;
        let examples = explanations.iter().enumerate().map(|(example, it)| {
            let (answer, probability) = it.prediction.best();
            json!({
                "rows": data.token_names(example),
                "label": data.classes().map(|classes| classes[example]),
                "answer": answer,
                "probability": probability,
                "heads": it.layers[0].shares_by_head(),
            })
        });
        answer(examples.collect())
    }

    /// The scores that the command line gives at this length.
    pub async fn evaluate(&mut self, length: usize) -> Answer {
        let data = self.task.evaluation(length)?;
        let scores = self.trainer.network.evaluate(&data).await?;
        answer(json!({"length": length, "loss": scores.loss(), "accuracy": scores.accuracy()}))
    }
}
