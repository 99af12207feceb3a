//! Submitting to a device, and reading from it with proof that the work was done.
//!
//! A driver may drop work in silence: Metal reports a command buffer that it has killed as finished.
//! So every submit ends by folding a number into a ledger on the device, the host does the same, and
//! every read compares the two.

use std::collections::{HashMap, VecDeque};
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::task::{Poll, Waker};

use super::slices::Slices;
use super::{Commands, Epilogue, Feed, Grid, Kernel, Kernels, Region, Shader, shared_struct};
use crate::kernels::dropout::Mask;
use crate::seed::derive_seed;
use crate::{Error, Result};

/// Odd, so that two ledgers that differ never agree again.
const FACTOR: u32 = 0x9e37_79b1;
const SUBMITTING: &str = "submitting to the GPU";

shared_struct! {
    struct Params { factor: u32, serial: u32 }
}

/// One user's submits to a queue.
pub(crate) struct Stream {
    pub kernels: Kernels,
    pub queue: wgpu::Queue,
    pub feed: Feed,
    receipt: Arc<Kernel>,
    /// The receipt's dispatch, with its own words.
    ending: (Commands, Feed),
    ledger: Region,
    /// What the ledger holds once all submits have run.
    expected: u32,
    /// New with each upload, so that the ledger also shows an upload that was lost.
    serial: u32,
    in_flight: VecDeque<wgpu::SubmissionIndex>,
    /// By a region that has been written: the copy to its twin.
    narrowings: HashMap<(wgpu::Buffer, Range<u64>), Slices>,
}

/// A read that is under way.
pub(crate) struct Reading {
    kernels: Kernels,
    /// The values, and then the ledger.
    staging: wgpu::Buffer,
    expected: u32,
    submit: Option<wgpu::SubmissionIndex>,
    mapping: Arc<Mutex<Mapping>>,
}

type Mapping = (Option<Result<(), wgpu::BufferAsyncError>>, Option<Waker>);

impl Stream {
    /// Its feed starts with room for this many words.
    pub fn new(kernels: &Kernels, queue: &wgpu::Queue, words: usize) -> Result<Self> {
        let ledger = kernels.allocate(1)?.of("u32");
        let receipt = Shader::new::<Params>("receipt", 1).write("ledger", ledger.clone());
        Ok(Self {
            kernels: kernels.clone(),
            queue: queue.clone(),
            feed: Feed::new(kernels, &[], words)?,
            receipt: Kernel::new(receipt),
            ending: (Commands::new(kernels), Feed::new(kernels, &[], 0)?),
            ledger,
            expected: 0,
            serial: 0,
            in_flight: VecDeque::new(),
            narrowings: HashMap::new(),
        })
    }

    /// Overwrites the start of a region, before the next submit. If it has a twin, `commands` get
    /// the dispatch that fills it: the host might round otherwise than the shaders do.
    pub fn write(
        &mut self,
        region: &Region,
        values: &[f32],
        commands: &mut Commands,
    ) -> Result<()> {
        self.kernels.guarded("writing to the GPU", || {
            let bytes = bytemuck::cast_slice(values);
            self.queue
                .write_buffer(&region.buffer, region.bytes().start, bytes);
        })?;
        if region.twin.is_none() {
            return Ok(());
        }
        let place = (region.buffer.clone(), region.bytes());
        let copy = self.narrowings.entry(place).or_insert_with(|| {
            let len = region.len.next_multiple_of(4);
            let quads = Region {
                len,
                ..region.clone().of("vec4f")
            };
            Slices::summing(
                Epilogue::new(quads.clone()),
                &Epilogue::new(quads.as_factor()),
            )
        });
        // A copy is the sum of one slice.
        copy.record_sum(1, [1, 1, values.len(), 0], Mask::default(), commands)
    }

    /// Compiles the commands' kernels and sends their words, for [`Self::submit`].
    pub fn upload(&mut self, commands: &Commands) -> Result<()> {
        // Stale memory could hold another stream's ledger, so no two share their serials.
        static UPLOADS: AtomicU64 = AtomicU64::new(0);
        self.serial = derive_seed(0, UPLOADS.fetch_add(1, Ordering::Relaxed)) as u32 | 1;
        let (kernels, (ending, ending_feed)) = (&self.kernels, &mut self.ending);
        let params = Params {
            factor: FACTOR,
            serial: self.serial,
        };
        ending.clear();
        ending.dispatch(&self.receipt, params, Grid::light(1, 1, 0))?;
        commands.compile(kernels)?;
        ending.compile(kernels)?;

        let words = commands.words();
        if words.len() > self.feed.capacity() {
            self.feed = Feed::new(kernels, &[], words.len() + words.len() / 2)?;
        }
        kernels.guarded(SUBMITTING, || {
            for (feed, words) in [(&self.feed, words), (ending_feed, ending.words())] {
                (self.queue).write_buffer(&feed.buffer, 0, bytemuck::cast_slice(words));
            }
        })
    }

    /// Submits some of the uploaded commands. The receipt is in their pass, because on Metal each
    /// pass is a command buffer of its own.
    pub fn submit(&mut self, commands: &Commands, dispatches: Range<usize>) -> Result<()> {
        self.expected = self.expected.wrapping_mul(FACTOR).wrapping_add(self.serial);
        let submitted = self.kernels.guarded(SUBMITTING, || {
            let mut encoder = (self.kernels.device).create_command_encoder(&Default::default());
            let mut pass = encoder.begin_compute_pass(&Default::default());
            commands.encode_in(dispatches, &self.feed, &mut pass);
            self.ending.0.encode_in(0..1, &self.ending.1, &mut pass);
            drop(pass);
            self.queue.submit([encoder.finish()])
        })?;
        self.in_flight.extend(submitted);
        Ok(())
    }

    /// Uploads and submits all the commands.
    pub fn run(&mut self, commands: &Commands) -> Result<()> {
        self.upload(commands)?;
        (commands.submits().into_iter()).try_for_each(|it| self.submit(commands, it))
    }

    /// Blocks until at most this many submits are unfinished.
    #[cfg(feature = "engine")]
    pub fn wait_for_all_but(&mut self, most: usize) -> Result<()> {
        let surplus = self.in_flight.len().saturating_sub(most);
        match self.in_flight.drain(..surplus).next_back() {
            Some(submit) => self.kernels.wait(Some(submit)),
            None => Ok(()),
        }
    }

    /// Starts to read what a region holds once all work so far is done. Later work may overwrite it.
    pub fn read(&mut self, region: &Region) -> Result<Reading> {
        // A receipt of its own covers the writes since the last, and sets this read apart from
        // whatever an earlier one left in memory.
        let nothing = Commands::new(&self.kernels);
        self.upload(&nothing)?;
        self.submit(&nothing, 0..0)?;
        self.in_flight.clear();

        let (device, bytes) = (&self.kernels.device, region.bytes());
        let size = bytes.end - bytes.start;
        let mapping = Arc::<Mutex<Mapping>>::default();
        let reporter = mapping.clone();
        self.kernels.guarded("reading from the GPU", || {
            let staging = device.create_buffer(&wgpu::BufferDescriptor {
                label: Some("readback"),
                size: size + 4,
                usage: wgpu::BufferUsages::MAP_READ | wgpu::BufferUsages::COPY_DST,
                mapped_at_creation: false,
            });
            let mut encoder = device.create_command_encoder(&Default::default());
            encoder.copy_buffer_to_buffer(&region.buffer, bytes.start, &staging, 0, size);
            encoder.copy_buffer_to_buffer(&self.ledger.buffer, 0, &staging, size, 4);
            let submit = self.queue.submit([encoder.finish()]);
            staging.map_async(wgpu::MapMode::Read, .., move |outcome| {
                let mut mapping = reporter.lock().unwrap_or_else(PoisonError::into_inner);
                mapping.0 = Some(outcome);
                mapping.1.take().into_iter().for_each(Waker::wake);
            });
            Reading {
                kernels: self.kernels.clone(),
                staging,
                expected: self.expected,
                submit,
                mapping,
            }
        })
    }
}

impl Reading {
    pub async fn finish(self) -> Result<Vec<f32>> {
        self.kernels.wait(self.submit)?;
        let mapped = std::future::poll_fn(|context| {
            let mut mapping = self.mapping.lock().unwrap_or_else(PoisonError::into_inner);
            mapping.1 = Some(context.waker().clone());
            mapping.0.take().map_or(Poll::Pending, Poll::Ready)
        });
        let mapped = mapped.await;
        self.kernels.guard.settle().await?;
        mapped.map_err(lost)?;
        let bytes = self.staging.get_mapped_range(..).map_err(lost)?;
        let mut values: Vec<f32> = bytemuck::pod_collect_to_vec(&bytes);
        match values.pop().map(f32::to_bits) == Some(self.expected) {
            true => Ok(values),
            false => Err(lost("it did not run all the work that it was given")),
        }
    }
}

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
}

pub(crate) fn lost(cause: impl std::fmt::Display) -> Error {
    Error::Device(format!("the GPU was lost: {cause}"))
}
