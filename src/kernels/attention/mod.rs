//! Fused attention on the caller's own buffers.

pub(super) mod passes;
mod planner;
pub(crate) mod rotary;
pub(crate) mod settings;
mod view;

use passes::{AttentionKernel, Live, Operands, Problem};
pub use view::View;

use super::{Commands, Kernels, Work};
use crate::Result;
use crate::error::ensure;
use crate::kernels::attention::settings::{Attention, Span};
use crate::kernels::dropout::Mask;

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

/// One attention: its settings, its sizes, and the f32 arrays that it reads and writes.
///
/// Inputs may share a buffer, and so may outputs that do not overlap, but no input with an output.
#[derive(Debug, Clone, Copy)]
pub struct AttentionCall<'a> {
    /// Heads, scale, causal mask and dropout.
    pub settings: Attention,
    /// The sequences.
    pub lengths: Lengths<'a>,
    /// The columns of one head of the queries and keys, up to 256.
    pub key_width: usize,
    /// The columns of one head of the values and outputs, up to 256.
    pub value_width: usize,
    /// `[sequences, heads, queries, key_width]`
    pub query: View<'a>,
    /// `[sequences, kv_heads, keys, key_width]`
    pub key: View<'a>,
    /// `[sequences, kv_heads, keys, value_width]`
    pub value: View<'a>,
    /// `[sequences, heads, queries, value_width]`, which the forward writes and the backward reads.
    pub output: View<'a>,
    /// A buffer of its own that carries 16 bytes a query and head from the forward to the backward.
    pub stats: &'a wgpu::Buffer,
    /// `[sequences, heads, queries, keys]` of u32 or f32, where 0 hides a key.
    pub mask: Option<View<'a>>,
    /// `[sequences, heads, queries, keys]`, added to the scaled scores. −∞ and [`f32::MIN`] hide a
    /// key. It gets no gradient.
    pub bias: Option<View<'a>>,
    /// Chooses the dropout mask. Use a new one each step, and the forward's in the backward.
    pub seed: u64,
}

/// The gradients of a loss by the arrays of an [`AttentionCall`], each in its array's shape.
#[derive(Debug, Clone, Copy)]
pub struct AttentionGradients<'a> {
    /// Read.
    pub output: View<'a>,
    /// Overwritten.
    pub query: View<'a>,
    /// Overwritten.
    pub key: View<'a>,
    /// Overwritten.
    pub value: View<'a>,
}

impl Kernels {
    /// Plans attention's forward, which writes `call.output` and `call.stats`.
    pub fn attention(&self, call: &AttentionCall) -> Result<Work> {
        self.plan_attention(call, None)
    }

    /// Plans the backward of a forward with the same `call`, which must run first. Its results have
    /// the same bits from run to run.
    pub fn attention_backward(
        &self,
        call: &AttentionCall,
        gradients: &AttentionGradients,
    ) -> Result<Work> {
        self.plan_attention(call, Some(gradients))
    }

    fn plan_attention(
        &self,
        call: &AttentionCall,
        gradients: Option<&AttentionGradients>,
    ) -> Result<Work> {
        let Attention {
            heads, kv_heads, ..
        } = call.settings;
        let (key_width, value_width) = (call.key_width, call.value_width);
        call.settings.check()?;
        let widths = 1..=Attention::WIDEST_FUSED_HEAD;
        ensure!(
            widths.contains(&key_width) && widths.contains(&value_width),
            "attention: heads of {key_width} key and {value_width} value columns; the fused kernels take {widths:?}"
        );
        check_sharing(call, gradients)?;

        let rows = Rows::new(call.lengths)?;
        let locate_all =
            |prefix: &str, [query, key, value, output]: [View; 4]| -> Result<Operands> {
                let locate = |name: &str, view: View, heads, side: usize, width| {
                    let shape = [rows.stored_sequences, heads, rows.stored[side], width];
                    let is_written = (name == "output") == prefix.is_empty();
                    let name = format!("{prefix}{name}");
                    if is_written {
                        view.check_distinct(&name, shape)?;
                    }
                    view.locate(self, &name, shape)
                };
                Ok([
                    locate("query", query, heads, 0, key_width)?,
                    locate("key", key, kv_heads, 1, key_width)?,
                    locate("value", value, kv_heads, 1, value_width)?,
                    locate("output", output, heads, 0, value_width)?,
                ])
            };
        let locate_scores = |name, view: Option<View>| -> Result<_> {
            let shape = [rows.spans.len(), heads, rows.longest[0], rows.longest[1]];
            let operand = view
                .map(|view| view.locate(self, name, shape))
                .transpose()?;
            Ok(operand.map(|it| (it.region, it.strides)).unzip())
        };
        let (mask, mask_strides) = locate_scores("mask", call.mask)?;
        let (bias, bias_strides) = locate_scores("bias", call.bias)?;
        let all_queries = rows.stored_sequences * rows.stored[0];
        let stats = View::by_head(call.stats, [all_queries, heads, 4]);
        let problem = Problem {
            settings: call.settings,
            key_width,
            value_width,
            padded: matches!(call.lengths, Lengths::Padded { .. }).then_some(rows.stored),
            operands: locate_all("", [call.query, call.key, call.value, call.output])?,
            stats: stats
                .locate(self, "stats", [1, all_queries, heads, 4])?
                .region,
            mask,
            bias,
        };
        let mut gradients = gradients
            .map(|of| locate_all("gradients.", [of.query, of.key, of.value, of.output]))
            .transpose()?;
        if let Some([_, d_key, d_value, _]) = &mut gradients {
            view::join(self, "gradients.key with gradients.value", [d_key, d_value])?;
        }

        let live = Live {
            spans: &rows.spans,
            mask_strides: mask_strides.unwrap_or_default(),
            bias_strides: bias_strides.unwrap_or_default(),
            dropout: Mask::new(call.seed, call.settings.dropout),
        };
        let mut commands = Commands::new(self);
        AttentionKernel::new(self, &problem, gradients.as_ref()).record(&live, &mut commands)?;
        Work::new(self, commands)
    }
}

/// wgpu refuses a buffer that one dispatch both reads and writes, even in different places.
fn check_sharing(call: &AttentionCall, gradients: Option<&AttentionGradients>) -> Result<()> {
    let mut read = vec![
        ("query", call.query),
        ("key", call.key),
        ("value", call.value),
    ];
    read.extend(call.mask.map(|mask| ("mask", mask)));
    read.extend(call.bias.map(|bias| ("bias", bias)));
    let mut written = vec![("output", call.output)];
    if let Some(of) = gradients {
        read.extend([("output", call.output), ("gradients.output", of.output)]);
        written = vec![
            ("gradients.query", of.query),
            ("gradients.key", of.key),
            ("gradients.value", of.value),
        ];
    }
    for (name, view) in read.iter().chain(&written) {
        ensure!(
            view.buffer != call.stats,
            "attention: `{name}` and `stats` are in the same buffer, and `stats` needs its own"
        );
    }
    for (index, (output, view)) in written.iter().enumerate() {
        for (other, earlier) in &written[..index] {
            ensure!(
                (view.buffer, view.offset) != (earlier.buffer, earlier.offset),
                "attention: `{other}` and `{output}` are written to the same place"
            );
        }
        for (input, read) in &read {
            ensure!(
                view.buffer != read.buffer,
                "attention: `{output}` is written and `{input}` is read, so they cannot share a buffer"
            );
        }
    }
    Ok(())
}

/// [`Lengths`], checked. Pairs are of queries and keys.
struct Rows {
    spans: Vec<Span>,
    /// Packed rows are stored like a single sequence.
    stored_sequences: usize,
    stored: [usize; 2],
    longest: [usize; 2],
}

impl Rows {
    const MOST: usize = 1 << 26;

    fn new(lengths: Lengths) -> Result<Self> {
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
            longest: [longest(&queries), longest(&keys)],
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
