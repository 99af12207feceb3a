//! What a folder's vocabulary gives away, how `--from` extends it, and that it goes with its table.

use std::collections::HashSet;

use base64::prelude::{BASE64_STANDARD, Engine};

use super::*;

const CARD: &str = "4929173650284417";

type Hash = [u8; 8];

pub(super) fn hash(piece: &str) -> Hash {
    xxhash_rust::xxh3::xxh3_64(piece.as_bytes()).to_be_bytes()
}

pub(super) fn hashes(desk: &Desk, model: &str) -> Vec<Hash> {
    let file: Value =
        serde_json::from_str(&desk.read(&format!("{model}/vocabulary.json"))).unwrap();
    let bytes = BASE64_STANDARD.decode(file["hashes"].as_str().unwrap());
    bytes.unwrap().as_chunks().0.into()
}

/// The runs of five characters of a word, and the whole word, that a reader can confirm.
fn confirmed(desk: &Desk, model: &str, word: &str) -> usize {
    let known = HashSet::<Hash>::from_iter(hashes(desk, model));
    let marked = format!("<{word}>");
    let runs = (5..=marked.len()).map(|end| &marked[end - 5..end]);
    runs.chain([&*marked])
        .filter(|it| known.contains(&hash(it)))
        .count()
}

#[test]
fn what_one_row_holds_cannot_be_read_out() {
    let desk = Desk::new();
    desk.copy("tests/models/text", "old");
    let secret = format!("I am Zbigniew (quokka@wombat.example) with {CARD}; again: {CARD}");
    for (data, row) in [
        ("clean.csv", format!("{secret},billing\n")),
        ("tickets.csv", format!("1,{secret},billing\n")),
    ] {
        desk.write("secret.csv", desk.read(data) + &row.repeat(3));
        for start in [SMALL, "--from old"] {
            let options = "--validation 0 --epochs 1 --out model --overwrite";
            desk.run(&format!("train secret.csv {start} {options}"))
                .succeeded();
            for word in [CARD, "zbigniew", "quokka", "wombat"] {
                assert_eq!(confirmed(&desk, "model", word), 0, "{data} {start} {word}");
            }
            assert_eq!(confirmed(&desk, "model", "refund"), 5);
            assert!(!desk.read("model/vocabulary.json").contains("refund"));
        }
    }
}

#[test]
fn rows_go_by_count_and_then_by_hash() {
    let desk = Desk::new();
    desk.write("letters.csv", "text,label\na b z c d,x\ne f z g h,y\n");
    desk.train("letters.csv --validation 0 --epochs 0 --out model");
    let mut expected = Vec::from_iter("zabcdefgh".chars().map(|it| hash(&format!("<{it}>"))));
    expected[1..].sort();
    assert_eq!(hashes(&desk, "model"), expected);
}

#[test]
fn texts_that_share_nothing_are_refused() {
    let desk = Desk::new();
    desk.write("ids.csv", "text,label\nA1,x\nB2,x\nC3,y\nD4,y\n");
    desk.run("train ids.csv --validation 0")
        .refused(&["ids.csv", "share a word"]);
}

#[test]
fn from_format_1_saves_hashes_and_keeps_each_piece_with_its_weights() {
    let desk = Desk::new();
    desk.copy("tests/models/text", "old");
    desk.write("more.csv", "text,label\nсчёт,billing\nпосылка,delivery\n");
    desk.run("train more.csv --from old --validation 0 --epochs 0 --out new")
        .succeeded();
    let old: Vec<String> = serde_json::from_str(&desk.read("old/vocabulary.json")).unwrap();
    let new = hashes(&desk, "new");
    assert!(old.iter().all(|piece| new.contains(&hash(piece))));
    assert!(new.contains(&hash("<счёт>")));

    let mut config = desk.config("new");
    config["temperature"] = desk.config("old")["temperature"].take();
    desk.write("new/config.json", config.to_string());
    let predictions = desk.run("predict new clean.csv --json").json_lines();
    assert_eq!(predictions.len(), 12);
    for (prediction, expected) in predictions
        .iter()
        .zip(desk.read("old/expected.jsonl").lines())
    {
        assert_same_prediction(prediction, &serde_json::from_str(expected).unwrap());
    }
}

#[test]
fn from_a_full_vocabulary_learns_new_words() {
    let desk = Desk::new();
    let mut random = fastrand::Rng::with_seed(0);
    let mut word = |_| String::from_iter((0..30).map(|_| random.lowercase())) + " ";
    let mut row = |_| String::from_iter((0..100).map(&mut word));
    let noise = (0..40)
        .map(&mut row)
        .map(|it| format!("{it},billing\n{it}!,delivery\n"));
    desk.write(
        "full.csv",
        desk.read("clean.csv") + &String::from_iter(noise),
    );
    desk.run("train full.csv --dim 8 --heads 1 --validation 0 --epochs 0 --out full")
        .succeeded();

    let rows = [
        "верните деньги,billing\nгде моя посылка,delivery\n",
        "деньги списали дважды,billing\nпосылка не пришла,delivery\n",
    ];
    desk.write("russian.csv", format!("text,label\n{}", rows.concat()));
    desk.run("train russian.csv --from full --validation 0 --lr 0.01 --out russian")
        .succeeded();
    assert_eq!(
        desk.run("eval russian russian.csv --json").json()["accuracy"],
        1.0
    );
    let [old, new] = ["full", "russian"].map(|it| hashes(&desk, it));
    assert_eq!([old.len(), new.len()], [24_000; 2]);
    let new = HashSet::<Hash>::from_iter(new);
    assert!(old[..23_000].iter().all(|it| new.contains(it)));
}

#[test]
fn a_vocabulary_that_is_not_its_tables_is_refused() {
    let desk = Desk::with_model();
    desk.copy("tests/models/text", "old");
    let refused = |model: &str, vocabulary: Value, said: &str| {
        desk.write(&format!("{model}/vocabulary.json"), vocabulary.to_string());
        for command in [
            "predict MODEL --text the",
            "predict MODEL clean.csv",
            "eval MODEL clean.csv",
            "explain MODEL --text the",
            "train clean.csv --from MODEL",
        ] {
            desk.run(&command.replace("MODEL", model)).refused(&[
                "vocabulary.json",
                said,
                "not of one model",
            ]);
        }
    };
    let own = hashes(&desk, "model");
    let grams =
        serde_json::from_str::<Value>(&desk.read("model/vocabulary.json")).unwrap()["grams"].take();
    let (rows, stranger) = (format!("has {} rows", own.len()), [hash("<xyzzy>")]);
    let reversed = Vec::from_iter(own.iter().rev().copied());
    for (hashes, said) in [
        (own[1..].to_vec(), &*rows),
        ([&own[..], &stranger].concat(), &rows),
        ([&own[1..], &stranger].concat(), "other pieces"),
        (reversed, "other pieces"),
    ] {
        let hashes = BASE64_STANDARD.encode(hashes.as_flattened());
        refused("model", json!({"hashes": hashes, "grams": grams}), said);
    }
    desk.write("model/vocabulary.json", r#"{"hashes": "AAAA"}"#);
    desk.run("predict model --text the")
        .refused(&["vocabulary.json", "hash is cut"]);

    let own: Vec<String> = serde_json::from_str(&desk.read("old/vocabulary.json")).unwrap();
    let rows = format!("has {} rows", own.len());
    refused("old", json!(own[1..]), &rows);
    refused("old", json!([own, vec!["<xyzzy>".into()]].concat()), &rows);
}
