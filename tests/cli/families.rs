//! What is particular to ModernBERT and MPNet, and checkpoints in shards.

use super::pretrained::{configure, desk_with, desk_with_bare, encoder};
use super::*;

const INDEX: &str = "base/model.safetensors.index.json";
const TEXTS: &str = "The card is late, and it has been a week\nno\n";

#[test]
fn both_families_learn_every_task_into_a_folder_that_scores_the_same() {
    for (family, reads_mean) in [("mpnet", false), ("modernbert", true)] {
        let desk = desk_with_bare(family);
        desk.write(
            "numbers.csv",
            "text,label\nthe card,0.5\nis late,1.5\nno,4.25\n",
        );
        for (task, file) in [
            ("single", "pairs.csv"),
            ("multi", "label_lists.csv"),
            ("regression", "numbers.csv"),
        ] {
            let line = format!("train {file} --from base --task {task} --epochs 1 --out {task}");
            let trained = desk.run(&format!("{line} --test {file} --json")).json();
            let scored = desk.run(&format!("eval {task} {file} --json")).json();
            let on_test = trained["evaluations"].as_array().unwrap().last().unwrap();
            assert_abs_diff_eq!(
                number(&on_test["loss"]),
                number(&scored["loss"]),
                epsilon = 1e-5
            );
            let saved = encoder(&desk, task);
            assert_eq!(saved.reads_mean, reads_mean);
            for key in ["num_hidden_layers", "cls_token_id"] {
                assert_eq!(desk.config(task)[key], desk.config("base")[key]);
            }
        }
    }
}

#[test]
fn modernbert_is_the_same_under_the_other_keys_of_transformers() {
    let desk = desk_with("modernbert");
    let expected = encoder(&desk, "base");
    for (key, value) in [
        ("layer_types", Value::Null),
        ("rope_parameters", Value::Null),
        ("global_attn_every_n_layers", json!(2)),
        ("local_attention", json!(128)),
        ("sliding_window", json!(3)),
        ("global_rope_theta", json!(50)),
        ("local_rope_theta", json!(7)),
    ] {
        configure(&desk, key, value);
    }
    assert_eq!(encoder(&desk, "base"), expected);
}

#[test]
fn a_setting_that_would_change_the_result_is_refused_by_name() {
    let local = "sliding_attention";
    let yarn = json!({"full_attention": {"rope_type": "yarn"}});
    for (family, key, value, reason) in [
        (
            "modernbert",
            "layer_types",
            json!([local, local, local]),
            "layer_types",
        ),
        ("modernbert", "rope_parameters", yarn, "yarn"),
        (
            "modernbert",
            "rope_parameters",
            json!({local: {"type": "linear"}}),
            "linear",
        ),
        (
            "modernbert",
            "rope_scaling",
            json!({"factor": 2}),
            "rope_scaling",
        ),
        (
            "modernbert",
            "classifier_pooling",
            json!("max"),
            "classifier_pooling",
        ),
        (
            "modernbert",
            "norm_bias",
            json!(true),
            "norm.bias\" is missing",
        ),
        (
            "mpnet",
            "relative_attention_num_buckets",
            json!(64),
            "num_buckets",
        ),
    ] {
        let desk = desk_with(family);
        configure(&desk, key, value);
        desk.run("predict base --text hello").refused(&[reason]);
    }
}

#[test]
fn shards_must_be_whole_and_beside_their_index() {
    let desk = desk_with("modernbert");
    desk.predict("base", TEXTS);
    let index = desk.read(INDEX);
    let first = "model-00001-of";
    for (name, reason) in [
        (
            "../base/model-00001-of",
            "is not the name of a safetensors file beside it",
        ),
        ("lost-00001-of", "lost-00001-of"),
        ("model-00002-of", "is missing"),
    ] {
        desk.write(INDEX, index.replace(first, name));
        desk.run("predict base --text hello").refused(&[reason]);
    }
    desk.write(INDEX, "{}");
    desk.run("predict base --text hello")
        .refused(&["weight_map"]);
}
