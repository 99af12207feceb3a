//! Frozen layers, rates of their own, and batches in parts.

use wgpu_attn::data::{Features, Labels, MaxIndex};
use wgpu_attn::model::{Architecture, Config};
use wgpu_attn::nn::Linear;
use wgpu_attn::train::{ClassWeights, Examples, Recipe, Trainer};
use wgpu_attn::{AdamW, Batch, Device, FutureExt, Graph, Result, Session};

use crate::fixture::assert_close;
use crate::misuse::refuses;
use crate::suite::{On, Outcome, Suite};

pub fn add(suite: &mut Suite) {
    suite.add(
        "fine_tuning::frozen_and_faster_layers",
        On::F32,
        frozen_and_faster_layers,
    );
    suite.add("fine_tuning::a_batch_in_parts", On::F32, a_batch_in_parts);
}

fn three_layers(
    device: &Device,
    choose_rates: impl Fn(&mut Graph),
) -> Result<(Session, Batch<'static>)> {
    let mut graph = Graph::new(1, 0);
    choose_rates(&mut graph);
    let sequences = graph.sequences(1);
    let input = graph.vectors(sequences, 4)?;
    let mut x = input;
    for name in ["low", "middle", "top"] {
        x = Linear::new(4).apply(&mut graph, name, x)?;
    }
    graph.cross_entropy(x, 0.0)?;
    let batch = Batch::new(1).lengths(sequences, [1]).labels([2]);
    Ok((
        Session::new(device, graph)?,
        batch.values(input, vec![1.0, -2.0, 3.0, 0.5]),
    ))
}

fn frozen_and_faster_layers(device: &Device) -> Outcome {
    let (mut plain, batch) = three_layers(device, |_| ())?;
    plain.backward(&batch)?;
    let (mut tuned, batch) = three_layers(device, |graph| {
        graph.freeze("low.");
        graph.scale_learning_rate("top.", 20.0);
    })?;
    tuned.backward(&batch)?;

    let mut expected = plain.gradients().block_on()?;
    expected.retain(|name, _| !name.starts_with("low."));
    assert_eq!(tuned.gradients().block_on()?, expected);
    if device.adapter().is_some() {
        // The lowest layer's own gradient. The one that would reach it shares a dispatch.
        assert_eq!(
            tuned.footprint().dispatches,
            plain.footprint().dispatches - 1
        );
    }

    // Adam's first step is the learning rate, against the gradient's sign.
    let before = tuned.weights().block_on()?;
    tuned.update(&AdamW {
        weight_decay: 0.0,
        ..AdamW::new(0.01)
    })?;
    let state = tuned.state().block_on()?;
    for (name, rate) in [
        ("low.weight", 0.0),
        ("middle.weight", 0.01),
        ("top.bias", 0.2),
    ] {
        let pairs = state[name].values.iter().zip(&before[name].values);
        let steps: Vec<_> = pairs
            .map(|(after, before)| (after - before).abs())
            .collect();
        assert_close(name, &steps, &vec![rate; steps.len()], 1e-5);
    }
    assert!(!state.contains_key("optimiser.first_moment.low.weight"));
    tuned.restore(state)?;

    refuses(
        three_layers(device, |graph| graph.freeze("top.weight")),
        &["frozen together"],
    );
    Ok(())
}

/// Without dropout, and with class weights, whose sum must be that of the whole batch.
fn a_batch_in_parts(device: &Device) -> Outcome {
    let task = MaxIndex {
        size: 18,
        dim: 32,
        seq_len: 3,
        ..MaxIndex::default()
    };
    let run = |largest_activation| -> Result<_> {
        let config = Config {
            architecture: Architecture::Attention {
                dim: task.dim,
                heads: 4,
                dropout: 0.0,
            },
            features: Features::MaxIndex(task),
            labels: Labels(task.labels()?),
        };
        let mut recipe = Recipe::max_index();
        (recipe.epochs, recipe.largest_activation) = (5, largest_activation);
        (recipe.class_weights, recipe.optimiser.clip) = (ClassWeights::Balanced, 0.1);
        let mut trainer = Trainer::new(device, config, Examples::MaxIndex(task), recipe, 0)?;
        while trainer.step()? {}
        let session = &mut trainer.network.session;
        Ok((
            session.take_metrics().block_on()?,
            session.weights().block_on()?,
            session.footprint().bytes,
        ))
    };
    // Room for five examples at a time, of the batch's sixteen.
    let (whole, parts) = (run(1 << 24)?, run(15 * 64)?);
    assert!(parts.2 < whole.2);
    assert_close("loss", &[parts.0.loss as f32], &[whole.0.loss as f32], 1e-5);
    for (name, array) in whole
        .1
        .iter()
        .filter(|(name, _)| !name.ends_with("key.bias"))
    {
        assert_close(name, &parts.1[name].values, &array.values, 1e-5);
    }
    Ok(())
}
