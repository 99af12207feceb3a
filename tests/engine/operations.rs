//! The graph's own ops and a decoder made of them, against `scripts/fixtures/operations.py`. Most run
//! only on the CPU, with which the cases of `check` compare the shaders.

use wgpu_attn::nn::{
    Embedding, EncoderLayer, GatedFeedForward, LayerNorm, Linear, MultiHeadAttention,
};
use wgpu_attn::{
    Activation, Attention, AttentionInputs, Batch, Causal, Device, FutureExt, Graph,
    Implementation, Init, Pooling, Result, Session, Targets, Tensor,
};

use crate::fixture::{Fixture, IMPLEMENTATIONS};
use crate::layers::Case;
use crate::misuse::refuses;
use crate::suite::{On, Outcome, Suite};

const WIDTH: usize = 15;
/// The fixture's values replace it.
const ANY: Init = Init::Constant(0.0);

pub fn add(suite: &mut Suite) {
    for (name, on, build) in [
        ("activations", On::Cpu, activations as fn(&mut Case) -> _),
        ("broadcasts", On::Cpu, broadcasts),
        ("slices", On::Cpu, slices),
        ("prepend", On::Cpu, prepend),
        ("parameters_as_operands", On::Cpu, parameters_as_operands),
        ("gated_feed_forward", On::Cpu, gated_feed_forward),
        ("decoder", On::F32, decoder),
    ] {
        suite.add(&format!("operations::{name}"), on, move |device| {
            let mut case = Case::load(name);
            let output = build(&mut case)?;
            case.check(device, output, None).block_on()
        });
    }
    suite.add("operations::learned_query", On::Cpu, learned_query);
    suite.add("operations::ignored_labels", On::F32, |device| {
        ignored_labels(device).block_on()
    });
    suite.add(
        "operations::misfits_are_refused",
        On::Cpu,
        misfits_are_refused,
    );
}

fn side_by_side(graph: &mut Graph, parts: &[Tensor]) -> Result<Tensor> {
    (parts[1..].iter()).try_fold(parts[0], |left, right| graph.concatenate(left, *right))
}

fn activations(case: &mut Case) -> Result<Tensor> {
    use Activation::*;
    let (x, graph) = (case.x()?, &mut case.graph);
    let four = graph.constant(vec![4.0], 1)?;
    let x = graph.multiply(four, x)?;
    let parts = [Gelu, Relu, Tanh, Sigmoid, Silu].map(|it| graph.activation(x, it).unwrap());
    side_by_side(graph, &parts)
}

fn broadcasts(case: &mut Case) -> Result<Tensor> {
    let (x, graph) = (case.x()?, &mut case.graph);
    let smaller = [
        graph.parameter("row", &[WIDTH], ANY)?,
        graph.pool(x, Pooling::Last)?,
        graph.parameter("positions", &[14, WIDTH], ANY)?,
        graph.slice(x, 6..7)?,
        graph.parameter("scalar", &[1], ANY)?,
    ];
    smaller.into_iter().try_fold(x, |y, small| {
        let product = graph.multiply(y, small)?;
        graph.add(small, product)
    })
}

fn slices(case: &mut Case) -> Result<Tensor> {
    let (x, graph) = (case.x()?, &mut case.graph);
    let parts = [9..WIDTH, 2..13, 0..WIDTH].map(|it| graph.slice(x, it).unwrap());
    side_by_side(graph, &parts)
}

fn prepend(case: &mut Case) -> Result<Tensor> {
    let (x, graph) = (case.x()?, &mut case.graph);
    let tokens = graph.parameter("tokens", &[2, WIDTH], ANY)?;
    let (mean, x) = (graph.pool(x, Pooling::Mean)?, graph.prepend(tokens, x)?);
    let (x, causal) = (
        graph.prepend(mean, x)?,
        Attention::new(3).causal(Causal::TopLeft),
    );
    Ok(graph.attention(x, causal, Implementation::Unfused)?.output)
}

fn parameters_as_operands(case: &mut Case) -> Result<Tensor> {
    let graph = &mut case.graph;
    let (a, b) = (
        graph.parameter("a", &[4, 6], ANY)?,
        graph.parameter("b", &[6], ANY)?,
    );
    let parts = [
        a,
        graph.multiply(a, a)?,
        graph.add(a, b)?,
        graph.activation(a, Activation::Silu)?,
        graph.slice(a, 1..3)?,
        graph.matmul_transposed(a, a)?,
        LayerNorm::new().bias(false).apply(graph, "norm", a)?,
        Linear::new(6).residual(b).apply(graph, "linear", a)?,
    ];
    side_by_side(graph, &parts)
}

fn gated_feed_forward(case: &mut Case) -> Result<Tensor> {
    let x = case.x()?;
    GatedFeedForward::new(23).apply(&mut case.graph, "layer", x)
}

fn decoder(case: &mut Case) -> Result<Tensor> {
    let (ids, graph) = (case.ids()?, &mut case.graph);
    let embedding = Embedding::new(11, WIDTH);
    let layer = EncoderLayer::new(Attention::new(3).causal(Causal::TopLeft), 23);
    let layer = layer.rms(true).biases(false).gated(true);
    let x = embedding.apply(graph, "embedding", ids)?;
    let x = layer
        .activation(Activation::Silu)
        .apply(graph, "layer", x)?;
    embedding.logits(graph, "embedding", x.output)
}

fn learned_query(device: &Device) -> Outcome {
    for (_, way) in IMPLEMENTATIONS {
        let mut case = Case::load("learned_query");
        let (x, query) = (case.x()?, case.graph.parameter("query", &[WIDTH], ANY)?);
        let layer = MultiHeadAttention::new(Attention::new(3)).implementation(way);
        let inputs = AttentionInputs::new(query, x, x);
        let bare = case.graph.attention(inputs, Attention::new(3), way)?;
        assert_eq!(bare.output.to_string(), "[examples, 15]");
        let pooled = layer
            .residual(query)
            .apply(&mut case.graph, "layer", inputs)?;
        case.check(device, pooled.output, pooled.weights)
            .block_on()?;
    }
    Ok(())
}

async fn ignored_labels(device: &Device) -> Outcome {
    let (fixture, mut graph) = (Fixture::load("ignored_labels"), Graph::new(1, 0));
    let input = |name| fixture.array(&format!("inputs/{name}")).values.clone();
    let rows = graph.sequences(7);
    let logits = graph.vectors(rows, 5)?;
    graph.watch(logits)?;
    graph.weighted_cross_entropy(logits, 0.1, &input("weights"))?;
    let mut session = Session::new(device, graph)?;

    let label = |it: f32| u32::try_from(it as i32).unwrap_or(Targets::IGNORED);
    let (labels, mut values) = (
        Vec::from_iter(input("labels").into_iter().map(label)),
        input("logits"),
    );
    // The second row is ignored, whatever it holds.
    values[5..10].fill(f32::NAN);
    let part = |part: std::ops::Range<usize>| {
        let batch = Batch::new(1).lengths(rows, [part.len()]);
        (batch.values(logits, &values[5 * part.start..5 * part.end])).labels(labels[part].to_vec())
    };

    session.forward(&part(0..7))?;
    let metrics = session.take_metrics().await?;
    assert_eq!(metrics.examples, 4);
    fixture.assert_matches("loss", &[metrics.loss as f32]);
    fixture.assert_matches("accuracy", &[metrics.accuracy as f32]);

    for parts in [&[[0, 7]][..], &[[0, 4], [4, 6], [6, 7]]] {
        let mut gradient = Vec::new();
        for [start, end] in parts {
            session.backward(&part(*start..*end).within(&part(0..7)))?;
            gradient.extend(session.read_gradient(logits).await?);
        }
        fixture.assert_matches("input_gradients/logits", &gradient);
        fixture.assert_matches(
            "training_loss",
            &[session.take_metrics().await?.loss as f32],
        );
    }

    session.backward(&part(4..6))?;
    assert_eq!(session.read_gradient(logits).await?, [0.0; 10]);
    let metrics = session.take_metrics().await?;
    assert_eq!((metrics.examples, metrics.loss), (0, 0.0));
    refuses(
        session.backward(&part(2..4).within(&part(4..6))),
        &["2 labels", "part of 0"],
    );
    Ok(())
}

fn misfits_are_refused(_: &Device) -> Outcome {
    let mut graph = Graph::new(2, 0);
    let (first, second) = (graph.sequences(4), graph.sequences(4));
    let (x, other) = (graph.vectors(first, 8)?, graph.vectors(second, 8)?);
    let short = graph.parameter("short", &[3, 8], ANY)?;
    let narrow = graph.parameter("narrow", &[7], ANY)?;
    let longer = graph.prepend(short, x)?;
    refuses(graph.add(x, short), &["add", "[tokens, 8]", "[3, 8]"]);
    refuses(
        graph.add(x, longer),
        &["add", "[tokens, 8]", "[tokens+3, 8]"],
    );
    refuses(graph.multiply(x, other), &["multiply", "[tokens2, 8]"]);
    refuses(graph.multiply(narrow, x), &["multiply", "[1, 7]"]);
    refuses(graph.slice(x, 5..9), &["slice", "5..9"]);
    refuses(graph.slice(x, 5..5), &["slice", "5..5"]);
    refuses(graph.concatenate(x, other), &["concatenate", "same rows"]);
    refuses(graph.prepend(narrow, x), &["prepend", "[1, 7]"]);
    refuses(graph.prepend(other, x), &["prepend", "[tokens2, 8]"]);
    refuses(graph.prepend(x, short), &["prepend", "[3, 8]"]);
    let table = Embedding::new(5, 7);
    refuses(
        table.logits(&mut graph, "table", x),
        &["`table`", "[tokens, 8]", "7"],
    );
    refuses(
        table.sparse(true).logits(&mut graph, "sparse", narrow),
        &["`sparse`", "every row"],
    );
    Ok(())
}
