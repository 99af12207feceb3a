//! What the shaders' tiles and dispatches must and must not change.

use wgpu_attn::data::{Features, Labels};
use wgpu_attn::files::Inputs;
use wgpu_attn::kernels::TileSize;
use wgpu_attn::model::{Architecture, Config, Encoder};
use wgpu_attn::nn::Linear;
use wgpu_attn::train::{Examples, Recipe, Trainer};
use wgpu_attn::{
    Activation, Attention, Batch, Broadcast, Device, FutureExt, Graph, Result, Session, Slices,
    Tier, Weights,
};

use crate::edge_values::product;
use crate::suite::{On, Outcome, Suite};
use crate::training::dispatches_of_a_step;

pub fn add(suite: &mut Suite) {
    suite.add(
        "tiles::every_size_gives_the_same_bits",
        On::Gpu,
        every_size_gives_the_same_bits,
    );
    suite.add(
        "tiles::those_that_a_mask_hides_are_skipped",
        On::Gpu,
        those_that_a_mask_hides_are_skipped,
    );
    suite.add(
        "tiles::a_text_step_takes_few_dispatches",
        On::Gpu,
        a_text_step_takes_few_dispatches,
    );
    suite.add(
        "tiles::overflow_is_never_rounded_away",
        On::Only(Tier::F16),
        overflow_is_never_rounded_away,
    );
}

/// Timing may choose any tile for a product, so none may change its rounding.
fn every_size_gives_the_same_bits(device: &Device) -> Outcome {
    let run = |tile| -> Result<(Vec<f32>, Weights)> {
        let mut graph = Graph::new(1, 0);
        let sequences = graph.sequences(150);
        let x = graph.vectors(sequences, 404)?;
        let y = (Linear::new(140).activation(Activation::Gelu)).apply(&mut graph, "layer", x)?;
        graph.cross_entropy(y, 0.0)?;
        let mut session = Session::new(&device.with_tile(Some(tile)), graph)?;
        let mut random = fastrand::Rng::with_seed(0);
        let values = Vec::from_iter((0..150 * 404).map(|_| random.f32() - 0.5));
        let batch = Batch::new(1).lengths(sequences, [150]).values(x, values);
        session.backward(&batch.labels((0..150).map(|it| it % 140)))?;
        Ok((session.read(y).block_on()?, session.gradients().block_on()?))
    };
    let small = run(TileSize::Small)?;
    assert!(small == run(TileSize::Medium)? && small == run(TileSize::Large)?);
    Ok(())
}

/// Multiplied by a weight of 0, a hidden NaN would still reach the results.
fn those_that_a_mask_hides_are_skipped(device: &Device) -> Outcome {
    let is_hidden = |at: usize| (64..128).contains(&at);
    let mask =
        Vec::from_iter((0..192 * 192).map(|at| !is_hidden(at / 192) && !is_hidden(at % 192)));
    let poisoned =
        |value| Vec::from_iter((0..192).map(|at| if is_hidden(at) { f32::NAN } else { value }));
    let (zeros, threes) = (poisoned(0.0), poisoned(3.0));
    let slices = Slices::new([1, 192, 192], &zeros, &zeros, &threes).mask(&mask, Broadcast::Shared);
    let found = (slices
        .upstream(&[2.0; 192])
        .attend(device, Attention::new(1)))
    .block_on()?;
    let where_visible =
        |value| Vec::from_iter((0..192).map(|at| if is_hidden(at) { 0.0 } else { value }));
    // 128 visible keys have equal weights.
    assert_eq!(found.output, where_visible(3.0));
    assert_eq!(found.gradients.unwrap(), [0.0, 0.0, 2.0].map(where_visible));
    Ok(())
}

fn a_text_step_takes_few_dispatches(device: &Device) -> Outcome {
    let texts = Inputs::Texts(vec!["card ".repeat(12); 32]);
    let dim = 128;
    let config = Config {
        architecture: Architecture::Encoder(Encoder {
            dim,
            heads: 4,
            layers: 1,
            feed_forward: 2 * dim,
            dropout: 0.1,
        }),
        features: Features::learn(&texts, &[0, 1], None, dim)?,
        labels: Labels((0..77).map(|it| it.to_string()).collect()),
    };
    let data = config.features.encode(&texts)?.0.labelled(vec![0; 32])?;
    let mut trainer = Trainer::new(device, config, Examples::Fixed(data), Recipe::text(), 0)?;
    let dispatches = dispatches_of_a_step(&mut trainer)?;
    assert!((1..=32).contains(&dispatches), "{dispatches}");
    Ok(())
}

/// 65,510 rounds to 65,504 on every chip, as all larger numbers do on some.
fn overflow_is_never_rounded_away(device: &Device) -> Outcome {
    // Rows of quads are rounded when they are stored, and any others when they are loaded.
    for width in [4, 1] {
        let times_one = |value| -> Result<f32> {
            let one = Vec::from_iter((0..width).map(|at| f32::from(at == 0)));
            Ok(product(device, (&vec![value; width], width), (one, 1))?[0])
        };
        assert_eq!(times_one(-65_504.0)?, -65_504.0);
        assert!(times_one(65_510.0)?.is_nan() && times_one(-1e6)?.is_nan());
    }
    Ok(())
}
