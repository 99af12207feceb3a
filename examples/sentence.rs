//! Self-attention on one sentence, from its words to what each of them attends to.

use wgpu_attn::nn::{Embedding, PositionalEncoding, SelfAttention};
use wgpu_attn::{Batch, Device, FutureExt, Graph, Implementation, Result, Session};

const SENTENCE: &str = "Life is short, eat dessert first";
const SEED: u64 = 123;

fn main() -> Result<()> {
    // A word's id is its place in byte order.
    let text = SENTENCE.replace(',', "");
    let words: Vec<&str> = text.split(' ').collect();
    let mut vocabulary = words.clone();
    vocabulary.sort();
    let id = |word: &&str| vocabulary.partition_point(|other| other < word) as u32;
    let ids: Vec<u32> = words.iter().map(id).collect();

    // Describe the model, for batches of one sentence.
    let mut graph = Graph::new(1, SEED);
    let sentence = graph.sequences(words.len());
    let input = graph.ids(sentence)?;
    let x = Embedding::new(vocabulary.len(), 16).apply(&mut graph, "embedding", input)?;
    let x = PositionalEncoding::new().apply(&mut graph, x)?;
    let attended = SelfAttention::new(24, 28)
        .implementation(Implementation::Unfused)
        .apply(&mut graph, "attention", x)?;
    let weights = attended.weights.expect("unfused attention has weights");
    graph.keep(weights)?;
    graph.keep(attended.output)?;

    // Run it, with random parameters.
    let device = Device::auto().block_on()?;
    let mut session = Session::new(&device, graph)?;
    let batch = Batch::new(1)
        .lengths(sentence, [words.len()])
        .ids(input, ids.clone());
    session.forward(&batch)?;
    let weights = session.read(weights).block_on()?;
    let context = session.read(attended.output).block_on()?;

    println!("\"{SENTENCE}\" has the ids {ids:?}.\n");
    println!("How much each row's word attends to each column's, on {device}:\n");
    print_table(&words, &weights);
    let width = attended.output.width();
    println!(
        "\nThe context vectors are {} × {width}.",
        context.len() / width
    );
    Ok(())
}

fn print_table(words: &[&str], weights: &[f32]) {
    let header: String = words.iter().map(|word| format!("{word:>9}")).collect();
    println!("{:8}{header}", "");
    for (word, row) in words.iter().zip(weights.chunks(words.len())) {
        let cells: String = row.iter().map(|weight| format!("{weight:9.3}")).collect();
        println!("{word:8}{cells}");
    }
}
