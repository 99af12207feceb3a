//! Files as users bring them, from the file to the model. `tests/files` has the readers' details.

use super::*;

#[test]
fn other_ways_of_saving_train_to_the_same_weights() {
    let desk = Desk::new();
    desk.train("clean.csv --epochs 2 --out clean");
    assert_eq!(
        desk.config("clean")["labels"],
        json!(["billing", "delivery"])
    );
    for file in [
        "semicolons_bom_crlf.csv",
        "spreadsheet_utf16.txt",
        "title_and_empty_rows.csv",
        "fasttext.txt",
        "index_and_id.csv",
        "windows_1252_spare_columns.csv --encoding windows-1252",
    ] {
        desk.train(&format!("{file} --epochs 2 --out other --overwrite"));
        assert!(desk.weights("other") == desk.weights("clean"), "{file}");
    }
}

#[test]
fn every_example_is_learned_and_gets_a_prediction() {
    let desk = Desk::new();
    for (file, examples, labels, said) in [
        (
            "tabs_no_header",
            12,
            ["billing", "delivery"],
            "labels in column 1",
        ),
        ("quoted_newline.csv", 12, ["billing", "delivery"], "CSV"),
        ("numeric_labels.jsonl", 12, ["2", "10"], "JSON Lines"),
        ("no_spaces.csv", 12, ["0", "1"], "5 to 9 words"),
        (
            "unequal_lengths.ts",
            12,
            ["down", "up"],
            "3 to 6 steps of 2 features",
        ),
        ("missing_label.csv", 11, ["billing", "delivery"], "line 6"),
    ] {
        let ran = desk.train(&format!("{file} --validation 0 --out model --overwrite"));
        assert_eq!(
            ran.noted(&[said]).json()["train_examples"],
            examples,
            "{file}"
        );
        assert_eq!(desk.config("model")["labels"], json!(labels));
        assert_eq!(
            desk.run(&format!("eval model {file} --json")).json()["accuracy"],
            1.0
        );
        assert_eq!(
            desk.run(&format!("predict model {file} --json"))
                .json_lines()
                .len(),
            12
        );
    }
}

#[test]
fn bad_data_is_refused_with_the_file_and_the_place() {
    let desk = Desk::new();
    desk.write("empty.csv", "");
    desk.write("one_class.csv", "text,label\nfirst one,a\nsecond one,a\n");
    desk.write(
        "ids.csv",
        format!(
            "text,label\n{}",
            String::from_iter((0..20_001).map(|id| format!("a,{id}\nb,{id}\n")))
        ),
    );
    for (file, said) in [
        (
            "windows_1252_spare_columns.csv",
            &["line 6", "--encoding"][..],
        ),
        ("unclosed_quote.csv", &["line 5"]),
        ("empty.csv", &["no examples"]),
        ("one_class.csv", &["2 classes", "--label-column"]),
        ("ids.csv", &["limit of 20000", "--label-column"]),
        ("nan.npz", &["NaN"]),
        ("too_few_labels.npz", &["y"]),
        ("absent.csv", &["cannot be read"]),
    ] {
        desk.run(&format!("train {file} --out out"))
            .refused(&[file])
            .noted(said);
        assert!(!desk.path("out").exists());
    }
}

#[test]
fn data_of_another_kind_than_the_models_is_refused() {
    let desk = Desk::new();
    desk.run("train float32.npz --model attention")
        .refused(&["float32.npz", "--heads 4"]);
    desk.train("float32.npz --epochs 1 --out model");
    assert_eq!(
        desk.run("predict model no_labels.npz --json")
            .json_lines()
            .len(),
        3
    );
    desk.write("narrow.ts", "@classLabel true 10\n@data\n1,2:10\n");
    for command in ["eval", "predict"] {
        desk.run(&format!("{command} model narrow.ts")).refused(&[
            "narrow.ts",
            "1 features",
            "takes 2",
        ]);
        desk.run(&format!("{command} model clean.csv"))
            .refused(&["clean.csv", "for vector sequences"]);
    }
}
