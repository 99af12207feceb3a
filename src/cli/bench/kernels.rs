//! Work that is one op, on random inputs that stay on the device.

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::json;
use wgpu_attn::{
    Array, AttentionInputs, Batch, Broadcast, Causal, Device, FutureExt, Graph, Implementation,
    Init, Sequences, Session, Tensor, Weights,
};

use super::folder::{Case, uniform};
use super::timing::Repeatable;

/// `x · weightᵀ`; or with `backward`, that and the gradients of both.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Matmul {
    /// Rows, input columns and output columns.
    pub shape: [usize; 3],
    pub backward: bool,
}

/// Self-attention; or with `backward`, that and all three gradients.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Attention {
    /// Sequences, heads, the most tokens, and a head's width.
    pub shape: [usize; 4],
    pub mask: Mask,
    pub backward: bool,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Mask {
    Plain,
    Causal,
    /// Sequences of different lengths, with dropout.
    Ragged,
    /// With a window of [`REACH`] on either side.
    Window,
    /// With rotary positions, of [`ROTARY_BASE`].
    Rotary,
    /// With dropout and a relative bias. This and those below are only compiled.
    Relative,
    /// Causal, with dropout, a boolean mask and a bias.
    All,
    /// The same with a window, and the bias is relative.
    AllPositions,
}

/// Those of ModernBERT's local layers. `benches/torch_peer/operations.py` has them too.
const REACH: usize = 64;
const ROTARY_BASE: f32 = 10_000.0;

fn direction(backward: bool) -> &'static str {
    match backward {
        true => "forward+backward",
        false => "forward",
    }
}

impl Matmul {
    pub fn name(self) -> String {
        let direction = direction(self.backward);
        match self.shape {
            [rows, ..] if self.shape == [rows; 3] => format!("matmul {rows} {direction}"),
            [rows, inner, columns] => format!("matmul {rows}x{inner}x{columns} {direction}"),
        }
    }

    pub fn flops(self) -> f64 {
        let products = if self.backward { 3.0 } else { 1.0 };
        2.0 * products * self.shape.iter().map(|it| *it as f64).product::<f64>()
    }

    pub fn problem(self) -> Result<Problem> {
        let [rows, inner, columns] = self.shape;
        Problem::new(vec![rows], ["x"], inner, self.backward, |graph, _, [x]| {
            let weight = graph.parameter("weight", &[columns, inner], Init::Uniform(1.0))?;
            graph.matmul_transposed(x, weight)
        })
    }
}

impl Attention {
    /// The rows with a window or rotary positions, and the full attention of ModernBERT's longest text.
    pub fn positional() -> impl Iterator<Item = Self> {
        let rows = [
            ([2, 8, 1024, 64], Mask::Window),
            ([2, 8, 1024, 64], Mask::Rotary),
            ([1, 12, 8192, 64], Mask::Plain),
            ([1, 12, 8192, 64], Mask::Window),
        ];
        (rows.into_iter()).flat_map(|(shape, mask)| {
            [false, true].map(|backward| Self {
                shape,
                mask,
                backward,
            })
        })
    }

    pub fn name(self) -> String {
        let [sequences, heads, tokens, width] = self.shape;
        let mask = match self.mask {
            Mask::Plain => "plain",
            Mask::Causal => "causal",
            Mask::Ragged => "ragged+dropout",
            Mask::Window => "window",
            Mask::Rotary => "rotary",
            Mask::Relative => "relative bias",
            Mask::All => "all options",
            Mask::AllPositions => "all positions",
        };
        let direction = direction(self.backward);
        format!("attention {sequences}x{heads}x{tokens}x{width} {mask} {direction}")
    }

    /// Ragged ones fall evenly from the most tokens towards a quarter of that.
    fn lengths(self) -> Vec<usize> {
        let [sequences, _, tokens, _] = self.shape;
        let length = |sequence| match self.mask {
            Mask::Ragged => tokens - 3 * tokens * sequence / (4 * sequences),
            _ => tokens,
        };
        (0..sequences).map(length).collect()
    }

    pub fn dropout(self) -> f32 {
        match self.mask {
            Mask::Plain | Mask::Causal | Mask::Window | Mask::Rotary => 0.0,
            Mask::Ragged | Mask::Relative | Mask::All | Mask::AllPositions => 0.1,
        }
    }

    /// By the usual count: a causal mask halves them, and the backward is five matmuls to the
    /// forward's two.
    pub fn flops(self) -> f64 {
        let [_, heads, _, width] = self.shape;
        let visible = |length: usize| match self.mask {
            Mask::Causal => 0.5 * (length as f64).powi(2),
            Mask::Window => {
                let far = length.saturating_sub(REACH) as f64;
                (length as f64).powi(2) - far * (far - 1.0)
            }
            _ => (length as f64).powi(2),
        };
        let pairs: f64 = self.lengths().into_iter().map(visible).sum();
        let products = if self.backward { 7.0 } else { 2.0 };
        2.0 * products * pairs * (heads * width) as f64
    }

    pub fn problem(self, dropout: f32) -> Result<Problem> {
        let [_, heads, _, width] = self.shape;
        let mut settings = wgpu_attn::Attention::new(heads).dropout(dropout);
        settings = match self.mask {
            Mask::Plain | Mask::Ragged | Mask::Relative => settings,
            Mask::Causal | Mask::All => settings.causal(Causal::TopLeft),
            Mask::Window => settings.window(REACH),
            Mask::Rotary => settings.rotary(ROTARY_BASE),
            Mask::AllPositions => settings.causal(Causal::BottomRight).window(REACH),
        };
        let mut pairwise = Vec::new();
        let attend = |graph: &mut Graph, sequences, [query, key, value]: [Tensor; 3]| {
            let mut inputs = AttentionInputs::new(query, key, value);
            let mut array = |name| {
                let array = graph.pairwise(sequences, sequences, Broadcast::PerExample);
                array.inspect(|array| pairwise.push((name, *array)))
            };
            if matches!(self.mask, Mask::All | Mask::AllPositions) {
                inputs = inputs.mask(array("mask")?);
            }
            if self.mask == Mask::All {
                let bias = array("bias")?;
                graph.watch(bias)?;
                inputs = inputs.bias(bias);
            }
            if matches!(self.mask, Mask::Relative | Mask::AllPositions) {
                let table = graph.parameter("table", &[257, heads], Init::Uniform(1.0))?;
                inputs = inputs.relative_bias(table);
            }
            Ok(graph
                .attention(inputs, settings, Implementation::Fused)?
                .output)
        };
        let names = ["query", "key", "value"];
        let mut problem =
            Problem::new(self.lengths(), names, heads * width, self.backward, attend)?;
        problem.inputs.append(&mut pairwise);
        // Only training has dropout. With nothing watched, its step is just the forward.
        problem.trains |= dropout > 0.0;
        Ok(problem)
    }
}

/// A graph of one op, and its inputs.
pub(super) struct Problem {
    graph: Graph,
    sequences: Sequences,
    lengths: Vec<usize>,
    inputs: Vec<(&'static str, Tensor)>,
    output: Tensor,
    trains: bool,
}

impl Problem {
    /// Each of the inputs is `[tokens, width]`.
    fn new<const N: usize>(
        lengths: Vec<usize>,
        names: [&'static str; N],
        width: usize,
        backward: bool,
        op: impl FnOnce(&mut Graph, Sequences, [Tensor; N]) -> wgpu_attn::Result<Tensor>,
    ) -> Result<Self> {
        let mut graph = Graph::new(lengths.len(), 0);
        let sequences = graph.sequences_within(lengths[0], lengths.iter().sum());
        let mut inputs = Vec::new();
        for name in names {
            let input = graph.vectors(sequences, width)?;
            if backward {
                graph.watch(input)?;
            }
            inputs.push((name, input));
        }
        let output = op(
            &mut graph,
            sequences,
            std::array::from_fn(|index| inputs[index].1),
        )?;
        graph.keep(output)?;
        Ok(Self {
            graph,
            sequences,
            lengths,
            inputs,
            output,
            trains: backward,
        })
    }
}

/// A [`Problem`] on a device.
pub(super) struct Kernel {
    session: Session,
    batch: Batch<'static>,
    trains: bool,
}

impl Kernel {
    pub fn start(device: &Device, problem: Problem) -> Result<Self> {
        Ok(Self::with_inputs(device, problem)?.0)
    }

    /// Draws the inputs, and takes the step that moves them to the device.
    fn with_inputs(device: &Device, mut problem: Problem) -> Result<(Self, Weights)> {
        if problem.trains {
            let upstream = problem.graph.upstream(problem.output)?;
            problem.inputs.push(("upstream", upstream));
        }
        let tokens = problem.lengths.iter().sum();
        let mut batch =
            Batch::new(problem.lengths.len()).lengths(problem.sequences, problem.lengths);
        let (mut random, mut arrays) = (fastrand::Rng::with_seed(0), Weights::new());
        for (name, input) in &problem.inputs {
            let array = uniform(&[tokens, input.width()], 1.0, &mut random);
            batch = batch.values(*input, array.values.clone());
            arrays.insert((*name).into(), array);
        }
        let mut kernel = Self {
            session: Session::new(device, problem.graph)?,
            batch,
            trains: problem.trains,
        };
        kernel.step()?;
        let inputs = problem.inputs.iter().map(|(_, input)| *input);
        kernel.batch = inputs.fold(kernel.batch, Batch::unchanged);
        Ok((kernel, arrays))
    }

    pub fn case(device: &Device, problem: Problem) -> Result<Case> {
        let (lengths, output) = (problem.lengths.clone(), problem.output);
        let watched = problem.inputs.clone();
        let (
            Self {
                mut session,
                trains,
                ..
            },
            mut inputs,
        ) = Self::with_inputs(device, problem)?;
        let matrix = |of: Tensor, values: Vec<f32>| Array {
            shape: vec![values.len() / of.width(), of.width()],
            values,
        };
        let mut results = Weights::new();
        results.insert(
            "output".into(),
            matrix(output, session.read(output).block_on()?),
        );
        if trains {
            for (name, input) in watched {
                let gradient = session.read_gradient(input).block_on()?;
                results.insert(name.into(), matrix(input, gradient));
            }
            results.append(&mut session.gradients().block_on()?);
        }
        inputs.append(&mut session.weights().block_on()?);
        Ok(Case {
            details: json!({"lengths": lengths}),
            inputs,
            results,
            run: None,
        })
    }
}

impl Repeatable for Kernel {
    fn step(&mut self) -> Result<()> {
        Ok(match self.trains {
            true => self.session.backward_of_fixed_upstreams(&self.batch),
            false => self.session.forward(&self.batch),
        }?)
    }

    fn session(&mut self) -> Option<&mut Session> {
        Some(&mut self.session)
    }
}
