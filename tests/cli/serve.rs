//! What `serve` answers. The saved models' `expected.jsonl` are PyTorch's.

use wgpu_attn::files::{DataFile, Inputs};
use wgpu_attn::model::Model;

use super::serve_client::*;
use super::*;

/// A file's examples, each as `inputs` takes it.
fn examples(desk: &Desk, data: &str) -> Vec<Value> {
    let options = wgpu_attn::files::ReadOptions {
        hints: Model::load(&desk.path("model")).unwrap().hints(),
        ..Default::default()
    };
    let mut all = Vec::new();
    for chunk in DataFile::at(desk.path(data)).records(&options).unwrap() {
        match chunk.unwrap().inputs {
            Inputs::Vectors(sequences) => {
                let mut steps = sequences.values.chunks(sequences.features);
                let sequence = |length: &usize| Value::from_iter(steps.by_ref().take(*length));
                all.extend(sequences.lengths.iter().map(sequence));
            }
            texts => all.extend((0..texts.len()).map(|it| json!(texts.texts_of(it)))),
        }
    }
    all
}

/// `expected` is a line of `predict --json`.
#[track_caller]
fn assert_same_answer(scores: &Value, expected: &Value) {
    let scores = scores.as_array().unwrap();
    assert!(scores.is_sorted_by_key(|it| -number(&it["score"])));
    let entry = |it: &Value| (it["label"].as_str().unwrap().into(), it["score"].clone());
    let given = scores.iter().filter(|it| it["given"] == true);
    let actual = json!({
        "label": expected.get("label").map(|_| &scores[0]["label"]),
        "labels": expected.get("labels").map(|_| Vec::from_iter(given.map(|it| &it["label"]))),
        "value": scores[0]["score"],
        "probabilities": serde_json::Map::from_iter(scores.iter().map(entry)),
    });
    assert_same_prediction(&actual, expected);
}

#[test]
fn every_task_and_kind_of_model_answers_alone_in_a_batch_and_side_by_side() {
    for (model, data) in [
        ("text", "clean.csv"),
        ("vectors", "unequal_lengths.ts"),
        ("pretrained", "clean.csv"),
        ("linear-path", "label_lists.csv"),
        ("series", "waves.ts"),
        ("pair-labels", "tagged.csv"),
        ("pair-number", "tagged.csv"),
        ("pretrained-labels", "tagged.csv"),
        ("pretrained-number", "tagged.csv"),
    ] {
        let desk = desk_with_saved(model);
        let (server, examples) = (Server::on(&desk, ""), examples(&desk, data));
        let (expected, batch) = (
            desk.read("model/expected.jsonl"),
            server.predict(json!(examples)),
        );
        assert_eq!(batch.as_array().unwrap().len(), 12);
        std::thread::scope(|scope| {
            for (index, line) in expected.lines().enumerate() {
                let (server, example) = (&server, examples[index].clone());
                let expected = serde_json::from_str(line).unwrap();
                assert_same_answer(&batch[index], &expected);
                scope.spawn(move || assert_same_answer(&server.predict(example), &expected));
            }
        });
    }
}

#[test]
fn a_lone_text_is_read_as_predict_reads_it() {
    for model in ["pair-labels", "pretrained-mean"] {
        let desk = desk_with_saved(model);
        let server = Server::on(&desk, "");
        let texts = [" My parcel\0never arrived ", "", "😭"];
        let expected = desk.predict("model", &(texts.join("\n") + "\n"));
        let beside_a_pair = server.predict(json!([["a", "b"], [texts[0]]]));
        assert_same_answer(&beside_a_pair[1], &expected[0]);
        for (text, expected) in texts.iter().zip(&expected) {
            assert_same_answer(&server.predict(json!(text)), expected);
        }
    }
}

#[test]
fn raw_scores_are_the_logits_of_the_probabilities() {
    let desk = desk_with_saved("pair-labels");
    let body = json!({"inputs": ["arrived", "My parcel never arrived"], "raw_scores": true});
    let raw = Server::on(&desk, "").post(body).json();
    for (rank, probability) in [0.9999151968957594_f64, 0.2873417719902018]
        .into_iter()
        .enumerate()
    {
        let logit = (probability / (1.0 - probability)).ln();
        assert_abs_diff_eq!(number(&raw[rank]["score"]), logit, epsilon = 1e-5);
    }
}

#[test]
fn the_inference_client_gets_a_batch_of_one_and_its_parameters() {
    let desk = desk_with_saved("pretrained");
    let server = Server::on(&desk, "");
    let scores = |parameters: Value| {
        let body = json!({"inputs": "My parcel never arrived", "parameters": parameters});
        let batch = server.request("POST /", USUAL_HEADERS, &body.to_string());
        let entries = batch.json()[0].as_array().unwrap().clone();
        Vec::from_iter(entries.iter().map(|it| number(&it["score"])))
    };
    let applying = |function: &str| scores(json!({"function_to_apply": function}));
    let expected = [0.8509184122085571, 0.14908157289028168];
    let sigmoids = LOGITS_OF_TRANSFORMERS.map(|it| 1.0 / (1.0 + (-it).exp()));
    for (actual, expected) in [
        (scores(json!({})), &expected[..]),
        (scores(json!({"top_k": 1})), &expected[..1]),
        (applying("softmax"), &expected),
        (applying("none"), &LOGITS_OF_TRANSFORMERS),
        (applying("sigmoid"), &sigmoids),
    ] {
        assert_abs_diff_eq!(actual[..], expected, epsilon = 1e-5);
    }
}

/// What it gives for "My parcel never arrived" with `tests/models/pretrained`, the larger first.
const LOGITS_OF_TRANSFORMERS: [f64; 2] = [0.8583424, -0.8834802];

#[test]
fn what_is_too_long_loses_the_part_that_is_asked_for() {
    let text =
        |of_one: usize, of_other: usize| json!("the ".repeat(of_one) + &"? ".repeat(of_other));
    let steps =
        |range: std::ops::Range<i32>| Value::from_iter(range.map(|it| json!([it * it, 0.02])));
    for (model, long, start, end) in [
        ("pretrained", text(20, 20), text(20, 2), text(2, 20)),
        ("text", text(5, 5), text(5, 1), text(1, 5)),
        ("vectors", steps(-4..5), steps(-4..2), steps(-1..5)),
    ] {
        let desk = desk_with_saved(model);
        if model != "pretrained" {
            let mut config = desk.config("model");
            config["features"]["max_len"] = json!(6);
            desk.write("model/config.json", config.to_string());
        }
        let server = Server::on(&desk, "");
        let whole = |inputs| server.post(json!({"inputs": inputs, "truncate": false}));
        let cut = |side| {
            server.post(json!({"inputs": long, "truncate": true, "truncation_direction": side}))
        };
        let (start, end) = (whole(&start).json(), whole(&end).json());
        assert_ne!(start, end);
        assert_eq!(server.predict(long.clone()), start);
        assert_eq!([cut("Right").json(), cut("left").json()], [start, end]);
        whole(&long).refused(413, "an input may have at most");
    }
}

#[test]
fn health_and_info() {
    let desk = desk_with_saved("pretrained");
    let server = Server::on(&desk, "--max-connections 7");
    assert_eq!(server.get("/health").status, 200);
    let info = server.get("/info").json();
    let labels = json!({"id2label": {"0": "billing", "1": "delivery"}, "label2id": {"billing": 0, "delivery": 1}});
    for (key, value) in [
        ("model_id", json!("model")),
        ("model_dtype", json!("float32")),
        ("model_type", json!({"classifier": labels})),
        ("max_concurrent_requests", json!(7)),
        ("max_input_length", json!(24)),
        ("max_client_batch_size", json!(256)),
        ("max_batch_tokens", json!(8192)),
        ("auto_truncate", json!(true)),
        ("version", json!(env!("CARGO_PKG_VERSION"))),
    ] {
        assert_eq!(info[key], value);
    }
    assert!(info["tokenization_workers"].is_u64());
    server.get("/embed").refused(404, "/predict");
    assert!(
        server
            .get("/predict")
            .refused(405, "POST")
            .head
            .contains("allow: POST")
    );
}

#[test]
fn a_bad_request_is_told_what_is_wrong() {
    let nested = format!(r#"{{"inputs": {}}}"#, "[".repeat(100_000));
    let of_texts = [
        ("", 400, "broken JSON"),
        (r#"{"inputs": "a"#, 400, "broken JSON"),
        (&nested, 400, "recursion"),
        ("3", 422, "an object with `inputs`"),
        (r#"{"text": "a"}"#, 422, "`inputs`"),
        (r#"{"inputs": null}"#, 422, "a text"),
        (r#"{"inputs": 3}"#, 422, "one text"),
        (r#"{"inputs": []}"#, 422, "one text"),
        (r#"{"inputs": [["a"], []]}"#, 422, "one text"),
        (
            r#"{"inputs": ["a", "b"]}"#,
            422,
            r#"a batch [["text"], ["text"]]"#,
        ),
        (
            r#"{"inputs": "a", "truncation_direction": "Up"}"#,
            422,
            "Left",
        ),
    ];
    let endless = json!({"inputs": vec![[0, 0]; 8193]}).to_string();
    let of_vectors = [
        (r#"{"inputs": "a"}"#, 422, "2 numbers"),
        (r#"{"inputs": [[1, 2], [3]]}"#, 422, "2 numbers"),
        (r#"{"inputs": [[[1, 2]], []]}"#, 422, "2 numbers"),
        (r#"{"inputs": [[1, 1e39]]}"#, 422, "range"),
        (r#"{"inputs": [[1, 3e38]]}"#, 424, "not a finite number"),
        (&endless, 413, "8192 steps"),
    ];
    for (model, cases) in [("text", &of_texts[..]), ("vectors", &of_vectors)] {
        let desk = desk_with_saved(model);
        let server = Server::on(&desk, "");
        for (body, status, part) in cases {
            (server.request("POST /predict", USUAL_HEADERS, body)).refused(*status, part);
        }
        assert_eq!(server.get("/health").status, 200);
    }
}

#[test]
fn the_command_of_the_spark_recipe_keeps_every_id() {
    let command =
        "predict model --json --top-k 3 --input-format jsonl --text-column text --keep id";
    let desk = desk_with_saved("text");
    let ids = [json!(i64::MAX), json!(" 007"), Value::Null];
    let texts = [
        Value::Null,
        json!(""),
        json!("My parcel,\r\n\"never\" arrived"),
    ];
    let rows = ids
        .iter()
        .zip(texts)
        .map(|(id, text)| format!("{}\n", json!({"id": id, "text": text})));
    let results = desk.pipe(String::from_iter(rows), command).json_lines();
    assert_eq!(
        Vec::from_iter(results.iter().map(|it| it["id"].clone())),
        ids
    );
    assert!(results.iter().all(|it| it["label"].is_string()));
    assert_eq!(desk.pipe("", command).succeeded().results, "");
}
