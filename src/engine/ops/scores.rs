//! From products to attention scores, for the fused and the unfused ops alike. The CPU's side of
//! `shaders/lib/scores.wgsl`.

use std::ops::Range;

use super::dropout::drop_row;
use crate::engine::cpu::math::{decay, map, max, sum_of, zip};
use crate::engine::cpu::{Frame, Matrix};
use crate::engine::tensor::{Count, Dim, DropoutSite, Shape, Step, Tensor};
use crate::kernels::Strides;
use crate::kernels::attention::settings::{Attention, Span};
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
    /// Makes `bias` a table `[2 · radius + 1, heads]` by relative position.
    pub radius: Option<usize>,
    pub site: DropoutSite,
}

impl Scoring {
    pub fn scale(&self) -> f32 {
        self.settings.scale_for(self.key_width)
    }

    pub fn has_one_query(&self) -> bool {
        matches!(self.query_rows.count, Count::Examples(_))
    }

    /// That of all scores: `[examples × heads, longest queries, longest keys]`.
    pub fn shape(&self, examples: Dim) -> Shape {
        let longest = |rows: Dim| rows.longest().expect("the rows belong to examples");
        Shape {
            blocks: examples.times(self.settings.heads),
            rows: longest(self.query_rows),
            columns: longest(self.key_rows),
        }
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

    pub fn bias_strides(&self, step: &Step) -> Strides {
        match self.radius {
            Some(_) => [0, 0, 1, self.settings.heads as u32],
            None => Self::strides(self.bias, step),
        }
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
            bias: array(self.bias).filter(|_| self.radius.is_none()),
            relative_bias: self.radius.and(frame.optional(self.bias)),
        }
    }
}

/// One query of one head.
#[derive(Clone, Copy)]
pub(super) struct Query {
    pub sequence: usize,
    pub head: usize,
    pub index: usize,
}

pub(super) struct Scorer<'a> {
    pub spans: Vec<Span>,
    pub settings: Attention,
    pub dropout: Mask,
    mask: Option<(&'a [f32], Strides)>,
    bias: Option<(&'a [f32], Strides)>,
    pub relative_bias: Option<Matrix<'a>>,
}

impl Scorer<'_> {
    /// Where a query stands among the keys.
    #[inline(always)]
    pub fn position(&self, query: Query) -> isize {
        query.index as isize + self.settings.diagonal(self.spans[query.sequence])
    }

    /// The keys that the lengths, the causal mask and the window let a query see.
    #[inline(always)]
    pub fn visible(&self, query: Query) -> Range<usize> {
        let (span, position) = (self.spans[query.sequence], self.position(query));
        if query.index >= span.queries as usize {
            return 0..0;
        }
        let behind = self.settings.window.map_or(isize::MAX, |it| it as isize);
        let ahead = self.settings.causal.map_or(behind, |_| 0);
        let key = |position: isize| position.clamp(0, span.keys as isize) as usize;
        key(position.saturating_sub(behind))..key((position + 1).saturating_add(ahead))
    }

    /// Whether there is a mask or a pairwise bias to read.
    pub fn has_arrays(&self) -> bool {
        self.mask.is_some() || self.bias.is_some()
    }

    /// Turns a query's scaled products with all keys into its weights.
    #[inline(always)]
    pub fn softmax(&self, query: Query, row: &mut [f32]) {
        if let Some(table) = self.relative_bias {
            let position = self.position(query);
            for (key, score) in (0..).zip(row.iter_mut()) {
                *score += table.row(table_row(key - position, table.height()))[query.head];
            }
        }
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
        drop_row(row, self.dropout, [self.block(query), query.index, 0]);
    }

    #[inline(always)]
    pub fn dropout_key(&self, query: Query) -> u32 {
        self.dropout.row_key(self.block(query), query.index)
    }

    #[inline(always)]
    fn block(&self, query: Query) -> usize {
        query.sequence * self.settings.heads + query.head
    }

    /// Adds the pairwise bias to a query's scores with the keys from `first_key` on. Those of hidden
    /// keys, and whatever `row` holds past the last key, become [`f32::MIN`].
    #[inline(always)]
    pub fn score(&self, query: Query, first_key: usize, row: &mut [f32]) {
        let visible = self.visible(query);
        let [first, end] =
            [visible.start, visible.end].map(|key| key.saturating_sub(first_key).min(row.len()));
        if end - first < row.len() {
            map(row, |key, score| {
                if (key as u32).wrapping_sub(first as u32) < (end - first) as u32 {
                    score
                } else {
                    f32::MIN
                }
            });
        }
        if first == end {
            return;
        }
        let row = &mut row[first..end];
        let start = |strides: Strides| {
            let [_, sequence, head, row] = strides.map(|stride| stride as usize);
            query.sequence * sequence + query.head * head + query.index * row + first_key
        };
        if let Some((bias, strides)) = self.bias {
            zip(row, &bias[start(strides)..][first..end], |score, bias| {
                score + bias
            });
        }
        if let Some((mask, strides)) = self.mask {
            let hide = |score, shown: f32| {
                if shown.to_bits() << 1 == 0 {
                    f32::MIN
                } else {
                    score
                }
            };
            zip(row, &mask[start(strides)..][first..end], hide);
        }
    }
}

/// Which of the `rows` of a relative bias is for a key this far after its query.
#[inline(always)]
pub(super) fn table_row(distance: isize, rows: usize) -> usize {
    (rows / 2).saturating_add_signed(distance).min(rows - 1)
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
