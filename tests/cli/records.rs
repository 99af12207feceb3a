//! How `predict` reads its records, and how its results are joined back.

use super::*;

/// With a model of the column "message", and the classes "account", "billing", "delivery" and "product".
fn desk() -> Desk {
    let desk = Desk::new();
    desk.train("tickets.csv --epochs 1 --out model");
    desk
}

/// The first column of CSV results.
#[track_caller]
fn first_column(ran: Ran) -> Vec<String> {
    let results = ran.succeeded().results;
    let rows = csv::Reader::from_reader(results.as_bytes()).into_records();
    rows.map(|row| row.unwrap()[0].to_owned()).collect()
}

#[test]
fn it_answers_for_the_right_texts_and_says_which() {
    let desk = desk();
    desk.write(
        "other.csv",
        "ref,Nachricht\nT-1,it is late\nT-2,it is wet\n",
    );
    desk.write("spaced.csv", "id, message\n1, it is late\n");
    desk.write("lines.csv", desk.read("new_lines_with_commas.txt"));
    let lines = [
        "Message, when will my parcel arrive",
        "Hello, refund me",
        "Hi, my password is lost",
    ];
    for (file, said, texts) in [
        (
            "new_header_like_a_class.csv",
            "CSV, text in \"message\"",
            &["I was billed twice", "Where is my package?"][..],
        ),
        ("new_lines_with_commas.txt", "one text a line", &lines),
        ("lines.csv", "one column", &lines),
        (
            "other.csv",
            "line 1 was taken as the header",
            &["it is late", "it is wet"],
        ),
        ("spaced.csv", "text in \"message\"", &["it is late"]),
        (
            "spaced.csv --input-format lines",
            "one text a line",
            &["id, message", "1, it is late"],
        ),
    ] {
        let ran = desk
            .run(&format!("predict model {file} --format csv"))
            .noted(&[said]);
        assert_eq!(first_column(ran), texts, "{file}");
    }
}

#[test]
fn a_doubt_is_refused() {
    let desk = desk();
    desk.run("predict model new_other_columns.csv").refused(&[
        "\"ticket\"",
        "\"comment\"",
        "--text-column",
    ]);
    desk.write("two.csv", "Anna,Refund\nBob,it is late\nCarl,it is wet\n");
    desk.run("predict model two.csv")
        .refused(&["may be a header"]);
    desk.write("one.csv", "Nachricht\nit is late\nit is wet\n");
    desk.run("predict model one.csv")
        .refused(&["may be a header", "--text-column"]);
    for (column, results) in [("Nachricht", 2), ("1", 3)] {
        let ran = desk.run(&format!(
            "predict model one.csv --text-column {column} --json"
        ));
        assert_eq!(ran.json_lines().len(), results);
    }
}

#[test]
fn a_piped_table_needs_its_format() {
    let desk = desk();
    for (content, format) in [
        ("id,message,team\n1,\"late, again\",x\n", "csv"),
        ("id;message\n1;late, again\n", "csv"),
        ("message\n\"late, again\"\n", "csv"),
        ("message\tteam\nlate, again\tx\n", "tsv"),
        ("{\"id\":1,\"message\":\"late, again\"}\n", "jsonl"),
        ("[{\"message\":\"late, again\"}]", "jsonl"),
    ] {
        let refusal = desk
            .pipe(content, "predict model")
            .refused(&["--input-format", format]);
        assert_eq!(refusal.results, "");
        let ran = desk.pipe(
            content,
            &format!("predict model --input-format {format} --format csv"),
        );
        assert_eq!(first_column(ran), ["late, again"], "{content}");
    }
    for content in [
        "id,message\n\n,\n1,late\n",
        "sep=;\nExport\nid;message;team\n1;late;x\n",
    ] {
        let ran = desk.pipe(content, "predict model --input-format csv --format csv");
        assert_eq!(first_column(ran), ["late"], "{content}");
    }
    assert_eq!(
        desk.predict("model", &desk.read("new_lines_with_commas.txt"))
            .len(),
        3
    );
}

#[test]
fn an_unreadable_record_gets_its_result_too() {
    let desk = desk();
    let lines = fs::read(desk.path("new_bad_byte.txt")).unwrap();
    desk.write(
        "cut.jsonl",
        "{\"message\":\"a\"}\n{\"message\":\n{\"message\":\"b\"}\n",
    );
    desk.write("wide.csv", "message,id\na,1\nb,c,2\nd,3\n");
    for ran in [
        desk.pipe(&lines, "predict model --json")
            .noted(&["line 2", "--encoding"]),
        desk.run("predict model new_bad_byte.txt --json"),
        desk.run("predict model cut.jsonl --json"),
        desk.run("predict model wide.csv --json"),
    ] {
        let results = ran
            .noted(&["Unreadable records, whose results have no answer: 1"])
            .json_lines();
        let seen = results.iter().map(|it| {
            (
                number(&it["record"]),
                it["label"].is_string(),
                it["error"].is_string(),
            )
        });
        assert_eq!(
            Vec::from_iter(seen),
            [(1.0, true, false), (2.0, false, true), (3.0, true, false)]
        );
    }
    let csv = desk
        .pipe(&lines, "predict model --format csv")
        .succeeded()
        .results;
    assert_eq!(csv.lines().nth(2), Some("caf\u{fffd} order,,"));
    let ran = desk.pipe(&lines, "predict model --format csv --encoding windows-1252");
    assert_eq!(first_column(ran)[1], "café order");
}

#[test]
fn kept_columns_come_back_in_every_format() {
    let desk = desk();
    let run = |options: &str| desk.run(&format!("predict model {options}")).succeeded();
    let ids = ["1", "3", "4", "5"];
    let results = run("new_with_ids.csv --keep id --json").json_lines();
    assert_eq!(
        Vec::from_iter(results.iter().map(|it| it["id"].clone())),
        ids
    );
    assert_eq!(
        first_column(run("new_with_ids.csv --keep id --format csv")),
        ids
    );
    let table = run("new_with_ids.csv --keep id").results;
    assert_eq!(
        Vec::from_iter(table.lines().skip(1).map(|it| &it[..1])),
        ids
    );

    let all = run("clean.csv --keep all --format csv").results;
    assert!(
        all.starts_with("text,input_label,label,probability\nMy parcel never arrived,delivery,"),
        "{all}"
    );
    desk.write(
        "a.jsonl",
        "{\"id\":9007199254740993,\"record\":[1],\"message\":\"hi\"}",
    );
    let results = run("a.jsonl a.jsonl --keep id --keep record --json").json_lines();
    let joined = ["record", "id", "input_record"].map(|it| results[1][it].clone());
    assert_eq!(joined, [json!(2), json!(9007199254740993_u64), json!([1])]);
    desk.run("predict model clean.csv --keep id")
        .refused(&["no column \"id\"", "--keep"]);
    desk.run("predict model new_bad_byte.txt --keep id")
        .refused(&["no column for --keep"]);
}

#[test]
fn a_folders_records_are_its_files() {
    let desk = desk();
    desk.write("new/b.txt", "refund");
    desk.write("new/a/1.txt", "parcel");
    let results = desk.run("predict model new --json").json_lines();
    assert_eq!(
        [&results[0]["record"], &results[1]["record"]],
        ["a/1.txt", "b.txt"]
    );
    assert_eq!(
        first_column(desk.run("predict model new --keep file --format csv")),
        ["a/1.txt", "b.txt"]
    );
    desk.write("new/more.csv", "text\na\nb\n");
    desk.run("predict model new")
        .refused(&["more.csv", "many records"]);
}

#[test]
fn a_lone_text_is_the_body_and_not_the_subject() {
    let desk = Desk::new();
    desk.write(
        "a.csv",
        "subject,body,label\nlate box,it never came,x\nbig fee,it is too much,y\n",
    );
    desk.train("a.csv --out model");
    desk.write("b.csv", "subject,body\n,it never came\n");
    desk.write("c.csv", "body,subject\nit never came,big fee\n");
    let expected = desk.run("predict model b.csv --json").json();
    for ran in [
        desk.run_on("it never came", "predict model --json"),
        desk.pipe("it never came", "predict model --json"),
        desk.run("predict model c.csv --text-column body --json"),
    ] {
        assert_same_prediction(&ran.json(), &expected);
    }
}

#[test]
fn a_model_of_steps_knows_its_columns_by_name() {
    let desk = Desk::new();
    desk.write(
        "a.csv",
        "run,x,y,label\na,1.5,9,up\na,2.5,8,up\nb,7.5,1,down\nb,6.5,3,down\n",
    );
    desk.train("a.csv --series-column run --out model");
    desk.write("b.csv", "y,run,x\n9,c,1.5\n8,c,2.5\n");
    let first = &desk.run("predict model a.csv --json").json_lines()[0];
    let later = desk.run("predict model b.csv --keep run --json").json();
    assert_same_prediction(&later, first);
    assert_eq!(later["run"], "c");
}

#[test]
fn a_model_of_rows_knows_which_columns_are_steps() {
    let desk = Desk::new();
    desk.write(
        "named.csv",
        "subject,a,b,c,label\n7,0.5,4,9,x\n5,8.5,3,1,y\n",
    );
    desk.write("reversed.csv", "c,b,a,subject\n9,4,0.5,7\n");
    desk.write("counts.csv", "0,1,4,9.5\n1,0,3,1.5\n0,1,5,7.5\n1,0,2,2.5\n");
    desk.write("unlabelled.csv", "1,4,9.5\n");
    for (training, later) in [
        ("named.csv --group-column subject", "reversed.csv"),
        ("counts.csv", "unlabelled.csv"),
    ] {
        desk.train(&format!("{training} --epochs 3 --out model --overwrite"));
        let own = training.split(' ').next().unwrap();
        let first = &desk
            .run(&format!("predict model {own} --json"))
            .json_lines()[0];
        assert_same_prediction(
            &desk.run(&format!("predict model {later} --json")).json(),
            first,
        );
    }
}
