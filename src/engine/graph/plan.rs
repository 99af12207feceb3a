//! Gives every tensor a place in a buffer. Tensors whose lives do not overlap share one.

use super::{Graph, Storage};
use crate::engine::tensor::{Place, Plan};

impl Plan {
    /// With `guard`, every tensor has its own buffer, with that many spare elements after it. If
    /// neighbouring ops may run `side_by_side`, one never writes a buffer that the other has just read.
    pub fn new(graph: &Graph, guard: Option<usize>, side_by_side: bool) -> Self {
        let slots = &graph.slots;
        let mut plan = Self {
            buffers: Vec::new(),
            places: vec![None; slots.len()],
            is_transient: slots
                .iter()
                .map(|it| it.storage == Storage::Transient)
                .collect(),
        };
        let len = |id: usize| slots[id].shape.capacity();
        let spare = guard.unwrap_or(0);

        // Whatever outlives a step comes first, so that it never gets a buffer that others write.
        for (id, slot) in slots.iter().enumerate() {
            if slot.storage == Storage::Kept {
                plan.assign(id, len(id) + spare, None);
            }
        }
        for (id, slot) in slots.iter().enumerate() {
            if let Storage::Part { of, start } = slot.storage {
                let len = len(id);
                plan.places[id] = plan.places[of].map(|whole| Place {
                    start,
                    len,
                    ..whole
                });
            }
        }

        let used_by: Vec<Vec<usize>> = (graph.ops.iter())
            .map(|op| op.inputs().into_iter().chain(op.outputs()))
            .map(|tensors| tensors.map(|tensor| tensor.id).collect())
            .collect();
        let mut last_use = vec![None; slots.len()];
        for (op, ids) in used_by.iter().enumerate() {
            ids.iter().for_each(|&id| last_use[id] = Some(op));
        }
        let (mut free, mut just_freed) = (Vec::new(), Vec::new());
        for (op, ids) in used_by.iter().enumerate() {
            for &id in ids {
                if plan.places[id].is_none() {
                    let reused = plan.take_best_fit(&mut free, len(id));
                    plan.assign(id, len(id) + spare, reused);
                }
            }
            free.append(&mut just_freed);
            let freed = if side_by_side {
                &mut just_freed
            } else {
                &mut free
            };
            for &id in ids {
                let is_dead = last_use[id].take_if(|last| *last == op).is_some();
                if is_dead && guard.is_none() && plan.is_transient[id] {
                    freed.extend(plan.places[id].map(|place| place.buffer));
                }
            }
        }
        plan
    }

    /// The free buffer that is nearest to `len` in size; among equals the last used, which is likely
    /// to be in the cache.
    fn take_best_fit(&self, free: &mut Vec<usize>, len: usize) -> Option<usize> {
        let misfit = |at: &usize| self.buffers[free[*at]].abs_diff(len);
        let best = (0..free.len()).rev().min_by_key(misfit)?;
        Some(free.remove(best))
    }

    fn assign(&mut self, id: usize, len: usize, reused: Option<usize>) {
        let buffer = reused.unwrap_or_else(|| {
            self.buffers.push(0);
            self.buffers.len() - 1
        });
        self.buffers[buffer] = self.buffers[buffer].max(len);
        let start = 0;
        self.places[id] = Some(Place { buffer, start, len });
    }
}
