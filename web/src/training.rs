//! `wgpu-attn train` on files in memory.

use serde_json::{Value, json};
use wasm_bindgen::prelude::*;
use wgpu_attn::fit::{HeldOut, Job, Observer, Settings};
use wgpu_attn::model::{Evaluation, Figure};
use wgpu_attn::report::{self, wording};
use wgpu_attn::train::Run;

use crate::Opened;
use crate::values::{Answer, Listener, answer, answer_with_bytes, data_of, parse};

const RECORDS_SHOWN: usize = 4;

fn settings_on(files: &JsValue, settings: &JsValue) -> Result<Settings, JsError> {
    Ok(Settings {
        data: Some(data_of(files)?),
        ..parse(settings)?
    })
}

/// Tells how the files are read, and gives the settings that a run would have.
#[wasm_bindgen]
pub fn read(files: &JsValue, settings: &JsValue, listener: Listener) -> Answer {
    let settings = settings_on(files, settings)?;
    if let Some(data) = &settings.data {
        listener.tell(json!({"columns": data.preview(&settings.reading, RECORDS_SHOWN)?}));
    }
    let job = Job::new(settings, None, &mut Relay::to(listener))?;
    answer(json!(job.settings()))
}

/// Gives the model's folder as a zip archive, its scores and its report.
#[wasm_bindgen]
pub async fn train(
    files: JsValue,
    settings: JsValue,
    device: String,
    listener: Listener,
) -> Answer {
    let settings = settings_on(&files, &settings)?;
    let name = format!("{}-model", settings.stem().display());
    let job = Job::new(settings, None, &mut ())?;
    let device = Opened::new(&device).await?;
    let mut relay = Relay::to(listener);
    let mut outcome = job.fit(&device.0, &mut relay).await?;
    let scores = Value::from_iter(outcome.scores.iter().map(score));
    // A report that fails must not cost the model.
    let report = (report::html(&mut outcome).await)
        .inspect_err(|cause| relay.note(&format!("There is no report: {cause}")))
        .ok();
    let result = json!({"name": name, "scores": scores, "report": report});
    answer_with_bytes(result, &outcome.model.to_zip(&name)?)
}

/// The main figures, as the command words them.
pub fn score((held_out, evaluation): &(HeldOut, Evaluation)) -> Value {
    let figure = |it: &Figure| {
        let text = wording::value(it, evaluation.examples());
        json!({"title": it.title, "value": it.value, "text": text, "context": wording::context(it)})
    };
    let main = evaluation.figures().iter().filter(|it| it.is_main);
    let figures = Value::from_iter(main.map(figure));
    json!({"name": held_out.name, "examples": evaluation.examples(), "figures": figures})
}

/// Passes on a job's notes, and its curves whenever they have grown.
struct Relay {
    listener: Listener,
    points: Option<usize>,
}

impl Relay {
    fn to(listener: Listener) -> Self {
        let points = None;
        Self { listener, points }
    }
}

impl Observer for Relay {
    fn note(&mut self, note: &str) {
        self.listener.tell(json!({"note": note}));
    }

    fn progress(&mut self, run: &Run) {
        let (trainer, history) = (run.trainer(), run.history());
        let mut progress = json!({
            "step": trainer.steps_done(),
            "steps": trainer.total_steps(),
            "epochSteps": trainer.steps_per_epoch(),
        });
        let points = Some(history.training.len() + history.validation.len());
        if std::mem::replace(&mut self.points, points) != points {
            let headline = |it: Figure| json!({"title": it.title, "isShare": it.is_share});
            progress["training"] = json!(history.training);
            progress["validation"] = json!(history.validation);
            progress["headline"] = json!(run.headline().map(headline));
        }
        self.listener.tell(json!({"progress": progress}));
    }
}
