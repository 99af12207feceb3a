//! Waiting for the device, and reading from it.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, PoisonError};
use std::task::{Poll, Waker};

use super::compiler::Kernels;
use super::shader::Region;
use crate::{Error, Result};

impl Kernels {
    /// Blocks until a submit, or all of them, has finished. A browser cannot block, and returns.
    pub(crate) fn wait(&self, submission_index: Option<wgpu::SubmissionIndex>) -> Result<()> {
        let until = wgpu::PollType::Wait {
            submission_index,
            timeout: None,
        };
        // wgpu panics if the device is lost during the wait.
        match catch_unwind(AssertUnwindSafe(|| self.device.poll(until))) {
            Ok(Ok(_) | Err(wgpu::PollError::CantWait)) => Ok(()),
            Ok(Err(error)) => Err(lost(error)),
            Err(_) => Err(lost("the driver gave up on it")),
        }
    }

    /// What a region holds once all submitted work is done.
    pub(crate) async fn read(&self, queue: &wgpu::Queue, region: &Region) -> Result<Vec<f32>> {
        if region.len == 0 {
            return Ok(Vec::new());
        }
        let (device, size) = (&self.device, 4 * region.len as u64);
        let mapping = Arc::new(Mutex::new((None, None::<Waker>)));
        let reporter = mapping.clone();
        let staging = self.guarded("reading from the GPU", || {
            let staging = device.create_buffer(&wgpu::BufferDescriptor {
                label: Some("readback"),
                size,
                usage: wgpu::BufferUsages::MAP_READ | wgpu::BufferUsages::COPY_DST,
                mapped_at_creation: false,
            });
            let mut encoder = device.create_command_encoder(&Default::default());
            encoder.copy_buffer_to_buffer(
                &region.buffer,
                4 * region.start as u64,
                &staging,
                0,
                size,
            );
            queue.submit([encoder.finish()]);
            staging.map_async(wgpu::MapMode::Read, .., move |outcome| {
                let mut mapping = reporter.lock().unwrap_or_else(PoisonError::into_inner);
                mapping.0 = Some(outcome);
                mapping.1.take().into_iter().for_each(Waker::wake);
            });
            staging
        })?;
        self.wait(None)?;
        let mapped = std::future::poll_fn(|context| {
            let mut mapping = mapping.lock().unwrap_or_else(PoisonError::into_inner);
            mapping.1 = Some(context.waker().clone());
            mapping.0.take().map_or(Poll::Pending, Poll::Ready)
        });
        let mapped = mapped.await;
        self.guard.settle().await?;
        mapped.map_err(lost)?;
        let bytes = staging.get_mapped_range(..).map_err(lost)?;
        Ok(bytemuck::pod_collect_to_vec(&bytes))
    }
}

pub(crate) fn lost(cause: impl std::fmt::Display) -> Error {
    Error::Device(format!("the GPU was lost: {cause}"))
}
