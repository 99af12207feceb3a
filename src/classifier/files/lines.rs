//! A text file as numbered lines.

use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, Cursor, Read};

use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::limits::{RECORD_BYTES, Sample};
use super::source::Place;
use super::table::read_object;
use super::wording::{quoted, unreadable};
use super::{Problem, ReadOptions};

/// The first line ending is looked for this far into the file.
const FIRST_LINE_BYTES: u64 = 1 << 16;

#[derive(Clone)]
pub struct Line {
    pub place: Place,
    /// Without the line ending.
    pub text: String,
    /// Whether it has replacement characters in place of bytes that are no text.
    pub is_garbled: bool,
}

impl Line {
    pub fn is_blank(&self) -> bool {
        self.text.trim().is_empty()
    }
}

pub struct Lines {
    reader: Box<dyn BufRead + Send>,
    /// `None` where a record ends with its JSON object.
    terminator: Option<u8>,
    /// Whether a decoder has already replaced any bad bytes.
    is_transcoded: bool,
    count: usize,
    buffer: Vec<u8>,
    peeked: VecDeque<Line>,
}

impl Lines {
    pub fn open(bytes: impl Read + Send + 'static, options: &ReadOptions) -> Result<Self, Problem> {
        let mut lines = Self::stream(bytes, options)?;
        let mut start = Vec::new();
        (&mut lines.reader)
            .take(FIRST_LINE_BYTES)
            .read_to_end(&mut start)
            .map_err(unreadable)?;
        lines.terminator = Some(terminator(&start));
        lines.reader = Box::new(Cursor::new(start).chain(lines.reader));
        Ok(lines)
    }

    /// Never reads ahead, so a line comes as soon as its line feed has.
    pub fn stream(
        bytes: impl Read + Send + 'static,
        options: &ReadOptions,
    ) -> Result<Self, Problem> {
        let encoding = Some(encoding_of(options)?).filter(|it| *it != UTF_8);
        let mut bytes = BufReader::with_capacity(FIRST_LINE_BYTES as usize, bytes);
        // The decoder waits for three bytes, in case they are a byte-order mark.
        let start = bytes.fill_buf().map_err(unreadable)?;
        let reader: Box<dyn BufRead + Send> = match encoding {
            None if start.first().is_none_or(u8::is_ascii) => Box::new(bytes),
            // UTF-8 passes through unrepaired, so that a bad byte is noticed.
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
            reader,
            terminator: Some(b'\n'),
            is_transcoded: encoding.is_some(),
            count: 0,
            buffer: Vec::new(),
            peeked: VecDeque::new(),
        })
    }

    /// The first bytes, as far as they have come.
    pub fn start(&mut self) -> Result<&[u8], Problem> {
        self.reader.fill_buf().map_err(unreadable)
    }

    /// Makes a line of each JSON object, however the objects are laid out.
    pub fn by_objects(self) -> Self {
        let terminator = None;
        Self { terminator, ..self }
    }

    pub fn are_objects(&self) -> bool {
        self.terminator.is_none()
    }

    /// The first lines, which stay to be read.
    pub fn peek(&mut self, sample: Sample) -> Result<Vec<Line>, Problem> {
        let lines = sample.take(self, |line| line.text.len())?;
        lines
            .iter()
            .rev()
            .for_each(|it| self.peeked.push_front(it.clone()));
        Ok(lines)
    }

    pub fn without_blanks(self) -> impl Iterator<Item = Result<Line, Problem>> {
        self.filter(|line| !line.as_ref().is_ok_and(Line::is_blank))
    }

    /// Counts the lines and bytes that are left, far faster than they could be read, until `check` fails.
    pub fn measure(
        mut self,
        check: impl Fn(usize, u64) -> Result<(), Problem>,
    ) -> Result<(), Problem> {
        let (mut lines, mut bytes, terminator) = (0, 0, self.terminator.unwrap_or(b'\n'));
        while let piece @ [_, ..] = self.start()? {
            let length = piece.len();
            lines += piece.iter().filter(|it| **it == terminator).count();
            bytes += length as u64;
            self.reader.consume(length);
            check(lines, bytes)?;
        }
        Ok(())
    }

    fn fill_buffer(&mut self) -> io::Result<()> {
        self.buffer.clear();
        let mut bounded = (&mut self.reader).take(RECORD_BYTES.most as u64 + 1);
        match self.terminator {
            Some(byte) => bounded.read_until(byte, &mut self.buffer).map(drop),
            None => read_object(&mut bounded, &mut self.buffer),
        }
    }

    fn read(&mut self, place: &Place) -> Result<Option<Line>, Problem> {
        self.fill_buffer().map_err(unreadable)?;
        RECORD_BYTES.check(self.buffer.len())?;
        if self.buffer.is_empty() {
            return Ok(None);
        }
        if self.buffer.contains(&0) {
            let zeros = self.buffer.iter_mut().filter(|it| **it == 0);
            let zeros = zeros.map(|it| *it = b' ').count();
            if self.count == 1 && zeros > 1 && 4 * zeros > self.buffer.len() {
                return Err("this is not text, as it is full of zero bytes; \
                    if the file is UTF-16, say so with `encoding` utf-16le"
                    .into());
            }
        }
        let valid = str::from_utf8(&self.buffer);
        let text = valid.map_or_else(|_| String::from_utf8_lossy(&self.buffer), Into::into);
        Ok(Some(Line {
            place: place.clone(),
            is_garbled: valid.is_err()
                || self.is_transcoded && text.contains(char::REPLACEMENT_CHARACTER),
            // Files that were joined end to end have byte-order marks inside.
            text: text.trim_matches(['\r', '\n', '\u{feff}']).to_owned(),
        }))
    }
}

impl Iterator for Lines {
    type Item = Result<Line, Problem>;

    fn next(&mut self) -> Option<Self::Item> {
        self.peeked.pop_front().map(Ok).or_else(|| {
            self.count += 1;
            let place = match self.terminator {
                Some(_) => Place::Line(self.count),
                None => Place::Record(self.count),
            };
            self.read(&place).map_err(|it| place.blame(it)).transpose()
        })
    }
}

fn encoding_of(options: &ReadOptions) -> Result<&'static Encoding, Problem> {
    let label = options.encoding.as_deref().unwrap_or("utf-8");
    Encoding::for_label_no_replacement(label.as_bytes()).ok_or_else(|| {
        format!(
            "`encoding` {} is not known; use a name such as windows-1252, latin1 or shift_jis",
            quoted(label)
        )
    })
}

/// What is wrong with a [garbled](Line::is_garbled) line.
pub fn not_text(options: &ReadOptions) -> Problem {
    format!(
        "this is not {} text; save the file as UTF-8, or name its encoding with \
         `encoding` (such as windows-1252, shift_jis or gbk)",
        encoding_of(options).unwrap_or(UTF_8).name()
    )
}

/// The first line's ending decides, so that a stray carriage return in a text splits no record.
fn terminator(start: &[u8]) -> u8 {
    let mut ending = start.iter().skip_while(|byte| !b"\r\n".contains(byte));
    match ending.find(|&&byte| byte != b'\r') {
        Some(b'\n') | None => b'\n',
        Some(_) => b'\r',
    }
}
