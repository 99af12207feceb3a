//! Spellings of one label, and labels that cannot be meant.

use super::*;

fn with_labels(desk: &Desk, name: &str, labels: &[&str]) {
    let rows = labels
        .iter()
        .zip(1..)
        .map(|(label, row)| format!("text {row}\t{label}\n"));
    desk.write(name, format!("text\tlabel\n{}", String::from_iter(rows)));
}

#[track_caller]
fn labels_after(desk: &Desk, arguments: &str) -> Value {
    desk.train(&format!("{arguments} --epochs 0 --out model --overwrite"));
    desk.config("model")["labels"].clone()
}

#[test]
fn spellings_of_a_label_are_one_label() {
    let desk = Desk::new();
    for (cells, expected) in [
        (
            &["fee", "Fee", "FEE", "fee", "f\u{ad}ee\u{200b}", "box"][..],
            json!(["box", "fee"]),
        ),
        (
            &["my box", "my  box", "my\u{a0}box", "my box", "x"],
            json!(["my box", "x"]),
        ),
        (
            &["1", "1.0", "+1", "01", "1e0", "2", "2.00"],
            json!(["1", "2"]),
        ),
        (
            &["a", "A", "A\u{200b}", "1 2", "12"],
            json!(["12", "1 2", "A", "a"]),
        ),
        (
            &["9007199254740993", "9007199254740992"],
            json!(["9007199254740992", "9007199254740993"]),
        ),
        (
            &["fee;Box", "box", "FEE", "fee", "box"],
            json!(["box", "fee"]),
        ),
        (&["['a', 'b']", "set()", "NA", "['b']"], json!(["a", "b"])),
        (&["[0, 1, 1]", "[1, 0, 0]"], json!(["0", "1", "2"])),
        (&["['c']", "['d']"], json!(["c", "d"])),
        (
            &["(none);(misc)", "(none)", "(misc)"],
            json!(["(misc)", "(none)"]),
        ),
    ] {
        with_labels(&desk, "a.tsv", cells);
        assert_eq!(labels_after(&desk, "a.tsv"), expected, "{cells:?}");
    }
    with_labels(&desk, "a.tsv", &["a;b", "a", "b", "a,b", "a;b"]);
    desk.run("train a.tsv")
        .refused(&["\"a,b\"", "--label-separator"]);
}

#[test]
fn later_files_take_the_models_spelling() {
    let desk = Desk::with_model();
    let shouted = desk.read("clean.csv").replace(",billing", ",BILLING");
    desk.write("shouted.csv", shouted);
    let ran = desk
        .run("eval model shouted.csv --json")
        .noted(&[r#""BILLING" as "billing""#]);
    assert_eq!(ran.json()["accuracy"], 1.0);
    desk.run("train shouted.csv --from model --epochs 0 --out again")
        .succeeded();
    assert_eq!(
        desk.config("again")["labels"],
        json!(["billing", "delivery"])
    );
    let ran = desk.run("eval model shouted.csv --exact-labels --json");
    assert_eq!(ran.json()["accuracy"], 0.5);
}

#[test]
fn classes_that_are_declared_apart_stay_apart() {
    let desk = Desk::new();
    desk.write("a.ts", "@classLabel true up UP\n@data\n1:up\n2:UP\n");
    assert_eq!(labels_after(&desk, "a.ts"), json!(["UP", "up"]));
    with_labels(&desk, "a.tsv", &["us", "US"]);
    assert_eq!(
        labels_after(&desk, "a.tsv --exact-labels"),
        json!(["US", "us"])
    );
    let scores = desk.run("eval model a.tsv --json").json();
    assert_eq!(scores["classes"].as_array().unwrap().len(), 2);
}

#[test]
fn the_summary_has_the_classes_and_the_prose_that_is_passed_over() {
    let desk = Desk::new();
    desk.write(
        "a.csv",
        "text,reply,label\na b,c d,x\ne f,g h,y\ni j,k l,y\n",
    );
    desk.train("a.csv --epochs 0")
        .noted(&[r#""y" 2, "x" 1"#, r#"the texts in "reply""#]);
}

#[test]
fn labels_that_cannot_be_meant_are_refused_before_training() {
    let desk = Desk::new();
    desk.write("parts/train/1.txt", "a");
    desk.write("parts/Test/1.txt", "b");
    with_labels(&desk, "other.tsv", &["0", "1"]);
    let ids = Vec::from_iter((0..12).map(|it| format!("id-{it}")));
    with_labels(
        &desk,
        "ids.tsv",
        &Vec::from_iter(ids.iter().map(String::as_str)),
    );
    for (arguments, said) in [
        ("parts", "parts of a data set"),
        ("ids.tsv", "nearly none repeats"),
        ("clean.csv --test other.tsv", "none of its labels"),
    ] {
        let ran = desk
            .run(&format!("train {arguments} --out model"))
            .refused(&[said]);
        assert!(!ran.notes.contains("epoch") && !desk.path("model").exists());
    }
}

#[test]
fn a_model_from_elsewhere_reads_numbers_through_id2label() {
    let desk = Desk::new();
    desk.copy("tests/inputs/tokenizers/control", "foreign");
    let names = &desk.config("foreign")["id2label"];
    let rows = |labels: [&str; 2]| {
        format!(
            "text,label\nhot tea,{0}\nthe tea is hot,{1}\nthe tea,{1}\n",
            labels[0], labels[1]
        )
    };
    desk.write("numbers.csv", rows(["0", "1"]));
    desk.write(
        "names.csv",
        rows(["0", "1"].map(|it| names[it].as_str().unwrap())),
    );
    let scores = |file| desk.run(&format!("eval foreign {file} --json"));
    assert_eq!(
        scores("numbers.csv").noted(&["id2label"]).json(),
        scores("names.csv").json()
    );
    desk.write("from_one.csv", rows(["1", "2"]));
    scores("from_one.csv").refused(&["none of its labels"]);
}

#[test]
fn text_that_a_tokenizer_does_not_know_is_told_or_refused() {
    let desk = Desk::new();
    desk.copy("tests/inputs/tokenizers/control", "foreign");
    desk.write(
        "some.csv",
        "text,label\nthe tea is hot 😀,glad\nthe tea is hot 😭,upset\n",
    );
    desk.run("train some.csv --from foreign --epochs 0")
        .succeeded()
        .noted(&["27 % of the text is unknown", "multilingual"]);
    for command in [
        "train no_spaces.csv --from foreign",
        "predict foreign no_spaces.csv",
    ] {
        desk.run(command)
            .refused(&["100 % of the text is unknown", "multilingual"]);
    }
}

#[test]
fn from_takes_no_task_or_scale_that_is_not_the_files() {
    let desk = Desk::new();
    let further = |first: &[&str], second: &[&str]| {
        with_labels(&desk, "a.tsv", first);
        with_labels(&desk, "b.tsv", second);
        labels_after(&desk, "a.tsv");
        desk.run("train b.tsv --from model --epochs 0 --out further --overwrite")
            .succeeded();
        desk.config("further")["task"].clone()
    };
    assert_eq!(further(&["a;b", "a", "b"], &["a", "b"])["kind"], "multi");
    assert_eq!(further(&["a;b", "a", "b"], &["x", "y"])["kind"], "single");
    let scores = ["0.5", "2.5", "4.5"];
    assert_eq!(further(&scores, &["good", "bad"])["kind"], "single");
    assert_eq!(
        further(&scores, &["1000.5", "2000.5", "3000.5"])["mean"],
        2000.5
    );
}
