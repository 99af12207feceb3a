//! The text formats, well and badly formed.

use super::*;

fn clean_csv() -> String {
    fs::read_to_string(sample("clean.csv")).unwrap()
}

#[test]
fn the_form_of_a_csv_file_does_not_matter() {
    let clean = clean_csv();
    let (header, body) = clean.split_once('\n').unwrap();
    for content in [
        clean.replace('\n', "\r"),
        clean.replace('\n', "\r\r\n"),
        clean.replace('\n', ",,\n"),
        clean.replace(",d", ", d").replace(",b", " , b"),
        clean
            .replace(",l", "|l")
            .replace(",d", "|d")
            .replace(",b", "|b"),
        clean.replace("I was", &format!("\u{feff}{header}\nI was")),
        format!("sep=,\n{clean}"),
        format!("Exported,2026-01-31\nBy,Ann Lee\n\n{clean}"),
        format!("Tickets\nNachricht,Abteilung\n{body}"),
        format!("0,1\n{body}"),
        body.trim_end().to_owned(),
    ] {
        assert_same_as_clean(&read_content("a.csv", &content).unwrap(), &content);
    }
}

#[test]
fn tsv_quotes_enclose_fields_only_if_the_whole_file_agrees() {
    let quoted = format!(
        "text\tlabel\n\"a \"\"b\"\"\"\tx\n{}",
        "c\ty\n".repeat(5_000)
    );
    assert_eq!(
        texts(&read_content("a.tsv", &quoted).unwrap().inputs)[0],
        "a \"b\""
    );
    let spoilt = read_content("a.tsv", quoted + "a 5\" nail\ty\n").unwrap();
    assert_eq!(texts(&spoilt.inputs)[0], "\"a \"\"b\"\"\"");
}

#[test]
fn a_stray_carriage_return_splits_no_record() {
    let file = read_content("a.tsv", "text\tlabel\none\rtwo\tx\n").unwrap();
    assert_eq!(texts(&file.inputs), ["one\rtwo"]);
}

#[test]
fn fasttext_labels_may_stand_anywhere() {
    let file = read_content(
        "a.txt",
        "late again __label__x\n\n__label__y\tpaid, twice\n",
    )
    .unwrap();
    assert_eq!(texts(&file.inputs), ["late again", "paid, twice"]);
    assert_eq!(file.labels, ["x", "y"]);
}

#[test]
fn json_labels_of_any_plain_type_are_read() {
    let lines = ["2.0", "\"2\"", "[2]", "null", "true"]
        .map(|label| format!("{{\"text\": \"a\", \"label\": {label}}}"));
    let file = read_content("no_extension", lines.join("\n")).unwrap();
    assert_eq!(file.labels, ["2", "2", "2", "true"]);
    assert_eq!(file.notes, ["1 record has no label (left out): line 4"]);
}

#[test]
fn doubts_are_noted() {
    for (content, note) in [
        ("text,label\na,x\n,y\n", "no text (left out): line 3"),
        (
            "text,label,\na,x,\nb,c,x\n",
            "past the last named column, which were ignored: line 3",
        ),
        (
            "What did they write?,Team\na b,x\nc d,x\n",
            "line 1 was taken as the header",
        ),
        ("v1,v2\nx,a b\nx,c d\n", "line 1 was taken as the header"),
    ] {
        let notes = read_content("a.csv", content).unwrap().notes;
        assert!(notes.len() == 1 && notes[0].contains(note), "{notes:?}");
    }
}

#[test]
fn accents_spelled_two_ways_are_one_class() {
    let file = read_content("a.csv", "text,label\na,caf\u{e9}\nb,cafe\u{301}\n").unwrap();
    assert_eq!(file.labels, ["café", "café"]);
}

#[test]
fn bad_files_are_refused_with_the_place_and_the_cause() {
    for (name, content, expected) in [
        ("a.csv", "", "no examples"),
        ("a.csv", "text,label\n", "no examples"),
        ("a.csv", "text,label\n\"a,x\nb,y\n", "line 2: a quote"),
        (
            "a.csv",
            "text,label\na,x\n\"b,x\nc,y\n\"d, e\",y\n",
            "line 3: a quote",
        ),
        (
            "a.csv",
            "text,label\r\n\"a\r\nb\",x\r\n\r\nc, d,y\r\n",
            "line 5: there are 3 fields",
        ),
        ("a.csv", "t\0e\0x\0t\0", "`encoding` utf-16le"),
        ("a.txt", "just a text\nand another\n", "no labels"),
        ("a.xlsx", "PK", "not a whole .xlsx file"),
        ("a.xls", "", "save the sheet as .xlsx or CSV"),
        (
            "a.json",
            "{\"text\":{\"0\":\"a\"},\"label\":{\"0\":1}}",
            "orient=\"records\"",
        ),
        (
            "a.json",
            "[{\"text\":\"a\",\"label\":1}, 7]",
            "record 2: this is not a JSON object",
        ),
        (
            "a.jsonl",
            "{\"text\":\"a\",\"label\":1}\n{\"text\":",
            "line 2: this is not a JSON object",
        ),
        (
            "a.jsonl",
            "{\"text\":\"a\",\"label\":1}\n{\"words\":1}",
            "line 2: there is no \"label\", \"text\"",
        ),
        (
            "a.jsonl",
            "{\"text\":\"a\",\"label\":[1,{}]}",
            "line 1: \"label\" holds a list",
        ),
    ] {
        assert_refused(read_content(name, content), &[name, expected]);
    }
    assert_refused(
        read(&sample("absent.csv")),
        &["absent.csv", "cannot be read"],
    );
}

#[test]
fn oversized_records_are_refused() {
    assert_refused(
        read_content("a.csv", "a".repeat(65 << 20)),
        &["line 1", "past the limit"],
    );
    let wide = format!("text,label\na,x{}\n", ",".repeat(20_000));
    assert_refused(read_content("a.csv", wide), &["line 2", "16384 columns"]);
}

#[test]
fn quoted_text_is_short_and_harmless() {
    let content = format!("\u{1b}[2J,{}\n", "y".repeat(500)).repeat(20);
    let message = read_content("a.csv", content).unwrap_err().to_string();
    assert!(
        message.contains("\\u{1b}[2J") && !message.contains(&"y".repeat(41)),
        "{message}"
    );
}

#[test]
fn a_folder_per_class_is_read_in_name_order() {
    let root = TempDir::new().unwrap();
    let write = |name: &str, content: &str| {
        let path = root.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    };
    write("pos/2.txt", "\u{feff}good\r\nfilm\r\n");
    write("pos/1.txt", "great");
    write("neg/1.txt", "dull");
    write("neg/.DS_Store", "\0");
    write("README", "about");
    let file = read(root.path()).unwrap();
    assert_eq!(texts(&file.inputs), ["dull", "great", "good\nfilm"]);
    assert_eq!(file.labels, ["neg", "pos", "pos"]);
    assert!(file.notes[0].contains("README"));

    write("pos/deeper/1.txt", "fine");
    assert_refused(read(root.path()), &["deeper", "class folder"]);
}

#[test]
fn a_file_cut_anywhere_is_read_or_refused_by_name() {
    for name in [
        "quoted_newline.csv",
        "spreadsheet_utf16.txt",
        "numeric_labels.jsonl",
        "unequal_lengths.ts",
    ] {
        let whole = fs::read(sample(name)).unwrap();
        for length in 0..whole.len() {
            match read_content(name, &whole[..length]) {
                Ok(file) => assert_eq!(file.inputs.len(), file.labels.len()),
                Err(error) => assert!(error.to_string().contains(name)),
            }
        }
    }
}
