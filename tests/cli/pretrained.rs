//! Fine-tuning the tiny checkpoints of `tests/fixtures/pretrained`.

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
            desk.read("model.report.html")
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
