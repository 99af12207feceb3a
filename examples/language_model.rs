//! A small causal model of characters, built as large language models are. It learns to answer a
//! few questions, and then writes each answer one character at a time.

use wgpu_attn::nn::{Embedding, EncoderLayer, LayerNorm};
use wgpu_attn::{
    Activation, AdamW, Attention, Batch, Causal, Device, FutureExt, Graph, Init, Pooling, Session,
    Targets,
};

const LINES: [(&str, &str); 6] = [
    ("What do bees make?", " Honey."),
    ("What do cows give?", " Milk."),
    ("What do hens lay?", " Eggs."),
    ("Where do bees live?", " In a hive."),
    ("Where do cows graze?", " In a field."),
    ("Where do hens sleep?", " On a perch."),
];
const LONGEST: usize = 40;
const WIDTH: usize = 32;

fn main() -> wgpu_attn::Result<()> {
    let mut graph = Graph::new(LINES.len(), 0);
    let sequences = graph.sequences(LONGEST);
    let characters = graph.ids(sequences)?;
    let embedding = Embedding::new(128, WIDTH).init(Init::Normal(0.1));
    let attention = Attention::new(4).causal(Causal::TopLeft).rotary(100.0);
    let layer = EncoderLayer::new(attention, 2 * WIDTH)
        .rms(true)
        .gated(true)
        .activation(Activation::Silu)
        .biases(false);

    let mut x = embedding.apply(&mut graph, "embedding", characters)?;
    for name in ["layers.0", "layers.1"] {
        x = layer.apply(&mut graph, name, x)?.output;
    }
    let x = LayerNorm::rms().apply(&mut graph, "norm", x)?;
    // The table that reads characters also scores them: after every token to learn, and after the
    // last to write.
    let logits = embedding.logits(&mut graph, "embedding", x)?;
    let targets = graph.cross_entropy(logits, 0.0)?;
    let last = graph.pool(x, Pooling::Last)?;
    let next = embedding.logits(&mut graph, "embedding", last)?;
    graph.keep(next)?;
    let mut session = Session::new(&Device::auto().block_on()?, graph)?;

    let batch_of = |texts: &[String]| {
        let ids = texts.iter().flat_map(|text| text.bytes().map(u32::from));
        Batch::new(texts.len())
            .lengths(sequences, texts.iter().map(String::len))
            .ids(characters, ids)
    };
    // A character's label is the one after it, where that belongs to an answer.
    let labels = LINES.iter().flat_map(|(question, answer)| {
        let asked = std::iter::repeat_n(Targets::IGNORED, question.len() - 1);
        (asked.chain(answer.bytes().map(u32::from))).chain([Targets::IGNORED])
    });
    let texts = LINES.map(|(question, answer)| [question, answer].concat());
    let batch = batch_of(&texts).classes(targets, labels);
    for _ in 0..100 {
        session.train(&batch, &AdamW::new(5e-3))?;
    }

    for ((question, _), expected) in LINES.iter().zip(texts) {
        let mut text = question.to_string();
        while !text.ends_with('.') && text.len() < LONGEST {
            session.forward(&batch_of(&[text.clone()]))?;
            let scores = session.read(next).block_on()?;
            let best = ('\0'..).zip(scores).max_by(|a, b| a.1.total_cmp(&b.1));
            text.extend(best.map(|(character, _)| character));
        }
        println!("{text}");
        assert_eq!(text, expected);
    }
    Ok(())
}
