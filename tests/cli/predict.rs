//! `predict`

use std::io::{BufRead, BufReader};

use super::*;

const PARCEL: &str = "My parcel never arrived";
const REFUND: &str = "Please refund my last payment";

#[test]
fn every_line_gets_one_result_in_order() {
    let desk = Desk::with_model();
    let lines = format!("{PARCEL}\n\nzzzq\n{REFUND}\n");
    desk.write("lines.txt", &lines);
    let piped = desk.pipe(lines.repeat(1500), "predict model --json");
    let piped = piped.noted(&["guesses: 3000"]).json_lines();
    let from_file = desk.run("predict model lines.txt --json").json_lines();
    assert_eq!([piped.len(), from_file.len()], [6000, 4]);
    assert_eq!(
        [&from_file[0]["label"], &from_file[3]["label"]],
        ["delivery", "billing"]
    );
    assert_same_prediction(&from_file[2], &from_file[1]);
    for (piped, expected) in piped.iter().zip(from_file.iter().cycle()) {
        assert_same_prediction(piped, expected);
    }
    assert!(desk.predict("model", "").is_empty());
}

#[test]
fn a_prediction_depends_on_nothing_but_its_text() {
    let desk = Desk::with_model();
    let alone = desk.predict("model", "parcel was late");
    assert_eq!(desk.predict("model", "parcel was late"), alone);
    desk.write(
        "both.txt",
        format!("{}\nparcel was late\n", "refund ".repeat(200)),
    );
    assert_same_prediction(
        &desk.run("predict model both.txt --json").json_lines()[1],
        &alone[0],
    );

    let mut command = desk.command("predict model --json --device auto");
    command.args(["--text", "parcel was late", "--text", "-"]);
    let by_option = Ran::from(command.output().unwrap()).json_lines();
    assert_eq!(by_option.len(), 2);
    assert_same_prediction(&by_option[0], &alone[0]);
}

#[test]
fn top_k_in_each_format() {
    let desk = Desk::with_model();
    let output = |options: &str| {
        desk.pipe(PARCEL, &format!("predict model {options}"))
            .succeeded()
            .results
    };
    let all = &desk.predict("model", PARCEL)[0]["probabilities"];
    let [best, other] = ["delivery", "billing"].map(|label| number(&all[label]));
    assert_abs_diff_eq!(best + other, 1.0, epsilon = 1e-6);

    let top: Value = serde_json::from_str(&output("--format jsonl --top-k 1")).unwrap();
    assert_eq!(
        top,
        json!({"label": "delivery", "record": 1, "probabilities": {"delivery": best}})
    );
    assert_eq!(
        output("--format csv --top-k 9"),
        format!(
            "text,label,probability,label_2,probability_2\n{PARCEL},delivery,{best:.6},billing,{other:.6}\n"
        )
    );
    assert_eq!(
        output(""),
        format!(
            "label     probability  text\ndelivery      {:.2} %  {PARCEL}\n",
            100.0 * best
        )
    );
}

#[test]
fn the_training_files_columns_are_remembered() {
    let desk = Desk::new();
    desk.write(
        "old.csv",
        desk.read("clean.csv").replace("text,label", "said,team"),
    );
    desk.train("old.csv --text-column said --validation 0 --out model");
    desk.write("new.csv", format!("message,said\n{REFUND},{PARCEL}\n"));
    assert_eq!(
        desk.run("predict model new.csv --json").json()["label"],
        "delivery"
    );
    assert_eq!(
        desk.run("predict model new.csv --text-column message --json")
            .json()["label"],
        "billing"
    );
}

#[test]
fn texts_and_labels_stay_text_in_terminals_and_spreadsheets() {
    let desk = Desk::new();
    desk.write(
        "odd.csv",
        "text,label\nfirst one,=SUM(A1)\nsecond one,-1\nthird one,\u{1b}[2Jx\n",
    );
    desk.train("odd.csv --validation 0 --out model");
    let text = "@cmd \u{1b}[31m\"red\", text";
    let csv = desk
        .pipe(text, "predict model --top-k 3 --format csv")
        .succeeded()
        .results;
    for cell in [
        "\n\"'@cmd \u{fffd}[31m\"\"red\"\", text\",",
        ",'=SUM(A1),",
        ",-1,",
    ] {
        assert!(csv.contains(cell), "{csv}");
    }
    for line in [
        "predict model --top-k 3",
        "predict model --json",
        "eval model odd.csv",
    ] {
        let ran = desk.pipe(text, line).succeeded();
        assert!(!(ran.results + &ran.notes).contains('\u{1b}'), "{line}");
    }
}

#[test]
fn a_line_is_answered_before_the_next_is_written() {
    let desk = Desk::with_model();
    let mut child = desk.command("predict model --json").spawn().unwrap();
    let mut questions = child.stdin.take().unwrap();
    let mut answers = BufReader::new(child.stdout.take().unwrap()).lines();
    for text in ["a", PARCEL] {
        writeln!(questions, "{text}").unwrap();
        assert!(answers.next().unwrap().unwrap().starts_with("{\"label\""));
    }

    // Nobody reads the next answer.
    drop(answers);
    while writeln!(questions, "{PARCEL}").is_ok() {}
    let ran = Ran::from(child.wait_with_output().unwrap()).succeeded();
    assert!(!ran.notes.contains("error"), "{}", ran.notes);
}
