//! The text files in `tests/inputs`, whose texts are made up and model-labelled.

use super::*;

#[test]
fn the_clean_file_is_read_as_written() {
    let file = read(&sample("clean.csv")).unwrap();
    assert_eq!(file.labels, [["delivery"; 6], ["billing"; 6]].concat());
    assert_eq!(texts(&file.inputs)[1], "Where is my order, please?");
    assert_eq!(texts(&file.inputs)[4], "Can you ship to Málaga?");
    assert!(file.notes.is_empty());
}

#[test]
fn other_ways_of_saving_give_the_same_examples() {
    for name in [
        "semicolons_bom_crlf.csv",
        "spreadsheet_utf16.txt",
        "title_and_empty_rows.csv",
        "fasttext.txt",
        "index_and_id.csv",
    ] {
        let file = read(&sample(name)).unwrap();
        assert_same_as_clean(&file, name);
        assert_eq!(
            streamed_texts(&sample(name), &ReadOptions::default()),
            texts(&file.inputs)
        );
    }
}

#[test]
fn the_layout_names_the_columns() {
    let layout = read(&sample("index_and_id.csv")).unwrap().layout;
    assert_eq!(
        layout.to_string(),
        r#"CSV, text in "message", labels in "category""#
    );
    assert_eq!(
        [layout.text_columns(), layout.label_columns()],
        [["message"], ["category"]]
    );
}

#[test]
fn a_legacy_encoding_has_to_be_named() {
    let path = sample("windows_1252_spare_columns.csv");
    assert_refused(
        read(&path),
        &["windows_1252_spare_columns.csv", "line 6", "`encoding`"],
    );
    let read_as = |name: &str| {
        read_labelled(
            &path,
            &ReadOptions {
                encoding: Some(name.into()),
                ..Default::default()
            },
        )
    };
    assert_same_as_clean(&read_as("windows-1252").unwrap(), "windows-1252");
    assert_refused(read_as("utf-8"), &["line 6", "not UTF-8"]);
    assert_refused(read_as("shift_jis"), &["not Shift_JIS"]);
    assert_refused(read_as("ansi"), &["`encoding` \"ansi\""]);
}

#[test]
fn tabs_without_a_header_keep_every_row_as_text() {
    let file = read(&sample("tabs_no_header")).unwrap();
    let texts = texts(&file.inputs);
    assert_eq!(file.labels, [["delivery"; 6], ["billing"; 6]].concat());
    assert_eq!(
        texts[..2],
        ["My parcel never arrived", "\"Where is my order"]
    );
    assert_eq!(texts[4], "\"Express\" was not quick");
    assert_eq!(texts[8..10], ["null", "NA"]);
}

#[test]
fn a_quoted_field_may_hold_line_breaks_and_quotes() {
    let file = read(&sample("quoted_newline.csv")).unwrap();
    assert_eq!(file.inputs.len(), 12);
    assert_eq!(
        texts(&file.inputs)[2],
        "The courier left it\nin the \"safe\" place"
    );
}

#[test]
fn numbers_are_labels() {
    let file = read(&sample("numeric_labels.jsonl")).unwrap();
    assert_eq!(file.labels, [["10"; 6], ["2"; 6]].concat());
}

#[test]
fn a_text_needs_no_spaces() {
    let file = read(&sample("no_spaces.csv")).unwrap();
    assert_eq!(file.labels, [["1"; 6], ["0"; 6]].concat());
    assert_eq!(texts(&file.inputs)[0], "包裹还没有送到");
}

#[test]
fn an_unclosed_quote_is_refused() {
    assert_refused(read(&sample("unclosed_quote.csv")), &["line 5", "quote"]);
}

#[test]
fn a_row_without_a_label_is_left_out_with_a_note() {
    let file = read(&sample("missing_label.csv")).unwrap();
    assert_eq!((file.inputs.len(), file.labels.len()), (11, 11));
    assert_eq!(file.notes, ["1 record has no label (left out): line 6"]);
}

#[test]
fn two_labels_are_a_list() {
    let file = read(&sample("fasttext_two_labels.txt")).unwrap();
    assert_eq!(file.labels[1..3], ["delivery", r#"["delivery","urgent"]"#]);
}

#[test]
fn a_usual_name_makes_no_text_of_counts() {
    let layout = read(&sample("counts_named_comments.csv")).unwrap().layout;
    assert_eq!(layout.text_columns(), ["title"]);
}

#[test]
fn two_stray_quotes_swallow_no_rows() {
    let file = read(&sample("stray_quotes.tsv")).unwrap();
    assert_eq!(file.labels, ["a", "b"].repeat(3));
    let file = read_content("a.tsv", "id\ttext\tlabel\n1\t\"two\nlines\"\tx\n").unwrap();
    assert_eq!(texts(&file.inputs), ["two\nlines"]);
}

#[test]
fn a_label_that_runs_into_its_text_is_refused() {
    assert_refused(
        read(&sample("fasttext_glued_comma.txt")),
        &["line 1", "\"garden,the\""],
    );
}
