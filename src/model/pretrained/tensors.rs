//! The table of a classifier's tensors, and reading them from the file that `transformers` writes.

use half::{bf16, f16};
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};

use super::family::LAYER_PARTS;
use super::{Pretrained, head};
use crate::model::storage::Cause;
use crate::{Array, Weights};

/// One tensor, under our name and that of `transformers`.
pub(super) struct Entry {
    pub ours: String,
    pub theirs: String,
    pub shape: Vec<usize>,
}

/// The weight and the bias of a linear layer or a norm. `shape` is the weight's.
fn layer(ours: &str, theirs: &str, shape: &[usize]) -> [Entry; 2] {
    [("weight", shape), ("bias", &shape[..1])].map(|(kind, shape)| Entry {
        ours: format!("{ours}.{kind}"),
        theirs: format!("{theirs}.{kind}"),
        shape: shape.into(),
    })
}

impl Pretrained {
    pub(super) fn encoder_tensors(&self) -> Vec<Entry> {
        let (names, dim, inner) = (self.family.names(), self.dim, self.feed_forward);
        let prefix = names.prefix;
        let table = |(ours, theirs, rows)| Entry {
            ours: format!("embeddings.{ours}.weight"),
            theirs: format!("{prefix}embeddings.{theirs}_embeddings.weight"),
            shape: vec![rows, dim],
        };
        let tables = [
            ("tokens", "word", self.vocabulary),
            ("positions", "position", self.positions),
            ("types", "token_type", self.token_types),
        ];
        let mut entries = Vec::from_iter(tables.into_iter().filter(|it| it.2 > 0).map(table));
        let norm = format!("{prefix}embeddings.LayerNorm");
        entries.extend(layer("embeddings.norm", &norm, &[dim]));

        let (square, row): (&[usize], &[usize]) = (&[dim, dim], &[dim]);
        let (up, down): (&[usize], &[usize]) = (&[inner, dim], &[dim, inner]);
        let shapes = [square, square, square, square, row, up, down, row];
        for index in 0..self.layers {
            for ((ours, theirs), shape) in LAYER_PARTS.iter().zip(names.parts).zip(shapes) {
                let theirs = format!("{prefix}{}.{index}.{theirs}", names.stack);
                entries.extend(layer(&format!("layers.{index}.{ours}"), &theirs, shape));
            }
        }
        entries
    }

    /// The pooler's, and the classifier's.
    pub(super) fn head_tensors(&self, classes: usize) -> [[Entry; 2]; 2] {
        let (theirs, outputs) = (self.family.names().head, [self.dim, classes]);
        [0, 1].map(|it| layer(head::LAYERS[it], theirs[it], &[outputs[it], self.dim]))
    }

    /// All tensors of a classifier.
    pub(super) fn tensors(&self, classes: usize) -> Vec<Entry> {
        let head = self.head_tensors(classes).into_iter().flatten();
        self.encoder_tensors().into_iter().chain(head).collect()
    }

    /// The weights in a safetensors file, under our names. Without `classes` they are the encoder's,
    /// and the pooler's if there is one. Whatever else the file holds belongs to another task.
    pub(super) fn decode(&self, bytes: &[u8], classes: usize) -> Result<Weights, Cause> {
        let file = SafeTensors::deserialize(bytes)
            .map_err(|cause| format!("it is damaged ({cause}); copy or download it again"))?;
        let find = |entry: &Entry| {
            let bare = entry.theirs.strip_prefix(self.family.names().prefix);
            let names = [Some(entry.theirs.as_str()), bare].into_iter().flatten();
            let mut names = names.flat_map(|name| [name.into(), as_in_old_files(name)]);
            names.find_map(|name| file.tensor(&name).ok())
        };
        let [pooler, classifier] = self.head_tensors(classes);
        let mut entries = self.encoder_tensors();
        if classes > 0 || pooler.iter().any(|entry| find(entry).is_some()) {
            entries.extend(pooler);
        }
        if classes > 0 {
            entries.extend(classifier);
        }
        let read = |entry: Entry| {
            let view = find(&entry).ok_or("is missing".into());
            match view.and_then(|view| to_array(&view, entry.shape)) {
                Ok(array) => Ok((entry.ours, array)),
                Err(problem) => Err(format!(
                    "the tensor {:?} {problem}; use a whole checkpoint, with its own config.json",
                    entry.theirs
                )
                .into()),
            }
        };
        entries.into_iter().map(read).collect()
    }
}

fn as_in_old_files(name: &str) -> String {
    name.replace("LayerNorm.weight", "LayerNorm.gamma")
        .replace("LayerNorm.bias", "LayerNorm.beta")
}

fn to_array(view: &TensorView, shape: Vec<usize>) -> Result<Array, String> {
    if view.shape() != shape {
        return Err(format!("has the shape {:?}, not {shape:?}", view.shape()));
    }
    let halves = view.data().as_chunks().0.iter().copied();
    let values: Vec<f32> = match view.dtype() {
        Dtype::F32 => bytemuck::pod_collect_to_vec(view.data()),
        Dtype::F16 => halves.map(f16::from_le_bytes).map(f32::from).collect(),
        Dtype::BF16 => halves.map(bf16::from_le_bytes).map(f32::from).collect(),
        other => return Err(format!("is {other}, not F32, F16 or BF16")),
    };
    match values.iter().all(|it| it.is_finite()) {
        true => Ok(Array { shape, values }),
        false => Err("holds NaN or infinity".into()),
    }
}
