//! `wgpu-attn completions`

use std::io::{self, Write};

use anyhow::Result;
use clap::{Args, CommandFactory};
use clap_complete::Shell;

use super::Cli;

#[derive(Args)]
pub struct Options {
    /// The shell to write the script for
    shell: Shell,
}

pub(super) fn run(options: &Options) -> Result<()> {
    // For bash, the generator spells a name with a hyphen in two ways, and its script then completes
    // no option. So that script is made for another name, and registered for ours.
    let name = match options.shell {
        Shell::Bash => "wgpu_attn",
        _ => "wgpu-attn",
    };
    let mut script = Vec::new();
    clap_complete::generate(options.shell, &mut Cli::command(), name, &mut script);
    let script = String::from_utf8(script)?.replace(" wgpu_attn\n", " wgpu-attn\n");
    Ok(io::stdout().write_all(script.as_bytes())?)
}
