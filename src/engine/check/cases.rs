//! The cases. A new op needs one here. Widths that are multiples of 4 take the kernels' vector
//! loads, and odd ones their scalar loads.

mod attention;
mod general;

use super::Case;
use super::rig::Rig;
use crate::engine::nn::{Embedding, LayerNorm, Linear, PositionalEncoding};
use crate::engine::tensor::{Dim, Shape};
use crate::kernels::TileSize;
use crate::{
    Activation, Attention, AttentionInputs, Broadcast, Causal, Implementation, Pooling, Result,
    Tensor,
};

/// All cases.
pub fn cases() -> Vec<Case> {
    let case = |name: &str, build: fn(&mut Rig) -> Result<Tensor>| Case {
        name: name.into(),
        build: std::sync::Arc::new(build),
        tile: None,
        updates: false,
        smooth: true,
    };
    let mut cases = vec![
        case("matmul, batched", |rig| batched(rig, [false, false])),
        case("matmul, batched and transposed", |rig| {
            batched(rig, [true, true])
        }),
        case("matmul, gradient in slices", |rig| {
            let x = tokens(rig, 1100..=1300, 7)?;
            Linear::new(5).apply(&mut rig.graph, "linear", x)
        }),
        Case {
            // Over this depth, a step of finite differences is long enough to feel the curve.
            smooth: false,
            ..case("matmul, epilogue after slices", |rig| {
                let x = tokens(rig, 20..=60, 404)?;
                let residual = Linear::new(12).apply(&mut rig.graph, "first", x)?;
                let layer = Linear::new(12).activation(Activation::Gelu).dropout(0.2);
                layer.residual(residual).apply(&mut rig.graph, "second", x)
            })
        },
        case("matmul, feed-forward pairs", feed_forward),
        case("matmul, tanh", |rig| {
            let x = tokens(rig, 20..=60, 3)?;
            (Linear::new(5).activation(Activation::Tanh)).apply(&mut rig.graph, "linear", x)
        }),
        Case {
            smooth: false,
            ..case("matmul, ReLU", |rig| {
                // A narrow input keeps the outputs from crowding at the kink, where rounding decides.
                let x = tokens(rig, 3..=5, 3)?;
                (Linear::new(5).activation(Activation::Relu)).apply(&mut rig.graph, "linear", x)
            })
        },
        case("split heads, softmax, combine heads", |rig| {
            masked(rig, Implementation::Unfused)
        }),
        case("attention, cross with mask and bias", |rig| {
            masked(rig, Implementation::Fused)
        }),
        Case {
            tile: Some(TileSize::Large),
            ..case("attention, cross with mask and bias, large tiles", |rig| {
                masked(rig, Implementation::Fused)
            })
        },
        case(
            "attention, window, rotary and relative bias",
            attention::positions,
        ),
        case(
            "attention, one query with a relative bias",
            attention::one_query,
        ),
        case("attention, gradient of a bias", |rig| {
            attention::pairwise(rig, Implementation::Fused)
        }),
        case("softmax, gradient of a bias", |rig| {
            attention::pairwise(rig, Implementation::Unfused)
        }),
        case("attention, one query", one_query),
        case(
            "attention, one query with its layers",
            one_query_through_layers,
        ),
        case("attention, wide heads", |rig| {
            let sequences = rig.sequences(9..=20);
            let inputs = AttentionInputs::new(
                rig.vectors(sequences, 136)?,
                rig.vectors(sequences, 136)?,
                rig.vectors(sequences, 124)?,
            );
            Ok((rig
                .graph
                .attention(inputs, Attention::new(1), Implementation::Fused)?)
            .output)
        }),
        case("activations", general::activations),
        case("add and multiply, with broadcasts", general::broadcasts),
        case("gated feed-forward", general::gated),
        case("slice and concatenate", general::columns),
        case("tokens put first", general::prepend),
        case("dropout", |rig| {
            let x = tokens(rig, 20..=60, 21)?;
            rig.graph.dropout(x, 0.3)
        }),
        case("layer norm", |rig| {
            norm(rig, 20..=60, 132, LayerNorm::new())
        }),
        case("layer norm, RMS and gain only", |rig| {
            let x = norm(rig, 2100..=2300, 12, LayerNorm::rms())?;
            (LayerNorm::new().bias(false)).apply(&mut rig.graph, "second", x)
        }),
        case("layer norm, after dropout", |rig| {
            let x = tokens(rig, 20..=60, 24)?;
            let layer = Linear::new(24).dropout(0.3).residual(x);
            let sum = layer.apply(&mut rig.graph, "linear", x)?;
            let first = LayerNorm::new().apply(&mut rig.graph, "first", sum)?;
            // No residual needs this gradient without its mask.
            let dropped = rig.graph.dropout(first, 0.2)?;
            LayerNorm::new().apply(&mut rig.graph, "second", dropped)
        }),
        case("layer norm, gradient in slices", |rig| {
            norm(rig, 4200..=4400, 7, LayerNorm::new())
        }),
        case("layer norm, wide and not learned", |rig| {
            norm(rig, 3..=9, 2051, LayerNorm::new().learned(false))
        }),
        case("positions", |rig| {
            let x = tokens(rig, 20..=60, 21)?;
            PositionalEncoding::new().apply(&mut rig.graph, x)
        }),
        case("pooling", |rig| {
            let x = tokens(rig, 20..=60, 24)?;
            let (first, mean) = (
                rig.graph.pool(x, Pooling::First)?,
                rig.graph.pool(x, Pooling::Mean)?,
            );
            let (sum, last) = (
                rig.graph.add(first, mean)?,
                rig.graph.pool(x, Pooling::Last)?,
            );
            rig.graph.add(sum, last)
        }),
        case("cross-entropy", |rig| {
            let classes = rig.odd(40..=200);
            let logits = tokens(rig, 5..=9, classes)?;
            let targets = rig.graph.cross_entropy(logits, 0.1)?;
            rig.classes(targets, logits);
            Ok(logits)
        }),
        case("loss of several labels", |rig| {
            let labels = rig.odd(40..=200);
            let logits = tokens(rig, 5..=9, labels)?;
            let weights = Vec::from_iter((0..labels).map(|label| 0.5 + (label % 7) as f32));
            let targets = rig.graph.binary_cross_entropy(logits, &weights)?;
            rig.numbers(targets, logits, |draw| draw.clamp(0.0, 1.0));
            Ok(logits)
        }),
        case("loss of a number", |rig| {
            let outputs = tokens(rig, 20..=60, 1)?;
            let targets = rig.graph.squared_error(outputs)?;
            rig.numbers(targets, outputs, |draw| 2.0 * draw);
            Ok(outputs)
        }),
        case("losses, three on one tensor", |rig| {
            let logits = tokens(rig, 20..=60, 4)?;
            let labels = rig.graph.binary_cross_entropy(logits, &[])?;
            rig.numbers(labels, logits, |draw| f32::from(draw > 0.0));
            let classes = rig.graph.cross_entropy(logits, 0.0)?;
            rig.classes(classes, logits);
            let numbers = rig.graph.squared_error(logits)?;
            rig.numbers(numbers, logits, |draw| draw);
            Ok(logits)
        }),
        Case {
            updates: true,
            ..case("embedding, AdamW and clipping", embeddings)
        },
    ];
    for size in TileSize::ALL {
        for (name, build) in [
            ("matmul, epilogue", linear as fn(&mut Rig) -> _),
            ("attention, causal", causal),
        ] {
            let name = format!("{name}, {size:?} tiles").to_lowercase();
            let tile = Some(size);
            cases.push(Case {
                tile,
                ..case(&name, build)
            });
        }
    }
    cases.sort_by(|a, b| a.name.cmp(&b.name));
    cases
}

type Lengths = std::ops::RangeInclusive<u32>;

fn tokens(rig: &mut Rig, longest: Lengths, width: usize) -> Result<Tensor> {
    let sequences = rig.sequences(longest);
    rig.vectors(sequences, width)
}

fn batched(rig: &mut Rig, transposes: [bool; 2]) -> Result<Tensor> {
    let [rows, depth, columns] = [(); 3].map(|()| Dim::fixed(rig.odd(5..=70)));
    let mut operand = |rows, columns, transpose| {
        let blocks = rig.graph.examples();
        let tensor = rig.variable(
            Shape {
                blocks,
                rows,
                columns,
            }
            .transposed_if(transpose),
        );
        tensor.map(|tensor| (tensor, transpose))
    };
    let operands = [
        operand(rows, depth, transposes[0])?,
        operand(depth, columns, transposes[1])?,
    ];
    rig.graph.product(operands, |_| ())
}

fn linear(rig: &mut Rig) -> Result<Tensor> {
    let x = tokens(rig, 130..=150, 140)?;
    let layer = Linear::new(140)
        .activation(Activation::Gelu)
        .dropout(0.2)
        .residual(x);
    layer.apply(&mut rig.graph, "linear", x)
}

/// The first hidden layer's mask and slope are applied by the next layer's backward. The second's
/// cannot be, because the sum hands the same gradient to `x`.
fn feed_forward(rig: &mut Rig) -> Result<Tensor> {
    let x = tokens(rig, 20..=60, 12)?;
    let (graph, hidden) = (
        &mut rig.graph,
        Linear::new(12).activation(Activation::Gelu).dropout(0.2),
    );
    let first = hidden.apply(graph, "first", x)?;
    let second = hidden.apply(graph, "second", first)?;
    let sum = graph.add(second, x)?;
    Linear::new(5).apply(graph, "last", sum)
}

/// Queries, keys and values in one tensor, as a joined projection leaves them.
fn causal(rig: &mut Rig) -> Result<Tensor> {
    let joined = tokens(rig, 130..=150, 3 * 4 * 20)?;
    let settings = Attention::new(4).causal(Causal::TopLeft).dropout(0.2);
    Ok((rig
        .graph
        .attention_on_joined(vec![joined], [4 * 20; 3], joined.into(), settings)?)
    .output)
}

fn one_query(rig: &mut Rig) -> Result<Tensor> {
    let keys_and_values = tokens(rig, 20..=38, 2 * 2 * 12)?;
    let query = rig.variable(Shape::matrix(rig.graph.examples(), 2 * 12))?;
    let inputs = AttentionInputs::new(query, keys_and_values, keys_and_values);
    Ok((rig.graph.attention_on_joined(
        vec![query, keys_and_values],
        [2 * 12; 3],
        inputs,
        Attention::new(2),
    )?)
    .output)
}

/// The CPU takes a shortcut here, and the shaders do not. The key's and the value's bias are one array,
/// because the key's gradient alone is zero, and has no relative error.
fn one_query_through_layers(rig: &mut Rig) -> Result<Tensor> {
    let (x, widths) = (tokens(rig, 20..=38, 21)?, [4 * 5, 2 * 5, 2 * 7]);
    let query = rig.variable(Shape::matrix(rig.graph.examples(), widths[0]))?;
    let joined = [("layers".into(), widths[1] + widths[2])];
    let layers = Linear::new(0).joined(&mut rig.graph, &joined, x)?;
    let (inputs, settings) = (
        AttentionInputs::new(query, x, x),
        Attention::new(4).kv_heads(2).dropout(0.3),
    );
    let attended = rig
        .graph
        .attention_through(query, layers, widths, inputs, settings)?;
    Ok(attended.output)
}

/// Every option at once, with widths that are odd and differ.
fn masked(rig: &mut Rig, implementation: Implementation) -> Result<Tensor> {
    let (queries, keys) = (rig.sequences(20..=36), rig.sequences(50..=90));
    let mask = rig.graph.pairwise(queries, keys, Broadcast::PerExample)?;
    let bias = rig.graph.pairwise(queries, keys, Broadcast::PerHead(4))?;
    let inputs = AttentionInputs::new(
        rig.vectors(queries, 4 * 7)?,
        rig.vectors(keys, 2 * 7)?,
        rig.vectors(keys, 2 * 19)?,
    )
    .mask(rig.fill(mask, |draw| f32::from(draw > -0.5)))
    .bias(rig.fill(
        bias,
        |draw| if draw > -1.5 { draw } else { f32::NEG_INFINITY },
    ));
    let settings = Attention::new(4)
        .kv_heads(2)
        .causal(Causal::BottomRight)
        .dropout(0.2);
    let attended = rig.graph.attention(inputs, settings, implementation)?;
    attended
        .weights
        .map_or(Ok(()), |weights| rig.score(weights, 1.0))?;
    Ok(attended.output)
}

fn norm(rig: &mut Rig, longest: Lengths, width: usize, layer: LayerNorm) -> Result<Tensor> {
    let x = tokens(rig, longest, width)?;
    layer.apply(&mut rig.graph, "norm", x)
}

/// A sparse table, a dense one, and one so large that its unused rows sleep. Many rows get no
/// gradient, and some get several.
fn embeddings(rig: &mut Rig) -> Result<Tensor> {
    let sequences = rig.sequences(60..=90);
    let (ids, width) = (rig.bags(sequences, 500)?, rig.odd(35..=60));
    let sparse = Embedding::new(501, width)
        .sparse(true)
        .apply(&mut rig.graph, "sparse", ids)?;
    let dense = Embedding::new(501, width).apply(&mut rig.graph, "dense", ids)?;
    let large = Embedding::new(8001, width).apply(&mut rig.graph, "large", ids)?;
    let sum = rig.graph.add(sparse, dense)?;
    rig.graph.add(sum, large)
}
