//! Texts from a pipe or a terminal, as they arrive.

use std::io::Read;
use std::sync::mpsc::{self, SyncSender};
use std::{iter, thread};

use super::lines::Lines;
use super::{Inputs, Problem, ReadOptions};
use crate::{Error, Result};

/// The most lines that wait for the caller, and that make one chunk.
const BACKLOG: usize = 1024;

/// Reads one text a line on a thread of its own. Each chunk holds the lines that have arrived, so
/// a slow writer gets an answer to each line, and a fast one gets full batches.
///
/// # Errors
///
/// A fault is the last item, after all the lines before it. Its message calls the stream `name`.
pub fn stream_texts<R: Read + Send + 'static>(
    name: &'static str,
    reader: R,
    options: &ReadOptions,
) -> impl Iterator<Item = Result<Inputs>> + use<R> {
    let (sender, receiver) = mpsc::sync_channel(BACKLOG);
    let options = options.clone();
    let reading = thread::spawn(move || send_lines(reader, &options, &sender));
    let chunks = iter::from_fn(move || {
        let first = receiver.recv().ok()?;
        let texts = iter::once(first).chain(receiver.try_iter()).take(BACKLOG);
        Some(Ok(Inputs::Texts(texts.collect())))
    });
    let fault = iter::once_with(move || {
        let outcome = reading.join().unwrap_or(Err("reading failed".into()));
        outcome.err().map(|problem| Err(Error::file(name, problem)))
    });
    chunks.chain(fault.flatten())
}

fn send_lines(
    reader: impl Read + Send + 'static,
    options: &ReadOptions,
    sender: &SyncSender<String>,
) -> Result<(), Problem> {
    for line in Lines::stream(reader, options)? {
        if sender.send(line?.text.trim().to_owned()).is_err() {
            break;
        }
    }
    Ok(())
}
