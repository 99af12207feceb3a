//! The command line, end to end through the built binary, on the CPU.

mod audit;
mod bench;
mod check;
mod demo;
mod devices;
mod downloads;
mod eval;
mod explain;
mod export;
mod families;
mod folders;
mod help;
mod inputs;
mod interrupts;
mod kills;
mod labels;
mod linear_path;
mod memory;
mod outputs;
mod predict;
mod pretrained;
mod records;
mod report;
mod resume;
mod saved_models;
mod series;
mod serve;
mod serve_client;
mod serve_limits;
mod split;
mod tasks;
mod tokenizers;
mod train;
mod vocabulary;

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use approx::assert_abs_diff_eq;
use serde_json::{Value, json};
use tempfile::TempDir;

/// Keeps a run to a moment.
const SMALL: &str = "--dim 16 --heads 2";

/// An empty working folder, but for `tickets.csv` and the files of `tests/inputs`.
struct Desk(TempDir);

fn in_project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

impl Desk {
    fn new() -> Self {
        let desk = Self(TempDir::new().unwrap());
        desk.copy("tests/inputs", ".");
        desk.copy("tests/inputs/npz", ".");
        fs::copy(in_project("examples/tickets.csv"), desk.path("tickets.csv")).unwrap();
        desk
    }

    /// With the folder `model`, trained on `clean.csv`.
    fn with_model() -> Self {
        let desk = Self::new();
        desk.train("clean.csv --out model --validation 0 --epochs 40");
        desk
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Copies the files of one of the project's folders.
    fn copy(&self, from: &str, to: &str) {
        fs::create_dir_all(self.path(to)).unwrap();
        for entry in fs::read_dir(in_project(from)).unwrap().map(Result::unwrap) {
            if entry.path().is_file() {
                fs::copy(entry.path(), self.path(to).join(entry.file_name())).unwrap();
            }
        }
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn config(&self, model: &str) -> Value {
        serde_json::from_str(&self.read(&format!("{model}/config.json"))).unwrap()
    }

    fn weights(&self, model: &str) -> Vec<u8> {
        fs::read(self.path(model).join("model.safetensors")).unwrap()
    }

    fn files_in(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(folder)).unwrap();
        let mut names: Vec<_> = entries
            .map(|it| it.unwrap().file_name().into_string().unwrap())
            .collect();
        names.sort();
        names
    }

    /// `line` is split at spaces. The device is the CPU, unless it names one.
    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_wgpu-attn"));
        command
            .current_dir(self.0.path())
            .args(line.split_whitespace());
        if !line.contains("--device") {
            command.args(["--device", "cpu"]);
        }
        command
            .env_remove("CLICOLOR_FORCE")
            .env_remove("COLUMNS")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }

    fn run(&self, line: &str) -> Ran {
        self.pipe("", line)
    }

    /// Like [`Self::run`], with a `--text` that may have spaces.
    fn run_on(&self, text: &str, line: &str) -> Ran {
        self.command(line)
            .args(["--text", text])
            .output()
            .unwrap()
            .into()
    }

    fn run_with(&self, variable: &str, value: &str, line: &str) -> Ran {
        self.command(line)
            .env(variable, value)
            .output()
            .unwrap()
            .into()
    }

    fn pipe(&self, input: impl AsRef<[u8]>, line: &str) -> Ran {
        let mut child = self.command(line).spawn().unwrap();
        let (mut stdin, input) = (child.stdin.take().unwrap(), input.as_ref().to_vec());
        std::thread::spawn(move || stdin.write_all(&input));
        child.wait_with_output().unwrap().into()
    }

    /// Trains a small model, which must succeed.
    #[track_caller]
    fn train(&self, arguments: &str) -> Ran {
        self.run(&format!("train {arguments} {SMALL} --json"))
            .succeeded()
    }

    /// The predictions for one text a line.
    #[track_caller]
    fn predict(&self, model: &str, texts: &str) -> Vec<Value> {
        self.pipe(texts, &format!("predict {model} --json"))
            .json_lines()
    }
}

#[derive(Debug)]
struct Ran {
    status: Option<i32>,
    results: String,
    notes: String,
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        Self {
            status: output.status.code(),
            results: String::from_utf8(output.stdout).unwrap(),
            notes: String::from_utf8(output.stderr).unwrap(),
        }
    }
}

impl Ran {
    #[track_caller]
    fn succeeded(self) -> Self {
        assert_eq!(self.status, Some(0), "{}", self.notes);
        self
    }

    #[track_caller]
    fn noted(self, parts: &[&str]) -> Self {
        for part in parts {
            assert!(
                self.notes.contains(part),
                "{part:?} is not in: {}",
                self.notes
            );
        }
        self
    }

    /// With an error's status, which a panic does not have.
    #[track_caller]
    fn refused(self, parts: &[&str]) -> Self {
        assert!(matches!(self.status, Some(1 | 2)), "{self:?}");
        self.noted(parts)
    }

    #[track_caller]
    fn json(self) -> Value {
        serde_json::from_str(&self.succeeded().results).unwrap()
    }

    #[track_caller]
    fn json_lines(self) -> Vec<Value> {
        let results = self.succeeded().results;
        results
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }
}

#[track_caller]
fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

#[track_caller]
fn assert_same_prediction(actual: &Value, expected: &Value) {
    assert_eq!(actual["label"], expected["label"]);
    assert_eq!(actual["labels"], expected["labels"]);
    assert_same_outputs(actual, expected);
}

/// Compares probabilities, or a value.
#[track_caller]
fn assert_same_outputs(actual: &Value, expected: &Value) {
    let Some(probabilities) = expected["probabilities"].as_object() else {
        return approx::assert_relative_eq!(
            number(&actual["value"]),
            number(&expected["value"]),
            max_relative = 1e-5
        );
    };
    for (label, probability) in probabilities {
        // Logarithms of probabilities differ as logits do.
        let logs = [&actual["probabilities"][label], probability].map(|it| number(it).ln());
        assert_abs_diff_eq!(logs[0], logs[1], epsilon = 1e-5);
    }
}
