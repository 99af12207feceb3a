//! Embedding tables, of which an update covers only some rows.
//!
//! A sparse table's update covers the rows that have a gradient. A large dense one gets true AdamW,
//! but a row that was never looked up has no moments, and all that an update does to it is decay. So
//! it sleeps, and gets the decay of many updates at once: when it is looked up or read, or after
//! [`MOST_OWED`] of them. The bits are the same as if it had taken part in each.

use std::ops::Range;

use super::{Batch, Graph, Ids, Session, Step};
use crate::Result;
use crate::ops::{AdamW, Group, LateDecay};

/// The control remembers of so many updates whether they were skipped.
const MOST_OWED: usize = u32::BITS as usize;

#[derive(Debug)]
pub(crate) struct Table {
    pub(super) parameter: usize,
    group: Group,
    lookups: Vec<Ids>,
    /// The ids that it holds.
    ids: Range<usize>,
    /// The rows that have had a gradient since the last update.
    touched: RowSet,
    awake: RowSet,
    /// Its [`LateDecay`], unless it is sparse.
    decay_op: Option<usize>,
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
    pub(super) const LEAST_SLEEPING: usize = 1 << 18;

    /// The rows that an update covers, in order.
    pub fn updated(&self) -> &[u32] {
        match self.group.is_sparse {
            true => &self.with_gradient,
            false => &self.awake_rows,
        }
    }

    /// Wakes the rows that have a moment in a restored state.
    pub(super) fn restore(&mut self, moments: &[f32]) {
        self.owed.clear();
        let rows = moments.chunks(self.group.weights.width()).enumerate();
        for (row, _) in rows.filter(|(_, values)| values.iter().any(|it| it.to_bits() != 0)) {
            self.awake.insert(row);
        }
    }
}

impl Graph {
    /// `parameters` has the number of each table's. This appends the late decays.
    pub(super) fn tables(&mut self, groups: &[Group], parameters: &[usize]) -> Result<Vec<Table>> {
        let mut tables = Vec::new();
        for &group in groups {
            let Some(table) = group.table else { continue };
            let decay_op = (!group.is_sparse).then_some(self.ops.len());
            if decay_op.is_some() {
                let control = self.control;
                self.push(LateDecay {
                    group,
                    table,
                    control,
                })?;
            }
            let (it, rows) = (
                &self.parameters[parameters[table]],
                group.weights.shape.rows.capacity(),
            );
            tables.push(Table {
                parameter: parameters[table],
                group,
                lookups: it.looked_up_by.clone(),
                ids: it.spec.shard.clone().unwrap_or(0..rows),
                touched: RowSet::new(rows),
                awake: RowSet::new(rows),
                decay_op,
                with_gradient: Vec::new(),
                awake_rows: Vec::new(),
                owed: Vec::new(),
                paying: Vec::new(),
            });
        }
        Ok(tables)
    }
}

impl Session {
    /// Before a step: notes the rows that it looks up, and wakes those that slept.
    pub(super) fn look_up_rows(&mut self, step: &Step) -> Result<()> {
        for table in &mut self.tables {
            table.paying.clear();
            let ids = table.lookups.iter().flat_map(|ids| &step.bags(*ids).ids);
            for id in ids
                .map(|id| *id as usize)
                .filter(|id| table.ids.contains(id))
            {
                let row = id - table.ids.start;
                if step.is_training() {
                    table.touched.insert(row);
                }
                if table.decay_op.is_some() && table.awake.insert(row) {
                    table.paying.push(row as u32);
                }
            }
            table.paying.sort_unstable();
        }
        self.pay()
    }

    /// Before an update.
    pub(super) fn list_rows(&mut self) {
        for table in &mut self.tables {
            table.with_gradient = table.touched.rows();
            table.touched.0.fill(0);
            if table.decay_op.is_some() {
                table.awake_rows = table.awake.rows();
            }
        }
    }

    /// After an update.
    pub(super) fn owe_decay(&mut self, optimiser: &AdamW) -> Result<()> {
        for table in self.tables.iter_mut().filter(|it| it.decay_op.is_some()) {
            table.owed.push(table.group.retained(optimiser));
        }
        match self.tables.iter().any(|it| it.owed.len() == MOST_OWED) {
            true => self.settle(),
            false => Ok(()),
        }
    }

    /// Brings all sleeping rows up to date.
    pub(super) fn settle(&mut self) -> Result<()> {
        for table in self.tables.iter_mut().filter(|it| !it.owed.is_empty()) {
            let asleep = (0..table.ids.len()).filter(|row| !table.awake.contains(*row));
            table.paying = asleep.map(|row| row as u32).collect();
        }
        self.pay()?;
        self.tables.iter_mut().for_each(|table| table.owed.clear());
        Ok(())
    }

    fn pay(&mut self) -> Result<()> {
        let no_batch = Batch::default();
        let step = Step {
            tables: &self.tables,
            ..Step::unchecked(&no_batch)
        };
        let owing = (self.tables.iter()).filter(|it| !it.owed.is_empty() && !it.paying.is_empty());
        (owing.filter_map(|table| table.decay_op))
            .try_for_each(|op| self.executor.run(&self.graph.ops, op..op + 1, &step))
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
