//! Model folders: what `train` may replace, and what it does with damaged ones.

use super::*;

#[test]
fn without_out_each_run_gets_a_new_folder() {
    let desk = Desk::new();
    for folder in ["clean-model", "clean-model-2"] {
        assert_eq!(desk.train("clean.csv --epochs 1").json()["out"], folder);
        assert_eq!(
            desk.files_in(folder),
            ["config.json", "model.safetensors", "vocabulary.json"]
        );
    }
}

#[test]
fn a_model_is_replaced_only_on_request_and_alone() {
    let desk = Desk::with_model();
    let before = desk.weights("model");
    desk.write("model/notes.txt", "mine");
    desk.run("train clean.csv --out model")
        .refused(&["--overwrite"]);
    desk.run("train clean.csv --out model --resume")
        .refused(&["nothing to resume"]);
    desk.run("train unclosed_quote.csv --out model --overwrite")
        .refused(&["line 5"]);
    assert!(desk.weights("model") == before);

    desk.train("--epochs 0 --out model --overwrite");
    assert_eq!(
        desk.files_in("model"),
        ["config.json", "model.safetensors", "notes.txt"]
    );
    desk.write("model/vocabulary.json", "mine");
    desk.run("train clean.csv --out model --overwrite")
        .refused(&["vocabulary.json"]);
}

#[test]
fn overwrite_spares_other_programs_files_of_the_same_names() {
    for name in ["config.json", "model.safetensors", "vocabulary.json"] {
        let (desk, path) = (Desk::new(), format!("theirs/{name}"));
        desk.write(&path, "{}");
        desk.run("train clean.csv --out theirs --overwrite")
            .refused(&[name, "--out"]);
        assert_eq!(desk.read(&path), "{}");
        assert_eq!(desk.files_in("theirs"), [name]);
    }
}

#[test]
fn an_unwritable_folder_fails_before_training() {
    let ran = Desk::new()
        .run("train clean.csv --out clean.csv/model")
        .refused(&["--out", "cannot be written"]);
    assert!(!ran.notes.contains("epoch"));
}

#[test]
fn overwrite_with_bad_input_costs_no_checkpoint() {
    let desk = Desk::new();
    desk.copy("tests/models/checkpoint", "run");
    desk.run("train unclosed_quote.csv --out run --overwrite")
        .refused(&["line 5"]);
    assert_eq!(desk.files_in("run"), ["wgpu-attn.checkpoint"]);
    (desk.run("train --resume --out run").succeeded()).noted(&["after step 54 of 600"]);
}

/// Runs a command that may write no file of more than these bytes.
#[cfg(unix)]
fn run_with_room(desk: &Desk, bytes: usize, line: &str) -> Ran {
    use std::os::unix::process::CommandExt;

    let limit = libc::rlimit {
        rlim_cur: bytes as _,
        rlim_max: bytes as _,
    };
    let mut command = desk.command(line);
    // SAFETY: the closure makes one system call, on a value that it owns.
    unsafe {
        command.pre_exec(move || {
            libc::setrlimit(libc::RLIMIT_FSIZE, &limit);
            Ok(())
        })
    };
    command.output().unwrap().into()
}

#[cfg(unix)]
#[test]
fn a_save_that_fails_midway_leaves_the_previous_model() {
    let desk = Desk::with_model();
    let before = (desk.predict("model", "parcel"), desk.files_in("model"));
    run_with_room(
        &desk,
        1000,
        "train tickets.csv --epochs 1 --out model --overwrite",
    )
    .refused(&["model.safetensors", "cannot be written"]);
    assert_eq!(
        (desk.predict("model", "parcel"), desk.files_in("model")),
        before
    );
}

#[cfg(unix)]
#[test]
fn a_checkpoint_that_does_not_fit_does_not_end_the_run() {
    let (desk, run) = (Desk::new(), "tickets.csv --epochs 2 --checkpoint-every 1");
    desk.train(&format!("{run} --out roomy"));
    let line = format!("train {run} {SMALL} --out tight");
    let ran = run_with_room(&desk, desk.weights("roomy").len(), &line).succeeded();
    assert_eq!(ran.notes.matches("without a new checkpoint").count(), 1);
    assert!(desk.weights("tight") == desk.weights("roomy"));
    assert_eq!(desk.files_in("tight"), desk.files_in("roomy"));
}

#[test]
fn cut_files_are_refused_by_name() {
    let desk = Desk::with_model();
    for name in [
        "model/config.json",
        "model/model.safetensors",
        "model/vocabulary.json",
    ] {
        let whole = fs::read(desk.path(name)).unwrap();
        for kept in [0, 7, whole.len() / 2] {
            desk.write(name, &whole[..kept]);
            for command in [
                "predict model --text a",
                "eval model clean.csv",
                "train clean.csv --from model",
            ] {
                desk.run(command).refused(&[&name[6..], "train anew"]);
            }
        }
        desk.write(name, whole);
    }
}

#[test]
fn foreign_and_inconsistent_files_are_refused() {
    let desk = Desk::with_model();
    desk.run("predict clean.csv --text a")
        .refused(&["clean.csv", "no config.json"]);
    let refused_with = |name: &str, content: Vec<u8>, said: &str| {
        let whole = fs::read(desk.path(name)).unwrap();
        desk.write(name, content);
        desk.run("predict model clean.csv")
            .refused(&["model", said]);
        desk.write(name, whole);
    };
    for (pointer, value, said) in [
        ("", json!({"name": "other"}), "not wgpu-attn's"),
        ("", json!({"model_type": "other"}), "not supported"),
        ("/format_version", json!(4), "version 4"),
        ("/labels", json!([]), "no classes"),
        ("/labels", json!(["a", "b", "c"]), "classifier.weight"),
        ("/task/kind", json!("regression"), "mean"),
        ("/features/texts", json!(0), "texts"),
        ("/temperature", json!(0), "temperature"),
        ("/architecture/heads", json!(0), "head"),
        ("/architecture/dim", json!(u64::MAX), "config.json"),
        ("/features/max_len", json!(0), "length limit"),
    ] {
        let mut config = desk.config("model");
        *config.pointer_mut(pointer).unwrap() = value;
        refused_with("model/config.json", config.to_string().into(), said);
    }
    refused_with(
        "model/vocabulary.json",
        br#"["a"]"#.into(),
        "embedding.weight",
    );

    let weights = desk.weights("model");
    let claims_too_much = [&(1_u64 << 40).to_le_bytes(), &weights[8..]].concat();
    refused_with("model/model.safetensors", claims_too_much, "damaged");
    let with_nan = [&weights[..weights.len() - 4], &f32::NAN.to_le_bytes()].concat();
    refused_with("model/model.safetensors", with_nan, "NaN");
}
