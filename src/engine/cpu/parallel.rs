//! Spreads work over threads, when there is enough to repay waking them.
//!
//! Costs are in the floating-point operations that a matmul would do in the same time. Where work is
//! cut depends only on its cost and the number of threads, so that runs repeat.

use std::cell::Cell;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rayon::prelude::*;

use super::MatrixMut;
use super::math::LANES;

/// The least work that repays waking the threads: some 50 µs.
const WAKING: usize = 12_000_000;
/// The least work to hand to a thread that is awake. It is small so that light ops are cut like the
/// products around them, and each row stays in one core's cache.
const GRAIN: usize = 400_000;
/// The same for a product, each of whose parts reads much of the right operand.
const PRODUCT_GRAIN: usize = 2_000_000;

thread_local! {
    /// Whether the program that this thread runs has woken the others.
    static HAS_WOKEN: Cell<bool> = const { Cell::new(false) };
}

/// Where a session's programs run. Moving to rayon's threads and back takes two wake-ups: once for a
/// whole program is much cheaper than once for each op, and a small model does best without.
#[derive(Clone, Copy, Default)]
pub(super) struct Venue {
    in_pool: bool,
}

impl Venue {
    pub fn run(&mut self, program: impl FnOnce() + Send) {
        let in_pool = self.in_pool;
        let run = || {
            HAS_WOKEN.set(in_pool);
            program();
            HAS_WOKEN.get()
        };
        self.in_pool |= if in_pool {
            rayon::scope(|_| run())
        } else {
            run()
        };
    }
}

/// Runs `work` on every task. A thread makes one `scratch` for all the tasks that it takes at once.
pub(crate) fn for_tasks<T: Send, S>(
    tasks: Vec<T>,
    total_cost: usize,
    scratch: impl Fn() -> S + Send + Sync,
    work: impl Fn(&mut S, T) + Send + Sync,
) {
    let shares = total_cost / GRAIN;
    if shares < 2 || tasks.len() < 2 || !HAS_WOKEN.get() && total_cost < WAKING {
        let mut scratch = scratch();
        tasks.into_iter().for_each(|task| work(&mut scratch, task));
    } else {
        HAS_WOKEN.set(true);
        keep_threads_awake();
        let least = tasks.len() / shares;
        tasks
            .into_par_iter()
            .with_min_len(least)
            .for_each_init(scratch, work);
    }
}

/// Rayon's threads fall asleep between two ops, and waking one takes as long as a small op does. This
/// has them look for work for a few hundred microseconds more, giving way to other programs meanwhile.
fn keep_threads_awake() {
    const LOOKS: usize = 1000;
    // The thread that looks may have left a join of its own, to which it must get back.
    const MOST_JOBS: usize = 32;
    static AWAKE: AtomicUsize = AtomicUsize::new(0);
    for _ in AWAKE.load(Relaxed) + 1..rayon::current_num_threads() {
        AWAKE.fetch_add(1, Relaxed);
        rayon::spawn(|| {
            let finds_work = |_| {
                std::thread::yield_now();
                rayon::yield_now() == Some(rayon::Yield::Executed)
            };
            (0..MOST_JOBS).all(|_| (0..LOOKS).any(finds_work));
            AWAKE.fetch_sub(1, Relaxed);
        });
    }
}

/// Cuts `0..items` into a band for each thread, and gives each its rows of `outputs`: from
/// `first_row` of its first item up to that of the next band's.
pub(crate) fn for_bands<'a, const N: usize>(
    items: usize,
    first_row: impl Fn(usize) -> usize,
    mut outputs: [MatrixMut<'a>; N],
    cost_per_item: usize,
    work: impl Fn(Range<usize>, [MatrixMut<'a>; N]) + Send + Sync,
) {
    if items == 0 {
        return;
    }
    let total_cost = items.saturating_mul(cost_per_item);
    let count = threads_for(total_cost / GRAIN).min(items);
    let mut take = |rows: Option<usize>| {
        (outputs.each_mut()).map(|output| output.take_rows(rows.unwrap_or(output.height())))
    };
    take(Some(first_row(0)));
    let band = |index| {
        let (start, end) = (items * index / count, items * (index + 1) / count);
        (
            start..end,
            take((end < items).then(|| first_row(end) - first_row(start))),
        )
    };
    let bands = (0..count).map(band).collect();
    for_tasks(
        bands,
        total_cost,
        || (),
        |(), (items, outputs)| work(items, outputs),
    );
}

/// [`for_rows`] for a product. Each thread reads all of the right operand that its columns need, so
/// rather than give it very few rows, the columns are cut too. An output that is a single column goes
/// with the first of them.
pub(crate) fn for_blocks<'a, const N: usize>(
    mut outputs: [MatrixMut<'a>; N],
    cost_per_element: usize,
    work: impl Fn([Range<usize>; 2], [MatrixMut<'a>; N]) + Send + Sync,
) {
    const LEAST_ROWS: usize = 96;
    const COLUMN_UNIT: usize = 4 * LANES;
    let (height, width) = (outputs[0].height(), outputs[0].width());
    let (total_cost, units) = (
        (height * width).saturating_mul(cost_per_element),
        width.div_ceil(COLUMN_UNIT),
    );
    let threads = threads_for(total_cost / PRODUCT_GRAIN);
    let mut cuts = (1..=threads.min(units)).filter(|across| threads.is_multiple_of(*across));
    let finest = cuts.clone().next_back().unwrap_or(1);
    let across = cuts
        .find(|across| height * across >= threads * LEAST_ROWS)
        .unwrap_or(finest);

    let mut blocks = Vec::with_capacity(threads);
    for rows in pieces(height, height.div_ceil(threads / across).max(1)) {
        let mut band = outputs
            .each_mut()
            .map(|output| output.take_rows(rows.len()));
        for columns in pieces(width, units.div_ceil(across).max(1) * COLUMN_UNIT) {
            let parts = band
                .each_mut()
                .map(|output| output.take_columns(columns.len().min(output.width())));
            blocks.push(([rows.clone(), columns], parts));
        }
    }
    for_tasks(
        blocks,
        total_cost,
        || (),
        |(), (block, outputs)| work(block, outputs),
    );
}

/// Cuts `0..len` into pieces of `size`, of which the last may be shorter.
#[inline(always)]
pub(crate) fn pieces(len: usize, size: usize) -> impl Iterator<Item = Range<usize>> {
    (0..len)
        .step_by(size)
        .map(move |start| start..len.min(start + size))
}

fn threads_for(shares: usize) -> usize {
    shares.clamp(1, rayon::current_num_threads())
}

/// [`for_bands`] where the items are the rows themselves, and an element costs `cost_per_element`.
pub(crate) fn for_rows<'a, const N: usize>(
    outputs: [MatrixMut<'a>; N],
    cost_per_element: usize,
    work: impl Fn(Range<usize>, [MatrixMut<'a>; N]) + Send + Sync,
) {
    let (rows, cost) = (outputs[0].height(), outputs[0].width() * cost_per_element);
    for_bands(rows, |row| row, outputs, cost, work);
}
