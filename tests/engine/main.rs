//! Tests of the library, each on every back end and tier that it applies to.

mod attention;
mod betas;
mod caller;
mod class_weights;
mod custom_op;
mod edge_values;
mod fine_tuning;
mod fit;
mod fixture;
mod layers;
mod limits;
mod losses;
mod misuse;
mod models;
mod operations;
mod ops;
mod own_device;
mod own_loss;
mod packing;
mod pretrained;
mod profile;
mod reference;
mod resume;
mod sentence;
mod silent;
mod suite;
mod tables;
mod tiles;
mod training;

fn main() -> std::process::ExitCode {
    let mut suite = suite::Suite::new();
    attention::add(&mut suite);
    betas::add(&mut suite);
    class_weights::add(&mut suite);
    custom_op::add(&mut suite);
    edge_values::add(&mut suite);
    fine_tuning::add(&mut suite);
    fit::add(&mut suite);
    layers::add(&mut suite);
    limits::add(&mut suite);
    losses::add(&mut suite);
    misuse::add(&mut suite);
    models::add(&mut suite);
    operations::add(&mut suite);
    ops::add(&mut suite);
    own_device::add(&mut suite);
    own_loss::add(&mut suite);
    packing::add(&mut suite);
    pretrained::add(&mut suite);
    profile::add(&mut suite);
    resume::add(&mut suite);
    sentence::add(&mut suite);
    silent::add(&mut suite);
    tables::add(&mut suite);
    tiles::add(&mut suite);
    training::add(&mut suite);
    suite.run()
}
