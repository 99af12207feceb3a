//! Matmul and attention. The inputs are laid out as burn likes them before the clock starts.

use std::collections::BTreeMap;

use burn::nn::{Dropout, DropoutConfig};
use burn::prelude::*;
use burn::tensor::activation::softmax;
use burn::tensor::module::attention;
use burn::tensor::ops::AttentionModuleOptions;
use serde::Deserialize;

use crate::case::{Arrays, Case, Work, contiguous};
use crate::{Result, Step};

type Named<const D: usize> = BTreeMap<&'static str, Tensor<D>>;

pub fn results(case: &Case, way: &str) -> Result<Arrays> {
    let results = match case.work {
        Work::Matmul { backward } => Matmul::new(case, backward)?.run(),
        _ => Attention::new(case, way, false)?.packed_results(),
    };
    let to_host = |(name, tensor): (&str, Tensor<2>)| (name.into(), tensor.into_data());
    Ok(results.into_iter().map(to_host).collect())
}

pub fn step(case: &Case, way: &str) -> Result<Step> {
    Ok(match case.work {
        Work::Matmul { backward } => {
            let matmul = Matmul::new(case, backward)?;
            keeping(move || matmul.run())
        }
        _ => {
            let attention = Attention::new(case, way, true)?;
            keeping(move || attention.run())
        }
    })
}

/// Results live until the next step, so that fusion cannot skip them as unused.
fn keeping<T: 'static>(run: impl Fn() -> T + 'static) -> Step {
    let mut kept = None;
    Box::new(move || {
        drop(kept.take());
        kept = Some(run());
    })
}

struct Matmul {
    x: Tensor<2>,
    /// `[inputs, outputs]`, as in burn's linear layer.
    weight: Tensor<2>,
    upstream: Option<Tensor<2>>,
}

impl Matmul {
    fn new(case: &Case, backward: bool) -> Result<Self> {
        let inputs = case.inputs()?;
        let input = |name: &str| Tensor::<2>::from_data(inputs[name].clone(), &case.device);
        Ok(Self {
            x: input("x"),
            weight: contiguous(input("weight").transpose(), &case.device),
            upstream: backward.then(|| input("upstream")),
        })
    }

    /// The backward is written out, as autodiff would add a product and a sum to start from.
    fn run(&self) -> Named<2> {
        let (x, weight) = (self.x.clone(), self.weight.clone());
        let mut results = Named::from([("output", x.clone().matmul(weight.clone()))]);
        if let Some(upstream) = self.upstream.clone() {
            results.insert("x", upstream.clone().matmul(weight.transpose()));
            results.insert("weight", upstream.transpose().matmul(x));
        }
        results
    }
}

const OPERANDS: [&str; 3] = ["query", "key", "value"];

#[derive(Deserialize)]
struct Details {
    lengths: Vec<usize>,
    dropout: f64,
}

/// One call for the padded batch, or one for each sequence.
struct Attention {
    calls: Vec<Call>,
    lengths: Vec<usize>,
    is_causal: bool,
    /// burn's attention function has none, so with this it is written out.
    dropout: Option<Dropout>,
}

/// Tensors are `[sequences, heads, tokens, width]`.
struct Call {
    operands: [Tensor<4>; 3],
    upstream: Option<Tensor<4>>,
    bias: Option<Tensor<4>>,
}

impl Attention {
    fn new(case: &Case, way: &str, has_dropout: bool) -> Result<Self> {
        let Work::Attention {
            shape: [_, heads, _, width],
            ref mask,
            backward,
        } = case.work
        else {
            return Err("this work has no form in burn".into());
        };
        let (Details { lengths, dropout }, inputs) = (case.details()?, case.inputs()?);
        // Dropout acts only on a device with autodiff.
        let device = match backward || dropout > 0.0 {
            true => case.device.clone().autodiff(),
            false => case.device.clone(),
        };
        let (mut calls, mut start) = (Vec::new(), 0);
        for group in lengths.chunks(if way == "unpadded" { 1 } else { lengths.len() }) {
            let padded = |name: &str| {
                let (row, longest) = (heads * width, group[0]);
                let (mut rest, mut values) =
                    (inputs[name].iter::<f32>().skip(start * row), Vec::new());
                for (index, length) in group.iter().enumerate() {
                    values.extend(rest.by_ref().take(length * row));
                    values.resize((index + 1) * longest * row, 0.0);
                }
                let data = TensorData::new(values, [group.len(), longest, heads, width]);
                contiguous(
                    Tensor::<4>::from_data(data, &case.device).swap_dims(1, 2),
                    &device,
                )
            };
            calls.push(Call {
                operands: OPERANDS.map(padded),
                upstream: backward.then(|| padded("upstream")),
                bias: padding_bias(group, &device),
            });
            start += group.iter().sum::<usize>();
        }
        let rate = if has_dropout { dropout } else { 0.0 };
        Ok(Self {
            calls,
            lengths,
            is_causal: mask == "causal",
            dropout: (dropout > 0.0).then(|| DropoutConfig::new(rate).init()),
        })
    }

    fn run(&self) -> Vec<Named<4>> {
        self.calls.iter().map(|call| self.run_one(call)).collect()
    }

    fn run_one(&self, call: &Call) -> Named<4> {
        let operands = call.operands.clone().map(|it| match call.upstream {
            Some(_) => it.require_grad(),
            None => it,
        });
        let output = match &self.dropout {
            Some(dropout) => attend(operands.clone(), call.bias.clone(), dropout),
            None => {
                let [query, key, value] = operands.clone();
                let options = AttentionModuleOptions {
                    is_causal: self.is_causal,
                    ..Default::default()
                };
                attention(query, key, value, None, None, options)
            }
        };
        let mut results = Named::new();
        if let Some(upstream) = call.upstream.clone() {
            let gradients = (output.clone() * upstream).sum().backward();
            let found = OPERANDS.into_iter().zip(operands);
            results.extend(found.filter_map(|(name, it)| Some((name, it.grad(&gradients)?))));
        }
        results.insert("output", output.without_autodiff());
        results
    }

    /// Each as `[tokens, heads × width]`.
    fn packed_results(&self) -> Named<2> {
        let calls = self.run();
        let packed = |name: &'static str| {
            let sequences = calls.iter().flat_map(|call| call[name].clone().split(1, 0));
            let rows = sequences.zip(&self.lengths).map(|(it, length)| {
                it.narrow(2, 0, *length)
                    .swap_dims(1, 2)
                    .reshape([*length as i32, -1])
            });
            (name, Tensor::cat(rows.collect(), 0))
        };
        calls[0].keys().copied().map(packed).collect()
    }
}

/// What hides the padding from an attention, if there is any: `[sequences, 1, 1, tokens]`.
fn padding_bias(lengths: &[usize], device: &Device) -> Option<Tensor<4>> {
    let longest = *lengths.iter().max()?;
    let row =
        |&length: &usize| (0..longest).map(move |key| if key < length { 0.0_f32 } else { -1e30 });
    let data = TensorData::new(
        lengths.iter().flat_map(row).collect(),
        [lengths.len(), 1, 1, longest],
    );
    (lengths.iter().any(|it| *it < longest)).then(|| Tensor::from_data(data, device))
}

/// Attention with dropout. Tensors are `[sequences, heads, tokens, width]`.
fn attend(
    [query, key, value]: [Tensor<4>; 3],
    bias: Option<Tensor<4>>,
    dropout: &Dropout,
) -> Tensor<4> {
    let scale = (query.dims()[3] as f32).sqrt().recip();
    let mut scores = (query * scale).matmul(key.transpose());
    if let Some(bias) = bias {
        scores = scores + bias;
    }
    dropout.forward(softmax(scores, 3)).matmul(value)
}
