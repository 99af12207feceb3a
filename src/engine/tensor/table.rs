//! Embedding tables, of which an update covers only some rows.
//!
//! A sparse table's update covers the rows that have a gradient. A large dense one gets true AdamW,
//! but a row that was never looked up has no moments, and all that an update does to it is decay. So
//! it sleeps, and gets the decay of many updates at once: when it is looked up or read, or after
//! [`MOST_OWED`] of them. The bits are the same as if it had taken part in each.

use std::ops::Range;

use super::{AdamW, Group, Ids, Step};

/// The control remembers of so many updates whether they were skipped.
const MOST_OWED: usize = u32::BITS as usize;

#[derive(Debug)]
pub(crate) struct Table {
    pub(crate) parameter: usize,
    group: Group,
    lookups: Vec<Ids>,
    /// The ids that it holds.
    ids: Range<usize>,
    /// The rows that have had a gradient since the last update.
    touched: RowSet,
    awake: RowSet,
    /// The number of the op that applies its late decay, unless it is sparse.
    pub decay_op: Option<usize>,
    /// For an update: the touched rows and the rows that are awake, in order.
    pub with_gradient: Vec<u32>,
    awake_rows: Vec<u32>,
    /// The share of a weight that each update left, since the sleeping rows last paid.
    pub owed: Vec<f32>,
    /// For a late decay: its rows, in order.
    pub paying: Vec<u32>,
}

impl Table {
    /// The elements from which a dense table's rows sleep. A smaller one costs less than its dispatches.
    pub(crate) const LEAST_SLEEPING: usize = 1 << 18;

    pub fn new(
        parameter: usize,
        group: Group,
        ids: Range<usize>,
        lookups: Vec<Ids>,
        decay_op: Option<usize>,
    ) -> Self {
        Self {
            parameter,
            group,
            lookups,
            touched: RowSet::new(ids.len()),
            awake: RowSet::new(ids.len()),
            ids,
            decay_op,
            with_gradient: Vec::new(),
            awake_rows: Vec::new(),
            owed: Vec::new(),
            paying: Vec::new(),
        }
    }

    /// Before a step: notes the rows that it looks up. Those that slept wake, and must pay.
    pub fn look_up(&mut self, step: &Step) {
        self.paying.clear();
        let ids = self.lookups.iter().flat_map(|ids| &step.bags(*ids).ids);
        for id in ids
            .map(|id| *id as usize)
            .filter(|id| self.ids.contains(id))
        {
            let row = id - self.ids.start;
            if step.is_training() {
                self.touched.insert(row);
            }
            if self.decay_op.is_some() && self.awake.insert(row) {
                self.paying.push(row as u32);
            }
        }
        self.paying.sort_unstable();
    }

    /// Before an update.
    pub fn list_rows(&mut self) {
        self.with_gradient = self.touched.rows();
        self.touched.0.fill(0);
        if self.decay_op.is_some() {
            self.awake_rows = self.awake.rows();
        }
    }

    /// After an update.
    pub fn owe(&mut self, optimiser: &AdamW) {
        if self.decay_op.is_some() {
            self.owed.push(self.group.retained(optimiser));
        }
    }

    pub fn must_settle(&self) -> bool {
        self.owed.len() == MOST_OWED
    }

    /// Has all sleeping rows pay.
    pub fn list_sleepers(&mut self) {
        if !self.owed.is_empty() {
            let asleep = (0..self.ids.len()).filter(|row| !self.awake.contains(*row));
            self.paying = asleep.map(|row| row as u32).collect();
        }
    }

    /// The rows that an update covers, in order.
    pub fn updated(&self) -> &[u32] {
        match self.group.is_sparse {
            true => &self.with_gradient,
            false => &self.awake_rows,
        }
    }

    /// Wakes the rows that have a moment in a restored state.
    pub(crate) fn restore(&mut self, moments: &[f32]) {
        self.owed.clear();
        let rows = moments.chunks(self.group.weights.width()).enumerate();
        for (row, _) in rows.filter(|(_, values)| values.iter().any(|it| it.to_bits() != 0)) {
            self.awake.insert(row);
        }
    }
}

/// One bit a row.
#[derive(Debug)]
struct RowSet(Vec<u64>);

impl RowSet {
    fn new(rows: usize) -> Self {
        Self(vec![0; rows.div_ceil(64)])
    }

    fn contains(&self, row: usize) -> bool {
        self.0[row / 64] >> (row % 64) & 1 == 1
    }

    /// Whether the row is new.
    fn insert(&mut self, row: usize) -> bool {
        let is_new = !self.contains(row);
        self.0[row / 64] |= 1 << (row % 64);
        is_new
    }

    fn rows(&self) -> Vec<u32> {
        let mut rows = Vec::new();
        for (first, mut word) in (0..).step_by(64).zip(self.0.iter().copied()) {
            while word != 0 {
                rows.push(first + word.trailing_zeros());
                word &= word - 1;
            }
        }
        rows
    }
}
