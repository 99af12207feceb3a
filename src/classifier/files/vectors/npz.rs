//! NumPy's `.npz`: `x` as `[examples, steps, features]`, `y` as `[examples]` or `[examples, labels]`,
//! and optional `lengths`.

use std::io::Read;

use zip::ZipArchive;
use zip::result::ZipError;

use super::npy::Array;
use crate::classifier::files::limits::{EXAMPLES, VALUES};
use crate::classifier::files::origin::Content;
use crate::classifier::files::wording::{listed, quoted};
use crate::classifier::files::{
    LabelForm, LabelledFile, Layout, Problem, Request, VectorSequences, lists, text,
};

type Archive = ZipArchive<Content>;
type Shape = [usize; 3];

const FORMAT: &str = "NumPy .npz";

pub fn read(content: Content, request: Request) -> Result<LabelledFile, Problem> {
    text::refuse_columns(request, FORMAT)?;
    let mut archive = Archive::new(content).map_err(not_an_archive)?;
    // The small arrays come first, so that a mismatch is found before `x` is read.
    let shape @ [examples, steps, features] = with_array(&mut archive, "x", |x| shape_of(&x))?;
    let (labels, form) = match request.wants_labels {
        true => with_array(&mut archive, "y", |y| read_labels(y, examples))?,
        false => (Vec::new(), LabelForm::Unknown),
    };
    let lengths = match archive.index_for_name("lengths.npy") {
        Some(_) => with_array(&mut archive, "lengths", |lengths| {
            read_lengths(lengths, shape)
        })?,
        None => vec![steps; examples],
    };
    let values = with_array(&mut archive, "x", |x| {
        pack(read_padded(x, shape)?, shape, &lengths)
    })?;
    Ok(super::file_of(
        Layout::of(FORMAT, form),
        VectorSequences {
            features,
            lengths,
            values,
        },
        labels,
    ))
}

/// Opens an array for `read`, and puts its name before any problem.
fn with_array<T>(
    archive: &mut Archive,
    name: &str,
    read: impl FnOnce(Array<&mut dyn Read>) -> Result<T, Problem>,
) -> Result<T, Problem> {
    let Some(index) = archive.index_for_name(&format!("{name}.npy")) else {
        let names = archive
            .file_names()
            .flatten()
            .map(|name| quoted(name.trim_end_matches(".npy")));
        return Err(format!(
            "there is no array {name} among [{}]; save the file with numpy.savez(path, x=x, y=y)",
            listed(names)
        ));
    };
    let mut entry = archive.by_index(index).map_err(not_an_archive)?;
    let size = entry.size();
    Array::open(&mut entry as &mut dyn Read, size)
        .and_then(read)
        .map_err(|problem| format!("{name} {problem}"))
}

fn not_an_archive(error: ZipError) -> Problem {
    format!("this is not a whole .npz file ({error}); save it again with numpy.savez")
}

fn shape_of(x: &Array<impl Read>) -> Result<Shape, Problem> {
    let wrong = |way_out: &str| format!("has the shape {:?}; {way_out}", x.shape);
    match x.shape[..] {
        [examples, steps, features] if x.count() > 0 => {
            EXAMPLES
                .check(examples)
                .and(VALUES.check(x.count()))
                .map_err(|limit| format!("is {limit}"))?;
            Ok([examples, steps, features])
        }
        [_, _, _] => Err(wrong("it needs at least one example, step and feature")),
        [_, _] => Err(wrong(
            "it must be [examples, steps, features], so for one feature save x[:, :, None]",
        )),
        _ => Err(wrong("reshape it to [examples, steps, features]")),
    }
}

fn one_per_example<R>(array: Array<R>, examples: usize) -> Result<Array<R>, Problem> {
    if array.shape == [examples] || array.shape == [examples, 1] {
        return Ok(array);
    }
    Err(format!(
        "has the shape {:?}, but x has {examples} examples; save one value for each",
        array.shape
    ))
}

/// A matrix has a 0 or a 1 for each label, which is named after its column's index.
fn read_labels(y: Array<impl Read>, examples: usize) -> Result<(Vec<String>, LabelForm), Problem> {
    let width = match y.shape[..] {
        [rows, width] if rows == examples && width > 1 => width,
        _ => return Ok((one_per_example(y, examples)?.labels()?, LabelForm::Unknown)),
    };
    VALUES
        .check(y.count())
        .map_err(|limit| format!("is {limit}"))?;
    let ticks = read_padded(y, [examples, 1, width])?;
    if let Some(odd) = ticks.iter().find(|it| ![0.0, 1.0].contains(it)) {
        return Err(format!(
            "has several columns and holds {odd}; save one value for each example, or a 0 or 1 for each label"
        ));
    }
    let list = |row: &[f32]| lists::cell_of((0..width).filter(|label| row[*label] == 1.0));
    Ok((ticks.chunks(width).map(list).collect(), LabelForm::Lists))
}

fn read_lengths(
    lengths: Array<impl Read>,
    [examples, steps, _]: Shape,
) -> Result<Vec<usize>, Problem> {
    let lengths = one_per_example(lengths, examples)?.numbers(|length| length)?;
    let checked = lengths.into_iter().enumerate().map(|(index, length)| {
        if length.fract() == 0.0 && (1.0..=steps as f64).contains(&length) {
            return Ok(length as usize);
        }
        Err(format!(
            "at index {index} is {length}; make it a whole number from 1 to {steps}"
        ))
    });
    checked.collect()
}

/// All of an array, with the last index changing fastest.
fn read_padded(
    x: Array<impl Read>,
    [examples, steps, features]: Shape,
) -> Result<Vec<f32>, Problem> {
    let is_fortran_order = x.is_fortran_order;
    let stored = x.numbers(|value| value as f32)?;
    if !is_fortran_order {
        return Ok(stored);
    }
    let reordered = (0..stored.len()).map(|index| {
        let (example, step, feature) = (
            index / features / steps,
            index / features % steps,
            index % features,
        );
        stored[(feature * steps + step) * examples + example]
    });
    Ok(reordered.collect())
}

/// Drops the padding, which may hold anything, and checks the rest.
fn pack(
    mut values: Vec<f32>,
    [_, steps, features]: Shape,
    lengths: &[usize],
) -> Result<Vec<f32>, Problem> {
    let mut packed = 0;
    for (example, length) in lengths.iter().enumerate() {
        let start = example * steps * features;
        let sequence = start..start + length * features;
        if let Some(offset) = values[sequence.clone()]
            .iter()
            .position(|value| !value.is_finite())
        {
            return Err(format!(
                "at [{example}, {}, {}] is {} as a float32; replace it with a number or, if it is \
                 padding, save a lengths array too",
                offset / features,
                offset % features,
                values[start + offset]
            ));
        }
        values.copy_within(sequence, packed);
        packed += length * features;
    }
    values.truncate(packed);
    values.shrink_to_fit();
    Ok(values)
}
