//! `explain`. `scripts/predict_saved_models.py` computes the saved models' attention with PyTorch.

use super::*;

fn with_saved(model: &str) -> Desk {
    let desk = Desk::new();
    desk.copy(&format!("tests/models/{model}"), "model");
    desk
}

fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

/// The shape of each operation's result.
fn shapes(explained: &Value) -> Value {
    list(&explained["flow"])
        .iter()
        .map(|it| it["output"]["shape"].clone())
        .collect()
}

#[test]
fn saved_models_attend_as_in_pytorch() {
    for (model, data, heads) in [
        ("text", "clean.csv", 4),
        ("vectors", "unequal_lengths.ts", 2),
        ("pretrained", "clean.csv", 6),
    ] {
        let desk = with_saved(model);
        let explained = desk.run(&format!("explain model {data} --json")).json();
        let expected: Vec<Vec<Vec<Vec<f64>>>> =
            serde_json::from_str(&desk.read("model/attention.json")).unwrap();
        assert_eq!(list(&explained["attention"]).len(), heads);
        for it in list(&explained["attention"]) {
            let [layer, head] = ["layer", "head"].map(|name| number(&it[name]) as usize);
            // A pretrained model's last layer computes only the first query.
            let queries = if (model, layer) == ("pretrained", 1) {
                1
            } else {
                list(&explained["tokens"]).len()
            };
            let found: Vec<Vec<f64>> = serde_json::from_value(it["weights"].clone()).unwrap();
            assert_abs_diff_eq!(
                found.concat()[..],
                expected[layer][head][..queries].concat()[..],
                epsilon = 1e-5
            );
        }

        let last = desk
            .run(&format!("explain model {data} --example 12 --json"))
            .json();
        let predictions = desk.read("model/expected.jsonl");
        assert_same_prediction(
            &last,
            &serde_json::from_str(predictions.lines().last().unwrap()).unwrap(),
        );
    }
}

#[test]
fn the_flow_has_the_shapes_of_the_model_at_hand() {
    let desk = Desk::new();
    desk.train("--epochs 0 --classes 5 --size 40 --out model");
    let explained = desk.run("explain model --rows 7,39,0 --json").json();
    assert_eq!(explained["tokens"], json!(["7", "39", "0"]));
    let expected = json!([
        [3, 16],
        [1, 16], // the rows, and the first
        [1, 16],
        [3, 16],
        [3, 16], // query, keys, values
        [2, 1, 8],
        [2, 3, 8],
        [2, 3, 8], // in heads
        [2, 1, 3],
        [2, 1, 3],
        [2, 1, 3], // scores, softmax, dropout
        [2, 1, 8],
        [1, 16],
        [1, 16],
        [1, 5]
    ]);
    assert_eq!(shapes(&explained), expected);
    let text = desk.run("explain model --rows 7,39,0").succeeded().results;
    for part in [
        "table 40 × 16, not learned",
        "softmax(x9 / √8)",
        "[examples × 2, 1, longest]",
        "classifier: weight 5 × 16, bias 5",
        "the class \"4\"",
    ] {
        assert!(text.contains(part), "{part}: {text}");
    }
}

#[test]
fn without_a_model_it_trains_one_or_walks_through_a_text() {
    let desk = Desk::new();
    let explained = desk
        .run("explain --epochs 1 --json")
        .noted(&["no MODEL"])
        .json();
    assert_eq!(
        [
            list(&explained["tokens"]).len(),
            list(&explained["attention"]).len()
        ],
        [8, 4]
    );

    let explained = desk
        .run_on("Life is short, eat dessert first", "explain --json")
        .json();
    let shapes = shapes(&explained);
    assert_eq!(
        [&shapes[0], list(&shapes).last().unwrap()],
        [&json!([6, 16]), &json!([6, 28])]
    );
    assert!(list(&shapes).contains(&json!([1, 6, 6])) && explained["label"].is_null());
}

#[test]
fn without_an_input_it_gives_the_flow_and_folds_equal_layers() {
    let desk = Desk::new();
    desk.train("clean.csv --epochs 0 --layers 4 --out model");
    let text = desk
        .run("explain model")
        .noted(&["--text"])
        .succeeded()
        .results;
    assert!(
        text.contains("[tokens, 16]") && text.contains(": 3 more of x"),
        "{text}"
    );
    assert_eq!(text.matches("softmax").count(), 1);
    let explained = desk.run("explain model --json").json();
    let softmaxes = list(&explained["flow"])
        .iter()
        .filter(|it| it["kernel"] == "softmax");
    assert_eq!(softmaxes.count(), 4);
    assert!(shapes(&explained)[0].is_null() && list(&explained["attention"]).is_empty());
}

#[test]
fn a_long_input_is_drawn_by_its_most_attended_tokens() {
    let desk = Desk::new();
    desk.train("--epochs 0 --seq-len 100 --out model");
    let explained = desk.run("explain model --head 1 --json").json();
    let [head] = list(&explained["attention"]) else {
        panic!("{explained}")
    };
    let weights = Vec::from_iter(list(&head["weights"][0]).iter().map(number));
    let most = (0..100)
        .max_by(|a, b| weights[*a].total_cmp(&weights[*b]))
        .unwrap();

    let text = desk
        .run("explain model --head 1 --top 1")
        .succeeded()
        .results;
    assert!(
        text.contains("Layer 0, head 1") && text.contains(" 1 of 100"),
        "{text}"
    );
    let (token, gap) = (explained["tokens"][most].as_str(), Some("[…]"));
    let heading = [gap.filter(|_| most > 0), token, gap.filter(|_| most < 99)];
    let is_heading = |line: &str| line.split_whitespace().eq(heading.into_iter().flatten());
    assert!(text.lines().any(is_heading), "{text}");
    let narrow = desk
        .run_with("COLUMNS", "44", "explain model --top 100")
        .succeeded()
        .results;
    assert!(
        narrow.lines().all(|line| line.chars().count() <= 44),
        "{narrow}"
    );
}

#[test]
fn a_picture_of_many_heads_has_the_text_its_gaps_and_a_scale_at_a_sane_size() {
    let desk = Desk::new();
    desk.run("train clean.csv --epochs 0 --dim 12 --heads 12 --layers 6 --out model")
        .succeeded();
    let words = Vec::from_iter((0..39).map(|it| format!("W{it}")));
    let text = format!("Parcel {}", words.join(" "));
    let draw = |options: &str| {
        desk.run_on(&text, &format!("explain model --svg out.svg {options}"))
            .succeeded();
        desk.read("out.svg")
    };
    let svg = draw("");
    let height = svg.split("height=\"").nth(1).unwrap().split('"').next();
    assert!(height.unwrap().parse::<u32>().unwrap() < 4000 && svg.len() < 1_000_000);
    assert!(svg.contains(&text[..100]) && svg.contains("W38<") && svg.contains(">25 %<"));
    // Each layer names it in its overview, and over its own small map.
    assert_eq!(svg.matches(">head 11</text>").count(), 12);

    // Across and down, two words are neighbours only if they are in the text.
    let svg = draw("--layer 5 --head 11 --top 20");
    for side in ["rotate(-90)\">", "text-anchor=\"end\">"] {
        let labels = svg.split(side).skip(1);
        let labels = Vec::from_iter(labels.map(|it| it.split('<').next().unwrap()));
        assert_eq!(labels.iter().filter(|it| **it != "[…]").count(), 20);
        let whole = format!("^ {} $", text.to_lowercase());
        for run in format!("^ {} $", labels.join(" ")).split("[…]") {
            assert!(whole.contains(run), "{labels:?}");
        }
    }
}

#[test]
fn a_text_without_spaces_wraps_and_an_arabic_label_keeps_its_figure() {
    let desk = Desk::new();
    desk.write("odd.csv", "text,label\n退款,نعم\n退款 a,لا\n");
    desk.train("odd.csv --epochs 0 --validation 0 --out model");
    let ran = desk.run_on(&"退款".repeat(100), "explain model --svg out.svg");
    let svg = desk.read("out.svg");
    assert_eq!(svg.matches("class=\"input\"").count(), 3);
    for output in [ran.succeeded().results, svg] {
        assert!(output.contains("\u{200e}نعم\u{200e}") && output.contains("\u{200e}لا\u{200e}"));
    }
}

#[test]
fn texts_and_labels_stay_text() {
    let desk = Desk::new();
    let hostile = "\x1b[2J <b>&\"' \u{202e}x\u{ffff} 日本語 שלום";
    let record = |label| json!({"text": hostile, "label": label}).to_string() + "\n";
    desk.write("odd.jsonl", record("</text>\x1b[31m") + &record("]]>&"));
    desk.train("odd.jsonl --epochs 0 --validation 0 --out model");
    for line in [
        "explain model --head 0 --svg out.svg",
        "explain --svg out.svg",
    ] {
        let text = desk.run_on(hostile, line).succeeded().results;
        let svg = desk.read("out.svg");
        for output in [&text, &svg] {
            assert!(!output.contains(['\x1b', '\u{202e}', '\u{ffff}']));
            assert!(output.contains("\u{200e}שלום\u{200e}") && output.contains('日'));
        }
        assert!(svg.contains("&lt;") && !svg.contains("<b>") && !svg.contains("]]>"));
        assert_eq!(svg.matches("<text").count(), svg.matches("</text>").count());
    }
}

#[test]
fn wide_characters_keep_the_columns_in_line() {
    let text = Desk::new()
        .run_on("日本語 a", "explain")
        .succeeded()
        .results;
    let [.., heading, wide, narrow] = Vec::from_iter(text.lines())[..] else {
        panic!("{text}")
    };
    assert_eq!(heading, "       日本語      a");
    assert!(
        wide.starts_with("日本語  ") && narrow.starts_with("     a  "),
        "{text}"
    );
}

#[test]
fn colour_is_only_for_those_who_ask() {
    let desk = Desk::new();
    let forced = desk
        .run_with("CLICOLOR_FORCE", "1", "explain --text a")
        .succeeded();
    assert!(forced.results.contains("\x1b[48;5;"));
    assert!(
        desk.run("explain --text a")
            .succeeded()
            .results
            .ends_with("a  100█\n")
    );
}

#[test]
fn bad_input_names_the_option() {
    let desk = with_saved("text");
    desk.copy("tests/models/vectors", "vectors");
    desk.train("--epochs 0 --out rows");
    for (line, parts) in [
        ("model --text parcel --layer 2", ["--layer 2", "has 2"]),
        ("model --text parcel --head 2", ["--head 2", "from 0"]),
        ("model --text ж", ["--text", "no word"]),
        ("model --rows 1,2", ["--rows", "max-index"]),
        ("model --example 2", ["--example", "DATA"]),
        ("model clean.csv --example 13", ["clean.csv", "12 records"]),
        ("model --text parcel --svg no/a.svg", ["--svg", "a.svg"]),
        ("model --epochs 3", ["--epochs", "MODEL"]),
        ("vectors --text parcel", ["--text", "vector sequences"]),
        ("rows clean.csv", ["clean.csv", "max-index"]),
        ("rows --rows 3,256", ["--rows", "0 to 255"]),
        ("rows --example 10001", ["--example", "10000"]),
        (
            &format!("rows --rows {}1", "1,".repeat(1024)),
            ["1025 tokens", "1024"],
        ),
        ("--text ,", ["--text", "words"]),
    ] {
        desk.run(&format!("explain {line}")).refused(&parts);
    }
}

#[test]
fn only_a_record_that_is_cut_gets_a_note() {
    let desk = with_saved("text");
    let long = "my card ".repeat(2000);
    desk.write("new.csv", format!("text\nmy card\n{long}\n"));
    let explain = |example| desk.run(&format!("explain model new.csv --json --example {example}"));
    explain(2).noted(&["cut to their first"]);
    assert!(!explain(1).notes.contains("cut to their first"));
}
