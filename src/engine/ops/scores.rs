//! From products to attention scores, for the fused and the unfused ops alike. The CPU's side of
//! `shaders/lib/scores.wgsl`.

use super::dropout::drop_row;
use crate::engine::cpu::Frame;
use crate::engine::cpu::math::{decay, map, max, sum_of, zip};
use crate::engine::tensor::{Count, Dim, DropoutSite, Step, Tensor};
use crate::kernels::Strides;
use crate::kernels::attention::settings::{Attention, Causal, Span};
use crate::kernels::dropout::Mask;

/// All that decides an attention's scores besides the queries and keys themselves.
#[derive(Clone, Copy)]
pub(super) struct Scoring {
    pub settings: Attention,
    pub key_width: usize,
    pub query_rows: Dim,
    pub key_rows: Dim,
    pub mask: Option<Tensor>,
    pub bias: Option<Tensor>,
    pub site: DropoutSite,
}

impl Scoring {
    pub fn scale(&self) -> f32 {
        self.settings.scale_for(self.key_width)
    }

    pub fn has_one_query(&self) -> bool {
        matches!(self.query_rows.count, Count::Examples(_))
    }

    pub fn spans(&self, step: &Step) -> Vec<Span> {
        let sides =
            (step.rows_by_example(self.query_rows)).zip(step.rows_by_example(self.key_rows));
        sides
            .map(|(queries, keys)| Span {
                first_query: queries.start as u32,
                queries: queries.len() as u32,
                first_key: keys.start as u32,
                keys: keys.len() as u32,
            })
            .collect()
    }

    /// Those of a mask or a bias, with 0 along the axes where it broadcasts.
    pub fn strides(array: Option<Tensor>, step: &Step) -> Strides {
        let Some(Tensor { shape, .. }) = array else {
            return Strides::default();
        };
        let [_, rows, columns] = shape.dims().map(|dim| step.sizes.of(dim));
        let (heads, block) = (shape.blocks.times, rows * columns);
        let by_sequence = if shape.blocks.count == Count::One {
            0
        } else {
            heads * block
        };
        let by_head = if heads == 1 { 0 } else { block };
        [0, by_sequence, by_head, columns].map(|stride| stride as u32)
    }

    pub fn on_cpu<'a>(&self, frame: &Frame<'a>) -> Scorer<'a> {
        let array = |tensor| {
            Some((
                frame.optional(tensor)?.flat(),
                Self::strides(tensor, frame.step),
            ))
        };
        Scorer {
            spans: self.spans(frame.step),
            settings: self.settings,
            dropout: frame.step.mask(self.site),
            mask: array(self.mask),
            bias: array(self.bias),
        }
    }
}

/// One query of one head.
#[derive(Clone, Copy)]
pub(super) struct Query {
    pub sequence: usize,
    pub head: usize,
    pub position: usize,
}

pub(super) struct Scorer<'a> {
    pub spans: Vec<Span>,
    pub settings: Attention,
    pub dropout: Mask,
    mask: Option<(&'a [f32], Strides)>,
    bias: Option<(&'a [f32], Strides)>,
}

impl Scorer<'_> {
    /// The keys from here on are hidden from a query, by the lengths or the causal mask.
    #[inline(always)]
    pub fn key_end(&self, query: Query) -> usize {
        let (span, position) = (self.spans[query.sequence], query.position);
        let (queries, keys) = (span.queries as usize, span.keys as usize);
        match self.settings.causal {
            _ if position >= queries => 0,
            None => keys,
            Some(Causal::TopLeft) => keys.min(position + 1),
            Some(Causal::BottomRight) => (position + 1 + keys).saturating_sub(queries),
        }
    }

    /// Whether there is a mask or a bias to read.
    pub fn has_arrays(&self) -> bool {
        self.mask.is_some() || self.bias.is_some()
    }

    /// Turns a query's scaled products with all keys into its weights.
    #[inline(always)]
    pub fn softmax(&self, query: Query, row: &mut [f32]) {
        self.score(query, 0, row);
        let peak = max(row);
        map(
            row,
            #[inline(always)]
            |_, score| weight(score, peak),
        );
        let inverse = invert(sum_of(row, |weight| weight));
        map(row, |_, weight| weight * inverse);
    }

    /// Applies dropout to a query's weights, or to their gradients.
    #[inline(always)]
    pub fn drop(&self, query: Query, row: &mut [f32]) {
        drop_row(row, self.dropout, [self.block(query), query.position, 0]);
    }

    #[inline(always)]
    pub fn dropout_key(&self, query: Query) -> u32 {
        self.dropout.row_key(self.block(query), query.position)
    }

    #[inline(always)]
    fn block(&self, query: Query) -> usize {
        query.sequence * self.settings.heads + query.head
    }

    /// Turns scaled products with the keys from `first_key` on into scores. Those of hidden keys,
    /// and whatever `row` holds past the last key, become [`f32::MIN`].
    #[inline(always)]
    pub fn score(&self, query: Query, first_key: usize, row: &mut [f32]) {
        let end = self.key_end(query);
        let visible = end.saturating_sub(first_key).min(row.len());
        if visible < row.len() {
            map(row, |key, score| {
                if (key as u32) < visible as u32 {
                    score
                } else {
                    f32::MIN
                }
            });
        }
        if visible == 0 {
            return;
        }
        let start = |strides: Strides| {
            let [_, sequence, head, row] = strides.map(|stride| stride as usize);
            query.sequence * sequence + query.head * head + query.position * row + first_key
        };
        if let Some((bias, strides)) = self.bias {
            zip(
                &mut row[..visible],
                &bias[start(strides)..][..visible],
                |score, bias| score + bias,
            );
        }
        if let Some((mask, strides)) = self.mask {
            let hide = |score, shown: f32| {
                if shown.to_bits() << 1 == 0 {
                    f32::MIN
                } else {
                    score
                }
            };
            zip(
                &mut row[..visible],
                &mask[start(strides)..][..visible],
                hide,
            );
        }
    }
}

/// `exp(score - peak)`, and exactly 0 for a hidden key.
#[inline(always)]
pub(super) fn weight(score: f32, peak: f32) -> f32 {
    let weight = decay(score - peak);
    if score <= f32::MIN { 0.0 } else { weight }
}

/// `1 / total`, and 0 for a query that sees no key.
#[inline(always)]
pub(super) fn invert(total: f32) -> f32 {
    if total == 0.0 { 0.0 } else { total.recip() }
}
