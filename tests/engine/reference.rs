//! Random attention problems, and their answers by the definition, in f64.

use fastrand::Rng;
use wgpu_attn::{Attention, Broadcast, Causal, Slices};

/// Arrays are `[sequences, heads, rows, width]`, with NaN past each sequence's length.
#[derive(Debug, Clone)]
pub struct Problem {
    pub seed: u64,
    pub heads: usize,
    pub kv_heads: usize,
    /// Of queries and of keys, as are the other pairs.
    pub room: [usize; 2],
    pub lengths: [Vec<usize>; 2],
    /// Of keys and of values.
    pub widths: [usize; 2],
    pub scale: Option<f32>,
    pub causal: Option<Causal>,
    pub window: Option<usize>,
    pub rotary: Option<f32>,
    pub dropout: f32,
    pub mask: Option<(Vec<bool>, Broadcast)>,
    pub bias: Option<(Vec<f32>, Broadcast)>,
    pub relative_bias: Option<Vec<f32>>,
    /// Queries, keys, values, and the output's gradient.
    pub arrays: [Vec<f32>; 4],
}

pub struct Answer {
    pub output: Vec<f32>,
    pub weights: Vec<f32>,
    pub gradients: [Vec<f32>; 3],
    pub bias_gradient: Option<Vec<f32>>,
}

impl Problem {
    pub fn random(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let kv_heads = random.usize(1..=4);
        let heads = kv_heads * random.usize(1..=2);
        let sequences = random.usize(1..=3);
        // Around the sizes of the tiles, on both back ends.
        let room = [(); 2].map(|()| {
            [
                random.usize(5..20),
                random.usize(30..70),
                random.usize(120..270),
            ][random.usize(..3)]
        });
        let widths =
            [(); 2].map(|()| [random.usize(1..20), 4 * random.usize(1..10), 64][random.usize(..3)]);
        // The first sequence is full, so that no gradient is zero throughout.
        let lengths = room.map(|room| {
            let others = (1..sequences).map(|_| random.usize(..=room));
            [room].into_iter().chain(others).collect()
        });
        let mut problem = Self::plain(seed, [heads, kv_heads], room, lengths, widths);
        problem.scale = (random.u8(..4) == 0).then_some(0.3);
        problem.causal =
            [None, Some(Causal::TopLeft), Some(Causal::BottomRight)][random.usize(..3)];
        problem.dropout = [0.0, 0.25][random.usize(..2)];

        let mut pairwise = || {
            let (broadcast, blocks) = [
                (Broadcast::Shared, 1),
                (Broadcast::PerExample, sequences),
                (Broadcast::PerHead(heads), heads),
                (Broadcast::PerExampleAndHead(heads), sequences * heads),
            ][random.usize(..4)];
            let draws: Vec<f32> = (0..blocks * room[0] * room[1])
                .map(|_| random.f32())
                .collect();
            random.bool().then_some((draws, broadcast))
        };
        problem.mask = pairwise()
            .map(|(draws, broadcast)| (draws.iter().map(|it| *it < 0.6).collect(), broadcast));
        let bias = |draw: f32| {
            if draw < 0.05 {
                f32::NEG_INFINITY
            } else {
                4.0 * draw
            }
        };
        problem.bias =
            pairwise().map(|(draws, broadcast)| (draws.into_iter().map(bias).collect(), broadcast));
        problem
    }

    /// Also with some of a window, rotary positions and a relative bias.
    pub fn random_with_positions(seed: u64) -> Self {
        let (mut problem, mut random) = (Self::random(seed), Rng::with_seed(seed << 32));
        let distance = |random: &mut Rng| [1, 5, 40, 300][random.usize(..4)] + random.usize(..3);
        problem.window = random.bool().then(|| distance(&mut random));
        problem.rotary = (problem.widths[0] % 2 == 0).then_some(1000.0);
        if random.u8(..3) > 0 {
            problem.set_relative_bias(distance(&mut random));
        }
        problem
    }

    /// In place of a pairwise one.
    pub fn set_relative_bias(&mut self, radius: usize) {
        let mut random = Rng::with_seed(self.seed);
        let table = (0..(2 * radius + 1) * self.heads).map(|_| 4.0 * random.f32());
        (self.bias, self.relative_bias) = (None, Some(table.collect()));
    }

    /// Random arrays, with no option set.
    pub fn plain(
        seed: u64,
        [heads, kv_heads]: [usize; 2],
        room: [usize; 2],
        lengths: [Vec<usize>; 2],
        widths: [usize; 2],
    ) -> Self {
        let mut random = Rng::with_seed(!seed);
        let arrays = [
            (heads, 0, widths[0]),
            (kv_heads, 1, widths[0]),
            (kv_heads, 1, widths[1]),
            (heads, 0, widths[1]),
        ]
        .map(|(heads, side, width)| {
            let is_live = |row: usize| row % room[side] < lengths[side][row / room[side] / heads];
            let draw = |index| {
                if is_live(index / width) {
                    3.0 * random.f32() - 1.5
                } else {
                    f32::NAN
                }
            };
            (0..lengths[side].len() * heads * room[side] * width)
                .map(draw)
                .collect()
        });
        Self {
            seed,
            heads,
            kv_heads,
            room,
            lengths,
            widths,
            scale: None,
            causal: None,
            window: None,
            rotary: None,
            dropout: 0.0,
            mask: None,
            bias: None,
            relative_bias: None,
            arrays,
        }
    }

    pub fn sequences(&self) -> usize {
        self.lengths[0].len()
    }

    pub fn settings(&self) -> Attention {
        let settings = Attention::new(self.heads)
            .kv_heads(self.kv_heads)
            .dropout(self.dropout);
        let settings = self.scale.map_or(settings, |scale| settings.scale(scale));
        let settings = self.window.map_or(settings, |reach| settings.window(reach));
        let settings = self.rotary.map_or(settings, |base| settings.rotary(base));
        self.causal
            .map_or(settings, |anchor| settings.causal(anchor))
    }

    pub fn slices(&self) -> Slices<'_> {
        let [query, key, value, upstream] = &self.arrays;
        let mut slices = Slices::new(
            [self.sequences(), self.room[0], self.room[1]],
            query,
            key,
            value,
        )
        .query_lengths(&self.lengths[0])
        .key_lengths(&self.lengths[1])
        .upstream(upstream)
        .seed(self.seed);
        if let Some((mask, broadcast)) = &self.mask {
            slices = slices.mask(mask, *broadcast);
        }
        if let Some((bias, broadcast)) = &self.bias {
            slices = slices.bias(bias, *broadcast);
        }
        if let Some(table) = &self.relative_bias {
            slices = slices.relative_bias(table);
        }
        slices
    }

    /// The matrices between one sequence and the next, and between one head and the next.
    fn steps(&self, broadcast: Broadcast) -> [usize; 2] {
        match broadcast {
            Broadcast::Shared => [0, 0],
            Broadcast::PerExample => [1, 0],
            Broadcast::PerHead(_) => [0, 1],
            Broadcast::PerExampleAndHead(_) => [self.heads, 1],
        }
    }

    fn pair_index(&self, broadcast: Broadcast, [sequence, head, query, key]: [usize; 4]) -> usize {
        let [by_sequence, by_head] = self.steps(broadcast);
        ((sequence * by_sequence + head * by_head) * self.room[0] + query) * self.room[1] + key
    }

    fn position(&self, sequence: usize, query: usize) -> i64 {
        let [queries, keys] = [0, 1].map(|side| self.lengths[side][sequence] as i64);
        match self.causal {
            Some(Causal::BottomRight) => query as i64 + keys - queries,
            _ => query as i64,
        }
    }

    pub fn any_bias(&self) -> Option<&Vec<f32>> {
        (self.bias.as_ref().map(|(bias, _)| bias)).or(self.relative_bias.as_ref())
    }

    fn bias_index(&self, pair @ [sequence, head, query, key]: [usize; 4]) -> Option<usize> {
        let Some(table) = &self.relative_bias else {
            return Some(self.pair_index(self.bias.as_ref()?.1, pair));
        };
        let radius = (table.len() / self.heads / 2) as i64;
        let distance = (key as i64 - self.position(sequence, query)).clamp(-radius, radius);
        Some((radius + distance) as usize * self.heads + head)
    }

    /// What is added to a scaled product: −∞ if the key is hidden.
    fn addend(&self, sequence: usize, head: usize, query: usize, key: usize) -> f64 {
        let pair = [sequence, head, query, key];
        let distance = key as i64 - self.position(sequence, query);
        if self.causal.is_some() && distance > 0
            || (self.window).is_some_and(|reach| distance.unsigned_abs() > reach as u64)
            || (self.mask.as_ref()).is_some_and(|(mask, by)| !mask[self.pair_index(*by, pair)])
        {
            return f64::NEG_INFINITY;
        }
        (self.any_bias().zip(self.bias_index(pair))).map_or(0.0, |(bias, at)| bias[at].into())
    }

    /// Turns queries and keys by their positions, or with a `direction` of −1, back.
    fn rotate(&self, arrays: [&mut [f64]; 2], direction: f64) {
        let Some(base) = self.rotary else { return };
        let (width, heads) = (self.widths[0], [self.heads, self.kv_heads]);
        for (side, array) in arrays.into_iter().enumerate() {
            for (row, values) in array.chunks_mut(width).enumerate() {
                let (sequence, index) =
                    (row / self.room[side] / heads[side], row % self.room[side]);
                let position = [self.position(sequence, index), index as i64][side];
                for pair in 0..width / 2 {
                    // The angle is an f32 by definition, as in `transformers`.
                    let power = f64::from(base).powf((2.0 * pair as f32 / width as f32).into());
                    let angle = position as f32 * (1.0 / power as f32);
                    let (sin, cos) = (direction * f64::from(angle)).sin_cos();
                    let (a, b) = (values[pair], values[pair + width / 2]);
                    (values[pair], values[pair + width / 2]) =
                        (a * cos - b * sin, b * cos + a * sin);
                }
            }
        }
    }

    /// `is_kept` says, by a weight's index, whether dropout spares it.
    pub fn solve(&self, is_kept: impl Fn(usize) -> bool) -> Answer {
        let [mut q, mut k, v, upstream] = (self.arrays.each_ref())
            .map(|array| array.iter().map(|it| f64::from(*it)).collect::<Vec<_>>());
        self.rotate([&mut q, &mut k], 1.0);
        let mut d_bias = vec![0.0; self.any_bias().map_or(0, Vec::len)];
        let [mut d_q, mut d_k, mut d_v, mut output] =
            [&q, &k, &v, &upstream].map(|array| vec![0.0; array.len()]);
        let mut applied = vec![0.0; self.sequences() * self.heads * self.room[0] * self.room[1]];
        let [key_width, value_width] = self.widths;
        let scale = self
            .scale
            .map_or((key_width as f64).sqrt().recip(), f64::from);
        let dot = |a: &[f64], b: &[f64], width: usize| {
            (0..width).map(|column| a[column] * b[column]).sum::<f64>()
        };
        let add = |sum: &mut [f64], factor: f64, row: &[f64], width: usize| {
            (0..width).for_each(|column| sum[column] += factor * row[column]);
        };

        for row in 0..self.sequences() * self.heads * self.room[0] {
            let (block, query) = (row / self.room[0], row % self.room[0]);
            let (sequence, head) = (block / self.heads, block % self.heads);
            if query >= self.lengths[0][sequence] {
                continue;
            }
            let first_key =
                (sequence * self.kv_heads + head / (self.heads / self.kv_heads)) * self.room[1];
            let keys = 0..self.lengths[1][sequence];
            let (q_at, o_at) = (row * key_width, row * value_width);
            let (k_at, v_at) = (
                |key| (first_key + key) * key_width,
                |key| (first_key + key) * value_width,
            );

            // The scores are far too small to overflow an f64.
            let exponentials: Vec<f64> = (keys.clone())
                .map(|key| {
                    (scale * dot(&q[q_at..], &k[k_at(key)..], key_width)
                        + self.addend(sequence, head, query, key))
                    .exp()
                })
                .collect();
            let total = exponentials.iter().sum::<f64>().max(f64::MIN_POSITIVE);
            let weight = |key: usize| exponentials[key] / total;
            let factor = |key| {
                f64::from(is_kept(row * self.room[1] + key)) / (1.0 - f64::from(self.dropout))
            };
            let d_weight = |key| factor(key) * dot(&upstream[o_at..], &v[v_at(key)..], value_width);
            let mean: f64 = keys.clone().map(|key| weight(key) * d_weight(key)).sum();
            for key in keys {
                let (used, d_score) = (
                    weight(key) * factor(key),
                    weight(key) * (d_weight(key) - mean),
                );
                if let Some(at) = self.bias_index([sequence, head, query, key]) {
                    d_bias[at] += d_score;
                }
                let d_score = d_score * scale;
                applied[row * self.room[1] + key] = used;
                add(&mut output[o_at..], used, &v[v_at(key)..], value_width);
                add(&mut d_v[v_at(key)..], used, &upstream[o_at..], value_width);
                add(&mut d_q[q_at..], d_score, &k[k_at(key)..], key_width);
                add(&mut d_k[k_at(key)..], d_score, &q[q_at..], key_width);
            }
        }
        self.rotate([&mut d_q, &mut d_k], -1.0);
        let narrow = |values: Vec<f64>| values.into_iter().map(|it| it as f32).collect();
        Answer {
            output: narrow(output),
            weights: narrow(applied),
            gradients: [d_q, d_k, d_v].map(narrow),
            bias_gradient: self.any_bias().map(|_| narrow(d_bias)),
        }
    }
}

impl Answer {
    #[track_caller]
    pub fn assert_is(
        &self,
        output: &[f32],
        gradients: &[Vec<f32>; 3],
        d_bias: Option<&[f32]>,
        tolerance: f32,
    ) {
        if let Some(expected) = &self.bias_gradient {
            crate::fixture::assert_close("d_bias", d_bias.unwrap(), expected, tolerance);
        }
        crate::fixture::assert_close("output", output, &self.output, tolerance);
        for (name, (found, expected)) in ["d_query", "d_key", "d_value"]
            .iter()
            .zip(gradients.iter().zip(&self.gradients))
        {
            crate::fixture::assert_close(name, found, expected, tolerance);
        }
    }
}
