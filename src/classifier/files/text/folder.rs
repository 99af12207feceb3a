//! A folder per class, with a file per text.

use std::fs;
use std::path::{Path, PathBuf};

use super::{Place, Record, Source};
use crate::classifier::files::limits::RECORD_BYTES;
use crate::classifier::files::lines::Lines;
use crate::classifier::files::wording::{listed, unreadable};
use crate::classifier::files::{DataFile, LabelForm, Labels, Layout, Problem, ReadOptions};

/// What file managers leave behind, besides names that start with a dot.
const LITTER: [&str; 3] = ["Thumbs.db", "desktop.ini", "__MACOSX"];

pub fn open(root: &Path, options: &ReadOptions, labels: Labels) -> Result<Source, Problem> {
    let root = root.to_owned();
    let mut files = Vec::new();
    let mut unused = Vec::new();
    for name in visible_names(&root)? {
        if root.join(&name).is_dir() {
            let inside = visible_names(&root.join(&name)).map_err(|problem| at(&name, problem))?;
            files.extend(inside.iter().map(|file| name.join(file)));
            if inside.is_empty() {
                unused.push(Place::File(name));
            }
        } else if labels == Labels::Required {
            unused.push(Place::File(name));
        } else {
            files.push(name);
        }
    }
    let note = (!unused.is_empty()).then(|| {
        format!(
            "left out, as each class is a folder with a file per text: {}",
            listed(unused)
        )
    });
    let options = options.clone();
    let records = files.into_iter().map(move |file| {
        let text = read_text(&root.join(&file), &options).map_err(|problem| at(&file, problem))?;
        let label = file
            .parent()
            .map(Path::to_string_lossy)
            .unwrap_or_default()
            .into_owned();
        Ok(Record::new(Place::File(file), &text, &label))
    });
    Ok(Source {
        layout: Layout::without_columns("a folder per class", LabelForm::Classes),
        notes: note.into_iter().collect(),
        records: Box::new(records),
    })
}

/// Sorted, because the order of a listing differs between file systems.
fn visible_names(folder: &Path) -> Result<Vec<PathBuf>, Problem> {
    let mut names = Vec::new();
    for entry in fs::read_dir(folder).map_err(unreadable)? {
        let name = entry.map_err(unreadable)?.file_name();
        let shown = name.to_string_lossy();
        if !shown.starts_with('.') && !LITTER.contains(&&*shown) {
            names.push(PathBuf::from(name));
        }
    }
    names.sort();
    Ok(names)
}

fn read_text(path: &Path, options: &ReadOptions) -> Result<String, Problem> {
    let metadata = fs::metadata(path).map_err(unreadable)?;
    if !metadata.is_file() {
        return Err(
            "a class folder holds text files only; name the folder that holds \
            the class folders themselves"
                .into(),
        );
    }
    RECORD_BYTES.check(metadata.len())?;
    Lines::open(DataFile::at(path).open()?, options)?
        .map(|line| Ok(line?.text + "\n"))
        .collect()
}

fn at(entry: &Path, problem: Problem) -> Problem {
    format!("{}: {problem}", Place::File(entry.to_owned()))
}
