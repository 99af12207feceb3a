//! The front end of series: what it learns, what its tokens are called, and which models have one.

use fastrand::Rng;

use super::*;

/// A line of a `.ts` file with one feature.
fn line(values: impl Iterator<Item = f64>, label: impl std::fmt::Display) -> String {
    let values = Vec::from_iter(values.map(|it| format!("{it:.3}")));
    format!("{}:{label}\n", values.join(","))
}

/// Noise of unequal lengths. Somewhere in each are five teeth, which rise slowly or fall slowly.
fn teeth(seed: u64) -> String {
    let mut random = Rng::with_seed(seed);
    let example = |number: usize| {
        let (start, length) = (random.usize(..100), random.usize(140..200));
        let (sign, label) = [(1.0, "rising"), (-1.0, "falling")][number % 2];
        let value = |step: usize| match step.checked_sub(start) {
            Some(within @ ..40) => sign * ((within % 8) as f64 - 3.5) + random.f64(),
            _ => random.f64(),
        };
        line((0..length).map(value), label)
    };
    let lines = String::from_iter((0..20).map(example));
    format!("@classLabel true rising falling\n@data\n{lines}")
}

fn tokens(desk: &Desk, arguments: &str) -> Value {
    desk.run(&format!("explain {arguments} --json")).json()["tokens"].take()
}

#[test]
fn a_shape_is_found_wherever_it_lies() {
    let desk = Desk::new();
    desk.write("train.ts", teeth(0));
    desk.write("test.ts", teeth(1));
    desk.train("train.ts --out model");
    let scores = desk.run("eval model test.ts --json").json();
    assert_eq!(scores["accuracy"], 1.0);
}

#[test]
fn noise_in_numbers_is_not_learned() {
    let (desk, mut random) = (Desk::new(), Rng::with_seed(0));
    for (name, count) in [("train.ts", 60), ("test.ts", 200)] {
        let example = |number: usize| line((0..12).map(|_| random.f64()), [-1, 1][number % 2]);
        let lines = String::from_iter((0..count).map(example));
        desk.write(name, format!("@targetLabel true\n@data\n{lines}"));
    }
    desk.train("train.ts --validation 0 --out model");
    // The mean misses each by 1.
    let scores = desk.run("eval model test.ts --json").json();
    assert!(number(&scores["rmse"]) < 1.05, "{scores}");
}

#[test]
fn a_token_is_named_by_its_steps() {
    let desk = Desk::new();
    desk.train("waves.ts --epochs 1 --out model")
        .noted(&["1 to 70 steps of 2 features"]);
    assert_eq!(tokens(&desk, "model waves.ts --example 1"), json!(["1"]));
    let of_17 = tokens(&desk, "model waves.ts --example 7");
    assert_eq!([&of_17[14], &of_17[15]], ["15", "16-17"]);

    let steps = vec!["0"; 4000].join(",");
    desk.write(
        "long.ts",
        format!("@classLabel false\n@data\n{steps}:{steps}\n"),
    );
    let quarters = (0..16).map(|it| format!("{}-{}", 250 * it + 1, 250 * it + 250));
    assert_eq!(tokens(&desk, "model long.ts"), Value::from_iter(quarters));

    desk.train("waves.ts --epochs 1 --max-len 32 --out cut")
        .noted(&["cut to their first 32 steps"]);
    assert_eq!(tokens(&desk, "cut long.ts")[15], "31-32");
}

#[test]
fn the_attention_model_and_embeddings_keep_a_token_a_step() {
    let desk = Desk::new();
    desk.train("waves.ts --model attention --epochs 1 --out attention");
    assert_eq!(desk.config("attention")["features"].get("front_end"), None);
    assert_eq!(tokens(&desk, "attention waves.ts --example 12")[69], "70");

    let example = |label| {
        format!(
            "{}:{label}\n",
            vec![vec![label; 20].join(","); 65].join(":")
        )
    };
    let lines = example("0") + &example("1");
    desk.write("wide.ts", format!("@classLabel true 0 1\n@data\n{lines}"));
    desk.train("wide.ts --epochs 1 --validation 0 --out wide");
    let front_end = &desk.config("wide")["features"]["front_end"];
    assert_eq!(front_end["groups"], json!([]));
    assert_eq!(tokens(&desk, "wide wide.ts")[19], "20");
}

#[test]
fn narrow_steps_stay_tokens_if_each_is_unlike_the_one_before() {
    let (desk, mut random) = (Desk::new(), Rng::with_seed(0));
    for (drift, last) in [(0.0, "32"), (1.0, "31-32")] {
        let mut example = |label| {
            let mut feature = |_| {
                let values = (0..32).map(|step| drift * f64::from(step) + random.f64());
                Vec::from_iter(values.map(|it| it.to_string())).join(",") + ":"
            };
            String::from_iter((0..8).map(&mut feature)) + label + "\n"
        };
        let lines = example("a") + &example("b");
        desk.write("a.ts", format!("@classLabel true a b\n@data\n{lines}"));
        desk.train("a.ts --epochs 1 --validation 0 --out model --overwrite")
            .noted(&["linear path"]);
        assert_eq!(
            tokens(&desk, "model a.ts")
                .as_array()
                .unwrap()
                .last()
                .unwrap(),
            last
        );
    }
}

#[test]
fn going_on_from_a_model_keeps_its_front_end_or_its_lack_of_one() {
    let desk = Desk::new();
    for model in ["series", "vectors"] {
        desk.copy(&format!("tests/models/{model}"), model);
        let line = format!("train unequal_lengths.ts --from {model} --epochs 1 --out {model}-2");
        desk.run(&line).succeeded();
        let [old, new] = [model, &format!("{model}-2")].map(|it| desk.config(it));
        assert_eq!(old["features"], new["features"]);
    }
}

#[test]
fn damaged_filters_are_refused() {
    let desk = Desk::new();
    desk.copy("tests/models/series", "model");
    let sound = desk.config("model");
    for (key, value) in [
        ("channels", json!([2])),
        ("dilation", json!(0)),
        ("taps", json!("")),
        ("mean", json!("AAAAAA==")),
        ("thresholds", json!("?")),
    ] {
        let mut config = sound.clone();
        config["features"]["front_end"]["groups"][1][key] = value;
        desk.write("model/config.json", config.to_string());
        desk.run("predict model waves.ts")
            .refused(&["config.json", "filters"]);
    }
}
