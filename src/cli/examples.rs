//! The examples at the end of each command's `--help`.

pub const OVERVIEW: &str = r#"Examples:
  wgpu-attn demo                                    # a first look, with no files
  wgpu-attn train tickets.csv                       # saves the folder tickets-model
  wgpu-attn predict tickets-model --text "I was billed twice"
  wgpu-attn train --help                            # each command has more"#;

pub const TRAIN: &str = "Examples:
  wgpu-attn train                                   # the built-in max-index task
  wgpu-attn train tickets.csv --test held-out.csv
  wgpu-attn train tickets.csv --from sentence-transformers/all-MiniLM-L6-v2
  wgpu-attn train posts.csv --label-column tags --label-separator ';'
  wgpu-attn train pairs.csv --text-column query --text-column reply --task regression
  wgpu-attn train sensors.npz --layers 2 --out sensors-model
  wgpu-attn train --resume --out sensors-model      # after Ctrl-C";

pub const EVAL: &str = "Examples:
  wgpu-attn eval tickets-model held-out.csv
  wgpu-attn eval tickets-model held-out.csv --label-column team --json
  wgpu-attn eval max-index-model --seq-len 20";

pub const AUDIT: &str = "Examples:
  wgpu-attn audit tickets.csv
  wgpu-attn audit tickets.csv --group-column customer --format csv > to-check.csv
  wgpu-attn audit tickets.csv --from sentence-transformers/all-MiniLM-L6-v2";

pub const PREDICT: &str = r#"Examples:
  wgpu-attn predict tickets-model --text "I was billed twice" --top-k 3
  wgpu-attn predict pairs-model --text "Is it open?" --pair "Until six"
  wgpu-attn predict tickets-model new.csv --format csv > labelled.csv
  wgpu-attn predict tickets-model new.csv --min-confidence 0.9
  wgpu-attn predict tickets-model --json < one-text-a-line.txt"#;

pub const SERVE: &str = r#"Examples:
  wgpu-attn serve tickets-model
  curl localhost:3000/predict --json '{"inputs": "I was billed twice"}'
  wgpu-attn serve tickets-model --host 0.0.0.0      # with a key in WGPU_ATTN_API_KEY"#;

pub const EXPLAIN: &str = r#"Examples:
  wgpu-attn explain --rows 17,250,3,249             # trains the max-index model first
  wgpu-attn explain --text "Life is short, eat dessert first"
  wgpu-attn explain tickets-model --text "I was billed twice" --layer 0 --head 2
  wgpu-attn explain sensors-model sensors.npz --example 5 --svg attention.svg"#;

pub const DEMO: &str = "Examples:
  wgpu-attn demo
  wgpu-attn demo --device gpu                       # the shaders, even in software";

pub const DEVICES: &str = "Examples:
  wgpu-attn devices
  wgpu-attn devices --json";

pub const CHECK: &str = "Examples:
  wgpu-attn check
  wgpu-attn check --device intel --only attention
  wgpu-attn check --json > check.json               # to attach to a bug report";

pub const COMPLETIONS: &str = "Examples:
  wgpu-attn completions bash > ~/.local/share/bash-completion/completions/wgpu-attn
  wgpu-attn completions zsh > ~/.zfunc/_wgpu-attn   # any folder in $fpath
  wgpu-attn completions fish > ~/.config/fish/completions/wgpu-attn.fish
  wgpu-attn completions powershell >> $PROFILE";

#[cfg(test)]
mod tests {
    use clap::error::ErrorKind;
    use clap::{CommandFactory, Parser};

    use crate::cli::Cli;

    /// A line's arguments, up to a redirection or the gap before its comment.
    fn arguments(line: &str) -> Vec<&str> {
        let command = line.trim().split("  ").next().unwrap();
        let command = command.split(['<', '>']).next().unwrap();
        let parts = command.split(['"', '\'']).enumerate();
        let split = parts.flat_map(|(index, part)| match index % 2 {
            0 => part.split_whitespace().collect(),
            _ => vec![part],
        });
        split.collect()
    }

    #[test]
    fn every_command_has_examples_that_parse() {
        let cli = Cli::command();
        cli.clone().debug_assert();
        for command in cli.get_subcommands().chain([&cli]) {
            let name = command.get_name();
            let help = command.get_after_help().expect(name).to_string();
            let lines = help.lines().filter(|it| it.starts_with("  wgpu-attn "));
            let examples: Vec<_> = lines.map(arguments).collect();
            assert!(examples.len() >= 2, "{name}");
            for example in examples {
                assert!(example.contains(&name), "{example:?}");
                let refusal = Cli::try_parse_from(&example).err();
                let refusal = refusal.filter(|it| it.kind() != ErrorKind::DisplayHelp);
                assert!(refusal.is_none(), "{example:?}: {refusal:?}");
            }
        }
    }
}
