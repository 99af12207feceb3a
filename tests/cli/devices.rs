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
