//! `audit`

use super::*;

const COLOURS: [&str; 4] = ["red", "green", "blue", "yellow"];

#[track_caller]
fn audit(desk: &Desk, arguments: &str) -> Ran {
    desk.run(&format!("audit {arguments} {SMALL} --epochs 15 --lr 0.01"))
        .succeeded()
}

/// A text of its own for each row, which names one of the first `classes` colours.
fn text(row: usize, classes: usize) -> String {
    let colour = COLOURS[row % classes];
    format!("a {colour} thing painted {colour} number {row}")
}

/// Rows of red and green, with the labels that they deserve.
fn rows(range: std::ops::Range<usize>) -> String {
    String::from_iter(range.map(|row| format!("{},{}\n", text(row, 2), COLOURS[row % 2])))
}

fn suspects(result: &Value) -> &[Value] {
    result["suspects"].as_array().unwrap()
}

#[test]
fn it_finds_flipped_labels_and_saves_nothing() {
    let desk = Desk::new();
    let flipped = Vec::from_iter((0..16).map(|it| 11 * it + 3));
    let label = |row: usize| COLOURS[(row + usize::from(flipped.contains(&row))) % 4];
    let rows = String::from_iter((0..200).map(|row| format!("{},{}\n", text(row, 4), label(row))));
    desk.write("colours.csv", format!("text,label\n{rows}"));
    let files = desk.files_in(".");
    let result = audit(&desk, "colours.csv --json").json();
    assert_eq!(desk.files_in("."), files);

    assert_eq!([&result["examples"], &result["folds"]], [200, 5]);
    let accuracy = number(&result["accuracy"]);
    assert!((0.88..=0.92).contains(&accuracy), "{result}");
    assert!(number(&result["interval"][0]) < accuracy && accuracy < number(&result["interval"][1]));
    let suspects = suspects(&result);
    assert!(suspects.len() <= 24, "{result}");
    assert!(suspects.is_sorted_by_key(|it| -number(&it["probability"])));
    for &row in &flipped {
        let suspect = suspects.iter().find(|it| it["record"] == row + 1).unwrap();
        assert_eq!(
            [&suspect["label"], &suspect["suggested"], &suspect["text"]],
            [label(row), COLOURS[row % 4], &text(row, 4)]
        );
    }
}

#[test]
fn a_record_has_the_number_that_predict_gives_it() {
    let desk = Desk::with_model();
    let gaps = "no label,\n\n,red\n\"two\nlines\",\n";
    for (name, first) in [("a.csv", 0), ("b.csv", 20)] {
        let (wrong, rows) = (text(100 + first, 2), rows(first..first + 20));
        desk.write(
            name,
            format!("text,label\n{gaps}{rows}{wrong},green\n{gaps}"),
        );
    }
    let result = audit(&desk, "a.csv b.csv --json").json();
    let records = desk
        .run("predict model a.csv b.csv --keep text --json")
        .json_lines();
    assert_eq!(suspects(&result).len(), 2, "{result}");
    for suspect in suspects(&result) {
        let record = records.iter().find(|it| it["text"] == suspect["text"]);
        assert_eq!(suspect["record"], record.unwrap()["record"]);
    }
}

#[test]
fn in_a_folder_it_is_the_files_name() {
    let desk = Desk::new();
    for row in 0..40 {
        desk.write(
            &format!("data/{}/{row}.txt", COLOURS[row % 2]),
            text(row, 2),
        );
    }
    desk.write("data/green/empty.txt", "");
    desk.write("data/green/stray.txt", text(100, 2));
    let result = audit(&desk, "data --json").json();
    assert_eq!(suspects(&result)[0]["record"], "green/stray.txt");
}

#[test]
fn copies_and_groups_stay_in_one_fold() {
    let desk = Desk::new();
    // Only a model that has seen an author can know the label.
    let label = |author: usize| (author * author * author / 7) % 2;
    let letter = |author: usize| char::from_u32(0x4e00 + author as u32).unwrap();
    let name = |author| format!("{} ", letter(author)).repeat(4);
    let file = |ending: fn(usize) -> usize| {
        let row = |it| {
            format!(
                "{}{},{},{}\n",
                name(it % 40),
                ending(it),
                it % 40,
                label(it % 40)
            )
        };
        format!(
            "text,author,label\n{}",
            String::from_iter((0..200).map(row))
        )
    };
    desk.write("copies.csv", file(|_| 0));
    desk.write("authors.csv", file(|row| row / 40));
    let accuracy = |arguments: &str| {
        let arguments = format!("{arguments} --text-column text --folds 3 --json");
        number(&audit(&desk, &arguments).json()["accuracy"])
    };
    assert!(accuracy("authors.csv") > 0.8);
    assert!(accuracy("authors.csv --group-column author") < 0.7);
    assert!(accuracy("copies.csv") < 0.7);
}

#[test]
fn a_label_that_one_row_has_is_a_mistake_and_a_suspect() {
    let desk = Desk::new();
    // It comes first, so the model that lacks it numbers the others differently.
    let typo = format!("{},gean\n{},GREEN\n", text(41, 2), text(43, 2));
    desk.write("typo.csv", format!("text,label\n{}{typo}", rows(0..40)));
    let result = audit(&desk, "typo.csv --json").json();
    assert_eq!(result["accuracy"], 41.0 / 42.0);
    assert!(result["loss"].is_number());
    let suspect = &suspects(&result)[0];
    assert_eq!(
        [&suspect["label"], &suspect["suggested"]],
        ["gean", "green"]
    );
}

#[test]
fn tables_and_csv_keep_texts_and_labels_as_text() {
    let desk = Desk::new();
    let rows = rows(0..40).replace(",red", ",=RED()");
    let wrong = format!("@\u{1b}[2J {}", text(101, 2));
    desk.write("odd.csv", format!("text,label\n{rows}{wrong},=RED()\n"));
    let shown = wrong.replace('\u{1b}', "\u{fffd}");

    let csv = audit(&desk, "odd.csv --format csv").noted(&["95 % interval"]);
    let start = "record,label,suggested,probability,text\n41,'=RED(),green,0.";
    assert!(csv.results.starts_with(start), "{csv:?}");
    assert!(csv.results.ends_with(&format!(",'{shown}\n")), "{csv:?}");

    let table = audit(&desk, "odd.csv").results;
    for part in [
        "accuracy 98 % (95 % interval 87–99.6 %, majority class 51 %)",
        "\n41      =RED()  green ",
        &shown,
    ] {
        assert!(table.contains(part), "{table}");
    }
}

#[test]
fn it_takes_series_and_a_model_to_start_from() {
    let desk = Desk::with_model();
    let series = audit(&desk, "unequal_lengths.ts --folds 2 --json").json();
    assert_eq!(series["examples"], 12);

    desk.write(
        "more.csv",
        desk.read("clean.csv").replace(",billing", ",accounts"),
    );
    let ran = desk.run("audit more.csv --from model --folds 2 --epochs 0 --json");
    let result = ran.noted(&["--from was trained on these rows"]).json();
    let confusion = json!({"label": "accounts", "predicted": "billing", "examples": 6});
    assert_eq!(result["confusions"], json!([confusion]));
}

#[test]
fn what_cannot_be_audited_is_refused_before_training() {
    let desk = Desk::new();
    desk.write("numbers.csv", "text,label\none,1.5\ntwo,2.5\n");
    desk.write("lone.csv", "text,label\na,x\nb,x\nc,x\nd,x\ne,y\n");
    for (arguments, part) in [
        ("", "<DATA>"),
        ("label_lists.csv", "several labels an example; pass --task"),
        ("numbers.csv --task regression", "needs one class"),
        ("clean.csv --folds 1", "--folds must be from 2"),
        ("clean.csv --folds 13", "number 12, too few for --folds 13"),
        ("lone.csv", "only one class is left"),
        ("clean.csv --format csv --json", "keep one"),
        ("clean.csv --out model", "--out"),
    ] {
        let ran = desk.run(&format!("audit {arguments}")).refused(&[part]);
        assert!(!ran.notes.contains("Fold 1"), "{ran:?}");
    }
}
