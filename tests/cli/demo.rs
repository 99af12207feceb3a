//! `demo`, with short runs.

use super::*;

#[test]
fn it_reports_the_model_that_train_makes_and_leaves_no_file() {
    let desk = Desk::new();
    let before = desk.files_in(".");
    let demo = desk.run("demo --epochs 100 --json").json();
    assert_eq!(desk.files_in("."), before);
    assert_eq!(demo["checks"].as_array().unwrap().len(), 5);
    assert_eq!(demo["sentence"]["ids"], json!([0, 4, 5, 2, 1, 3]));
    assert_eq!(demo["training"]["steps"], 800);

    let trained = desk.run("train --epochs 100 --out model --json").json();
    for (index, length) in [8, 12].into_iter().enumerate() {
        let (shown, scored) = (&demo["evaluations"][index], &trained["evaluations"][index]);
        assert_eq!(
            [&shown["name"], &shown["examples"]],
            [&scored["name"], &scored["examples"]]
        );
        // Fused and unfused attention may round a close call differently.
        assert_abs_diff_eq!(
            number(&shown["accuracy"]),
            number(&scored["accuracy"]),
            epsilon = 5e-4
        );
        // By chance, the highest row would lead the mean in one example of `length`.
        assert!(number(&shown["highest_leads_the_mean"]) > 3.0 / length as f64);
        assert!(number(&shown["highest_leads_a_head"]) > 0.8);

        // The first example was in a batch there, and is alone here.
        let first = &shown["first_example"];
        let rows: Vec<u32> = serde_json::from_value(first["rows"].clone()).unwrap();
        assert_eq!(rows.len(), length);
        assert_eq!(first["class"], rows.iter().max().unwrap() % 3);
        let list = Vec::from_iter(rows.iter().map(u32::to_string)).join(",");
        let alone = desk
            .run(&format!("explain model --rows {list} --json"))
            .json();
        for (head, key) in (0..4).flat_map(|head| (0..length).map(move |key| (head, key))) {
            let weights = [
                &first["weights"][head][key],
                &alone["attention"][head]["weights"][0][key],
            ];
            assert_abs_diff_eq!(number(weights[0]), number(weights[1]), epsilon = 1e-5);
        }
    }
}

#[test]
fn in_a_pipe_it_is_plain_text_within_the_width() {
    let ran = Desk::new()
        .run_with("COLUMNS", "36", "demo --epochs 5")
        .succeeded();
    for part in [
        "1. The device: CPU",
        "dessert",
        "step 40, loss",
        "length 8",
        "length 12",
        "head 3",
    ] {
        assert!(ran.results.contains(part), "{part}: {}", ran.results);
    }
    assert!(!(ran.results.clone() + &ran.notes).contains(['\x1b', '\r']));
    assert!(
        ran.results.lines().all(|line| line.chars().count() <= 36),
        "{}",
        ran.results
    );
}

#[test]
#[ignore = "needs a GPU adapter"]
fn on_a_gpu_it_names_the_back_end_and_agrees_with_the_cpu() {
    let desk = Desk::new();
    let [gpu, cpu] = ["gpu", "cpu"].map(|it| {
        desk.run(&format!("demo --epochs 3 --json --device {it}"))
            .json()
    });
    assert!(gpu["device"]["backend"].is_string());
    for figure in [
        "/sentence/weights/2/4",
        "/training/curve/23/loss",
        "/evaluations/1/first_example/weights/3/11",
    ] {
        let [found, expected] = [&gpu, &cpu].map(|it| number(it.pointer(figure).unwrap()));
        assert_abs_diff_eq!(found, expected, epsilon = 1e-3);
    }
}
