//! What reading a file gives.

use super::Layout;

/// The examples of a labelled file, in the file's order.
#[derive(Debug, Clone, PartialEq)]
pub struct LabelledFile {
    /// At least one input.
    pub inputs: Inputs,
    /// Each input's label, as written. Where the format itself lists several, they are a JSON list.
    /// A [`Task`](crate::model::Task) makes sense of them.
    pub labels: Vec<String>,
    /// How the file was understood.
    pub layout: Layout,
    /// What the user should be told, such as which lines were left out and why.
    pub notes: Vec<String>,
}

impl LabelledFile {
    /// Leaves out the examples whose label fails the test, and counts them.
    pub(crate) fn retain(&mut self, keeps: impl Fn(&str, &Layout) -> bool) -> usize {
        let are_kept = Vec::from_iter(self.labels.iter().map(|it| keeps(it, &self.layout)));
        if are_kept.contains(&false) {
            self.inputs.retain(|example| are_kept[example]);
            retain_by_index(&mut self.labels, |example| are_kept[example]);
        }
        are_kept.len() - self.labels.len()
    }
}

/// What a model classifies.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Inputs {
    /// Texts, without surrounding white space.
    Texts(Vec<String>),
    /// Several texts an example, such as a subject and a body. Some may be empty.
    SeveralTexts(Vec<Vec<String>>),
    /// Sequences of feature vectors.
    Vectors(VectorSequences),
}

impl Inputs {
    /// The most texts that one example may have.
    pub const MOST_TEXTS: usize = 64;

    /// The number of examples.
    pub fn len(&self) -> usize {
        match self {
            Self::Texts(texts) => texts.len(),
            Self::SeveralTexts(examples) => examples.len(),
            Self::Vectors(sequences) => sequences.lengths.len(),
        }
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// One example's texts. A sequence of vectors has none.
    pub fn texts_of(&self, example: usize) -> &[String] {
        let texts = match self {
            Self::Texts(texts) => texts.get(example).map(std::slice::from_ref),
            Self::SeveralTexts(examples) => examples.get(example).map(Vec::as_slice),
            Self::Vectors(_) => None,
        };
        texts.unwrap_or_default()
    }

    /// The most texts of one example.
    pub fn most_texts(&self) -> usize {
        match self {
            Self::Texts(_) => 1,
            Self::SeveralTexts(examples) => examples.iter().map(Vec::len).fold(1, usize::max),
            Self::Vectors(_) => 0,
        }
    }

    /// Keeps the examples whose numbers pass the test.
    pub fn retain(&mut self, keeps: impl Fn(usize) -> bool) {
        match self {
            Self::Texts(texts) => retain_by_index(texts, keeps),
            Self::SeveralTexts(examples) => retain_by_index(examples, keeps),
            Self::Vectors(VectorSequences {
                features,
                lengths,
                values,
            }) => {
                let example_of = |(example, length): (usize, &usize)| {
                    std::iter::repeat_n(example, length * *features)
                };
                let mut examples = lengths.iter().enumerate().flat_map(example_of);
                values.retain(|_| examples.next().is_some_and(&keeps));
                retain_by_index(lengths, keeps);
            }
        }
    }

    /// No examples yet, of the kind that a layout gives.
    pub(super) fn for_texts_of(layout: &Layout) -> Self {
        match layout.texts.len() {
            ..=1 => Self::Texts(Vec::new()),
            _ => Self::SeveralTexts(Vec::new()),
        }
    }

    pub(super) fn push_texts(&mut self, texts: Vec<String>) {
        match self {
            Self::Texts(all) => all.extend(texts),
            Self::SeveralTexts(all) => all.push(texts),
            Self::Vectors(_) => unreachable!("only the readers of texts push them"),
        }
    }
}

fn retain_by_index<T>(items: &mut Vec<T>, keeps: impl Fn(usize) -> bool) {
    let mut indices = 0..;
    items.retain(|_| indices.next().is_some_and(&keeps));
}

/// Sequences of vectors, packed end to end without padding.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct VectorSequences {
    /// The width of each vector.
    pub features: usize,
    /// The number of steps in each sequence, at least 1.
    pub lengths: Vec<usize>,
    /// `[total steps, features]`, all finite.
    pub values: Vec<f32>,
}
