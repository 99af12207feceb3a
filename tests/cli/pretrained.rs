//! Fine-tuning the tiny checkpoints of `tests/fixtures/pretrained`, with a cache of their own and
//! no network.

use std::io::{BufRead, BufReader};
use std::net::TcpListener;

use safetensors::SafeTensors;
use wgpu_attn::Weights;
use wgpu_attn::model::Model;

use super::*;

const TRAIN: &str = "train tickets.csv --from base --epochs 2";
const TEXTS: &str = "The card is late\nwhere is the Café?\n";

/// With a family's checkpoint in the folder `base`.
fn desk_with(family: &str) -> Desk {
    let desk = Desk::new();
    desk.copy(&format!("tests/fixtures/pretrained/{family}"), "base");
    desk
}

fn configure(desk: &Desk, key: &str, value: Value) {
    let mut config = desk.config("base");
    config[key] = value;
    desk.write("base/config.json", config.to_string());
}

fn weights(desk: &Desk, model: &str) -> Weights {
    Model::load(&desk.path(model)).unwrap().weights
}

/// Saves the base's tensors under other names. Those without one are left out.
fn rename_tensors(desk: &Desk, rename: impl Fn(&str) -> Option<&str>) {
    let bytes = desk.weights("base");
    let tensors = SafeTensors::deserialize(&bytes).unwrap().tensors();
    let kept = (tensors.iter()).filter_map(|(name, view)| Some((rename(name)?, view)));
    desk.write(
        "base/model.safetensors",
        safetensors::serialize(kept, None).unwrap(),
    );
}

#[test]
fn each_family_is_fine_tuned_into_a_folder_that_scores_the_same() {
    for family in ["bert", "distilbert", "roberta", "xlm-roberta"] {
        let desk = desk_with(family);
        let trained = (desk.run(&format!("{TRAIN} --test tickets.csv --out model --json"))).json();
        fs::remove_dir_all(desk.path("base")).unwrap();
        let scored = desk.run("eval model tickets.csv --json").json();
        let losses = [&trained["evaluations"][1]["loss"], &scored["loss"]].map(number);
        assert_abs_diff_eq!(losses[0], losses[1], epsilon = 1e-5);
        assert_eq!(desk.config("model")["model_type"], family);
        assert!(
            desk.read("model/report.html")
                .contains(match family.ends_with("roberta") {
                    true => "&lt;s&gt;",
                    false => "[CLS]",
                })
        );
    }
}

#[test]
fn the_saved_classifier_is_calibrated_for_those_who_know_no_temperature() {
    let desk = desk_with("bert");
    desk.run(&format!("{TRAIN} --out base --overwrite"))
        .refused(&["not part of a wgpu-attn model"]);
    desk.run(&format!("{TRAIN} --out model")).succeeded();
    desk.run("train tickets.csv --from model --epochs 1 --out model --overwrite")
        .noted(&["keeps it"])
        .succeeded();
    let expected = desk.predict("model", TEXTS);
    let mut config = desk.config("model");
    let extras = config.as_object_mut().unwrap().remove("wgpu_attn").unwrap();
    assert!((number(&extras["temperature"]) - 1.0).abs() > 0.01);
    desk.write("model/config.json", config.to_string());
    for (found, expected) in desk.predict("model", TEXTS).iter().zip(&expected) {
        assert_same_prediction(found, expected);
    }
}

#[test]
fn a_head_is_kept_for_its_own_labels_and_a_new_one_learns_faster() {
    let desk = desk_with("bert");
    // Adam's first step moves each weight by its learning rate.
    let first_step = |labels: [&str; 3]| {
        let rows = labels
            .map(|label| format!("the {label} card,{label}\n"))
            .concat();
        desk.write("rows.csv", format!("text,label\n{rows}"));
        let train =
            "train rows.csv --from base --validation 0 --lr 0.001 --weight-decay 0 --overwrite";
        let [before, after] = [0, 1].map(|epochs| {
            desk.run(&format!("{train} --epochs {epochs} --out model"))
                .succeeded();
            weights(&desk, "model")
        });
        let step = |name: &str| (after[name].values[0] - before[name].values[0]).abs();
        assert_abs_diff_eq!(step("embeddings.norm.bias"), 0.001, epsilon = 1e-5);
        (step("classifier.bias"), before)
    };
    let base = weights(&desk, "base");
    let (step, start) = first_step(["account", "billing", "shipping"]);
    assert_abs_diff_eq!(step, 0.001, epsilon = 1e-5);
    assert_eq!(start, base);
    assert_eq!(
        desk.config("model")["id2label"],
        desk.config("base")["id2label"]
    );

    let (step, start) = first_step(["a", "b", "c"]);
    assert_abs_diff_eq!(step, 0.02, epsilon = 1e-4);
    assert_ne!(start["classifier.weight"], base["classifier.weight"]);
    assert_eq!(start["pooler.weight"], base["pooler.weight"]);
}

#[test]
fn frozen_layers_stay_as_they_are() {
    let desk = desk_with("bert");
    desk.run(&format!("{TRAIN} --freeze 1 --out model"))
        .succeeded();
    let trained = weights(&desk, "model");
    for (name, array) in weights(&desk, "base") {
        let is_frozen = name.starts_with("embeddings.") || name.starts_with("layers.0.");
        assert_eq!(trained[&name] == array, is_frozen, "{name}");
    }
    desk.run(&format!("{TRAIN} --freeze 3"))
        .refused(&["--freeze 3", "2 layers"]);
    desk.run(&format!("{TRAIN} --max-len 25"))
        .refused(&["--max-len", "24"]);
}

#[test]
fn a_bare_encoder_is_fine_tuned_but_does_not_predict() {
    let desk = desk_with("roberta");
    configure(&desk, "architectures", json!(["RobertaModel"]));
    rename_tensors(&desk, |name| name.strip_prefix("roberta."));
    desk.run("predict base --text hello")
        .refused(&["no head", "--from"]);
    desk.run(TRAIN).noted(&["new head"]).succeeded();
    desk.run("train unequal_lengths.ts --from base")
        .refused(&["the model is for texts"]);
}

#[test]
fn a_checkpoint_that_cannot_be_used_is_refused_with_the_reason() {
    for (key, value, reason) in [
        ("model_type", json!("mpnet"), "\"mpnet\" is not supported"),
        ("hidden_act", json!("gelu_new"), "gelu_new"),
        (
            "position_embedding_type",
            json!("relative_key"),
            "relative_key",
        ),
        (
            "num_hidden_layers",
            json!(3),
            "layer.2.attention.self.query.weight\" is missing",
        ),
        ("intermediate_size", json!(24), "[23, 15], not [24, 15]"),
        ("format_version", json!(3), "newer wgpu-attn"),
    ] {
        let desk = desk_with("bert");
        configure(&desk, key, value);
        desk.run(TRAIN).refused(&[reason]);
    }
    let desk = desk_with("bert");
    rename_tensors(&desk, |name| {
        Some(name).filter(|it| *it != "classifier.bias")
    });
    desk.run("predict base --text hello")
        .refused(&["\"classifier.bias\" is missing"]);
    fs::rename(
        desk.path("base/model.safetensors"),
        desk.path("base/pytorch_model.bin"),
    )
    .unwrap();
    desk.run(TRAIN).refused(&["pytorch_model.bin", "pickle"]);
}

/// Serves a folder's files as the Hub does those of any model, by way of a redirect, and returns its
/// address. The weights of a model named `broken` end early.
fn serve(folder: PathBuf) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().map(Result::unwrap) {
            let lines = BufReader::new(&stream).lines().map(Result::unwrap);
            let request: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            let path = request[0].split(' ').nth(1).unwrap();
            let name = path.rsplit('/').next().unwrap();
            let (status, body) = match fs::read(folder.join(name)) {
                Ok(body) if path.starts_with("/store/") => (200, body),
                Ok(_) => (307, vec![]),
                Err(_) => (404, vec![]),
            };
            let is_broken = path.contains("broken") && name == "model.safetensors" && status == 200;
            let size = body.len() + usize::from(is_broken);
            let head = format!(
                "HTTP/1.1 {status} -\r\nConnection: close\r\nLocation: /store{path}\r\n\
                 X-Repo-Commit: 1a\r\nContent-Length: {size}\r\n\r\n"
            );
            // The client hangs up when it wants only the head.
            let _ = stream.write_all(&[head.into_bytes(), body].concat());
        }
    });
    address
}

#[test]
fn a_model_is_downloaded_once() {
    let desk = desk_with("distilbert");
    let (hub, expected) = (
        serve(desk.path("base")),
        desk.run("predict base --text hi --json").json(),
    );
    let predict = |name: &str, offline: &str| -> Ran {
        let mut command = desk.command(&format!("predict {name} --text hi --json"));
        command.env_clear().env("HF_HOME", desk.path("cache"));
        command.envs([("HF_ENDPOINT", hub.as_str()), ("HF_HUB_OFFLINE", offline)]);
        command.output().unwrap().into()
    };
    predict("owner/tiny", "1").refused(&["HF_HUB_OFFLINE"]);
    assert_eq!(
        predict("owner/tiny", "0").noted(&["Downloading"]).json(),
        expected
    );
    for _ in 0..2 {
        predict("owner/broken", "0").refused(&["download", "failed", "try again"]);
    }
    fs::remove_file(desk.path("base/model.safetensors")).unwrap();
    predict("owner/pickled", "0").refused(&["no model.safetensors", "pickle"]);
    fs::remove_dir_all(desk.path("base")).unwrap();
    predict("owner/absent", "0").refused(&["owner/absent", "check the name"]);
    assert_eq!(predict("owner/tiny", "0").json(), expected);
}
