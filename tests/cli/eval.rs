//! `eval`

use super::*;

#[test]
fn it_repeats_the_scores_of_train() {
    let desk = Desk::new();
    for (training, evaluation) in [
        ("", "--seq-len 12"),
        ("tickets.csv --test clean.csv", "clean.csv"),
    ] {
        let trained = desk
            .train(&format!("{training} --epochs 2 --out model --overwrite"))
            .json();
        let scored = desk.run(&format!("eval model {evaluation} --json")).json();
        for figure in ["examples", "accuracy", "loss", "macro_f1", "majority_share"] {
            assert_abs_diff_eq!(
                number(&scored[figure]),
                number(&trained["evaluations"][1][figure]),
                epsilon = 1e-6
            );
        }
    }
    desk.run("eval model").refused(&["eval MODEL DATA"]);
}

#[test]
fn the_loss_is_a_mean_over_examples_and_not_over_batches() {
    let desk = Desk::with_model();
    let text = "My parcel never arrived";
    let probabilities = &desk.predict("model", text)[0]["probabilities"];
    let [right, wrong] = ["delivery", "billing"].map(|label| -number(&probabilities[label]).ln());
    desk.write(
        "test.csv",
        format!(
            "text,label\n{}{text},billing\n",
            format!("{text},delivery\n").repeat(256)
        ),
    );
    let loss = number(&desk.run("eval model test.csv --json").json()["loss"]);
    assert_abs_diff_eq!(loss, (256.0 * right + wrong) / 257.0, epsilon = 1e-5);
}

#[test]
fn labels_that_the_model_lacks_count_as_mistakes() {
    let desk = Desk::with_model();
    let (parcel, refund) = ("My parcel never arrived", "Please refund my last payment");
    desk.write(
        "test.csv",
        format!("text,label\n{parcel},delivery\n{refund},billing\n{parcel},c\n{parcel},c\n"),
    );
    let result = desk
        .run("eval model test.csv --json")
        .noted(&["2 examples", "\"c\""])
        .json();
    assert_eq!(
        [
            &result["examples"],
            &result["accuracy"],
            &result["macro_f1"]
        ],
        [4.0, 0.5, 0.5]
    );
    let delivery = json!({"label": "delivery", "examples": 1, "precision": 1.0 / 3.0, "recall": 1.0, "f1": 0.5});
    assert_eq!(result["classes"][1], delivery);
    assert_eq!(
        result["confusions"],
        json!([{"label": "c", "predicted": "delivery", "examples": 2}])
    );

    let tables = desk.run("eval model test.csv").succeeded().results;
    let rows: Vec<_> = tables
        .lines()
        .map(|row| Vec::from_iter(row.split_whitespace()).join(" "))
        .collect();
    for row in [
        "accuracy 50 % (95 % interval 15–85 %, majority class 50 %)",
        "delivery 1 33 % 100 % 50 %",
        "2 c delivery",
    ] {
        assert!(rows.contains(&row.into()), "{tables}");
    }
}

#[test]
fn train_and_its_report_qualify_an_accuracy() {
    let desk = Desk::new();
    let (parcel, refund) = ("My parcel never arrived", "Please refund my last payment");
    let rows = format!("{parcel},delivery\n").repeat(8);
    let rare = format!("{refund},billing\n") + &format!("{parcel},billing\n").repeat(3);
    desk.write("uneven.csv", format!("text,label\n{rows}{rare}"));
    let train = |test: &str| {
        let run = "train clean.csv --validation 0 --epochs 40 --out model --overwrite";
        let ran = desk.run(&format!("{run} {SMALL} --test {test}"));
        ran.succeeded().results
    };
    assert!(!train("clean.csv").contains("macro-F1"));

    // 9 of 12 are right, and the classes' F1 are 16/19 and 2/5.
    let (line, context) = (
        train("uneven.csv"),
        "95 % interval 47–91 %, majority class 67 %",
    );
    let start = format!("test        accuracy 75 % ({context})   macro-F1 62 %   loss ");
    assert!(line.starts_with(&start), "{line}");
    assert!(
        desk.read("model.report.html")
            .contains(&context.replace(" %", "\u{a0}%"))
    );

    let result = desk.run("eval model uneven.csv --json").json();
    assert_eq!(result["majority_share"], 8.0 / 12.0);
    for (end, wilson) in [0.467695, 0.911058].into_iter().enumerate() {
        assert_abs_diff_eq!(number(&result["interval"][end]), wilson, epsilon = 1e-6);
    }
}

#[test]
fn each_threshold_covers_what_predict_would_label() {
    let desk = Desk::new();
    for (file, key, columns) in [
        ("tickets.csv", "label", "--keep team"),
        ("label_lists.csv", "labels", ""),
    ] {
        desk.train(&format!(
            "{file} --epochs 12 --lr 0.01 --out model --overwrite"
        ));
        let result = desk.run(&format!("eval model {file} --json")).json();
        let thresholds = result["thresholds"].as_array().unwrap();
        assert_ne!(thresholds[0]["coverage"], thresholds[6]["coverage"]);
        for row in thresholds {
            let least = &row["threshold"];
            let line = format!("predict model {file} {columns} --json --min-confidence {least}");
            let all = desk.run(&line).json_lines();
            let given = Vec::from_iter(all.iter().filter(|it| !it[key].is_null()));
            assert_eq!(row["coverage"], given.len() as f64 / all.len() as f64);
            if key == "label" {
                let right = given.iter().filter(|it| it[key] == it["team"]).count();
                assert_eq!(row["accuracy"], json!(right as f64 / given.len() as f64));
            }
        }
    }
}

#[test]
fn a_file_with_one_of_the_labels_keeps_their_order() {
    let desk = Desk::new();
    let rows = "stripes,zebra\nfruit,apple\nten,10\ntwo,2\n".repeat(3);
    desk.write("four.csv", format!("text,label\n{rows}"));
    desk.train("four.csv --validation 0 --out model");
    desk.write("apple.csv", "text,label\nfruit,apple\n");
    assert_eq!(
        desk.run("eval model apple.csv --json").json()["accuracy"],
        1.0
    );
    let prediction = desk.run("predict model apple.csv --json").json();
    assert_eq!(prediction["label"], "apple");
    assert!(number(&prediction["probabilities"]["apple"]) > 0.5);
}
