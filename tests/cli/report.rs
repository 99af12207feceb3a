//! The HTML report.

use super::*;

#[test]
fn it_has_every_part_and_says_that_it_quotes() {
    let desk = Desk::new();
    desk.train("tickets.csv --epochs 2 --out model")
        .noted(&["model.report.html", "quotes"]);
    let page = desk.read("model.report.html");
    for part in [
        "quotes texts",
        "Loss by epoch",
        "Accuracy, % by epoch",
        "Confusion matrix",
        "class=\"mistake\"",
    ] {
        assert!(page.contains(part), "{part}");
    }
    for outside in ["http:", "https:", "src=", "href=", "<script", "NaN"] {
        assert!(!page.contains(outside), "{outside}");
    }

    let first_mistake = page.split("class=\"mistake\"").nth(1).unwrap();
    let shares = first_mistake.split("title=\"").skip(1);
    let shares = shares.map(|rest| rest.split(' ').next().unwrap().parse::<f64>().unwrap());
    assert_abs_diff_eq!(shares.sum::<f64>(), 100.0, epsilon = 0.1);
}

#[test]
fn texts_and_labels_stay_text() {
    let desk = Desk::new();
    let pair = |row| format!("<blink> & {row},<marquee>\n<blink> & {row},</svg>'\n");
    let rows = String::from_iter((0..10).map(pair));
    desk.write("markup.csv", format!("text,label\n{rows}"));
    desk.train("markup.csv --epochs 1 --out model");
    let page = desk.read("model.report.html");
    assert!(page.contains("&lt;marquee&gt;") && page.contains(">&lt;</span>"));
    assert!(!page.contains("<marquee") && !page.contains("<blink") && !page.contains("</svg>'"));
}

#[test]
fn every_kind_of_run_gets_one() {
    let desk = Desk::new();
    for run in [
        "--epochs 1",
        "clean.csv --epochs 0 --validation 0",
        "unequal_lengths.ts --epochs 1",
    ] {
        desk.train(&format!("{run} --out model --overwrite"));
        let page = desk.read("model.report.html");
        assert!(
            page.ends_with("</html>") && !page.contains("quotes texts"),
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
