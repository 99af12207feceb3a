//! The host's side of `shaders/attention.wgsl`, and of the backward's two passes.

use super::planner::{Pass, Planner};
use crate::Result;
use crate::kernels::attention::settings::{Attention, Span};
use crate::kernels::dropout::Mask;
use crate::kernels::tile::Tile;
use crate::kernels::{Commands, Grid, Kernels, Region, shared_struct};

/// The sequences of one dispatch. Their spans travel among its uniforms, which spares a binding.
pub(super) const SPANS: usize = 960;

/// Sequences up to this long get the small tile.
const SHORT: usize = 40;

/// The first element, and the elements between sequences, heads and rows.
pub(crate) type Strides = [u32; 4];

shared_struct! {
    pub(super) struct Params {
        query: Strides,
        key: Strides,
        value: Strides,
        output: Strides,
        d_query: Strides,
        d_key: Strides,
        d_value: Strides,
        d_output: Strides,
        mask: Strides,
        bias: Strides,
        d_bias: Strides,
        key_width: u32,
        value_width: u32,
        heads: u32,
        kv_heads: u32,
        packed: u32,
        padded_queries: u32,
        padded_keys: u32,
        tiles: u32,
        first_sequence: u32,
        scale: f32,
        dropout_key: u32,
        dropout_rate: f32,
        reach: u32,
        radius: u32,
        // Only for `shaders/attention_d_bias.wgsl`.
        sequences: u32,
        shares: u32,
        bias_heads: u32,
        bias_rows: u32,
        bias_columns: u32,
        behind: u32,
        accumulates: u32,
    }
}

/// An array `[sequences, heads, rows, columns]` in a buffer.
#[derive(Debug, Clone)]
pub(crate) struct Operand {
    pub region: Region,
    pub strides: Strides,
}

/// Queries, keys, values and outputs; or the gradients of each.
pub(crate) type Operands = [Operand; 4];

/// All about an attention that stays the same from step to step.
#[derive(Debug, Clone)]
pub(crate) struct Problem {
    pub settings: Attention,
    pub key_width: usize,
    pub value_width: usize,
    /// The rows that each sequence's queries and keys are padded to, unless they are packed.
    pub padded: Option<[usize; 2]>,
    pub operands: Operands,
    pub stats: Region,
    pub mask: Option<Region>,
    pub bias: Option<Bias>,
}

#[derive(Debug, Clone)]
pub(crate) struct Bias {
    pub region: Region,
    /// Makes it a table `[2 · radius + 1, heads]` by relative position.
    pub radius: Option<usize>,
}

impl Problem {
    pub fn radius(&self) -> Option<usize> {
        self.bias.as_ref()?.radius
    }
}

/// What changes from step to step.
pub(crate) struct Live<'a> {
    pub spans: &'a [Span],
    pub mask_strides: Strides,
    pub bias_strides: Strides,
    pub dropout: Mask,
}

impl Params {
    pub fn new(problem: &Problem, gradients: Option<&Operands>) -> Self {
        let strides = |operands: &Operands| operands.each_ref().map(|operand| operand.strides);
        let [query, key, value, output] = strides(&problem.operands);
        let [d_query, d_key, d_value, d_output] = gradients.map(strides).unwrap_or_default();
        let [padded_queries, padded_keys] = problem.padded.unwrap_or_default();
        Self {
            query,
            key,
            value,
            output,
            d_query,
            d_key,
            d_value,
            d_output,
            key_width: problem.key_width as u32,
            value_width: problem.value_width as u32,
            heads: problem.settings.heads as u32,
            kv_heads: problem.settings.kv_heads as u32,
            packed: problem.padded.is_none().into(),
            padded_queries: padded_queries as u32,
            padded_keys: padded_keys as u32,
            scale: problem.settings.scale_for(problem.key_width),
            reach: problem.settings.window.unwrap_or(0) as u32,
            radius: problem.radius().unwrap_or(0) as u32,
            ..Self::default()
        }
    }

    pub fn during(self, live: &Live) -> Self {
        Self {
            mask: live.mask_strides,
            bias: live.bias_strides,
            dropout_key: live.dropout.key,
            dropout_rate: live.dropout.rate,
            ..self
        }
    }
}

/// Attention's forward or its backward, for short sequences and for long ones.
pub(crate) struct AttentionKernel {
    settings: Attention,
    params: Params,
    variants: [(Tile, Vec<Pass>); 2],
}

impl AttentionKernel {
    /// The backward if there are `gradients`, else the forward. If those of keys and values share a
    /// buffer, they must have the same region.
    pub fn new(kernels: &Kernels, problem: &Problem, gradients: Option<&Operands>) -> Self {
        let variants = Planner::both(kernels, problem).map(|planner| {
            let passes = match gradients {
                None => vec![planner.forward()],
                Some(gradients) => planner.backward(gradients),
            };
            (planner.tile, passes)
        });
        Self {
            settings: problem.settings,
            params: Params::new(problem, gradients),
            variants,
        }
    }

    pub fn record(&self, live: &Live, commands: &mut Commands) -> Result<()> {
        let (tile, passes) = &self.variants[usize::from(!is_short(live.spans))];
        let mut params = self.params.during(live);
        for spans in live.spans.chunks(SPANS) {
            let [queries, keys] = longest(spans);
            for pass in passes {
                let (owned, heads, walked) = match pass.owns_keys {
                    true => (keys.max(params.padded_keys), params.kv_heads, queries),
                    false => (queries.max(params.padded_queries), params.heads, keys),
                };
                params.tiles = owned.div_ceil(tile.rows() as u32);
                let sharers = (params.heads / heads) as usize;
                let walked = self.settings.within_reach(tile.rows(), walked as usize);
                let steps = sharers * walked.div_ceil(tile.columns()).max(1);
                let pairs = tile.rows() * tile.columns();
                let grid = Grid {
                    groups: spans.len() * heads as usize * params.tiles as usize,
                    flops: (2 * pairs * pass.columns) as u64 * steps as u64,
                    turns: steps * (16 + pass.columns.div_ceil(2)),
                };
                commands.dispatch_with(&pass.kernel, params, bytemuck::cast_slice(spans), grid)?;
            }
            params.first_sequence += SPANS as u32;
        }
        Ok(())
    }
}

/// The most queries that any has, and the most keys.
pub(super) fn longest(spans: &[Span]) -> [u32; 2] {
    let most = |length: fn(&Span) -> u32| spans.iter().map(length).max().unwrap_or(0);
    [most(|span| span.queries), most(|span| span.keys)]
}

/// Whether most of the work is in sequences with few queries or few keys.
pub(super) fn is_short(spans: &[Span]) -> bool {
    let total = |of: fn(u64, u64) -> u64| -> u64 {
        let term = |span: &Span| of(span.queries.into(), span.keys.into());
        spans.iter().map(term).sum()
    };
    total(|queries, keys| queries * keys) <= SHORT as u64 * total(u64::max)
}
