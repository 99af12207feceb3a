//! The layers, heads and tokens to show, as heat maps.

use std::ops::Range;

use anyhow::{Result, ensure};
use clap::Args;
use wgpu_attn::model::AttentionMap;

use super::Subject;
use crate::cli::draw::{GAP, HeatMap};
use crate::cli::input::positive;

#[derive(Args)]
#[command(next_help_heading = "What to show")]
pub(super) struct Selection {
    /// Only this layer, from 0 as in the tensors' names
    #[arg(long)]
    layer: Option<usize>,
    /// Only this head, from 0, with a row for each query
    #[arg(long)]
    head: Option<usize>,
    /// Of a longer input, draw the tokens that get the most attention; JSON has all
    #[arg(long, value_name = "TOKENS", default_value_t = 32, value_parser = positive)]
    top: usize,
}

/// One layer's attention, with the heads and tokens that were chosen.
pub(super) struct Layer<'a> {
    pub number: usize,
    pub attention: &'a AttentionMap,
    pub heads: Range<usize>,
    tokens: &'a [String],
    shown: Vec<usize>,
}

pub(super) struct Panel {
    pub title: String,
    pub map: HeatMap,
}

impl Selection {
    pub fn of<'a>(&self, subject: &'a Subject) -> Result<Vec<Layer<'a>>> {
        if subject.tokens.is_empty() {
            return Ok(Vec::new());
        }
        let layer = |number: usize| {
            let attention = &subject.layers[number];
            Ok(Layer {
                number,
                attention,
                heads: one_or_all("head", self.head, attention.heads.len())?,
                tokens: &subject.tokens,
                shown: self.most_attended(attention),
            })
        };
        one_or_all("layer", self.layer, subject.layers.len())?
            .map(layer)
            .collect()
    }

    /// The numbers of the tokens to draw, in their order.
    fn most_attended(&self, attention: &AttentionMap) -> Vec<usize> {
        let of_head = (self.head).and_then(|head| attention.shares_by_head().into_iter().nth(head));
        let shares = of_head.unwrap_or_else(|| attention.shares());
        let mut tokens = Vec::from_iter(0..shares.len());
        tokens.sort_by(|a, b| shares[*b].total_cmp(&shares[*a]));
        tokens.truncate(self.top);
        tokens.sort_unstable();
        tokens
    }
}

fn one_or_all(option: &str, chosen: Option<usize>, count: usize) -> Result<Range<usize>> {
    let Some(one) = chosen else {
        return Ok(0..count);
    };
    ensure!(
        one < count,
        "there is no --{option} {one}; the model has {count}, and they count from 0"
    );
    Ok(one..one + 1)
}

impl Layer<'_> {
    pub fn has_overview(&self) -> bool {
        self.heads.len() > 1
    }

    /// All heads in one map.
    pub fn overview(&self) -> Panel {
        Panel {
            title: format!("Layer {}", self.number),
            map: HeatMap::of_layer(self.attention, self.tokens, &self.shown),
        }
    }

    /// A map of queries and keys for each chosen head.
    pub fn head_panels(&self) -> Vec<Panel> {
        let panel = |head: usize| Panel {
            title: format!("Layer {}, head {head}", self.number),
            map: HeatMap::of_head(&self.attention.heads[head], self.tokens, &self.shown),
        };
        self.heads.clone().map(panel).collect()
    }

    /// Whether only the first token asks, because the model reads no other's output.
    pub fn has_one_query(&self) -> bool {
        self.attention.heads[0].len() == 1
    }

    /// How to read the overview, or without one the head's map.
    pub fn caption(&self) -> String {
        let meaning = match (self.has_one_query(), self.has_overview()) {
            (true, _) => "Each token's share of the first token's attention, in %.",
            (false, true) => {
                "Each token's share of the attention, in %, as a mean over the queries."
            }
            (false, false) => "How much each row's token attends to each column's, in %.",
        };
        self.omission()
            .map_or(meaning.into(), |it| format!("{meaning} {it}"))
    }

    pub fn omission(&self) -> Option<String> {
        let (shown, all) = (self.shown.len(), self.tokens.len());
        (shown < all)
            .then(|| format!("These are the {shown} of {all} tokens that get the most, with {GAP} for the others; see --top."))
    }
}
