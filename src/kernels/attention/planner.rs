//! Decides which passes make up attention's forward or backward, and what each keeps resident.

use std::sync::Arc;

use minijinja::Value;

use super::passes::{Operands, Params, Problem, SPANS};
use crate::kernels::tile::{Tile, TileSize};
use crate::kernels::{Kernel, Kernels, Memory, Region, Shader};

/// Heads whose widths round up to the same multiple of this share their shaders.
const WIDTH_STEP: usize = 32;

pub(super) struct Pass {
    pub kernel: Arc<Kernel>,
    pub owns_keys: bool,
    /// The columns that it multiplies for each pair of a query and a key.
    pub columns: usize,
}

pub(super) struct Planner<'a> {
    kernels: &'a Kernels,
    problem: &'a Problem,
    pub tile: Tile,
    /// Short sequences take a turn or two, and gain nothing from resident rows.
    takes_many_turns: bool,
    /// Rounded up.
    key_width: usize,
    value_width: usize,
}

impl<'a> Planner<'a> {
    /// One for short sequences, and one for long ones.
    pub fn both(kernels: &'a Kernels, problem: &'a Problem) -> [Self; 2] {
        // A large tile would mostly pad a narrow head.
        let for_long = match problem.key_width.max(problem.value_width) {
            ..=32 => TileSize::Medium,
            _ => TileSize::Large,
        };
        [TileSize::Small, for_long]
            .map(|size| Self::new(kernels, problem, kernels.options.tile.unwrap_or(size)))
    }

    fn new(kernels: &'a Kernels, problem: &'a Problem, size: TileSize) -> Self {
        let [key_width, value_width] =
            [problem.key_width, problem.value_width].map(|it| it.next_multiple_of(WIDTH_STEP));
        Self {
            kernels,
            problem,
            tile: Tile::attention(kernels, size, key_width.max(value_width)),
            takes_many_turns: size != TileSize::Small,
            key_width,
            value_width,
        }
    }

    pub fn forward(&self) -> Pass {
        let shader = self
            .scoring(
                "attention",
                &[("query", self.key_width)],
                1 + self.chunks(self.value_width),
            )
            .read("value", self.factor(2))
            .write("output", self.problem.operands[3].region.clone())
            .write("stats", self.problem.stats.clone());
        self.pass(shader, false, self.key_width + self.value_width)
    }

    pub fn backward(&self, gradients: &Operands) -> Vec<Pass> {
        let (problem, key_width, value_width) = (self.problem, self.key_width, self.value_width);
        let [d_query, d_key, d_value, d_output] = gradients.clone().map(|operand| operand.region);
        let d_output = d_output.as_factor();
        // Either pass binds seven buffers besides the mask, the bias and its results' twins. Where that is too many, it
        // is done in two halves that bind fewer.
        let twins = [&d_query, &d_key, &d_value].map(|it| u32::from(it.twin.is_some()));
        let others = u32::from(problem.mask.is_some()) + u32::from(problem.bias.is_some());
        let buffers = 7 + others + twins[0].max(twins[1] + twins[2]);
        let crowded = buffers > self.kernels.limits.max_storage_buffers_per_shader_stage;
        let [key_chunks, value_chunks] = [key_width, value_width].map(|it| self.chunks(it));
        let mut passes = Vec::new();

        let own = [("query", key_width), ("d_output", value_width)];
        let mut for_queries = self.scoring("attention_d_query", &own, 2 + key_chunks);
        let with_stats = |shader: Shader| {
            (shader.share([Memory::new("row_stats", "vec4f", self.tile.rows())]))
                .read("d_output", d_output.clone())
                .write("stats", problem.stats.clone())
        };
        if crowded {
            let deltas = (self.shader("attention_d_query", &[], 0)).read("output", self.factor(3));
            passes.push(self.pass(with_stats(deltas), false, 0));
        } else {
            for_queries = for_queries.read("output", self.factor(3));
        }
        let for_queries = with_stats(for_queries)
            .read("value", self.factor(2))
            .write("d_query", d_query);
        passes.push(self.pass(for_queries, false, 2 * key_width + value_width));

        let own = [("key", key_width), ("value", value_width)];
        let for_values = |own, tiles| {
            self.scoring("attention_d_key_value", own, tiles)
                .set("owns_keys", true)
                .read("d_output", d_output.clone())
                .read("stats", problem.stats.clone())
        };
        let for_keys = |tiles| {
            (for_values(&own, tiles).read("value", self.factor(2))).write("d_key", d_key.clone())
        };
        // The gradients may take a quarter of a thread's registers. Two tiles of scores, the factors
        // and the addresses need the rest.
        let room = if self.kernels.has_many_registers {
            64
        } else {
            32
        };
        if crowded || (key_chunks + value_chunks) * self.tile.registers() > room {
            let for_values = for_values(&own[..1], 1 + value_chunks).write("d_value", d_value);
            passes.push(self.pass(for_keys(2 + key_chunks), true, 2 * key_width + value_width));
            passes.push(self.pass(for_values, true, key_width + value_width));
        } else {
            let both = for_keys(2 + key_chunks + value_chunks).write("d_value", d_value);
            passes.push(self.pass(both, true, 2 * (key_width + value_width)));
        }
        passes
    }

    /// It sums the gradients of the scores into `d_bias`.
    pub fn bias_gradient(&self, d_output: &Region, d_bias: Region) -> Pass {
        let shader = (self.scoring("attention_d_bias", &[], 3))
            .read("value", self.factor(2))
            .read("d_output", d_output.as_factor())
            .read("stats", self.problem.stats.clone())
            .write("d_bias", d_bias);
        self.pass(shader, false, self.key_width + self.value_width)
    }

    /// The tiles side by side that cover a head.
    fn chunks(&self, width: usize) -> usize {
        width.div_ceil(self.tile.columns())
    }

    fn factor(&self, index: usize) -> Region {
        self.problem.operands[index].region.as_factor()
    }

    /// `own` has the names and widths of the buffers whose rows a workgroup needs in every turn. Those
    /// that have room stay in its memory. `tiles` is the most tiles of sums that it holds at once.
    fn shader(&self, name: &'static str, own: &[(&'static str, usize)], tiles: usize) -> Shader {
        let (problem, tile) = (self.problem, self.tile);
        // What `lane_values`, `row_stats` and `votes` take.
        let other_bytes = 16 * (tile.threads[0] * tile.threads[1] + tile.rows() + 1);
        let (mut slabs, mut resident) = (1, Vec::new());
        for (buffer, width) in own.iter().filter(|_| self.takes_many_turns) {
            let more = slabs + width / tile.depth;
            if tile.bytes(more) + other_bytes <= self.kernels.workgroup_bytes() {
                resident.push((*buffer, slabs));
                slabs = more;
            }
        }
        let (keys, values) = (self.key_width, self.value_width);
        let label = format!(
            "{tile}, width {keys} and {values}, {} of {} resident{}",
            resident.len(),
            own.len(),
            self.options()
        );
        let shader = tile.shader::<Params>(name, slabs, tiles);
        (problem.settings.specialise(shader, problem.radius()))
            .lanes(tile.threads[1])
            .set("label", label)
            .set("spans", SPANS)
            .set("resident", Value::from_pairs(resident))
            .set("key_chunk_count", self.chunks(keys))
            .set("value_chunk_count", self.chunks(values))
            .set("dropout", problem.settings.dropout > 0.0)
    }

    /// Those that its shaders are specialised on, for their labels.
    fn options(&self) -> String {
        let (problem, settings) = (self.problem, self.problem.settings);
        let options = [
            (problem.operands[0].region.element == "f32", ", unaligned"),
            (settings.causal.is_some(), ", causal"),
            (settings.window.is_some(), ", window"),
            (settings.dropout > 0.0, ", dropout"),
            (problem.mask.is_some(), ", mask"),
            (problem.bias.is_some(), ", bias"),
            (problem.radius().is_some(), " by distance"),
        ];
        (options
            .into_iter()
            .filter_map(|(is_on, name)| is_on.then_some(name)))
        .collect()
    }

    /// A shader with all that it needs to compute scores.
    fn scoring(&self, name: &'static str, own: &[(&'static str, usize)], tiles: usize) -> Shader {
        let Problem { mask, bias, .. } = self.problem.clone();
        self.shader(name, own, tiles)
            .share(
                mask.as_ref()
                    .map(|_| Memory::new("votes", "atomic<u32>", 1)),
            )
            .read("query", self.factor(0))
            .read("key", self.factor(1))
            .read("mask", mask.map(|it| it.of("u32")))
            .read("bias", bias.map(|it| it.region.of("f32")))
    }

    fn pass(&self, shader: Shader, owns_keys: bool, columns: usize) -> Pass {
        Pass {
            kernel: Kernel::new(shader),
            owns_keys,
            columns,
        }
    }
}
