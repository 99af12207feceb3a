//! The CPU keeps only a packed form of the weights that do not learn.

use wgpu_attn::nn::Linear;
use wgpu_attn::{AdamW, Batch, Device, FutureExt, Graph, Session};

use crate::suite::{On, Outcome, Suite};

pub fn add(suite: &mut Suite) {
    suite.add("packing::never_stale", On::Cpu, never_stale);
}

/// Of the two frozen layers, the backward passes through one.
fn never_stale(device: &Device) -> Outcome {
    let start = |seed| {
        let mut graph = Graph::new(3, seed);
        graph.freeze("frozen");
        let sequences = graph.sequences(1);
        let input = graph.vectors(sequences, 5)?;
        let mut x = input;
        for (name, width) in [("frozen_low", 70), ("learns", 9), ("frozen_top", 4)] {
            x = Linear::new(width).apply(&mut graph, name, x)?;
        }
        graph.cross_entropy(x, 0.0)?;
        graph.keep(x)?;
        let values = Vec::from_iter((0..15).map(|it| (it as f32).sin()));
        let batch = Batch::new(3).lengths(sequences, [1; 3]).labels([2, 0, 3]);
        Session::new(device, graph).map(|it| (it, batch.values(input, values), x))
    };
    let (mut first, mut second) = (start(1)?, start(2)?);
    second.0.forward(&second.1)?;
    let state = first.0.state().block_on()?;
    second.0.restore(state.clone())?;
    assert_eq!(second.0.state().block_on()?, state);

    let mut outputs = Vec::new();
    for (mut session, batch, x) in [first, second] {
        session.train(&batch, &AdamW::new(0.1))?;
        session.forward(&batch)?;
        outputs.push(session.read(x).block_on()?);
    }
    assert_eq!(outputs[0], outputs[1]);
    Ok(())
}
