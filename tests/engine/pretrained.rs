//! A tiny classifier of each pretrained family, against `scripts/make_pretrained_fixtures.py`.

use std::path::Path;

use wgpu_attn::data::Dataset;
use wgpu_attn::files::Inputs;
use wgpu_attn::model::{Architecture, Capacity, Config, Model, Network, Purpose};
use wgpu_attn::train::{Examples, Recipe, Trainer};
use wgpu_attn::{AdamW, Device, FutureExt, Implementation, Result, Tier, Weights};

use crate::fixture::{Fixture, decode};
use crate::suite::{On, Outcome, Suite};

const STEPS: usize = 3;

pub fn add(suite: &mut Suite) {
    for family in [
        "bert",
        "distilbert",
        "roberta",
        "xlm-roberta",
        "mpnet",
        "modernbert",
        "modernbert-biased",
    ] {
        suite.add(&format!("pretrained::{family}"), On::F32, move |device| {
            matches_transformers(device, &format!("pretrained/{family}")).block_on()
        });
    }
    suite.add(
        "pretrained::minilm_takes_few_dispatches",
        On::Only(Tier::Base),
        |device| {
            let dispatches = dispatches_of_minilm(device)?;
            assert!((1..=130).contains(&dispatches), "{dispatches}");
            Ok(())
        },
    );
}

fn load(case: &str) -> Result<Model> {
    let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures");
    Model::load(&fixtures.join(case))
}

/// A step of the default recipe, with the sizes of all-MiniLM-L6-v2 and 32 texts of 16 tokens.
fn dispatches_of_minilm(device: &Device) -> Result<u64> {
    let mut config = load("pretrained/bert")?.config;
    let texts = Inputs::Texts(vec!["card ".repeat(14); 32]);
    let data = config.features.encode(&texts)?.0.labelled(vec![0; 32])?;
    let Architecture::Pretrained(mut encoder) = config.architecture.with_dropout(0.1) else {
        unreachable!()
    };
    (encoder.dim, encoder.heads, encoder.layers) = (384, 12, 6);
    (encoder.feed_forward, encoder.vocabulary) = (1536, 30_522);
    encoder.has_new_head = true;
    config.architecture = Architecture::Pretrained(encoder);
    let recipe = Recipe::fine_tuning(&encoder, &data);
    let mut trainer = Trainer::new(device, config, Examples::Fixed(data), recipe, 0)?;
    trainer.step()?;
    trainer.network.session.finish().block_on()?;
    Ok(trainer.network.session.footprint().dispatches)
}

async fn matches_transformers(device: &Device, case: &str) -> Outcome {
    let fixture = Fixture::load(case);
    let Model {
        config, weights, ..
    } = load(case)?;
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

    let pairs = fixture.metadata["pairs"]
        .lines()
        .map(|it| it.split('\t').map(String::from).collect());
    let (pairs, cut) = config
        .features
        .encode(&Inputs::SeveralTexts(pairs.collect()))?;
    assert_eq!(cut, 1);
    fixture.assert_matches("pair_logits", &network.logits(&pairs).await?);

    let optimiser = AdamW {
        learning_rate: fixture.scalar("learning_rate"),
        weight_decay: fixture.scalar("weight_decay"),
        clip: fixture.scalar("clip"),
        ..AdamW::default()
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
    let rename = |name: String| {
        let parts = name.split('.').map(|part| match part {
            "k" | "k_lin" => "key",
            "q" | "q_lin" => "query",
            _ => part,
        });
        Vec::from_iter(parts).join(".")
    };
    Ok((saved.into_iter().map(|(name, it)| (rename(name), it))).collect())
}
