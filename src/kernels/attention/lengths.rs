//! Where the caller's sequences lie.

use super::settings::Span;
use crate::Result;
use crate::error::ensure;

/// How many queries and keys each sequence has, and how its rows are stored.
#[derive(Debug, Clone, Copy)]
pub enum Lengths<'a> {
    /// Every sequence has room for the same number of rows. Rows past a sequence's length are never
    /// read, and are set to 0 in the results.
    Padded {
        /// The number of sequences.
        sequences: usize,
        /// The rows of queries that each has room for.
        queries: usize,
        /// The rows of keys that each has room for.
        keys: usize,
        /// How many queries each really has, if not all.
        query_lengths: Option<&'a [usize]>,
        /// How many keys each really has, if not all.
        key_lengths: Option<&'a [usize]>,
    },
    /// Each sequence's rows follow those of the one before.
    Packed {
        /// How many queries each sequence has.
        query_lengths: &'a [usize],
        /// How many keys each sequence has.
        key_lengths: &'a [usize],
    },
}

/// [`Lengths`], checked. Pairs are of queries and keys.
#[derive(Debug)]
pub(super) struct Rows {
    pub spans: Vec<Span>,
    /// Packed rows are stored like a single sequence.
    pub stored_sequences: usize,
    pub stored: [usize; 2],
    /// The rows and columns of a mask or a pairwise bias.
    pub pairs: [usize; 2],
}

impl Rows {
    const MOST: usize = 1 << 26;

    pub fn new(lengths: Lengths) -> Result<Self> {
        let (sequences, room, given) = match lengths {
            Lengths::Padded {
                sequences,
                queries,
                keys,
                query_lengths,
                key_lengths,
            } => (
                sequences,
                [Some(queries), Some(keys)],
                [query_lengths, key_lengths],
            ),
            Lengths::Packed {
                query_lengths,
                key_lengths,
            } => (
                query_lengths.len(),
                [None; 2],
                [query_lengths, key_lengths].map(Some),
            ),
        };
        let (queries, all_queries) = Self::place("queries", sequences, room[0], given[0])?;
        let (keys, all_keys) = Self::place("keys", sequences, room[1], given[1])?;
        let longest =
            |side: &[[u32; 2]]| side.iter().map(|rows| rows[1] as usize).max().unwrap_or(0);
        let span = |([first_query, queries], [first_key, keys]): ([u32; 2], [u32; 2])| Span {
            first_query,
            queries,
            first_key,
            keys,
        };
        Ok(Self {
            pairs: [
                room[0].unwrap_or(longest(&queries)),
                room[1].unwrap_or(longest(&keys)),
            ],
            spans: queries.into_iter().zip(keys).map(span).collect(),
            stored_sequences: if room[0].is_some() { sequences } else { 1 },
            stored: [room[0].unwrap_or(all_queries), room[1].unwrap_or(all_keys)],
        })
    }

    /// Each sequence's first row and length on one side, and the rows that all take up.
    fn place(
        side: &str,
        sequences: usize,
        room: Option<usize>,
        lengths: Option<&[usize]>,
    ) -> Result<(Vec<[u32; 2]>, usize)> {
        let given = lengths.map_or(sequences, <[_]>::len);
        ensure!(
            given == sequences,
            "attention: there are {sequences} sequences, but lengths of {side} for {given}"
        );
        let packed = || {
            lengths
                .into_iter()
                .flatten()
                .fold(0, |sum, &rows| rows.saturating_add(sum))
        };
        let total = room.map_or_else(packed, |room| room.saturating_mul(sequences));
        ensure!(
            (1..=Self::MOST).contains(&total),
            "attention: there are {total} {side} in all, and there must be from 1 to {}",
            Self::MOST
        );
        let mut placed = Vec::with_capacity(sequences);
        let mut first = 0;
        for sequence in 0..sequences {
            let length = lengths.map(|all| all[sequence]).or(room).unwrap_or(0);
            let room = room.unwrap_or(length);
            ensure!(
                length <= room,
                "attention: sequence {sequence} has {length} {side}, but room for {room}"
            );
            placed.push([first as u32, length as u32]);
            first += room;
        }
        Ok((placed, total))
    }
}
