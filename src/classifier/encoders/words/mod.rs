//! Texts, trained from scratch: each word is a token, and its vector the sum of its pieces'.

mod choice;
mod corpus;
mod counting;
mod format_1;
pub(crate) mod grams;
mod piece;
mod several;
mod vocabulary;

use serde::{Deserialize, Serialize};

pub(crate) use {choice::PieceChoice, piece::Piece, vocabulary::Vocabulary};

use super::{Architecture, Dataset, Encode, Encoder, Feed, LINEAR_TABLE, Tokens, WideSettings};
use crate::classifier::files::Inputs;
use crate::classifier::recipe::{Recipe, epochs};
use crate::error::ensure;
use crate::nn::{Embedding, PositionalEncoding};
use crate::{Array, Graph, Implementation, Init, Result, Sequences, Tensor, Weights};
use corpus::Corpus;

/// The tensor that has a row for each piece of the vocabulary.
pub(crate) const EMBEDDING: &str = "embedding.weight";
/// The tensor of a model of several texts that has a row for each [type](several::types).
const TYPES: &str = "text_types.weight";
/// The spread of new embeddings. Positions are scaled alike, so as not to drown them.
const SCALE: f32 = 0.1;

/// A vocabulary, and a limit on an example's length.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TextFeatures {
    /// The attention ignores words past this many. Several texts share them, and the longest is cut first.
    pub max_len: usize,
    /// The words of each text that the linear path reads, if that is more. They cost it little.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) linear_len: Option<usize>,
    /// The texts of an example.
    pub(crate) texts: usize,
    /// It has a file of its own.
    #[serde(skip)]
    pub(crate) vocabulary: Vocabulary,
    /// The features of the linear path, if there is one. They are in that file too.
    #[serde(skip)]
    pub(crate) grams: Vocabulary,
}

impl TextFeatures {
    pub(super) fn learn(
        choice: PieceChoice,
        inputs: &Inputs,
        rows: &[usize],
        max_len: usize,
        width: usize,
    ) -> Result<Self> {
        let features = Self {
            max_len,
            linear_len: None,
            texts: inputs.most_texts(),
            vocabulary: choose_pieces(choice, inputs, rows, max_len, width)?,
            grams: Vocabulary::default(),
        };
        ensure!(
            features.vocabulary.len() > 0,
            "no two training texts share a word or a part of one, so there is nothing to learn from; add examples"
        );
        features.check().map(|()| features)
    }

    /// Takes in further rows, and fits the tables in `weights` to them. What is new starts at zero.
    pub(super) fn extend(
        &mut self,
        choice: PieceChoice,
        inputs: &Inputs,
        rows: &[usize],
        max_len: usize,
        width: usize,
        weights: &mut Weights,
    ) -> Result<()> {
        let old = &self.vocabulary;
        let new = choose_pieces(choice, inputs, rows, max_len, width)?;
        let extended = Self {
            max_len,
            linear_len: self.linear_len,
            texts: self.texts.max(inputs.most_texts()),
            vocabulary: choice.merge(old, &new, choice.most(rows.len(), width).max(old.len())),
            grams: self.grams.clone(),
        };
        extended.check()?;
        let sources = extended.vocabulary.pieces().iter();
        let sources = sources.map(|it| old.row(it).map(|row| row as usize));
        rearrange(weights, EMBEDDING, [old.len(), width], sources)?;
        if extended.texts > self.texts {
            let known = if self.texts > 1 {
                several::types(self.texts)
            } else {
                0
            };
            let sources = (0..several::types(extended.texts)).map(Some);
            rearrange(weights, TYPES, [known, width], sources)?;
        }
        *self = extended;
        Ok(())
    }

    /// Chooses the features of a linear path with so many outputs, beside any that it has. Unless
    /// the user has said where a text `is_cut`, it reads on past the attention.
    pub(super) fn widen(
        &mut self,
        inputs: &Inputs,
        is_cut: bool,
        outputs: usize,
        weights: &mut Weights,
    ) -> Result<()> {
        if is_cut || self.grams.len() == 0 {
            self.linear_len = (!is_cut).then(|| self.max_len.saturating_mul(4));
        }
        let numbers = (80 * inputs.len()).clamp(3_500_000, 1 << 25);
        let most = (numbers / outputs).min(numbers / 8).max(self.grams.len());
        let new = grams::choose(inputs, self.linear_len(), most);
        let grams = PieceChoice::Shared.merge(&self.grams, &new, most);
        if weights.contains_key(LINEAR_TABLE) {
            let sources = grams
                .pieces()
                .iter()
                .map(|it| self.grams.row(it).map(|row| row as usize));
            rearrange(weights, LINEAR_TABLE, [self.grams.len(), outputs], sources)?;
        }
        self.grams = grams;
        Ok(())
    }

    pub(crate) fn linear_len(&self) -> usize {
        self.linear_len.unwrap_or(0).max(self.max_len)
    }

    pub(super) fn wide(&self) -> Option<WideSettings> {
        (self.grams.len() > 0).then_some(WideSettings {
            width: self.grams.len(),
            favours_rare: true,
            cost: 2.0,
            attention_share: 0.3,
        })
    }

    pub(super) fn check(&self) -> Result<()> {
        let (texts, most) = (self.texts, Inputs::MOST_TEXTS);
        ensure!(
            (1..=most).contains(&texts),
            "an example has from 1 to {most} texts"
        );
        ensure!(
            self.max_len >= 2 * texts - 1,
            "`max_len` leaves no room for {texts} texts"
        );
        Ok(())
    }

    pub(super) fn encode(&self, inputs: &Inputs) -> (Dataset, usize) {
        let tasks = counting::tasks(inputs);
        let count = |_| counting::encode(&self.grams, inputs, &tasks, self.linear_len());
        let (for_attention, wide) = (|| self.words(inputs), || self.wide().map(count));
        let ((data, cut), wide) = match tasks.len() > 1 {
            true => rayon::join(for_attention, wide),
            false => (for_attention(), wide()),
        };
        (Dataset { wide, ..data }, cut)
    }

    /// What the attention reads, and how many examples were cut.
    fn words(&self, inputs: &Inputs) -> (Dataset, usize) {
        let text = |at: usize| {
            inputs
                .texts_of(at / self.texts)
                .get(at % self.texts)
                .map_or("", |it| it)
        };
        // With one more word of each text, their sum shows whether any was cut.
        let most_words = self.max_len.saturating_add(usize::from(self.texts > 1));
        let mut corpus = Corpus::new((0..inputs.len() * self.texts).map(text), most_words);
        let mut bags = Vec::from_iter(corpus.distinct.iter().map(|word| self.vocabulary.bag(word)));
        // Positions alone would still give some answer, and often a confident one.
        corpus.empty_texts_without(|word| !bags[word as usize].is_empty());
        let types = match self.texts {
            1 => Vec::new(),
            texts => several::join(&mut corpus, texts, self.max_len),
        };
        bags.resize(corpus.distinct.len(), Vec::new());
        let Corpus {
            words,
            distinct: spellings,
            lengths,
            cut,
        } = corpus;
        let tokens = Tokens::Words {
            words,
            bags,
            spellings,
            types,
        };
        (Dataset::new(tokens, lengths), cut)
    }
}

fn choose_pieces(
    choice: PieceChoice,
    inputs: &Inputs,
    rows: &[usize],
    max_len: usize,
    width: usize,
) -> Result<Vocabulary> {
    let examples = Vec::from_iter(rows.iter().map(|row| inputs.texts_of(*row)));
    let texts = examples.iter().copied().flatten();
    let corpus = Corpus::new(texts.map(String::as_str), max_len);
    ensure!(!corpus.words.is_empty(), "the training texts have no words");
    Ok(choice.choose(&examples, &corpus, choice.most(rows.len(), width)))
}

/// Replaces a table of this shape by the rows that `sources` names, with zeros for those that it lacks.
fn rearrange(
    weights: &mut Weights,
    name: &str,
    [height, width]: [usize; 2],
    sources: impl ExactSizeIterator<Item = Option<usize>>,
) -> Result<()> {
    let table = weights.entry(name.into()).or_default();
    ensure!(
        height == 0 || table.shape == [height, width],
        "the model's tensor {name:?} has the shape {:?}, not [{height}, {width}]",
        table.shape
    );
    let (shape, zeros) = (vec![sources.len(), width], vec![0.0; width]);
    let row = |row: usize| table.values.get(row * width..(row + 1) * width);
    let values = Vec::from_iter(sources.map(|it| it.and_then(row).unwrap_or(&zeros))).concat();
    *table = Array { shape, values };
    Ok(())
}

impl Encode for (&Architecture, &TextFeatures) {
    fn build(
        &self,
        graph: &mut Graph,
        sequences: Sequences,
        implementation: Implementation,
    ) -> Result<(Feed, Tensor)> {
        let (layers, features) = self;
        let table = |rows| Embedding::new(rows, layers.dim()).init(Init::Normal(SCALE));
        let pieces = graph.ids(sequences)?;
        let mut x =
            table(features.vocabulary.len())
                .sparse(true)
                .apply(graph, "embedding", pieces)?;
        let kinds = (features.texts > 1)
            .then(|| graph.ids(sequences))
            .transpose()?;
        if let Some(kinds) = kinds {
            let types = table(several::types(features.texts)).apply(graph, "text_types", kinds)?;
            x = graph.add(x, types)?;
        }
        let feed: Feed = Box::new(move |mut batch, chosen| {
            let Tokens::Words {
                words, bags, types, ..
            } = chosen.all
            else {
                return None;
            };
            if let Some(kinds) = kinds {
                let types = Some(types).filter(|it| it.len() == words.len())?;
                batch = batch.ids(kinds, chosen.of(types).map(u32::from));
            }
            let bags = chosen
                .places
                .iter()
                .map(|place| &bags[words[*place] as usize]);
            Some(batch.bags_by(pieces, bags, |bag, all| chosen.thinning.thin(bag, all)))
        });
        Ok((
            feed,
            layers.summarise(graph, x, implementation, add_positions)?,
        ))
    }

    fn recipe(&self, examples: usize) -> Recipe {
        recipe(examples)
    }
}

fn add_positions(encoder: &Encoder, graph: &mut Graph, x: Tensor) -> Result<Tensor> {
    let x = PositionalEncoding::new().scale(SCALE).apply(graph, x)?;
    graph.dropout(x, encoder.dropout * (2.0 - encoder.dropout))
}

impl Recipe {
    /// For texts.
    pub fn text() -> Self {
        Self {
            token_dropout: 0.1,
            piece_dropout: 0.5,
            ..Self::plain(10)
        }
    }
}

pub(super) fn recipe(examples: usize) -> Recipe {
    Recipe {
        epochs: epochs(examples, 1000.0, 100),
        ..Recipe::text()
    }
}
