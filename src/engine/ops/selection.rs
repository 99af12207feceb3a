//! The sparse matrices behind embedding, broadcasts and pooling. The host makes them each step.

use std::ops::Range;

use crate::engine::tensor::{Count, Dim, Ids, Step};

/// Which rows of a source are summed into each row of a result.
#[derive(Debug, Clone, Copy)]
pub(super) enum Selection {
    /// For each token, the rows that its ids name, with their weights.
    /// The source holds only the rows `first..end` of `all`.
    Bags {
        ids: Ids,
        first: usize,
        end: usize,
        all: usize,
    },
    /// Each example's rows of `from` in order, after `skip` of its rows of `to` and as far as those go.
    /// If `from` is fixed, its rows belong to every example.
    Aligned {
        name: &'static str,
        from: Dim,
        to: Dim,
        skip: usize,
    },
    /// For each of these rows, the source's only one.
    Repeat(Dim),
    /// For each of these tokens, the row of its example.
    Spread(Dim),
    /// For each sequence of these tokens, the last.
    Last(Dim),
    /// For each sequence of these tokens, their mean.
    Mean(Dim),
}

#[derive(Debug, Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(super) struct Term {
    pub source: u32,
    pub weight: f32,
}

/// A matrix in compressed rows.
#[derive(Debug)]
pub(super) struct Sparse {
    /// Each row's first term, and the end of the last.
    pub starts: Vec<u32>,
    pub terms: Vec<Term>,
    /// If rows without terms are left out, the number of each one that is there, in order.
    pub targets: Vec<u32>,
}

impl Selection {
    pub fn aligned(name: &'static str, from: Dim, to: Dim) -> Self {
        let skip = 0;
        Self::Aligned {
            name,
            from,
            to,
            skip,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Bags { .. } => "lookup",
            Self::Aligned { name, .. } => name,
            Self::Repeat(_) | Self::Spread(_) => "repeat",
            Self::Last(_) => "last_token",
            Self::Mean(_) => "mean_of_tokens",
        }
    }

    pub fn matrix(self, step: &Step) -> Sparse {
        let sources = |rows: Range<usize>| rows.start as u32..rows.end as u32;
        let mut matrix = Sparse::new();
        match self {
            Self::Bags {
                ids, first, end, ..
            } => {
                let bags = step.bags(ids);
                matrix.terms.reserve(bags.ids.len());
                for (bag, start) in bags.iter().zip(&bags.offsets) {
                    let usual = (bag.len() as f32).sqrt().recip();
                    let here = bag
                        .iter()
                        .zip(*start..)
                        .filter(|it| (first..end).contains(&(*it.0 as usize)));
                    matrix.terms.extend(here.map(|(id, at)| Term {
                        source: id - first as u32,
                        weight: bags.weights.get(at).copied().unwrap_or(usual),
                    }));
                    matrix.starts.push(matrix.terms.len() as u32);
                }
            }
            Self::Aligned { from, to, skip, .. } => {
                for (own, rows) in step.rows_by_example(from).zip(step.rows_by_example(to)) {
                    let own = if from.count == Count::One {
                        0..from.times
                    } else {
                        own
                    };
                    let mut own = std::iter::repeat_n(None, skip).chain(sources(own).map(Some));
                    rows.for_each(|_| matrix.push_row(own.next().flatten(), 1.0));
                }
            }
            Self::Repeat(rows) => (0..step.sizes.of(rows)).for_each(|_| matrix.push_row([0], 1.0)),
            Self::Spread(tokens) => {
                for (example, rows) in (0..).zip(step.rows_by_example(tokens)) {
                    rows.for_each(|_| matrix.push_row([example], 1.0));
                }
            }
            Self::Last(tokens) => {
                for rows in step.rows_by_example(tokens) {
                    matrix.push_row(sources(rows).next_back(), 1.0);
                }
            }
            Self::Mean(tokens) => {
                for rows in step.rows_by_example(tokens) {
                    matrix.push_row(sources(rows.clone()), (rows.len() as f32).recip());
                }
            }
        }
        matrix
    }
}

impl Sparse {
    fn new() -> Self {
        Self {
            starts: vec![0],
            terms: Vec::new(),
            targets: Vec::new(),
        }
    }

    fn push_row(&mut self, sources: impl IntoIterator<Item = u32>, weight: f32) {
        self.terms
            .extend(sources.into_iter().map(|source| Term { source, weight }));
        self.starts.push(self.terms.len() as u32);
    }

    pub fn height(&self) -> usize {
        self.starts.len() - 1
    }

    #[inline(always)]
    pub fn row(&self, row: usize) -> &[Term] {
        &self.terms[self.starts[row] as usize..self.starts[row + 1] as usize]
    }

    pub fn longest_row(&self) -> usize {
        (0..self.height())
            .map(|row| self.row(row).len())
            .max()
            .unwrap_or(0)
    }

    /// The transpose, with `height` rows; or without it, with only those that have terms, so that
    /// its cost does not depend on a vocabulary's size. Each row's terms stay in order.
    pub fn transposed(&self, height: Option<usize>) -> Self {
        let mut entries = Vec::with_capacity(self.terms.len());
        for row in 0..self.height() {
            let flip = |term: &Term| {
                (
                    term.source,
                    Term {
                        source: row as u32,
                        ..*term
                    },
                )
            };
            entries.extend(self.row(row).iter().map(flip));
        }
        radsort::sort_by_key(&mut entries, |(target, _)| *target);

        let mut matrix = Self::new();
        for run in entries.chunk_by(|a, b| a.0 == b.0) {
            let (target, end) = (run[0].0, matrix.terms.len() as u32);
            match height {
                Some(_) => matrix.starts.resize(target as usize + 1, end),
                None => matrix.targets.push(target),
            }
            matrix.terms.extend(run.iter().map(|(_, term)| *term));
            matrix.starts.push(matrix.terms.len() as u32);
        }
        if let Some(height) = height {
            matrix.starts.resize(height + 1, matrix.terms.len() as u32);
        }
        matrix
    }
}
