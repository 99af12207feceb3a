//! Models as graphs of tensors. The ops add their own methods, and a session runs the result.

mod activation;
mod control;
mod gate;
mod op;
mod parameter;
mod plan;
mod rates;
mod tape;

use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering};

pub use activation::Activation;
pub use parameter::Init;
pub(crate) use {
    control::Control,
    gate::Gate,
    op::Op,
    parameter::{Parameter, ParameterSpec},
    tape::Tape,
};

use crate::Result;
use crate::engine::tensor::{Count, Dim, DropoutSite, Ids, Inputs, Sequences, Shape, Tensor};
use crate::error::ensure;
use crate::kernels::dropout::check_rate;

/// A model's inputs, parameters and operations, for batches up to a size.
///
/// Building one computes nothing: a [`Session`](crate::Session) does, on either back end. Activations are
/// `[tokens, width]`, with the sequences of a batch packed end to end, or `[examples, width]` once
/// pooled. The [layers](crate::nn) add their own parameters and operations.
pub struct Graph {
    id: u32,
    pub(crate) seed: u64,
    /// Whether the CPU multiplies in int8 by the fixed weights that are exact in it.
    pub(crate) is_int8: bool,
    pub(crate) inputs: Inputs,
    pub(crate) slots: Vec<Slot>,
    pub(crate) ops: Vec<Box<dyn Op>>,
    /// Runs of `ops`, each with one op that the CPU takes instead.
    shortcuts: Vec<(Range<usize>, Box<dyn Op>)>,
    pub(crate) parameters: Vec<Parameter>,
    /// Prefixes of parameters' names, each with the factor on their learning rate, or none to freeze them.
    rates: Vec<(String, Option<f32>)>,
    pub(crate) constants: Vec<(Tensor, Vec<f32>)>,
    dropout_sites: u64,
    /// Where the backward starts: tensors, each with its gradient.
    pub(crate) seeds: Vec<(Tensor, Tensor)>,
    pub(crate) watched: Vec<usize>,
    /// Those of each unfused attention, before dropout.
    pub(crate) attention_weights: Vec<Tensor>,
    /// A [`Control`].
    pub(crate) control: Tensor,
    /// For each loss, in order: the running loss and hits of each of its rows.
    pub(crate) totals: Vec<Tensor>,
}

#[derive(Debug)]
pub(crate) struct Slot {
    pub(crate) shape: Shape,
    pub(crate) storage: Storage,
    pub(crate) needs_gradient: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Storage {
    /// Lives from the op that writes it to the last that reads it.
    Transient,
    /// Has a buffer to itself, which starts as zeros.
    Kept,
    /// Lies within another tensor.
    Part { of: usize, start: usize },
}

/// Which sequences and heads of an attention have a matrix of their own in a mask or bias.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Broadcast {
    /// `[queries, keys]`, the same for all.
    Shared,
    /// `[examples, queries, keys]`
    PerExample,
    /// `[heads, queries, keys]`, with this many heads.
    PerHead(usize),
    /// `[examples, heads, queries, keys]`, with this many heads.
    PerExampleAndHead(usize),
}

impl Graph {
    /// An empty graph for batches of up to `batch_size` examples. `seed` decides the parameters'
    /// first values and the dropout masks.
    pub fn new(batch_size: usize, seed: u64) -> Self {
        static GRAPHS: AtomicU32 = AtomicU32::new(0);
        let id = GRAPHS.fetch_add(1, Ordering::Relaxed);
        let shape = Shape::fixed(1, size_of::<Control>() / 4);
        Self {
            id,
            seed,
            is_int8: false,
            inputs: Inputs {
                most_examples: batch_size,
                ..Inputs::default()
            },
            slots: vec![Slot {
                shape,
                storage: Storage::Kept,
                needs_gradient: false,
            }],
            ops: Vec::new(),
            shortcuts: Vec::new(),
            parameters: Vec::new(),
            rates: Vec::new(),
            constants: Vec::new(),
            dropout_sites: 0,
            seeds: Vec::new(),
            watched: Vec::new(),
            attention_weights: Vec::new(),
            control: Tensor {
                graph: id,
                id: 0,
                shape,
            },
            totals: Vec::new(),
        }
    }

    /// One sequence for each example, of up to `longest` tokens.
    pub fn sequences(&mut self, longest: usize) -> Sequences {
        self.sequences_within(longest, longest.saturating_mul(self.inputs.most_examples))
    }

    /// Like [`Self::sequences`], where no batch has more than `tokens` in all. That saves memory.
    pub fn sequences_within(&mut self, longest: usize, tokens: usize) -> Sequences {
        let sequences = Sequences {
            graph: self.id,
            index: self.inputs.sequences.len() as u32,
            longest,
            tokens,
            leading: 0,
        };
        self.inputs.sequences.push(sequences);
        sequences
    }

    /// An input of ids for each token. Set it with [`Batch::ids`](crate::Batch::ids) or [`Batch::bags`](crate::Batch::bags).
    pub fn ids(&mut self, sequences: Sequences) -> Result<Ids> {
        self.check_own(sequences.graph)?;
        let index = self.inputs.ids.len();
        self.inputs.ids.push(Ids { index, sequences });
        Ok(self.inputs.ids[index])
    }

    /// An input `[tokens, width]`. Set it with [`Batch::values`](crate::Batch::values).
    pub fn vectors(&mut self, sequences: Sequences, width: usize) -> Result<Tensor> {
        self.check_own(sequences.graph)?;
        Ok(self.input(Shape::matrix(Count::Tokens(sequences), width)))
    }

    /// An input for an attention's mask or bias. Its matrices have a row for each query of the
    /// batch's longest sequence, and a column for each key of the longest.
    pub fn pairwise(
        &mut self,
        queries: Sequences,
        keys: Sequences,
        broadcast: Broadcast,
    ) -> Result<Tensor> {
        self.check_own(queries.graph)?;
        self.check_own(keys.graph)?;
        Ok(self.input(Shape {
            blocks: match broadcast {
                Broadcast::Shared => Dim::fixed(1),
                Broadcast::PerExample => self.examples(),
                Broadcast::PerHead(heads) => Dim::fixed(heads),
                Broadcast::PerExampleAndHead(heads) => self.examples().times(heads),
            },
            rows: Count::Longest(queries).into(),
            columns: Count::Longest(keys).into(),
        }))
    }

    /// A matrix of `width` columns that is not learned, and stays on the device.
    pub fn constant(&mut self, values: Vec<f32>, width: usize) -> Result<Tensor> {
        ensure!(
            !values.is_empty() && values.len().is_multiple_of(width),
            "constant: {} values do not make rows of {width}",
            values.len()
        );
        let tensor = self.kept(Shape::fixed(values.len() / width, width));
        self.constants.push((tensor, values));
        Ok(tensor)
    }

    /// Lets [`Session::read`](crate::Session::read) read a tensor. Others share buffers, and are gone after a step.
    pub fn keep(&mut self, tensor: Tensor) -> Result<()> {
        self.check_own(tensor.graph)?;
        self.slots[tensor.id].storage = Storage::Kept;
        Ok(())
    }

    /// Lets [`Session::read_gradient`](crate::Session::read_gradient) read a tensor's gradient. Call it before the tensor is used.
    pub fn watch(&mut self, tensor: Tensor) -> Result<()> {
        self.check_own(tensor.graph)?;
        let is_used = |op: &dyn Op| op.inputs().iter().any(|input| input.id == tensor.id);
        ensure!(
            self.slots[tensor.id].needs_gradient || !self.ops.iter().any(|op| is_used(op.as_ref())),
            "watch: {tensor} is already in use; watch it first"
        );
        self.slots[tensor.id].needs_gradient = true;
        self.watched.push(tensor.id);
        Ok(())
    }

    /// An input for the gradient of your own loss by `output`, from which the backward starts. It
    /// [keeps](Self::keep) `output`. Train with [`Session::training_forward`](crate::Session::training_forward).
    pub fn upstream(&mut self, output: Tensor) -> Result<Tensor> {
        self.keep(output)?;
        let gradient = self.kept(output.shape);
        self.inputs.upstreams.push(gradient);
        self.start_backward(output, gradient);
        Ok(gradient)
    }
}

/// What ops build with.
impl Graph {
    pub(crate) fn examples(&self) -> Dim {
        Count::Examples(self.inputs.most_examples).into()
    }

    pub(crate) fn tensor(&mut self, shape: Shape) -> Tensor {
        self.slots.push(Slot {
            shape,
            storage: Storage::Transient,
            needs_gradient: false,
        });
        Tensor {
            graph: self.id,
            id: self.slots.len() - 1,
            shape,
        }
    }

    pub(crate) fn kept(&mut self, shape: Shape) -> Tensor {
        let tensor = self.tensor(shape);
        self.slots[tensor.id].storage = Storage::Kept;
        tensor
    }

    pub(crate) fn input(&mut self, shape: Shape) -> Tensor {
        let tensor = self.kept(shape);
        self.inputs.tensors.push(tensor);
        tensor
    }

    pub(crate) fn start_backward(&mut self, tensor: Tensor, gradient: Tensor) {
        self.seeds.push((tensor, gradient));
    }

    pub(crate) fn dropout_site(&mut self, rate: f32) -> Result<DropoutSite> {
        check_rate(rate)?;
        self.dropout_sites += u64::from(rate > 0.0);
        let index = self.dropout_sites;
        Ok(DropoutSite { index, rate })
    }

    pub(crate) fn has_dropout(&self) -> bool {
        self.dropout_sites > 0
    }

    pub(crate) fn push(&mut self, op: impl Op + 'static) -> Result<()> {
        let inputs = op.inputs();
        inputs
            .iter()
            .try_for_each(|input| self.check_own(input.graph))?;
        let needs_gradient = inputs
            .iter()
            .any(|input| self.slots[input.id].needs_gradient);
        for output in op.outputs() {
            self.slots[output.id].needs_gradient = needs_gradient;
        }
        self.ops.push(Box::new(op));
        Ok(())
    }

    /// Has the CPU run `op` in place of the last `count` ops. It suits a form with less arithmetic in
    /// more parts, since on a GPU each part would be a dispatch, which costs more than it saves.
    pub(crate) fn shorten_on_cpu(&mut self, count: usize, op: impl Op + 'static) {
        let replaced = self.ops.len() - count..self.ops.len();
        self.shortcuts.push((replaced, Box::new(op)));
    }

    pub(crate) fn take_shortcuts(&mut self) {
        while let Some((replaced, op)) = self.shortcuts.pop() {
            self.ops.splice(replaced, [op]);
        }
    }

    pub(crate) fn needs_gradient(&self, tensor: Tensor) -> Result<bool> {
        self.check_own(tensor.graph)?;
        Ok(self.slots[tensor.id].needs_gradient)
    }

    pub(crate) fn check_ids(&self, ids: Ids) -> Result<()> {
        self.check_own(ids.sequences.graph)
    }

    pub(crate) fn check_own(&self, graph: u32) -> Result<()> {
        ensure!(
            graph == self.id,
            "a tensor or an input of another graph was passed to this one"
        );
        Ok(())
    }
}

impl std::fmt::Debug for Graph {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_list()
            .entries(self.ops.iter().map(|op| op.name()))
            .finish()
    }
}
