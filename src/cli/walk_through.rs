//! The sentence walk-through of `examples/sentence.rs`, for any text: one untrained self-attention.

use anyhow::{Result, ensure};
use wgpu_attn::model::{AttentionMap, Predictor};
use wgpu_attn::nn::{Embedding, PositionalEncoding, SelfAttention};
use wgpu_attn::{Batch, Device, FutureExt, Graph, Implementation, Operation, Session};

const SEED: u64 = 123;

pub struct WalkThrough {
    pub words: Vec<String>,
    /// Each word's place in byte order.
    pub ids: Vec<u32>,
    pub attention: AttentionMap,
    pub flow: Vec<Operation>,
}

impl WalkThrough {
    pub fn new(device: &Device, text: &str) -> Result<Self> {
        let words = Vec::from_iter(text.replace(',', "").split_whitespace().map(String::from));
        let (length, most) = (words.len(), Predictor::LONGEST_EXPLAINED);
        ensure!(
            (1..=most).contains(&length),
            "--text must have from 1 to {most} words, but it has {length}"
        );
        let mut vocabulary = words.clone();
        vocabulary.sort();
        vocabulary.dedup();
        let id = |word| vocabulary.partition_point(|other| other < word) as u32;
        let ids: Vec<_> = words.iter().map(id).collect();

        let mut graph = Graph::new(1, SEED);
        let sentence = graph.sequences(length);
        let input = graph.ids(sentence)?;
        let x = Embedding::new(vocabulary.len(), 16).apply(&mut graph, "embedding", input)?;
        let x = PositionalEncoding::new().apply(&mut graph, x)?;
        let layer = SelfAttention::new(24, 28).implementation(Implementation::Unfused);
        let attended = layer.apply(&mut graph, "attention", x)?;
        let weights = attended.weights.expect("unfused attention has weights");
        graph.keep(weights)?;

        let mut session = Session::new(device, graph)?;
        let batch = Batch::new(1).lengths(sentence, [length]);
        session.forward(&batch.ids(input, ids.clone()))?;
        let weights = session.read(weights).block_on()?;
        Ok(Self {
            words,
            ids,
            attention: AttentionMap {
                heads: vec![weights.chunks(length).map(Vec::from).collect()],
            },
            flow: session.flow(attended.output)?,
        })
    }
}
