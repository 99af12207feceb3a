//! `export --int8`, and the folders that it writes.

use safetensors::{Dtype, SafeTensors};
use wgpu_attn::model::Model;

use super::*;

fn desk_with(model: &str) -> Desk {
    let desk = Desk::new();
    desk.copy(&format!("tests/models/{model}"), "model");
    desk
}

fn export(desk: &Desk) {
    desk.run("export model --int8 --out small").succeeded();
}

fn load(desk: &Desk, folder: &str) -> Model {
    Model::load(&desk.path(folder)).unwrap()
}

#[test]
fn every_kind_of_model_keeps_its_answers() {
    for (model, data) in [
        ("text", "clean.csv"),
        ("vectors", "unequal_lengths.ts"),
        ("linear-path", "label_lists.csv"),
        ("series", "waves.ts"),
        ("pair-labels", "tagged.csv"),
        ("pair-number", "tagged.csv"),
        ("pretrained-labels", "tagged.csv"),
        ("pretrained-number", "tagged.csv"),
        ("pretrained-mean", "tagged.csv"),
    ] {
        let desk = desk_with(model);
        export(&desk);
        let small = desk
            .run(&format!("predict small {data} --json"))
            .json_lines();
        let expected = desk.read("model/expected.jsonl");
        assert_eq!(small.len(), 12);
        for (small, expected) in small.iter().zip(expected.lines()) {
            assert_near_prediction(small, &serde_json::from_str(expected).unwrap());
        }
    }
}

#[test]
fn a_folder_holds_exactly_the_rounded_model() {
    for model in [
        "models/linear-path",
        "models/series",
        "models/pretrained-mean",
        "fixtures/pretrained/modernbert",
        "fixtures/pretrained/mpnet",
    ] {
        let desk = Desk::new();
        desk.copy(&format!("tests/{model}"), "model");
        export(&desk);
        let (whole, small) = (load(&desk, "model"), load(&desk, "small"));
        assert!(small.is_int8 && !whole.is_int8);
        assert_eq!(small.config, whole.config);
        let rounded = whole.clone().into_int8().weights;
        // The head of a pretrained model is stored with the temperature in it.
        for (name, array) in small
            .weights
            .iter()
            .filter(|it| !it.0.starts_with("classifier."))
        {
            assert_eq!(*array, rounded[name], "{name}");
            let exact = &whole.weights[name].values;
            let largest = exact.iter().fold(0.0, |most, it| it.abs().max(most));
            assert_abs_diff_eq!(array.values[..], exact[..], epsilon = largest / 253.9);
        }

        // Only the head's matrices stay in f32.
        let bytes = desk.weights("small");
        let is_wide = |(name, it): &(String, safetensors::tensor::TensorView)| {
            it.dtype() == Dtype::F32 && it.shape().len() == 2 && !name.ends_with(".scale")
        };
        let tensors = SafeTensors::deserialize(&bytes).unwrap().tensors();
        assert!(tensors.into_iter().filter(is_wide).count() <= 2, "{model}");
    }
}

#[test]
fn it_gives_the_sizes_and_the_scores_before_and_after() {
    let desk = Desk::new();
    desk.run("train tickets.csv --out model --epochs 1")
        .succeeded();
    let line = "export model --int8 --out small --test tickets.csv";
    let result = desk.run(&format!("{line} --json")).json();
    for (side, folder) in [("before", "model"), ("after", "small")] {
        let scored = desk
            .run(&format!("eval {folder} tickets.csv --json"))
            .json();
        assert_eq!(result[side]["test"]["loss"], scored["loss"]);
        let size = |name: &String| fs::metadata(desk.path(folder).join(name)).unwrap().len();
        assert_eq!(
            result[side]["bytes"],
            desk.files_in(folder).iter().map(size).sum::<u64>()
        );
    }
    assert!(number(&result["after"]["bytes"]) < 0.3 * number(&result["before"]["bytes"]));
    let said = desk.run(&format!("{line} --overwrite")).succeeded().results;
    assert!(
        said.contains("\nbefore  accuracy") && said.contains("\nafter   accuracy"),
        "{said}"
    );
    desk.run_on("my card", "explain small").succeeded();
}

#[test]
fn an_answer_does_not_depend_on_the_records_beside_it() {
    for model in ["linear-path", "pretrained", "pretrained-mean"] {
        let desk = desk_with(model);
        export(&desk);
        let texts = [
            "my card is late",
            "no",
            "the card has not come, and it is a week",
        ];
        let together = desk.predict("small", &texts.repeat(5).join("\n"));
        for (text, together) in texts.into_iter().zip(&together) {
            // This also reads only the text's own rows of the tables.
            let alone = desk.run_on(text, "predict small --json").json();
            assert_eq!(alone["probabilities"], together["probabilities"], "{model}");
        }
    }
}

#[test]
fn it_replaces_neither_the_model_nor_what_is_not_ours() {
    let desk = desk_with("text");
    let weights = desk.weights("model");
    for out in ["model", "./model/", "new/../model"] {
        desk.run(&format!("export model --int8 --overwrite --out {out}"))
            .refused(&["the model itself"]);
    }
    desk.write("theirs/config.json", "{}");
    desk.run("export model --int8 --overwrite --out theirs")
        .refused(&["not part of a wgpu-attn model"]);
    desk.copy("tests/models/text", "other");
    desk.run("export model --int8 --out other")
        .refused(&["already has a model", "--overwrite"]);
    desk.run("export model --int8 --out small --test absent.csv")
        .refused(&["absent.csv"]);
    desk.run("export model --out small").refused(&["--int8"]);
    assert!(desk.weights("model") == weights && desk.weights("other") == weights);
    assert_eq!(desk.read("theirs/config.json"), "{}");
    assert!(!desk.path("small").exists());
}

#[test]
fn training_goes_on_from_it_in_f32() {
    for model in ["text", "pretrained"] {
        let desk = desk_with(model);
        export(&desk);
        assert_eq!(desk.config("small")["format_version"], 3);
        desk.run("train clean.csv --from small --out tuned --epochs 1")
            .succeeded();
        assert_eq!(desk.config("tuned")["format_version"], 2);
        assert!(!load(&desk, "tuned").is_int8);
    }
}

#[test]
fn scales_that_are_missing_or_wrong_are_refused() {
    const SCALES: &str = "embedding.weight.scale";
    let desk = desk_with("text");
    export(&desk);
    let bytes = desk.weights("small");
    let file = SafeTensors::deserialize(&bytes).unwrap();
    let scales = file.tensor(SCALES).unwrap();
    let not_numbers = vec![0xff; scales.data().len()];
    for (replacement, problem) in [
        (None, "is I8"),
        (
            Some((vec![1, 1], &scales.data()[..4])),
            "does not go with its scales",
        ),
        (Some((scales.shape().to_vec(), &not_numbers[..])), "NaN"),
    ] {
        let mut tensors = file.tensors();
        tensors.retain(|it| it.0 != SCALES);
        tensors.extend(replacement.map(|(shape, data)| {
            let view = safetensors::tensor::TensorView::new(Dtype::F32, shape, data);
            (SCALES.into(), view.unwrap())
        }));
        desk.write(
            "small/model.safetensors",
            safetensors::serialize(tensors, None).unwrap(),
        );
        desk.run("predict small clean.csv")
            .refused(&["embedding.weight", problem]);
    }
}

/// Within what rounding to 8 bits does to these tiny models.
#[track_caller]
pub(super) fn assert_near_prediction(actual: &Value, expected: &Value) {
    let Some(probabilities) = expected["probabilities"].as_object() else {
        let values = [actual, expected].map(|it| number(&it["value"]));
        return approx::assert_relative_eq!(values[0], values[1], max_relative = 0.03);
    };
    for (label, probability) in probabilities {
        assert_abs_diff_eq!(
            number(&actual["probabilities"][label]),
            number(probability),
            epsilon = 0.03
        );
    }
}

#[test]
fn a_run_that_it_overwrites_cannot_be_resumed_over_it() {
    let desk = desk_with("text");
    desk.write("small/wgpu-attn.checkpoint", "unfinished");
    let line = "export model --int8 --out small";
    desk.run(line).refused(&["unfinished run"]);
    desk.run(&format!("{line} --overwrite")).succeeded();
    assert!(!desk.path("small/wgpu-attn.checkpoint").exists());
}
