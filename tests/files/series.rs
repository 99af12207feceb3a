//! Tables of numbers as sequences.

use wgpu_attn::files::{DataFile, Hints, VectorSequences};

use super::*;

fn sequences(features: usize, lengths: &[usize], values: &[f32]) -> Inputs {
    let (lengths, values) = (lengths.into(), values.into());
    Inputs::Vectors(VectorSequences {
        features,
        lengths,
        values,
    })
}

#[test]
fn a_row_is_a_sequence_wherever_its_label_is() {
    let values = [0.5, 1.5, 2.5, 1.5, 2.5, 0.5, 0.5, 0.25, 3.5, 2.5, 1.0];
    let expected = sequences(1, &[3, 3, 2, 3], &values);
    for (name, content) in [
        (
            "a.tsv",
            "1\t0.5\t1.5\t2.5\n2\t1.5\t2.5\t0.5\n1\t0.5\t0.25\tNaN\n2\t3.5\t2.5\t1\n",
        ),
        (
            "a.txt",
            "  1  5.0e-01 1.5 2.5\n  2  1.5 2.5 0.5\n  1  0.5 0.25 NaN\n  2  3.5 2.5 1\n",
        ),
        (
            "a.csv",
            "0.5,1.5,2.5,1\n1.5,2.5,0.5,2\n0.5,0.25,,1\n3.5,2.5,1,2\n",
        ),
        (
            "a.csv",
            "1;0,5;1,5;2,5\n2;1,5;2,5;0,5\n1;0,5;0,25\n2;3,5;2,5;1\n",
        ),
        (
            "a.csv",
            ",0,1,2,target\n0,0.5,1.5,2.5,1\n1,1.5,2.5,0.5,2\n2,0.5,0.25,,1\n3,3.5,2.5,1,2\n",
        ),
        (
            "a.csv",
            "patient,t1,t2,t3,class\n70,0.5,1.5,2.5,1\n9,1.5,2.5,0.5,2\n31,0.5,0.25,,1\n4,3.5,2.5,1,2\n",
        ),
        (
            "a.csv",
            ",a,b,c,label\n7,0.5,1.5,2.5,1\n3,1.5,2.5,0.5,2\n9,0.5,0.25,,1\n0,3.5,2.5,1,2\n",
        ),
        (
            "a.json",
            r#"[{"t9":0.5,"t10":1.5,"t11":2.5,"label":1}, {"t9":1.5,"t10":2.5,"t11":0.5,"label":2},
            {"t9":0.5,"t10":0.25,"label":1}, {"t9":3.5,"t10":2.5,"t11":1,"label":2}]"#,
        ),
    ] {
        let file = read_content(name, content).unwrap();
        assert_eq!(file.inputs, expected, "{content}");
        assert_eq!(file.labels, ["1", "2", "1", "2"], "{content}");
    }
    let file = read(&sample("series_by_row.tsv")).unwrap();
    assert!(
        matches!(file.inputs, Inputs::Vectors(it) if it.lengths == [6; 12] && it.values[0] == 0.027)
    );
}

#[test]
fn a_later_table_may_have_its_labels_or_not() {
    let hints = Hints {
        texts: Some(0),
        labels: vec!["1".into(), "2".into()],
        ..Default::default()
    };
    let options = ReadOptions {
        hints,
        ..Default::default()
    };
    for content in [
        "0.5,1.5\n2.5,3.5\n",
        "1.0,0.5,1.5\n2.0,2.5,3.5\n",
        "id,t1,t2\na7,0.5,1.5\nb9,2.5,3.5\n",
    ] {
        let inputs = DataFile::from_bytes("a.csv", content)
            .inputs(&options)
            .unwrap()
            .next();
        assert_eq!(
            inputs.unwrap().unwrap(),
            sequences(1, &[2, 2], &[0.5, 1.5, 2.5, 3.5]),
            "{content}"
        );
    }
}

const STEPS: &str = "run_id,time,x,y,z,label\n\
    a,2,3.5,4,0,up\nb,1,7.5,8,0,down\na,1,1.5,2,0,up\nb,2,9.5,1,0,\n";

#[test]
fn rows_are_the_steps_of_the_series_that_a_column_names() {
    let options = ReadOptions {
        series_column: Some("run_id".into()),
        ..Default::default()
    };
    let read = |content: &str| DataFile::from_bytes("a.csv", content).labelled(&options);
    let file = read(STEPS).unwrap();
    let values = [1.5, 2.0, 0.0, 3.5, 4.0, 0.0, 7.5, 8.0, 0.0, 9.5, 1.0, 0.0];
    assert_eq!(
        (file.inputs, file.labels),
        (
            sequences(3, &[2, 2], &values),
            vec!["up".into(), "down".into()]
        )
    );
    let dated = read("run_id,date,x,label\na,2026-02-01,7,up\na,2026-01-31,4,up\n").unwrap();
    assert_eq!(dated.inputs, sequences(1, &[2], &[4.0, 7.0]));
    assert_eq!(file.layout.text_columns(), ["x", "y", "z"]);
    assert_refused(
        read(&format!("{STEPS}a,3,1,1,1,down\n")),
        &["line 6", "\"up\" and \"down\""],
    );
    assert_refused(
        read(&format!("{STEPS}a,3,1,?,1,up\n")),
        &["line 6", "\"y\" holds \"?\""],
    );
}

#[test]
fn what_fits_two_readings_is_refused() {
    let unnamed = STEPS.replace("run_id", "sensor");
    assert_refused(read_content("a.csv", unnamed), &["`series_column`"]);
    let thousands = "a,b,c,label\n950,\"4,304\",12,x\n870,\"1,250\",19,y\n";
    assert_refused(read_content("a.csv", thousands), &["decimals or thousands"]);
    let pixels =
        String::from_iter((0..20).map(|it| format!("{},{},{},0\n", it % 5, 7 * it, 3 * it)));
    assert_refused(read_content("a.csv", pixels), &["`label_columns`"]);
    assert_refused(
        read_content("a.csv", STEPS),
        &["one step", "`series_column`"],
    );
    assert_refused(
        read_content("a.csv", "1,5,7,0\n2,6,3,0\n1,4,4,1\n2,9,8,1\n"),
        &["`label_columns`"],
    );
    assert_refused(
        read_content("a.csv", "1,.5,.7,.1\n2,.6,,.2\n1,.4,.4,.3\n2,.9,.8,.4\n"),
        &["line 2", "column 3"],
    );
}
