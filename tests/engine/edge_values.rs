//! Inputs on which kernels commonly go wrong, each with its value in closed form.

use wgpu_attn::check::Comparison;
use wgpu_attn::nn::{Embedding, LayerNorm, Linear};
use wgpu_attn::{
    Activation, AdamW, Array, Attention, Batch, Broadcast, Causal, Device, FutureExt, Graph,
    Implementation, Init, Result, Session, Slices, Tensor, Weights,
};

use crate::fixture::assert_close;
use crate::suite::{On, Outcome, Suite};

pub fn add(suite: &mut Suite) {
    for (name, on, test) in [
        (
            "hidden_keys",
            On::All,
            hidden_keys as fn(&Device) -> Outcome,
        ),
        ("very_low_scores", On::F32, very_low_scores),
        ("causal_anchors", On::All, causal_anchors),
        ("partial_tiles", On::All, partial_tiles),
        ("sums_beyond_f16", On::All, sums_beyond_f16),
        ("gelu_far_from_zero", On::F32, gelu_far_from_zero),
        ("first_adam_step", On::F32, first_adam_step),
        (
            "variance_of_large_numbers",
            On::F32,
            variance_of_large_numbers,
        ),
        ("large_logits", On::F32, large_logits),
        ("transposition", On::All, transposition),
        ("sum_across_lanes", On::F32, sum_across_lanes),
        ("one_tensor_three_times", On::All, one_tensor_three_times),
        ("repeated_ids", On::F32, repeated_ids),
    ] {
        suite.add(&format!("edge_values::{name}"), on, test);
    }
}

/// Checks one head with a scale of 1, fused and unfused, and returns the gradients of each.
#[track_caller]
fn attends(
    device: &Device,
    slices: Slices,
    settings: Attention,
    expected: &[f32],
) -> [[Vec<f32>; 3]; 2] {
    let ones = vec![1.0; expected.len()];
    [Implementation::Fused, Implementation::Unfused].map(|implementation| {
        let slices = slices.upstream(&ones).implementation(implementation);
        let found = slices.attend(device, settings).block_on().unwrap();
        assert_close(
            "output",
            &found.output,
            expected,
            Comparison::tolerance(device.precision()),
        );
        found.gradients.unwrap()
    })
}

/// One sequence of `rows` of `width` through a layer: its output, and the gradient of its sum.
pub fn through(
    device: &Device,
    (rows, width): (&[f32], usize),
    layer: impl FnOnce(&mut Graph, Tensor) -> Result<Tensor>,
    weights: Option<Weights>,
) -> Result<(Vec<f32>, Vec<f32>)> {
    let (mut graph, tokens) = (Graph::new(1, 0), rows.len() / width);
    let sequences = graph.sequences(tokens);
    let x = graph.vectors(sequences, width)?;
    graph.watch(x)?;
    let y = layer(&mut graph, x)?;
    let d_y = graph.upstream(y)?;
    let mut session = match weights {
        Some(weights) => Session::with_weights(device, graph, weights)?,
        None => Session::new(device, graph)?,
    };
    let batch = Batch::new(1).lengths(sequences, [tokens]).values(x, rows);
    session.forward(&batch)?;
    let output = session.read(y).block_on()?;
    session.backward(&batch.values(d_y, vec![1.0; output.len()]))?;
    let gradient = session.read_gradient(x).block_on()?;
    Ok((output, gradient))
}

/// `a · b` for matrices given by their elements and widths.
pub fn product(device: &Device, a: (&[f32], usize), b: (Vec<f32>, usize)) -> Result<Vec<f32>> {
    let mut graph = Graph::new(1, 0);
    let (a, b) = (graph.constant(a.0.into(), a.1)?, graph.constant(b.0, b.1)?);
    let c = graph.matmul(a, b)?;
    graph.keep(c)?;
    let mut session = Session::new(device, graph)?;
    session.forward(&Batch::new(1))?;
    session.read(c).block_on()
}

fn hidden_keys(device: &Device) -> Outcome {
    let none_visible =
        Slices::new([1, 1, 2], &[0.0], &[0.0; 2], &[1.0, 3.0]).mask(&[false; 2], Broadcast::Shared);
    for gradients in attends(device, none_visible, Attention::new(1), &[0.0]) {
        assert_eq!(gradients.concat(), [0.0; 5]);
    }

    // The first tiles are hidden whole, on the CPU too.
    for keys in [65, 257] {
        let values: Vec<_> = (0..keys).map(|key| key as f32).collect();
        let mask: Vec<_> = (0..keys).map(|key| key == keys - 1).collect();
        let last_visible =
            Slices::new([1, 1, keys], &[0.0], &values, &values).mask(&mask, Broadcast::Shared);
        attends(
            device,
            last_visible,
            Attention::new(1),
            &[keys as f32 - 1.0],
        );
    }

    let junk = Slices::new([1, 1, 2], &[1.0], &[0.0, f32::NAN], &[5.0, f32::NAN]).key_lengths(&[1]);
    for gradients in attends(device, junk, Attention::new(1), &[5.0]) {
        assert_eq!(gradients, [vec![0.0], vec![0.0, 0.0], vec![1.0, 0.0]]);
    }

    let no_keys = Slices::new([1, 1, 1], &[1.0], &[f32::NAN], &[f32::NAN]).key_lengths(&[0]);
    for gradients in attends(device, no_keys, Attention::new(1), &[0.0]) {
        assert_eq!(gradients.concat(), [0.0; 3]);
    }
    Ok(())
}

fn very_low_scores(device: &Device) -> Outcome {
    let slices = Slices::new([1, 1, 2], &[1.0], &[-20_000.0, -20_001.0], &[1.0, 3.0]);
    for [_, _, d_value] in attends(device, slices, Attention::new(1), &[1.537_882_8]) {
        assert_close("weights", &d_value, &[0.731_058_6, 0.268_941_43], 1e-6);
    }
    Ok(())
}

fn causal_anchors(device: &Device) -> Outcome {
    let slices = Slices::new([1, 2, 5], &[0.0; 2], &[0.0; 5], &[1.0, 2.0, 3.0, 4.0, 5.0]);
    attends(
        device,
        slices,
        Attention::new(1).causal(Causal::TopLeft),
        &[1.0, 1.5],
    );
    attends(
        device,
        slices,
        Attention::new(1).causal(Causal::BottomRight),
        &[2.5, 3.0],
    );
    Ok(())
}

fn partial_tiles(device: &Device) -> Outcome {
    for keys in [1, 15, 17, 63, 65, 129] {
        let ones = vec![1.0; keys];
        attends(
            device,
            Slices::new([1, 1, keys], &[0.0], &ones, &ones),
            Attention::new(1),
            &[1.0],
        );
    }
    assert_eq!(
        product(device, (&[1.0; 3 * 126], 126), (vec![1.0; 126 * 5], 5))?,
        [126.0; 15]
    );
    Ok(())
}

fn sums_beyond_f16(device: &Device) -> Outcome {
    let values = [[1.0; 64], [3.0; 64]].concat();
    attends(
        device,
        Slices::new([1, 1, 2], &[32.0; 64], &[32.0; 128], &values),
        Attention::new(1),
        &[2.0; 64],
    );
    attends(
        device,
        Slices::new([1, 1, 4096], &[0.0], &[1.0; 4096], &[32.0; 4096]),
        Attention::new(1),
        &[32.0],
    );
    Ok(())
}

fn gelu_far_from_zero(device: &Device) -> Outcome {
    let layer = |graph: &mut Graph, x| {
        Linear::new(1)
            .bias(false)
            .activation(Activation::Gelu)
            .apply(graph, "gelu", x)
    };
    let identity = Weights::from([(
        "gelu.weight".into(),
        Array {
            shape: vec![1, 1],
            values: vec![1.0],
        },
    )]);
    let (values, slopes) = through(device, (&[-100.0, 10.5, 100.0], 1), layer, Some(identity))?;
    assert_eq!(
        (values, slopes),
        (vec![0.0, 10.5, 100.0], vec![0.0, 1.0, 1.0])
    );
    Ok(())
}

fn first_adam_step(device: &Device) -> Outcome {
    let mut graph = Graph::new(1, 0);
    let weight = graph.parameter("w", &[1], Init::Constant(0.0))?;
    let gradient = graph.upstream(weight)?;
    let mut session = Session::new(device, graph)?;
    session.train(&Batch::new(1).values(gradient, &[-2.0]), &AdamW::new(0.1))?;
    assert_close("w", &session.read(weight).block_on()?, &[0.1], 1e-6);
    Ok(())
}

fn variance_of_large_numbers(device: &Device) -> Outcome {
    let row = [40_000.0, 40_001.0, 40_002.0, 40_003.0];
    let (found, _) = through(
        device,
        (&row, 4),
        |graph, x| LayerNorm::new().apply(graph, "norm", x),
        None,
    )?;
    assert_close(
        "norm",
        &found,
        &[-1.341_635, -0.447_212, 0.447_212, 1.341_635],
        1e-6,
    );
    Ok(())
}

fn large_logits(device: &Device) -> Outcome {
    let mut graph = Graph::new(1, 0);
    let sequences = graph.sequences(1);
    let logits = graph.vectors(sequences, 2)?;
    graph.watch(logits)?;
    graph.cross_entropy(logits, 0.0)?;
    let mut session = Session::new(device, graph)?;
    for (row, loss, gradient) in [
        ([1e8, 1e8], std::f32::consts::LN_2, [0.5, -0.5]),
        ([1000.0, 0.0], 1000.0, [1.0, -1.0]),
        ([f32::NEG_INFINITY, 0.0], 0.0, [0.0, 0.0]),
    ] {
        session.backward(
            &Batch::new(1)
                .lengths(sequences, [1])
                .values(logits, &row)
                .labels([1]),
        )?;
        assert_close(
            "loss",
            &[session.take_metrics().block_on()?.loss as f32],
            &[loss],
            1e-6,
        );
        assert_close(
            "gradient",
            &session.read_gradient(logits).block_on()?,
            &gradient,
            1e-6,
        );
    }
    for row in [[0.0, f32::NAN], [-f32::NAN, 0.0]] {
        session.forward(
            &Batch::new(1)
                .lengths(sequences, [1])
                .values(logits, &row)
                .labels([1]),
        )?;
        let metrics = session.take_metrics().block_on()?;
        assert!(metrics.loss.is_nan() && metrics.accuracy == 0.0);
    }
    Ok(())
}

fn transposition(device: &Device) -> Outcome {
    let a: Vec<_> = (0..256).map(|index| index as f32).collect();
    let b = (0..256).map(|index| f32::from(index == 1)).collect();
    let expected: Vec<_> = (0..256)
        .map(|index| {
            if index % 16 == 1 {
                (index - 1) as f32
            } else {
                0.0
            }
        })
        .collect();
    assert_eq!(product(device, (&a, 16), (b, 16))?, expected);
    Ok(())
}

/// The numbers 1 to 256 sum to 32,896, and their variance is (256² - 1) / 12.
fn sum_across_lanes(device: &Device) -> Outcome {
    let row = Vec::from_iter((1..=256_u16).map(f32::from));
    let layer = |graph: &mut Graph, x| LayerNorm::new().apply(graph, "norm", x);
    let (found, _) = through(device, (&row, 256), layer, None)?;
    let expected = row
        .iter()
        .map(|x| (x - 32_896.0 / 256.0) / (65_535.0_f32 / 12.0).sqrt());
    assert_close("norm", &found, &Vec::from_iter(expected), 1e-6);
    Ok(())
}

fn one_tensor_three_times(device: &Device) -> Outcome {
    let layer = |graph: &mut Graph, x| {
        Ok(graph
            .attention(x, Attention::new(1), Implementation::Fused)?
            .output)
    };
    let (output, gradient) = through(device, (&[0.0, 1.0], 1), layer, None)?;
    // The second token gives the weight w to itself, and a score's slope there is w(1 - w).
    let w = 1.0 / (1.0 + (-1.0_f32).exp());
    let tolerance = Comparison::tolerance(device.precision());
    assert_close("output", &output, &[0.5, w], tolerance);
    let expected = [
        0.5 + (1.0 - w) + 0.25 - w * (1.0 - w),
        0.5 + w + 2.0 * w * (1.0 - w),
    ];
    assert_close("gradient", &gradient, &expected, tolerance);
    Ok(())
}

fn repeated_ids(device: &Device) -> Outcome {
    let mut graph = Graph::new(1, 0);
    let sequences = graph.sequences(4);
    let ids = graph.ids(sequences)?;
    let rows = Embedding::new(3, 1).apply(&mut graph, "table", ids)?;
    let upstream = graph.upstream(rows)?;
    let mut session = Session::new(device, graph)?;
    let batch = Batch::new(1).lengths(sequences, [4]).ids(ids, [2, 2, 2, 0]);
    session.backward(&batch.values(upstream, &[1.0, 2.0, 4.0, 8.0]))?;
    assert_eq!(
        session.gradients().block_on()?["table.weight"].values,
        [8.0, 0.0, 7.0]
    );
    Ok(())
}
