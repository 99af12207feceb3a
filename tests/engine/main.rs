//! Tests of the library, each on every back end and tier that it applies to.

mod class_weights;
mod fixture;
mod layers;
mod models;
mod resume;
mod sentence;
mod suite;

fn main() -> std::process::ExitCode {
    let mut suite = suite::Suite::new();
    class_weights::add(&mut suite);
    fixture::add(&mut suite);
    layers::add(&mut suite);
    models::add(&mut suite);
    resume::add(&mut suite);
    sentence::add(&mut suite);
    suite.run()
}
