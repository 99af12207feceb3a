//! Binary cross-entropy, squared error and two losses at once, through ten steps of training, against
//! `scripts/fixtures/losses.py`.

use wgpu_attn::nn::Linear;
use wgpu_attn::{
    Activation, AdamW, Batch, Device, FutureExt, Graph, Pooling, Result, Sequences, Session,
    Targets, Tensor,
};

use crate::fixture::{Fixture, TOLERANCE, assert_close};
use crate::suite::{On, Outcome, Suite};

pub fn add(suite: &mut Suite) {
    for name in ["binary_cross_entropy", "squared_error", "two_losses"] {
        suite.add(&format!("losses::{name}"), On::F32, move |device| {
            trains_like_pytorch(device, name).block_on()
        });
        suite.add(
            &format!("losses::{name}::in_parts"),
            On::F32,
            move |device| parts_add_up(device, name).block_on(),
        );
    }
    suite.add("losses::huge_logits", On::All, |device| {
        huge_logits(device).block_on()
    });
    suite.add(
        "losses::wrong_targets_are_refused",
        On::Cpu,
        wrong_targets_are_refused,
    );
}

struct Small {
    fixture: Fixture,
    session: Session,
    sequences: Sequences,
    x: Tensor,
    numbers: Targets,
    classes: Option<Targets>,
}

impl Small {
    fn new(device: &Device, name: &str) -> Result<Self> {
        let (fixture, mut graph) = (Fixture::load(name), Graph::new(9, 0));
        let sequences = graph.sequences(11);
        let x = graph.vectors(sequences, 7)?;
        let hidden = Linear::new(11)
            .activation(Activation::Gelu)
            .apply(&mut graph, "hidden", x)?;
        let mean = graph.pool(hidden, Pooling::Mean)?;
        let outputs =
            Linear::new(fixture.array("labels").shape[1]).apply(&mut graph, "head", mean)?;
        let numbers = match name {
            "binary_cross_entropy" => {
                graph.binary_cross_entropy(outputs, &fixture.array("weights").values)?
            }
            _ => graph.squared_error(outputs)?,
        };
        let classes = (name == "two_losses")
            .then(|| graph.cross_entropy(outputs, 0.0))
            .transpose()?;
        let session = Session::with_weights(device, graph, fixture.group("parameters"))?;
        Ok(Self {
            fixture,
            session,
            sequences,
            x,
            numbers,
            classes,
        })
    }

    fn batch(&self, examples: &[usize]) -> Batch<'static> {
        let (lengths, labels) = (
            self.fixture.integers("lengths"),
            self.fixture.array("labels"),
        );
        let vectors = |example: &usize| {
            let start: usize = lengths[..*example].iter().sum();
            &self.fixture.array("vectors").values[7 * start..][..7 * lengths[*example]]
        };
        let rows = || {
            examples
                .iter()
                .map(|it| &labels.values[it * labels.shape[1]..][..labels.shape[1]])
        };
        let batch = Batch::new(examples.len())
            .lengths(self.sequences, examples.iter().map(|it| lengths[*it]))
            .values(
                self.x,
                Vec::from_iter(examples.iter().flat_map(vectors).copied()),
            )
            .numbers(self.numbers, rows().flatten().copied());
        let largest = |row: &[f32]| (0..).zip(row).max_by(|a, b| a.1.total_cmp(b.1)).unwrap().0;
        match self.classes {
            Some(classes) => batch.classes(classes, rows().map(largest)),
            None => batch,
        }
    }

    async fn check_loss(&mut self, name: &str) -> Outcome {
        self.session.forward(&self.batch(&Vec::from_iter(0..9)))?;
        let metrics = self.session.take_metrics().await?;
        assert_eq!(metrics.examples, 9);
        self.fixture.assert_matches(name, &[metrics.loss as f32]);
        Ok(())
    }
}

async fn trains_like_pytorch(device: &Device, name: &str) -> Outcome {
    let mut it = Small::new(device, name)?;
    it.check_loss("loss").await?;
    let optimiser = AdamW {
        weight_decay: it.fixture.scalar("weight_decay"),
        ..AdamW::new(it.fixture.scalar("learning_rate"))
    };
    let mut losses = Vec::new();
    for step in 0..10 {
        it.session
            .backward(&it.batch(&it.fixture.integers(&format!("batches/{step}"))))?;
        if step == 0 {
            it.fixture.assert_gradients(&it.session.gradients().await?);
        }
        it.session.update(&optimiser)?;
        losses.push(it.session.take_metrics().await?.loss as f32);
    }
    it.fixture.assert_matches("training_losses", &losses);
    it.fixture
        .assert_trained_parameters(&it.session.weights().await?);
    it.check_loss("trained_loss").await
}

async fn parts_add_up(device: &Device, name: &str) -> Outcome {
    let mut it = Small::new(device, name)?;
    let examples = it.fixture.integers("batches/0");
    for part in examples.chunks(2) {
        it.session
            .backward(&it.batch(part).within(&it.batch(&examples)))?;
    }
    it.fixture.assert_gradients(&it.session.gradients().await?);
    Ok(())
}

/// Far from 0 the loss is the logit's size where its sign is wrong, and `exp(-size)` where it is right.
async fn huge_logits(device: &Device) -> Outcome {
    let mut graph = Graph::new(1, 0);
    let rows = graph.sequences(2);
    let logits = graph.vectors(rows, 2)?;
    graph.watch(logits)?;
    let targets = graph.binary_cross_entropy(logits, &[])?;
    let mut session = Session::new(device, graph)?;
    let tiny = (-30.0_f32).exp();
    for (values, wanted, loss, slopes, accuracy) in [
        (
            [1e30, -1e30, 1e30, -1e30],
            [1.0, 0.0, 0.0, 1.0],
            5e29,
            [0.0, 0.0, 0.25, -0.25],
            0.5,
        ),
        (
            [30.0, -30.0, 30.0, -30.0],
            [1.0, 0.0, 1.0, 0.0],
            tiny,
            [-0.25, 0.25, -0.25, 0.25].map(|it| it * tiny),
            1.0,
        ),
    ] {
        let batch = Batch::new(1).lengths(rows, [2]).values(logits, &values[..]);
        session.backward(&batch.numbers(targets, wanted))?;
        assert_close(
            "gradient",
            &session.read_gradient(logits).await?,
            &slopes,
            TOLERANCE,
        );
        let metrics = session.take_metrics().await?;
        assert_close("loss", &[metrics.loss as f32], &[loss], TOLERANCE);
        assert_eq!(metrics.accuracy, accuracy);
    }
    Ok(())
}

fn wrong_targets_are_refused(device: &Device) -> Outcome {
    for (name, wrong, cause) in [
        ("binary_cross_entropy", &[0.0, 1.0][..], "5 outputs, but 2"),
        (
            "binary_cross_entropy",
            &[0.0, 1.0, 2.0, 0.0, 0.0],
            "from 0 to 1",
        ),
        ("squared_error", &[f32::NAN], "finite"),
    ] {
        let mut it = Small::new(device, name)?;
        let batch = it.batch(&[0]).numbers(it.numbers, wrong.iter().copied());
        let message = it.session.backward(&batch).unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
        let message = it
            .session
            .forward(&batch.labels([0]))
            .unwrap_err()
            .to_string();
        assert!(message.contains("`Batch::numbers`"), "{message}");
    }
    Ok(())
}
