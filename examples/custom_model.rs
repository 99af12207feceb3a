//! Defines a model, trains it and uses it. The task: does a sequence of digits contain a 7?

use wgpu_attn::nn::{Embedding, EncoderLayer, Linear};
use wgpu_attn::{AdamW, Attention, Batch, Device, FutureExt, Graph, Pooling, Session};

fn main() -> wgpu_attn::Result<()> {
    let mut graph = Graph::new(32, 0);
    let sequences = graph.sequences(8);
    let digits = graph.ids(sequences)?;
    let x = Embedding::new(10, 32).apply(&mut graph, "embedding", digits)?;
    let x = EncoderLayer::new(Attention::new(4), 64).apply(&mut graph, "layer", x)?;
    let x = graph.pool(x.output, Pooling::Mean)?;
    let logits = Linear::new(2).apply(&mut graph, "classifier", x)?;
    graph.cross_entropy(logits, 0.0)?;
    let mut session = Session::new(&Device::auto().block_on()?, graph)?;

    let batch = |rows: &[Vec<u32>]| {
        let batch = Batch::new(rows.len()).lengths(sequences, rows.iter().map(Vec::len));
        batch.ids(digits, rows.concat())
    };
    let digits_of = |number: u32| {
        number
            .to_string()
            .bytes()
            .map(|it| u32::from(it - b'0'))
            .collect()
    };
    for step in 0..200 {
        let rows: Vec<Vec<u32>> = (0..32)
            .map(|row| digits_of((32 * step + row) * 7919))
            .collect();
        let labels = rows.iter().map(|row| row.contains(&7).into());
        session.train(&batch(&rows).labels(labels), &AdamW::new(3e-3))?;
    }

    session.forward(&batch(&[vec![3, 1, 4, 1, 5], vec![2, 7, 1, 8]]))?;
    let scores = session.read(logits).block_on()?;
    println!("[no 7, a 7] for 31415 and for 2718: {scores:.1?}");
    assert!(scores[0] > scores[1] && scores[3] > scores[2]);
    Ok(())
}
