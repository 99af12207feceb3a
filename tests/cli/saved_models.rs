//! Models saved in format 1, which every later version must open and answer alike with. Never make
//! them again: `scripts/predict_saved_models.py` computes what they must say.

use super::*;

#[test]
fn format_1_models_still_give_their_predictions() {
    for (model, data) in [
        ("text", "clean.csv"),
        ("vectors", "unequal_lengths.ts"),
        ("pretrained", "clean.csv"),
    ] {
        let desk = Desk::new();
        desk.copy(&format!("tests/models/{model}"), "model");
        assert_eq!(desk.config("model")["format_version"], 1);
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

#[test]
fn a_format_1_checkpoint_still_resumes() {
    let desk = Desk::new();
    desk.copy("tests/models/checkpoint", "run");
    (desk.run("train --resume --out run").succeeded()).noted(&["Resuming after step 54 of 600"]);
    assert_eq!(
        desk.run("eval run clean.csv --json").json()["accuracy"],
        1.0
    );
}
