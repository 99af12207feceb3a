//! Spreads work over threads, when there is enough to repay waking them.
//!
//! Costs are in the floating-point operations that a matmul would do in the same time.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rayon::prelude::*;

use super::MatrixMut;

/// The least work to hand to a thread: some 10 µs.
const GRAIN: usize = 2_000_000;

/// Runs `work` on every task. A thread makes one `scratch` for all the tasks that it takes at once.
pub(crate) fn for_tasks<T: Send, S>(
    tasks: Vec<T>,
    total_cost: usize,
    scratch: impl Fn() -> S + Send + Sync,
    work: impl Fn(&mut S, T) + Send + Sync,
) {
    let shares = total_cost / GRAIN;
    if shares < 2 || tasks.len() < 2 {
        let mut scratch = scratch();
        tasks.into_iter().for_each(|task| work(&mut scratch, task));
    } else {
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
    static AWAKE: AtomicUsize = AtomicUsize::new(0);
    for _ in AWAKE.load(Relaxed) + 1..rayon::current_num_threads() {
        AWAKE.fetch_add(1, Relaxed);
        rayon::spawn(|| {
            let finds_work = |_| {
                std::thread::yield_now();
                rayon::yield_now() == Some(rayon::Yield::Executed)
            };
            while (0..LOOKS).any(finds_work) {}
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
    let count = (total_cost / GRAIN).clamp(1, rayon::current_num_threads().min(items));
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

/// [`for_bands`] where the items are the rows themselves, and an element costs `cost_per_element`.
pub(crate) fn for_rows<'a, const N: usize>(
    outputs: [MatrixMut<'a>; N],
    cost_per_element: usize,
    work: impl Fn(Range<usize>, [MatrixMut<'a>; N]) + Send + Sync,
) {
    let (rows, cost) = (outputs[0].height(), outputs[0].width() * cost_per_element);
    for_bands(rows, |row| row, outputs, cost, work);
}
