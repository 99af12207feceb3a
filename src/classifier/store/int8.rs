//! Models in 8 bits. A matrix is stored as whole numbers and their scales, and is f32 again in memory.

use std::borrow::Cow;

use safetensors::Dtype;
use safetensors::tensor::TensorView;
use serde_json::{Map, Value};

use super::{CONFIG, Cause, Files, Folder};
use crate::Array;
use crate::classifier::model::Model;
use crate::engine::cpu::int8::Rows;

/// The first format with int8, so that earlier releases refuse it. Other models keep the one before.
pub(super) const FORMAT_VERSION: u32 = 3;
/// The key in the configuration that marks such a model.
const MARK: &str = "int8";
/// What the name of a matrix's scales ends in.
pub(super) const SCALE: &str = ".scale";
/// The layers that stay as they are. They are small, and every output goes through all of them.
const HEAD: [&str; 2] = ["pooler.", "classifier."];

impl Model {
    /// Rounds the weights to 8 bits. The model then [saves](Self::save) in about a quarter of the room,
    /// and the CPU multiplies in int8.
    #[must_use]
    pub fn into_int8(mut self) -> Self {
        for (name, array) in &mut self.weights {
            if let Some(lines) = Lines::of(array)
                && !HEAD.iter().any(|it| name.starts_with(it))
            {
                let rounded = Rows::round(&lines.gather(&array.values), lines.len()).widen();
                array.values = lines.scatter(rounded);
            }
        }
        self.is_int8 = true;
        self
    }
}

pub(super) fn mark(files: &mut Files) -> Result<(), Cause> {
    let mut config: Map<String, Value> = serde_json::from_slice(&files[CONFIG])?;
    config.insert("format_version".into(), FORMAT_VERSION.into());
    config.insert(MARK.into(), true.into());
    files.insert(CONFIG.into(), serde_json::to_vec_pretty(&config)?);
    Ok(())
}

pub(super) fn is_marked(folder: Folder) -> bool {
    (folder.object(CONFIG)).is_ok_and(|it| it.get(MARK) == Some(&Value::Bool(true)))
}

/// The rows of a matrix, or its columns, each of which has a scale.
#[derive(Clone, Copy)]
struct Lines {
    height: usize,
    width: usize,
    are_columns: bool,
}

impl Lines {
    fn of(array: &Array) -> Option<Self> {
        let [height @ (1..), width @ (1..)] = array.shape[..] else {
            return None;
        };
        (height.checked_mul(width) == Some(array.values.len())).then_some(Self {
            height,
            width,
            // A scale for each short row of a long table would take much of the room that is saved.
            are_columns: width < 32 && height > 8 * width,
        })
    }

    fn len(self) -> usize {
        if self.are_columns {
            self.height
        } else {
            self.width
        }
    }

    /// The matrix's values, line by line.
    fn gather(self, values: &[f32]) -> Cow<'_, [f32]> {
        match self.are_columns {
            true => transposed(values, self.width).into(),
            false => values.into(),
        }
    }

    /// The reverse of [`Self::gather`].
    fn scatter<T: Copy>(self, lines: Vec<T>) -> Vec<T> {
        match self.are_columns {
            true => transposed(&lines, self.height),
            false => lines,
        }
    }
}

fn transposed<T: Copy>(values: &[T], width: usize) -> Vec<T> {
    let column = |column| values[column..].iter().step_by(width).copied();
    (0..width).flat_map(column).collect()
}

/// A matrix as its whole numbers, and its scales `[rows, 1]` or `[1, columns]`, unless that would change it.
pub(super) fn narrow(array: &Array) -> Option<(Vec<i8>, Array)> {
    let lines = Lines::of(array)?;
    let Rows { bytes, scales } = Rows::exactly(&lines.gather(&array.values), lines.len())?;
    let shape = match lines.are_columns {
        true => vec![1, lines.width],
        false => vec![lines.height, 1],
    };
    Some((
        lines.scatter(bytes),
        Array {
            shape,
            values: scales,
        },
    ))
}

/// The reverse of [`narrow`], for these rows or all. The whole numbers are `[rows, columns, 1]`: a shape
/// that a program which knows nothing of the scales refuses.
pub(super) fn widen(
    numbers: &TensorView,
    scales: &TensorView,
    rows: Option<&[usize]>,
) -> Result<Array, String> {
    let (shape, scale_shape) = (numbers.shape(), scales.shape());
    let (height, width) = match *shape {
        [height @ (1..), width @ (1..), 1]
            if scales.dtype() == Dtype::F32
                && (scale_shape == [height, 1] || scale_shape == [1, width]) =>
        {
            (height, width)
        }
        _ => {
            return Err(format!(
                "is I8 of {shape:?}, which does not go with its scales"
            ));
        }
    };
    let (is_by_row, scales) = (
        scale_shape == [height, 1],
        bytemuck::pod_collect_to_vec::<_, f32>(scales.data()),
    );
    let rows = rows.map_or_else(|| Cow::from_iter(0..height), Cow::from);
    let mut values = Vec::with_capacity(rows.len() * width);
    for &row in rows.iter() {
        let bytes = numbers.data().chunks(width).nth(row).ok_or("lacks rows")?;
        let whole = bytes.iter().map(|it| f32::from(it.cast_signed()));
        match is_by_row {
            true => values.extend(whole.map(|it| it * scales[row])),
            false => values.extend(whole.zip(&scales).map(|(it, scale)| it * scale)),
        }
    }
    let shape = vec![rows.len(), width];
    Ok(Array { shape, values })
}
