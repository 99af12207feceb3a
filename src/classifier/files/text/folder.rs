//! A folder per class, with a file per text.

use std::path::Path;

use crate::classifier::files::format::is_data_file;
use crate::classifier::files::layout::Column;
use crate::classifier::files::limits::RECORD_BYTES;
use crate::classifier::files::lines::Lines;
use crate::classifier::files::source::{Entry, Place, Source};
use crate::classifier::files::wording::{listed, quoted};
use crate::classifier::files::{DataFile, LabelForm, Layout, Problem, ReadOptions, Request};

/// What file managers leave behind, besides names that start with a dot.
const LITTER: [&str; 3] = ["Thumbs.db", "desktop.ini", "__MACOSX"];
/// The parts of a data set, which are no classes.
const TRAINING: [&str; 2] = ["train", "training"];
const HELD_OUT: [&str; 7] = [
    "dev",
    "eval",
    "test",
    "testing",
    "val",
    "valid",
    "validation",
];

pub fn open(root: &DataFile, request: Request) -> Result<Source, Problem> {
    let (classes, loose): (Vec<_>, Vec<_>) =
        (visible_names(root)?.into_iter()).partition(|name| root.inside(name).is_folder());
    check_names(&classes, &loose, request)?;
    let (mut files, mut unused) = match request.wants_labels {
        true => (Vec::new(), loose),
        false => (loose, Vec::new()),
    };
    for class in &classes {
        let inside = visible_names(&root.inside(class)).map_err(|it| place(class).blame(it))?;
        files.extend(inside.iter().map(|file| Path::new(class).join(file).into()));
        unused.extend(inside.is_empty().then(|| class.clone()));
    }
    files.sort_by(|a, b| Path::new(a).cmp(Path::new(b)));

    let format = match classes.is_empty() {
        true => "a file per text",
        false => "a folder per class",
    };
    let name = Some("file".to_owned());
    let mut layout = Layout::of(format, LabelForm::Classes);
    layout.declared = classes
        .iter()
        .map(|it| it.to_string_lossy().into())
        .collect();
    if request.options.keep == ["file"] || request.options.keep == ["all"] {
        layout.kept.push(Column { index: 0, name });
    } else {
        super::refuse_columns(request, format)?;
    }
    let (root, options) = (root.clone(), request.options.clone());
    let entries = files
        .into_iter()
        .map(move |file| entry(&root, &file, &options));
    let mut source = Source::new(layout, entries);
    if !unused.is_empty() {
        let unused = listed(unused.iter().map(place));
        let note = format!("left out, as each class is a folder with a file per text: {unused}");
        source.notes.push(note);
    }
    Ok(source)
}

type Name = std::ffi::OsString;

fn check_names(classes: &[Name], loose: &[Name], request: Request) -> Result<(), Problem> {
    let table = loose.iter().find(|it| is_data_file(it.as_ref()));
    if let Some(table) = table.filter(|_| classes.is_empty() || !request.wants_labels) {
        return Err(format!(
            "a file in a folder is one text, but {} has many records; name the files themselves",
            place(table)
        ));
    }
    let named = |usual: &[&str]| {
        let is_usual = |name: &&Name| usual.iter().any(|it| name.eq_ignore_ascii_case(it));
        classes.iter().find(is_usual)
    };
    match (named(&TRAINING), named(&HELD_OUT)) {
        (Some(training), Some(other)) if request.wants_labels && !request.options.exact_labels => {
            Err(format!(
                "{} and {} look like parts of a data set; name the one that holds the class folders, \
                 or pass `exact_labels` if they are classes",
                quoted(&training.to_string_lossy()),
                quoted(&other.to_string_lossy())
            ))
        }
        _ => Ok(()),
    }
}

/// Sorted, because the order of a listing differs between file systems.
fn visible_names(folder: &DataFile) -> Result<Vec<Name>, Problem> {
    let mut names = folder.listing()?;
    names.retain(|name| {
        let shown = name.to_string_lossy();
        !shown.starts_with('.') && !LITTER.contains(&&*shown)
    });
    names.sort();
    Ok(names)
}

fn entry(root: &DataFile, file: &Name, options: &ReadOptions) -> Result<Entry, Problem> {
    let (data, place) = (root.inside(file), place(file));
    if data.is_folder() {
        return Err(place.blame(
            "a class folder holds text files only; name the folder that holds the class folders themselves",
        ));
    }
    let (text, problem) =
        read_text(&data, options).map_or_else(|it| (None, Some(it)), |it| (Some(it), None));
    let (text, is_garbled) = text.unwrap_or_default();
    let class = Path::new(file).parent().unwrap_or(Path::new(""));
    let mut entry = Entry::of_text(place, &text, is_garbled);
    entry.label = class.to_string_lossy().trim().into();
    entry.flaws.problem = problem;
    if let (Place::File(name), [_, ..]) = (&entry.place, &options.keep[..]) {
        entry.kept.push(name.as_str().into());
    }
    Ok(entry)
}

/// Also whether it is garbled.
fn read_text(file: &DataFile, options: &ReadOptions) -> Result<(String, bool), Problem> {
    let content = file.open()?;
    RECORD_BYTES.check(content.len)?;
    Lines::open(content, options)?.try_fold((String::new(), false), |(text, is_garbled), line| {
        line.map(|it| (text + &it.text + "\n", is_garbled || it.is_garbled))
    })
}

fn place(name: &Name) -> Place {
    Place::File(
        name.to_string_lossy()
            .replace(std::path::MAIN_SEPARATOR, "/"),
    )
}
