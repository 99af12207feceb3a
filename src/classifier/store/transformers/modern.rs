//! The keys of `config.json` that only ModernBERT has.

use serde_json::{Value, json};

use super::settings::{Settings, activation_name, decimal};
use crate::classifier::encoders::bert::Modern;
use crate::classifier::store::Cause;

const GLOBAL: &str = "full_attention";
const LOCAL: &str = "sliding_attention";
const MARKS: [&str; 4] = [
    "bos_token_id",
    "eos_token_id",
    "cls_token_id",
    "sep_token_id",
];

/// Those of an encoder with so many layers, and whether its head reads the mean.
pub(super) fn read(settings: &Settings, layers: usize) -> Result<(Modern, bool), Cause> {
    settings.require("rope_scaling", Value::Null)?;
    let flag = |key| settings.get(key).map(Option::unwrap_or_default);
    let global_base = base(settings, GLOBAL, "global_rope_theta")?.unwrap_or(160_000.0);
    let usual_local_base = match settings.is_null("local_rope_theta") {
        true => global_base,
        false => 10_000.0,
    };
    let window = settings.get::<u32>("local_attention")?.unwrap_or(128);
    let modern = Modern {
        global_every: global_every(settings, layers)?,
        reach: settings.get("sliding_window")?.unwrap_or(window / 2) as usize,
        global_base,
        local_base: base(settings, LOCAL, "local_rope_theta")?.unwrap_or(usual_local_base),
        feed_forward_dropout: settings.rate("mlp_dropout", 0.0)?,
        head_activation: settings.activation("classifier_activation")?,
        norm_bias: flag("norm_bias")?,
        attention_bias: flag("attention_bias")?,
        feed_forward_bias: flag("mlp_bias")?,
        head_bias: flag("classifier_bias")?,
        marks: MARKS.map(|key| settings.get(key).ok().flatten()),
    };
    match settings.get::<String>("classifier_pooling")?.as_deref() {
        None | Some("cls") => Ok((modern, false)),
        Some("mean") => Ok((modern, true)),
        Some(other) => Err(format!("classifier_pooling is {other:?}, not cls or mean").into()),
    }
}

/// The rotary base of a kind of layer, where `transformers` 5 puts it, or else under the key of 4.
fn base(settings: &Settings, kind: &str, older_key: &str) -> Result<Option<f32>, Cause> {
    let all: Value = settings.get("rope_parameters")?.unwrap_or_default();
    if let Some(other) =
        (all[kind].get("rope_type").or(all[kind].get("type"))).filter(|it| *it != "default")
    {
        return Err(format!("rope_type is {other}, and only \"default\" is supported").into());
    }
    let base = all[kind]["rope_theta"].as_f64().map(|it| it as f32);
    Ok(base.or(settings.get(older_key)?))
}

fn global_every(settings: &Settings, layers: usize) -> Result<usize, Cause> {
    let Some(kinds) = settings.get::<Vec<String>>("layer_types")? else {
        let period = settings.get::<std::num::NonZeroUsize>("global_attn_every_n_layers")?;
        return Ok(period.map_or(3, usize::from));
    };
    let kind = |layer: usize, period| {
        if layer.is_multiple_of(period) {
            GLOBAL
        } else {
            LOCAL
        }
    };
    let fits = |period: &usize| (0..layers).map(|it| kind(it, *period)).eq(&kinds);
    let problem = "layer_types must have full_attention at even distances, from the first layer on";
    (1..=layers).find(fits).ok_or(problem.into())
}

/// Under the keys of `transformers` 4, which 5 reads too.
pub(super) fn describe(
    modern: &Modern,
    reads_mean: bool,
) -> impl Iterator<Item = (&'static str, Value)> {
    let marks = MARKS.into_iter().zip(modern.marks);
    let marks = marks.filter_map(|(key, id)| Some((key, json!(id?))));
    marks.chain([
        ("global_attn_every_n_layers", json!(modern.global_every)),
        ("local_attention", json!(2 * modern.reach)),
        ("global_rope_theta", decimal(modern.global_base)),
        ("local_rope_theta", decimal(modern.local_base)),
        ("mlp_dropout", decimal(modern.feed_forward_dropout)),
        (
            "classifier_activation",
            activation_name(modern.head_activation),
        ),
        (
            "classifier_pooling",
            json!(if reads_mean { "mean" } else { "cls" }),
        ),
        ("norm_bias", json!(modern.norm_bias)),
        ("attention_bias", json!(modern.attention_bias)),
        ("mlp_bias", json!(modern.feed_forward_bias)),
        ("classifier_bias", json!(modern.head_bias)),
    ])
}
