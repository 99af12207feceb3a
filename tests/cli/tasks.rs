//! Several labels, a number and several texts, through each command.
//!
//! In `three_tasks.csv` the verdict says whether two texts share a word, the tags name the first's
//! colour and some of the second's things, and the score follows from both.

use std::collections::BTreeSet;

use super::*;

const TRAIN: &str = "three_tasks.csv --validation 0 --epochs 150 --dropout 0 --lr 0.01";

fn rows(desk: &Desk) -> Vec<Vec<String>> {
    let file = desk.read("three_tasks.csv");
    file.lines()
        .skip(1)
        .map(|it| it.split(',').map(String::from).collect())
        .collect()
}

fn ask(desk: &Desk, command: &str, texts: [&str; 2]) -> Ran {
    let mut command = desk.command(command);
    command
        .args(["--text", texts[0], "--pair", texts[1]])
        .output()
        .unwrap()
        .into()
}

#[test]
fn several_labels_are_learned_and_scored() {
    let desk = Desk::new();
    let ran = desk.train(&format!("{TRAIN} --label-column tags --out model"));
    assert_eq!(
        ran.noted(&["6 labels, 1.50 an example", "(--task multi)"])
            .json()["task"],
        "multi"
    );
    let predictions = desk
        .run("predict model three_tasks.csv --json")
        .json_lines();
    for (row, prediction) in rows(&desk).iter().zip(&predictions) {
        let given = prediction["labels"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| it.as_str().unwrap());
        assert_eq!(BTreeSet::from_iter(given), row[3].split(';').collect());
        assert_eq!(prediction["probabilities"].as_object().unwrap().len(), 6);
    }

    // The model gives red and tea, then blue. That is 2 hits among 3 given and 4 wanted.
    desk.write(
        "test.csv",
        "text,text_pair,tags\nred tea,hot tea,red\nblue tea,hot hat,\"blue,tea,new\"\n",
    );
    let scores = desk
        .run("eval model test.csv --json")
        .noted(&["lacks: \"new\""])
        .json();
    assert_abs_diff_eq!(number(&scores["micro_f1"]), 4.0 / 7.0);
    assert_abs_diff_eq!(number(&scores["macro_f1"]), 0.5);
    assert_eq!(
        scores["classes"][2],
        json!({"label": "tea", "examples": 1, "precision": 0.0, "recall": 0.0, "f1": 0.0})
    );

    let csv = desk
        .run("predict model test.csv --format csv")
        .succeeded()
        .results;
    assert!(
        csv.starts_with("text,text_2,labels,probability_blue,probability_car,"),
        "{csv}"
    );
    assert!(csv.contains("\nblue tea,hot hat,blue,"), "{csv}");
    assert_eq!(
        ask(&desk, "explain model --json", ["blue tea", "hot hat"]).json()["labels"],
        json!(["blue"])
    );
}

#[test]
fn a_number_is_learned_and_scored() {
    let desk = Desk::new();
    desk.train(&format!("{TRAIN} --label-column score --out model"))
        .noted(&["numbers from 10.25 to 50.75", "(--task regression)"]);
    let predictions = desk
        .run("predict model three_tasks.csv --json")
        .json_lines();
    let given = Vec::from_iter(predictions.iter().map(|it| number(&it["value"])));
    let wanted = Vec::from_iter(rows(&desk).iter().map(|row| row[4].parse::<f64>().unwrap()));
    let mean = |term: &dyn Fn(f64, f64) -> f64| {
        given
            .iter()
            .zip(&wanted)
            .map(|(a, b)| term(*a, *b))
            .sum::<f64>()
            / 64.0
    };
    let (a, b) = (mean(&|a, _| a), mean(&|_, b| b));
    let spreads = mean(&|x, _| (x - a).powi(2)) * mean(&|_, y| (y - b).powi(2));

    let scores = desk.run("eval model three_tasks.csv --json").json();
    for (key, expected) in [
        ("mae", mean(&|x, y| (x - y).abs())),
        ("rmse", mean(&|x, y| (x - y).powi(2)).sqrt()),
        ("pearson", mean(&|x, y| (x - a) * (y - b)) / spreads.sqrt()),
    ] {
        assert_abs_diff_eq!(number(&scores[key]), expected, epsilon = 1e-9);
    }
    assert!(number(&scores["mae"]) < 0.5, "{scores}");
    let explained = ask(&desk, "explain model --json", ["red tea", "hot tea"]).json();
    assert_abs_diff_eq!(number(&explained["value"]), given[0], epsilon = 1e-3);
    assert_eq!(
        explained["tokens"],
        json!(["red", "tea", "‖", "hot", "tea"])
    );
}

#[test]
fn a_pair_is_more_than_its_words() {
    let desk = Desk::new();
    desk.train(&format!("{TRAIN} --label-column verdict --out model"))
        .noted(&[r#"texts in "text", "text_pair""#]);
    let line = "predict model --json --pair bus --pair tea";
    let labels = desk
        .run_on("red tea", line)
        .json_lines()
        .into_iter()
        .map(|it| it["label"].clone());
    assert_eq!(Vec::from_iter(labels), ["other", "same"]);
    desk.run("predict model --text tea")
        .succeeded()
        .noted(&["only some of the model's 2 texts: 1"]);
    desk.run("predict model --text a --text b --pair a --pair b --pair c")
        .refused(&["2 --text and 3 --pair"]);
    Desk::with_model()
        .run("predict model --text a --pair b")
        .refused(&["2 texts", "takes 1"]);
}

#[test]
fn every_way_to_write_labels_gives_the_same_model() {
    let desk = Desk::new();
    let examples = [
        ("rose bush", "a"),
        ("old gate", "b"),
        ("rose gate", "a b"),
        ("tall tree", "c"),
        ("rose tree", "a c"),
    ];
    let train = |name: &str, header: &str, row: &dyn Fn(&str, Vec<&str>) -> String, more: &str| {
        let rows = examples.map(|(text, labels)| row(text, labels.split(' ').collect()) + "\n");
        desk.write(name, header.to_owned() + &rows.concat());
        desk.train(&format!(
            "{name} --epochs 2 --validation 0 --out {name}-model {more}"
        ));
        // The model reads its own file again without any option.
        assert_eq!(
            desk.run(&format!("eval {name}-model {name} --json")).json()["classes"]
                .as_array()
                .unwrap()
                .len(),
            3
        );
        desk.weights(&format!("{name}-model"))
    };
    let ticks = |labels: Vec<&str>| {
        ["a", "b", "c"]
            .map(|it| u8::from(labels.contains(&it)).to_string())
            .join(",")
    };
    let expected = train(
        "a.jsonl",
        "",
        &|text, labels| json!({"text": text, "labels": labels}).to_string(),
        "",
    );
    for found in [
        train(
            "a.txt",
            "",
            &|text, labels| format!("__label__{} {text}", labels.join(" __label__")),
            "",
        ),
        train(
            "b.csv",
            "text,tags\n",
            &|text, labels| format!("{text},\"['{}']\"", labels.join("', '")),
            "",
        ),
        train(
            "c.csv",
            "text,tags\n",
            &|text, labels| format!("{text},{}", labels.join(" | ")),
            "",
        ),
        train(
            "d.csv",
            "text,tags\n",
            &|text, labels| format!("{text},{}", labels.join("/")),
            "--label-separator /",
        ),
        train(
            "e.csv",
            "text,a,b,c\n",
            &|text, labels| format!("{text},{}", ticks(labels)),
            "--label-column a --label-column b --label-column c",
        ),
    ] {
        assert!(found == expected);
    }
}

#[test]
fn a_doubt_is_refused_until_the_task_is_named() {
    let desk = Desk::new();
    desk.write("a.tsv", "text\tlabel\none\t4\ntwo\t27\nthree\t4,27\n");
    desk.run("train a.tsv")
        .refused(&["a.tsv", "\"4,27\"", "--task multi", "--task regression"]);
    for (task, summary) in [
        ("multi", "with 2 labels"),
        ("single", "in 3 classes"),
        ("regression", "from 4 to 27"),
    ] {
        desk.train(&format!("a.tsv --epochs 1 --task {task}"))
            .noted(&[summary]);
    }
    desk.run("train a.tsv --task regression --class-weights balanced")
        .refused(&["--class-weights", "a number"]);
    desk.run("train clean.csv --task regression")
        .refused(&["clean.csv", "\"delivery\" is not a number"]);
    desk.run("train fasttext_two_labels.txt --task single")
        .refused(&["\"delivery\", \"urgent\"", "--task multi"]);
    desk.write("b.tsv", "text\tlabel\none\t1,250\ntwo\t900\n");
    desk.run("train b.tsv --task regression")
        .refused(&["decimals or thousands"]);
    desk.write(
        "c.csv",
        "text,label\none,1.5\ntwo,NA\nthree,2.5\nfour,0.1\n",
    );
    desk.train("c.csv --epochs 1")
        .noted(&["3 examples", "missing value: 1"]);
}

#[test]
fn each_task_has_its_report_and_its_problem_type() {
    let desk = Desk::new();
    desk.copy("tests/fixtures/pretrained/bert", "base");
    for (column, problem_type, shown, absent) in [
        (
            "verdict",
            "single_label_classification",
            "Confusion matrix",
            "Pearson",
        ),
        (
            "tags",
            "multi_label_classification",
            "Micro-F1, %",
            "Confusion matrix",
        ),
        ("score", "regression", "Largest errors", "Classes"),
    ] {
        let line = format!(
            "train three_tasks.csv --from base --epochs 2 --validation 0.5 --label-column {column} --out {column}"
        );
        desk.run(&line).succeeded();
        assert_eq!(desk.config(column)["problem_type"], problem_type);
        let report = desk.read(&format!("{column}.report.html"));
        assert!(
            report.contains(shown) && !report.contains(absent) && !report.contains("NaN"),
            "{report}"
        );

        // Without what only we store, the folder is one from elsewhere, and gives the same outputs.
        let ours = desk
            .run(&format!("predict {column} three_tasks.csv --json"))
            .json_lines();
        let mut config = desk.config(column);
        config
            .as_object_mut()
            .unwrap()
            .retain(|key, _| !["wgpu_attn", "format_version"].contains(&&**key));
        desk.write(&format!("{column}/config.json"), config.to_string());
        let theirs = desk
            .run(&format!("predict {column} three_tasks.csv --json"))
            .json_lines();
        assert_same_outputs(&theirs[5], &ours[5]);
    }
}

#[test]
fn from_keeps_a_head_of_the_same_task_and_makes_room_for_a_second_text() {
    let desk = Desk::new();
    desk.train(&format!("{TRAIN} --label-column score --out first"));
    desk.write(
        "whole.csv",
        "text,text_pair,score\nred tea,hot tea,1\nblue tea,hot tea,2\n",
    );
    desk.run("train whole.csv --from first --epochs 0 --out second")
        .succeeded()
        .noted(&["--task regression"]);
    let answer = |model| {
        ask(
            &desk,
            &format!("predict {model} --json"),
            ["red tea", "hot car"],
        )
        .json()
    };
    assert_eq!(answer("first"), answer("second"));

    desk.train("clean.csv --epochs 1 --out one-text");
    desk.run("train three_tasks.csv --label-column tags --from one-text --epochs 1 --out third")
        .succeeded();
    assert_eq!(
        answer("third")["probabilities"].as_object().unwrap().len(),
        6
    );
}

#[test]
fn series_may_have_a_number_or_several_labels() {
    let desk = Desk::new();
    let series = String::from_iter((0..20).map(|it| format!("{it},{it},0:{}\n", 1000 + 2 * it)));
    desk.write("a.ts", format!("@targetLabel true\n@data\n{series}"));
    let scores = desk
        .train("a.ts --validation 0 --test a.ts --epochs 300")
        .json();
    assert!(
        number(&scores["evaluations"][0]["pearson"]) > 0.98,
        "{scores}"
    );
    desk.train("several_labels.npz --validation 0 --out model");
    let predictions = desk
        .run("predict model several_labels.npz --json")
        .json_lines();
    assert_eq!(predictions[1]["labels"], json!([]));
    assert_eq!(predictions[2]["labels"], json!(["1"]));
}
