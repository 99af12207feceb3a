//! What `bench` times. `benches/pytorch.py` reads these descriptions, and does the same work.

use serde::Serialize;
use wgpu_attn::data::{Features, Labels, MaxIndex};
use wgpu_attn::files::Inputs;
use wgpu_attn::model::{Architecture, Config, Encoder};
use wgpu_attn::train::{Examples, Recipe, Trainer};
use wgpu_attn::{
    Attention, AttentionInputs, Batch, Causal, Device, Graph, Implementation, Result, Session,
};

use super::texts::{CLASSES, queries};

#[derive(Clone, Copy, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub(super) enum Work {
    /// A training step of `train` without arguments.
    MaxIndex,
    /// A training step of the text model, on short queries.
    Text,
    /// A product of two square matrices; or with `backward`, that and the gradients of both.
    Matmul { size: usize, backward: bool },
    /// Self-attention; or with `backward`, that and all three gradients.
    Attention {
        /// Sequences, heads, tokens and width.
        shape: [usize; 4],
        causal: bool,
        backward: bool,
    },
}

/// Work that is ready to be repeated.
pub(super) enum Prepared {
    Training(Box<Trainer>),
    Kernel {
        session: Box<Session>,
        batch: Batch<'static>,
        backward: bool,
    },
}

impl Work {
    pub fn all() -> Vec<Self> {
        let mut all = vec![Self::MaxIndex, Self::Text];
        for size in [512, 4096] {
            all.extend([false, true].map(|backward| Self::Matmul { size, backward }));
        }
        for shape in [[32, 8, 128, 64], [2, 8, 1024, 64], [1, 4, 16_384, 64]] {
            for causal in [false, true] {
                all.extend([false, true].map(|backward| Self::Attention {
                    shape,
                    causal,
                    backward,
                }));
            }
        }
        all
    }

    pub fn name(self) -> String {
        let direction = |backward| {
            if backward {
                "forward+backward"
            } else {
                "forward"
            }
        };
        match self {
            Self::MaxIndex => "max-index step".into(),
            Self::Text => "text step".into(),
            Self::Matmul { size, backward } => format!("matmul {size} {}", direction(backward)),
            Self::Attention {
                shape: [sequences, heads, tokens, width],
                causal,
                backward,
            } => {
                let mask = if causal { "causal" } else { "plain" };
                format!(
                    "attention {sequences}x{heads}x{tokens}x{width} {mask} {}",
                    direction(backward)
                )
            }
        }
    }

    /// The operations that the result needs, by the usual count: a causal mask halves attention's,
    /// and its backward is five matmuls to the forward's two.
    pub fn flops(self) -> Option<f64> {
        match self {
            Self::MaxIndex | Self::Text => None,
            Self::Matmul { size, backward } => {
                Some(2.0 * (size as f64).powi(3) * if backward { 3.0 } else { 1.0 })
            }
            Self::Attention {
                shape: [sequences, heads, tokens, width],
                causal,
                backward,
            } => {
                let pairs = (sequences * heads * tokens) as f64
                    * tokens as f64
                    * if causal { 0.5 } else { 1.0 };
                Some(2.0 * pairs * width as f64 * if backward { 7.0 } else { 2.0 })
            }
        }
    }

    pub fn prepare(self, device: &Device) -> Result<Prepared> {
        match self {
            Self::MaxIndex => {
                let task = MaxIndex::default();
                let config = Config {
                    architecture: Architecture::Attention {
                        dim: task.dim,
                        heads: 4,
                        dropout: 0.1,
                    },
                    features: Features::MaxIndex(task),
                    labels: Labels(task.labels()?),
                };
                training(
                    device,
                    config,
                    Examples::MaxIndex(task),
                    Recipe::max_index(),
                )
            }
            Self::Text => {
                let (texts, classes) = queries();
                let (rows, inputs) = (Vec::from_iter(0..texts.len()), Inputs::Texts(texts));
                let encoder = Encoder {
                    dim: 128,
                    heads: 4,
                    layers: 1,
                    feed_forward: 256,
                    dropout: 0.1,
                };
                let features = Features::learn(&inputs, &rows, None, encoder.dim)?;
                let data = features.encode(&inputs)?.0.labelled(classes)?;
                let config = Config {
                    architecture: Architecture::Encoder(encoder),
                    features,
                    labels: Labels((0..CLASSES).map(|class| class.to_string()).collect()),
                };
                training(device, config, Examples::Fixed(data), Recipe::text())
            }
            Self::Matmul { size, backward } => {
                kernel(device, [1, size, size], backward, |graph, [x]| {
                    let weight =
                        graph.parameter("weight", &[size, size], wgpu_attn::Init::Uniform(1.0))?;
                    graph.matmul_transposed(x, weight)
                })
            }
            Self::Attention {
                shape: [sequences, heads, tokens, width],
                causal,
                backward,
            } => {
                let settings = Attention::new(heads);
                let settings = if causal {
                    settings.causal(Causal::TopLeft)
                } else {
                    settings
                };
                kernel(
                    device,
                    [sequences, tokens, heads * width],
                    backward,
                    |graph, [query, key, value]| {
                        let inputs = AttentionInputs::new(query, key, value);
                        Ok(graph
                            .attention(inputs, settings, Implementation::Fused)?
                            .output)
                    },
                )
            }
        }
    }
}

fn training(
    device: &Device,
    config: Config,
    examples: Examples,
    mut recipe: Recipe,
) -> Result<Prepared> {
    // The run never ends, and stays at its full learning rate.
    (recipe.epochs, recipe.schedule) = (usize::MAX, wgpu_attn::train::Schedule::Constant);
    Ok(Prepared::Training(Box::new(Trainer::new(
        device, config, examples, recipe, 0,
    )?)))
}

/// An op whose inputs and output all have one shape. The random inputs are moved to the device once.
fn kernel<const N: usize>(
    device: &Device,
    [examples, tokens, width]: [usize; 3],
    backward: bool,
    op: impl FnOnce(&mut Graph, [wgpu_attn::Tensor; N]) -> Result<wgpu_attn::Tensor>,
) -> Result<Prepared> {
    let mut graph = Graph::new(examples, 0);
    let sequences = graph.sequences(tokens);
    let mut inputs = (0..N)
        .map(|_| graph.vectors(sequences, width))
        .collect::<Result<Vec<_>>>()?;
    inputs.iter().try_for_each(|input| graph.watch(*input))?;
    let output = op(&mut graph, std::array::from_fn(|index| inputs[index]))?;
    if backward {
        inputs.push(graph.upstream(output)?);
    }

    let mut random = fastrand::Rng::with_seed(0);
    let mut batch = Batch::new(examples).lengths(sequences, vec![tokens; examples]);
    for input in &inputs {
        batch = batch.values(
            *input,
            Vec::from_iter((0..examples * tokens * width).map(|_| 2.0 * random.f32() - 1.0)),
        );
    }
    let session = Box::new(Session::new(device, graph)?);
    let mut prepared = Prepared::Kernel {
        session,
        batch,
        backward,
    };
    prepared.step()?;
    if let Prepared::Kernel { batch, .. } = &mut prepared {
        *batch = inputs
            .into_iter()
            .fold(std::mem::take(batch), Batch::unchanged);
    }
    Ok(prepared)
}

impl Prepared {
    pub fn step(&mut self) -> Result<()> {
        match self {
            Self::Training(trainer) => trainer.step().map(drop),
            Self::Kernel {
                session,
                batch,
                backward: true,
            } => session.backward(batch),
            Self::Kernel {
                session,
                batch,
                backward: false,
            } => session.forward(batch),
        }
    }

    pub fn session(&mut self) -> &mut Session {
        match self {
            Self::Training(trainer) => &mut trainer.network.session,
            Self::Kernel { session, .. } => session,
        }
    }
}
