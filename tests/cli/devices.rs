//! Choosing a device.

use super::*;

#[test]
fn devices_says_what_auto_picks() {
    let desk = Desk::new();
    let listed = desk.run("devices --json").json();
    assert!(listed["adapters"].is_array());
    let used = desk.train("--epochs 0 --device auto").json();
    assert_eq!(used["device"]["kind"], listed["auto"]["kind"]);
    assert_eq!(used["device"]["name"], listed["auto"]["name"]);
    let table = desk.run("devices").succeeded().results;
    assert!(table.contains(listed["auto"]["name"].as_str().unwrap()));
}

#[cfg(target_os = "linux")]
#[test]
fn without_a_driver_auto_takes_the_cpu_and_gpu_fails() {
    let desk = Desk::new();
    let run = |line: &str| -> Ran {
        let mut command = desk.command(line);
        command
            .env("VK_DRIVER_FILES", "/nonexistent")
            .output()
            .unwrap()
            .into()
    };
    let ran = run("train --epochs 1 --json --device auto").noted(&["CPU", "no hardware GPU"]);
    assert_eq!(ran.json()["device"]["kind"], "cpu");
    run("train --epochs 1 --out gpu --device gpu").refused(&["GPU"]);
    assert!(!desk.path("gpu").exists());
    assert_eq!(run("devices --json").json()["adapters"], json!([]));
}

#[test]
fn the_precision_reported_is_the_one_used() {
    let ran = Desk::new()
        .train("--epochs 1 --precision f16")
        .noted(&["Using f32"]);
    assert_eq!(ran.json()["precision"], "f32");
}

#[test]
fn a_tier_that_cannot_be_had_is_refused() {
    let desk = Desk::with_model();
    for command in [
        "train --out new",
        "eval model clean.csv",
        "predict model --text hello",
        "check",
    ] {
        desk.run(&format!("{command} --tier base"))
            .refused(&["--tier base", "CPU"]);
    }
    desk.run("train --out new --tier base --precision f16")
        .refused(&["--tier base", "--precision"]);
}

#[test]
#[ignore = "needs a GPU adapter"]
fn a_model_trains_and_answers_on_one_tier() {
    let desk = Desk::new();
    desk.train("clean.csv --out model --epochs 2 --device gpu --tier base")
        .succeeded();
    let loss = |device: &str| {
        number(
            &desk
                .run(&format!("eval model clean.csv --json {device}"))
                .json()["loss"],
        )
    };
    assert_abs_diff_eq!(loss("--device gpu --tier base"), loss(""), epsilon = 1e-5);
    let report = desk
        .run("check --only pooling --json --device gpu --tier base")
        .json();
    assert_eq!(report["tiers"], json!(["base"]));
}

/// At this width Mesa lists cooperative matrices, and refuses a device that asks for them.
#[cfg(target_os = "linux")]
#[test]
#[ignore = "needs Mesa's software driver, version 26.2"]
fn one_broken_tier_leaves_the_others() {
    let desk = Desk::new();
    let run = |line: &str| -> Ran {
        let mut command = desk.command(&format!("{line} --json --device llvmpipe"));
        let ran: Ran = command
            .env("LP_NATIVE_VECTOR_WIDTH", "128")
            .output()
            .unwrap()
            .into();
        assert!(!ran.notes.contains("panicked"), "{ran:?}");
        ran
    };
    let ran = run("check --only pooling").refused(&["f16 tier is broken", "opening the device"]);
    let report: Value = serde_json::from_str(&ran.results).unwrap();
    let checks = report["checks"].as_array().unwrap().iter();
    let outcomes = json!(Vec::from_iter(
        checks.map(|it| [&it["tier"], &it["passed"]])
    ));
    assert_eq!(
        outcomes,
        json!([["f16", false], ["base", true], ["subgroups", true]])
    );
    let ran = run("train --epochs 1 --precision f16").noted(&["cannot be opened", "Using f32"]);
    assert_eq!(ran.json()["precision"], "f32");
    assert_eq!(
        run("bench --list").json()["tiers"],
        json!(["base", "subgroups"])
    );
}
