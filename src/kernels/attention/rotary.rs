//! Rotary positions: their table, and the host's side of `shaders/attention_rotary.wgsl`.

use std::sync::Arc;

use super::passes::{Operand, SPANS, Strides, longest};
use super::settings::{Attention, Causal, Span};
use crate::Result;
use crate::error::ensure;
use crate::kernels::{Commands, Grid, Kernel, Region, Shader, shared_struct};

const THREADS: usize = 128;

/// The angles of rotary positions, for heads of one width.
pub(crate) struct Angles {
    /// For each pair of columns, the radians from one position to the next.
    frequencies: Vec<f32>,
    positions: usize,
}

impl Angles {
    /// The most positions times columns.
    const MOST: usize = 1 << 27;

    pub fn new(base: f32, width: usize, positions: usize) -> Result<Self> {
        ensure!(
            width.is_multiple_of(2),
            "attention: `rotary` turns pairs of columns, but the heads are {width} wide"
        );
        ensure!(
            positions.saturating_mul(width) <= Self::MOST,
            "attention: `rotary` takes up to {} positions for heads of {width}, not {positions}",
            Self::MOST / width
        );
        // `transformers` rounds the exponent, the power, its inverse and the angle to f32. At position
        // 8,192 that moves an angle by more than 1e-4, so agreeing with it takes the same roundings.
        let frequency = |pair: usize| {
            let exponent = (2 * pair) as f32 / width as f32;
            (f64::from(base).powf(exponent.into()) as f32).recip()
        };
        Ok(Self {
            frequencies: (0..width / 2).map(frequency).collect(),
            positions: positions.max(1),
        })
    }

    /// A position's cosines, and then its sines. A GPU's own are inexact far from 0.
    pub fn row(&self, position: usize) -> impl Iterator<Item = f32> {
        let angles = (self.frequencies.iter()).map(move |it| f64::from(position as f32 * it));
        let (cosines, sines) = (angles.clone().map(f64::cos), angles.map(f64::sin));
        cosines.chain(sines).map(|it| it as f32)
    }

    /// `[positions, width]`
    pub fn table(&self) -> Vec<f32> {
        (0..self.positions).flat_map(|it| self.row(it)).collect()
    }
}

shared_struct! {
    struct Params {
        x: Strides,
        y: Strides,
        heads: u32,
        pairs: u32,
        rest: u32,
        across: u32,
        groups: u32,
        first_sequence: u32,
        packed: u32,
        has_queries: u32,
        ends_at_last_key: u32,
        sine_sign: f32,
    }
}

/// What one pass turns.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Rotation {
    pub heads: usize,
    pub width: usize,
    /// The columns after the last head, which are copied.
    pub rest: usize,
    /// Whether the rows are the queries', or else the keys'.
    pub has_queries: bool,
    pub is_packed: bool,
    /// As for a gradient.
    pub backwards: bool,
}

impl Rotation {
    pub fn moves_quads(&self) -> bool {
        self.width.is_multiple_of(8) && self.rest.is_multiple_of(4)
    }
}

pub(crate) struct RotaryKernel {
    kernel: Arc<Kernel>,
    params: Params,
}

impl RotaryKernel {
    /// From `x` to `y`; or without `x`, in place. `angles` holds an [`Angles::table`].
    pub fn new(
        settings: Attention,
        rotation: Rotation,
        angles: &Region,
        x: Option<&Operand>,
        y: &Operand,
    ) -> Self {
        let bind = |region: &Region| match rotation.moves_quads() {
            true => region.clone(),
            false => region.clone().of("f32"),
        };
        let shader = Shader::new::<Params>("attention_rotary", THREADS)
            .set("spans", SPANS)
            .read("angles", bind(angles))
            .read("x", x.map(|x| bind(&x.region)))
            .write("y", bind(&y.region));
        let (heads, pairs, rest) = (rotation.heads, rotation.width / 2, rotation.rest);
        let params = Params {
            x: x.unwrap_or(y).strides,
            y: y.strides,
            heads: heads as u32,
            pairs: pairs as u32,
            rest: rest as u32,
            across: (heads * pairs.div_ceil(4) + rest.div_ceil(4)) as u32,
            packed: rotation.is_packed.into(),
            has_queries: rotation.has_queries.into(),
            ends_at_last_key: (settings.causal == Some(Causal::BottomRight)).into(),
            sine_sign: if rotation.backwards { -1.0 } else { 1.0 },
            ..Params::default()
        };
        let kernel = Kernel::new(shader);
        Self { kernel, params }
    }

    pub fn record(&self, spans: &[Span], commands: &mut Commands) -> Result<()> {
        let mut params = self.params;
        for spans in spans.chunks(SPANS) {
            let rows = longest(spans)[usize::from(params.has_queries == 0)];
            params.groups = (rows * params.across).div_ceil(THREADS as u32);
            let grid = Grid::light(spans.len() * params.groups as usize, THREADS, 3);
            commands.dispatch_with(&self.kernel, params, bytemuck::cast_slice(spans), grid)?;
            params.first_sequence += SPANS as u32;
        }
        Ok(())
    }
}
