//! A text file as numbered lines.

use std::io::{BufRead, BufReader, Cursor, Read};

use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::limits::RECORD_BYTES;
use super::origin::Content;
use super::wording::{at_line, quoted, unreadable};
use super::{Problem, ReadOptions};

/// A file's format and columns are worked out from at most this many lines and bytes.
const SAMPLE_LINES: usize = 2_000;
const SAMPLE_BYTES: usize = 4 << 20;

/// The first line ending is looked for this far into the file.
const FIRST_LINE_BYTES: u64 = 1 << 16;

#[derive(Clone)]
pub struct Line {
    /// Counted from 1, as editors do.
    pub number: usize,
    /// Without the line ending.
    pub text: String,
}

impl Line {
    pub fn is_blank(&self) -> bool {
        self.text.trim().is_empty()
    }
}

pub struct Lines {
    reader: Box<dyn BufRead + Send>,
    terminator: u8,
    /// The encoding that the user named, unless that is UTF-8.
    encoding: Option<&'static Encoding>,
    number: usize,
    buffer: Vec<u8>,
}

impl Lines {
    pub fn open(content: Content, options: &ReadOptions) -> Result<Self, Problem> {
        let mut lines = Self::stream(content, options)?;
        let mut start = Vec::new();
        (&mut lines.reader)
            .take(FIRST_LINE_BYTES)
            .read_to_end(&mut start)
            .map_err(unreadable)?;
        lines.terminator = terminator(&start);
        lines.reader = Box::new(Cursor::new(start).chain(lines.reader));
        Ok(lines)
    }

    /// Never reads ahead, so a line comes as soon as its line feed has.
    pub fn stream(
        bytes: impl Read + Send + 'static,
        options: &ReadOptions,
    ) -> Result<Self, Problem> {
        let encoding = options
            .encoding
            .as_deref()
            .map(encoding_named)
            .transpose()?;
        let encoding = encoding.filter(|&encoding| encoding != UTF_8);
        let mut bytes = BufReader::new(bytes);
        // The decoder waits for three bytes, in case they are a byte-order mark.
        let starts_as_ascii = bytes
            .fill_buf()
            .map_err(unreadable)?
            .first()
            .is_none_or(u8::is_ascii);
        let reader: Box<dyn BufRead + Send> = match encoding {
            None if starts_as_ascii => Box::new(bytes),
            // UTF-8 passes through unrepaired, so that a bad byte is reported and not replaced.
            _ => Box::new(BufReader::new(
                DecodeReaderBytesBuilder::new()
                    .encoding(encoding)
                    .bom_override(true)
                    .strip_bom(true)
                    .utf8_passthru(true)
                    .build(bytes),
            )),
        };
        Ok(Self {
            terminator: b'\n',
            reader,
            encoding,
            number: 0,
            buffer: Vec::new(),
        })
    }

    /// The first lines of the file.
    pub fn sample(self) -> Result<Vec<Line>, Problem> {
        let mut sample = Vec::new();
        let mut bytes = 0;
        for line in self.take(SAMPLE_LINES) {
            let line = line?;
            bytes += line.text.len();
            sample.push(line);
            if bytes > SAMPLE_BYTES {
                break;
            }
        }
        Ok(sample)
    }

    pub fn without_blanks(self) -> impl Iterator<Item = Result<Line, Problem>> {
        self.filter(|line| !line.as_ref().is_ok_and(Line::is_blank))
    }

    fn read_text(&mut self) -> Result<Option<String>, Problem> {
        self.buffer.clear();
        let mut bounded = (&mut self.reader).take(RECORD_BYTES.most as u64 + 1);
        if bounded
            .read_until(self.terminator, &mut self.buffer)
            .map_err(unreadable)?
            == 0
        {
            return Ok(None);
        }
        RECORD_BYTES.check(self.buffer.len())?;
        let is_misdecoded =
            |text: &str| self.encoding.is_some() && text.contains(char::REPLACEMENT_CHARACTER);
        match str::from_utf8(&self.buffer) {
            Ok(text) if text.contains('\0') => Err("this is not text, as it holds zero bytes; \
                if the file is UTF-16, say so with `encoding` utf-16le"
                .into()),
            // Files that were joined end to end have byte-order marks inside.
            Ok(text) if !is_misdecoded(text) => {
                Ok(Some(text.trim_matches(['\r', '\n', '\u{feff}']).to_owned()))
            }
            _ => Err(format!(
                "this is not {} text; save the file as UTF-8, or name its encoding with \
                 `encoding` (such as windows-1252, shift_jis or gbk)",
                self.encoding.unwrap_or(UTF_8).name()
            )),
        }
    }
}

impl Iterator for Lines {
    type Item = Result<Line, Problem>;

    fn next(&mut self) -> Option<Self::Item> {
        self.number += 1;
        let number = self.number;
        Some(match self.read_text().transpose()? {
            Ok(text) => Ok(Line { number, text }),
            Err(problem) => Err(at_line(number, problem)),
        })
    }
}

fn encoding_named(label: &str) -> Result<&'static Encoding, Problem> {
    Encoding::for_label_no_replacement(label.as_bytes()).ok_or_else(|| {
        format!(
            "`encoding` {} is not known; use a name such as windows-1252, latin1 or shift_jis",
            quoted(label)
        )
    })
}

/// The first line's ending decides, so that a stray carriage return in a text splits no record.
fn terminator(start: &[u8]) -> u8 {
    let mut ending = start.iter().skip_while(|byte| !b"\r\n".contains(byte));
    match ending.find(|&&byte| byte != b'\r') {
        Some(b'\n') | None => b'\n',
        Some(_) => b'\r',
    }
}
