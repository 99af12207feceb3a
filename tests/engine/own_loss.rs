//! Training with a loss that the caller computes between a forward and its backward.

use wgpu_attn::check::Comparison;
use wgpu_attn::nn::{Embedding, EncoderLayer, Linear};
use wgpu_attn::{
    AdamW, Attention, Batch, Device, FutureExt, Graph, Init, Result, Session, Tensor, Tier,
};

use crate::fixture::assert_close;
use crate::misuse::refuses;
use crate::suite::{On, Outcome, Suite};

pub fn add(suite: &mut Suite) {
    suite.add("own_loss::under_dropout", On::All, under_dropout);
    for on in [On::Cpu, On::Only(Tier::Base)] {
        suite.add("own_loss::like_a_built_in", on, like_a_built_in);
    }
    suite.add("own_loss::is_scaled", On::Only(Tier::F16), is_scaled);
    suite.add("own_loss::misuse", On::Cpu, misuse);
}

/// A session whose output is `dropout(w, 0.5)`, with that output and its upstream input.
fn dropped_weights(device: &Device) -> Result<(Session, Tensor, Tensor)> {
    let mut graph = Graph::new(1, 0);
    let w = graph.parameter("w", &[256], Init::Constant(0.0))?;
    let y = graph.dropout(w, 0.5)?;
    let d_y = graph.upstream(y)?;
    Ok((Session::new(device, graph)?, y, d_y))
}

fn plain(learning_rate: f32) -> AdamW {
    AdamW {
        weight_decay: 0.0,
        ..AdamW::new(learning_rate)
    }
}

/// The output is 2w or 0, so its squared error from 1 is least at w = 0.5. The gradient of a
/// prediction's error would lead to 1.
fn under_dropout(device: &Device) -> Outcome {
    let (mut session, y, d_y) = dropped_weights(device)?;
    let batch = Batch::new(1);
    for _ in 0..200 {
        let mut pass = session.training_forward(&batch)?;
        let errors = Vec::from_iter(pass.read(y).block_on()?.iter().map(|y| 2.0 * (y - 1.0)));
        pass.backward(&[(d_y, &errors)])?;
        session.update(&plain(0.02))?;
    }
    let weights = session.weights().block_on()?;
    assert_close("w", &weights["w"].values, &[0.5; 256], 1e-3);
    Ok(())
}

/// Squared error by hand beside a built-in cross-entropy, through every kind of dropout, in batches
/// of several sizes whose gradients add up, with reads between the halves.
fn like_a_built_in(device: &Device) -> Outcome {
    let train = |is_own: bool| -> Result<_> {
        let mut graph = Graph::new(2, 0);
        let sequences = graph.sequences(9);
        let ids = graph.ids(sequences)?;
        let x = (Embedding::new(20, 8).sparse(true)).apply(&mut graph, "table", ids)?;
        let layer = EncoderLayer::new(Attention::new(1).dropout(0.2), 8).dropout(0.2);
        let x = layer.apply(&mut graph, "layer", x)?.output;
        let y = Linear::new(4).apply(&mut graph, "head", x)?;
        graph.cross_entropy(y, 0.1)?;
        let d_y = is_own.then(|| graph.upstream(y)).transpose()?;
        let targets = (!is_own).then(|| graph.squared_error(y)).transpose()?;
        let mut session = Session::new(device, graph)?;
        for lengths in [[9, 4], [1, 0], [3, 7]] {
            let tokens = 0..lengths.iter().sum::<usize>() as u32;
            let mut batch = (Batch::new(2).lengths(sequences, lengths))
                .ids(ids, tokens.clone())
                .labels(tokens.clone().map(|it| it % 4));
            let count = 4 * tokens.len();
            if let Some(targets) = targets {
                batch = batch.numbers(targets, vec![1.0; count]);
                session.backward(&batch)?;
            }
            if let Some(d_y) = d_y {
                let mut pass = session.training_forward(&batch)?;
                let found = pass.read(y).block_on()?;
                assert_eq!(pass.read(y).block_on()?, found);
                let slope = |y: &f32| 2.0 * (y - 1.0) / count as f32;
                pass.backward(&[(d_y, &Vec::from_iter(found.iter().map(slope)))])?;
                // A prediction between two steps disturbs nothing.
                session.forward(&Batch::new(1).lengths(sequences, [1]).ids(ids, [19]))?;
            }
        }
        let mut gradients = session.gradients().block_on()?;
        session.update(&plain(0.1))?;
        gradients.extend(
            session
                .weights()
                .block_on()?
                .remove_entry("table.weight")
                .map(|it| ("updated".into(), it.1)),
        );
        Ok(gradients)
    };
    let (own, built_in) = (train(true)?, train(false)?);
    // The true gradient of the keys' bias is 0.
    for (name, array) in built_in.iter().filter(|it| !it.0.ends_with("key.bias")) {
        assert_close(name, &own[name].values, &array.values, 1e-5);
    }
    Ok(())
}

/// A gradient that f16 would round to 0 reaches the weights, and one that it cannot hold when scaled
/// does not end the run. In f32 the run goes on without the scale.
fn is_scaled(device: &Device) -> Outcome {
    let start = |device: &Device| -> Result<_> {
        let mut graph = Graph::new(1, 0);
        let x = graph.constant(vec![1.0; 4], 4)?;
        let y = Linear::new(4).apply(&mut graph, "layer", x)?;
        let d_y = graph.upstream(y)?;
        Ok((Session::new(device, graph)?, d_y))
    };
    let ((mut session, d_y), batch, cpu) = (start(device)?, Batch::new(1), Device::cpu());
    let mut step = |size: f32| -> Result<_> {
        (session.training_forward(&batch)?).backward(&[(d_y, &[size; 4])])?;
        let found = session.gradients().block_on()?["layer.weight"]
            .values
            .clone();
        session.update(&plain(0.0))?;
        let tolerance = Comparison::tolerance(device.precision());
        let is_right = Comparison::new(&found, &[size; 16], tolerance).passed;
        Ok((is_right, session.loss_scale().block_on()?))
    };
    assert_eq!(step(100.0)?, (true, 2.0));
    (0..15).try_for_each(|_| step(1e-8).map(drop))?;
    assert_eq!(step(1e-8)?, (true, 65_536.0));
    assert_eq!(step(1.5)?, (false, 32_768.0));
    assert_eq!(step(1.5)?, (true, 32_768.0));

    let (mut in_f32, d_y) = start(&cpu)?;
    in_f32.restore(session.state().block_on()?)?;
    (in_f32.training_forward(&batch)?).backward(&[(d_y, &[3.0; 4])])?;
    assert_eq!(
        in_f32.gradients().block_on()?["layer.bias"].values,
        [3.0; 4]
    );
    Ok(())
}

fn misuse(device: &Device) -> Outcome {
    let (mut session, y, d_y) = dropped_weights(device)?;
    let (batch, ones) = (Batch::new(1), &[1.0; 256][..]);
    let early = batch.clone().values(d_y, ones);
    refuses(session.backward(&early), &["dropout", "training_forward"]);
    refuses(session.train(&early, &plain(0.1)), &["training_forward"]);
    refuses(session.training_forward(&early), &["Pass::backward"]);

    let mut backward = |gradients: &[_]| session.training_forward(&batch)?.backward(gradients);
    refuses(backward(&[]), &["needs one gradient", "has 0"]);
    refuses(backward(&[(d_y, ones), (d_y, ones)]), &["has 2"]);
    refuses(backward(&[(d_y, &ones[1..])]), &["255", "256"]);
    refuses(backward(&[(y, ones)]), &["Graph::upstream"]);

    // None of those passes has left a gradient.
    assert_eq!(session.gradients().block_on()?["w"].values, [0.0; 256]);
    refuses(session.update(&plain(0.1)), &["no backward"]);
    Ok(())
}
