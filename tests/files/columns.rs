//! Finding the header, and the text and label columns.

use wgpu_attn::files::Hints;

use super::*;

const TWO_OF_EACH: &str = "subject,details,team,mood\n\
    late box,it never came,post,sad\n\
    wet box,it was left out,post,cross\n\
    big fee,why so much,money,sad\n\
    no refund,it has been weeks,money,cross\n";

fn read_with(content: &str, options: &ReadOptions) -> Result<LabelledFile> {
    read_labelled(&scratch("a.csv", content).path, options)
}

fn choosing(text: &str, label: Option<&str>) -> ReadOptions {
    ReadOptions {
        text_columns: vec![text.into()],
        label_columns: label.into_iter().map(Into::into).collect(),
        ..Default::default()
    }
}

#[test]
fn unfamiliar_columns_are_told_by_their_content() {
    let content = "ref,when,who wrote,queue\n\
        T-1,2026-01-01 10:00,it never came,lost post\n\
        T-2,2026-01-02 11:00,it was left out,lost post\n\
        T-3,2026-01-03 12:00,why so much,money back\n\
        T-4,2026-01-04 13:00,it has been weeks,money back\n";
    let file = read_content("a.csv", content).unwrap();
    assert_eq!(
        file.layout.to_string(),
        r#"CSV, text in "who wrote", labels in "queue""#
    );
    assert_eq!(file.inputs.len(), 4);
}

#[test]
fn a_doubt_names_the_columns_and_the_option() {
    assert_refused(
        read_content("a.csv", TWO_OF_EACH),
        &[r#"1 "subject", 2 "details""#, "`text_columns`"],
    );
    assert_refused(
        read_with(TWO_OF_EACH, &choosing("details", None)),
        &["`label_columns`"],
    );
}

#[test]
fn options_take_a_name_or_a_number() {
    for options in [choosing("Details", Some("team")), choosing("2", Some("3"))] {
        let file = read_with(TWO_OF_EACH, &options).unwrap();
        assert_eq!(file.labels, ["post", "post", "money", "money"]);
        assert_eq!(texts(&file.inputs)[0], "it never came");
    }
    assert_refused(
        read_with(TWO_OF_EACH, &choosing("body", None)),
        &["no column \"body\""],
    );
    assert_refused(
        read_with(TWO_OF_EACH, &choosing("0", None)),
        &["no column \"0\""],
    );
    assert_refused(
        read_with(TWO_OF_EACH, &choosing("2", Some("details"))),
        &["same column"],
    );
}

#[test]
fn identifiers_are_not_labels() {
    assert_refused(
        read_content("a.csv", "id,text\n1,a b\n2,c d\n"),
        &["`label_columns`"],
    );
}

#[test]
fn a_repeated_name_is_a_doubt() {
    assert_refused(
        read_content("a.csv", "text,text,label\na,b,x\n"),
        &["`text_columns`"],
    );
}

#[test]
fn a_class_that_sounds_like_a_column_makes_no_header() {
    let file = read_content("a.csv", "why,question\nwell done,praise\nhow so,question\n").unwrap();
    assert_eq!(file.labels, ["question", "praise", "question"]);
}

#[test]
fn a_single_class_is_accepted() {
    assert_eq!(
        read_content("a.csv", "it is late,x\nit is wet,x\n")
            .unwrap()
            .labels,
        ["x", "x"]
    );
}

#[test]
fn hints_settle_a_file_of_one_row() {
    let hints = Hints {
        text_columns: vec!["details".into()],
        label_columns: vec!["team".into()],
        texts: Some(1),
        labels: vec!["lost post".into(), "money".into()],
        ..Default::default()
    };
    let options = ReadOptions {
        hints,
        ..Default::default()
    };
    for content in [
        "subject,details,team,mood\nlate box,help,lost post,sad\n",
        "lost post,help\n",
        "text,label\nhelp,lost post\n",
    ] {
        let file = scratch("a.csv", content);
        assert_eq!(
            read_labelled(&file.path, &options).unwrap().labels,
            ["lost post"]
        );
        assert_eq!(streamed_texts(&file.path, &options), ["help"]);
    }
}
