//! Trains a classifier on a file that is in memory, saves it, loads it and asks it.

use wgpu_attn::files::{DataFile, Inputs};
use wgpu_attn::fit::Settings;
use wgpu_attn::model::{Model, Predictor};
use wgpu_attn::{Device, FutureExt};

fn main() -> wgpu_attn::Result<()> {
    let device = Device::auto().block_on()?;
    let bytes = include_bytes!(concat!(env!("CARGO_MANIFEST_DIR"), "/examples/tickets.csv"));
    let data = DataFile::from_bytes("tickets.csv", bytes);
    let model = Model::fit(&device, Settings::on(data)).block_on()?;
    let folder = "target/tickets-model".as_ref();
    model.save(folder)?;

    let mut predictor = Predictor::new(&device, Model::load(folder)?)?;
    let texts = Inputs::Texts(vec!["I was billed twice".into()]);
    let (class, probability) = predictor.answer(&texts).block_on()?[0].best();
    let label = &predictor.config().labels.0[class];
    println!("{label} {probability:.2}");
    assert_eq!(label, "billing");
    Ok(())
}
