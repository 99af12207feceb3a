//! Streams texts in chunks of bounded size.

use std::iter;

use super::Source;
use crate::classifier::files::{Inputs, Problem};

const CHUNK_TEXTS: usize = 4_096;
const CHUNK_BYTES: usize = 4 << 20;

impl Source {
    /// A fault ends the stream, after the texts that came before it.
    pub fn into_chunks(self) -> impl Iterator<Item = Result<Inputs, Problem>> {
        let (layout, mut records) = (self.layout, self.records.peekable());
        let mut has_failed = false;
        iter::from_fn(move || {
            if has_failed {
                return None;
            }
            let mut texts = Inputs::for_texts_of(&layout);
            let mut bytes = 0;
            while texts.len() < CHUNK_TEXTS
                && bytes < CHUNK_BYTES
                && let Some(Ok(record)) = records.next_if(Result::is_ok)
            {
                bytes += record.bytes();
                texts.push_texts(record.texts);
            }
            if texts.is_empty() {
                has_failed = true;
                return records.next()?.err().map(Err);
            }
            Some(Ok(texts))
        })
    }
}
