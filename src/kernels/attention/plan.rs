//! From the caller's arrays to the work on them.

use std::ops::Deref;

use super::bias_gradient::BiasGradientKernel;
use super::lengths::Rows;
use super::passes::{AttentionKernel, Bias, Live, Operand, Operands, Problem, Strides};
use super::rotary::{Angles, RotaryKernel, Rotation};
use super::{Attention, AttentionCall, AttentionGradients, Lengths, View, view};
use crate::Result;
use crate::error::ensure;
use crate::kernels::dropout::Mask;
use crate::kernels::{Commands, Kernels, Region, Work};

/// The [`Work`] of an attention's forward, with what it leaves for the [backward](Self::backward):
/// 16 bytes a query and head, and with rotary positions a turned copy of the queries and keys.
#[derive(Debug)]
#[must_use = "work does nothing until it is encoded and submitted"]
pub struct AttentionForward {
    work: Work,
    plan: Plan,
}

impl Kernels {
    /// Plans attention's forward, which writes `call.output`.
    pub fn attention(&self, call: &AttentionCall) -> Result<AttentionForward> {
        let (mut plan, mut commands) = (Plan::new(self, call)?, Commands::new(self));
        for side in (0..2).filter(|_| plan.angles.is_some()) {
            let shape = plan.shapes[side];
            let copy = self.allocate_within_limits("rotary", shape.iter().product())?;
            let turned = View::by_row(&copy.buffer).locate(self, "rotary", shape)?;
            plan.rotate(
                side,
                Some(&plan.problem.operands[side]),
                &turned,
                &mut commands,
            )?;
            plan.problem.operands[side] = turned;
        }
        AttentionKernel::new(self, &plan.problem, None).record(&plan.live(), &mut commands)?;
        let work = Work::new(self, commands)?;
        Ok(AttentionForward { work, plan })
    }

    fn allocate_within_limits(&self, name: &str, len: usize) -> Result<Region> {
        view::check_span(self, name, len)?;
        self.allocate(len)
    }

    /// A new buffer that holds `values`, without a queue.
    fn upload(&self, name: &str, values: &[f32]) -> Result<Region> {
        use wgpu::util::{BufferInitDescriptor, DeviceExt};
        view::check_span(self, name, values.len())?;
        let descriptor = BufferInitDescriptor {
            label: Some(name),
            contents: bytemuck::cast_slice(values),
            usage: wgpu::BufferUsages::STORAGE,
        };
        let create = || self.device.create_buffer_init(&descriptor);
        Ok(Region {
            buffer: self.guarded("allocating attention's angles", create)?,
            start: 0,
            len: values.len(),
            element: "f32",
            twin: None,
        })
    }
}

impl AttentionForward {
    /// Plans the backward, which must run after this forward, while the call's arrays are unchanged.
    /// Its results have the same bits from run to run.
    pub fn backward(&self, gradients: &AttentionGradients) -> Result<Work> {
        let (plan, of) = (&self.plan, gradients);
        let (kernels, problem) = (&plan.kernels, &plan.problem);
        let mut read = Vec::from_iter(plan.buffers.iter().map(|(name, it)| (*name, it)));
        read.push(("gradients.output", of.output.buffer));
        let mut written = vec![
            ("gradients.query", of.query),
            ("gradients.key", of.key),
            ("gradients.value", of.value),
        ];
        written.extend(of.bias.map(|bias| ("gradients.bias", bias)));
        check_sharing(&read, &written)?;
        let views = [of.query, of.key, of.value, of.output];
        let mut operands = locate_all(kernels, "gradients.", views, plan.shapes)?;
        let [_, d_key, d_value, _] = &mut operands;
        view::join(
            kernels,
            "gradients.key with gradients.value",
            [d_key, d_value],
        )?;

        let (live, mut commands) = (plan.live(), Commands::new(kernels));
        AttentionKernel::new(kernels, problem, Some(&operands)).record(&live, &mut commands)?;
        for (side, gradient) in operands[..2].iter().enumerate() {
            plan.rotate(side, None, gradient, &mut commands)?;
        }
        if let Some(view) = of.bias {
            ensure!(
                problem.bias.is_some() && view.radius == problem.radius(),
                "attention: `gradients.bias` needs a `bias` of the same kind, and if relative, of the same radius"
            );
            let shape = view.stored(bias_shape(view, &plan.rows, problem.settings.heads));
            view.check_distinct("gradients.bias", shape)?;
            let Operand { region, strides } = view.locate(kernels, "gradients.bias", shape)?;
            let scratch = &mut |len| kernels.allocate_within_limits("gradients.bias", len);
            let size = plan.rows.pairs;
            BiasGradientKernel::new(kernels, problem, &operands, region, size, scratch)?.record(
                &live,
                strides,
                size,
                &mut commands,
            )?;
        }
        Work::new(kernels, commands)
    }
}

impl Deref for AttentionForward {
    type Target = Work;

    fn deref(&self) -> &Work {
        &self.work
    }
}

/// An [`AttentionCall`], checked.
#[derive(Debug)]
struct Plan {
    kernels: Kernels,
    problem: Problem,
    rows: Rows,
    /// Those of the queries, keys, values and outputs.
    shapes: [[usize; 4]; 4],
    /// All of the call's, by name.
    buffers: Vec<(&'static str, wgpu::Buffer)>,
    mask_strides: Strides,
    bias_strides: Strides,
    dropout: Mask,
    angles: Option<Region>,
}

impl Plan {
    fn new(kernels: &Kernels, call: &AttentionCall) -> Result<Self> {
        let (settings, key_width, value_width) = (call.settings, call.key_width, call.value_width);
        let (heads, kv_heads) = (settings.heads, settings.kv_heads);
        settings.check()?;
        let widths = 1..=Attention::WIDEST_FUSED_HEAD;
        ensure!(
            widths.contains(&key_width) && widths.contains(&value_width),
            "attention: heads of {key_width} key and {value_width} value columns; the fused kernels take {widths:?}"
        );
        let mut buffers = vec![
            ("query", call.query.buffer),
            ("key", call.key.buffer),
            ("value", call.value.buffer),
        ];
        buffers.extend(call.mask.map(|mask| ("mask", mask.buffer)));
        buffers.extend(call.bias.map(|bias| ("bias", bias.buffer)));
        check_sharing(&buffers, &[("output", call.output)])?;
        buffers.push(("output", call.output.buffer));

        let rows = Rows::new(call.lengths)?;
        let (sequences, [queries, keys]) = (rows.stored_sequences, rows.stored);
        let shapes = [
            [sequences, heads, queries, key_width],
            [sequences, kv_heads, keys, key_width],
            [sequences, kv_heads, keys, value_width],
            [sequences, heads, queries, value_width],
        ];
        let views = [call.query, call.key, call.value, call.output];
        let operands = locate_all(kernels, "", views, shapes)?;
        call.mask
            .map_or(Ok(()), |it| it.check_not_relative("mask"))?;
        let locate_scores = |name, view: Option<View>| -> Result<_> {
            let locate = |view: View| view.locate(kernels, name, bias_shape(view, &rows, heads));
            let operand = view.map(locate).transpose()?;
            Ok(operand.map(|it| (it.region, it.strides)).unzip())
        };
        let (mask, mask_strides) = locate_scores("mask", call.mask)?;
        let (bias, bias_strides) = locate_scores("bias", call.bias)?;
        let radius = call.bias.and_then(|bias| bias.radius);
        let stats = (sequences * queries).saturating_mul(4 * heads);
        let angles = settings.rotary.map(|base| {
            let angles = Angles::new(base, key_width, rows.pairs[0].max(rows.pairs[1]))?;
            kernels.upload("rotary", &angles.table())
        });
        Ok(Self {
            kernels: kernels.clone(),
            problem: Problem {
                settings,
                key_width,
                value_width,
                padded: matches!(call.lengths, Lengths::Padded { .. }).then_some(rows.stored),
                operands,
                stats: kernels.allocate_within_limits("stats", stats)?.of("vec4f"),
                mask,
                bias: bias.map(|region| Bias { region, radius }),
            },
            rows,
            shapes,
            buffers: Vec::from_iter(buffers.into_iter().map(|(name, it)| (name, it.clone()))),
            mask_strides: mask_strides.unwrap_or_default(),
            bias_strides: bias_strides.unwrap_or_default(),
            dropout: Mask::new(call.seed, settings.dropout),
            angles: angles.transpose()?,
        })
    }

    fn live(&self) -> Live<'_> {
        Live {
            spans: &self.rows.spans,
            mask_strides: self.mask_strides,
            bias_strides: self.bias_strides,
            dropout: self.dropout,
        }
    }

    /// With rotary positions, turns the queries (`side` 0) or the keys from `x` to `y`; or without `x`,
    /// turns their gradient back in place.
    fn rotate(
        &self,
        side: usize,
        x: Option<&Operand>,
        y: &Operand,
        commands: &mut Commands,
    ) -> Result<()> {
        let Some(angles) = &self.angles else {
            return Ok(());
        };
        let [_, heads, _, width] = self.shapes[side];
        let rotation = Rotation {
            heads,
            width,
            rest: 0,
            has_queries: side == 0,
            is_packed: self.problem.padded.is_none(),
            backwards: x.is_none(),
        };
        let angles = angles.clone().in_quads_if(rotation.moves_quads());
        RotaryKernel::new(self.problem.settings, rotation, &angles, x, y)
            .record(&self.rows.spans, commands)
    }
}

/// The forward's four arrays, or with a `prefix`, their gradients.
fn locate_all(
    kernels: &Kernels,
    prefix: &str,
    views: [View; 4],
    shapes: [[usize; 4]; 4],
) -> Result<Operands> {
    let locate = |index: usize, name: &str| {
        let is_written = (name == "output") == prefix.is_empty();
        let name = format!("{prefix}{name}");
        views[index].check_not_relative(&name)?;
        if is_written {
            views[index].check_distinct(&name, shapes[index])?;
        }
        views[index].locate(kernels, &name, shapes[index])
    };
    Ok([
        locate(0, "query")?,
        locate(1, "key")?,
        locate(2, "value")?,
        locate(3, "output")?,
    ])
}

/// That of a mask too.
fn bias_shape(view: View, rows: &Rows, heads: usize) -> [usize; 4] {
    match view.radius {
        Some(radius) => [1, 1, radius.saturating_mul(2).saturating_add(1), heads],
        None => [rows.spans.len(), heads, rows.pairs[0], rows.pairs[1]],
    }
}

/// wgpu refuses a buffer that one dispatch both reads and writes, even in different places.
fn check_sharing(read: &[(&str, &wgpu::Buffer)], written: &[(&str, View)]) -> Result<()> {
    for (index, (output, view)) in written.iter().enumerate() {
        for (other, earlier) in &written[..index] {
            ensure!(
                (view.buffer, view.offset) != (earlier.buffer, earlier.offset),
                "attention: `{other}` and `{output}` are written to the same place"
            );
        }
        for (input, buffer) in read {
            ensure!(
                view.buffer != *buffer,
                "attention: `{output}` is written and `{input}` is read, so they cannot share a buffer"
            );
        }
    }
    Ok(())
}
