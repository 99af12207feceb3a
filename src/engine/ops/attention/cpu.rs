//! Fused attention on the CPU: matmuls on tiles that stay in the cache, with an online softmax
//! between them. The shaders' headers give the maths.

use std::ops::Range;

use super::tile::{Group, Tile};
use crate::engine::cpu::math::{LANES, dot, map, max};
use crate::engine::cpu::{Buffer, Matrix, MatrixMut, for_tasks, pieces, vectorized};
use crate::engine::ops::scores::{Query, Scorer, invert};

const TILE_QUERIES: usize = 128;
const TILE_KEYS: usize = 256;

pub(super) struct Problem<'a> {
    pub scorer: Scorer<'a>,
    pub key_width: usize,
    pub value_width: usize,
    pub scale: f32,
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

/// Some queries of one head of one sequence.
#[derive(Clone, Copy)]
struct Queries {
    first: Query,
    count: usize,
}

/// A thread's working memory.
#[derive(Default)]
struct Scratch {
    groups: Vec<Group>,
    /// The queries, and the gradients of their outputs.
    columns: [Tile; 2],
    /// The scores, and their gradients.
    tiles: [Tile; 2],
    offsets: Buffer,
}

pub(super) fn head_columns(head: usize, width: usize) -> Range<usize> {
    head * width..(head + 1) * width
}

impl Problem<'_> {
    /// A task is a tile of queries of one head.
    pub fn forward(&self, mut output: MatrixMut, mut stats: MatrixMut) {
        let mut tasks = Vec::new();
        for sequence in 0..self.scorer.spans.len() {
            let all = self.scorer.spans[sequence].queries as usize;
            let (mut output, mut stats) = (output.take_rows(all), stats.take_rows(all));
            for head in 0..self.scorer.settings.heads {
                let (mut output, mut stats) =
                    (output.take_columns(self.value_width), stats.take_columns(4));
                for queries in self.tiles_of(sequence, head) {
                    tasks.push((
                        queries,
                        output.take_rows(queries.count),
                        stats.take_rows(queries.count),
                    ));
                }
            }
        }
        for_tasks(
            tasks,
            self.cost(),
            Scratch::default,
            |scratch, (queries, output, stats)| {
                vectorized!(self.attend(queries, scratch, output, stats));
            },
        );
    }

    #[inline(always)]
    fn attend(
        &self,
        queries: Queries,
        scratch: &mut Scratch,
        mut output: MatrixMut,
        mut stats: MatrixMut,
    ) {
        let (groups, tile) = (&mut scratch.groups, &mut scratch.tiles[0]);
        let columns =
            scratch.columns[0].transpose(self.of_queries(self.query, queries, self.key_width));
        self.start(queries, groups);
        let mut is_first = true;
        for keys in self.keys_of(queries) {
            if !self.score(tile, (queries, columns), keys.clone(), &mut scratch.offsets) {
                continue;
            }
            for (index, group) in groups.iter_mut().enumerate() {
                group.weigh(index, tile, self.scorer.dropout);
            }
            for row in (0..queries.count).filter(|_| !is_first) {
                let fade = groups[row / LANES].fades[row % LANES];
                map(output.row(row), |_, mixed| mixed * fade);
            }
            let value = self.of_keys(self.value, queries, &keys, self.value_width);
            output.multiply(tile.matrix().transposed(), value, 1.0, !is_first);
            is_first = false;
        }
        if is_first {
            output.clear();
        }
        for row in 0..queries.count {
            let (group, lane) = (&groups[row / LANES], row % LANES);
            let inverse = invert(group.totals[lane]);
            stats.row(row)[..2].copy_from_slice(&[group.peaks[lane], inverse]);
            map(output.row(row), |_, mixed| mixed * inverse);
        }
    }

    /// A task is a head of keys and values of one sequence, with the query heads that share it. It
    /// alone adds to their gradients, so one pass gives all three.
    pub fn backward(&self, saved: Saved, mut gradients: [MatrixMut; 3]) {
        let (kv_heads, sharers) = (
            self.scorer.settings.kv_heads,
            self.scorer.settings.sharers(),
        );
        let widths = [sharers * self.key_width, self.key_width, self.value_width];
        let mut tasks = Vec::with_capacity(self.scorer.spans.len() * kv_heads);
        for (sequence, span) in self.scorer.spans.iter().enumerate() {
            let rows = [span.queries, span.keys, span.keys];
            let mut own = [0, 1, 2].map(|index| gradients[index].take_rows(rows[index] as usize));
            for kv_head in 0..kv_heads {
                let gradients = [0, 1, 2].map(|index| own[index].take_columns(widths[index]));
                tasks.push((sequence, kv_head, gradients));
            }
        }
        for_tasks(
            tasks,
            2 * self.cost(),
            Scratch::default,
            |scratch, (sequence, kv_head, mut gradients)| {
                vectorized!(for gradient in &mut gradients {
                    gradient.clear();
                });
                let [mut d_queries, mut d_key, mut d_value] = gradients;
                for head in head_columns(kv_head, sharers) {
                    let mut d_query = d_queries.take_columns(self.key_width);
                    for queries in self.tiles_of(sequence, head) {
                        let gradients = [
                            &mut d_query.take_rows(queries.count),
                            &mut d_key,
                            &mut d_value,
                        ];
                        vectorized!(self.differentiate(queries, saved, scratch, gradients));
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
        scratch: &mut Scratch,
        [d_query, d_key, d_value]: [&mut MatrixMut<'a>; 3],
    ) {
        let query = self.of_queries(self.query, queries, self.key_width);
        let output = self.of_queries(saved.output, queries, self.value_width);
        let d_output = self.of_queries(saved.d_output, queries, self.value_width);
        let stats = self.of_queries(saved.stats, queries, 4);
        self.start(queries, &mut scratch.groups);
        for row in 0..queries.count {
            let (group, lane) = (&mut scratch.groups[row / LANES], row % LANES);
            (group.peaks[lane], group.totals[lane]) = (stats.row(row)[0], stats.row(row)[1]);
            group.deltas[lane] = dot(output.row(row), d_output.row(row));
        }
        let [columns, d_columns] = &mut scratch.columns;
        let (columns, d_columns) = (columns.transpose(query), d_columns.transpose(d_output));
        for keys in self.keys_of(queries) {
            let tile = &mut scratch.tiles[0];
            if !self.score(tile, (queries, columns), keys.clone(), &mut scratch.offsets) {
                continue;
            }
            let key = self.of_keys(self.key, queries, &keys, self.key_width);
            let value = self.of_keys(self.value, queries, &keys, self.value_width);
            scratch.tiles[1].fill(keys.clone(), [value, d_columns], 1.0);
            for (index, group) in scratch.groups.iter().enumerate() {
                group.differentiate(index, &mut scratch.tiles, self.scorer.dropout);
            }
            let [applied, d_scores] = scratch.tiles.each_ref().map(Tile::matrix);
            d_value
                .rows(keys.clone())
                .multiply(applied, d_output, 1.0, true);
            d_key.rows(keys).multiply(d_scores, query, self.scale, true);
            d_query.multiply(d_scores.transposed(), key, self.scale, true);
        }
    }

    /// Sets `groups` to those of queries that have seen no key yet.
    #[inline(always)]
    fn start(&self, queries: Queries, groups: &mut Vec<Group>) {
        let unseen = Group {
            peaks: [f32::MIN; LANES],
            ..Group::default()
        };
        groups.clear();
        groups.resize(queries.count.div_ceil(LANES), unseen);
        for row in 0..queries.count {
            let (group, lane) = (&mut groups[row / LANES], row % LANES);
            group.ends[lane] = self.scorer.key_end(queries.at(row)) as u32;
            group.dropout_keys[lane] = self.scorer.dropout_key(queries.at(row));
        }
    }

    /// Fills `tile` with scores, unless the mask or the bias hides all of it.
    #[inline(always)]
    fn score(
        &self,
        tile: &mut Tile,
        (queries, columns): (Queries, Matrix),
        keys: Range<usize>,
        room: &mut Buffer,
    ) -> bool {
        let size = [queries.count, keys.len()];
        if self.scorer.has_arrays() {
            let offsets = room.scratch(size[0] * size[1]);
            offsets.fill(0.0);
            for (row, offsets) in offsets.chunks_mut(size[1]).enumerate() {
                self.scorer.score(queries.at(row), keys.start, offsets);
            }
            if max(offsets) <= f32::MIN {
                return false;
            }
        }
        let key = self.of_keys(self.key, queries, &keys, self.key_width);
        tile.fill(keys, [key, columns], self.scale);
        if self.scorer.has_arrays() {
            tile.offset(Matrix::dense(room, size));
        }
        true
    }

    /// That of the forward.
    fn cost(&self) -> usize {
        let per_pair = 2 * (self.key_width + self.value_width) + 100;
        let spans = self.scorer.spans.iter();
        let pairs = spans.map(|span| (span.queries as usize + LANES) * span.keys as usize);
        (pairs.sum::<usize>()).saturating_mul(self.scorer.settings.heads * per_pair)
    }

    fn tiles_of(&self, sequence: usize, head: usize) -> impl Iterator<Item = Queries> {
        let span = self.scorer.spans[sequence];
        // A causal mask hides half of the tiles on its diagonal, so they should be a small part.
        let size = match self.scorer.settings.causal {
            Some(_) => (span.keys as usize / 8).next_multiple_of(2 * LANES),
            None => TILE_QUERIES,
        };
        pieces(span.queries as usize, size.clamp(2 * LANES, TILE_QUERIES)).map(move |positions| {
            Queries {
                first: Query {
                    sequence,
                    head,
                    position: positions.start,
                },
                count: positions.len(),
            }
        })
    }

    #[inline(always)]
    fn keys_of(&self, queries: Queries) -> impl Iterator<Item = Range<usize>> {
        pieces(
            self.scorer.key_end(queries.at(queries.count - 1)),
            TILE_KEYS,
        )
    }

    #[inline(always)]
    fn of_queries<'m>(&self, all: Matrix<'m>, queries: Queries, width: usize) -> Matrix<'m> {
        let Query {
            sequence,
            head,
            position,
        } = queries.first;
        let first = self.scorer.spans[sequence].first_query as usize + position;
        (all.rows(first..first + queries.count)).columns(head_columns(head, width))
    }

    /// The rows at some positions, for the head that `queries` share.
    #[inline(always)]
    fn of_keys<'m>(
        &self,
        all: Matrix<'m>,
        queries: Queries,
        keys: &Range<usize>,
        width: usize,
    ) -> Matrix<'m> {
        let first = self.scorer.spans[queries.first.sequence].first_key as usize;
        let head = queries.first.head / self.scorer.settings.sharers();
        (all.rows(first + keys.start..first + keys.end)).columns(head_columns(head, width))
    }
}

impl Queries {
    #[inline(always)]
    fn at(self, row: usize) -> Query {
        let position = self.first.position + row;
        Query {
            position,
            ..self.first
        }
    }
}
