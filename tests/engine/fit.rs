//! The whole workflow from bytes, for each task, from scratch and from a pretrained encoder.

use std::path::Path;

use wgpu_attn::files::{DataFile, Inputs};
use wgpu_attn::fit::{Destination, Earlier, Job, Observer, Settings};
use wgpu_attn::model::{Answer, Model, Predictor};
use wgpu_attn::train::Run;
use wgpu_attn::{Device, Error, FutureExt};

use crate::fixture::assert_close;
use crate::suite::{On, Outcome, Suite};

pub fn add(suite: &mut Suite) {
    for (task, column) in [
        ("single", "verdict"),
        ("multi", "tags"),
        ("regression", "score"),
    ] {
        for start in ["scratch", "pretrained"] {
            suite.add(&format!("fit::{task}::{start}"), On::F32, move |device| {
                stops_resumes_and_loads(device, task, settings(column, start)).block_on()
            });
        }
    }
}

fn settings(column: &str, start: &str) -> Settings {
    let data = DataFile::from_bytes("pairs.csv", include_bytes!("../inputs/three_tasks.csv"));
    let mut settings = Settings {
        epochs: Some(3),
        validation: Some(0.5),
        ..Settings::on(data)
    };
    settings.reading.label_columns.push(column.into());
    match start {
        "scratch" => (settings.dim, settings.heads) = (Some(16), Some(2)),
        _ => {
            settings.from =
                Some(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/pretrained/bert"))
        }
    }
    settings
}

/// Stops a run after its second step.
struct Impatient(usize);

impl Observer for Impatient {
    fn progress(&mut self, run: &Run) {
        self.0 = run.trainer().steps_done();
    }

    fn should_stop(&mut self) -> bool {
        self.0 == 2
    }
}

async fn stops_resumes_and_loads(device: &Device, task: &str, settings: Settings) -> Outcome {
    let unbroken = Model::fit(device, settings.clone()).await?;
    assert_eq!(unbroken.task.name(), task);

    let folder = tempfile::tempdir()?;
    let destination = Destination::claim(folder.path(), Earlier::default())?;
    let job = Job::new(settings.clone(), Some(&destination), &mut ())?;
    assert!(matches!(
        job.fit(device, &mut Impatient(0)).await,
        Err(Error::Stopped { step: 2 })
    ));
    drop(destination);

    // Only the bytes are given again.
    let destination = Destination::claim(
        folder.path(),
        Earlier {
            resume: true,
            ..Earlier::default()
        },
    )?;
    let again = Settings {
        data: settings.data,
        ..Settings::default()
    };
    let mut outcome = Job::new(again, Some(&destination), &mut ())?
        .fit(device, &mut ())
        .await?;
    assert!(outcome.model == unbroken);

    let pair = Inputs::SeveralTexts(vec![vec!["red tea".into(), "hot tea".into()]]);
    let mut loaded = Predictor::new(&Device::cpu(), Model::load(folder.path())?)?;
    let mut numbers = Vec::new();
    for predictor in [&mut outcome.predictor, &mut loaded] {
        let prediction = predictor.answer(&pair).await?.remove(0);
        numbers.push(match prediction.answer() {
            Answer::Number(number) => [*number as f32],
            _ => [prediction.loss(0).unwrap() as f32],
        });
    }
    assert_close("the answer", &numbers[1], &numbers[0], 1e-5);
    Ok(())
}
