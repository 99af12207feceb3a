//! The host's side of the three `shaders/attention*.wgsl`.

use std::sync::Arc;

use crate::Result;
use crate::attention::{Attention, Span};
use crate::dropout::Mask;
use crate::kernels::tile::{Tile, TileSize};
use crate::kernels::{Commands, Grid, Kernel, Kernels, Region, Shader, shared_struct};

/// The sequences of one dispatch. Their spans travel among its uniforms, which spares a binding.
const SPANS: usize = 960;

/// Sequences up to this long get the small tile.
const SHORT: usize = 40;

/// The first element, and the elements between sequences, heads and rows.
pub(crate) type Strides = [u32; 4];

shared_struct! {
    struct Params {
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
    /// The most queries or keys of a sequence, whichever is less.
    pub longest: usize,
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

struct Pass {
    kernel: Arc<Kernel>,
    owns_keys: bool,
    /// The columns that it multiplies for each pair of a query and a key.
    columns: usize,
}

/// Attention's forward or its backward, compiled for the tiles that its lengths can need.
pub(crate) struct AttentionKernel {
    params: Params,
    /// From the smallest tile to the largest.
    variants: Vec<(Tile, Vec<Pass>)>,
}

impl AttentionKernel {
    /// The backward if there are `gradients`, else the forward. If those of keys and values share a
    /// buffer, they must have the same region.
    pub fn new(kernels: &Kernels, problem: &Problem, gradients: Option<&Operands>) -> Result<Self> {
        let widest = problem.key_width.max(problem.value_width);
        let sizes = match kernels.options.tile {
            Some(size) => vec![size],
            None if problem.longest <= SHORT => vec![TileSize::Small],
            // A large tile would mostly pad a narrower head, and overflow the registers with a wider one.
            None if (33..=64).contains(&widest) => vec![TileSize::Small, TileSize::Large],
            None => vec![TileSize::Small, TileSize::Medium],
        };
        let variant = |size| {
            let tile = Tile::attention(kernels, size, problem.settings.kv_heads);
            let planner = Planner {
                kernels,
                problem,
                tile,
            };
            let passes = match gradients {
                None => vec![planner.forward()?],
                Some(gradients) => planner.backward(gradients)?,
            };
            Ok((tile, passes))
        };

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
            heads: problem.settings.heads as u32,
            kv_heads: problem.settings.kv_heads as u32,
            packed: problem.padded.is_none().into(),
            padded_queries: padded_queries as u32,
            padded_keys: padded_keys as u32,
            scale: problem.settings.scale_for(problem.key_width),
            ..Params::default()
        };
        let variants = sizes.into_iter().map(variant).collect::<Result<_>>()?;
        Ok(Self { params, variants })
    }

    pub fn record(&self, live: &Live, commands: &mut Commands) -> Result<()> {
        let variant = match is_short(live.spans) {
            true => 0,
            false => self.variants.len() - 1,
        };
        let (tile, passes) = &self.variants[variant];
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
                let pairs = tile.teams * tile.rows() * tile.columns();
                let grid = Grid {
                    groups: spans.len() * heads as usize / tile.teams * params.tiles as usize,
                    flops: (2 * pairs * pass.columns) as u64 * steps as u64,
                    turns: steps * (4 + pass.columns.div_ceil(tile.depth)),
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

/// Decides which passes make up a forward or a backward.
struct Planner<'a> {
    kernels: &'a Kernels,
    problem: &'a Problem,
    tile: Tile,
}

impl Planner<'_> {
    fn forward(&self) -> Result<Pass> {
        let problem = self.problem;
        let shader = self
            .scoring("attention")
            .read("value", self.operand(2))
            .write("output", self.operand(3))
            .write("stats", problem.stats.clone());
        self.pass(shader, false, problem.key_width + problem.value_width)
    }

    fn backward(&self, gradients: &Operands) -> Result<Vec<Pass>> {
        let problem = self.problem;
        let (key_width, value_width) = (problem.key_width, problem.value_width);
        let [d_query, d_key, d_value, d_output] = gradients.clone().map(|operand| operand.region);
        // Either pass binds seven buffers besides the mask and the bias. Where that is too many, it
        // is done in two halves that bind fewer.
        let buffers = 7 + u32::from(problem.mask.is_some()) + u32::from(problem.bias.is_some());
        let crowded = buffers > self.kernels.limits.max_storage_buffers_per_shader_stage;
        let mut passes = Vec::new();

        let mut for_queries = self.scoring("attention_d_query");
        let with_stats = |shader: Shader| {
            (shader.read("d_output", d_output.clone())).write("stats", problem.stats.clone())
        };
        if crowded {
            let deltas = self
                .shader("attention_d_query")
                .read("output", self.operand(3));
            passes.push(self.pass(with_stats(deltas), false, 0)?);
        } else {
            for_queries = for_queries.read("output", self.operand(3));
        }
        let for_queries = with_stats(for_queries)
            .read("value", self.operand(2))
            .write("d_query", d_query);
        passes.push(self.pass(for_queries, false, 2 * key_width + value_width)?);

        let for_keys = self
            .scoring("attention_d_key_value")
            .read("d_output", d_output)
            .read("stats", problem.stats.clone());
        let joined = d_key.buffer == d_value.buffer;
        let with_keys = (for_keys.clone().read("value", self.operand(2)))
            .write("d_key", d_key)
            .set("d_key_in", "d_key");
        let with_values = |shader: Shader| {
            shader
                .write("d_value", d_value)
                .set("d_value_in", "d_value")
        };
        // Wide heads would also need more registers for both gradients than a thread has.
        if crowded || key_width + value_width > 256 {
            passes.push(self.pass(with_keys, true, 2 * key_width + value_width)?);
            passes.push(self.pass(with_values(for_keys), true, key_width + value_width)?);
        } else {
            let both = match joined {
                true => with_keys.set("d_value_in", "d_key"),
                false => with_values(with_keys),
            };
            passes.push(self.pass(both, true, 2 * (key_width + value_width))?);
        }
        Ok(passes)
    }

    fn operand(&self, index: usize) -> Region {
        self.problem.operands[index].region.clone()
    }

    fn shader(&self, name: &'static str) -> Shader {
        let (problem, tile) = (self.problem, self.tile);
        tile.specialise(Shader::new::<Params>(name, tile.threads()))
            .set("spans", SPANS)
            .set("lanes", tile.depth / 4)
            .set("key_width", problem.key_width)
            .set("value_width", problem.value_width)
            .set(
                "causal",
                problem.settings.causal.map(|anchor| anchor.name()),
            )
            .set("dropout", problem.settings.dropout > 0.0)
    }

    /// A shader with all that it needs to compute scores.
    fn scoring(&self, name: &'static str) -> Shader {
        self.shader(name)
            .read("query", self.operand(0))
            .read("key", self.operand(1))
            .read("mask", self.problem.mask.clone().map(|mask| mask.of("u32")))
            .read("bias", self.problem.bias.clone().map(|bias| bias.of("f32")))
    }

    fn pass(&self, shader: Shader, owns_keys: bool, columns: usize) -> Result<Pass> {
        Ok(Pass {
            kernel: self.kernels.bind(shader)?,
            owns_keys,
            columns,
        })
    }
}
