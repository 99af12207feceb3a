//! The examples that wait for the model, and the memory that their requests hold.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, mpsc};

use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};
use wgpu_attn::model::Prediction;

use super::example::{Cutting, Example};
use super::limits::{BATCH_EXAMPLES, BATCH_TOKENS, HELD_BYTES, QUEUED_EXAMPLES};
use super::refusal::Refusal;

pub fn open() -> (Queue, Inbox) {
    let (sender, receiver) = mpsc::channel();
    let has_failed = Arc::<AtomicBool>::default();
    let queue = Queue {
        sender,
        places: Arc::new(Semaphore::new(QUEUED_EXAMPLES)),
        bytes: Arc::new(Semaphore::new(HELD_BYTES)),
        has_failed: has_failed.clone(),
    };
    let inbox = Inbox {
        receiver,
        requests: VecDeque::new(),
        has_failed,
    };
    (queue, inbox)
}

/// The end that requests use.
pub struct Queue {
    sender: mpsc::Sender<VecDeque<Job>>,
    places: Arc<Semaphore>,
    bytes: Arc<Semaphore>,
    has_failed: Arc<AtomicBool>,
}

/// One request's share of [`HELD_BYTES`].
#[derive(Default)]
pub struct Room(Option<OwnedSemaphorePermit>);

impl Queue {
    pub fn enlarge(&self, room: &mut Room, bytes: usize) -> Result<(), Refusal> {
        let more = take(&self.bytes, bytes, "the requests take too much memory")?;
        match &mut room.0 {
            Some(held) => held.merge(more),
            None => room.0 = Some(more),
        }
        Ok(())
    }

    /// To drop the future withdraws the examples that the model has not begun, and so does an error.
    pub async fn predict(
        &self,
        examples: Vec<Example>,
        cutting: Cutting,
        room: &Arc<Room>,
    ) -> Result<Vec<Prediction>, Refusal> {
        let mut places = take(&self.places, examples.len(), "the queue is full")?;
        let with_reply = |example| {
            let (reply, outcome) = oneshot::channel();
            let job = Job {
                example,
                cutting,
                reply,
                _held: (places.split(1), room.clone()),
            };
            (job, outcome)
        };
        let (jobs, outcomes): (_, Vec<_>) = examples.into_iter().map(with_reply).unzip();
        self.sender.send(jobs).map_err(|_| Refusal::unhealthy())?;
        let mut predictions = Vec::with_capacity(outcomes.len());
        for outcome in outcomes {
            predictions.push(outcome.await.map_err(|_| Refusal::unhealthy())??);
        }
        Ok(predictions)
    }

    pub fn is_empty(&self) -> bool {
        self.places.available_permits() == QUEUED_EXAMPLES
    }

    /// Whether the device failed when it was last used.
    pub fn has_failed(&self) -> bool {
        self.has_failed.load(Relaxed)
    }
}

fn take(from: &Arc<Semaphore>, count: usize, lack: &str) -> Result<OwnedSemaphorePermit, Refusal> {
    let count = count.try_into().unwrap_or(u32::MAX);
    (from.clone().try_acquire_many_owned(count)).map_err(|_| Refusal::overloaded(lack))
}

pub struct Job {
    pub example: Example,
    pub cutting: Cutting,
    reply: oneshot::Sender<Result<Prediction, Refusal>>,
    /// They count until the job is gone, even if its client goes first.
    _held: (Option<OwnedSemaphorePermit>, Arc<Room>),
}

impl Job {
    pub fn finish(self, outcome: Result<Prediction, Refusal>) {
        // Before the reply, so that the client's next request finds the place free.
        drop(self._held);
        let _ = self.reply.send(outcome);
    }
}

/// The end that the model uses.
pub struct Inbox {
    receiver: mpsc::Receiver<VecDeque<Job>>,
    requests: VecDeque<VecDeque<Job>>,
    pub has_failed: Arc<AtomicBool>,
}

impl Inbox {
    /// Waits for one job, and takes what else is there. Requests take turns, an example each, so a
    /// small one need not wait for all of a large one. There is none once the [`Queue`] is gone.
    pub fn next_batch(&mut self) -> Option<Vec<Job>> {
        let (mut batch, mut tokens) = (Vec::new(), 0);
        while batch.is_empty() {
            if self.requests.is_empty() {
                self.requests.push_back(self.receiver.recv().ok()?);
            }
            self.requests.extend(self.receiver.try_iter());
            while batch.len() < BATCH_EXAMPLES
                && tokens < BATCH_TOKENS
                && let Some(mut request) = self.requests.pop_front()
            {
                if let Some(job) = request.pop_front().filter(|it| !it.reply.is_closed()) {
                    tokens += job.example.rough_tokens();
                    batch.push(job);
                    self.requests.push_back(request);
                }
            }
        }
        Some(batch)
    }
}
