//! Data and models without a disk, as a browser has them.

use std::io::{Cursor, Write};

use wgpu_attn::files::{ColumnRole, DataFile};
use wgpu_attn::model::Model;
use zip::write::SimpleFileOptions;

use super::*;

fn saved(name: &str) -> PathBuf {
    sample("../models").join(name)
}

fn files_in(folder: &Path) -> Vec<(PathBuf, Vec<u8>)> {
    let paths = fs::read_dir(folder).unwrap().map(|it| it.unwrap().path());
    let file = |path: PathBuf| (path.file_name().unwrap().into(), fs::read(path).unwrap());
    paths.map(file).collect()
}

#[test]
fn a_folder_in_memory_has_a_class_in_each_subfolder() {
    let files = [
        ("spam/2.txt", "win now"),
        ("ham/1.txt", "see you"),
        ("ham/.hidden", "not read"),
        ("README", "left out"),
    ];
    let read =
        |files: &[_]| DataFile::from_folder("mail", files.to_vec()).labelled(&Default::default());
    let file = read(&files).unwrap();
    assert_eq!(file.labels, ["ham", "spam"]);
    assert_eq!(
        file.inputs,
        Inputs::Texts(vec!["see you".into(), "win now".into()])
    );
    assert!(file.notes[0].ends_with("\"README\""), "{:?}", file.notes);

    let refusal = read(&[("ham/deeper/1.txt", "see you")]).unwrap_err();
    assert!(refusal.to_string().contains("text files only"), "{refusal}");
}

#[test]
fn a_preview_has_the_columns_even_if_they_cannot_be_chosen() {
    let data = DataFile::from_bytes(
        "a.csv",
        "id,text,label\n1,good one,yes\n2,bad one,no\n3,so,no\n",
    );
    let columns = data.preview(&ReadOptions::default(), 2).unwrap();
    let roles = Vec::from_iter(columns.iter().map(|it| (&*it.name, it.role)));
    let (text, label) = (Some(ColumnRole::Text), Some(ColumnRole::Label));
    assert_eq!(roles, [("id", None), ("text", text), ("label", label)]);
    assert_eq!(columns[1].cells, ["good one", "bad one"]);

    let options = ReadOptions {
        text_columns: vec!["absent".into()],
        ..ReadOptions::default()
    };
    let columns = data.preview(&options, 2).unwrap();
    assert_eq!(Vec::from_iter(columns.iter().map(|it| it.role)), [None; 3]);
    let lines = DataFile::at(sample("fasttext.txt"));
    assert_eq!(lines.preview(&ReadOptions::default(), 2).unwrap(), []);
}

#[test]
fn a_zip_holds_the_files_that_are_saved() {
    let in_shards = "../fixtures/pretrained/modernbert";
    for name in ["text", "series", "int8", "pretrained-number", in_shards] {
        let model = Model::load(&saved(name)).unwrap();
        assert_eq!(
            Model::from_files(name, files_in(&saved(name))).unwrap(),
            model
        );

        let (desk, bytes) = (TempDir::new().unwrap(), model.to_zip("unpacked").unwrap());
        let [unpacked, folder] = ["unpacked", "saved"].map(|it| desk.path().join(it));
        let mut archive = zip::ZipArchive::new(Cursor::new(&bytes)).unwrap();
        archive.extract(desk.path()).unwrap();
        model.save(&folder).unwrap();
        let [mut given, mut expected] = [&unpacked, &folder].map(|it| files_in(it));
        given.sort();
        expected.sort();
        assert!(given == expected, "{name}");
        assert_eq!(
            Model::from_zip(name, &bytes).unwrap(),
            Model::load(&folder).unwrap()
        );
    }
}

#[test]
fn a_zip_that_is_not_one_model_is_refused() {
    let zip_of = |names: &[&str]| {
        let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
        for name in names {
            archive
                .start_file(*name, SimpleFileOptions::default())
                .unwrap();
            archive.write_all(b"{}").unwrap();
        }
        archive.finish().unwrap().into_inner()
    };
    let stating = |size: u32, flags: u8| {
        let mut zip = zip_of(&["config.json"]);
        // The flags and the unpacked size in the central directory.
        let entry = zip.windows(4).position(|it| it == b"PK\x01\x02").unwrap();
        zip[entry + 8] |= flags;
        zip[entry + 24..][..4].copy_from_slice(&size.to_le_bytes());
        zip
    };
    let streamed = 8;
    for (bytes, said) in [
        (b"text".to_vec(), "not a whole zip archive"),
        (zip_of(&["a.txt"]), "no config.json"),
        (
            zip_of(&["a/config.json", "b/config.json"]),
            "several models",
        ),
        (zip_of(&["a/config.json", "a/b/config.json"]), "damaged"),
        (stating(3_000_000_000, 0), "past the limit"),
        (stating(3_000_000_000, streamed), "past the limit"),
        (stating(1, 0), "not a whole zip archive"),
    ] {
        let refusal = Model::from_zip("m.zip", &bytes).unwrap_err().to_string();
        assert!(
            refusal.starts_with("m.zip") && refusal.contains(said),
            "{refusal}"
        );
    }
}
