//! The shortcut's backward: its three stages in reverse, and then the two layers' gradients.

use super::{OneQuery, head_columns, query_of};
use crate::Result;
use crate::engine::cpu::math::{dot, map, zip};
use crate::engine::cpu::{Frame, Matrix, MatrixMut, for_tasks, vectorized};
use crate::engine::graph::{Op, Tape};
use crate::engine::ops::softmax::softmax_backward;
use crate::engine::ops::tensors;
use crate::engine::tensor::Tensor;

pub(super) fn append(forward: OneQuery, tape: &mut Tape) -> Result<()> {
    let [d_weight, d_bias] = tape.layer_gradients(forward.weight, forward.bias)?;
    let learns_bias = forward.scoring.bias.is_some_and(|bias| tape.wants(bias));
    let scores = forward.scoring.shape(tape.graph.examples());
    let op = Backward {
        forward,
        d_output: tape.upstream(forward.output),
        d_mixed: tape.graph.tensor(forward.mixed.shape),
        d_probes: tape.graph.tensor(forward.probes.shape),
        d_query: tape.graph.tensor(forward.query.shape),
        d_x: tape
            .wants(forward.x)
            .then(|| tape.graph.tensor(forward.x.shape)),
        d_weight,
        d_bias,
        d_scores: learns_bias.then(|| tape.graph.tensor(scores)),
    };
    tape.graph.push(op)?;
    tape.add(forward.query, op.d_query)?;
    if let Some(d_scores) = op.d_scores {
        tape.add_to_bias(forward.scoring, d_scores)?;
    }
    op.d_x.map_or(Ok(()), |d_x| tape.add(forward.x, d_x))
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
    /// For the attention's own bias.
    d_scores: Option<Tensor>,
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
            self.d_scores,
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
    fn through_weights(&self, frame: &mut Frame, d_mixed: Matrix, d_probes: MatrixMut) {
        let op = &self.forward;
        let (scorer, heads) = (op.scoring.on_cpu(frame), op.scoring.settings.heads);
        let [x, probes, weights, d_output] =
            [op.x, op.probes, op.weights, self.d_output].map(|it| frame.read(it));
        let bias = frame.optional(op.bias);
        let d_x = self
            .d_x
            .map_or(MatrixMut::unused(x.height()), |it| frame.write(it));
        let examples = d_mixed.height();
        let kept = (self.d_scores).map_or(MatrixMut::unused(examples), |it| {
            frame.write(it).reshaped(examples)
        });
        op.for_examples(
            &scorer,
            [d_probes, kept],
            d_x,
            |scratch, example, tokens, [mut d_probes, mut kept], mut d_x| {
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
                    if self.d_scores.is_some() {
                        kept.row(head).fill(0.0);
                        kept.row(head)[..keys].copy_from_slice(&d_scores[..keys]);
                    }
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
