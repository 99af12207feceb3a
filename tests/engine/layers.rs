//! Each layer's output and gradients against PyTorch's, from `scripts/fixtures/layers.py`.

use std::mem::take;

use wgpu_attn::nn::{
    Embedding, EncoderLayer, LayerNorm, Linear, MultiHeadAttention, NormPlacement,
    PositionalEncoding, SelfAttention, SelfAttentionBlock,
};
use wgpu_attn::{
    Activation, Attended, Attention, AttentionInputs, Batch, Broadcast, Causal, Device, FutureExt,
    Graph, Ids, Implementation, Result, Sequences, Session, Tensor,
};

use crate::fixture::{Fixture, IMPLEMENTATIONS};
use crate::suite::{On, Outcome, Suite};

pub fn add(suite: &mut Suite) {
    add_plain(suite, "linear", |case| {
        let x = case.x()?;
        Linear::new(23).apply(&mut case.graph, "layer", x)
    });
    add_plain(suite, "layer_norm", |case| {
        let x = case.x()?;
        LayerNorm::new().apply(&mut case.graph, "layer", x)
    });
    add_plain(suite, "embedding", |case| {
        let ids = case.ids()?;
        Embedding::new(11, 15).apply(&mut case.graph, "layer", ids)
    });
    add_plain(suite, "positional_encoding", |case| {
        let x = case.x()?;
        PositionalEncoding::new().apply(&mut case.graph, x)
    });

    add_attention(suite, "self_attention", |case, way| {
        let x = case.x()?;
        let layer = SelfAttention::new(7, 9).implementation(way);
        layer.apply(&mut case.graph, "layer", x)
    });

    add_multi_head(suite, "self", Attention::new(3), |case| {
        Ok(case.x()?.into())
    });
    add_multi_head(suite, "cross", Attention::new(3), |case| {
        let (queries, keys) = (case.sequences("lengths"), case.sequences("key_lengths"));
        Ok(AttentionInputs::new(
            case.vectors("query", queries)?,
            case.vectors("key", keys)?,
            case.vectors("value", keys)?,
        ))
    });
    let decoder = Attention::new(4).kv_heads(2).causal(Causal::TopLeft);
    add_multi_head(suite, "grouped_causal", decoder, |case| {
        Ok(case.x()?.into())
    });
    add_multi_head(suite, "masked", Attention::new(3), |case| {
        let sequences = case.sequences("lengths");
        Ok(AttentionInputs::from(case.vectors("x", sequences)?)
            .mask(case.pairwise("mask", sequences, Broadcast::PerExample)?)
            .bias(case.pairwise("bias", sequences, Broadcast::PerHead(3))?))
    });

    let block = SelfAttentionBlock::new();
    for (name, layer) in [
        ("block_fixed_scale", block),
        ("block_learned_scale", block.hidden(5).learned_scale(true)),
    ] {
        add_attention(suite, name, move |case, way| {
            let x = case.x()?;
            layer.implementation(way).apply(&mut case.graph, "layer", x)
        });
    }

    let before = EncoderLayer::new(Attention::new(3), 23);
    let after = before
        .norm(NormPlacement::After)
        .activation(Activation::Relu);
    for (name, layer) in [
        ("encoder_layer_before_gelu", before),
        ("encoder_layer_after_relu", after),
    ] {
        add_attention(suite, name, move |case, way| {
            let x = case.x()?;
            layer.implementation(way).apply(&mut case.graph, "layer", x)
        });
    }
}

fn add_plain(suite: &mut Suite, name: &'static str, build: fn(&mut Case) -> Result<Tensor>) {
    suite.add(&format!("layers::{name}"), On::F32, move |device| {
        let mut case = Case::load(name);
        let output = build(&mut case)?;
        case.check(device, output, None).block_on()
    });
}

fn add_attention(
    suite: &mut Suite,
    name: &str,
    build: impl Fn(&mut Case, Implementation) -> Result<Attended> + Copy + Send + 'static,
) {
    for (label, way) in IMPLEMENTATIONS {
        let name = name.to_owned();
        suite.add(
            &format!("layers::{name}::{label}"),
            On::F32,
            move |device| {
                let mut case = Case::load(&name);
                let Attended {
                    output, weights, ..
                } = build(&mut case, way)?;
                assert_eq!(weights.is_some(), way == Implementation::Unfused);
                case.check(device, output, weights).block_on()
            },
        );
    }
}

fn add_multi_head(
    suite: &mut Suite,
    name: &str,
    settings: Attention,
    inputs: fn(&mut Case) -> Result<AttentionInputs>,
) {
    add_attention(suite, &format!("multi_head_{name}"), move |case, way| {
        let inputs = inputs(case)?;
        let layer = MultiHeadAttention::new(settings).implementation(way);
        layer.apply(&mut case.graph, "layer", inputs)
    });
}

/// A graph in the making, and a batch that feeds each of its inputs from a fixture.
pub struct Case {
    fixture: Fixture,
    pub graph: Graph,
    batch: Batch<'static>,
    watched: Vec<(&'static str, Tensor)>,
}

impl Case {
    /// Room that the batch leaves unused, so that a capacity cannot pass for a live size.
    const SPARE: usize = 2;

    pub fn load(name: &str) -> Self {
        let fixture = Fixture::load(name);
        let examples = fixture.integers("lengths").len();
        Self {
            fixture,
            graph: Graph::new(examples + Self::SPARE, 0),
            batch: Batch::new(examples),
            watched: Vec::new(),
        }
    }

    fn sequences(&mut self, name: &str) -> Sequences {
        let lengths = self.fixture.integers(name);
        let longest = lengths.iter().max().unwrap();
        let sequences = self.graph.sequences(longest + Self::SPARE);
        self.batch = take(&mut self.batch).lengths(sequences, lengths);
        sequences
    }

    /// The input of a layer that has only one.
    pub fn x(&mut self) -> Result<Tensor> {
        let sequences = self.sequences("lengths");
        self.vectors("x", sequences)
    }

    fn vectors(&mut self, name: &'static str, of: Sequences) -> Result<Tensor> {
        let source = format!("inputs/{name}");
        let input = self
            .graph
            .vectors(of, self.fixture.array(&source).shape[1])?;
        self.graph.watch(input)?;
        self.watched.push((name, input));
        self.feed(input, &source);
        Ok(input)
    }

    fn pairwise(&mut self, name: &str, of: Sequences, broadcast: Broadcast) -> Result<Tensor> {
        let input = self.graph.pairwise(of, of, broadcast)?;
        self.feed(input, &format!("inputs/{name}"));
        Ok(input)
    }

    pub fn ids(&mut self) -> Result<Ids> {
        let sequences = self.sequences("lengths");
        let input = self.graph.ids(sequences)?;
        let ids = self.fixture.integers("inputs/ids").into_iter();
        self.batch = take(&mut self.batch).ids(input, ids.map(|id| id as u32));
        Ok(input)
    }

    fn feed(&mut self, input: Tensor, source: &str) {
        let values = self.fixture.array(source).values.clone();
        self.batch = take(&mut self.batch).values(input, values);
    }

    /// Runs one backward, and compares all that it gives.
    pub async fn check(
        mut self,
        device: &Device,
        output: Tensor,
        weights: Option<Tensor>,
    ) -> Outcome {
        let upstream = self.graph.upstream(output)?;
        self.feed(upstream, "upstream");
        if let Some(weights) = weights {
            self.graph.keep(weights)?;
        }
        let fixture = self.fixture;
        let mut session = Session::with_weights(device, self.graph, fixture.group("parameters"))?;
        session.backward(&self.batch)?;

        fixture.assert_matches("output", &session.read(output).await?);
        if let Some(weights) = weights {
            let found = session.read(weights).await?;
            fixture.assert_matches("weights", &found);
            let mut pairs = found.iter().zip(&fixture.array("weights").values);
            assert!(
                pairs.all(|(found, expected)| *expected != 0.0 || *found == 0.0),
                "a hidden key's weight is not exactly 0"
            );
        }
        for (name, input) in self.watched {
            let gradient = session.read_gradient(input).await?;
            fixture.assert_matches(&format!("input_gradients/{name}"), &gradient);
        }
        fixture.assert_gradients(&session.gradients().await?);
        Ok(())
    }
}
