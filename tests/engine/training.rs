//! What must hold over the steps of a run.

use wgpu_attn::data::{Features, Labels, MaxIndex};
use wgpu_attn::model::{Architecture, Config};
use wgpu_attn::nn::{Embedding, EncoderLayer, Linear};
use wgpu_attn::train::{Examples, Recipe, Trainer};
use wgpu_attn::{
    AdamW, Attention, Batch, Device, Error, FutureExt, Graph, Ids, Implementation, Pooling,
    Precision, Result, Sequences, Session, Tensor,
};

use crate::fixture::assert_close;
use crate::suite::{On, Outcome, Suite};

pub fn add(suite: &mut Suite) {
    for (name, on, test) in [
        (
            "max_index_learns_in_few_dispatches",
            On::All,
            max_index_learns_in_few_dispatches as fn(&Device) -> Outcome,
        ),
        (
            "unfused_trains_like_fused",
            On::F32,
            unfused_trains_like_fused,
        ),
        (
            "prediction_has_no_dropout",
            On::F32,
            prediction_has_no_dropout,
        ),
        (
            "prediction_ignores_the_rest_of_the_batch",
            On::F32,
            prediction_ignores_the_rest_of_the_batch,
        ),
        (
            "metrics_weigh_examples_alike",
            On::F32,
            metrics_weigh_examples_alike,
        ),
        (
            "a_nan_gradient_stops_the_run",
            On::All,
            a_nan_gradient_stops_the_run,
        ),
        (
            "a_restored_run_has_the_same_bits",
            On::All,
            a_restored_run_has_the_same_bits,
        ),
        (
            "steps_do_not_depend_on_the_submits",
            On::Gpu,
            steps_do_not_depend_on_the_submits,
        ),
    ] {
        suite.add(&format!("training::{name}"), on, test);
    }
}

/// A small text model with dropout and a sparse table.
pub struct Classifier {
    pub session: Session,
    sequences: Sequences,
    ids: Ids,
    logits: Tensor,
}

impl Classifier {
    pub const LONGEST: usize = 200;

    pub fn new(device: &Device, seed: u64) -> Result<Self> {
        let mut graph = Graph::new(2, seed);
        let sequences = graph.sequences(Self::LONGEST);
        let ids = graph.ids(sequences)?;
        let x = Embedding::new(50, 8)
            .sparse(true)
            .apply(&mut graph, "embedding", ids)?;
        let x =
            EncoderLayer::new(Attention::new(1).dropout(0.2), 8).apply(&mut graph, "layer", x)?;
        let x = graph.pool(x.output, Pooling::Mean)?;
        let logits = Linear::new(4).apply(&mut graph, "classifier", x)?;
        graph.cross_entropy(logits, 0.1)?;
        let session = Session::new(device, graph)?;
        Ok(Self {
            session,
            sequences,
            ids,
            logits,
        })
    }

    /// A sequence's ids depend only on its length.
    pub fn batch(&self, lengths: &[usize]) -> Batch<'static> {
        let ids = lengths
            .iter()
            .flat_map(|&length| (0..length).map(move |at| ((7 * at + length) % 50) as u32));
        (Batch::new(lengths.len()).lengths(self.sequences, lengths.iter().copied()))
            .ids(self.ids, ids)
            .labels(lengths.iter().map(|length| *length as u32 % 4))
    }

    fn predict(&mut self, lengths: &[usize]) -> Result<Vec<f32>> {
        self.session.forward(&self.batch(lengths))?;
        self.session.read(self.logits).block_on()
    }

    fn train(&mut self, steps: std::ops::Range<usize>) -> Result<()> {
        let optimiser = AdamW {
            clip: 0.5,
            ..AdamW::new(0.01)
        };
        steps
            .into_iter()
            .try_for_each(|step| self.session.train(&self.batch(&[step + 1, 5]), &optimiser))
    }
}

fn max_index_trainer(device: &Device, task: MaxIndex, recipe: Recipe) -> Result<Trainer> {
    let config = Config {
        architecture: Architecture::Attention {
            dim: task.dim,
            heads: 4,
            dropout: 0.1,
        },
        features: Features::MaxIndex(task),
        labels: Labels(task.labels()?),
    };
    Trainer::new(device, config, Examples::MaxIndex(task), recipe, 12)
}

/// A task that is learned in 150 steps.
fn small_run(
    device: &Device,
    epochs: usize,
    implementation: Implementation,
) -> Result<wgpu_attn::model::Evaluation> {
    let task = MaxIndex {
        size: 18,
        dim: 32,
        seq_len: 3,
        ..MaxIndex::default()
    };
    let mut recipe = Recipe::max_index();
    (
        recipe.epochs,
        recipe.implementation,
        recipe.optimiser.learning_rate,
    ) = (epochs, implementation, 0.02);
    let mut trainer = max_index_trainer(device, task, recipe)?;
    while trainer.step()? {}
    trainer
        .network
        .evaluate(&task.evaluation(3)?.subset(&Vec::from_iter(0..400)))
        .block_on()
}

fn max_index_learns_in_few_dispatches(device: &Device) -> Outcome {
    // Always guessing the commonest class gets 39 %.
    let accuracy = small_run(device, 150, Implementation::Fused)?.accuracy();
    assert!(accuracy > 0.8, "{accuracy}");

    let mut trainer = max_index_trainer(device, MaxIndex::default(), Recipe::max_index())?;
    assert!(dispatches_of_a_step(&mut trainer)? <= 14);
    Ok(())
}

pub fn dispatches_of_a_step(trainer: &mut Trainer) -> Result<u64> {
    let before = trainer.network.session.footprint().dispatches;
    trainer.step()?;
    Ok(trainer.network.session.footprint().dispatches - before)
}

fn unfused_trains_like_fused(device: &Device) -> Outcome {
    let loss = |implementation| small_run(device, 20, implementation).map(|it| it.loss() as f32);
    assert_close(
        "loss",
        &[loss(Implementation::Unfused)?],
        &[loss(Implementation::Fused)?],
        1e-5,
    );
    Ok(())
}

fn prediction_has_no_dropout(device: &Device) -> Outcome {
    let (mut first, mut second) = (Classifier::new(device, 1)?, Classifier::new(device, 2)?);
    second.session.restore(first.session.state().block_on()?)?;
    assert_eq!(first.predict(&[9, 4])?, second.predict(&[9, 4])?);

    let mut with_dropout = [first, second].into_iter().map(|mut model| {
        model.session.backward(&model.batch(&[9, 4]))?;
        model.session.read(model.logits).block_on()
    });
    assert_ne!(with_dropout.next().unwrap()?, with_dropout.next().unwrap()?);
    Ok(())
}

fn prediction_ignores_the_rest_of_the_batch(device: &Device) -> Outcome {
    let mut model = Classifier::new(device, 0)?;
    let (alone, beside) = (
        model.predict(&[3])?,
        model.predict(&[Classifier::LONGEST, 3])?,
    );
    assert_close("logits", &beside[4..], &alone, 1e-5);
    Ok(())
}

/// A model of one logit pair for each example, times a parameter that starts as the identity.
fn given_logits(device: &Device) -> Result<(Session, impl Fn(&[f32]) -> Batch<'static> + use<>)> {
    let mut graph = Graph::new(4, 0);
    let sequences = graph.sequences(1);
    let x = graph.vectors(sequences, 2)?;
    let logits = Linear::new(2)
        .bias(false)
        .apply(&mut graph, "identity", x)?;
    graph.cross_entropy(logits, 0.0)?;
    let identity = wgpu_attn::Array {
        shape: vec![2, 2],
        values: vec![1.0, 0.0, 0.0, 1.0],
    };
    let session =
        Session::with_weights(device, graph, [("identity.weight".into(), identity)].into())?;
    // The loss of [0, ln(eˡ - 1)] with the label 0 is l.
    Ok((session, move |losses: &[f32]| {
        let rows: Vec<_> = losses
            .iter()
            .flat_map(|loss| [0.0, loss.exp_m1().ln()])
            .collect();
        let batch = Batch::new(losses.len()).lengths(sequences, vec![1; losses.len()]);
        batch.values(x, rows).labels(vec![0; losses.len()])
    }))
}

fn metrics_weigh_examples_alike(device: &Device) -> Outcome {
    let (mut session, batch) = given_logits(device)?;
    session.forward(&batch(&[1.0; 4]))?;
    session.forward(&batch(&[6.0]))?;
    let metrics = session.take_metrics().block_on()?;
    assert_close("loss", &[metrics.loss as f32], &[2.0], 1e-6);
    assert_eq!((metrics.examples, metrics.accuracy), (5, 0.0));

    session.forward(&batch(&[0.1, 0.1, 0.1, 3.0]))?;
    assert_eq!(session.take_metrics().block_on()?.accuracy, 0.75);
    Ok(())
}

fn a_nan_gradient_stops_the_run(device: &Device) -> Outcome {
    let (mut session, batch) = given_logits(device)?;
    let (good, bad, optimiser) = (
        batch(&[1.0, 2.0]),
        batch(&[1.0, f32::NAN]),
        AdamW::default(),
    );
    session.train(&good, &optimiser)?;
    let (mut steps, before) = (1, session.weights().block_on()?);
    if device.precision() == Precision::F16 {
        // Each such step is skipped and halves the scale, down to 1.
        for halvings in 1..=16 {
            session.train(&bad, &optimiser)?;
            assert_eq!(
                session.loss_scale().block_on()?,
                (65_536 >> halvings) as f32
            );
            assert_eq!(session.weights().block_on()?, before);
            steps += 1;
        }
        session.train(&good, &optimiser)?;
        assert_ne!(session.weights().block_on()?, before);
        steps += 1;
    }
    session.train(&bad, &optimiser)?;
    session.train(&good, &optimiser)?;
    assert!(
        matches!(session.weights().block_on(), Err(Error::Diverged { step }) if step == steps + 1)
    );
    assert!(session.take_metrics().block_on().is_err());
    Ok(())
}

fn a_restored_run_has_the_same_bits(device: &Device) -> Outcome {
    let mut unbroken = Classifier::new(device, 0)?;
    unbroken.train(0..9)?;
    for pause in [3, 4] {
        let (mut before, mut after) = (Classifier::new(device, 0)?, Classifier::new(device, 0)?);
        before.train(0..pause)?;
        after.session.restore(before.session.state().block_on()?)?;
        after.train(pause..9)?;
        assert!(after.session.weights().block_on()? == unbroken.session.weights().block_on()?);
    }
    Ok(())
}

/// Many steps share a submit, each with its own ids, labels and masks.
fn steps_do_not_depend_on_the_submits(device: &Device) -> Outcome {
    let (mut queued, mut one_by_one) = (Classifier::new(device, 0)?, Classifier::new(device, 0)?);
    queued.train(0..30)?;
    for step in 0..30 {
        one_by_one.train(step..step + 1)?;
        one_by_one.session.finish().block_on()?;
    }
    assert!(queued.session.weights().block_on()? == one_by_one.session.weights().block_on()?);
    Ok(())
}
