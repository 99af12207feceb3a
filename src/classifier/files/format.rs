//! Tells the formats apart, and hands a file to its reader.

use std::io::Read;
use std::path::Path;

use flate2::read::MultiGzDecoder;

use super::limits::{EXAMPLES, LABELLED_BYTES, Sample};
use super::lines::{Line, Lines, not_text};
use super::origin::Content;
use super::source::Source;
use super::table::{self, Dialect, Table, json, parquet, xlsx};
use super::text::{fasttext, folder, plain};
use super::wording::{NO_EXAMPLES, unreadable};
use super::{DataFile, Format, LabelledFile, Problem, Request, vectors};

const GZIP: &[u8] = b"\x1f\x8b";
const PARQUET: &[u8] = b"PAR1";
const ZIP: &[u8] = b"PK\x03\x04";

pub enum Opened {
    Entries(Source),
    /// Its labels are empty if they were not required.
    Whole(LabelledFile),
}

/// A file whose format is known.
pub enum Found {
    Table(Table),
    Opened(Box<Opened>),
}

impl Found {
    fn entries(source: Source) -> Self {
        Self::Opened(Opened::Entries(source).into())
    }

    fn whole(file: LabelledFile) -> Self {
        Self::Opened(Opened::Whole(file).into())
    }
}

pub fn open(file: &DataFile, request: Request) -> Result<Opened, Problem> {
    match find(file, request)? {
        Found::Table(table) => table.source(request).map(Opened::Entries),
        Found::Opened(opened) => Ok(*opened),
    }
}

pub fn find(file: &DataFile, request: Request) -> Result<Found, Problem> {
    if file.is_folder() {
        return folder::open(file, request).map(Found::entries);
    }
    let content = file.open()?;
    let mut start = Vec::new();
    (content.clone().take(8).read_to_end(&mut start)).map_err(unreadable)?;
    let extension = extension(file.name());
    if let Some(way_out) = conversion(&extension) {
        return Err(format!(".{extension} files are not read; {way_out}"));
    }
    let text = Text {
        content: &content,
        is_compressed: start.starts_with(GZIP),
        request,
    };
    match extension.as_str() {
        "npz" => vectors::npz::read(content, request).map(Found::whole),
        "ts" => vectors::ts::read(text.lines()?, request).map(Found::whole),
        "xlsx" | "xlsm" => xlsx::open(content, request).map(Found::Table),
        _ if extension == "parquet" || is_parquet(&start) => {
            parquet::open(content, request).map(Found::Table)
        }
        _ if start.starts_with(ZIP) => {
            Err("this is an archive; unpack it, or end its name with .xlsx or .npz".into())
        }
        _ => text.open(request.options.input_format.or(format_named(&extension))),
    }
}

/// Unless a format is named, a stream has one text a line. It is judged by its first line alone.
pub fn open_stream(bytes: impl Read + Send + 'static, request: Request) -> Result<Source, Problem> {
    let mut lines = Lines::stream(bytes, request.options)?;
    let start = lines.start()?;
    if start.starts_with(GZIP) || start.starts_with(ZIP) || is_parquet(start) {
        return Err("this is not text; name the file itself".into());
    }
    let format = request.options.input_format;
    if json::is_document(start) && format != Some(Format::Lines) {
        lines = lines.by_objects();
    }
    let first = lines.peek(Sample(1))?;
    match format {
        Some(Format::Lines) => plain::open(lines, request),
        Some(Format::Jsonl) => json::open(lines, Sample(1))?.source(request),
        Some(named) => {
            let (dialect, sample) = Dialect::of_stream(request, &mut lines, named)?;
            table::of_rows(dialect.name(), dialect.rows(lines), sample, request)?.source(request)
        }
        None if first.iter().any(json::recognises) => Err(doubt("a JSON object", "jsonl")),
        None if table::starts_with_header(request, &first) => Err(doubt("a header", "csv or tsv")),
        None => plain::open(lines, request),
    }
}

fn doubt(what: &str, format: &str) -> Problem {
    format!(
        "it starts with {what}, and is not read as one text a line; \
         pass `input_format` {format}, or `input_format` lines if that is a text too"
    )
}

/// A file of text, which can be read more than once.
struct Text<'a> {
    content: &'a Content,
    is_compressed: bool,
    request: Request<'a>,
}

impl Text<'_> {
    fn lines(&self) -> Result<Lines, Problem> {
        let (content, options) = (self.content.clone(), self.request.options);
        match self.is_compressed {
            true => Lines::open(MultiGzDecoder::new(content), options),
            false => Lines::open(content, options),
        }
    }

    /// Before anything is held in memory. There may be a header, and a line has at least a byte.
    fn check_size(&self) -> Result<(), Problem> {
        LABELLED_BYTES.check(self.content.len)?;
        if self.is_compressed || self.content.len > EXAMPLES.most as u64 {
            self.lines()?.measure(|lines, bytes| {
                LABELLED_BYTES.check(bytes)?;
                EXAMPLES.check(lines.saturating_sub(1))
            })?;
        }
        Ok(())
    }

    fn open(&self, named: Option<Format>) -> Result<Found, Problem> {
        let (request, mut lines) = (self.request, self.lines()?);
        if request.wants_labels {
            self.check_size()?;
        }
        if named == Some(Format::Lines) {
            return plain::open(lines, request).map(Found::entries);
        }
        if json::is_document(lines.start()?) {
            return json::open(lines.by_objects(), Sample::OF_A_FILE).map(Found::Table);
        }
        let sample = lines.peek(Sample::OF_A_FILE)?;
        let garbled = Vec::from_iter(sample.iter().filter(|it| it.is_garbled));
        if 2 * garbled.len() > sample.len() {
            return Err(garbled[0].place.blame(not_text(request.options)));
        }
        let first = sample.iter().find(|line| !Line::is_blank(line));
        if first.is_none() && request.wants_labels {
            Err(NO_EXAMPLES.into())
        } else if named == Some(Format::Jsonl) || first.is_some_and(json::recognises) {
            json::open(lines, Sample::OF_A_FILE).map(Found::Table)
        } else if named.is_none() && fasttext::recognises(&sample) {
            fasttext::open(lines, request).map(Found::entries)
        } else if let Some(dialect) = Dialect::detect(request, &sample, named) {
            let dialect = dialect.with_quotes_of(|| self.lines())?;
            table::of_rows(
                dialect.name(),
                dialect.rows(lines),
                Sample::OF_A_FILE,
                request,
            )
            .map(Found::Table)
        } else if !request.wants_labels && table::starts_with_header(request, &sample) {
            Err(doubt("a header", "csv"))
        } else {
            plain::open(lines, request).map(Found::entries)
        }
    }
}

/// A text may start with the same letters, but no control character follows them.
fn is_parquet(start: &[u8]) -> bool {
    (start.strip_prefix(PARQUET)).is_some_and(|rest| rest.first() == Some(&0x15))
}

/// In lower case, and that of the content if the file is compressed.
fn extension(name: &Path) -> String {
    let extension = name.extension().unwrap_or_default();
    match extension.to_string_lossy().to_lowercase() {
        last if last == "gz" => self::extension(&name.with_extension("")),
        last => last,
    }
}

fn format_named(extension: &str) -> Option<Format> {
    match extension {
        "csv" => Some(Format::Csv),
        "tsv" => Some(Format::Tsv),
        "jsonl" | "ndjson" | "json" => Some(Format::Jsonl),
        _ => None,
    }
}

/// Whether a file of this name has many records.
pub fn is_data_file(name: &Path) -> bool {
    let extension = extension(name);
    format_named(&extension).is_some() || ["npz", "parquet", "xlsx"].contains(&&*extension)
}

/// The way from a format that users often have to one that is read.
fn conversion(extension: &str) -> Option<&'static str> {
    match extension {
        "xls" | "xlsb" | "ods" | "numbers" => Some("save the sheet as .xlsx or CSV"),
        "arrow" | "feather" => Some("export the table as Parquet or CSV"),
        "zip" | "tar" | "tgz" | "bz2" | "xz" | "zst" | "7z" => Some("unpack it first"),
        "npy" => Some("save both arrays with numpy.savez(path, x=x, y=y)"),
        _ => None,
    }
}
