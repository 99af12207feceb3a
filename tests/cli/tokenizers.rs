//! The settings of a tokenizer are followed as `transformers` follows them, or refused by name.

use wgpu_attn::files::Inputs;
use wgpu_attn::model::Model;

use super::*;

const SETTINGS: &str = "tokenizer_config.json";

/// With one of the project's checkpoints in the folder `base`.
fn desk_with(checkpoint: &str) -> Desk {
    let desk = Desk::new();
    desk.copy(&format!("tests/{checkpoint}"), "base");
    desk
}

/// Replaces some keys in a file of the base, which need not exist.
fn change(desk: &Desk, file: &str, changes: &Value) {
    let file = format!("base/{file}");
    let mut content = match desk.path(&file).exists() {
        true => serde_json::from_str(&desk.read(&file)).unwrap(),
        false => json!({}),
    };
    for (key, value) in changes.as_object().unwrap() {
        content[key] = value.clone();
    }
    desk.write(&file, content.to_string());
}

fn load(desk: &Desk, model: &str) -> Model {
    Model::load(&desk.path(model)).unwrap()
}

fn ids(model: &Model, inputs: &Inputs) -> Value {
    let (data, _) = model.config.features.encode(inputs).unwrap();
    ((0..data.len()).map(|example| data.token_ids(example).concat())).collect()
}

/// The probabilities are those of transformers 5.17, to four places.
#[test]
fn added_tokens_and_lower_case_give_the_probabilities_of_transformers() {
    for (folder, text, expected) in [
        ("control", "the teapot is hot", 0.4725),
        ("added-tokens", "the teapot is hot", 0.2781),
        ("lower-case", "HOT TEA", 0.9295),
    ] {
        let desk = desk_with(&format!("inputs/tokenizers/{folder}"));
        let prediction = desk.run_on(text, "predict base --json").json();
        let found = number(&prediction["probabilities"]["yes"]);
        assert_abs_diff_eq!(found, expected, epsilon = 5e-5);
    }
}

/// `scripts/make_tokenizer_cases.py` writes the examples, and then a case a line.
#[test]
fn each_setting_gives_the_ids_of_transformers_before_and_after_saving() {
    let file = fs::read_to_string(in_project("tests/inputs/tokenizers/cases.jsonl")).unwrap();
    let (examples, cases) = file.split_once('\n').unwrap();
    let examples: Vec<Vec<String>> = serde_json::from_str(examples).unwrap();
    let inputs = Inputs::SeveralTexts(examples.clone());
    for line in cases.lines() {
        let case: Value = serde_json::from_str(line).unwrap();
        let desk = Desk(TempDir::new().unwrap());
        desk.copy(case["base"].as_str().unwrap(), "base");
        if let Some(name) = case["without"].as_str().filter(|it| !it.is_empty()) {
            fs::remove_file(desk.path("base").join(name)).unwrap();
        }
        for (file, changes) in case["changes"].as_object().unwrap() {
            change(&desk, file, changes);
        }
        let base = load(&desk, "base");
        assert_eq!(ids(&base, &inputs), case["ids"], "{line}");
        base.save(&desk.path("saved")).unwrap();
        assert_eq!(load(&desk, "saved").config, base.config, "{line}");

        let mut predict = desk.command("predict saved --json");
        for texts in &examples {
            predict.args(["--text", &texts[0], "--pair", &texts[1]]);
        }
        let predictions = Ran::from(predict.output().unwrap()).json_lines();
        assert_eq!(predictions.len(), examples.len());
        for (example, prediction) in predictions.iter().enumerate() {
            let found = number(&prediction["probabilities"][&base.config.labels.0[0]]);
            let error = (found - number(&case["probabilities"][example])).abs();
            assert!(error < 1e-5, "example {example} is off by {error}: {line}");
        }
    }
}

#[test]
fn a_class_that_is_not_here_is_refused() {
    let desk = desk_with("inputs/tokenizers/japanese");
    let reason = ["tokenizer_class", "BertJapaneseTokenizer"];
    desk.run("predict base --text あめ").refused(&reason);
    desk.run("train tickets.csv --from base").refused(&reason);
    fs::remove_file(desk.path("base").join(SETTINGS)).unwrap();
    change(&desk, "config.json", &json!({reason[0]: reason[1]}));
    (desk.run("predict base --text あめ").refused(&reason)).noted(&["config.json"]);
}

#[test]
fn a_setting_that_cannot_be_followed_is_refused_by_name() {
    for (family, key, value) in [
        ("bert", "auto_map", json!({"AutoTokenizer": ["a.B", null]})),
        ("bert", "auto_map", json!(["a.B", null])),
        ("bert", "fast_tokenizer_files", json!(["tokenizer.4.json"])),
        ("bert", "tokenizer_class", json!("RobertaTokenizer")),
        ("xlm-roberta", "tokenizer_class", json!("BertTokenizer")),
        ("xlm-roberta", "add_prefix_space", json!(false)),
        ("bert", "truncation_side", json!("middle")),
        ("bert", "do_lower_case", json!("yes")),
        ("bert", "model_max_length", json!("long")),
        ("bert", "cls_token", json!(null)),
        ("bert", "additional_special_tokens", json!([7])),
        ("bert", "added_tokens_decoder", json!({"first": {}})),
    ] {
        let desk = desk_with(&format!("fixtures/pretrained/{family}"));
        change(&desk, SETTINGS, &json!({key: value}));
        desk.run("predict base --text hi").refused(&[SETTINGS, key]);
    }
}

#[test]
fn a_token_without_a_row_is_refused_once_a_text_has_it() {
    let desk = desk_with("inputs/tokenizers/control");
    change(&desk, "added_tokens.json", &json!({"teapot": 22}));
    desk.run("predict base --text tea").succeeded();
    desk.run("predict base --text teapot")
        .refused(&["\"teapot\"", "vocab_size"]);
}

#[test]
fn a_format_1_model_keeps_the_ids_that_it_learned_from() {
    let desk = desk_with("models/pretrained");
    let inputs = Inputs::Texts(vec![
        "The [MASK] is far too long for this model to read".into(),
    ]);
    let expected = ids(&load(&desk, "base"), &inputs);
    let ignored = json!({
        "tokenizer_class": "BertJapaneseTokenizer",
        "do_lower_case": false,
        "truncation_side": "left",
        "split_special_tokens": true,
    });
    change(&desk, SETTINGS, &ignored);
    load(&desk, "base").save(&desk.path("saved")).unwrap();
    for model in ["base", "saved"] {
        assert_eq!(ids(&load(&desk, model), &inputs), expected);
    }
}

/// A run is resumed only if its examples have the ids that they had.
#[test]
fn a_checkpoint_keeps_the_settings_and_the_added_tokens() {
    let desk = desk_with("inputs/tokenizers/added-tokens");
    change(&desk, SETTINGS, &json!({"truncation_side": "left"}));
    let row = |it| format!("the tea is {}teapot {it},{}\n", "hot ".repeat(it), it % 2);
    let rows = String::from_iter((0..24).map(row));
    desk.write("rows.csv", format!("text,label\n{rows}"));
    let train = "train rows.csv --from base --validation 0 --epochs 1500 --checkpoint-every 10";
    let mut run = desk.command(&format!("{train} --out run")).spawn().unwrap();
    while !desk.path("run/wgpu-attn.checkpoint").exists() {
        assert_eq!(run.try_wait().unwrap(), None);
        std::thread::sleep(std::time::Duration::from_millis(1));
    }
    run.kill().unwrap();
    run.wait().unwrap();
    let expected = load(&desk, "base");
    fs::remove_dir_all(desk.path("base")).unwrap();
    (desk.run("train --resume --out run").succeeded()).noted(&["Resuming after step"]);
    let inputs = Inputs::Texts(vec![row(20)]);
    assert_eq!(ids(&load(&desk, "run"), &inputs), ids(&expected, &inputs));
}
