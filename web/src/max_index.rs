//! The run of `wgpu-attn train` without a file, a few steps at a time.

use serde_json::json;
use wasm_bindgen::prelude::*;
use wgpu_attn::Device;
use wgpu_attn::data::{Dataset, Features, MaxIndex};
use wgpu_attn::fit::{HeldOut, Job, Settings};
use wgpu_attn::model::{Explainer, Model, Predictor};
use wgpu_attn::train::Trainer;

use crate::Opened;
use crate::training::score;
use crate::values::{Answer, answer, parse};

/// The `attention` model on the max-index task.
#[wasm_bindgen]
pub struct MaxIndexRun {
    stage: Stage,
    task: MaxIndex,
    /// Examples that training never sees.
    held_out: Dataset,
}

enum Stage {
    Training(Box<Trainer>, Box<Opened>),
    Finished(Box<Model>),
}

#[wasm_bindgen]
impl MaxIndexRun {
    /// Starts from random weights.
    pub async fn begin(settings: JsValue, device: String) -> Result<Self, JsError> {
        let settings: Settings = parse(&settings)?;
        let job = || Job::new(settings.clone(), None, &mut ());
        let Features::MaxIndex(task) = job()?.model.config.features else {
            return Err(JsError::new("these settings are for a file"));
        };
        let device = Opened::new(&device).await?;
        // A step compiles the shaders, which the device keeps for the real run.
        let mut rehearsal = job()?.into_trainer(&device.0)?;
        rehearsal.step()?;
        rehearsal.network.session.finish().await?;
        Ok(Self {
            stage: Stage::Training(job()?.into_trainer(&device.0)?.into(), device.into()),
            task,
            held_out: task.evaluation(task.seq_len)?,
        })
    }

    /// Takes up to `steps` steps, waits for the device, and gives their mean loss and accuracy.
    pub async fn advance(&mut self, steps: usize) -> Answer {
        let (trainer, _) = self.training()?;
        for _ in 0..steps {
            trainer.step()?;
        }
        let metrics = trainer.network.session.take_metrics().await?;
        answer(json!({
            "step": trainer.steps_done(),
            "total": trainer.total_steps(),
            "loss": metrics.loss,
            "accuracy": metrics.accuracy,
        }))
    }

    /// What the model as it is now attends to, in `count` held-out examples from number `first`.
    pub async fn explain(&mut self, first: usize, count: usize) -> Answer {
        let numbers = (first..first + count).map(|number| number % self.held_out.len());
        let data = self.held_out.subset(&Vec::from_iter(numbers));
        let model = match &mut self.stage {
            Stage::Training(trainer, _) => trainer.model().await?,
            Stage::Finished(model) => Model::clone(model),
        };
        // A few examples are no work for the CPU.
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

    /// Gives the scores at these lengths, and frees the device.
    pub async fn finish(&mut self, lengths: Vec<usize>) -> Answer {
        let task = self.task;
        let (trainer, device) = self.training()?;
        let model = trainer.model().await?;
        let (mut predictor, mut scores) = (Predictor::new(device, model.clone())?, Vec::new());
        for length in lengths {
            let held_out = HeldOut::max_index(&task, length)?;
            let evaluation = predictor.evaluate(&held_out.data).await?;
            scores.push(score(&(held_out, evaluation)));
        }
        self.stage = Stage::Finished(model.into());
        answer(scores.into())
    }

    fn training(&mut self) -> Result<(&mut Trainer, &Device), JsError> {
        match &mut self.stage {
            Stage::Training(trainer, device) => Ok((trainer, &device.0)),
            Stage::Finished(_) => Err(JsError::new("the run is over")),
        }
    }
}
