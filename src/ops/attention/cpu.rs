//! Fused attention on the CPU: matmuls on tiles that stay in the cache, with an online softmax
//! between them. The shaders' headers give the maths.

use std::ops::Range;

use crate::cpu::math::{LANES, decay, dot, map, max, sum_of, zip};
use crate::cpu::{Matrix, MatrixMut, for_tasks, vectorized};
use crate::dropout::Mask;
use crate::ops::dropout::drop_row;
use crate::ops::scores::{Query, Scorer, invert, weigh};

const TILE_QUERIES: usize = 256;
const TILE_KEYS: usize = 256;

pub(super) struct Problem<'a> {
    pub scorer: Scorer<'a>,
    pub heads: usize,
    pub kv_heads: usize,
    pub key_width: usize,
    pub value_width: usize,
    pub scale: f32,
    pub mask: Mask,
    pub query: Matrix<'a>,
    pub key: Matrix<'a>,
    pub value: Matrix<'a>,
}

/// What the backward needs besides the forward's inputs.
#[derive(Clone, Copy)]
pub(super) struct Saved<'a> {
    pub output: Matrix<'a>,
    pub d_output: Matrix<'a>,
    /// For each query, four numbers a head. The first two are the largest score, and one over the sum
    /// of exponentials.
    pub stats: Matrix<'a>,
}

/// Some queries of one head of one sequence, by their positions in it.
#[derive(Clone)]
struct Queries {
    sequence: usize,
    head: usize,
    positions: Range<usize>,
}

/// Room for one tile of scores. Its rows are padded to whole vectors.
struct Tile(Vec<f32>);

impl Tile {
    /// Fills it with `a · bᵀ · scale`.
    fn dots(&mut self, a: Matrix, b: Matrix, scale: f32) -> MatrixMut<'_> {
        let (rows, pitch) = (a.height(), b.height().next_multiple_of(LANES));
        if self.0.len() < rows * pitch {
            self.0.resize(rows * pitch, 0.0);
        }
        let mut tile = MatrixMut::dense(&mut self.0, [rows, pitch]);
        tile.block(0..rows, 0..b.height())
            .multiply(a, b.transposed(), scale, false);
        tile
    }

    fn matrix(&self, rows: usize, columns: usize) -> Matrix<'_> {
        Matrix::dense(&self.0, [rows, columns.next_multiple_of(LANES)]).columns(0..columns)
    }
}

fn tiles(len: usize, size: usize) -> impl Iterator<Item = Range<usize>> {
    (0..len)
        .step_by(size)
        .map(move |start| start..len.min(start + size))
}

fn head_columns(head: usize, width: usize) -> Range<usize> {
    head * width..(head + 1) * width
}

impl Problem<'_> {
    /// A task is a tile of queries, with all its heads.
    pub fn forward(&self, mut output: MatrixMut, mut stats: MatrixMut) {
        let mut tasks = Vec::new();
        for (sequence, span) in self.scorer.spans.iter().enumerate() {
            for positions in tiles(span.queries as usize, TILE_QUERIES) {
                let rows = positions.len();
                tasks.push((
                    sequence,
                    positions,
                    output.take_rows(rows),
                    stats.take_rows(rows),
                ));
            }
        }
        for_tasks(
            tasks,
            self.cost(),
            || Tile(Vec::new()),
            |tile, (sequence, positions, mut output, mut stats)| {
                for head in 0..self.heads {
                    let positions = positions.clone();
                    let (output, stats) =
                        (output.take_columns(self.value_width), stats.take_columns(4));
                    vectorized!(self.attend(
                        Queries {
                            sequence,
                            head,
                            positions
                        },
                        tile,
                        output,
                        stats
                    ));
                }
            },
        );
    }

    #[inline(always)]
    fn attend(
        &self,
        queries: Queries,
        tile: &mut Tile,
        mut output: MatrixMut,
        mut stats: MatrixMut,
    ) {
        let rows = queries.positions.len();
        let query = self.of_queries(self.query, &queries, self.key_width);
        for row in 0..rows {
            stats.row(row).copy_from_slice(&[f32::MIN, 0.0, 0.0, 0.0]);
        }
        if self.key_end(&queries) == 0 {
            return output.clear();
        }
        for keys in tiles(self.key_end(&queries), TILE_KEYS) {
            let [key, value] = self.of_keys(&queries, &keys);
            let mut scores = tile.dots(query, key, self.scale);
            for row in 0..rows {
                let (scores, stats) = (scores.row(row), stats.row(row));
                self.scorer.score(queries.at(row), keys.start, scores);
                let peak = stats[0].max(max(scores));
                weigh(scores, peak, 1.0);
                if keys.start > 0 {
                    let fade = decay(stats[0] - peak);
                    stats[1] *= fade;
                    map(output.row(row), |_, mixed| mixed * fade);
                }
                (stats[0], stats[1]) = (peak, stats[1] + sum_of(scores, |weight| weight));
                self.drop(scores, queries.at(row), keys.start);
            }
            output.multiply(tile.matrix(rows, keys.len()), value, 1.0, keys.start > 0);
        }
        for row in 0..rows {
            let inverse = invert(stats.row(row)[1]);
            stats.row(row)[1] = inverse;
            map(output.row(row), |_, mixed| mixed * inverse);
        }
    }

    /// A task is a head of keys and values of one sequence, with the query heads that share it. It
    /// alone adds to their gradients, so one pass gives all three.
    pub fn backward(&self, saved: Saved, mut gradients: [MatrixMut; 3]) {
        let sharers = self.heads / self.kv_heads;
        let widths = [sharers * self.key_width, self.key_width, self.value_width];
        let mut tasks = Vec::with_capacity(self.scorer.spans.len() * self.kv_heads);
        for (sequence, span) in self.scorer.spans.iter().enumerate() {
            let rows = [span.queries, span.keys, span.keys];
            let mut own = [0, 1, 2].map(|index| gradients[index].take_rows(rows[index] as usize));
            for kv_head in 0..self.kv_heads {
                tasks.push((
                    sequence,
                    kv_head,
                    [0, 1, 2].map(|index| own[index].take_columns(widths[index])),
                ));
            }
        }
        let scratch = || [(); 2].map(|()| Tile(Vec::new()));
        for_tasks(
            tasks,
            2 * self.cost(),
            scratch,
            |scratch, (sequence, kv_head, mut gradients)| {
                gradients.iter_mut().for_each(MatrixMut::clear);
                let [mut d_queries, mut d_key, mut d_value] = gradients;
                for head in head_columns(kv_head, sharers) {
                    let mut d_query = d_queries.take_columns(self.key_width);
                    for positions in tiles(d_query.height(), TILE_QUERIES) {
                        let mut d_query = d_query.take_rows(positions.len());
                        let queries = Queries {
                            sequence,
                            head,
                            positions,
                        };
                        vectorized!(self.differentiate(
                            queries,
                            saved,
                            scratch,
                            [&mut d_query, &mut d_key, &mut d_value]
                        ));
                    }
                }
            },
        );
    }

    #[inline(always)]
    fn differentiate<'a>(
        &self,
        queries: Queries,
        saved: Saved,
        [weights_tile, d_tile]: &mut [Tile; 2],
        [d_query, d_key, d_value]: [&mut MatrixMut<'a>; 3],
    ) {
        let rows = queries.positions.len();
        let query = self.of_queries(self.query, &queries, self.key_width);
        let output = self.of_queries(saved.output, &queries, self.value_width);
        let d_output = self.of_queries(saved.d_output, &queries, self.value_width);
        let stats = self.of_queries(saved.stats, &queries, 4);
        for keys in tiles(self.key_end(&queries), TILE_KEYS) {
            let [key, value] = self.of_keys(&queries, &keys);
            let mut weights = weights_tile.dots(query, key, self.scale);
            let mut d_scores = d_tile.dots(d_output, value, 1.0);
            for row in 0..rows {
                let (weights, d_scores) = (weights.row(row), d_scores.row(row));
                let delta = dot(output.row(row), d_output.row(row));
                self.scorer.score(queries.at(row), keys.start, weights);
                weigh(weights, stats.row(row)[0], stats.row(row)[1]);
                self.drop(d_scores, queries.at(row), keys.start);
                zip(d_scores, weights, |d_weight, weight| {
                    weight * (d_weight - delta)
                });
                self.drop(weights, queries.at(row), keys.start);
            }
            let (applied, d_scores) = (
                weights_tile.matrix(rows, keys.len()),
                d_tile.matrix(rows, keys.len()),
            );
            (d_value.block(keys.clone(), 0..self.value_width)).multiply(
                applied.transposed(),
                d_output,
                1.0,
                true,
            );
            (d_key.block(keys, 0..self.key_width)).multiply(
                d_scores.transposed(),
                query,
                self.scale,
                true,
            );
            d_query.multiply(d_scores, key, self.scale, true);
        }
    }

    /// That of the forward.
    fn cost(&self) -> usize {
        let per_pair = 2 * (self.key_width + self.value_width) + 100;
        let spans = self.scorer.spans.iter();
        // A short row costs more than its keys.
        let pairs = spans.map(|span| (span.queries as usize + 2) * (span.keys as usize + LANES));
        pairs.sum::<usize>().saturating_mul(self.heads * per_pair)
    }

    #[inline(always)]
    fn key_end(&self, queries: &Queries) -> usize {
        self.scorer
            .key_end(queries.sequence, queries.positions.end - 1)
    }

    #[inline(always)]
    fn of_queries<'m>(&self, all: Matrix<'m>, queries: &Queries, width: usize) -> Matrix<'m> {
        let first = self.scorer.spans[queries.sequence].first_query as usize;
        let rows = first + queries.positions.start..first + queries.positions.end;
        all.rows(rows).columns(head_columns(queries.head, width))
    }

    /// The keys and the values at some positions, for the head that `queries` share.
    #[inline(always)]
    fn of_keys(&self, queries: &Queries, keys: &Range<usize>) -> [Matrix<'_>; 2] {
        let first = self.scorer.spans[queries.sequence].first_key as usize;
        let head = queries.head / (self.heads / self.kv_heads);
        [(self.key, self.key_width), (self.value, self.value_width)].map(|(all, width)| {
            all.rows(first + keys.start..first + keys.end)
                .columns(head_columns(head, width))
        })
    }

    #[inline(always)]
    fn drop(&self, row: &mut [f32], query: Query, first_key: usize) {
        let block = query.sequence * self.heads + query.head;
        drop_row(row, self.mask, [block, query.position, first_key]);
    }
}

impl Queries {
    #[inline(always)]
    fn at(&self, row: usize) -> Query {
        Query {
            sequence: self.sequence,
            head: self.head,
            position: self.positions.start + row,
        }
    }
}
