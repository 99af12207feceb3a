//! The table of a classifier's tensors.

use super::family::LAYER_PARTS;
use super::{Pretrained, head};

/// One tensor, under our name and that of `transformers`.
pub(crate) struct Entry {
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
    pub(crate) fn encoder_tensors(&self) -> Vec<Entry> {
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
    pub(crate) fn head_tensors(&self, classes: usize) -> [[Entry; 2]; 2] {
        let (theirs, outputs) = (self.family.names().head, [self.dim, classes]);
        [0, 1].map(|it| layer(head::LAYERS[it], theirs[it], &[outputs[it], self.dim]))
    }

    /// All tensors of a classifier.
    pub(crate) fn tensors(&self, classes: usize) -> Vec<Entry> {
        let head = self.head_tensors(classes).into_iter().flatten();
        self.encoder_tensors().into_iter().chain(head).collect()
    }
}
