//! What bounds the server's memory and its clients' time. `docs/serving.md` states them.

use std::time::Duration;

pub const HEADER_BYTES: usize = 16 << 10;
pub const BODY_BYTES: usize = 2 << 20;
/// The examples of one request, unless their answers would pass [`ANSWER_BYTES`].
pub const REQUEST_EXAMPLES: usize = 256;
pub const ANSWER_BYTES: usize = 16 << 20;
/// The examples of all requests that wait for the model.
pub const QUEUED_EXAMPLES: usize = 4096;
/// The bodies and answers of all requests, from their first byte to their last.
pub const HELD_BYTES: usize = 128 << 20;
/// The tokens of one example, if the model has no limit. Attention takes their square in time.
pub const EXAMPLE_TOKENS: usize = 8192;

/// One turn of the model ends at either, so that a new request soon gets its own.
pub const BATCH_EXAMPLES: usize = 256;
pub const BATCH_TOKENS: usize = 8192;

/// Those that the user may set.
#[derive(Clone, Copy)]
pub struct Limits {
    pub timeout: Duration,
    pub connections: usize,
}

impl Limits {
    /// Linux lets no process have more files, unless it is told to.
    pub const MOST_CONNECTIONS: usize = 1 << 20;
}
