//! The linear path beside the attention.

use super::*;

#[test]
fn it_learns_what_spans_words_and_characters() {
    let desk = Desk::new();
    // Both classes have the same words and characters, and the attention is given no chance.
    for [first, second] in [["dog bites man", "man bites dog"], ["สวัสดีครับ", "ครับสวัสดี"]]
    {
        let rows = (0..20).map(|it| format!("{first} {it},x\n{second} {it},y\n"));
        desk.write("a.csv", format!("text,label\n{}", String::from_iter(rows)));
        desk.train("a.csv --epochs 1 --lr 0 --out model --overwrite")
            .noted(&["linear path"]);
        let answers = desk.predict("model", &format!("{first}\n{second}\n"));
        assert_eq!([&answers[0]["label"], &answers[1]["label"]], ["x", "y"]);
    }
}

#[test]
fn it_learns_from_the_validation_rows_only_after_they_are_scored() {
    let desk = Desk::new();
    let mut random = fastrand::Rng::with_seed(0);
    let twins = (0..200).map(|_| {
        let (word, label) = (
            String::from_iter((0..12).map(|_| random.lowercase())),
            random.bool(),
        );
        format!("{word} one,{label}\n{word} two,{label}\n")
    });
    desk.write(
        "twins.csv",
        format!("text,label\n{}", String::from_iter(twins)),
    );
    let scores = desk
        .train("twins.csv --validation 0.5 --test twins.csv --epochs 1 --lr 0")
        .json();
    let [held_out, all] = [0, 1].map(|it| number(&scores["evaluations"][it]["accuracy"]));
    // Only its twin tells a row's label. Half the validation rows have theirs in training, and the rest
    // are guessed, so a model without them gets 3/4 of those rows and 7/8 of all.
    assert!((0.65..0.85).contains(&held_out) && all > 0.97, "{scores}");
}

#[test]
fn text_unlike_anything_in_training_does_not_look_certain() {
    let desk = Desk::new();
    desk.train("tickets.csv --out model");
    let answers = desk.predict(
        "model",
        "asdf qwer zxcv\n😀 ?!\nгде моя посылка\nPlease refund my payment\n",
    );
    let confidence = |it: &Value| number(&it["probabilities"][it["label"].as_str().unwrap()]);
    // There are four classes.
    assert!(
        answers[..3].iter().all(|it| confidence(it) < 0.3),
        "{answers:?}"
    );
    assert!(confidence(&answers[3]) > 0.7, "{answers:?}");
}

#[test]
fn what_one_row_held_is_no_feature() {
    let desk = Desk::new();
    desk.write(
        "a.csv",
        desk.read("tickets.csv") + "9,refund to 4929173806 please,billing\n",
    );
    desk.train("a.csv --epochs 1 --out model");
    let listing: Value = serde_json::from_str(&desk.read("model/vocabulary.json")).unwrap();
    let grams = base64::Engine::decode(
        &base64::prelude::BASE64_STANDARD,
        listing["grams"].as_str().unwrap(),
    )
    .unwrap();
    let has = |gram: &str| {
        grams
            .chunks(8)
            .any(|it| it == xxhash_rust::xxh3::xxh3_64(gram.as_bytes()).to_be_bytes())
    };
    assert!(has("<refund>") && has("efund"));
    assert!(
        !["<4929173806>", "49291", "929", "806 "]
            .into_iter()
            .any(has)
    );
}
