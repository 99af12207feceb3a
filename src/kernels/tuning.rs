//! The tiles that timing has chosen for products, in place of the rule's. A tile changes no bit of a
//! product, so none of this can change a result. `src/engine/gpu/tuner.rs` does the timing.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::{MatmulSize, TileSize};

/// All but the size that decides which tile is fastest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Form {
    pub transposes: [bool; 2],
    /// Those of the factors.
    pub elements: [&'static str; 2],
    pub is_gradient: bool,
}

/// Products of one form, whose sizes round up to the same powers of two.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Class(pub Form, [usize; 4]);

impl std::fmt::Display for Class {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let Self(form, sizes) = self;
        let [a, b] = [0, 1].map(|it| {
            [
                form.elements[it],
                if form.transposes[it] { "ᵀ" } else { "" },
            ]
            .concat()
        });
        let sign = if form.is_gradient { "+=" } else { "=" };
        write!(f, "{sign} {a} {b} {sizes:?}")
    }
}

/// What a run has multiplied of one class.
#[derive(Debug)]
pub(crate) struct Usage {
    /// That of the latest product.
    pub size: MatmulSize,
    pub flops: f64,
    pub verdict: Option<Verdict>,
}

/// A tile that beat the rule's, if one did.
pub(crate) type Verdict = Option<TileSize>;

#[derive(Debug, Default)]
pub(crate) struct Records {
    pub used: HashMap<Class, Usage>,
    /// Of this run and earlier ones, by the class's name.
    pub verdicts: BTreeMap<String, Verdict>,
}

/// It has no records unless it is switched on. Clones share them.
#[derive(Debug, Clone, Default)]
pub(crate) struct Tuning(pub Option<Arc<Mutex<Records>>>);

impl Tuning {
    pub fn records(&self) -> Option<MutexGuard<'_, Records>> {
        let records = self.0.as_ref()?;
        Some(records.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// Notes a product, and gives the tile that has won for its class.
    pub(super) fn winner(&self, form: Form, size: MatmulSize) -> Option<TileSize> {
        let Records { used, verdicts } = &mut *self.records()?;
        let sizes = [size.blocks, size.rows, size.columns, size.depth];
        let class = Class(form, sizes.map(usize::next_power_of_two));
        let usage = used.entry(class).or_insert_with(|| Usage {
            size,
            flops: 0.0,
            verdict: verdicts.get(&class.to_string()).copied(),
        });
        usage.size = size;
        usage.flops += size.flops();
        usage.verdict?
    }
}
