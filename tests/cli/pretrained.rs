//! Fine-tuning the tiny checkpoints of `tests/fixtures/pretrained`.

use safetensors::SafeTensors;
use wgpu_attn::files::DataFile;
use wgpu_attn::fit::{Destination, Earlier, Job, Observer, Settings};
use wgpu_attn::model::{Architecture, Model, Pretrained};
use wgpu_attn::{Device, Error, FutureExt, Weights};

use super::*;

const TRAIN: &str = "train tickets.csv --from base --epochs 2";
const TEXTS: &str = "The card is late\nwhere is the Café?\n";

/// With a family's checkpoint in the folder `base`.
pub fn desk_with(family: &str) -> Desk {
    let desk = Desk::new();
    desk.copy(&format!("tests/fixtures/pretrained/{family}"), "base");
    desk
}

pub fn configure(desk: &Desk, key: &str, value: Value) {
    let mut config = desk.config("base");
    config[key] = value;
    desk.write("base/config.json", config.to_string());
}

fn from_base(desk: &Desk, data: &str) -> Settings {
    Settings {
        from: Some(desk.path("base")),
        ..Settings::on(DataFile::at(desk.path(data)))
    }
}

fn weights(desk: &Desk, model: &str) -> Weights {
    Model::load(&desk.path(model)).unwrap().weights
}

/// With a family's checkpoint that has no head.
pub fn desk_with_bare(family: &str) -> Desk {
    let desk = desk_with(family);
    configure(&desk, "architectures", json!(["Encoder"]));
    desk
}

pub fn encoder(desk: &Desk, model: &str) -> Pretrained {
    match Model::load(&desk.path(model)).unwrap().config.architecture {
        Architecture::Pretrained(encoder) => encoder,
        other => panic!("{other:?}"),
    }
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
    for family in [
        "bert",
        "distilbert",
        "roberta",
        "xlm-roberta",
        "mpnet",
        "modernbert",
    ] {
        let desk = desk_with(family);
        let trained = (desk.run(&format!(
            "{TRAIN} --validation 0.1 --test tickets.csv --out model --json"
        )))
        .json();
        fs::remove_dir_all(desk.path("base")).unwrap();
        let scored = desk.run("eval model tickets.csv --json").json();
        let losses = [&trained["evaluations"][1]["loss"], &scored["loss"]].map(number);
        assert_abs_diff_eq!(losses[0], losses[1], epsilon = 1e-5);
        assert_eq!(desk.config("model")["model_type"], family);
        assert!(
            desk.read("model.report.html")
                .contains("<span style=\"--s:")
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
        let settings = Settings {
            lr: Some(0.001),
            weight_decay: Some(0.0),
            epochs: Some(1),
            validation: Some(0.0),
            ..from_base(&desk, "rows.csv")
        };
        let job = Job::new(settings, None, &mut ()).unwrap();
        let mut trainer = job.into_trainer(&Device::cpu()).unwrap();
        let before = trainer.model().block_on().unwrap();
        trainer.step().unwrap();
        let after = trainer.model().block_on().unwrap().weights;
        let (labels, before) = (before.config.labels, before.weights);
        let step = |name: &str| (after[name].values[0] - before[name].values[0]).abs();
        assert_abs_diff_eq!(step("embeddings.norm.bias"), 0.001, epsilon = 1e-5);
        assert_abs_diff_eq!(step("pooler.bias"), 0.001, epsilon = 1e-5);
        (step("classifier.bias"), before, labels)
    };
    let base = Model::load(&desk.path("base")).unwrap();
    let (step, start, labels) = first_step(["account", "billing", "shipping"]);
    assert_abs_diff_eq!(step, 0.001, epsilon = 1e-5);
    assert_eq!((&start, &labels), (&base.weights, &base.config.labels));

    let (step, start, _) = first_step(["a", "b", "c"]);
    assert_abs_diff_eq!(step, 0.02, epsilon = 1e-4);
    assert_ne!(
        start["classifier.weight"],
        base.weights["classifier.weight"]
    );
}

#[test]
fn a_new_head_is_that_of_scikit_learn_on_the_mean_of_the_tokens() {
    let fixture = fs::read(in_project("tests/fixtures/pretrained/heads.json")).unwrap();
    let fixture: Value = serde_json::from_slice(&fixture).unwrap();
    let rows = fixture["rows"].as_array().unwrap();
    for (family, tasks) in fixture["expected"].as_object().unwrap() {
        let desk = desk_with_bare(family);
        desk.write(
            "rows.jsonl",
            String::from_iter(rows.iter().map(|it| format!("{it}\n"))),
        );
        for (task, columns) in tasks.as_object().unwrap() {
            // One group cannot be cross-validated, so the head stays as it was fitted.
            let reading = format!("--text-column text --label-column {task} --group-column source");
            let line =
                format!("train rows.jsonl --from base --epochs 0 --task {task} --out {task}");
            let trained = desk.run(&format!("{line} {reading}")).succeeded();
            assert!(!trained.notes.contains("cross-validation"));
            let found = desk
                .run(&format!("predict {task} rows.jsonl --json"))
                .json_lines();
            for (name, column) in columns.as_object().unwrap() {
                for (row, found) in found.iter().enumerate() {
                    let found = &found.get("probabilities").unwrap_or(found)[name];
                    assert_abs_diff_eq!(number(found), number(&column[row]), epsilon = 0.01);
                }
            }
        }
    }
}

#[test]
fn a_small_file_is_all_trained_on_and_copies_do_not_flatter_its_figure() {
    let desk = desk_with_bare("bert");
    // Each text has a class of its own, so only a copy could teach it.
    let rows = ["the card", "is late", "where"].map(|it| format!("{it},{it} class\n").repeat(8));
    desk.write("rows.csv", format!("text,label\n{}", rows.concat()));
    let trained = (desk.run("train rows.csv --from base --out model --json"))
        .noted(&["by cross-validation: accuracy 0 %"])
        .json();
    assert_eq!(trained["train_examples"], 24);
    assert_eq!(trained["evaluations"], json!([]));
    assert!(number(&desk.config("model")["wgpu_attn"]["temperature"]) > 10.0);
}

#[test]
fn the_mean_is_saved_as_a_layer_that_gives_the_same() {
    for family in ["bert", "distilbert", "roberta", "xlm-roberta"] {
        let desk = desk_with_bare(family);
        desk.run(&format!("{TRAIN} --out model")).succeeded();
        let (ours, expected) = (encoder(&desk, "model"), desk.predict("model", TEXTS));
        assert_eq!((ours.layers, ours.reads_mean), (2, true));
        desk.run("train clean.csv --from model --task multi --epochs 1 --out again")
            .noted(&["new head"])
            .succeeded();
        assert_eq!(encoder(&desk, "again"), ours);
        desk.run("train tagged.csv --from model --epochs 1 --out pairs")
            .succeeded();
        assert!(!encoder(&desk, "pairs").reads_mean);

        let claim_mean_layer = |model: &str, has_one: bool| {
            let mut config = desk.config(model);
            config["wgpu_attn"]["mean_layer"] = has_one.into();
            desk.write(&format!("{model}/config.json"), config.to_string());
        };
        claim_mean_layer("model", false);
        assert_eq!(encoder(&desk, "model").layers, 3);
        for (found, expected) in desk.predict("model", TEXTS).iter().zip(&expected) {
            assert_same_prediction(found, expected);
        }

        // So it is when `transformers` has trained that layer, and kept our part of the configuration.
        desk.run("train tickets.csv --from model --epochs 1 --out further")
            .succeeded();
        claim_mean_layer("further", true);
        let further = encoder(&desk, "further");
        assert_eq!((further.layers, further.reads_mean), (3, false));
    }
}

/// Stops a job when it has been asked so many times.
struct StopAt(usize);

impl Observer for StopAt {
    fn should_stop(&mut self) -> bool {
        self.0 = self.0.saturating_sub(1);
        self.0 == 0
    }
}

#[test]
fn a_run_with_a_new_head_ends_as_if_unbroken_wherever_it_is_stopped() {
    ["roberta", "mpnet"]
        .into_iter()
        .for_each(ends_as_if_unbroken);
}

fn ends_as_if_unbroken(family: &str) {
    let desk = desk_with_bare(family);
    let fit = |folder: &str, stop| {
        let settings = Settings {
            dropout: Some(0.1),
            epochs: Some(2),
            ..from_base(&desk, "tickets.csv")
        };
        let earlier = Earlier {
            resume: true,
            overwrite: true,
        };
        let destination = Destination::claim(&desk.path(folder), earlier)?;
        let job = Job::new(settings, Some(&destination), &mut ())?;
        job.fit(&Device::cpu(), &mut StopAt(stop)).block_on()
    };
    let whole = fit("whole", usize::MAX).unwrap().model;
    // In the third of eight folds, after two of eight steps, and after the last.
    for (stop, expected) in [(3, 0), (10, 2), (6, 8)] {
        assert!(matches!(fit("broken", stop), Err(Error::Stopped { step }) if step == expected));
    }
    assert!(fit("broken", usize::MAX).unwrap().model == whole);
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
        ("model_type", json!("albert"), "\"albert\" is not supported"),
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
        ("format_version", json!(4), "newer wgpu-attn"),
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
