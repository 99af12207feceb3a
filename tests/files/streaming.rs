//! Reading for prediction: exactly one input per record, in order.

use super::*;

fn streamed(name: &str, content: &str) -> Vec<String> {
    streamed_texts(&scratch(name, content).path, &ReadOptions::default())
}

#[test]
fn an_empty_text_is_a_record() {
    for (name, content) in [
        ("a.txt", "a\n\nzzz\nb\n"),
        ("a.csv", "text\na\n\nzzz\nb\n"),
        ("a.csv", "a\n\"\"\nzzz\nb"),
        ("a.csv", "id,text\n1,a\n2,\n3,zzz\n4,b\n"),
        ("a.csv", "text,label\na,\n,x\nzzz,\nb,y\n"),
        (
            "a.jsonl",
            "{\"text\":\"a\"}\n{\"text\":null}\n{\"text\":\"zzz\"}\n{\"text\":\"b\"}",
        ),
        (
            "a.txt",
            "__label__x a\n__label__x\nzzz\n__label__x __label__y b",
        ),
    ] {
        assert_eq!(streamed(name, content), ["a", "", "zzz", "b"], "{content}");
    }
}

#[test]
fn commas_in_sentences_make_no_columns() {
    let lines = ["Hello, where is it?", "\"Express\", they said"];
    let content = lines.join("\n");
    assert_eq!(streamed("a.txt", &content), lines);
    assert_eq!(streamed("a.csv", &content), lines);
    assert_eq!(
        streamed("a.csv", "text\nI paid 1,000\nI paid 2,000"),
        ["I paid 1,000", "I paid 2,000"]
    );
}

#[test]
fn a_short_first_text_is_no_header() {
    assert_eq!(
        streamed("a.txt", "message\nit is late"),
        ["message", "it is late"]
    );
    assert_eq!(
        streamed("a.csv", "T-1,thanks\nT-2,it is late\nT-3,it is wet").len(),
        3
    );
}

#[test]
fn a_file_without_records_gives_no_inputs() {
    for (name, content) in [
        ("a.txt", ""),
        ("a.csv", ""),
        ("a.csv", "text,label\n"),
        ("a.jsonl", ""),
    ] {
        assert!(streamed(name, content).is_empty());
    }
}

#[test]
fn a_long_file_comes_in_chunks_up_to_its_first_fault() {
    let rows: String = (0..10_000)
        .map(|row| format!("{row},row {row}\n"))
        .collect();
    let file = scratch("a.csv", format!("id,text\n{rows}1,too,many\n2,unread\n"));
    let mut chunks: Vec<_> = read_inputs(&file.path, &ReadOptions::default())
        .unwrap()
        .collect();
    assert!(
        chunks
            .pop()
            .unwrap()
            .unwrap_err()
            .to_string()
            .contains("line 10002")
    );
    assert!(chunks.len() > 1);
    let read = chunks
        .iter()
        .flat_map(|chunk| texts(chunk.as_ref().unwrap()));
    assert!(
        read.cloned()
            .eq((0..10_000).map(|row| format!("row {row}")))
    );
}
