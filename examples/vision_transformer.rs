//! A small vision transformer. The task: which way does the line in a noisy image run?

use wgpu_attn::nn::{EncoderLayer, LayerNorm, Linear};
use wgpu_attn::{AdamW, Attention, Batch, Device, FutureExt, Graph, Init, Pooling, Session};

/// Images have `SIDE × SIDE` pixels, in square patches of `PATCH × PATCH`.
const SIDE: usize = 12;
const PATCH: usize = 4;
const PATCHES: usize = (SIDE / PATCH).pow(2);
/// The classes, as a step down and a step to the right.
const DIRECTIONS: [(usize, usize); 4] = [(0, 1), (1, 0), (1, 1), (1, SIDE - 1)];
const WIDTH: usize = 32;
const IMAGES: usize = 32;

/// A line from a random pixel that wraps around the edges, patch after patch.
fn draw(random: &mut fastrand::Rng, class: u32) -> Vec<f32> {
    let mut pixels = Vec::from_iter((0..SIDE * SIDE).map(|_| 0.3 * (random.f32() - 0.5)));
    let (down, right) = DIRECTIONS[class as usize];
    let (top, left) = (random.usize(..SIDE), random.usize(..SIDE));
    for step in 0..SIDE {
        let (row, column) = ((top + step * down) % SIDE, (left + step * right) % SIDE);
        let patch = row / PATCH * (SIDE / PATCH) + column / PATCH;
        pixels[(patch * PATCH + row % PATCH) * PATCH + column % PATCH] += 1.0;
    }
    pixels
}

fn main() -> wgpu_attn::Result<()> {
    let mut graph = Graph::new(IMAGES, 0);
    let sequences = graph.sequences(PATCHES);
    let patches = graph.vectors(sequences, PATCH * PATCH)?;
    let class_token = graph.parameter("class_token", &[WIDTH], Init::Normal(0.02))?;
    let positions = graph.parameter("positions", &[1 + PATCHES, WIDTH], Init::Normal(0.02))?;

    let x = Linear::new(WIDTH).apply(&mut graph, "patches", patches)?;
    let x = graph.prepend(class_token, x)?;
    let mut x = graph.add(x, positions)?;
    let layer = EncoderLayer::new(Attention::new(4), 2 * WIDTH);
    for name in ["layers.0", "layers.1"] {
        x = layer.apply(&mut graph, name, x)?.output;
    }
    let x = graph.pool(x, Pooling::First)?;
    let x = LayerNorm::new().apply(&mut graph, "norm", x)?;
    let logits = Linear::new(DIRECTIONS.len()).apply(&mut graph, "classifier", x)?;
    graph.cross_entropy(logits, 0.0)?;
    let mut session = Session::new(&Device::auto().block_on()?, graph)?;

    let mut random = fastrand::Rng::with_seed(0);
    let mut new_images = || {
        let classes = [(); IMAGES].map(|()| random.u32(..DIRECTIONS.len() as u32));
        let images = classes.map(|class| draw(&mut random, class));
        Batch::new(IMAGES)
            .lengths(sequences, [PATCHES; IMAGES])
            .values(patches, images.concat())
            .labels(classes)
    };
    for _ in 0..250 {
        session.train(&new_images(), &AdamW::new(3e-3))?;
    }
    let training = session.take_metrics().block_on()?;
    println!("Mean loss in training: {:.2}", training.loss);

    for _ in 0..10 {
        session.forward(&new_images())?;
    }
    let test = session.take_metrics().block_on()?;
    let percent = 100.0 * test.accuracy;
    println!("Right on {percent:.1} % of {} new images", test.examples);
    assert!(test.accuracy > 0.9);
    Ok(())
}
