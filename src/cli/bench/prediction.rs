//! From texts to their probabilities, with a model that is loaded.

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::json;
use wgpu_attn::files::Inputs;
use wgpu_attn::model::{self, Model as Saved, Predictor};
use wgpu_attn::{Array, Device, FutureExt, Weights};

use super::folder::{Case, Folder};
use super::models::{Model, Training};
use super::texts;
use super::timing::Repeatable;

/// More would check no more and take longer.
const CHECKED_WORDS: usize = 2600;
const USUAL_WORDS: usize = 13;
const LONG_WORDS: usize = 250;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Prediction {
    pub model: Model,
    pub int8: bool,
    pub texts: usize,
    /// Whether the texts are as long as an article, and not a query.
    long: bool,
}

impl Prediction {
    pub fn all() -> impl Iterator<Item = Self> {
        let models = [
            (Model::Text, false),
            (Model::MiniLm, false),
            (Model::MiniLm, true),
        ];
        models.into_iter().flat_map(|(model, int8)| {
            [(1, false), (10_000, false), (100, true)].map(|(texts, long)| Self {
                model,
                int8,
                texts,
                long,
            })
        })
    }

    pub fn name(self) -> String {
        let precision = if self.int8 { " int8" } else { "" };
        let length = if self.long { " long" } else { "" };
        let (model, texts) = (self.model, self.texts);
        format!("{model}{precision} prediction of {texts}{length}")
    }

    pub fn start(self, device: &Device, folder: &Folder) -> Result<Predicting> {
        self.on(device, self.trained(folder)?, self.texts())
    }

    /// The texts, the weights in f32, and the log-probabilities of the first few texts.
    pub fn case(self, device: &Device, folder: &Folder) -> Result<Case> {
        let (model, texts) = (self.trained(folder)?, self.texts());
        let words = if self.long { LONG_WORDS } else { USUAL_WORDS };
        let checked = self.texts.min(CHECKED_WORDS / words);
        let mut predicting = self.on(device, model.clone(), texts[..checked].into())?;
        let (predictions, classes) = (predicting.predict()?, texts::CLASSES as usize);
        let logs = |it: model::Prediction| (0..classes).flat_map(move |class| it.loss(class));
        let logs = predictions.into_iter().flat_map(logs);
        let output = Array {
            shape: vec![checked, classes],
            values: logs.map(|loss| -loss as f32).collect(),
        };
        Ok(Case {
            details: json!({
                "architecture": model.config.architecture,
                "texts": texts,
                "checked_texts": checked,
            }),
            inputs: model.weights.clone(),
            results: Weights::from([("output".into(), output)]),
            run: Some((model, None)),
        })
    }

    /// A model of words has its linear path only once a run has ended.
    fn trained(self, folder: &Folder) -> Result<Saved> {
        let mut job = Training::usual(self.model).job(folder)?;
        if !job.model.weights.is_empty() {
            return Ok(job.model);
        }
        job.recipe.epochs = 1;
        Ok(job.fit(&Device::cpu(), &mut ()).block_on()?.model)
    }

    /// Of queries, the first has the usual length.
    fn texts(self) -> Vec<String> {
        if self.long {
            return Vec::from_iter(
                texts::queries(Some(LONG_WORDS))
                    .take(self.texts)
                    .map(|it| it.0),
            );
        }
        let mut texts = Vec::from_iter(texts::queries(None).map(|it| it.0));
        let usual = (texts.iter()).position(|it| it.split(' ').count() == USUAL_WORDS);
        texts.swap(0, usual.unwrap_or(0));
        texts.truncate(self.texts);
        texts
    }

    fn on(self, device: &Device, model: Saved, texts: Vec<String>) -> Result<Predicting> {
        let model = if self.int8 { model.into_int8() } else { model };
        Ok(Predicting {
            predictor: Predictor::new(device, model)?,
            texts: Inputs::Texts(texts),
        })
    }
}

/// A model, and texts to ask it about.
pub(super) struct Predicting {
    predictor: Predictor,
    texts: Inputs,
}

impl Predicting {
    fn predict(&mut self) -> Result<Vec<model::Prediction>> {
        Ok(self.predictor.answer(&self.texts).block_on()?)
    }
}

impl Repeatable for Predicting {
    fn step(&mut self) -> Result<()> {
        self.predict().map(drop)
    }
}
