//! `train`: its options, and what it reports.

use super::*;

#[test]
fn the_max_index_task_is_scored_at_two_lengths() {
    let result = Desk::new().train("--epochs 3").json();
    assert_eq!(result["device"]["kind"], "cpu");
    assert!(result["device"]["name"].is_string());
    assert_eq!(result["precision"], "f32");
    assert_eq!([&result["steps"], &result["train_examples"]], [24, 249]);
    assert!(number(&result["train_seconds"]) > 0.0);
    for (index, name) in ["length 8", "length 12"].into_iter().enumerate() {
        let score = &result["evaluations"][index];
        assert_eq!(score["name"], name);
        assert_eq!(score["examples"], 10_000);
        assert!((0.0..=1.0).contains(&number(&score["accuracy"])) && number(&score["loss"]) > 0.0);
    }
}

#[test]
fn a_file_is_described_learned_and_scored() {
    let desk = Desk::new();
    let ran = desk.run("train tickets.csv --test tickets.csv --max-len 10 --json");
    let said = [
        "120 examples in 4 classes",
        "\"message\"",
        "\"team\"",
        "4 to 10 words",
        "cut to their first 10",
    ];
    let result = ran.noted(&said).json();
    assert_eq!(result["train_examples"], 108);
    let scores = result["evaluations"].as_array().unwrap();
    assert_eq!(
        [&scores[0]["name"], &scores[1]["name"]],
        ["validation", "test"]
    );
    assert_eq!([&scores[0]["examples"], &scores[1]["examples"]], [12, 120]);
    assert!(number(&scores[1]["accuracy"]) >= 0.9);
}

#[test]
fn the_seed_decides_every_bit() {
    let desk = Desk::new();
    for (out, seed) in [("a", 1), ("b", 1), ("c", 2)] {
        desk.train(&format!("tickets.csv --epochs 2 --out {out} --seed {seed}"));
    }
    assert!(desk.weights("a") == desk.weights("b"));
    assert!(desk.weights("a") != desk.weights("c"));
}

#[test]
fn unfused_attention_agrees_with_the_default() {
    let desk = Desk::new();
    for data in ["", "tickets.csv"] {
        let loss = |more| {
            number(
                &desk.train(&format!("{data} --epochs 2 {more}")).json()["evaluations"][0]["loss"],
            )
        };
        assert_abs_diff_eq!(loss(""), loss("--attention unfused"), epsilon = 1e-4);
    }
}

#[test]
fn impossible_options_are_refused_before_any_work() {
    let desk = Desk::new();
    for (options, named) in [
        ("--heads 5", "--heads 5"),
        ("--batch-size 0", "--batch-size"),
        ("--dim 1000000", "--dim 1000000"),
        ("--lr NaN", "--lr"),
        ("--checkpoint-every 0", "--checkpoint-every"),
        ("--from model --dim 8", "--dim"),
    ] {
        for data in ["", "tickets.csv"] {
            let ran = desk
                .run(&format!("train {data} --out out {options}"))
                .refused(&[named]);
            assert!(!ran.notes.contains("Device") && !ran.notes.contains("examples"));
            assert!(!desk.path("out").exists());
        }
    }
}

#[test]
fn a_run_that_diverges_saves_nothing() {
    let desk = Desk::new();
    desk.run(&format!("train tickets.csv --out out --lr 1e30 {SMALL}"))
        .refused(&["lower learning rate"]);
    assert!(!desk.path("out").exists());
}

#[test]
fn the_best_epoch_is_the_one_saved() {
    let desk = Desk::new();
    // Labels that have nothing to do with the texts, so that training only makes things worse.
    let rows =
        (0..200).map(|row| format!("word{row} word{},{}\n", row * 7 % 31, row * row / 13 % 2));
    desk.write(
        "noise.csv",
        format!("text,label\n{}", String::from_iter(rows)),
    );
    let options = "noise.csv --validation 0.5 --schedule constant --lr 0.01";
    let kept = desk
        .train(&format!("{options} --epochs 30 --out long"))
        .json()["kept_epoch"]
        .clone();
    assert!(number(&kept) < 30.0);
    desk.train(&format!("{options} --epochs {kept} --out short"));
    assert!(desk.weights("long") == desk.weights("short"));
}

#[test]
fn the_vocabulary_and_the_statistics_come_from_the_training_rows() {
    let desk = Desk::new();
    let rows = String::from_iter(('a'..='t').map(|it| format!("w{it},{}\n", it < 'k')));
    desk.write("words.csv", format!("text,label\n{rows}"));
    desk.train("words.csv --validation 0.5 --epochs 0 --out words");
    let vocabulary = vocabulary::hashes(&desk, "words");
    assert_eq!(
        ('a'..='t')
            .filter(|it| vocabulary.contains(&vocabulary::hash(&format!("<w{it}>"))))
            .count(),
        10
    );

    desk.write(
        "steps.ts",
        "@classLabel true a b\n@data\n0:a\n8:a\n16:b\n18:b\n",
    );
    desk.train("steps.ts --validation 0.5 --epochs 0 --out steps");
    assert!([8.0, 9.0, 12.0, 13.0].contains(&number(&desk.config("steps")["features"]["mean"][0])));
}

#[test]
fn balanced_weights_give_a_rare_class_its_say() {
    let desk = Desk::new();
    let rows = [
        "late,common\n".repeat(30),
        "late,rare\n".repeat(10),
        "broken,common\n".repeat(160),
    ];
    desk.write("skewed.csv", format!("text,label\n{}", rows.concat()));
    for (weights, late) in [("none", "common"), ("balanced", "rare")] {
        desk.train(&format!(
            "skewed.csv --validation 0 --out {weights} --class-weights {weights}"
        ));
        let predictions = desk.predict(weights, "late\nbroken\n");
        assert_eq!(
            [&predictions[0]["label"], &predictions[1]["label"]],
            [late, "common"]
        );
    }
}

#[test]
fn probabilities_are_calibrated_on_the_validation_rows() {
    let desk = Desk::new();
    // A sign that no other row has keeps the texts apart, and is no word to the model.
    let sign = |row: u32| char::from_u32(0x4e00 + row).unwrap();
    let rows = (0..200).map(|it| format!("yes {},a\nno {},b\n", sign(2 * it), sign(2 * it + 1)));
    desk.write(
        "easy.csv",
        format!("text,label\n{}", String::from_iter(rows)),
    );
    let confidence = |validation| {
        desk.train(&format!(
            "easy.csv --epochs 20 --validation {validation} --out model --overwrite"
        ));
        number(&desk.predict("model", "yes 龙\n")[0]["probabilities"]["a"])
    };
    // Label smoothing aims at 0.95. After 200 hits out of 200, the rule of succession gives 201/202.
    assert_abs_diff_eq!(
        confidence("0 --model attention --dropout 0"),
        0.95,
        epsilon = 0.02
    );
    assert_abs_diff_eq!(confidence("0.5"), 201.0 / 202.0, epsilon = 0.002);
}

#[test]
fn from_starts_with_the_saved_weights() {
    let desk = Desk::with_model();
    desk.run("train clean.csv --from model --epochs 0 --out same")
        .succeeded();
    assert!(desk.weights("same") == desk.weights("model"));

    desk.train("--epochs 1 --out task");
    desk.run("train --from task --epochs 0 --out same-task")
        .succeeded();
    assert!(desk.weights("same-task") == desk.weights("task"));
    desk.run("train --from model")
        .refused(&["--from", "name the data"]);
    desk.run("train unequal_lengths.ts --from model")
        .refused(&["unequal_lengths.ts", "for texts"]);
}

#[test]
fn from_learns_new_words_and_labels() {
    let desk = Desk::with_model();
    desk.write(
        "more.csv",
        format!("{}{}", desk.read("clean.csv"), "xyzzy,account\n".repeat(6)),
    );
    desk.run("train more.csv --from model --out more")
        .succeeded();
    assert_eq!(
        desk.config("more")["labels"],
        json!(["billing", "delivery", "account"])
    );
    let predictions = desk.predict("more", "xyzzy\nMy parcel never arrived\n");
    assert_eq!(
        [&predictions[0]["label"], &predictions[1]["label"]],
        ["account", "delivery"]
    );

    desk.run("train no_spaces.csv --from model --epochs 1 --out other")
        .succeeded();
    assert_eq!(desk.config("other")["labels"], json!(["0", "1"]));
}
