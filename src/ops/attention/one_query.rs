//! The CPU's shortcut through the key and value layers and the attention after them, where each
//! example has one query. Both layers move to the query's side of the sum, so they run once an
//! example and not once a token. For one head, with the tokens' vectors xⱼ:
//!
//! ```text
//! probe  = W_kᵀ · q · scale            the key bias shifts all scores alike, and so drops out
//! w      = dropout(softmax(probe · xⱼ))
//! output = W_v · Σ wⱼ xⱼ + b_v · Σ wⱼ   after dropout, the weights do not sum to 1
//! ```

use std::ops::Range;

use super::cpu::head_columns;
use crate::Result;
use crate::cpu::math::{dot, map, sum_of, zip};
use crate::cpu::{Buffer, Frame, Matrix, MatrixMut, for_tasks, vectorized};
use crate::graph::{Graph, Shape, Tape, Tensor};
use crate::ops::scores::{Query, Scorer, Scoring};
use crate::ops::softmax::softmax_backward;
use crate::ops::{Op, tensors};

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
    /// keys and values that it does without.
    pub fn suits(scoring: &Scoring, x: Tensor, joined: Tensor) -> bool {
        let probes = Shape::matrix(scoring.query_rows, scoring.settings.heads * x.width());
        scoring.has_one_query() && probes.capacity() <= joined.shape.capacity()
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
        position: 0,
    }
}

impl Op for OneQuery {
    fn name(&self) -> &'static str {
        "one_query_attention"
    }

    fn inputs(&self) -> Vec<Tensor> {
        tensors![self.query, self.x, self.weight, self.bias]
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
        let [d_weight, d_bias] = tape.layer_gradients(self.weight, self.bias)?;
        let op = Backward {
            forward: *self,
            d_output: tape.upstream(self.output),
            d_mixed: tape.graph.tensor(self.mixed.shape),
            d_probes: tape.graph.tensor(self.probes.shape),
            d_query: tape.graph.tensor(self.query.shape),
            d_x: tape.wants(self.x).then(|| tape.graph.tensor(self.x.shape)),
            d_weight,
            d_bias,
        };
        tape.graph.push(op)?;
        tape.add(self.query, op.d_query)?;
        op.d_x.map_or(Ok(()), |d_x| tape.add(self.x, d_x))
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

#[derive(Clone, Copy)]
struct Backward {
    forward: OneQuery,
    d_output: Tensor,
    d_mixed: Tensor,
    d_probes: Tensor,
    d_query: Tensor,
    d_x: Option<Tensor>,
    d_weight: Option<Tensor>,
    d_bias: Option<Tensor>,
}

impl Op for Backward {
    fn name(&self) -> &'static str {
        "one_query_attention_backward"
    }

    fn inputs(&self) -> Vec<Tensor> {
        let op = &self.forward;
        [
            op.inputs(),
            vec![op.probes, op.mixed, op.masses, op.weights, self.d_output],
        ]
        .concat()
    }

    fn outputs(&self) -> Vec<Tensor> {
        tensors![
            self.d_mixed,
            self.d_probes,
            self.d_x,
            self.d_weight,
            self.d_bias,
            self.d_query
        ]
    }

    fn cpu(&self, frame: &mut Frame) {
        let op = &self.forward;
        let [weight, d_output] = [op.weight, self.d_output].map(|it| frame.read(it));
        let [mut d_mixed, mut d_probes] = [self.d_mixed, self.d_probes].map(|it| frame.write(it));
        op.for_heads(d_mixed.all(), |head, mut d_mixed| {
            let [_, values] = op.layer_rows(head);
            d_mixed.multiply(op.head(d_output, head), weight.rows(values), 1.0, false);
        });
        self.through_weights(frame, d_mixed.into_matrix(), d_probes.all());
        let d_probes = d_probes.into_matrix();
        op.for_heads(frame.write(self.d_query), |head, mut d_query| {
            let [keys, _] = op.layer_rows(head);
            d_query.multiply(
                op.head(d_probes, head),
                weight.rows(keys).transposed(),
                op.scoring.scale(),
                false,
            );
        });
        self.add_to_layers(frame, d_probes);
    }
}

impl Backward {
    /// From the gradient of `mixed` to those of the probes and the tokens.
    fn through_weights<'a>(&self, frame: &mut Frame<'a>, d_mixed: Matrix, d_probes: MatrixMut) {
        let op = &self.forward;
        let (scorer, heads) = (op.scoring.on_cpu(frame), op.scoring.settings.heads);
        let [x, probes, weights, d_output] =
            [op.x, op.probes, op.weights, self.d_output].map(|it| frame.read(it));
        let bias = frame.optional(op.bias);
        let d_x = self
            .d_x
            .map_or(MatrixMut::unused(x.height()), |it| frame.write(it));
        op.for_examples(
            &scorer,
            [d_probes],
            d_x,
            |scratch, example, tokens, [mut d_probes], mut d_x| {
                let (keys, x) = (tokens.len(), x.rows(tokens.clone()));
                let weights = Matrix::dense(weights.rows(tokens).flat(), [heads, keys]);
                let [probes, d_mixed] = [probes, d_mixed]
                    .map(|all| Matrix::dense(all.row(example), [heads, x.width()]));
                let mut d_scores = MatrixMut::padded(scratch, [2 * heads, keys]);
                let mut applied = d_scores.take_rows(heads);
                d_scores
                    .columns(0..keys)
                    .multiply(d_mixed, x.transposed(), 1.0, false);
                vectorized!(for head in 0..heads {
                    let (query, d_scores, applied) = (
                        query_of(example, head),
                        d_scores.row(head),
                        applied.row(head),
                    );
                    let d_mass = bias.map_or(0.0, |bias| {
                        let [_, values] = op.layer_rows(head);
                        dot(op.head(d_output, head).row(example), &bias.flat()[values])
                    });
                    map(d_scores, |_, d_weight| d_weight + d_mass);
                    scorer.drop(query, d_scores);
                    softmax_backward(&mut d_scores[..keys], weights.row(head), 1.0);
                    if self.d_x.is_some() {
                        applied[..keys].copy_from_slice(weights.row(head));
                        scorer.drop(query, applied);
                    }
                });
                let [d_scores, applied] =
                    [d_scores, applied].map(|it| it.into_matrix().columns(0..keys));
                d_probes.multiply(d_scores, x, 1.0, false);
                if self.d_x.is_some() {
                    d_x.multiply(applied.transposed(), d_mixed, 1.0, false);
                    d_x.multiply(d_scores.transposed(), probes, 1.0, true);
                }
            },
        );
    }

    fn add_to_layers(&self, frame: &mut Frame, d_probes: Matrix) {
        let op = &self.forward;
        let Some(mut d_weight) = self.d_weight.map(|it| frame.write(it)) else {
            return;
        };
        let [query, mixed, masses, d_output] =
            [op.query, op.mixed, op.masses, self.d_output].map(|it| frame.read(it));
        let settings = op.scoring.settings;
        let mut tasks = Vec::new();
        for factors in [
            (query, d_probes, op.scoring.scale()),
            (d_output, mixed, 1.0),
        ] {
            let rows = factors.0.width() / settings.heads;
            tasks.extend(
                (0..settings.kv_heads).map(|kv_head| (kv_head, factors, d_weight.take_rows(rows))),
            );
        }
        let cost = 2 * query.height() * op.weight.shape.capacity();
        for_tasks(
            tasks,
            cost,
            || (),
            |(), (kv_head, (left, right, scale), mut d_weight)| {
                for head in head_columns(kv_head, settings.sharers()) {
                    d_weight.multiply(
                        op.head(left, head).transposed(),
                        op.head(right, head),
                        scale,
                        true,
                    );
                }
            },
        );

        let Some(d_bias) = self.d_bias.map(|it| frame.write(it).into_flat()) else {
            return;
        };
        vectorized!(for head in 0..settings.heads {
            let ([_, values], d_output) = (op.layer_rows(head), op.head(d_output, head));
            for example in 0..d_output.height() {
                let mass = masses.row(example)[head];
                zip(
                    &mut d_bias[values.clone()],
                    d_output.row(example),
                    |sum, d| sum + mass * d,
                );
            }
        })
    }
}
