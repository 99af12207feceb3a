//! Keeps the account of each [`Table`] as the steps go by.

use super::Session;
use crate::Result;
use crate::engine::graph::Graph;
use crate::engine::ops::LateDecay;
use crate::engine::tensor::{AdamW, Batch, Group, Step, Table};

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
            let it = &self.parameters[parameters[table]];
            let all = 0..group.weights.shape.rows.capacity();
            let (ids, lookups) = (
                it.spec.shard.clone().unwrap_or(all),
                it.looked_up_by.clone(),
            );
            tables.push(Table::new(parameters[table], group, ids, lookups, decay_op));
        }
        Ok(tables)
    }
}

impl Session {
    /// Before a step: notes the rows that it looks up, and wakes those that slept.
    pub(super) fn look_up_rows(&mut self, step: &Step) -> Result<()> {
        self.tables.iter_mut().for_each(|table| table.look_up(step));
        self.pay()
    }

    /// After an update.
    pub(super) fn owe_decay(&mut self, optimiser: &AdamW) -> Result<()> {
        self.tables
            .iter_mut()
            .for_each(|table| table.owe(optimiser));
        match self.tables.iter().any(Table::must_settle) {
            true => self.settle(),
            false => Ok(()),
        }
    }

    /// Brings all sleeping rows up to date.
    pub(super) fn settle(&mut self) -> Result<()> {
        self.tables.iter_mut().for_each(Table::list_sleepers);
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
