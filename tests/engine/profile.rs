//! Profiling: what it counts, and that it changes no result.

use wgpu_attn::nn::Linear;
use wgpu_attn::{AdamW, Batch, Device, FutureExt, Graph, Pooling, Result, Session};

use crate::suite::{On, Outcome, Suite};

pub fn add(suite: &mut Suite) {
    suite.add(
        "profile::counts_and_changes_nothing",
        On::All,
        counts_and_changes_nothing,
    );
}

/// A session after three steps.
fn train(device: &Device) -> Result<Session> {
    let mut graph = Graph::new(2, 0);
    let sequences = graph.sequences(1);
    let x = graph.vectors(sequences, 4)?;
    let pooled = graph.pool(x, Pooling::First)?;
    let logits = Linear::new(3).apply(&mut graph, "classifier", pooled)?;
    graph.cross_entropy(logits, 0.0)?;
    let mut session = Session::new(device, graph)?;
    let batch = Batch::new(2).lengths(sequences, [1, 1]).labels([0, 2]);
    let batch = batch.values(x, Vec::from_iter((0..8).map(|it| it as f32)));
    (0..3).try_for_each(|_| session.train(&batch, &AdamW::new(0.1)))?;
    session.finish().block_on()?;
    Ok(session)
}

fn counts_and_changes_nothing(device: &Device) -> Outcome {
    let expected = train(device)?.weights().block_on()?;
    let (profiled, profiler) = device.profiled();
    for times_kernels in [false, true] {
        profiler.restart(times_kernels);
        let mut session = train(&profiled)?;
        let profile = profiler.restart(false);
        assert_eq!(session.weights().block_on()?, expected);
        assert_eq!(profile.dispatches, session.footprint().dispatches);
        let loss = profile
            .kernels
            .iter()
            .find(|((kernel, _), _)| *kernel == "cross_entropy");
        assert_eq!(
            loss.map(|(_, (calls, _))| *calls),
            times_kernels.then_some(3)
        );
    }
    Ok(())
}
