//! The host's side of the three `shaders/attention*.wgsl`.

use super::planner::{Pass, Planner};
use crate::Result;
use crate::kernels::attention::settings::{Attention, Span};
use crate::kernels::dropout::Mask;
use crate::kernels::tile::{Tile, TileSize};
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
    pub bias: Option<Region>,
}

/// What changes from step to step.
pub(crate) struct Live<'a> {
    pub spans: &'a [Span],
    pub mask_strides: Strides,
    pub bias_strides: Strides,
    pub dropout: Mask,
}

/// Attention's forward or its backward, for short sequences and for long ones.
pub(crate) struct AttentionKernel {
    params: Params,
    variants: [(Tile, Vec<Pass>); 2],
}

impl AttentionKernel {
    /// The backward if there are `gradients`, else the forward. If those of keys and values share a
    /// buffer, they must have the same region.
    pub fn new(kernels: &Kernels, problem: &Problem, gradients: Option<&Operands>) -> Self {
        let widest = problem.key_width.max(problem.value_width);
        // A large tile would mostly pad a narrow head.
        let for_long = if widest > 32 {
            TileSize::Large
        } else {
            TileSize::Medium
        };
        let variants = [TileSize::Small, for_long].map(|size| {
            let size = kernels.options.tile.unwrap_or(size);
            let planner = Planner::new(kernels, problem, size);
            let passes = match gradients {
                None => vec![planner.forward()],
                Some(gradients) => planner.backward(gradients),
            };
            (planner.tile, passes)
        });

        let strides = |operands: &Operands| operands.each_ref().map(|operand| operand.strides);
        let [query, key, value, output] = strides(&problem.operands);
        let [d_query, d_key, d_value, d_output] = gradients.map(strides).unwrap_or_default();
        let [padded_queries, padded_keys] = problem.padded.unwrap_or_default();
        let params = Params {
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
            ..Params::default()
        };
        Self { params, variants }
    }

    pub fn record(&self, live: &Live, commands: &mut Commands) -> Result<()> {
        let (tile, passes) = &self.variants[usize::from(!is_short(live.spans))];
        let mut params = Params {
            mask: live.mask_strides,
            bias: live.bias_strides,
            dropout_key: live.dropout.key,
            dropout_rate: live.dropout.rate,
            ..self.params
        };
        for spans in live.spans.chunks(SPANS) {
            let most = |length: fn(&Span) -> u32| spans.iter().map(length).max().unwrap_or(0);
            let (queries, keys) = (most(|span| span.queries), most(|span| span.keys));
            for pass in passes {
                let (owned, heads, walked) = match pass.owns_keys {
                    true => (keys.max(params.padded_keys), params.kv_heads, queries),
                    false => (queries.max(params.padded_queries), params.heads, keys),
                };
                params.tiles = owned.div_ceil(tile.rows() as u32);
                let sharers = (params.heads / heads) as usize;
                let steps = sharers * (walked as usize).div_ceil(tile.columns()).max(1);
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

/// Whether most of the work is in sequences with few queries or few keys.
fn is_short(spans: &[Span]) -> bool {
    let total = |of: fn(u64, u64) -> u64| -> u64 {
        let term = |span: &Span| of(span.queries.into(), span.keys.into());
        spans.iter().map(term).sum()
    };
    total(|queries, keys| queries * keys) <= SHORT as u64 * total(u64::max)
}
