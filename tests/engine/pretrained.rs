//! A tiny classifier of each pretrained family, against `scripts/make_pretrained_fixtures.py`.

use std::path::Path;

use wgpu_attn::data::Dataset;
use wgpu_attn::files::Inputs;
use wgpu_attn::model::{Capacity, Config, Model, Network, Purpose};
use wgpu_attn::{AdamW, Device, FutureExt, Implementation, Result, Weights};

use crate::fixture::{Fixture, decode};
use crate::suite::{On, Outcome, Suite};

const STEPS: usize = 3;

pub fn add(suite: &mut Suite) {
    for family in ["bert", "distilbert", "roberta", "xlm-roberta"] {
        suite.add(&format!("pretrained::{family}"), On::F32, move |device| {
            matches_transformers(device, &format!("pretrained/{family}")).block_on()
        });
    }
}

async fn matches_transformers(device: &Device, case: &str) -> Outcome {
    let fixture = Fixture::load(case);
    let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures");
    let Model {
        config, weights, ..
    } = Model::load(&fixtures.join(case))?;
    let data = examples(&fixture, &config)?;
    let capacity = Capacity {
        examples: 4,
        longest: data.longest(),
        tokens: 4 * data.longest(),
    };
    let purpose = Purpose::Training {
        label_smoothing: fixture.scalar("label_smoothing"),
        seed: 0,
    };
    let way = Implementation::Fused;
    let mut network = Network::new(device, &config, Some(weights), capacity, purpose, way)?;
    fixture.assert_matches("logits", &network.logits(&data).await?);

    let optimiser = AdamW {
        learning_rate: fixture.scalar("learning_rate"),
        weight_decay: fixture.scalar("weight_decay"),
        clip: fixture.scalar("clip"),
    };
    for step in 0..STEPS {
        let batch = network.batch(&data, &fixture.integers(&format!("batches/{step}")))?;
        network.session.backward(&batch)?;
        if step == 0 {
            fixture.assert_gradients(&as_saved(&config, network.session.gradients().await?)?);
        }
        network.session.update(&optimiser)?;
    }
    fixture.assert_trained_parameters(&as_saved(&config, network.session.weights().await?)?);
    fixture.assert_matches("trained_logits", &network.logits(&data).await?);
    Ok(())
}

fn examples(fixture: &Fixture, config: &Config) -> Result<Dataset> {
    let texts = fixture.metadata["texts"].lines().map(String::from);
    let (data, cut) = config.features.encode(&Inputs::Texts(texts.collect()))?;
    assert_eq!(cut, 1);
    let classes = fixture.integers("labels").into_iter().map(|it| it as u32);
    data.labelled(classes.collect())
}

/// Under the names that a saved folder gives them, but with BERT's for queries and keys.
fn as_saved(config: &Config, weights: Weights) -> Result<Weights> {
    let folder = tempfile::tempdir().unwrap();
    Model::new(config.clone(), weights).save(folder.path())?;
    let saved = decode(&std::fs::read(folder.path().join("model.safetensors")).unwrap());
    let rename = |name: String| name.replace("k_lin", "key").replace("q_lin", "query");
    Ok((saved.into_iter().map(|(name, it)| (rename(name), it))).collect())
}
