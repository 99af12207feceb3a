//! The HTML report.

use super::*;

/// The markup after each `start`, up to `end`.
fn parts<'a>(page: &'a str, start: &str, end: &str) -> Vec<&'a str> {
    let rests = page.split(start).skip(1);
    rests.map(|it| it.split(end).next().unwrap()).collect()
}

fn without_tags(markup: &str) -> String {
    let text = String::from_iter(
        markup
            .split('<')
            .map(|it| it.split_once('>').map_or(it, |it| it.1)),
    );
    text.replace('\u{a0}', " ").trim().into()
}

/// What a reader sees after each `start`, up to `end`.
fn texts(page: &str, start: &str, end: &str) -> Vec<String> {
    parts(page, start, end)
        .into_iter()
        .map(without_tags)
        .collect()
}

#[test]
fn it_has_every_part_and_says_that_it_quotes() {
    let desk = Desk::new();
    desk.train("tickets.csv --epochs 2 --validation 0.3 --out support")
        .noted(&["support.report.html", "quotes some of your texts"]);
    let page = desk.read("support.report.html");
    for part in [
        "<h1><bdi>tickets.csv</bdi>",
        "Saved in<dd><bdi>support</bdi>",
        "An encoder: 1 layer of 2 heads, 16 wide, with a linear path",
        "quotes examples",
        "Worst confusions",
        "Loss by epoch",
        "Accuracy, % by epoch",
        "Confusion matrix",
        "Answering only when sure",
    ] {
        assert!(page.contains(part), "{part}");
    }
    for outside in ["http:", "https:", "src=", "href=", "<script", "NaN"] {
        assert!(!page.contains(outside), "{outside}");
    }
    assert!(page.len() < 50_000);
}

#[test]
fn a_mistake_has_its_record_and_its_texts_as_the_file_has_them() {
    let desk = Desk::new();
    desk.copy("tests/fixtures/pretrained/bert", "base");
    let texts_of = |record: usize| {
        [
            format!("Parcel  №{record}, LATE!"),
            format!("Réf. {record}"),
        ]
    };
    // The first record is left out, and still counts. The labels cannot be learned.
    let label = |record: usize| {
        if record == 1 {
            ""
        } else {
            ["a", "b", "c"][record * record / 7 % 3]
        }
    };
    let row = |record| format!("{}\t{}\n", texts_of(record).join("\t"), label(record));
    desk.write(
        "pairs.tsv",
        format!("one\ttwo\tlabel\n{}", String::from_iter((1..40).map(row))),
    );
    for options in [
        "--dim 16 --validation 0.4",
        "--from base --validation 0 --test pairs.tsv",
    ] {
        desk.run(&format!("train pairs.tsv --text-column one --text-column two --epochs 1 --out model --overwrite {options}"))
            .succeeded();
        let page = desk.read("model.report.html");
        let mistakes = parts(&page, "<article", "</article>");
        assert!(mistakes.len() > 3 && page.contains("<span style=\"--s:"));
        for mistake in mistakes {
            let record = texts(mistake, "Record ", "</h3>")[0].parse().unwrap();
            assert_eq!(
                texts(mistake, "dir=\"auto\">", "</blockquote>"),
                texts_of(record)
            );
            assert_eq!(texts(mistake, "<h4>", "</h4>"), ["one", "two"]);
            assert_eq!(texts(mistake, "Labelled<dd>", "<dt>"), [label(record)]);
        }
    }
}

#[test]
fn a_series_is_drawn_with_its_own_values() {
    let desk = Desk::new();
    let row = |record: usize| format!("0,{record},0,-{record}:{}\n", record * record / 7 % 2);
    let rows = String::from_iter((1..30).map(row));
    desk.write("steps.ts", format!("@classLabel true 0 1\n@data\n{rows}"));
    desk.train("steps.ts --epochs 0 --validation 0.4 --out model")
        .noted(&["quotes some of your series"]);
    let page = desk.read("model.report.html");
    let mistakes = parts(&page, "<article", "</article>");
    assert!(!mistakes.is_empty());
    for mistake in mistakes {
        let record = &texts(mistake, "Record ", "</h3>")[0];
        assert!(mistake.contains(&format!("4 steps, between -{record} and {record}<")));
        assert!(mistake.contains("\"125,50 375,8 625,50 875,92 ") && mistake.contains("<rect"));
    }
}

#[test]
fn of_many_classes_it_has_the_confusions_of_eval_and_drops_none() {
    let desk = Desk::new();
    let rows = (0..150).map(|class| format!("w{class} x,c{class}\nw{class} y,c{class}\n"));
    desk.write(
        "all.csv",
        format!("text,label\n{}", String::from_iter(rows)),
    );
    // The classes that are given in error have no rows of their own.
    let rows = (0..14).map(|it| format!("w{} x,c{it}\n", 149 - it).repeat(1 + it / 2));
    desk.write(
        "test.csv",
        format!("text,label\n{}", String::from_iter(rows)),
    );
    desk.train("all.csv --epochs 1 --validation 0 --test test.csv --out model");
    let page = desk.read("model.report.html");
    let scored = desk.run("eval model test.csv --json").json();

    let listed = texts(
        parts(&page, "card confusions", "</ol>")[0],
        "<li>",
        "<small>of",
    );
    let rows = parts(&page, "<th scope=\"row\">", "\n");
    let names = Vec::from_iter(rows.iter().map(|it| parts(it, "<bdi>", "<")[0]));
    let confusions = scored["confusions"].as_array().unwrap();
    assert_eq!([listed.len(), confusions.len()], [10, 10]);
    for (line, it) in listed.iter().zip(confusions) {
        let (pair, count) = (
            ["label", "predicted"].map(|key| it[key].as_str().unwrap()),
            it["examples"].to_string(),
        );
        assert!(
            line.split_whitespace()
                .eq([pair[0], "taken", "for", pair[1], &count]),
            "{line}"
        );
        let [row, column] = pair.map(|name| names.iter().position(|it| *it == name).unwrap());
        assert_eq!(without_tags(parts(rows[row], "<td", "\n")[column]), count);
    }
    let classes = parts(&page, "<h2>Classes", "</section>")[0];
    assert!((0..150).all(|class| classes.contains(&format!(">c{class}<"))));
    assert!(classes.contains("for lack of test rows: 136"));
}

#[test]
fn the_training_rows_are_scored_as_eval_would_and_many_by_a_sample() {
    let desk = Desk::new();
    desk.train("clean.csv --epochs 2 --validation 0 --test tickets.csv --out model");
    let card = &texts(&desk.read("model.report.html"), "score seen\">", "</div>")[0];
    let loss = number(&desk.run("eval model clean.csv --json").json()["loss"]);
    assert!(
        card.starts_with("Training 12 rows") && card.contains(&format!("Loss{loss:.4}")),
        "{card}"
    );

    // The training rows' median is 2.
    let rows =
        String::from_iter((0..300).map(|it| format!("text {it},{}\n", [1.0, 2.0, 9.5][it % 3])));
    desk.write("many.csv", format!("text,label\n{rows}"));
    desk.write("few.csv", "text,label\ntext a,2.5\ntext b,0.5\n");
    desk.train("many.csv --task regression --epochs 0 --validation 0 --test few.csv --out many");
    let page = desk.read("many.report.html");
    assert!(page.contains("200 of 300 rows") && page.contains("median would be off by 1.0000."));
    // Untrained, it answers about the mean, which is further off.
    assert!(page.contains("does not show that the model has learned"));
}

#[test]
fn it_claims_only_the_handicaps_that_training_had() {
    let desk = Desk::new();
    for (options, expected) in [
        ("", &["dropout and label smoothing"][..]),
        ("--label-smoothing 0", &["dropout"]),
        ("--dropout 0 --class-weights balanced", &["class weights"]),
        ("--dropout 0 --label-smoothing 0", &[]),
    ] {
        desk.train(&format!(
            "clean.csv --epochs 1 --out model --overwrite {options}"
        ));
        let page = desk.read("model.report.html");
        assert_eq!(texts(&page, "batches are measured with ", "."), expected);
    }
}

#[test]
fn texts_labels_and_names_stay_text() {
    let desk = Desk::new();
    let pair =
        |row| format!("<blink> & {row},<marquee>\u{202e}\n<blink> & {row},\"</svg>'\"\"\"\n");
    let rows = String::from_iter((0..10).map(pair));
    desk.write("a&b.csv", format!("<tt>,label\n{rows}"));
    desk.train("a&b.csv --epochs 1 --out model");
    let page = desk.read("model.report.html");
    let seen = without_tags(&page);
    for escaped in [
        "&lt;marquee&gt;",
        "&lt;blink&gt; &amp;",
        "&lt;tt&gt;",
        "a&amp;b",
    ] {
        assert!(seen.contains(escaped), "{escaped}");
    }
    for raw in [
        "<marquee", "<blink", "</svg>'", ";'", "<tt", "a&b", "\u{202e}",
    ] {
        assert!(!page.contains(raw), "{raw}");
    }
}

#[test]
fn a_run_without_rows_to_quote_gets_one_too() {
    let desk = Desk::new();
    for run in ["--epochs 1", "clean.csv --epochs 0 --validation 0"] {
        desk.train(&format!("{run} --out model --overwrite"));
        let page = desk.read("model.report.html");
        assert!(
            page.ends_with("</html>") && !page.contains("quotes"),
            "{run}"
        );
    }
}

#[test]
fn it_is_beside_the_folder_however_that_is_spelled() {
    let desk = Desk::new();
    desk.write("runs/v1.2/inner/notes.txt", "");
    for (within, out) in [
        (".", "runs/v1.2"),
        (".", "runs/v1.2/"),
        (".", "runs/v1.2/."),
        ("runs/v1.2", "."),
        ("runs/v1.2/inner", ".."),
    ] {
        let mut command = desk.command(&format!("train --epochs 0 --json --overwrite --out {out}"));
        let ran = Ran::from(command.current_dir(desk.path(within)).output().unwrap());
        assert_eq!(
            desk.files_in("runs"),
            ["v1.2", "v1.2.report.html"],
            "{ran:?}"
        );
        assert_eq!(
            desk.files_in("runs/v1.2"),
            ["config.json", "inner", "model.safetensors"]
        );
        fs::remove_file(
            desk.path(within)
                .join(ran.json()["report"].as_str().unwrap()),
        )
        .unwrap();
    }
}

#[test]
fn overwrite_takes_our_old_report_out_of_the_folder_and_no_other() {
    let (desk, run) = (Desk::new(), "clean.csv --epochs 1 --out model --overwrite");
    for _ in 0..2 {
        desk.train(&format!("{run} --report model/report.html"));
        assert!(
            desk.path("model/report.html").exists() && !desk.path("model.report.html").exists()
        );
    }
    desk.train(run);
    assert!(!desk.path("model/report.html").exists());

    desk.write("model/report.html", "mine");
    desk.train(run);
    assert_eq!(desk.read("model/report.html"), "mine");
}

#[test]
fn it_takes_the_place_of_no_other_file() {
    let desk = Desk::new();
    desk.write("model.report.html", "mine");
    desk.run("train clean.csv --out model")
        .refused(&["model.report.html", "--report"]);
    desk.run("train clean.csv --out model --report model/config.json")
        .refused(&["a file of the model", "--report"]);
    assert!(desk.read("model.report.html") == "mine" && !desk.path("model").exists());
}

#[test]
fn a_run_does_without_one_if_the_usual_place_cannot_be_written() {
    // Even the superuser cannot make a name of more than 255 characters.
    let (desk, out) = (Desk::new(), "m".repeat(250));
    let ran = desk.train(&format!("clean.csv --epochs 1 --out {out}"));
    assert!(ran.notes.starts_with("There will be no report"), "{ran:?}");
    assert_eq!(ran.noted(&["--report"]).json()["report"], Value::Null);
    assert_eq!(desk.predict(&out, "parcel").len(), 1);
}

#[test]
fn only_a_few_texts_from_scratch_get_the_advice_to_start_from_an_encoder() {
    let desk = Desk::new();
    let rows = String::from_iter((0..2000).map(|it| format!("text {it},{}\n", it % 2)));
    desk.write("many.csv", format!("text,label\n{rows}"));
    for (run, is_advised) in [
        ("clean.csv --dim 16 --out model", true),
        ("clean.csv --from model", false),
        ("many.csv --dim 16 --validation 0", false),
        ("unequal_lengths.ts --dim 16", false),
    ] {
        let ran = desk.run(&format!("train {run} --epochs 1")).succeeded();
        assert_eq!(ran.notes.contains("add --from"), is_advised, "{run}");
    }
}
