//! Tests of the library, each on every back end and tier that it applies to.

mod fixture;
mod layers;
mod models;
mod sentence;
mod suite;

fn main() -> std::process::ExitCode {
    let mut suite = suite::Suite::new();
    fixture::add(&mut suite);
    layers::add(&mut suite);
    models::add(&mut suite);
    sentence::add(&mut suite);
    suite.run()
}
