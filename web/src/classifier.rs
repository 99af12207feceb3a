//! `wgpu-attn predict`, for the page and for pages of your own.

use futures_util::lock::Mutex;
use serde::Deserialize;
use serde_json::{Value, json};
use wasm_bindgen::prelude::*;
use wgpu_attn::data::{Dataset, Features};
use wgpu_attn::files::{Chunk, Hints, Inputs, ReadOptions};
use wgpu_attn::model::{Model, Prediction, Predictor};
use wgpu_attn::results::{Spreadsheet, Tally, answers};

use crate::Opened;
use crate::values::{
    Answer, Listener, answer, answer_with_bytes, bytes_of, data_of, files_of, parse,
};

/// The records of a file between two reports of progress.
const RECORDS_AT_ONCE: usize = 128;

/// A trained model on a device.
#[wasm_bindgen]
pub struct Classifier {
    /// Calls that overlap take turns.
    predictor: Mutex<Predictor>,
    hints: Hints,
    _device: Opened,
}

#[derive(Deserialize)]
#[serde(
    untagged,
    expecting = "give a list of texts, or a list of lists of texts"
)]
enum Texts {
    One(Vec<String>),
    Several(Vec<Vec<String>>),
}

#[wasm_bindgen]
impl Classifier {
    /// From the bytes of a zip archive of a model's folder, or from an object with each file's bytes
    /// under its name. The device is `cpu` unless given, or `auto` or `gpu`.
    pub async fn load(model: JsValue, device: Option<String>) -> Result<Self, JsError> {
        let model = match bytes_of(&model) {
            Some(archive) => Model::from_zip("model", &archive)?,
            None => Model::from_files("model", files_of(&model)?)?,
        };
        let device = Opened::new(device.as_deref().unwrap_or("cpu")).await?;
        Ok(Self {
            hints: model.hints(),
            predictor: Predictor::new(&device.0, model)?.into(),
            _device: device,
        })
    }

    /// Its task, its labels, and the texts that it takes.
    pub async fn about(&self) -> Answer {
        let predictor = self.predictor.lock().await;
        answer(json!({
            "task": predictor.task().description(),
            "labels": self.hints.labels,
            "texts": self.hints.texts,
            "columns": self.hints.text_columns,
        }))
    }

    /// For each example its `label`, `labels` or `value`, and any `probabilities`. An example is a text, or a
    /// list of texts.
    pub async fn predict(&self, examples: JsValue) -> Answer {
        let inputs = inputs_of(&examples)?;
        let predictions = self.predictor.lock().await.answer(&inputs).await?;
        answer(predictions.iter().map(|it| self.json(it)).collect())
    }

    /// Like `predict` for one example, with its `tokens`, each one's share of the last `attention`, and `notes`.
    pub async fn explain(&self, example: JsValue) -> Answer {
        let chunk = Chunk::from(self.hints.placed(inputs_of(&js_sys::Array::of1(&example))?));
        let (mut predictor, mut tally) = (self.predictor.lock().await, Tally::default());
        let features = &predictor.config().features;
        let (data, mut notes) = encode(features, &chunk, true, &mut tally)?;
        notes.extend(tally.notes(features, 0));
        let mut result = self.json(&predictor.predict(&data).await?[0]);
        result["tokens"] = json!(data.token_names(0));
        result["attention"] = json!(predictor.attention(&data).await?[0]);
        result["notes"] = json!(notes);
        answer(result)
    }

    /// The `bytes` that `wgpu-attn predict --format csv` writes for these files. Of a table or a folder it
    /// keeps all columns.
    pub async fn label(&self, files: JsValue, reading: JsValue, listener: Listener) -> Answer {
        let chunks = data_of(&files)?.records(&ReadOptions {
            keep: vec!["all".into()],
            hints: self.hints.clone(),
            ..parse(&reading)?
        })?;
        let (mut predictor, mut tally) = (self.predictor.lock().await, Tally::default());
        let mut sheet = Spreadsheet::new(&self.hints.labels, None, None);
        let (mut csv, mut notes, mut records) = (Vec::new(), Vec::new(), 0);
        for chunk in chunks {
            let (chunk, features) = (chunk?, &predictor.config().features);
            let (data, more_notes) = encode(features, &chunk, records == 0, &mut tally)?;
            notes.extend(more_notes);
            for some in Vec::from_iter(0..data.len()).chunks(RECORDS_AT_ONCE) {
                let predictions = predictor.predict(&data.subset(some)).await?;
                for (index, prediction) in some.iter().zip(&predictions) {
                    sheet.write(&mut csv, &chunk, *index, prediction)?;
                }
                records += some.len();
                listener.tell(json!({"records": records}));
            }
        }
        notes.extend(tally.notes(&predictor.config().features, 0));
        answer_with_bytes(json!({"records": records, "notes": notes}), &csv)
    }

    fn json(&self, prediction: &Prediction) -> Value {
        let (answer, labels) = (prediction.answer(), &self.hints.labels);
        let mut json = json!({answers::key(answer): answers::json(answer, labels)});
        for (label, probability) in prediction.ranked() {
            json["probabilities"][&labels[label]] = probability.into();
        }
        json
    }
}

fn inputs_of(examples: &JsValue) -> Result<Inputs, JsError> {
    Ok(match parse(examples)? {
        Texts::One(texts) => Inputs::Texts(texts),
        Texts::Several(examples) => Inputs::SeveralTexts(examples),
    })
}

/// With what the user should be told at once. The first records speak for all.
fn encode(
    features: &Features,
    chunk: &Chunk,
    is_first: bool,
    tally: &mut Tally,
) -> wgpu_attn::Result<(Dataset, Vec<String>)> {
    let ((data, cut), mut notes) = (features.encode(&chunk.inputs)?, chunk.notes.clone());
    if let (true, Features::Subwords(subwords)) = (is_first, features) {
        notes.extend(subwords.check_known(&chunk.inputs)?);
    }
    notes.extend(tally.add(features, chunk, &data, cut));
    Ok((data, notes))
}
