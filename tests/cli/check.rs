//! `check` passes on sound kernels, and fails on broken ones.

use super::*;

#[test]
fn on_the_cpu_it_says_that_no_gpu_is_checked() {
    let desk = Desk::new();
    let ran = desk.run("check --only pooling --only positions --json");
    let report = ran.noted(&["No GPU is checked"]).json();
    assert_eq!(report["passed"], true);
    let checks = report["checks"].as_array().unwrap();
    assert_eq!(
        Vec::from_iter(checks.iter().map(|it| &it["case"])),
        ["pooling", "positions"]
    );
    assert!(
        checks
            .iter()
            .all(|it| number(&it["error"]) <= number(&it["tolerance"]))
    );
    desk.run("check --only nothing")
        .refused(&["--only", "nothing"]);
}

/// The shaders are text in the binary, so a copy of it can be given wrong ones. Other systems refuse
/// to run a changed binary that was signed.
#[cfg(target_os = "linux")]
mod with_a_broken_kernel {
    use super::*;

    /// Runs a copy of the binary in which a shader's source is `change`d, to one that is no longer.
    fn run_broken(shader: &str, change: impl Fn(&str) -> String, arguments: &[&str]) -> Ran {
        let source = fs::read_to_string(in_project(&format!("shaders/{shader}.wgsl"))).unwrap();
        let mut broken = change(&source).into_bytes();
        assert!(broken != source.as_bytes() && broken.len() <= source.len());
        broken.resize(source.len(), b' ');
        let mut binary = fs::read(env!("CARGO_BIN_EXE_wgpu-attn")).unwrap();
        let start = binary
            .windows(source.len())
            .position(|it| it == source.as_bytes());
        binary[start.unwrap()..][..source.len()].copy_from_slice(&broken);

        let desk = Desk::new();
        desk.write("patched", binary);
        // Another test's child could inherit a file that this process writes, which could then not be run.
        let mut install = Command::new("install");
        assert!(
            install
                .arg(desk.path("patched"))
                .arg(desk.path("broken"))
                .status()
                .unwrap()
                .success()
        );
        let mut command = Command::new(desk.path("broken"));
        command
            .args(arguments)
            .args(["--device", "gpu"])
            .output()
            .unwrap()
            .into()
    }

    #[test]
    #[ignore = "needs a GPU adapter"]
    fn a_slightly_wrong_result_fails_only_its_own_case() {
        // The variance of a sample, and not of the row: 0.4 % off at this width.
        let bessel = |source: &str| {
            let code = &source[source.find("# include").unwrap()..];
            code.replace("f32(params.columns) + ", "f32(params.columns - 1u) + ")
        };
        let arguments = [
            "check",
            "--only",
            "layer norm",
            "--only",
            "positions",
            "--json",
        ];
        let ran = run_broken("layer_norm", bessel, &arguments).refused(&["failed, in: layer norm"]);
        let report: Value = serde_json::from_str(&ran.results).unwrap();
        assert_eq!(report["passed"], false);
        // The f16 tier allows as much for rounding.
        let checks = report["checks"].as_array().unwrap().iter();
        for check in checks.filter(|it| it["tier"] != "f16") {
            let is_sound = check["case"] == "positions";
            assert_eq!(check["failure"].is_null(), is_sound, "{check}");
        }
    }

    /// Mesa always fills its subgroups, so this tells the shaders that it has not.
    #[test]
    #[ignore = "needs a GPU adapter"]
    fn reductions_do_without_full_subgroups() {
        let never_full = |source: &str| source.replace("count * size == THREADS", "false");
        let arguments = [
            "check",
            "--tier",
            "subgroups",
            "--only",
            "one query",
            "--only",
            "cross-entropy",
        ];
        run_broken("lib/module", never_full, &arguments).succeeded();
    }

    fn idle(_: &str) -> String {
        "fn run(group: u32, thread: u32) {}".into()
    }

    /// A case that runs a shader.
    fn case_for(shader: &str) -> &'static str {
        match shader {
            "adamw" | "gradient_norm" | "late_decay" => "embedding, AdamW and clipping",
            "add" | "gather" | "receipt" => "pooling",
            "attention" | "attention_d_key_value" | "attention_d_query" => "attention, one query",
            "combine_heads" | "softmax" | "softmax_backward" | "split_heads" => {
                "split heads, softmax, combine heads"
            }
            "attention_d_bias" | "attention_rotary" | "diagonal_sums" => {
                "attention, window, rotary and relative bias"
            }
            "bias_gradient" => "softmax, gradient of a bias",
            "cross_entropy" => "cross-entropy",
            "binary_cross_entropy" => "loss of several labels",
            "squared_error" => "loss of a number",
            "dropout" => "dropout",
            "gated" => "gated feed-forward",
            "layer_norm" | "layer_norm_d_input" | "layer_norm_d_parameters" | "sum_slices" => {
                "layer norm, gradient in slices"
            }
            "matmul" => "matmul, tanh",
            _ => panic!("name the case of `check` that runs shaders/{shader}.wgsl here"),
        }
    }

    #[test]
    #[ignore = "needs a GPU adapter"]
    fn no_kernel_can_do_nothing_unnoticed() {
        for entry in fs::read_dir(in_project("shaders")).unwrap() {
            let name = entry.unwrap().file_name().into_string().unwrap();
            if let Some(shader) = name.strip_suffix(".wgsl") {
                let case = case_for(shader);
                let ran = run_broken(
                    shader,
                    idle,
                    &["check", "--tier", "subgroups", "--only", case],
                );
                assert!(ran.results.contains("FAILED"), "{shader}: {ran:?}");
                ran.refused(&[case]);
            }
        }
    }

    /// Without its receipts, a GPU looks like one that runs nothing.
    #[test]
    #[ignore = "needs a GPU adapter"]
    fn a_gpu_that_may_not_have_run_gives_no_answer() {
        let [model, file] = ["tests/models/text", "tests/inputs/clean.csv"].map(in_project);
        let [model, file] = [&model, &file].map(|it| it.to_str().unwrap());
        let matmul = "matmul 512 forward";
        for arguments in [
            &["predict", model, "--text", "hello"][..],
            &["eval", model, file],
            &["bench", "--tier", "base", "--exact", "--only", matmul],
        ] {
            let ran = run_broken("receipt", idle, arguments).refused(&["did not run"]);
            assert!(!ran.results.contains('%'), "{ran:?}");
        }
    }

    #[test]
    #[ignore = "needs a GPU adapter"]
    fn the_demo_stops_before_it_trains() {
        let ran = run_broken("cross_entropy", idle, &["demo"])
            .refused(&["computes wrongly in: cross-entropy"]);
        assert!(!ran.results.contains("Training"));
    }
}
