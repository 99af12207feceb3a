//! Parquet, Excel, gzip, JSON arrays and several files. `scripts/make_table_inputs.py` writes the binary samples.

use std::io::Write;

use flate2::write::GzEncoder;
use serde_json::{Value, json};
use wgpu_attn::files::DataFile;

use super::*;

fn table(name: &str) -> PathBuf {
    sample(&format!("tables/{name}"))
}

fn gzipped(content: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(content.as_ref()).unwrap();
    encoder.finish().unwrap()
}

/// The headings, and each record's values.
fn kept(file: &DataFile) -> (Vec<String>, Vec<Value>) {
    let options = ReadOptions {
        keep: vec!["all".into()],
        ..Default::default()
    };
    let chunk = file.records(&options).unwrap().next().unwrap().unwrap();
    let values = chunk.records.into_iter().map(|it| it.kept.into());
    (chunk.layout.kept_columns(), values.collect())
}

#[test]
fn every_format_gives_the_clean_examples() {
    let zstd = cfg!(feature = "zstd").then_some("zstd.parquet");
    for name in [
        "snappy.parquet",
        "gzip.parquet",
        "brotli.parquet",
        "lz4.parquet",
        "titled.xlsx",
    ]
    .into_iter()
    .chain(zstd)
    {
        let file = read(&table(name)).unwrap();
        assert_same_as_clean(&file, name);
        assert_eq!(
            streamed_texts(&table(name), &ReadOptions::default()),
            texts(&file.inputs)
        );
    }
    let clean = read(&sample("clean.csv")).unwrap();
    let objects = texts(&clean.inputs).iter().zip(&clean.labels);
    let array = Value::from_iter(
        objects.map(|(text, label)| json!({"text": text, "label": label, "note": "}]\"{["})),
    );
    let utf16 = |text: String| {
        Vec::from_iter(
            format!("\u{feff}{text}")
                .encode_utf16()
                .flat_map(u16::to_le_bytes),
        )
    };
    let csv = fs::read(sample("clean.csv")).unwrap();
    let one_by_one = array
        .as_array()
        .unwrap()
        .iter()
        .map(|it| format!("{it:#}\n"));
    for (name, content) in [
        ("a.json", array.to_string().into_bytes()),
        ("a.json", utf16(format!("{array:#}").replace('\n', "\r\n"))),
        ("a.json", String::from_iter(one_by_one).into()),
        ("a.json.gz", gzipped(array.to_string())),
        (
            "a.CSV.GZ",
            [gzipped(&csv[..100]), gzipped(&csv[100..])].concat(),
        ),
        (
            "a",
            gzipped(fs::read(sample("spreadsheet_utf16.txt")).unwrap()),
        ),
        ("part-0", fs::read(table("snappy.parquet")).unwrap()),
    ] {
        assert_same_as_clean(&read_content(name, content).unwrap(), name);
    }
}

#[test]
fn typed_values_keep_their_meaning() {
    let (names, values) = kept(&DataFile::at(table("typed.parquet")));
    assert_eq!(
        names,
        [
            "id",
            "day",
            "price",
            "weight",
            "user.name",
            "text",
            "labels"
        ]
    );
    assert_eq!(
        values,
        [
            json!([
                (1_i64 << 62) + 1,
                "2026-01-31",
                1.5,
                0.1,
                "ann",
                "red tea",
                ["a", "b"]
            ]),
            json!([null, "2026-01-31", 1.5, null, null, "blue car", []]),
            json!([3, "2026-01-31", 1.5, 2.0, null, "old hat", null]),
        ]
    );
    let file = read(&table("typed.parquet")).unwrap();
    assert_eq!(file.labels, [r#"["a","b"]"#, "[]"]);
    assert_eq!(file.notes, ["1 record has no label (left out): row 3"]);

    let (names, values) = kept(&DataFile::at(table("titled.xlsx")));
    assert_eq!(names, ["No", "Day", "Text", "Label"]);
    assert_eq!(
        values[0],
        json!(["1", "2026-01-31", "My parcel never arrived", "delivery"])
    );
}

#[test]
fn one_of_several_sheets_has_to_be_named() {
    let path = table("two_sheets.xlsx");
    assert_refused(read(&path), &[r#""Notes", "Data""#, "`sheet`"]);
    let options = ReadOptions {
        sheet: Some("Data".into()),
        ..Default::default()
    };
    assert_same_as_clean(&read_labelled(&path, &options).unwrap(), "Data");
}

#[test]
fn several_files_are_read_as_one() {
    let files = |second: &str, content: &str| {
        DataFile::from_bytes("a.csv", "said,team\nit is late,post\nit is wet,post\n")
            .followed_by(DataFile::from_bytes(second, content))
    };
    let both = files(
        "b.jsonl",
        r#"{"aside":"not this one","said":"big fee","team":"money"}"#,
    );
    let file = both.labelled(&ReadOptions::default()).unwrap();
    assert_eq!(texts(&file.inputs), ["it is late", "it is wet", "big fee"]);
    assert_eq!(file.labels, ["post", "post", "money"]);
    assert_refused(
        files("b.ts", "@classLabel true a\n@data\n1:a\n").labelled(&ReadOptions::default()),
        &["b.ts", "not of the first file's kind"],
    );
}

#[test]
fn an_odd_record_refuses_no_file() {
    for (name, content, expected) in [
        ("a.csv", "text,label\na\0b,x\n".as_bytes(), "a b"),
        ("a.csv", b"text,label,name\na,x,caf\xe9\n", "a"),
        (
            "a.jsonl",
            br#"{"text":"NaN","label":1,"p":NaN,"q":[-Infinity]}"#,
            "NaN",
        ),
        ("a.json", br#"[{"text":"a","label":1,"p":NaN}]"#, "a"),
        (
            "a.jsonl",
            br#"{"text":"\ud83d\ude00 \\ud83d \ud83d","label":1}"#,
            "😀 \\ud83d \u{fffd}",
        ),
    ] {
        assert_eq!(
            texts(&read_content(name, content).unwrap().inputs),
            [expected]
        );
    }
}

#[test]
fn a_damaged_file_is_refused_by_name_or_read() {
    let mut random = fastrand::Rng::with_seed(1);
    for (name, whole) in [
        ("a.parquet", fs::read(table("typed.parquet")).unwrap()),
        ("a.xlsx", fs::read(table("titled.xlsx")).unwrap()),
        ("a.csv.gz", gzipped(fs::read(sample("clean.csv")).unwrap())),
    ] {
        let read =
            |bytes: &[u8]| DataFile::from_bytes(name, bytes).labelled(&ReadOptions::default());
        for _ in 0..500 {
            assert_refused(read(&whole[..random.usize(..whole.len())]), &[name]);
            let mut changed = whole.clone();
            changed[random.usize(..whole.len())] = random.u8(..);
            match read(&changed) {
                Ok(file) => assert_eq!(file.inputs.len(), file.labels.len()),
                Err(error) => assert!(error.to_string().contains(name)),
            }
        }
    }
}
