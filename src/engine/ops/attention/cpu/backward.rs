//! The backward of fused attention on the CPU.
//!
//! A task is a head of keys and values of one sequence, with the tiles of queries that share it. It
//! alone adds to their gradients, so one pass gives all three. Where a few such tasks would leave
//! threads idle, each is cut into runs of tiles. The later runs add to arrays of their own, which are
//! then summed in order.

use std::ops::Range;

use super::tile::Tile;
use super::{Problem, Queries, Scratch, TILE_QUERIES};
use crate::engine::cpu::math::{LANES, dot, zip};
use crate::engine::cpu::{Buffer, Matrix, MatrixMut, for_tasks, pieces, vectorized};
use crate::engine::ops::scores::Query;
use crate::kernels::Strides;

/// The least work that repays a run's own arrays.
const LEAST_RUN: usize = 10_000_000;

/// What the backward needs besides the forward's inputs.
#[derive(Clone, Copy)]
pub(in super::super) struct Saved<'a> {
    pub output: Matrix<'a>,
    pub d_output: Matrix<'a>,
    /// For each query, four numbers a head. The first two are the largest score, and one over the sum
    /// of exponentials.
    pub stats: Matrix<'a>,
}

/// Some queries, and their gradient.
type Unit<'a> = (Queries, MatrixMut<'a>);

/// A task's tiles of queries, or some of them.
struct Run<'a, 'b> {
    units: &'b mut [Unit<'a>],
    /// The keys that its gradients cover.
    keys: Range<usize>,
    /// The gradients of the keys and of the values. Only the first run of a task has them.
    whole: Option<[MatrixMut<'a>; 2]>,
    /// The others have this: both gradients side by side.
    part: Vec<f32>,
    /// The gradient of the relative bias, as `[heads, rows]` for the heads of its units.
    d_table: Vec<f32>,
}

impl Problem<'_> {
    /// Writes the gradients of the queries, the keys and the values, and that of a relative bias.
    pub fn backward(&self, saved: Saved, gradients: [MatrixMut; 3], d_table: Option<MatrixMut>) {
        let [d_query, d_key, d_value] = gradients;
        let mut units = self.units(d_query);
        let mut runs = self.runs(&mut units, [d_key, d_value]);
        let table_rows = d_table.as_ref().map_or(0, MatrixMut::height);
        for_tasks(
            runs.iter_mut().collect(),
            2 * self.cost(),
            Scratch::default,
            |scratch, run| vectorized!(self.differentiate(run, saved, table_rows, scratch)),
        );

        if let Some(mut d_table) = d_table {
            d_table.clear();
            for run in runs.iter().filter(|run| !run.units.is_empty()) {
                for (head, sums) in (run.first_head()..).zip(run.d_table.chunks(table_rows)) {
                    (0..table_rows).for_each(|row| d_table.row(row)[head] += sums[row]);
                }
            }
        }
        let cut = runs.chunk_by_mut(|_, next| next.whole.is_none());
        let cut = Vec::from_iter(cut.filter(|runs| runs.len() > 1));
        let elements = cut
            .iter()
            .flat_map(|runs| &**runs)
            .map(|run| run.part.len());
        let cost = 30 * elements.sum::<usize>();
        for_tasks(cut, cost, || (), |(), runs| vectorized!(add_parts(runs)));
    }

    /// All tiles of queries, by sequence and then by head.
    fn units<'a>(&self, mut d_query: MatrixMut<'a>) -> Vec<Unit<'a>> {
        let mut units = Vec::new();
        for (sequence, span) in self.scorer.spans.iter().enumerate() {
            let mut d_query = d_query.take_rows(span.queries as usize);
            for head in 0..self.scorer.settings.heads {
                let mut d_query = d_query.take_columns(self.key_width);
                let tiles = self.tiles_of(sequence, head);
                units.extend(tiles.map(|queries| (queries, d_query.take_rows(queries.count))));
            }
        }
        units
    }

    /// Shares out `units`, in runs of up to about half a thread's work.
    fn runs<'a, 'b>(
        &self,
        mut units: &'b mut [Unit<'a>],
        mut gradients: [MatrixMut<'a>; 2],
    ) -> Vec<Run<'a, 'b>> {
        let pairs = |(queries, _): &Unit| (queries.count * self.reach_of(*queries).len()) as u64;
        let most = match rayon::current_num_threads() as u64 {
            1 => u64::MAX,
            threads => units.iter().map(pairs).sum::<u64>() / (2 * threads),
        };
        let most = most.max((LEAST_RUN / (2 * self.cost_per_pair())) as u64);
        let (settings, widths) = (self.scorer.settings, [self.key_width, self.value_width]);
        let mut runs = Vec::with_capacity(self.scorer.spans.len() * settings.kv_heads);
        for (sequence, span) in self.scorer.spans.iter().enumerate() {
            let keys = span.keys as usize;
            let mut gradients = gradients.each_mut().map(|it| it.take_rows(keys));
            let count = settings.sharers() * self.tiles_of(sequence, 0).count();
            for _ in 0..settings.kv_heads {
                let mut own = units.split_off_mut(..count).unwrap_or_default();
                let mut whole = Some([0, 1].map(|it| gradients[it].take_columns(widths[it])));
                while whole.is_some() || !own.is_empty() {
                    let units = take_run(&mut own, pairs, most);
                    let reaches = units.iter().map(|(queries, _)| self.reach_of(*queries));
                    let seen = reaches.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end));
                    runs.push(Run {
                        units,
                        keys: seen.filter(|_| whole.is_none()).unwrap_or(0..keys),
                        whole: whole.take(),
                        part: Vec::new(),
                        d_table: Vec::new(),
                    });
                }
            }
        }
        runs
    }

    /// `table_rows` is 0 unless a relative bias wants its gradient.
    #[inline(always)]
    fn differentiate(&self, run: &mut Run, saved: Saved, table_rows: usize, scratch: &mut Scratch) {
        let (first_key, first_head) = (run.keys.start, run.first_head());
        let [mut d_key, mut d_value] = match &mut run.whole {
            Some([d_key, d_value]) => [d_key.all(), d_value.all()],
            None => {
                let size = [run.keys.len(), self.key_width + self.value_width];
                run.part = vec![0.0; size[0] * size[1]];
                let mut both = MatrixMut::dense(&mut run.part, size);
                [both.take_columns(self.key_width), both]
            }
        };
        d_key.clear();
        d_value.clear();
        for (queries, d_query) in run.units.iter_mut() {
            let (queries, first_entry) = (*queries, (queries.first.head - first_head) * table_rows);
            let query = self.of_queries(self.query, queries, self.key_width);
            let d_output = self.of_queries(saved.d_output, queries, self.value_width);
            d_query.clear();
            run.d_table.resize(first_entry + table_rows, 0.0);
            self.for_tiles(
                queries,
                saved,
                scratch,
                #[inline(always)]
                |keys, tiles, room| {
                    let key = self.of_keys(self.key, queries, &keys, self.key_width);
                    let [applied, d_scores] = tiles.each_ref().map(Tile::matrix);
                    let own = keys.start - first_key..keys.end - first_key;
                    (d_value.rows(own.clone())).multiply(applied, d_output, 1.0, true);
                    d_key.rows(own).multiply(d_scores, query, self.scale, true);
                    d_query.multiply(d_scores.transposed(), key, self.scale, true);
                    if table_rows > 0 {
                        let sums = room.scratch(tiles[1].diagonals());
                        tiles[1].sum_diagonals(sums);
                        for (sum, row) in
                            sums.iter().zip(self.table_rows(queries, &keys, table_rows))
                        {
                            run.d_table[first_entry + row] += sum;
                        }
                    }
                },
            );
        }
    }

    /// Writes the gradient of a pairwise bias, in a pass of its own. A task is some rows of one of its
    /// matrices, and goes through the sequences and heads that share that.
    pub fn bias_gradient(&self, saved: Saved, strides: Strides, mut d_bias: MatrixMut) {
        let all = [self.scorer.spans.len(), self.scorer.settings.heads];
        let own = [0, 1].map(|axis| if strides[axis + 1] == 0 { 1 } else { all[axis] });
        let height = d_bias.height() / (own[0] * own[1]);
        let mut tasks = Vec::new();
        for block in 0..own[0] * own[1] {
            let rows = pieces(height, TILE_QUERIES);
            tasks.extend(rows.map(|rows| (block, rows.start, d_bias.take_rows(rows.len()))));
        }
        let work = |scratch: &mut Scratch,
                    (block, index, mut d_bias): (usize, usize, MatrixMut)| {
            d_bias.clear();
            for sequence in (block / own[1]..all[0]).step_by(own[0]) {
                let rest = (self.scorer.spans[sequence].queries as usize).saturating_sub(index);
                let count = rest.min(d_bias.height());
                for head in (block % own[1]..all[1])
                    .step_by(own[1])
                    .filter(|_| count > 0)
                {
                    let first = Query {
                        sequence,
                        head,
                        index,
                    };
                    let queries = Queries { first, count };
                    vectorized!(self.for_tiles(
                        queries,
                        saved,
                        scratch,
                        |keys, [_, d_scores], _| {
                            d_scores.add_transposed_to(d_bias.rows(0..count).columns(keys));
                        }
                    ));
                }
            }
        };
        for_tasks(tasks, self.cost(), Scratch::default, work);
    }

    /// Calls `work` for each tile of keys that `queries` see, with the weights that were applied, the
    /// gradients of the scores, and some spare room.
    #[inline(always)]
    fn for_tiles(
        &self,
        queries: Queries,
        saved: Saved,
        scratch: &mut Scratch,
        mut work: impl FnMut(Range<usize>, &[Tile; 2], &mut Buffer),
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
            let value = self.of_keys(self.value, queries, &keys, self.value_width);
            scratch.tiles[1].fill(keys.clone(), [value, d_columns], 1.0);
            for (index, group) in scratch.groups.iter().enumerate() {
                group.differentiate(index, &mut scratch.tiles, self.scorer.dropout);
            }
            work(keys, &scratch.tiles, &mut scratch.offsets);
        }
    }
}

impl Run<'_, '_> {
    fn first_head(&self) -> usize {
        (self.units.first()).map_or(0, |(queries, _)| queries.first.head)
    }
}

/// Splits off the first of the fewest equal runs of `units` that have up to about `most` pairs each.
fn take_run<'b, T>(units: &mut &'b mut [T], pairs: impl Fn(&T) -> u64, most: u64) -> &'b mut [T] {
    let all: u64 = units.iter().map(&pairs).sum();
    let (share, mut taken) = (all / all.div_ceil(most).max(1), 0);
    let fills = |unit: &T| {
        taken += pairs(unit);
        taken >= share && taken < all
    };
    let count = (units.iter().position(fills)).map_or(units.len(), |last| last + 1);
    units.split_off_mut(..count).unwrap_or_default()
}

/// Adds the later runs of a task to its first.
#[inline(always)]
fn add_parts(runs: &mut [Run]) {
    let [
        Run {
            whole: Some(whole), ..
        },
        later @ ..,
    ] = runs
    else {
        return;
    };
    let widths = whole.each_ref().map(MatrixMut::width);
    for run in later {
        for (key, both) in run.keys.clone().zip(run.part.chunks(widths[0] + widths[1])) {
            let (d_key, d_value) = both.split_at(widths[0]);
            zip(whole[0].row(key), d_key, |sum, part| sum + part);
            zip(whole[1].row(key), d_value, |sum, part| sum + part);
        }
    }
}
