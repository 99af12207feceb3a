//! Memory follows the job, and not the number of classes, keys or bytes that a file stands for.
#![cfg(target_os = "linux")]

use super::*;

impl Desk {
    /// With so many megabytes for its data, and the output of a shell command as its input. Its result
    /// is the number of its lines.
    fn run_within(&self, megabytes: usize, input: &str, line: &str) -> Ran {
        let binary = env!("CARGO_BIN_EXE_wgpu-attn");
        let script = format!(
            "set -o pipefail; ({input}) | (ulimit -d {}; '{binary}' {line} --device cpu) | wc -l",
            1024 * megabytes
        );
        let mut shell = Command::new("bash");
        shell
            .args(["-c", &script])
            .current_dir(self.path("."))
            .env("RAYON_NUM_THREADS", "2");
        shell.output().unwrap().into()
    }
}

#[test]
fn prediction_holds_a_bounded_number_of_bytes() {
    let desk = Desk::new();
    let rows = (0..20_000).map(|it| format!("a,c{it}\n"));
    desk.write("a.csv", format!("text,label\n{}", String::from_iter(rows)));
    desk.train("a.csv --task single --epochs 0 --validation 0 --out wide");
    let ran = desk.run_within(200, "seq 1500", "predict wide --top-k 1 --json");
    assert_eq!(ran.succeeded().results.trim(), "1500");

    desk.train("clean.csv --epochs 0 --out model");
    desk.write("long.txt", "some words ".repeat(100_000) + "\n");
    let ran = desk.run_within(
        100,
        "for _ in $(seq 200); do cat long.txt; done",
        "predict model",
    );
    assert_eq!(ran.succeeded().results.trim(), "201");
}

#[test]
fn keys_that_few_objects_share_take_little() {
    let desk = Desk::new();
    let keys = |row: usize| String::from_iter((0..8).map(|it| format!(",\"k{}\":1", 8 * row + it)));
    let rows =
        (0..2000).map(|it| format!("{{\"text\":\"a {it}\",\"label\":{}{}}}\n", it % 2, keys(it)));
    desk.write("a.jsonl", String::from_iter(rows));
    desk.run_within(150, "true", &format!("train a.jsonl --epochs 0 {SMALL}"))
        .succeeded()
        .noted(&["2000 examples"]);
}

#[test]
fn a_file_past_a_limit_gets_its_message() {
    let desk = Desk::new();
    let mut million = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    million.write_all(&b"a,b\n".repeat(1_000_001)).unwrap();
    desk.write("rows.csv.gz", million.finish().unwrap().repeat(50));
    desk.copy("tests/inputs/tables", ".");
    desk.run_within(100, "true", "train rows.csv.gz")
        .refused(&["limit of 50000000 examples"]);
    desk.run_within(500, "true", "train expanding.parquet")
        .refused(&["limit of 4000000000 bytes"]);
}
