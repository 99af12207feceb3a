//! The result of `explain --json`.

use anyhow::Result;
use serde::Serialize;
use serde_json::{Value, json};
use wgpu_attn::{Device, Operand, Operation, Origin};

use super::{Layer, Subject};
use crate::cli::answers;
use crate::cli::output::device_json;

/// The weights may be millions, so they are not copied into a [`Value`].
#[derive(Serialize)]
struct Document<'a> {
    #[serde(flatten)]
    rest: Value,
    attention: Vec<Head<'a>>,
}

#[derive(Serialize)]
struct Head<'a> {
    layer: usize,
    head: usize,
    /// `[queries, keys]`
    weights: &'a [Vec<f32>],
}

pub(super) fn document(device: &Device, subject: &Subject, layers: &[Layer]) -> Result<String> {
    let tensor = |it: &Operand| {
        let is_sized =
            !subject.tokens.is_empty() || matches!(it.origin, Origin::Parameter | Origin::Constant);
        json!({
            "name": it.name,
            "origin": format!("{:?}", it.origin).to_lowercase(),
            "axes": it.axes,
            "shape": is_sized.then_some(&it.shape),
        })
    };
    let operation = |it: &Operation| {
        json!({
            "kernel": it.kernel,
            "formula": it.formula,
            "inputs": Value::from_iter(it.inputs.iter().map(tensor)),
            "output": tensor(&it.output),
        })
    };
    let attention = layers.iter().flat_map(|layer| {
        layer.heads.clone().map(|head| Head {
            layer: layer.number,
            head,
            weights: &layer.attention.heads[head],
        })
    });
    let mut rest = json!({
        "device": device_json(device),
        "flow": Value::from_iter(subject.flow.iter().map(operation)),
        "tokens": subject.tokens,
        "probabilities": Value::from_iter(subject.ranking.iter().cloned()),
    });
    match &subject.answer {
        Some((answer, labels)) => rest[answers::key(answer)] = answers::json(answer, labels),
        None => rest["label"] = Value::Null,
    }
    let attention = attention.collect();
    Ok(serde_json::to_string(&Document { rest, attention })?)
}
