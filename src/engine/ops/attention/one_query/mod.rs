//! The CPU's shortcut through the key and value layers and the attention after them, where each
//! example has one query. Both layers move to the query's side of the sum, so they run once an
//! example and not once a token. For one head, with the tokens' vectors xⱼ:
//!
//! ```text
//! probe  = W_kᵀ · q · scale            the key bias shifts all scores alike, and so drops out
//! w      = dropout(softmax(probe · xⱼ))
//! output = W_v · Σ wⱼ xⱼ + b_v · Σ wⱼ   after dropout, the weights do not sum to 1
//! ```

mod backward;

use std::ops::Range;

use super::cpu::head_columns;
use crate::Result;
use crate::engine::cpu::math::{sum_of, zip};
use crate::engine::cpu::{Buffer, Frame, Matrix, MatrixMut, for_tasks, vectorized};
use crate::engine::graph::{Graph, Op, Tape};
use crate::engine::ops::scores::{Query, Scorer, Scoring};
use crate::engine::ops::tensors;
use crate::engine::tensor::{Shape, Tensor};

#[derive(Clone, Copy)]
pub(super) struct OneQuery {
    scoring: Scoring,
    /// `[examples, heads × key width]`
    query: Tensor,
    /// `[tokens, width]`
    x: Tensor,
    /// The key layer's, and after it the value layer's.
    weight: Tensor,
    bias: Option<Tensor>,
    /// `[examples, heads × value width]`
    output: Tensor,
    /// `[examples, heads × width]`
    probes: Tensor,
    /// `Σ wⱼ xⱼ`, in the same shape.
    mixed: Tensor,
    /// `Σ wⱼ`: `[examples, heads]`
    masses: Tensor,
    /// Before dropout: `[heads, keys]` for each example.
    weights: Tensor,
}

impl OneQuery {
    /// Whether there is one query an example, and the shortcut takes no more memory than `joined`, the
    /// keys and values that it does without. Rotary positions would need a probe for each key.
    pub fn suits(scoring: &Scoring, x: Tensor, joined: Tensor) -> bool {
        let probes = Shape::matrix(scoring.query_rows, scoring.settings.heads * x.width());
        scoring.has_one_query()
            && scoring.settings.rotary.is_none()
            && probes.capacity() <= joined.shape.capacity()
    }

    pub fn new(
        graph: &mut Graph,
        scoring: Scoring,
        [query, x, weight, output]: [Tensor; 4],
        bias: Option<Tensor>,
    ) -> Self {
        let heads = scoring.settings.heads;
        let [probes, mixed, masses] = [x.width(), x.width(), 1]
            .map(|width| graph.tensor(Shape::matrix(scoring.query_rows, heads * width)));
        let weights = graph.tensor(Shape::matrix(scoring.key_rows, heads));
        Self {
            scoring,
            query,
            x,
            weight,
            bias,
            output,
            probes,
            mixed,
            masses,
            weights,
        }
    }

    /// The rows of the joined layers that make one head's keys, and those that make its values.
    fn layer_rows(&self, head: usize) -> [Range<usize>; 2] {
        let (settings, key_width) = (self.scoring.settings, self.scoring.key_width);
        let values = head_columns(
            head / settings.sharers(),
            self.output.width() / settings.heads,
        );
        let first_value = settings.kv_heads * key_width;
        [
            head_columns(head / settings.sharers(), key_width),
            first_value + values.start..first_value + values.end,
        ]
    }

    fn head<'a>(&self, all: Matrix<'a>, head: usize) -> Matrix<'a> {
        all.columns(head_columns(
            head,
            all.width() / self.scoring.settings.heads,
        ))
    }

    /// Runs `work` on each head's columns of `all`.
    fn for_heads(&self, mut all: MatrixMut, work: impl Fn(usize, MatrixMut) + Send + Sync) {
        let heads = self.scoring.settings.heads;
        let (width, cost) = (
            all.width() / heads,
            all.height() * self.weight.shape.capacity(),
        );
        let tasks = (0..heads).map(|head| (head, all.take_columns(width)));
        for_tasks(
            tasks.collect(),
            cost,
            || (),
            |(), (head, own)| work(head, own),
        );
    }

    /// Runs `work` on each example with its tokens, its row of `by_example` as `[heads, width]`, and
    /// its rows of `by_token`.
    fn for_examples<'a, const N: usize>(
        &self,
        scorer: &Scorer,
        mut by_example: [MatrixMut<'a>; N],
        mut by_token: MatrixMut<'a>,
        work: impl Fn(&mut Buffer, usize, Range<usize>, [MatrixMut; N], MatrixMut) + Send + Sync,
    ) {
        let heads = self.scoring.settings.heads;
        let cost = by_token.height() * heads * (8 * self.x.width() + 1000);
        let tasks = scorer.spans.iter().enumerate().map(|(example, span)| {
            let own = by_example
                .each_mut()
                .map(|all| all.take_rows(1).reshaped(heads));
            let tokens = span.first_key as usize..(span.first_key + span.keys) as usize;
            (example, tokens, own, by_token.take_rows(span.keys as usize))
        });
        for_tasks(
            tasks.collect(),
            cost,
            Buffer::default,
            |scratch, (example, tokens, own, rows)| work(scratch, example, tokens, own, rows),
        );
    }
}

fn query_of(sequence: usize, head: usize) -> Query {
    Query {
        sequence,
        head,
        index: 0,
    }
}

impl Op for OneQuery {
    fn name(&self) -> &'static str {
        "one_query_attention"
    }

    fn inputs(&self) -> Vec<Tensor> {
        let Scoring { mask, bias, .. } = self.scoring;
        tensors![self.query, self.x, self.weight, self.bias, mask, bias]
    }

    fn outputs(&self) -> Vec<Tensor> {
        vec![
            self.output,
            self.probes,
            self.mixed,
            self.masses,
            self.weights,
        ]
    }

    fn backward(&mut self, tape: &mut Tape) -> Result<()> {
        backward::append(*self, tape)
    }

    fn cpu(&self, frame: &mut Frame) {
        let (scorer, heads) = (self.scoring.on_cpu(frame), self.scoring.settings.heads);
        let [query, x, weight] = [self.query, self.x, self.weight].map(|it| frame.read(it));
        let [mut probes, mut mixed, mut masses] =
            [self.probes, self.mixed, self.masses].map(|it| frame.write(it));

        self.for_heads(probes.all(), |head, mut probes| {
            let [keys, _] = self.layer_rows(head);
            probes.multiply(
                self.head(query, head),
                weight.rows(keys),
                self.scoring.scale(),
                false,
            );
        });

        let probes = probes.into_matrix();
        self.for_examples(
            &scorer,
            [mixed.all(), masses.all()],
            frame.write(self.weights),
            |scratch, example, tokens, [mut mixed, mut masses], weights| {
                let (x, mut weights) = (x.rows(tokens), weights.reshaped(heads));
                let probes = Matrix::dense(probes.row(example), [heads, x.width()]);
                let mut applied = MatrixMut::padded(scratch, [heads, x.height()]);
                applied
                    .columns(0..x.height())
                    .multiply(probes, x.transposed(), 1.0, false);
                vectorized!(for head in 0..heads {
                    let row = applied.row(head);
                    scorer.softmax(query_of(example, head), row);
                    weights.row(head).copy_from_slice(&row[..x.height()]);
                    scorer.drop(query_of(example, head), row);
                    masses.row(head)[0] = sum_of(row, |weight| weight);
                });
                mixed.multiply(applied.into_matrix().columns(0..x.height()), x, 1.0, false);
            },
        );

        let (mixed, masses) = (mixed.into_matrix(), masses.into_matrix());
        let bias = frame.optional(self.bias);
        self.for_heads(frame.write(self.output), |head, mut output| {
            let [_, values] = self.layer_rows(head);
            output.multiply(
                self.head(mixed, head),
                weight.rows(values.clone()).transposed(),
                1.0,
                false,
            );
            let Some(bias) = bias.map(|bias| &bias.flat()[values]) else {
                return;
            };
            vectorized!(for example in 0..output.height() {
                let mass = masses.row(example)[head];
                zip(output.row(example), bias, |sum, bias| sum + mass * bias);
            })
        });
    }
}
