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
fn an_unsure_record_has_no_label_in_any_format() {
    let desk = Desk::with_model();
    let lines = format!("{PARCEL}\nzzzq\n");
    let usual = desk.predict("model", &lines);
    let [sure, unsure] = [0, 1].map(|it| {
        let label = usual[it]["label"].as_str().unwrap();
        number(&usual[it]["probabilities"][label])
    });
    let run = |options: &str| {
        let least = (sure + unsure) / 2.0;
        let line = format!("predict model --min-confidence {least} {options}");
        desk.pipe(&lines, &line).noted(&["have no label: 1"])
    };
    let mut expected = usual.clone();
    expected[1]["label"] = Value::Null;
    assert_eq!(run("--json").json_lines(), expected);
    assert_eq!(
        run("--format csv").results,
        format!("text,label,probability\n{PARCEL},delivery,{sure:.6}\nzzzq,,{unsure:.6}\n")
    );
    let last = format!("\n?             {:.2} %  zzzq\n", 100.0 * unsure);
    assert!(run("").results.ends_with(&last));
    for format in ["csv", "table"] {
        let results = run(&format!("--format {format} --top-k 2")).results;
        let last = results.lines().last().unwrap();
        assert!(!last.contains("delivery") && !last.contains("billing"));
    }
    desk.run("predict model --min-confidence 90")
        .refused(&["from 0 to 1"]);
}

#[test]
fn several_labels_are_as_sure_as_the_closest_call_and_a_number_is_refused() {
    let desk = Desk::new();
    desk.train("label_lists.csv --out model");
    let usual = &desk.predict("model", PARCEL)[0];
    let of_decision = |(label, probability): (&String, &Value)| match usual["labels"]
        .as_array()
        .unwrap()
        .contains(&json!(label))
    {
        true => number(probability),
        false => 1.0 - number(probability),
    };
    let decisions = usual["probabilities"].as_object().unwrap().iter();
    let csv = desk.pipe(PARCEL, "predict model --min-confidence 1 --format csv");
    let csv = csv.succeeded().results;
    assert!(csv.contains(&format!(",confidence\n{PARCEL},,")), "{csv}");
    assert_abs_diff_eq!(
        csv.trim()
            .rsplit(',')
            .next()
            .unwrap()
            .parse::<f64>()
            .unwrap(),
        decisions.map(of_decision).fold(1.0, f64::min),
        epsilon = 1e-6
    );

    desk.write("numbers.csv", "text,label\none,1.5\ntwo,2.5\n");
    desk.train("numbers.csv --task regression --epochs 1 --out numbers");
    desk.run("predict numbers --text one --min-confidence 0.5")
        .refused(&["--min-confidence", "a number"]);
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
