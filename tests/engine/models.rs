//! Both classifiers through ten steps of training, against `scripts/fixtures/models.py`.

use wgpu_attn::data::{Dataset, Features, Labels};
use wgpu_attn::files::{Inputs, VectorSequences};
use wgpu_attn::model::{Architecture, Capacity, Config, Encoder, Network, Purpose};
use wgpu_attn::{AdamW, Device, FutureExt, Implementation, Result};

use crate::fixture::{Fixture, IMPLEMENTATIONS};
use crate::suite::{On, Outcome, Suite};

const STEPS: usize = 10;
const ATTENTION: Architecture = Architecture::Attention {
    dim: 15,
    heads: 3,
    dropout: 0.0,
};
const ENCODER: Architecture = Architecture::Encoder(Encoder {
    dim: 15,
    heads: 3,
    layers: 2,
    feed_forward: 23,
    dropout: 0.0,
});

pub fn add(suite: &mut Suite) {
    for (name, architecture) in [
        ("attention_on_vectors", ATTENTION),
        ("encoder_on_vectors", ENCODER),
        ("encoder_on_text", ENCODER),
    ] {
        for (label, way) in IMPLEMENTATIONS {
            suite.add(
                &format!("models::{name}::{label}"),
                On::F32,
                move |device| {
                    let run = Run::new(device, Fixture::load(name), architecture, way)?;
                    run.check().block_on()
                },
            );
        }
    }
}

/// A network with a fixture's first weights, and that fixture's examples.
struct Run {
    fixture: Fixture,
    network: Network,
    data: Dataset,
}

impl Run {
    fn new(
        device: &Device,
        fixture: Fixture,
        architecture: Architecture,
        way: Implementation,
    ) -> Result<Self> {
        let inputs = raw_inputs(&fixture);
        let training_rows = Vec::from_iter(0..fixture.scalar("training_examples") as usize);
        let config = Config {
            architecture,
            features: Features::learn(&inputs, &training_rows, None, architecture.dim())?,
            labels: Labels(["0", "1", "2"].map(String::from).into()),
        };
        let classes = fixture.integers("labels").into_iter().map(|it| it as u32);
        let (data, _) = config.features.encode(&inputs)?;
        let data = data.labelled(classes.collect())?;

        // The nine examples make two full batches and a short one.
        let capacity = Capacity {
            examples: 4,
            longest: data.longest(),
            tokens: 4 * data.longest(),
        };
        let purpose = Purpose::Training {
            label_smoothing: fixture.scalar("label_smoothing"),
            seed: 0,
        };
        let weights = Some(fixture.group("parameters"));
        let network = Network::new(device, &config, weights, capacity, purpose, way)?;
        Ok(Self {
            fixture,
            network,
            data,
        })
    }

    async fn check(mut self) -> Outcome {
        self.check_predictions("logits", "loss").await?;
        self.check_training().await?;
        let trained = self.network.session.weights().await?;
        self.fixture.assert_trained_parameters(&trained);
        self.check_predictions("trained_logits", "trained_loss")
            .await
    }

    async fn check_predictions(&mut self, logits: &str, loss: &str) -> Outcome {
        let found = self.network.logits(&self.data).await?;
        self.fixture.assert_matches(logits, &found);
        let metrics = self.network.evaluate(&self.data).await?;
        self.fixture.assert_matches(loss, &[metrics.loss() as f32]);
        Ok(())
    }

    /// Compares the first step's gradients, and every step's loss.
    async fn check_training(&mut self) -> Outcome {
        let Self {
            fixture,
            network,
            data,
        } = self;
        let optimiser = AdamW {
            learning_rate: fixture.scalar("learning_rate"),
            weight_decay: fixture.scalar("weight_decay"),
            clip: fixture.scalar("clip"),
            ..AdamW::default()
        };
        let mut losses = Vec::new();
        for step in 0..STEPS {
            let batch = network.batch(data, &fixture.integers(&format!("batches/{step}")))?;
            let session = &mut network.session;
            session.backward(&batch)?;
            if step == 0 {
                fixture.assert_gradients(&session.gradients().await?);
            }
            session.update(&optimiser)?;
            losses.push(session.take_metrics().await?.loss as f32);
        }
        fixture.assert_matches("training_losses", &losses);
        Ok(())
    }
}

/// The examples as a user's file gives them. Each side tokenises or standardises them by itself.
fn raw_inputs(fixture: &Fixture) -> Inputs {
    if let Some(texts) = fixture.metadata.get("texts") {
        return Inputs::Texts(texts.lines().map(String::from).collect());
    }
    let vectors = fixture.array("vectors");
    Inputs::Vectors(VectorSequences {
        features: vectors.shape[1],
        lengths: fixture.integers("lengths"),
        values: vectors.values.clone(),
    })
}
