//! The command line, one file a command. Results go to standard output, and notes to standard error.

mod audit;
mod bench;
mod check;
mod completions;
mod demo;
mod devices;
mod draw;
mod eval;
mod examples;
mod explain;
mod export;
mod input;
mod notes;
mod opening;
mod output;
mod predict;
mod report;
mod scores;
mod serve;
mod train;
mod walk_through;

use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::{Args, Parser, Subcommand};
use wgpu_attn::DeviceChoice;
use wgpu_attn::results::answers;

use output::note;

/// Train attention classifiers on any GPU, or on the CPU.
#[derive(Parser)]
#[command(version, after_help = examples::OVERVIEW)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    common: Common,
}

#[derive(Subcommand)]
enum Command {
    /// A first look: check this device, see attention on a sentence, and watch a model learn
    #[command(after_help = examples::DEMO)]
    Demo(demo::Options),
    /// Train a classifier on a labelled file, or on the built-in max-index task
    #[command(after_help = examples::TRAIN)]
    Train(Box<train::Options>),
    /// Score a model on a labelled file: its task's figures, each label's, and what it confuses
    #[command(after_help = examples::EVAL)]
    Eval(eval::Options),
    /// Cross-validate on a labelled file: the accuracy to expect, and the labels that are probably wrong
    #[command(after_help = examples::AUDIT)]
    Audit(Box<audit::Options>),
    /// Classify a file, a --text, or each line of standard input
    #[command(after_help = examples::PREDICT)]
    Predict(predict::Options),
    /// Answer over HTTP, as text-embeddings-inference's /predict does
    #[command(after_help = examples::SERVE)]
    Serve(serve::Options),
    /// Show a model's data flow with every shape, and its attention for one input
    #[command(after_help = examples::EXPLAIN)]
    Explain(explain::Options),
    /// Write a model in 8 bits, which is smaller and faster
    #[command(after_help = export::EXAMPLES)]
    Export(export::Options),
    /// List the GPU adapters, and say which one `auto` picks
    #[command(after_help = examples::DEVICES)]
    Devices,
    /// Check every kernel on this GPU against the CPU
    #[command(after_help = examples::CHECK)]
    Check(check::Options),
    /// Time kernels and training steps on this device
    Bench(bench::Options),
    /// Print the script that completes commands and options in a shell
    #[command(after_help = examples::COMPLETIONS)]
    Completions(completions::Options),
}

#[derive(Args)]
#[command(next_help_heading = "Everywhere")]
struct Common {
    /// auto (the best hardware GPU, else the CPU), gpu (always the shaders), cpu, or part of an adapter's name
    #[arg(
        long,
        global = true,
        default_value = "auto",
        value_name = "auto|gpu|cpu|NAME"
    )]
    device: DeviceChoice,
    /// Print the result as JSON
    #[arg(long, global = true)]
    json: bool,
}

impl Common {
    /// The output that `--format` and `--json` come to.
    fn format<F: Copy + PartialEq>(&self, given: Option<F>, usual: F, json: F) -> Result<F> {
        let format = given.unwrap_or(if self.json { json } else { usual });
        ensure!(
            format == json || !self.json,
            "--json and --format ask for different outputs; keep one"
        );
        Ok(format)
    }
}

pub fn run() -> ExitCode {
    let Cli { command, common } = Cli::parse();
    // As one of the pool's threads, this one starts a CPU step without waking another and waiting.
    // If the pool cannot be made that way, rayon makes its usual one.
    let _ = rayon::ThreadPoolBuilder::new()
        .use_current_thread()
        .build_global();
    let outcome = match command {
        Command::Demo(options) => demo::run(&options, &common),
        Command::Train(options) => train::run(*options, &common),
        Command::Eval(options) => eval::run(&options, &common),
        Command::Audit(options) => audit::run(&options, &common),
        Command::Predict(options) => predict::run(&options, &common),
        Command::Serve(options) => serve::run(&options, &common),
        Command::Explain(options) => explain::run(&options, &common),
        Command::Export(options) => export::run(&options, &common),
        Command::Check(options) => check::run(&options, &common),
        Command::Bench(options) => bench::run(&options, &common),
        Command::Devices => devices::run(&common),
        Command::Completions(options) => completions::run(&options),
    };
    match outcome {
        Err(error) if error.is::<train::Interrupted>() => {
            note!("{error}");
            ExitCode::from(train::Interrupted::STATUS)
        }
        Err(error) if !output::is_closed_pipe(&error) => {
            note!("error: {}", notes::with_options(&format!("{error:#}")));
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}
