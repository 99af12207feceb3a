//! Fused attention on the CPU: matmuls on tiles that stay in the cache, with an online softmax
//! between them. The shaders' headers give the maths.

mod backward;
mod tile;

use std::ops::Range;

use crate::Attention;
use crate::engine::cpu::math::{LANES, map, max};
use crate::engine::cpu::{Buffer, Matrix, MatrixMut, for_tasks, pieces, vectorized};
use crate::engine::ops::scores::{Query, Scorer, invert, table_row};
pub(super) use backward::Saved;
use tile::{Group, Tile};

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
            let visible = self.scorer.visible(queries.at(row));
            (group.starts[lane], group.counts[lane]) = (visible.start as u32, visible.len() as u32);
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
        tile.fill(keys.clone(), [key, columns], self.scale);
        if self.scorer.has_arrays() {
            tile.offset(Matrix::dense(room, size));
        }
        if let Some(table) = self.scorer.relative_bias {
            let diagonals = room.scratch(tile.diagonals());
            let rows = self.table_rows(queries, &keys, table.height());
            for (bias, row) in diagonals.iter_mut().zip(rows) {
                *bias = table.row(row)[queries.first.head];
            }
            tile.offset_diagonals(diagonals);
        }
        true
    }

    /// Which of the `rows` of a relative bias each of a tile's [diagonals](Tile::diagonals) has.
    #[inline(always)]
    fn table_rows(
        &self,
        queries: Queries,
        keys: &Range<usize>,
        rows: usize,
    ) -> impl Iterator<Item = usize> + use<> {
        let farthest = keys.end as isize - 1 - self.scorer.position(queries.first);
        (0..).map(move |diagonal| table_row(farthest - diagonal, rows))
    }

    /// That of the forward.
    fn cost(&self) -> usize {
        let settings = self.scorer.settings;
        let pairs = self.scorer.spans.iter().map(|span| {
            let keys = settings.within_reach(TILE_QUERIES, span.keys as usize);
            (span.queries as usize + LANES) * keys
        });
        (pairs.sum::<usize>()).saturating_mul(settings.heads * self.cost_per_pair())
    }

    fn cost_per_pair(&self) -> usize {
        2 * (self.key_width + self.value_width) + 100
    }

    fn tiles_of(&self, sequence: usize, head: usize) -> impl Iterator<Item = Queries> {
        let span = self.scorer.spans[sequence];
        // A mask hides half of the tiles along its edge, so they should be a small part.
        let Attention { causal, window, .. } = self.scorer.settings;
        let limits = [causal.map(|_| span.keys as usize / 8), window];
        let size = limits.into_iter().flatten().fold(TILE_QUERIES, usize::min);
        let size = size.max(1).next_multiple_of(2 * LANES);
        pieces(span.queries as usize, size).map(move |indices| Queries {
            first: Query {
                sequence,
                head,
                index: indices.start,
            },
            count: indices.len(),
        })
    }

    /// The keys that any of `queries` may see.
    #[inline(always)]
    fn reach_of(&self, queries: Queries) -> Range<usize> {
        let last = queries.at(queries.count - 1);
        self.scorer.visible(queries.first).start..self.scorer.visible(last).end
    }

    #[inline(always)]
    fn keys_of(&self, queries: Queries) -> impl Iterator<Item = Range<usize>> {
        let all = self.reach_of(queries);
        pieces(all.len(), TILE_KEYS).map(move |keys| all.start + keys.start..all.start + keys.end)
    }

    #[inline(always)]
    fn of_queries<'m>(&self, all: Matrix<'m>, queries: Queries, width: usize) -> Matrix<'m> {
        let Query {
            sequence,
            head,
            index,
        } = queries.first;
        let first = self.scorer.spans[sequence].first_query as usize + index;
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
        let index = self.first.index + row;
        Query {
            index,
            ..self.first
        }
    }
}
