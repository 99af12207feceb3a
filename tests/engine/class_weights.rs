//! Cross-entropy with class weights, against PyTorch's formula in f64.

use wgpu_attn::{Batch, Device, FutureExt, Graph, Session};

use crate::fixture::{TOLERANCE, assert_close};
use crate::suite::{On, Outcome, Suite};

const WEIGHTS: [f32; 5] = [0.5, 3.0, 1.0, 0.25, 8.0];
const LABELS: [u32; 3] = [4, 0, 1];

pub fn add(suite: &mut Suite) {
    for smoothing in [0.0, 0.2] {
        let name = format!("class_weights::smoothing_{smoothing}");
        suite.add(&name, On::All, move |device| {
            compare(device, smoothing).block_on()
        });
    }
}

/// `Σ rows Σ classes -weight · wanted · log softmax`, over the sum of the labels' weights.
fn loss(logits: &[f64], weights: [f32; 5], smoothing: f64) -> f64 {
    let (mut sum, mut total_weight) = (0.0, 0.0);
    for (row, label) in logits.chunks(5).zip(LABELS.map(|it| it as usize)) {
        let log_total = row.iter().map(|it| it.exp()).sum::<f64>().ln();
        let term = |class: usize| f64::from(weights[class]) * (log_total - row[class]);
        sum += (1.0 - smoothing) * term(label) + smoothing / 5.0 * (0..5).map(term).sum::<f64>();
        total_weight += f64::from(weights[label]);
    }
    sum / total_weight
}

async fn compare(device: &Device, smoothing: f64) -> Outcome {
    let mut graph = Graph::new(1, 0);
    let rows = graph.sequences(3);
    let logits = graph.vectors(rows, 5)?;
    graph.watch(logits)?;
    graph.weighted_cross_entropy(logits, smoothing as f32, &WEIGHTS)?;
    let mut session = Session::new(device, graph)?;

    let exact: Vec<_> = (0..15).map(|at| f64::from(at * 7 % 11) / 4.0).collect();
    let values = Vec::from_iter(exact.iter().map(|it| *it as f32));
    let batch = Batch::new(1)
        .lengths(rows, [3])
        .values(logits, values)
        .labels(LABELS);
    session.backward(&batch)?;
    let nudged = |at: usize, by: f64| {
        let mut logits = exact.clone();
        logits[at] += by;
        loss(&logits, WEIGHTS, smoothing)
    };
    let slopes =
        Vec::from_iter((0..15).map(|at| ((nudged(at, 1e-5) - nudged(at, -1e-5)) / 2e-5) as f32));
    assert_close(
        "gradient",
        &session.read_gradient(logits).await?,
        &slopes,
        TOLERANCE,
    );

    let in_training = session.take_metrics().await?.loss;
    session.forward(&batch)?;
    let found = [in_training, session.take_metrics().await?.loss];
    let expected = [
        loss(&exact, WEIGHTS, smoothing),
        loss(&exact, [1.0; 5], 0.0),
    ];
    assert_close(
        "losses",
        &found.map(|it| it as f32),
        &expected.map(|it| it as f32),
        TOLERANCE,
    );
    Ok(())
}
