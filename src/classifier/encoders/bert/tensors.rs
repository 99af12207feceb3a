//! The table of a classifier's tensors.

use std::borrow::Cow;

use super::{Pretrained, head};
use crate::Array;

/// One tensor of `transformers`.
pub(crate) struct Entry {
    /// Its names here: one, or one for each of the equal parts that its rows fall into.
    pub ours: Vec<String>,
    pub theirs: String,
    pub shape: Vec<usize>,
}

/// The weight of a table, a linear layer or a norm, which has this shape, and any bias.
pub(super) fn layer(
    ours: &[impl AsRef<str>],
    theirs: &str,
    shape: &[usize],
    has_bias: bool,
) -> Vec<Entry> {
    let bias = has_bias.then_some(("bias", &shape[..1]));
    let entry = |(kind, shape): (&str, &[usize])| Entry {
        ours: Vec::from_iter(ours.iter().map(|it| format!("{}.{kind}", it.as_ref()))),
        theirs: format!("{theirs}.{kind}"),
        shape: shape.into(),
    };
    Vec::from_iter([("weight", shape)].into_iter().chain(bias).map(entry))
}

impl Entry {
    /// Our tensors, from its values.
    pub fn split(self, mut values: Vec<f32>) -> impl Iterator<Item = (String, Array)> {
        let mut shape = self.shape;
        shape[0] /= self.ours.len();
        let size = values.len() / self.ours.len();
        self.ours.into_iter().map(move |name| {
            let rest = values.split_off(size);
            let (shape, mut values) = (shape.clone(), std::mem::replace(&mut values, rest));
            values.shrink_to_fit();
            (name, Array { shape, values })
        })
    }

    /// The reverse of [`Self::split`], from our tensors in order.
    pub fn stack<'a>(&self, mut parts: Vec<Cow<'a, Array>>) -> Cow<'a, Array> {
        match parts.len() {
            1 => parts.remove(0),
            _ => Cow::Owned(Array {
                shape: self.shape.clone(),
                values: parts.iter().flat_map(|it| &it.values).copied().collect(),
            }),
        }
    }
}

impl Pretrained {
    pub(crate) fn encoder_tensors(&self) -> Vec<Entry> {
        let mut entries = match &self.modern {
            Some(modern) => modern.tensors(self),
            None => self.classic_tensors(),
        };
        let prefix = self.family.names().prefix;
        (entries.iter_mut()).for_each(|it| it.theirs.insert_str(0, prefix));
        entries
    }

    /// The pooler's, and the classifier's.
    pub(crate) fn head_tensors(&self, classes: usize) -> [Vec<Entry>; 2] {
        let ([pooler, classifier], dim) = (self.family.names().head, self.dim);
        [
            match &self.modern {
                Some(modern) => modern.pooler_tensors(pooler, dim),
                None => layer(&head::LAYERS[..1], pooler, &[dim, dim], true),
            },
            layer(&head::LAYERS[1..], classifier, &[classes, dim], true),
        ]
    }

    /// All tensors of a classifier.
    pub(crate) fn tensors(&self, classes: usize) -> Vec<Entry> {
        let head = self.head_tensors(classes).into_iter().flatten();
        self.encoder_tensors().into_iter().chain(head).collect()
    }
}
