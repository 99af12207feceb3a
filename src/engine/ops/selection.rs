//! The sparse matrices behind embedding, positions and pooling. The host makes them each step.

use std::ops::Range;

use crate::engine::tensor::{Count, Ids, Sequences, Step};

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
    /// For each token, the row of its position in its sequence.
    Positions(Sequences),
    /// For each sequence, its first token.
    First(Sequences),
    /// For each sequence, the mean of its tokens.
    Mean(Sequences),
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
    pub fn name(self) -> &'static str {
        match self {
            Self::Bags { .. } => "lookup",
            Self::Positions(_) => "positions",
            Self::First(_) => "first_token",
            Self::Mean(_) => "mean_of_tokens",
        }
    }

    pub fn matrix(self, step: &Step) -> Sparse {
        let tokens = |sequences| step.rows_by_example(Count::Tokens(sequences).into());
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
            Self::Positions(sequences) => {
                let positions = tokens(sequences).flat_map(|rows| 0..rows.len() as u32);
                positions.for_each(|position| matrix.push_row([position], 1.0));
            }
            Self::First(sequences) => {
                tokens(sequences).for_each(|rows| matrix.push_row(sources(rows).take(1), 1.0));
            }
            Self::Mean(sequences) => {
                for rows in tokens(sequences) {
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
