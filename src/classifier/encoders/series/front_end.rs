//! From a series of any length to a bounded number of tokens, and to pooled features for the linear path.

use std::ops::Range;

use fastrand::Rng;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::filters::{Group, Plan, TAPS, THRESHOLDS, View};
use super::steps::Series;
use crate::Result;
use crate::classifier::encoders::{Dataset, Tokens, Wide, WideSettings};
use crate::error::ensure;
use crate::seed::derive_seed;

/// The view of each group at one scale, and whether it sees the level.
const KINDS: [(View, bool); 4] = [
    (View::Steps, false),
    (View::Changes, false),
    (View::Means, false),
    (View::Steps, true),
];
const SCALES: usize = 40;
const GROUPS: usize = SCALES * KINDS.len();
/// Those of one group.
const MOST_FILTERS: usize = 16;
/// The pooled features of all training rows, which the linear path's solver holds at once.
const MOST_POOLED: usize = 1 << 25;
/// The rows that thresholds and statistics are learned from.
const MOST_SAMPLED: usize = 1024;
/// Every so many groups add to the tokens. It shares no factor with the number of kinds.
const TOKEN_STRIDE: usize = 3;
const STRETCHES: usize = 16;
/// Wider steps are embeddings, in which one feature's course means little.
const WIDEST_FILTERED: usize = 64;
/// Embeddings stay a token each up to this many, because a mean of several would blur them.
const MOST_EMBEDDINGS: usize = 512;
/// Narrower steps say too little to be embeddings.
const NARROWEST_EMBEDDING: usize = 8;

/// What `docs/series.md` describes.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct FrontEnd {
    /// The most that a series is cut into.
    tokens: usize,
    groups: Vec<Group>,
}

impl FrontEnd {
    pub(super) fn learn(mut examples: Vec<Series>, seed: u64) -> Self {
        if examples.first().is_none_or(|it| it.width > WIDEST_FILTERED) {
            return Self {
                tokens: MOST_EMBEDDINGS,
                groups: Vec::new(),
            };
        }
        let filters = (MOST_POOLED / (GROUPS * THRESHOLDS) / examples.len()).clamp(1, MOST_FILTERS);
        Rng::with_seed(seed).shuffle(&mut examples);
        examples.truncate(MOST_SAMPLED);
        let length = long_length(&examples);
        // The widest filter spans a long example.
        let widest = ((length - 1) as f64 / (TAPS - 1) as f64).max(1.0);
        let keeps_steps = may_be_embeddings(&examples, length);
        let learn = |index: usize| {
            let (view, sees_level) = KINDS[index % KINDS.len()];
            let plan = Plan {
                view,
                sees_level,
                dilation: widest.powf(index as f64 / (GROUPS - 1) as f64) as usize,
                filters,
                in_tokens: !keeps_steps && index.is_multiple_of(TOKEN_STRIDE),
            };
            let mut random = Rng::with_seed(derive_seed(seed, index as u64));
            Group::learn(plan, &examples, &mut random)
        };
        Self {
            tokens: if keeps_steps {
                MOST_EMBEDDINGS
            } else {
                STRETCHES
            },
            groups: (0..GROUPS).into_par_iter().map(learn).collect(),
        }
    }

    /// Refuses what [`Self::learn`] cannot have made for series of this many features.
    pub(super) fn check(&self, width: usize) -> Result<()> {
        ensure!(
            self.tokens > 0 && self.groups.iter().all(|it| it.is_sound(width)),
            "the front end's filters do not fit each other, or the {width} features"
        );
        Ok(())
    }

    /// Unless it has no filters.
    pub(super) fn wide(&self) -> Option<WideSettings> {
        (!self.groups.is_empty()).then(|| WideSettings {
            width: self.groups.iter().map(Group::len).sum(),
            favours_rare: false,
            cost: 20.0,
            attention_share: if self.added_width() > 0 { 0.1 } else { 0.5 },
        })
    }

    /// The columns that a token has beside the series' own.
    pub(super) fn added_width(&self) -> usize {
        self.token_groups().count()
    }

    /// `width` is that of a token.
    pub(super) fn encode(&self, examples: &[Series], width: usize) -> Dataset {
        let stretches = Vec::from_iter(examples.iter().map(|it| it.stretches(self.tokens)));
        let tokens = Tokens::Vectors {
            values: (examples.par_iter().zip(&stretches))
                .flat_map_iter(|(series, stretches)| self.tokens(*series, stretches))
                .collect(),
            width,
            stretches: Some(stretches.concat()),
        };
        Dataset {
            wide: self.wide().map(|_| self.pooled(examples)),
            ..Dataset::new(tokens, stretches.iter().map(Vec::len))
        }
    }

    /// For each stretch, the features' means and then some filters' shares, centred.
    fn tokens(&self, series: Series, stretches: &[Range<usize>]) -> Vec<f32> {
        let shares = Vec::from_iter(self.token_groups().map(|it| it.along(series, stretches)));
        let mut values = Vec::with_capacity(stretches.len() * (series.width + shares.len()));
        for (token, stretch) in stretches.iter().enumerate() {
            values.extend(series.means(stretch.clone()));
            values.extend(shares.iter().map(|it| 2.0 * it[token] - 1.0));
        }
        values
    }

    fn pooled(&self, examples: &[Series]) -> Wide {
        let of = |series: &Series| {
            let groups = self.groups.par_iter();
            groups.flat_map_iter(|it| it.pooled(*series)).collect()
        };
        let mut wide = Wide::default();
        // A few at a time, so that the features are not all held twice.
        for some in examples.chunks(256) {
            let rows: Vec<Vec<f32>> = some.par_iter().map(of).collect();
            rows.into_iter()
                .for_each(|it| wide.push((0..).zip(it), 1.0));
        }
        wide
    }

    fn token_groups(&self) -> impl Iterator<Item = &Group> {
        self.groups.iter().filter(|it| it.in_tokens)
    }
}

/// Nine in ten examples are no longer.
fn long_length(examples: &[Series]) -> usize {
    let mut lengths = Vec::from_iter(examples.iter().map(|it| it.len()));
    lengths.sort_unstable();
    lengths[lengths.len() * 9 / 10]
}

/// Whether the steps are like the words of a text: not too many, and each unlike the one before.
/// They may be a noisy signal all the same, which the linear path then finds.
fn may_be_embeddings(examples: &[Series], length: usize) -> bool {
    let width = examples[0].width;
    let (mut products, mut squares) = (0.0, 0.0);
    for series in examples {
        for (before, after) in series.values.iter().zip(&series.values[width..]) {
            products += f64::from(before * after);
            squares += f64::from(before * before + after * after) / 2.0;
        }
    }
    width >= NARROWEST_EMBEDDING && length <= MOST_EMBEDDINGS / 2 && products <= 0.3 * squares
}
