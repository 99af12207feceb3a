//! Checkpoints and predictions on every device.

use std::path::{Path, PathBuf};

use wgpu_attn::data::{Features, Labels};
use wgpu_attn::files::{Inputs, ReadOptions, read_labelled};
use wgpu_attn::kernels::Kernels;
use wgpu_attn::model::{Architecture, Config, Encoder, Model, Predictor};
use wgpu_attn::train::{Checkpoint, Examples, Recipe, Run, Trainer};
use wgpu_attn::{Device, Error, FutureExt, Result, Tier};

use crate::fixture::{TOLERANCE, assert_close};
use crate::suite::{On, Outcome, Suite};

pub fn add(suite: &mut Suite) {
    suite.add("resume::same_bits", On::All, |device| {
        same_bits(device).block_on()
    });
    suite.add("resume::after_a_lost_device", On::Only(Tier::Base), |_| {
        after_a_lost_device().block_on()
    });
    suite.add(
        "resume::a_saved_model_predicts_as_on_the_cpu",
        On::F32,
        |device| predicts_alike(device).block_on(),
    );
}

fn in_tests(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests")
        .join(path)
}

/// Three epochs of three steps, with every kind of dropout, betas of its own and a best epoch.
fn start(device: &Device) -> Result<Run> {
    let file = read_labelled(&in_tests("inputs/clean.csv"), &ReadOptions::default())?;
    let (rows, labels) = (Vec::from_iter(0..12), Labels::of(&file.labels));
    let features = Features::learn(&file.inputs, &rows, None, 16)?;
    let classes = labels.classes(&file.labels).into_iter().flatten().collect();
    let data = features.encode(&file.inputs)?.0.labelled(classes)?;
    let architecture = Architecture::Encoder(Encoder {
        dim: 16,
        heads: 2,
        layers: 1,
        feed_forward: 32,
        dropout: 0.1,
    });
    let mut recipe = Recipe::for_data(&data);
    (recipe.epochs, recipe.batch_size) = (3, 5);
    (recipe.optimiser.betas, recipe.optimiser.epsilon) = ([0.8, 0.95], 1e-6);
    let (config, validation) = (
        Config {
            architecture,
            features,
            labels,
        },
        data.subset(&rows.repeat(3)),
    );
    let trainer = Trainer::new(device, config, Examples::Fixed(data), recipe, 0)?;
    Ok(Run::new(trainer, Some(validation)))
}

async fn saved_after(device: &Device, steps: usize, path: &Path) -> Result<Run> {
    let mut run = start(device)?;
    for _ in 0..steps {
        run.step().await?;
    }
    run.save(path, &[]).await?;
    Ok(run)
}

async fn finish(mut run: Run) -> Result<Model> {
    while run.step().await? {}
    Ok(run.finish().await?.0)
}

async fn assert_resumes(device: &Device, path: &Path) -> Outcome {
    let mut run = start(device)?;
    run.restore(Checkpoint::load(path)?)?;
    assert!(finish(run).await? == finish(start(device)?).await?);
    Ok(())
}

async fn same_bits(device: &Device) -> Outcome {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("checkpoint");
    for steps in [3, 4, 9] {
        saved_after(device, steps, &path).await?;
        assert_resumes(device, &path).await?;
    }
    Ok(())
}

async fn after_a_lost_device() -> Outcome {
    let open = async || -> Result<_, Box<dyn std::error::Error>> {
        let instance =
            wgpu::Instance::new(wgpu::InstanceDescriptor::new_without_display_handle_from_env());
        let adapter = instance.request_adapter(&Default::default()).await?;
        let (gpu, queue) = adapter.request_device(&Default::default()).await?;
        Ok((Device::from_kernels(Kernels::new(&gpu)?, &queue), gpu))
    };
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("checkpoint");
    let (device, gpu) = open().await?;
    let mut run = saved_after(&device, 4, &path).await?;
    run.step().await?;
    gpu.destroy();
    assert!(matches!(run.save(&path, &[]).await, Err(Error::Device(_))));
    assert!(matches!(finish(run).await, Err(Error::Device(_))));
    assert_resumes(&open().await?.0, &path).await
}

async fn predicts_alike(device: &Device) -> Outcome {
    let model = Model::load(&in_tests("models/text"))?;
    let mut answers = [Vec::new(), Vec::new()];
    for (device, answers) in [device, &Device::cpu()].into_iter().zip(&mut answers) {
        let mut predictor = Predictor::new(device, model.clone())?;
        // A batch without any token, and then one that needs more room.
        for texts in [
            vec![String::new()],
            vec!["my parcel".into(), String::new(), "refund ".repeat(200)],
        ] {
            let (data, _) = model.config.features.encode(&Inputs::Texts(texts))?;
            let predictions = predictor.predict(&data).await?;
            answers.extend(
                predictions
                    .iter()
                    .flat_map(|it| it.loss(0))
                    .map(|it| it as f32),
            );
            answers.extend(predictor.attention(&data).await?.concat());
        }
    }
    assert_close("losses and attention", &answers[0], &answers[1], TOLERANCE);
    Ok(())
}
