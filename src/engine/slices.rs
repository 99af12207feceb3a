//! Attention with slices in, and values and gradients out.

use crate::engine::nn::setters;
use crate::error::ensure;
use crate::{
    Attention, AttentionInputs, Batch, Broadcast, Device, Graph, Implementation, Result, Session,
};

/// One attention on arrays in memory, in the order that PyTorch uses.
///
/// Each call moves its arrays to the device and back. To train, build a [`Graph`]; for buffers that
/// are already on a GPU, see [`kernels`](crate::kernels).
///
/// ```
#[doc = include_str!("../../examples/slices.rs")]
/// ```
#[derive(Debug, Clone, Copy)]
#[must_use]
pub struct Slices<'a> {
    sequences: usize,
    /// Each sequence's room for queries and for keys.
    room: [usize; 2],
    arrays: [&'a [f32]; 3],
    query_lengths: Option<&'a [usize]>,
    key_lengths: Option<&'a [usize]>,
    mask: Option<(&'a [bool], Broadcast)>,
    bias: Option<(&'a [f32], Broadcast)>,
    relative_bias: Option<&'a [f32]>,
    upstream: Option<&'a [f32]>,
    implementation: Implementation,
    seed: u64,
}

/// What [`Slices::attend`] gives. Whatever lies past a sequence's length is 0.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct SliceResults {
    /// `[sequences, heads, queries, value width]`
    pub output: Vec<f32>,
    /// From [`Implementation::Unfused`], `[sequences, heads, queries, keys]`, after dropout.
    pub weights: Option<Vec<f32>>,
    /// Given an [upstream gradient](Slices::upstream), those of the queries, the keys and the values.
    pub gradients: Option<[Vec<f32>; 3]>,
    /// Given one, that of the bias or the relative bias, in its shape.
    pub bias_gradient: Option<Vec<f32>>,
}

impl<'a> Slices<'a> {
    /// The widths of the heads follow from the arrays' lengths:
    ///
    /// - `query` is `[sequences, heads, queries, key width]`,
    /// - `key` is `[sequences, key/value heads, keys, key width]`,
    /// - `value` is `[sequences, key/value heads, keys, value width]`.
    pub fn new(
        [sequences, queries, keys]: [usize; 3],
        query: &'a [f32],
        key: &'a [f32],
        value: &'a [f32],
    ) -> Self {
        Self {
            sequences,
            room: [queries, keys],
            arrays: [query, key, value],
            query_lengths: None,
            key_lengths: None,
            mask: None,
            bias: None,
            relative_bias: None,
            upstream: None,
            implementation: Implementation::Fused,
            seed: 0,
        }
    }

    setters! {
        /// How many queries each sequence really has. The rest have no effect, even if they are NaN.
        query_lengths: &'a [usize],
        /// How many keys and values each sequence really has.
        key_lengths: &'a [usize],
        /// A table `[2·R + 1, heads]`, as for [`AttentionInputs::relative_bias`].
        relative_bias: &'a [f32],
        /// The gradient of a loss by the output, which asks for those of the inputs. It makes this a
        /// training call: only then is dropout on. In f16, scale it so that it is not tiny.
        upstream: &'a [f32],
        /// [`Implementation::Unfused`] also gives the weights.
        implementation: Implementation,
        /// Chooses the dropout mask.
        seed: u64,
    }

    /// Hides the keys where `visible` is false.
    pub fn mask(self, visible: &'a [bool], broadcast: Broadcast) -> Self {
        let mask = Some((visible, broadcast));
        Self { mask, ..self }
    }

    /// Adds to the scaled scores.
    pub fn bias(self, bias: &'a [f32], broadcast: Broadcast) -> Self {
        let bias = Some((bias, broadcast));
        Self { bias, ..self }
    }

    /// Computes it.
    pub async fn attend(self, device: &Device, settings: Attention) -> Result<SliceResults> {
        settings.check()?;
        let (heads, kv_heads) = (settings.heads, settings.kv_heads);
        let layouts = [
            Padded::new(
                "query",
                self.arrays[0].len(),
                [self.sequences, heads, self.room[0]],
                self.query_lengths,
            )?,
            Padded::new(
                "key",
                self.arrays[1].len(),
                [self.sequences, kv_heads, self.room[1]],
                self.key_lengths,
            )?,
            Padded::new(
                "value",
                self.arrays[2].len(),
                [self.sequences, kv_heads, self.room[1]],
                self.key_lengths,
            )?,
        ];
        let output_layout = Padded {
            width: layouts[2].width,
            ..layouts[0].clone()
        };

        let (mut graph, mut batch) = (
            Graph::new(self.sequences, self.seed),
            Batch::new(self.sequences),
        );
        let [queries, keys] = [&layouts[0], &layouts[1]]
            .map(|side| graph.sequences_within(side.longest().max(1), side.tokens().max(1)));
        batch = (batch.lengths(queries, layouts[0].lengths.clone()))
            .lengths(keys, layouts[1].lengths.clone());
        let mut tensors = Vec::new();
        for ((layout, array), sequences) in
            layouts.iter().zip(self.arrays).zip([queries, keys, keys])
        {
            let tensor = graph.vectors(sequences, layout.heads * layout.width)?;
            graph.watch(tensor)?;
            batch = batch.values(tensor, layout.pack(array));
            tensors.push(tensor);
        }

        let mut inputs = AttentionInputs::new(tensors[0], tensors[1], tensors[2]);
        let longest = [layouts[0].longest(), layouts[1].longest()];
        if let Some((visible, broadcast)) = self.mask {
            let mask = graph.pairwise(queries, keys, broadcast)?;
            batch = batch.values(mask, self.crop("mask", visible, broadcast, longest)?);
            inputs = inputs.mask(mask);
        }
        if let Some((values, broadcast)) = self.bias {
            let bias = graph.pairwise(queries, keys, broadcast)?;
            batch = batch.values(bias, self.crop("bias", values, broadcast, longest)?);
            inputs = inputs.bias(bias);
        }
        if let Some(table) = self.relative_bias {
            inputs = inputs.relative_bias(graph.constant(table.into(), heads)?);
        }
        let bias = inputs.bias.or(inputs.relative_bias);
        bias.map_or(Ok(()), |bias| graph.watch(bias))?;
        let attended = graph.attention(inputs, settings, self.implementation)?;
        let weights = attended
            .weights
            .filter(|_| self.implementation == Implementation::Unfused);
        (weights.into_iter().chain([attended.output])).try_for_each(|tensor| graph.keep(tensor))?;
        if let Some(upstream) = self.upstream {
            let (given, needed) = (upstream.len(), output_layout.len());
            ensure!(
                given == needed,
                "attention: the upstream gradient has {given} values, and the output {needed}"
            );
            batch = batch.values(
                graph.upstream(attended.output)?,
                output_layout.pack(upstream),
            );
        }

        let mut session = Session::new(device, graph)?;
        match self.upstream {
            Some(_) => session.backward_of_fixed_upstreams(&batch)?,
            None => session.forward(&batch)?,
        }
        drop(batch);
        let mut results = SliceResults {
            output: output_layout.unpack(&session.read(attended.output).await?),
            weights: None,
            gradients: self.upstream.map(|_| Default::default()),
            bias_gradient: None,
        };
        if let Some(weights) = weights {
            let weights = session.read(weights).await?;
            results.weights = Some(resize_blocks(
                &weights,
                self.sequences * heads,
                longest,
                self.room,
            ));
        }
        for (index, gradient) in results.gradients.iter_mut().flatten().enumerate() {
            *gradient = layouts[index].unpack(&session.read_gradient(tensors[index]).await?);
        }
        if let Some(bias) = bias.filter(|_| self.upstream.is_some()) {
            let gradient = session.read_gradient(bias).await?;
            results.bias_gradient = Some(match self.bias {
                Some((_, broadcast)) => {
                    resize_blocks(&gradient, self.blocks(broadcast), longest, self.room)
                }
                None => gradient,
            });
        }
        Ok(results)
    }

    /// How many matrices a mask or bias has.
    fn blocks(&self, broadcast: Broadcast) -> usize {
        match broadcast {
            Broadcast::Shared => 1,
            Broadcast::PerExample => self.sequences,
            Broadcast::PerHead(heads) => heads,
            Broadcast::PerExampleAndHead(heads) => self.sequences.saturating_mul(heads),
        }
    }

    /// A mask or bias without the rows and columns that no sequence reaches.
    fn crop<T: Copy + Into<f32>>(
        &self,
        name: &str,
        values: &[T],
        broadcast: Broadcast,
        longest: [usize; 2],
    ) -> Result<Vec<f32>> {
        let (blocks, [queries, keys]) = (self.blocks(broadcast), self.room);
        ensure!(
            values.len() == blocks.saturating_mul(queries).saturating_mul(keys),
            "attention: the {name} has {} values, and {broadcast:?} needs {blocks} × {queries} × {keys}",
            values.len()
        );
        Ok(resize_blocks(values, blocks, self.room, longest))
    }
}

/// Crops or pads each of several matrices.
fn resize_blocks<T: Copy + Into<f32>>(
    values: &[T],
    blocks: usize,
    from: [usize; 2],
    to: [usize; 2],
) -> Vec<f32> {
    let mut resized = vec![0.0; blocks * to[0] * to[1]];
    for block in 0..blocks {
        for row in 0..from[0].min(to[0]) {
            let source = &values[(block * from[0] + row) * from[1]..][..from[1]];
            let target = &mut resized[(block * to[0] + row) * to[1]..][..to[1]];
            target
                .iter_mut()
                .zip(source)
                .for_each(|(to, from)| *to = (*from).into());
        }
    }
    resized
}

/// An array `[sequences, heads, room, width]`, which a graph holds as `[tokens, heads × width]`.
#[derive(Clone)]
struct Padded {
    lengths: Vec<usize>,
    heads: usize,
    room: usize,
    width: usize,
}

impl Padded {
    fn new(name: &str, len: usize, shape: [usize; 3], lengths: Option<&[usize]>) -> Result<Self> {
        let [sequences, heads, room] = shape;
        let rows = sequences.saturating_mul(heads).saturating_mul(room);
        ensure!(
            len > 0 && len.is_multiple_of(rows),
            "attention: the {name} has {len} values, which do not fill [{sequences}, {heads}, {room}, width]"
        );
        let lengths = lengths.map_or_else(|| vec![room; sequences], Vec::from);
        ensure!(
            lengths.len() == sequences,
            "attention: there are {sequences} sequences, but {} {name} lengths",
            lengths.len()
        );
        let layout = Self {
            lengths,
            heads,
            room,
            width: len / rows,
        };
        let longest = layout.longest();
        ensure!(
            longest <= room,
            "attention: a {name} length is {longest}, but there is room for {room}"
        );
        Ok(layout)
    }

    fn longest(&self) -> usize {
        self.lengths.iter().copied().max().unwrap_or(0)
    }

    fn tokens(&self) -> usize {
        self.lengths.iter().sum()
    }

    fn len(&self) -> usize {
        self.lengths.len() * self.heads * self.room * self.width
    }

    /// Where each head of each token starts in the padded array, in packed order.
    fn starts(&self) -> impl Iterator<Item = usize> {
        let tokens = (0..)
            .zip(&self.lengths)
            .flat_map(|(sequence, &length)| (0..length).map(move |row| (sequence, row)));
        tokens.flat_map(move |(sequence, row)| {
            (0..self.heads)
                .map(move |head| ((sequence * self.heads + head) * self.room + row) * self.width)
        })
    }

    fn pack(&self, padded: &[f32]) -> Vec<f32> {
        let mut packed = Vec::with_capacity(self.tokens() * self.heads * self.width);
        self.starts()
            .for_each(|start| packed.extend_from_slice(&padded[start..][..self.width]));
        packed
    }

    fn unpack(&self, packed: &[f32]) -> Vec<f32> {
        let mut padded = vec![0.0; self.len()];
        for (start, row) in self.starts().zip(packed.chunks(self.width)) {
            padded[start..][..self.width].copy_from_slice(row);
        }
        padded
    }
}
