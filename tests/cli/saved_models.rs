//! Models and checkpoints of each format, which every later version must open and answer alike with.
//! Never make them again: `scripts/predict_saved_models.py` computes what the models must say.

use wgpu_attn::model::Model;

use super::export::assert_near_prediction;
use super::*;

#[test]
fn saved_models_still_give_their_predictions() {
    for (format, model, data) in [
        (1, "text", "clean.csv"),
        (1, "vectors", "unequal_lengths.ts"),
        (1, "pretrained", "clean.csv"),
        (2, "linear-path", "label_lists.csv"),
        (2, "series", "waves.ts"),
        (2, "pair-labels", "tagged.csv"),
        (2, "pair-number", "tagged.csv"),
        (2, "pretrained-labels", "tagged.csv"),
        (2, "pretrained-number", "tagged.csv"),
        (2, "pretrained-mean", "tagged.csv"),
    ] {
        let desk = Desk::new();
        desk.copy(&format!("tests/models/{model}"), "model");
        assert_eq!(desk.config("model")["format_version"], format);
        let predictions = desk
            .run(&format!("predict model {data} --json"))
            .json_lines();
        let expected = desk.read("model/expected.jsonl");
        assert_eq!([predictions.len(), expected.lines().count()], [12, 12]);
        for (prediction, expected) in predictions.iter().zip(expected.lines()) {
            assert_same_prediction(prediction, &serde_json::from_str(expected).unwrap());
        }
    }
}

/// The script multiplies the stored weights in floats, as a GPU does.
#[test]
fn a_saved_int8_model_still_gives_its_predictions() {
    let desk = Desk::new();
    desk.copy("tests/models/int8", "int8");
    assert_eq!(desk.config("int8")["format_version"], 3);
    let mut widened = Model::load(&desk.path("int8")).unwrap();
    assert!(std::mem::take(&mut widened.is_int8));
    widened.save(&desk.path("f32")).unwrap();
    let [int8, f32] = ["int8", "f32"].map(|model| {
        desk.run(&format!("predict {model} label_lists.csv --json"))
            .json_lines()
    });
    let expected = desk.read("int8/expected.jsonl");
    assert_eq!(expected.lines().count(), 12);
    for (index, expected) in expected.lines().enumerate() {
        let expected = serde_json::from_str(expected).unwrap();
        assert_same_prediction(&f32[index], &expected);
        assert_near_prediction(&int8[index], &expected);
    }
}

#[test]
fn a_format_1_model_reads_one_text_of_a_file_that_has_two() {
    let desk = Desk::new();
    for model in ["text", "pretrained"] {
        desk.copy(&format!("tests/models/{model}"), model);
        let predictions = |data| {
            desk.run(&format!("predict {model} {data} --json"))
                .json_lines()
        };
        assert_eq!(predictions("tagged.csv"), predictions("clean.csv"));
    }
}

/// A run is restored only if its settings and its examples are the checkpoint's.
#[test]
fn saved_checkpoints_still_resume() {
    for (checkpoint, said) in [
        ("checkpoint", "after step 54 of 600"),
        ("checkpoint-max-index", "after step 21 of 3000"),
        ("checkpoint-pretrained", "after step 21 of 1100"),
        ("checkpoint-vectors", "after step 21 of 3300"),
        // It began when a subject was passed over, and `billing;delivery` was a class.
        ("checkpoint-tagged", r#"in 3 classes (CSV, text in "body""#),
        (
            "checkpoint-format-2",
            r#"with 2 labels, 1.25 an example (CSV, texts in "subject", "body""#,
        ),
    ] {
        let desk = Desk::new();
        desk.copy("tests/fixtures/pretrained/distilbert", "base");
        desk.copy(&format!("tests/models/{checkpoint}"), "run");
        desk.run("train --resume --out run --lr 0.5")
            .refused(&["--lr", "settings have changed"]);
        desk.run("train --resume --out run")
            .succeeded()
            .noted(&["Resuming after step", said]);
        if checkpoint == "checkpoint" {
            assert_eq!(
                desk.run("eval run clean.csv --json").json()["accuracy"],
                1.0
            );
        }
    }
}
