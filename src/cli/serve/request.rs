//! The body of `/predict`.

use std::fmt;

use anyhow::bail;
use hyper::StatusCode;
use serde::de::{SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use wgpu_attn::data::Features;
use wgpu_attn::files::{Hints, Inputs};
use wgpu_attn::model::Model;

use super::example::{Cutting, Example};
use super::refusal::Refusal;
use super::scores::{Function, Style};

/// As text-embeddings-inference has it, which also passes over keys that it does not know.
#[derive(Deserialize)]
#[serde(expecting = "an object with `inputs`")]
struct Body {
    inputs: Nested,
    raw_scores: Option<bool>,
    truncate: Option<bool>,
    truncation_direction: Option<Direction>,
    /// Hugging Face's `InferenceClient` always sends these, and expects a batch in return.
    parameters: Option<Parameters>,
}

#[derive(Deserialize)]
enum Direction {
    #[serde(alias = "left")]
    Left,
    #[serde(alias = "right")]
    Right,
}

#[derive(Default, Deserialize)]
struct Parameters {
    top_k: Option<std::num::NonZeroUsize>,
    function_to_apply: Option<Function>,
}

pub struct Request {
    pub examples: Vec<Example>,
    pub cutting: Cutting,
    pub style: Style,
}

/// Reads the requests for one model.
pub struct Reader {
    kind: Kind,
    pub most_examples: usize,
}

enum Kind {
    Texts { most: usize, hints: Hints },
    Steps { width: usize },
}

impl Reader {
    pub fn new(model: &Model, most_examples: usize) -> anyhow::Result<Self> {
        let kind = match &model.config.features {
            Features::Vectors(vectors) => Kind::Steps {
                width: vectors.width(),
            },
            texts if texts.are_texts() => Kind::Texts {
                most: texts.texts().unwrap_or(2),
                hints: model.hints(),
            },
            _ => bail!("a model of the built-in task takes no inputs; serve one trained on a file"),
        };
        Ok(Self {
            kind,
            most_examples,
        })
    }

    /// The least that the model takes.
    pub fn probe(&self) -> Example {
        match self.kind {
            Kind::Texts { .. } => Example::Texts(vec!["a".into()]),
            Kind::Steps { width } => Example::Steps {
                values: vec![0.0; width],
                width,
            },
        }
    }

    pub fn read(&self, body: &[u8]) -> Result<Request, Refusal> {
        let body: Body = serde_json::from_slice(body).map_err(|error| match error.is_data() {
            true => Refusal::invalid(error),
            false => Refusal::new(StatusCode::BAD_REQUEST, format!("broken JSON: {error}")),
        })?;
        let example_depth = match self.kind {
            Kind::Texts { .. } => 1,
            Kind::Steps { .. } => 2,
        };
        let is_batch = body.inputs.depth() > example_depth;
        let inputs = match is_batch {
            true => body.inputs.into_items(),
            false => vec![body.inputs],
        };
        let (count, most) = (inputs.len(), self.most_examples);
        if count > most {
            return Err(Refusal::too_large(format!(
                "the batch has {count} inputs, and may have {most}"
            )));
        }
        let examples = inputs.into_iter().map(|it| self.example(it));
        let examples = examples.collect::<Option<_>>();
        let is_batch = is_batch || body.parameters.is_some();
        let parameters = body.parameters.unwrap_or_default();
        let raw = (body.raw_scores == Some(true)).then_some(Function::None);
        Ok(Request {
            examples: examples.ok_or_else(|| Refusal::invalid(self.expectation()))?,
            cutting: match (body.truncate, body.truncation_direction) {
                (Some(false), _) => Cutting::Never,
                (_, Some(Direction::Left)) => Cutting::Start,
                (_, Some(Direction::Right)) => Cutting::End,
                (_, None) => Cutting::AsPredictDoes,
            },
            style: Style {
                is_batch,
                function: raw.or(parameters.function_to_apply),
                top_k: parameters.top_k.map_or(usize::MAX, Into::into),
            },
        })
    }

    fn example(&self, input: Nested) -> Option<Example> {
        let items = Some(input.into_items()).filter(|it| !it.is_empty())?;
        match self.kind {
            Kind::Texts { most, .. } if items.len() > most => None,
            Kind::Texts { ref hints, .. } => {
                let texts = items.iter().map(Nested::text);
                let texts = texts.collect::<Option<Vec<_>>>()?;
                Some(Example::Texts(match texts.len() {
                    1 => hints.placed(Inputs::Texts(texts)).texts_of(0).into(),
                    _ => texts,
                }))
            }
            Kind::Steps { width } => {
                let mut values = Vec::new();
                for step in items {
                    for number in Some(step.into_items()).filter(|it| it.len() == width)? {
                        values.push(number.number()?);
                    }
                }
                values.shrink_to_fit();
                Some(Example::Steps { values, width })
            }
        }
    }

    fn expectation(&self) -> String {
        match self.kind {
            Kind::Texts { most: 1, .. } => {
                r#"this model takes one text: `inputs` is "text", or a batch [["text"], ["text"]]"#
                    .into()
            }
            Kind::Texts { most, .. } => format!(
                r#"`inputs` is "text", a list of 1 to {most} texts for one answer, or a batch of such lists"#
            ),
            Kind::Steps { width } => format!(
                "`inputs` is a list of steps, each a list of {width} numbers within the range of \
                 f32, or a batch of such lists"
            ),
        }
    }
}

/// What `inputs` may be. Unlike a `serde_json::Value`, it takes at most some 25 times its JSON's bytes.
enum Nested {
    Text(Box<str>),
    Number(f32),
    List(Box<[Nested]>),
}

impl Nested {
    /// The lists around its first value.
    fn depth(&self) -> usize {
        match self {
            Self::List(items) => 1 + items.first().map_or(0, Self::depth),
            _ => 0,
        }
    }

    /// A lone value stands for a list of one.
    fn into_items(self) -> Vec<Self> {
        match self {
            Self::List(items) => items.into(),
            lone => vec![lone],
        }
    }

    /// As a file's reader leaves it.
    fn text(&self) -> Option<String> {
        match self {
            Self::Text(text) => Some(text.replace('\0', " ").trim().into()),
            _ => None,
        }
    }

    fn number(&self) -> Option<f32> {
        match self {
            Self::Number(number) if number.is_finite() => Some(*number),
            _ => None,
        }
    }
}

impl<'de> Deserialize<'de> for Nested {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_any(NestedVisitor)
    }
}

struct NestedVisitor;

impl<'de> Visitor<'de> for NestedVisitor {
    type Value = Nested;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a text, a number or a list")
    }

    fn visit_str<E>(self, text: &str) -> Result<Nested, E> {
        Ok(Nested::Text(text.into()))
    }

    fn visit_f64<E>(self, number: f64) -> Result<Nested, E> {
        Ok(Nested::Number(number as f32))
    }

    fn visit_i64<E>(self, number: i64) -> Result<Nested, E> {
        Ok(Nested::Number(number as f32))
    }

    fn visit_u64<E>(self, number: u64) -> Result<Nested, E> {
        Ok(Nested::Number(number as f32))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Nested, A::Error> {
        let items = std::iter::from_fn(|| list.next_element().transpose());
        items.collect::<Result<_, _>>().map(Nested::List)
    }
}
