//! One array in NumPy's `.npy` format.
//!
//! The size that the header claims is checked against the real one, and memory is taken only as
//! data arrives.

use std::io::{self, BufReader, Read};

use half::f16;

use crate::classifier::files::Problem;
use crate::classifier::files::limits::LABELLED_BYTES;
use crate::classifier::files::wording::quoted;

const MAGIC: &[u8] = b"\x93NUMPY";
const MOST_HEADER_BYTES: u64 = 1 << 16;
const MOST_ITEM_BYTES: usize = 1 << 20;
const NOT_AN_ARRAY: &str = "is not a plain NumPy array; save it with numpy.savez";

pub struct Array<R> {
    pub shape: Vec<usize>,
    /// Whether the first index changes fastest.
    pub is_fortran_order: bool,
    item: Item,
    data: BufReader<R>,
}

impl<R: Read> Array<R> {
    /// Reads the header of an array that takes up `size` bytes in all.
    pub fn open(reader: R, size: u64) -> Result<Self, Problem> {
        let mut data = BufReader::new(reader);
        let (header, header_size) = read_header(&mut data)?;
        let descr = between(&header, "'descr': '", '\'').ok_or(NOT_AN_ARRAY)?;
        let shape = between(&header, "'shape': (", ')')
            .and_then(parse_shape)
            .ok_or(NOT_AN_ARRAY)?;
        let item = Item::parse(descr).ok_or_else(|| {
            format!(
                "has the type {}, which is not read; convert numbers with .astype(\"float32\") \
                 and labels with .astype(str)",
                quoted(descr)
            )
        })?;
        let claimed = shape.iter().fold(item.bytes as u64, |bytes, &n| {
            bytes.saturating_mul(n as u64)
        });
        let held = size.saturating_sub(header_size);
        if claimed != held {
            return Err(format!(
                "claims the shape {shape:?}, or {claimed} bytes, but holds {held}; save the file again"
            ));
        }
        Ok(Self {
            shape,
            is_fortran_order: header.contains("'fortran_order': True"),
            item,
            data,
        })
    }

    /// The number of items. It saturates, so that a limit can refuse any shape.
    pub fn count(&self) -> usize {
        self.shape
            .iter()
            .fold(1, |count, &n| count.saturating_mul(n))
    }

    pub fn numbers<T>(self, convert: impl Fn(f64) -> T) -> Result<Vec<T>, Problem> {
        if matches!(self.item.kind, Kind::Bytes | Kind::Unicode) {
            return Err("holds strings; convert it to numbers".into());
        }
        self.read(|item, bytes| Ok(convert(item.number(bytes))))
    }

    pub fn labels(self) -> Result<Vec<String>, Problem> {
        LABELLED_BYTES.check(self.count().saturating_mul(self.item.bytes))?;
        self.read(Item::label)
    }

    fn read<T>(
        mut self,
        decode: impl Fn(Item, &[u8]) -> Result<T, Problem>,
    ) -> Result<Vec<T>, Problem> {
        let mut items = Vec::new();
        let mut bytes = vec![0; self.item.bytes];
        for index in 0..self.count() {
            self.data.read_exact(&mut bytes).map_err(damaged)?;
            let item = decode(self.item, &bytes);
            items.push(item.map_err(|problem| format!("at index {index} {problem}"))?);
        }
        // The archive checks its checksum only on reaching the end.
        match self.data.read(&mut bytes).map_err(damaged)? {
            0 => Ok(items),
            _ => Err(damaged(io::ErrorKind::InvalidData.into())),
        }
    }
}

/// The header's Python dictionary, and the number of bytes before the data.
fn read_header(data: &mut impl Read) -> Result<(String, u64), Problem> {
    let mut take = |count: u64| {
        let mut bytes = Vec::new();
        data.take(count)
            .read_to_end(&mut bytes)
            .map(|_| bytes)
            .map_err(damaged)
    };
    let length_size = match take(8)?.strip_prefix(MAGIC) {
        Some([1, _]) => 2,
        Some([2 | 3, _]) => 4,
        _ => return Err(NOT_AN_ARRAY.into()),
    };
    let length = unsigned(&take(length_size)?, false);
    if length > MOST_HEADER_BYTES {
        return Err(NOT_AN_ARRAY.into());
    }
    Ok((
        String::from_utf8_lossy(&take(length)?).into_owned(),
        8 + length_size + length,
    ))
}

fn between<'a>(text: &'a str, start: &str, end: char) -> Option<&'a str> {
    Some(text.split_once(start)?.1.split_once(end)?.0)
}

fn parse_shape(sizes: &str) -> Option<Vec<usize>> {
    const MOST_DIMENSIONS: usize = 64;
    let sizes = sizes
        .split(',')
        .map(str::trim)
        .filter(|size| !size.is_empty());
    let shape: Vec<_> = sizes.map(|size| size.parse().ok()).collect::<Option<_>>()?;
    (shape.len() <= MOST_DIMENSIONS).then_some(shape)
}

fn damaged(error: io::Error) -> Problem {
    format!("is damaged ({error}); save or copy the file again")
}

fn unsigned(bytes: &[u8], is_big_endian: bool) -> u64 {
    let append = |high: u64, &low: &u8| high << 8 | u64::from(low);
    if is_big_endian {
        bytes.iter().fold(0, append)
    } else {
        bytes.iter().rfold(0, append)
    }
}

#[derive(Clone, Copy)]
enum Kind {
    Float,
    Signed,
    Unsigned,
    Bytes,
    Unicode,
}

/// The type of an array's items.
#[derive(Clone, Copy)]
struct Item {
    kind: Kind,
    bytes: usize,
    is_big_endian: bool,
}

impl Item {
    /// From a type string such as `<f4`.
    fn parse(descr: &str) -> Option<Self> {
        let size: usize = descr.get(2..)?.parse().ok()?;
        let (kind, bytes) = match (descr.get(1..2)?, size) {
            ("f", 2 | 4 | 8) => (Kind::Float, size),
            ("i", 1 | 2 | 4 | 8) => (Kind::Signed, size),
            ("u", 1 | 2 | 4 | 8) | ("b", 1) => (Kind::Unsigned, size),
            ("S", 1..) => (Kind::Bytes, size),
            ("U", 1..) => (Kind::Unicode, size.saturating_mul(4)),
            _ => return None,
        };
        (bytes <= MOST_ITEM_BYTES).then_some(Self {
            kind,
            bytes,
            is_big_endian: descr.starts_with('>'),
        })
    }

    fn integer(self, bytes: &[u8]) -> i128 {
        let bits = i128::from(unsigned(bytes, self.is_big_endian));
        let spare = 128 - 8 * self.bytes;
        match self.kind {
            Kind::Signed => bits << spare >> spare,
            _ => bits,
        }
    }

    fn number(self, bytes: &[u8]) -> f64 {
        match (self.kind, self.bytes) {
            (Kind::Float, 2) => f16::from_bits(unsigned(bytes, self.is_big_endian) as u16).into(),
            (Kind::Float, 4) => f32::from_bits(unsigned(bytes, self.is_big_endian) as u32).into(),
            (Kind::Float, _) => f64::from_bits(unsigned(bytes, self.is_big_endian)),
            _ => self.integer(bytes) as f64,
        }
    }

    fn label(self, bytes: &[u8]) -> Result<String, Problem> {
        let text = match self.kind {
            Kind::Signed | Kind::Unsigned => return Ok(self.integer(bytes).to_string()),
            Kind::Float => {
                return match self.number(bytes) {
                    whole if whole.fract() == 0.0 => Ok(format!("{:.0}", whole + 0.0)),
                    other if other.is_finite() => Ok(other.to_string()),
                    other => Err(format!(
                        "is {other}; a label is a finite number or a string"
                    )),
                };
            }
            Kind::Bytes => String::from_utf8(bytes.to_vec()).ok(),
            Kind::Unicode => (bytes.chunks(4))
                .map(|code| char::from_u32(unsigned(code, self.is_big_endian) as u32))
                .collect(),
        };
        let text = text.ok_or("is not Unicode text; convert the labels with .astype(str)")?;
        match text.trim_end_matches('\0').trim() {
            "" => Err("is empty; label that example or remove it".into()),
            label => Ok(label.to_owned()),
        }
    }
}
