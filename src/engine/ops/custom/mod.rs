//! Ops of your own: a [`Function`] for the output, and one for each input's gradient.
//!
//! [`check::Case::new`](crate::check::Case::new) checks one as the built-in ops are checked.
//!
//! ```no_run
#![doc = include_str!("../../../../examples/custom_op.rs")]
//! ```

mod function;
mod node;

pub use function::{Function, Matrix};

use crate::Result;
use crate::engine::graph::Graph;
use crate::engine::tensor::{Dim, Shape, Tensor};
use crate::error::ensure;
use node::Node;

/// What a gradient's function can read besides the inputs: the output, and its gradient.
const OUTPUT_NAMES: [&str; 2] = ["y", "d_y"];
/// Every WebGPU device binds 8 buffers, and one is for the result.
const MOST_READS: usize = 7;

/// An op of your own. Like a [layer](crate::nn), it is a description that `apply` adds to a graph.
#[derive(Debug, Clone)]
#[must_use]
pub struct Op {
    name: &'static str,
    forward: Function,
    gradients: Vec<(&'static str, Function)>,
    width: Option<usize>,
}

impl Op {
    /// An op whose inputs are the tensors that `forward` reads, in that order. Its output has the
    /// shape of the first. `name` stands in errors and profiles.
    pub fn new(name: &'static str, forward: Function) -> Self {
        Self {
            name,
            forward,
            gradients: Vec::new(),
            width: None,
        }
    }

    /// Gives the output this many columns instead.
    pub fn width(self, width: usize) -> Self {
        let width = Some(width);
        Self { width, ..self }
    }

    /// Gives the gradient of an input, in that input's shape. The function may read the inputs, the
    /// output `y` and its gradient `d_y`. An input that depends on nothing learned needs none.
    pub fn gradient(mut self, input: &'static str, function: Function) -> Self {
        self.gradients.push((input, function));
        self
    }

    /// Adds the op to a graph, and returns its output. Any tensors will do, parameters too.
    ///
    /// Its WGSL is compiled when a session is made on a GPU, which fails with the compiler's message.
    pub fn apply(&self, graph: &mut Graph, inputs: &[Tensor]) -> Result<Tensor> {
        self.check(inputs.len())?;
        let first = inputs[0].shape;
        let columns = self.width.map_or(first.columns, Dim::fixed);
        let result = graph.tensor(Shape { columns, ..first });
        graph.push(Node {
            name: self.name,
            function: self.forward.clone(),
            reads: inputs.into(),
            result,
            gradients: self.gradients.clone(),
            gradient_of: None,
        })?;
        Ok(result)
    }

    fn check(&self, given: usize) -> Result<()> {
        let (op, inputs) = (self.name, &self.forward.reads);
        ensure!(
            given == inputs.len(),
            "{op}: it takes the inputs {inputs:?}, but was given {given}"
        );
        for name in inputs {
            let is_in_name = |it: char| it.is_ascii_alphanumeric() || it == '_';
            ensure!(
                name.starts_with(|it: char| it.is_ascii_alphabetic())
                    && name.chars().all(is_in_name)
                    && !OUTPUT_NAMES.contains(name),
                "{op}: {name:?} cannot name an input; take a name of WGSL other than {OUTPUT_NAMES:?}"
            );
        }
        check_reads(op, inputs, inputs)?;
        let known = [inputs, &OUTPUT_NAMES[..]].concat();
        for (index, (input, function)) in self.gradients.iter().enumerate() {
            ensure!(
                inputs.contains(input),
                "{op}: it has a gradient for {input:?}, which is not among its inputs {inputs:?}"
            );
            ensure!(
                self.gradients[..index].iter().all(|it| it.0 != *input),
                "{op}: it has two gradients for {input:?}"
            );
            check_reads(op, &function.reads, &known)?;
        }
        Ok(())
    }
}

fn check_reads(op: &str, reads: &[&str], known: &[&str]) -> Result<()> {
    ensure!(
        (1..=MOST_READS).contains(&reads.len()),
        "{op}: a function reads from 1 to {MOST_READS} tensors, but one reads {reads:?}"
    );
    for (index, name) in reads.iter().enumerate() {
        ensure!(
            known.contains(name),
            "{op}: a function reads {name:?}, which is not among {known:?}"
        );
        ensure!(
            !reads[..index].contains(name),
            "{op}: a function reads {name:?} twice"
        );
    }
    Ok(())
}
