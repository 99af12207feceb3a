//! The benchmark's rows and files. No time is asserted.

use safetensors::SafeTensors;

use super::*;

fn names(table: &Value) -> Vec<&str> {
    let rows = table["rows"].as_array().unwrap().iter();
    rows.map(|row| row["name"].as_str().unwrap()).collect()
}

fn tensor(desk: &Desk, file: &str, name: &str) -> Vec<f32> {
    let bytes = fs::read(desk.path(file)).unwrap();
    let tensors = SafeTensors::deserialize(&bytes).unwrap();
    bytemuck::pod_collect_to_vec(tensors.tensor(name).unwrap().data())
}

/// Runs `bench` on the work of exactly these names.
fn bench(desk: &Desk, names: &[&str], flags: &str) -> Ran {
    let mut command = desk.command(&format!("bench --exact {flags}"));
    command.args(names.iter().flat_map(|name| ["--only", name]));
    command.output().unwrap().into()
}

#[test]
fn work_is_chosen_by_name() {
    let desk = Desk::new();
    let steps = desk
        .run("bench --list --json --only step --skip untuned")
        .json();
    assert_eq!(
        names(&steps),
        [
            "max-index step",
            "text step",
            "MiniLM step",
            "ModernBERT step",
            "MPNet step"
        ]
    );
    let all = desk.run("bench --list --json").json();
    let distinct = std::collections::BTreeSet::from_iter(names(&all));
    assert_eq!(distinct.len(), names(&all).len());
    desk.run("bench --only nothing").refused(&["--list"]);
    desk.run("bench --tier f16").refused(&["--tier f16"]);
    desk.run("bench --export out")
        .refused(&["one piece of work"]);
}

#[test]
fn each_kind_of_work_gives_a_row() {
    let wanted = [
        "max-index step",
        "max-index start-up",
        "text prediction of 1",
        "attention 1x8x128x64 ragged+dropout forward+backward (untuned)",
    ];
    let table = bench(&Desk::new(), &wanted, "--json").json();
    assert_eq!(names(&table), wanted);
    let [step, kernel] = [0, 3].map(|row| &table["rows"][row]);
    let flops = 14.0 * 8.0 * 128.0 * 128.0 * 64.0;
    let measured = 1e12 * number(&kernel["tflops"]) * number(&kernel["seconds"]);
    assert_abs_diff_eq!(measured, flops, epsilon = 1.0);
    if cfg!(target_os = "linux") {
        assert!(number(&step["peak_bytes"]) > number(&step["bytes"]));
    }
}

#[test]
fn an_exported_product_is_that_of_its_inputs() {
    let desk = Desk::new();
    let name = "matmul 1x384x1536 forward+backward (untuned)";
    bench(&desk, &[name], "--export case").succeeded();
    let [x, weight, upstream] =
        ["x", "weight", "upstream"].map(|it| tensor(&desk, "case/inputs.safetensors", it));
    let [output, d_weight] =
        ["output", "weight"].map(|it| tensor(&desk, "case/results.safetensors", it));
    let first: f32 = x.iter().zip(&weight).map(|(a, b)| a * b).sum();
    assert_abs_diff_eq!(output[0], first, epsilon = 1e-4);
    assert_abs_diff_eq!(d_weight[1], upstream[0] * x[1], epsilon = 1e-6);
    bench(&desk, &[name], "--export case").refused(&["case"]);
}

#[test]
fn exported_examples_are_those_of_the_task() {
    let desk = Desk::new();
    bench(
        &desk,
        &["max-index step, 49 tokens (untuned)"],
        "--export case",
    )
    .succeeded();
    let examples: Vec<(Vec<[u32; 1]>, u32)> =
        serde_json::from_str(&desk.read("case/examples.json")).unwrap();
    assert_eq!(examples.len(), 256 - 49 + 1);
    for (rows, label) in examples {
        assert_eq!(rows.len(), 49);
        assert_eq!(label, rows.iter().max().unwrap()[0] % 3);
    }
    let loss = tensor(&desk, "case/results.safetensors", "loss")[0];
    assert_abs_diff_eq!(loss, 3_f32.ln(), epsilon = 0.1);
}

#[test]
fn a_profile_counts_the_ops_of_one_step() {
    let desk = Desk::new();
    let name = "attention 1x8x128x64 plain forward+backward (untuned)";
    let table = bench(&desk, &[name], "--profile --json").json();
    let kernels = table["rows"][0]["kernels"].as_array().unwrap();
    assert_eq!(kernels.len(), 2);
    for kernel in kernels {
        assert!(kernel["name"].as_str().unwrap().starts_with("attention"));
        assert_eq!(kernel["calls"], 1.0);
        assert_eq!(kernel["shapes"][0]["name"], "[tokens, 512] [tokens, 512]");
    }
    bench(&desk, &["max-index start-up"], "--profile").refused(&["steps or kernels"]);
    desk.run("bench --sweep").refused(&["--device gpu"]);
}
