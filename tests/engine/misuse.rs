//! A caller's mistakes give errors that name the op and both sides.

use std::fmt::Debug;

use wgpu_attn::nn::{
    Embedding, EncoderLayer, LayerNorm, Linear, MultiHeadAttention, PositionalEncoding,
    SelfAttention,
};
use wgpu_attn::{
    AdamW, Attention, AttentionInputs, Batch, Broadcast, Device, FutureExt, Graph, Implementation,
    Pooling, Result, Session, Slices, Weights,
};

use crate::suite::{On, Outcome, Suite};

pub fn add(suite: &mut Suite) {
    suite.add("misuse::shapes", On::Cpu, shapes);
    suite.add("misuse::extreme_sizes", On::Cpu, extreme_sizes);
    suite.add("misuse::batches", On::F32, batches);
    suite.add("misuse::slices", On::Cpu, slices);
}

#[track_caller]
pub fn refuses(outcome: Result<impl Debug>, facts: &[&str]) {
    let refusal = outcome.unwrap_err().to_string();
    assert!(facts.iter().all(|fact| refusal.contains(fact)), "{refusal}");
}

fn shapes(device: &Device) -> Outcome {
    let mut graph = Graph::new(2, 0);
    let (first, second) = (graph.sequences(4), graph.sequences(5));
    let (x, narrow, other) = (
        graph.vectors(first, 128)?,
        graph.vectors(first, 8)?,
        graph.vectors(second, 128)?,
    );
    refuses(
        graph.add(x, narrow),
        &["add", "[tokens, 128]", "[tokens, 8]"],
    );
    refuses(
        graph.matmul(x, narrow),
        &["matmul", "[tokens, 128]", "[tokens, 8]"],
    );
    refuses(graph.dropout(x, 1.0), &["dropout", "1"]);
    refuses(
        MultiHeadAttention::new(Attention::new(5)).apply(&mut graph, "five", x),
        &["128", "5 heads"],
    );
    let pooled = graph.pool(x, Pooling::Mean)?;
    refuses(
        graph.pool(pooled, Pooling::First),
        &["pool", "[examples, 128]"],
    );
    refuses(graph.watch(x), &["watch", "already in use"]);
    refuses(Graph::new(2, 0).dropout(x, 0.5), &["another graph"]);

    Linear::new(3).apply(&mut graph, "shared", x)?;
    refuses(
        Linear::new(3).apply(&mut graph, "shared", narrow),
        &["`shared.weight`", "[3, 128]", "[3, 8]"],
    );

    let (crosswise, learned) = (
        graph.pairwise(first, second, Broadcast::Shared)?,
        graph.pairwise(first, first, Broadcast::Shared)?,
    );
    graph.watch(learned)?;
    let mut attend = |inputs, settings| graph.attention(inputs, settings, Implementation::Fused);
    let (own, one) = (AttentionInputs::from(x), Attention::new(1));
    refuses(
        attend(AttentionInputs::new(x, narrow, x), one),
        &["attention", "128", "8"],
    );
    refuses(
        attend(AttentionInputs::new(x, x, other), one),
        &["[tokens, 128]", "[tokens2, 128]"],
    );
    refuses(
        attend(own, Attention::new(4).kv_heads(3)),
        &["4 query heads", "3 key/value heads"],
    );
    refuses(
        attend(own.mask(crosswise), one),
        &["mask [longest, longest2]", "longest, longest]"],
    );
    refuses(attend(own.mask(learned), one), &["mask has no gradient"]);

    refuses(
        Session::with_weights(device, graph, Weights::new()),
        &["weight` is missing"],
    );
    Ok(())
}

/// Whatever the sizes, there is an error or a session, and never a panic.
fn extreme_sizes(device: &Device) -> Outcome {
    let build = |[batch, longest, width, heads, kv_heads, hidden]: [usize; 6]| {
        let mut graph = Graph::new(batch, 0);
        let sequences = graph.sequences(longest);
        let ids = graph.ids(sequences)?;
        let x = Embedding::new(3, width).apply(&mut graph, "embedding", ids)?;
        let x = PositionalEncoding::new().apply(&mut graph, x)?;
        let x = EncoderLayer::new(Attention::new(heads).kv_heads(kv_heads), hidden)
            .apply(&mut graph, "layer", x)?;
        let x = SelfAttention::new(hidden, hidden).apply(&mut graph, "head", x.output)?;
        let x = LayerNorm::new().apply(&mut graph, "norm", x.output)?;
        graph.cross_entropy(x, 0.0)?;
        Session::new(device, graph)
    };
    let usual = [2, 3, 4, 2, 2, 5];
    build(usual)?;
    for index in 0..usual.len() {
        for extreme in [0, 1 << 31, usize::MAX / 2 + 1, usize::MAX] {
            let mut sizes = usual;
            sizes[index] = extreme;
            assert!(build(sizes).is_err(), "{sizes:?}");
        }
    }
    Ok(())
}

fn batches(device: &Device) -> Outcome {
    let mut graph = Graph::new(2, 0);
    let sequences = graph.sequences_within(3, 4);
    let ids = graph.ids(sequences)?;
    let x = Embedding::new(4, 3).apply(&mut graph, "embedding", ids)?;
    let logits = graph.pool(x, Pooling::First)?;
    graph.cross_entropy(logits, 0.0)?;
    let mut session = Session::new(device, graph)?;

    let good = Batch::new(2)
        .lengths(sequences, [2, 1])
        .ids(ids, [0, 1, 3])
        .labels([0, 2]);
    let mut train = |batch: Batch| session.train(&batch, &AdamW::default());
    refuses(
        train(good.clone().ids(ids, [0, 1, 4])),
        &["row 1", "id 4", "4 rows"],
    );
    refuses(
        train(good.clone().labels([0, 3])),
        &["row 1", "label 3", "3 classes"],
    );
    refuses(train(good.clone().labels([0])), &["2 rows", "1 labels"]);
    refuses(
        train(good.clone().ids(ids, [0])),
        &["3 tokens", "ids for 1"],
    );
    refuses(
        train(good.clone().lengths(sequences, [4, 0])),
        &["example 0 has 4", "up to 3"],
    );
    refuses(
        train(good.clone().lengths(sequences, [3, 3])),
        &["6 tokens", "up to 4"],
    );
    refuses(
        train(good.clone().lengths(sequences, [1, usize::MAX])),
        &["example 1"],
    );
    refuses(train(Batch::new(3)), &["3 examples", "1 to 2"]);
    refuses(train(Batch::new(2)), &["Batch::lengths"]);
    refuses(
        session.train(&good, &AdamW::new(f32::NAN)),
        &["learning rate"],
    );
    refuses(session.read(x).block_on(), &["not kept"]);

    // Nothing of the refused batches has run.
    assert_eq!(
        session.gradients().block_on()?["embedding.weight"].values,
        [0.0; 12]
    );
    session.train(&good, &AdamW::default())?;
    assert_eq!(session.take_metrics().block_on()?.examples, 2);
    Ok(())
}

fn slices(device: &Device) -> Outcome {
    let attend = |slices: Slices| slices.attend(device, Attention::new(1)).block_on();
    let good = Slices::new([1, 2, 3], &[0.0; 4], &[0.0; 6], &[0.0; 3]);
    assert_eq!(attend(good)?.output, [0.0; 2]);
    refuses(
        attend(Slices::new([1, 2, 3], &[0.0; 4], &[0.0; 7], &[0.0; 3])),
        &["key has 7", "[1, 1, 3, width]"],
    );
    refuses(
        attend(Slices::new([1, 2, 3], &[0.0; 2], &[0.0; 6], &[0.0; 3])),
        &["1 wide", "keys 2"],
    );
    refuses(
        attend(Slices::new([0, 2, 3], &[], &[], &[])),
        &["query has 0"],
    );
    refuses(
        attend(good.key_lengths(&[4])),
        &["length is 4", "room for 3"],
    );
    refuses(
        attend(good.upstream(&[1.0])),
        &["upstream gradient has 1", "output 2"],
    );
    refuses(
        attend(good.mask(&[true; 5], Broadcast::Shared)),
        &["mask has 5", "1 × 2 × 3"],
    );
    refuses(
        attend(good.bias(&[0.0; 12], Broadcast::PerHead(2))),
        &["bias [2, ", "examples × 1"],
    );
    Ok(())
}
