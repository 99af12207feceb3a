//! Rows that belong together stay on one side of the split.

use super::*;

#[test]
fn copies_of_a_text_do_not_flatter_the_validation_rows() {
    let desk = Desk::new();
    let ran = desk.train("repeats_with_random_labels.csv --validation 0.3 --epochs 30");
    let scores = ran.noted(&["repeated texts"]).json();
    // The labels are four, and drawn at random.
    assert!(
        number(&scores["evaluations"][0]["accuracy"]) < 0.5,
        "{scores}"
    );
}

#[test]
fn a_group_is_held_out_whole() {
    let desk = Desk::new();
    // Only its author tells a row's label, and the authors write 7 rows each.
    let label = |author: usize| (author * author * author / 7) % 2;
    let rows =
        (0..280).map(|row| format!("by w{0}x{0} no {row},{0},{1}\n", row / 7, label(row / 7)));
    desk.write(
        "a.csv",
        format!("text,author,label\n{}", String::from_iter(rows)),
    );
    let validation = |options| {
        desk.train(&format!("a.csv --validation 0.5 --epochs 15 {options}"))
            .json()["evaluations"][0]
            .clone()
    };
    let (mixed, grouped) = (validation(""), validation("--group-column author"));
    assert!(
        number(&mixed["accuracy"]) > number(&grouped["accuracy"]) + 0.2,
        "{mixed} {grouped}"
    );
    assert_eq!(grouped["examples"], 140);
}

#[test]
fn overlaps_and_conflicts_are_counted() {
    let desk = Desk::new();
    desk.write(
        "a.csv",
        "text,label\nlate box,x\nLate  Box,y\nbig fee,y\nbig fee,y\nwet box,x\n",
    );
    desk.write("b.csv", "text,label\nbig fee,y\nnew one,x\nWET BOX,x\n");
    desk.train("a.csv --test b.csv --epochs 0").noted(&[
        "one side of the split: 2; texts with conflicting labels: 1",
        "flatters the test figures: 2 examples",
    ]);
}
