//! AdamW's betas and ε, on a plain table, on one whose rows sleep, and on a sparse one.

use wgpu_attn::nn::Embedding;
use wgpu_attn::{AdamW, Array, Batch, Device, FutureExt, Graph, Result, Session};

use crate::fixture::assert_close;
use crate::misuse::refuses;
use crate::suite::{On, Outcome, Suite};

/// The row that each step looks up, and its gradient. The second's square is lost beside the first's.
const STEPS: [(u32, f32); 6] = [
    (0, 0.5),
    (0, 1.0 / 16_384.0),
    (1, -2.0),
    (0, 0.25),
    (2, 1.0),
    (1, 3.0),
];

pub fn add(suite: &mut Suite) {
    suite.add("betas::as_in_pytorch", On::All, as_in_pytorch);
    suite.add("betas::out_of_range", On::Cpu, out_of_range);
    suite.add("betas::are_saved_unless_usual", On::Cpu, |_| {
        let released = r#"{"learning_rate":0.001,"weight_decay":0.01,"clip":0.0}"#;
        assert_eq!(serde_json::to_string(&AdamW::default())?, released);
        assert_eq!(serde_json::from_str::<AdamW>(released)?, AdamW::default());
        let own = optimiser([0.5, 0.9], 0.1);
        assert_eq!(own, serde_json::from_str(&serde_json::to_string(&own)?)?);
        Ok(())
    });
}

fn optimiser(betas: [f64; 2], epsilon: f32) -> AdamW {
    AdamW {
        weight_decay: 0.2,
        betas,
        epsilon,
        ..AdamW::new(0.1)
    }
}

/// The first four rows of a table of ones, after the steps.
fn trained(device: &Device, rows: usize, sparse: bool, optimiser: AdamW) -> Result<Vec<f32>> {
    let mut graph = Graph::new(1, 0);
    let sequences = graph.sequences(1);
    let ids = graph.ids(sequences)?;
    let found = (Embedding::new(rows, 1).sparse(sparse)).apply(&mut graph, "table", ids)?;
    let upstream = graph.upstream(found)?;
    let (shape, values) = (vec![rows, 1], vec![1.0; rows]);
    let ones = [("table.weight".into(), Array { shape, values })];
    let mut session = Session::with_weights(device, graph, ones.into())?;
    for (row, gradient) in STEPS {
        let batch = Batch::new(1).lengths(sequences, [1]).ids(ids, [row]);
        session.train(&batch.values(upstream, vec![gradient]), &optimiser)?;
    }
    Ok(session.weights().block_on()?["table.weight"].values[..4].into())
}

/// The values are those of `torch.optim.AdamW` and `SparseAdam`, in f64.
fn as_in_pytorch(device: &Device) -> Outcome {
    for (optimiser, dense, sparse) in [
        (
            optimiser([0.5, 0.9], 0.1),
            [0.677_446, 0.956_388, 0.753_53, 0.885_842],
            [0.865_041, 1.024_344, 0.920_648, 1.0],
        ),
        (
            optimiser([0.0, 0.0], 1e-8),
            [0.607_189, 0.879_962, 0.787_842, 0.885_842],
            [0.700_016, 1.0, 0.9, 1.0],
        ),
    ] {
        for (name, rows, expected) in [
            ("plain", 4, dense),
            ("sleeping", 1 << 18, dense),
            ("sparse", 4, sparse),
        ] {
            let found = trained(device, rows, name == "sparse", optimiser)?;
            assert_close(name, &found, &expected, 1e-5);
        }
    }
    Ok(())
}

fn out_of_range(device: &Device) -> Outcome {
    let train = |betas, epsilon| trained(device, 4, false, optimiser(betas, epsilon));
    for betas in [[1.0, 0.9], [0.9, -0.1], [f64::NAN, 0.9]] {
        refuses(train(betas, 1e-8), &["`betas`", "below 1"]);
    }
    for epsilon in [0.0, f32::NAN, f32::INFINITY] {
        refuses(train([0.9; 2], epsilon), &["`epsilon`"]);
    }
    Ok(())
}
