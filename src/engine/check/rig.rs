//! Builds a case's graph along with a random batch for it, and runs them.

use std::ops::RangeInclusive;

use super::{Case, dot};
use crate::engine::tensor::{Count, Dim, Shape};
use crate::{AdamW, Batch, Device, Graph, Ids, Init, Result, Sequences, Session, Targets, Tensor};

/// The batch has fewer examples than the graph has room for.
const EXAMPLES: usize = 3;
/// The elements after each buffer's end that must stay as they are.
const GUARD: usize = 64;

pub(super) struct Rig {
    pub graph: Graph,
    batch: Batch<'static>,
    random: fastrand::Rng,
    lengths: Vec<(Sequences, Vec<usize>)>,
    /// The inputs that have gradients, with their values.
    variables: Vec<(Tensor, Vec<f32>)>,
    /// The objective is the sum of these tensors' dot products with the weights beside them, and the loss.
    outputs: Vec<(Tensor, Vec<f32>)>,
}

/// Moves one input or parameter, counted in the order of [`Results::gradients`].
#[derive(Clone, Copy)]
pub(super) struct Nudge<'a> {
    pub variable: usize,
    pub direction: &'a [f32],
    pub step: f32,
}

pub(super) struct Results {
    pub objective: f64,
    /// Those of the inputs, then of the parameters.
    pub gradients: Vec<Vec<f32>>,
    values: Vec<Vec<f32>>,
}

impl Results {
    pub fn arrays(&self) -> impl Iterator<Item = &Vec<f32>> {
        self.values.iter().chain(&self.gradients)
    }
}

impl Rig {
    pub fn odd(&mut self, sizes: RangeInclusive<u32>) -> usize {
        self.random.u32(sizes) as usize | 1
    }

    /// A long, a middling and a short sequence, with room for longer ones.
    pub fn sequences(&mut self, longest: RangeInclusive<u32>) -> Sequences {
        let longest = self.odd(longest);
        let mut lengths = vec![
            longest,
            self.odd(0..=longest as u32 - 1),
            self.random.u32(0..3) as usize,
        ];
        lengths.rotate_left(self.random.u32(0..3) as usize);
        let sequences = self.graph.sequences(longest + 2);
        self.feed(|batch| batch.lengths(sequences, lengths.clone()));
        self.lengths.push((sequences, lengths));
        sequences
    }

    pub fn vectors(&mut self, sequences: Sequences, width: usize) -> Result<Tensor> {
        self.variable(Shape::matrix(Count::Tokens(sequences), width))
    }

    /// A random tensor that comes out of another op, and that the objective also uses directly.
    pub fn variable(&mut self, shape: Shape) -> Result<Tensor> {
        let (input, values) = (self.graph.input(shape), self.draw(shape, 0.5));
        self.graph.watch(input)?;
        self.variables.push((input, values));
        let x = self.graph.add(input, input)?;
        self.score(x, 0.1)?;
        Ok(x)
    }

    /// Sets an input without a gradient to `of` random normal values.
    pub fn fill(&mut self, input: Tensor, of: impl Fn(f32) -> f32) -> Tensor {
        let values: Vec<_> = self.draw(input.shape, 1.0).into_iter().map(of).collect();
        self.feed(|batch| batch.values(input, values));
        input
    }

    /// Bags of up to three ids below `rows`.
    pub fn bags(&mut self, sequences: Sequences, rows: u32) -> Result<Ids> {
        let (ids, tokens) = (
            self.graph.ids(sequences)?,
            self.live(Count::Tokens(sequences).into()),
        );
        let mut bag = |_| {
            (0..self.random.u32(0..4))
                .map(|_| self.random.u32(..rows))
                .collect()
        };
        let bags: Vec<Vec<u32>> = (0..tokens).map(&mut bag).collect();
        self.feed(|batch| batch.bags(ids, bags));
        Ok(ids)
    }

    pub fn classes(&mut self, targets: Targets, logits: Tensor) {
        let rows = self.live(logits.shape.rows);
        let labels: Vec<_> = (0..rows)
            .map(|row| match row % 4 {
                3 => Targets::IGNORED,
                _ => self.random.u32(..logits.width() as u32),
            })
            .collect();
        self.feed(|batch| batch.classes(targets, labels));
    }

    /// Sets a target for each output to `of` a random normal value.
    pub fn numbers(&mut self, targets: Targets, outputs: Tensor, of: impl Fn(f32) -> f32) {
        let numbers = self.draw(outputs.shape, 1.0).into_iter().map(of);
        self.feed(|batch| batch.numbers(targets, numbers));
    }

    /// Adds a tensor's dot product with random weights of this spread to the objective.
    pub fn score(&mut self, tensor: Tensor, spread: f32) -> Result<()> {
        let (upstream, weights) = (
            self.graph.upstream(tensor)?,
            self.draw(tensor.shape, spread),
        );
        self.feed(|batch| batch.values(upstream, weights.clone()));
        self.outputs.push((tensor, weights));
        Ok(())
    }

    fn feed(&mut self, set: impl FnOnce(Batch<'static>) -> Batch<'static>) {
        self.batch = set(std::mem::take(&mut self.batch));
    }

    fn draw(&mut self, shape: Shape, spread: f32) -> Vec<f32> {
        let len = shape.dims().into_iter().map(|dim| self.live(dim)).product();
        Init::Normal(spread).draw(self.random.u64(..), len)
    }

    fn live(&self, dim: Dim) -> usize {
        let of = |wanted| {
            self.lengths
                .iter()
                .filter(move |(it, _)| *it == wanted)
                .flat_map(|(_, lengths)| lengths)
        };
        dim.times
            * match dim.count {
                Count::One => 1,
                Count::Examples(_) => EXAMPLES,
                Count::Tokens(sequences) => of(sequences).sum(),
                Count::Longest(sequences) => of(sequences).copied().max().unwrap_or(0),
            }
    }

    pub async fn run(
        case: &Case,
        device: &Device,
        seed: u64,
        nudge: Option<Nudge<'_>>,
    ) -> Result<Results> {
        let mut rig = Self {
            graph: Graph::new(EXAMPLES + 1, seed),
            batch: Batch::new(EXAMPLES),
            random: fastrand::Rng::with_seed(seed),
            lengths: Vec::new(),
            variables: Vec::new(),
            outputs: Vec::new(),
        };
        let y = (case.build)(&mut rig)?;
        let after = rig.graph.add(y, y)?;
        // Beside a mean loss, whose gradient is small, the rest must be smaller still.
        let spread = if rig.graph.totals.is_empty() {
            1.0
        } else {
            0.01
        };
        rig.score(after, spread)?;

        // Gains of 1 and biases of 0 would hide mistakes.
        let mut weights = rig.graph.first_weights();
        for array in weights.values_mut() {
            let noise = Init::Normal(0.1).draw(rig.random.u64(..), array.values.len());
            add_scaled(&mut array.values, &noise, 1.0);
        }
        if let Some(Nudge {
            variable,
            direction,
            step,
        }) = nudge
        {
            let inputs = rig.variables.iter_mut().map(|(_, values)| values);
            let learning =
                (weights.iter_mut()).filter(|(name, _)| rig.graph.rate_of(name).is_some());
            let all = inputs.chain(learning.map(|(_, array)| &mut array.values));
            all.skip(variable)
                .take(1)
                .for_each(|values| add_scaled(values, direction, step));
        }
        let batch = (rig.variables.iter()).fold(rig.batch, |batch, (input, values)| {
            batch.values(*input, values.clone())
        });

        let mut session = Session::start(device, rig.graph, Some(weights), Some(GUARD))?;
        session.set_sentinels()?;
        session.backward_of_fixed_upstreams(&batch)?;
        let metrics = session.take_metrics().await?;
        let mut results = Results {
            objective: metrics.loss,
            gradients: Vec::new(),
            values: vec![vec![metrics.loss as f32], vec![metrics.accuracy as f32]],
        };
        for (output, weights) in &rig.outputs {
            let values = session.read(*output).await?;
            results.objective += dot(&values, weights);
            results.values.push(values);
        }
        for (input, _) in &rig.variables {
            results.gradients.push(session.read_gradient(*input).await?);
        }
        results.gradients.extend(
            session
                .gradients()
                .await?
                .into_values()
                .map(|array| array.values),
        );

        if case.updates {
            for clip in [0.0, 0.5, 1e6] {
                session.backward_of_fixed_upstreams(&batch)?;
                session.update(&AdamW {
                    learning_rate: 0.1,
                    weight_decay: 0.3,
                    clip,
                    betas: [0.8, 0.95],
                    epsilon: 1e-3,
                })?;
            }
            let mut state = session.state().await?;
            state.remove("optimiser.control");
            results
                .values
                .extend(state.into_values().map(|array| array.values));
        }
        session.check_sentinels().await?;
        Ok(results)
    }
}

fn add_scaled(values: &mut [f32], direction: &[f32], step: f32) {
    values
        .iter_mut()
        .zip(direction)
        .for_each(|(value, along)| *value += step * along);
}
