//! Tests of the library, each on every back end and tier that it applies to.

mod suite;

fn main() -> std::process::ExitCode {
    let suite = suite::Suite::new();
    suite.run()
}
