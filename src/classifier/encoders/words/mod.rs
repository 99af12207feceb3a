//! Texts, trained from scratch: each word is a token, and its vector the sum of its pieces'.

mod corpus;
mod several;
mod vocabulary;

use serde::{Deserialize, Serialize};

pub(crate) use vocabulary::Vocabulary;

use super::{Architecture, Dataset, Encode, Encoder, Feed, Tokens};
use crate::classifier::files::Inputs;
use crate::classifier::recipe::{Recipe, epochs};
use crate::error::ensure;
use crate::nn::{Embedding, PositionalEncoding};
use crate::{Graph, Implementation, Init, Result, Sequences, Tensor};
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
    /// Words past this many are ignored. Several texts share them, and the longest is cut first.
    pub max_len: usize,
    /// The texts of an example.
    pub(crate) texts: usize,
    /// It has a file of its own.
    #[serde(skip)]
    pub(crate) vocabulary: Vocabulary,
}

impl TextFeatures {
    pub(super) fn learn(
        inputs: &Inputs,
        rows: &[usize],
        max_len: usize,
        width: usize,
    ) -> Result<Self> {
        let texts = rows.iter().flat_map(|row| inputs.texts_of(*row));
        let corpus = Corpus::new(texts.map(String::as_str), max_len);
        ensure!(!corpus.words.is_empty(), "the training texts have no words");
        let features = Self {
            max_len,
            texts: inputs.most_texts(),
            vocabulary: Vocabulary::learn(&corpus, most_pieces(width)),
        };
        features.check().map(|()| features)
    }

    /// Takes in what was learned from further rows.
    pub(super) fn extend(&mut self, new: &Self, width: usize) {
        (self.max_len, self.texts) = (new.max_len, self.texts.max(new.texts));
        self.vocabulary.extend(&new.vocabulary, most_pieces(width));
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

    /// The tensors that have a row for each of something, with their rows.
    pub(crate) fn tables(&self) -> Vec<(&'static str, usize)> {
        let types = (self.texts > 1).then_some((TYPES, several::types(self.texts)));
        [(EMBEDDING, self.vocabulary.len())]
            .into_iter()
            .chain(types)
            .collect()
    }

    pub(super) fn encode(&self, inputs: &Inputs) -> (Dataset, usize) {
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
        (
            Dataset::new(
                Tokens::Words {
                    words,
                    bags,
                    spellings,
                    types,
                },
                lengths,
            ),
            cut,
        )
    }
}

/// The rows of a table within 128 MiB, which every device can bind.
fn most_pieces(width: usize) -> usize {
    ((1 << 25) / width.max(1)).clamp(1, 200_000)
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
