//! Records from a pipe or a terminal, as they arrive.

use std::io::Read;
use std::sync::mpsc::{self, Receiver};
use std::{iter, thread};

use super::chunks::{self, Arrival, CHUNK_BYTES, Chunk};
use super::source::{Entry, Run};
use super::{ReadOptions, Request, format, notes_on};
use crate::{Error, Result};

/// The places for entries that wait for the caller. A large entry takes several, which bounds the bytes.
const PLACES: usize = 1024;

/// Reads records on a thread of its own: one text a line, or the options'
/// [`input_format`](ReadOptions::input_format). Each chunk holds those that have arrived, so a slow
/// writer gets an answer to each, and a fast one gets full batches.
///
/// It waits for the first record.
///
/// # Errors
///
/// As [`DataFile::records`](super::DataFile::records). Messages call the stream `name`.
pub fn stream_records<R: Read + Send + 'static>(
    name: &'static str,
    reader: R,
    options: &ReadOptions,
) -> Result<impl Iterator<Item = Result<Chunk>> + use<R>> {
    let blame = move |problem| Error::file(name, problem);
    let source =
        Request::with(options, false, |it| format::open_stream(reader, it)).map_err(blame)?;
    let notes = notes_on(name.as_ref(), &source.layout, source.notes);
    let arrivals = arrivals(in_background(source.entries));
    let chunks = chunks::of(source.layout, notes, arrivals, options.clone());
    Ok(chunks.map(move |chunk| chunk.map_err(blame)))
}

/// `None` only takes up a place.
fn in_background(entries: Run<Entry>) -> Receiver<Arrival> {
    let (sender, receiver) = mpsc::sync_channel(PLACES);
    thread::spawn(move || {
        let mut messages = entries.flat_map(|entry| {
            let more = entry.as_ref().map_or(0, Entry::bytes) / (CHUNK_BYTES / PLACES);
            iter::once(Some(entry)).chain(iter::repeat_with(|| None).take(more))
        });
        messages.try_for_each(|it| sender.send(it).ok())
    });
    receiver
}

/// It says once that nothing is at hand, and then waits.
fn arrivals(receiver: Receiver<Arrival>) -> impl Iterator<Item = Arrival> {
    let mut has_paused = false;
    iter::from_fn(move || {
        let next = match has_paused {
            true => Some(receiver.iter().flatten().next()?),
            false => receiver.try_iter().flatten().next(),
        };
        has_paused = next.is_none();
        Some(next)
    })
}
