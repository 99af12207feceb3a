//! Runs recorded dispatches, and times each by itself.

use std::ops::Range;
use std::time::{Duration, Instant};

use pollster::FutureExt;

use crate::Result;
use crate::engine::profile::Probe;
use crate::kernels::{Commands, Region, Stream};

/// Submits all the uploaded commands, and waits for them. `ops` has the number of each dispatch's op.
/// These submits have no receipts, which would count in the times.
pub(super) fn run_timed(
    stream: &mut Stream,
    commands: &Commands,
    probe: &Probe,
    ops: &[usize],
) -> Result<()> {
    let features = stream.kernels.device.features();
    let most = wgpu::QUERY_SET_MAX_QUERIES as usize / 2;
    for submit in commands.submits() {
        for first in submit.clone().step_by(most) {
            let dispatches = first..submit.end.min(first + most);
            let is_timed_by_host = probe.profiler.update(|it| {
                it.is_timed_by_host |= !features.contains(wgpu::Features::TIMESTAMP_QUERY);
                it.is_timed_by_host
            });
            let times = match is_timed_by_host {
                true => by_host(stream, commands, dispatches.clone())?,
                false => by_timestamps(stream, commands, dispatches.clone())?,
            };
            // On macOS timestamps may all read zero.
            let are_useless = times.iter().all(Duration::is_zero);
            probe
                .profiler
                .update(|it| it.is_timed_by_host |= are_useless);
            for (dispatch, time) in dispatches.zip(times) {
                probe.count(commands.kernel_name(dispatch), ops[dispatch], time);
            }
        }
    }
    Ok(())
}

/// One submit, with a pass for each dispatch, as portable timestamps are those of a pass.
fn by_timestamps(
    stream: &mut Stream,
    commands: &Commands,
    dispatches: Range<usize>,
) -> Result<Vec<Duration>> {
    let (kernels, device) = (&stream.kernels, &stream.kernels.device);
    let count = 2 * dispatches.len() as u32;
    let region = kernels.allocate(2 * count as usize)?;
    let buffer = kernels.guarded("timing kernels", || {
        let query_set = &device.create_query_set(&wgpu::QuerySetDescriptor {
            label: None,
            ty: wgpu::QueryType::Timestamp,
            count,
        });
        let buffer = device.create_buffer(&wgpu::BufferDescriptor {
            label: None,
            size: u64::from(count * wgpu::QUERY_SIZE),
            usage: wgpu::BufferUsages::QUERY_RESOLVE | wgpu::BufferUsages::COPY_SRC,
            mapped_at_creation: false,
        });
        let mut encoder = device.create_command_encoder(&Default::default());
        for (query, dispatch) in (0..).step_by(2).zip(dispatches) {
            let mut pass = encoder.begin_compute_pass(&wgpu::ComputePassDescriptor {
                label: None,
                timestamp_writes: Some(wgpu::ComputePassTimestampWrites {
                    query_set,
                    beginning_of_pass_write_index: Some(query),
                    end_of_pass_write_index: Some(query + 1),
                }),
            });
            commands.encode_in(dispatch..dispatch + 1, &stream.feed, &mut pass);
        }
        encoder.resolve_query_set(query_set, 0..count, &buffer, 0);
        stream.queue.submit([encoder.finish()]);
        buffer
    })?;
    let words = stream
        .read(&Region { buffer, ..region })?
        .finish()
        .block_on()?;
    let tick = f64::from(stream.queue.get_timestamp_period()) * 1e-9;
    let time =
        |[start, end]: [u64; 2]| Duration::from_secs_f64(end.saturating_sub(start) as f64 * tick);
    Ok(bytemuck::pod_collect_to_vec(&words)
        .into_iter()
        .map(time)
        .collect())
}

/// A submit for each dispatch.
fn by_host(
    stream: &mut Stream,
    commands: &Commands,
    dispatches: Range<usize>,
) -> Result<Vec<Duration>> {
    let kernels = &stream.kernels;
    kernels.wait(None)?;
    let time = |dispatch| {
        let start = kernels.guarded("timing kernels", || {
            let mut encoder = kernels.device.create_command_encoder(&Default::default());
            commands.encode(dispatch..dispatch + 1, &stream.feed, &mut encoder);
            let (buffer, start) = (encoder.finish(), Instant::now());
            stream.queue.submit([buffer]);
            start
        })?;
        kernels.wait(None).map(|()| start.elapsed())
    };
    dispatches.map(time).collect()
}
