//! The HTML report.

use super::*;

#[test]
fn it_has_every_part_and_says_that_it_quotes() {
    let desk = Desk::new();
    desk.train("tickets.csv --epochs 2 --out model")
        .noted(&["report.html", "quotes"]);
    let page = desk.read("model/report.html");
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
    let rows = "<blink> & more,<marquee>\n<blink> & more,</svg>'\n".repeat(10);
    desk.write("markup.csv", format!("text,label\n{rows}"));
    desk.train("markup.csv --epochs 1 --out model");
    let page = desk.read("model/report.html");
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
        let page = desk.read("model/report.html");
        assert!(
            page.ends_with("</html>") && !page.contains("quotes texts"),
            "{run}"
        );
    }
}
