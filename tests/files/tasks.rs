//! Which task a file's labels are for, and which texts belong together.

use wgpu_attn::files::{DataFile, Hints};
use wgpu_attn::model::Task;

use super::*;

/// The task of a column with these cells, or the refusal.
fn task_of(cells: impl IntoIterator<Item: AsRef<str>>) -> String {
    let rows = cells
        .into_iter()
        .map(|it| format!("some text\t{}\n", it.as_ref()));
    let file = DataFile::from_bytes("a.tsv", format!("text\tlabel\n{}", String::from_iter(rows)));
    let task = Task::of(&file.labelled(&ReadOptions::default()).unwrap());
    task.map_or_else(|refusal| refusal.to_string(), |it| it.name().into())
}

#[test]
fn lists_are_told_from_the_names_of_classes() {
    for (cells, expected) in [
        ("a / b / a,b / c / b,c", "multi"),
        ("a / b / a; b", "multi"),
        ("a / b / a|c / b|c", "multi"),
        ("4 / 27 / 4,27 / 1 / 1,4,27", "multi"),
        ("['a', 'b'] / ['a'] / []", "multi"),
        ("a / ['a' 'b']", "multi"),
        ("[1, 2] / [2]", "multi"),
        ("{a,b} / {b}", "multi"),
        ("[0, 1, 0, 1] / [1, 0, 0, 0]", "multi"),
        ("[0. 1.] / [1. 0.]", "single"),
        ("['Food, drink'] / ['Food'] / ['drink']", "single"),
        ("[0.84] / [0.1] / [2.5]", "regression"),
        ("[0.2, 0.8] / [0.6, 0.4]", "list of decimals"),
        ("[0, 10] / [10, 20]", "single"),
        ("Food, drink;Other / Other / Food, drink", "multi"),
        (
            "Yes / No / Yes, partly / No, partly",
            "or the name of one class",
        ),
        ("01 / 02 / 01,02", "may be several labels or a decimal"),
        ("[spam] / [ham]", "single"),
        ("(0, 10] / (10, 20]", "single"),
        ("Food, drink / Travel / Arts, crafts", "single"),
        (
            "Credit / Credit, repair, or other reports / Loans",
            "single",
        ),
        ("Austin, TX / Dallas, TX / Reno, NV", "single"),
        ("a|b / c|d", "single"),
        ("a / b / a;c", "several labels or the name of one class"),
        (
            "red,small / red,large / blue,small / blue,large",
            "`task` single",
        ),
        (
            "4 / 27 / 4,27",
            "\"4,27\" may be several labels or a decimal",
        ),
    ] {
        let found = task_of(cells.split(" / "));
        assert!(
            found == expected || expected.contains(' ') && found.contains(expected),
            "{cells}: {found}"
        );
    }
}

#[test]
fn measurements_are_told_from_numbered_classes() {
    let doubt = "may be classes or measurements";
    for (rows, label, expected) in [
        (
            200,
            &(|row: usize| format!("{:.2}", (row * 37 % 166) as f64 / 33.0))
                as &dyn Fn(usize) -> String,
            "regression",
        ),
        (
            4000,
            &|row| format!("{:.1}", 1.0 + (row % 41) as f64 / 10.0),
            "regression",
        ),
        (
            200,
            &|row| format!("{},{:02}", row % 7, row % 100),
            "regression",
        ),
        (200, &|row| format!("{}", 90_000 + 137 * row), "regression"),
        (
            200,
            &|row| {
                if row % 9 == 0 {
                    "NA".into()
                } else {
                    format!("-{row}e-3")
                }
            },
            "regression",
        ),
        (200, &|row| format!("{}", 1 + row % 5), "single"),
        (200, &|row| format!("{}.0", row % 3), "single"),
        (100, &|row| format!("{}", row % 77), "single"),
        (2000, &|row| format!("{}", 4000 + 10 * (row % 50)), "single"),
        (200, &|row| format!("{}", (row % 10) as f64 / 2.0), doubt),
        (200, &|row| format!("{}", 18 + row % 60), doubt),
        (5000, &|row| format!("{}", 18 + row % 60), doubt),
        (5000, &|row| format!("{}", (row % 60) as i32 - 30), doubt),
        (2000, &|row| format!("{}.1", 250 + 11 * (row % 50)), doubt),
        (200, &|row| format!("${}.50", row % 90), "without units"),
        (200, &|row| format!("tag{row}"), "nearly none repeats"),
    ] {
        let found = task_of((0..rows).map(label));
        assert!(
            found == expected || expected.contains(' ') && found.contains(expected),
            "{}: {found}",
            label(1)
        );
    }
}

#[test]
fn a_format_may_declare_its_task() {
    for (name, content, expected) in [
        (
            "a.jsonl",
            "{\"text\":\"a\",\"label\":[1,2]}\n{\"text\":\"b\",\"label\":[1]}",
            "multi",
        ),
        (
            "a.jsonl",
            "{\"text\":\"a\",\"label\":[2]}\n{\"text\":\"b\",\"label\":[1]}",
            "single",
        ),
        (
            "a.jsonl",
            "{\"words\":\"a b\",\"kinds\":[\"x\",\"y\"]}\n{\"words\":\"b c\",\"kinds\":[]}",
            "multi",
        ),
        (
            "a.txt",
            "__label__a __label__b one\n__label__a two",
            "multi",
        ),
        (
            "a.txt",
            "__label__0.5 one\n__label__1.5 two\n__label__2.5 three",
            "single",
        ),
        ("a.ts", "@targetLabel true\n@data\n1:0\n2:1\n", "regression"),
    ] {
        let file = read_content(name, content).unwrap();
        assert_eq!(Task::of(&file).unwrap().name(), expected, "{content}");
    }
}

#[test]
fn columns_of_0_and_1_are_a_list() {
    let label_columns = vec!["rude".into(), "spam".into()];
    let options = ReadOptions {
        label_columns,
        ..Default::default()
    };
    let read = |rows: &str| {
        DataFile::from_bytes("a.csv", format!("text,spam,rude\n{rows}")).labelled(&options)
    };
    let file = read("a,1,1\nb,0,0\nc,TRUE,\nd,,\n").unwrap();
    assert_eq!(file.labels, [r#"["rude","spam"]"#, "[]", r#"["spam"]"#]);
    assert_eq!(file.notes, ["1 record has no label (left out): line 5"]);
    assert_eq!(read("a,x,x\nb,,\n").unwrap().labels[1], "[]");
    assert_refused(
        read("a,1,1\nb,-1,0\n"),
        &["line 3", "\"spam\" holds \"-1\""],
    );
}

const ROWS: &str =
    "late box,it never came,x\nbig fee,why so much,y\n,no subject here,x\nno body,,y\n";

#[test]
fn the_usual_companions_are_read_together() {
    for (header, expected) in [
        ("Subject,Body,label", &["Subject", "Body"][..]),
        ("review,title,queue", &["title", "review"]),
        ("text,text_pair,label", &["text", "text_pair"]),
        ("sentence_B,sentence_A,label", &["sentence_A", "sentence_B"]),
        ("premise,hypothesis,gold", &["premise", "hypothesis"]),
        ("author,text,label", &["text"]),
    ] {
        let file = read_content("a.csv", format!("{header}\n{ROWS}")).unwrap();
        assert_eq!(file.layout.text_columns(), expected);
        // A row needs only one of its texts.
        assert_eq!(file.labels.len(), 2 + expected.len());
    }
    let file = read_content("a.csv", "text,subject\na b,maths\nc d,art\n").unwrap();
    assert_eq!(file.labels, ["maths", "art"]);
}

#[test]
fn a_later_file_gives_the_texts_that_the_model_takes() {
    let first_record = |columns: &[&str], content: &str| {
        let text_columns = Vec::from_iter(columns.iter().map(|it| it.to_string()));
        let hints = Hints {
            texts: Some(columns.len()),
            text_columns,
            ..Default::default()
        };
        let options = ReadOptions {
            hints,
            ..Default::default()
        };
        let chunk = DataFile::from_bytes("a.csv", content)
            .inputs(&options)?
            .next()
            .unwrap();
        chunk.map(|it| it.texts_of(0).join(" + "))
    };
    for (columns, content, expected) in [
        (&["body"][..], "subject,body\na b,c d\n", "c d"),
        (&["one", "two"], "two,one\na b,c d\n", "c d + a b"),
        (
            &["one", "two"],
            "premise,hypothesis\na b,c d\n",
            "a b + c d",
        ),
        (&["subject", "body"], "id,body\n7,c d\n", " + c d"),
        (&["subject", "body"], "text\nc d\n", " + c d"),
        (&["subject", "body"], "subject,text\na b,c d\n", "a b + c d"),
        (&["3", "2"], "1,a b,c d\n", "c d + a b"),
    ] {
        assert_eq!(first_record(columns, content).unwrap(), expected);
    }
    let refusal = first_record(&["text", "reply"], "text,answer\na b,c d\n").unwrap_err();
    assert!(refusal.to_string().contains("takes 2 texts"), "{refusal}");
}

#[test]
fn the_samples_have_their_task_and_their_texts() {
    for (name, task, texts) in [
        ("label_lists.csv", "multi", 1),
        ("fasttext_two_labels.txt", "multi", 1),
        ("pairs.csv", "single", 2),
    ] {
        let file = read(&sample(name)).unwrap();
        assert_eq!(
            (Task::of(&file).unwrap().name(), file.inputs.most_texts()),
            (task, texts),
            "{name}"
        );
    }
}

#[test]
fn a_score_is_not_passed_over_for_a_column_that_repeats() {
    let rows = String::from_iter((0..20).map(|it| format!("text {it},{it}.5,genre{}\n", it % 2)));
    assert_refused(
        read_content("a.csv", format!("text,score,genre\n{rows}")),
        &["`label_columns`"],
    );
}
