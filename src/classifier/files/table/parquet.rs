//! Parquet, a batch of each column that is needed at a time. A column is a plain value or a list.

use std::io::{BufReader, Read, Seek, SeekFrom};
use std::sync::Arc;

use bytes::Bytes;
use parquet::basic::{ConvertedType, LogicalType};
use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::{ByteArray, DataType};
use parquet::errors::{ParquetError, Result as Decoded};
use parquet::file::reader::{ChunkReader, FileReader, Length, SerializedFileReader};
use parquet::record::Field;
use parquet::schema::types::ColumnDescPtr;
use serde_json::Value;

use super::{Fields, Table, cell_of};
use crate::classifier::files::limits::{COLUMNS, EXAMPLES, RECORD_BYTES, Sample};
use crate::classifier::files::origin::Content;
use crate::classifier::files::source::{Flaws, Place};
use crate::classifier::files::{Problem, Request};

/// A batch grows from one row up to this many, while it stays below so many bytes.
const BATCH_ROWS: usize = 1024;
const BATCH_BYTES: usize = 1 << 20;

type File = Arc<SerializedFileReader<Content>>;

pub fn open(content: Content, request: Request) -> Result<Table, Problem> {
    let file = Arc::new(SerializedFileReader::new(content).map_err(damaged)?);
    let metadata = file.metadata().file_metadata();
    if request.wants_labels {
        EXAMPLES.check(metadata.num_rows())?;
    }
    let leaves = metadata
        .schema_descr()
        .columns()
        .iter()
        .cloned()
        .enumerate();
    let leaves = Vec::from_iter(leaves.filter(|(_, it)| is_readable(it)));
    COLUMNS.check(leaves.len())?;
    let cells = |it: Fields| Vec::from_iter(it.values.iter().map(cell_of));
    let mut first = Rows::new(file.clone(), leaves.clone()).map(|row| row.map(cells));
    Ok(Table {
        format: "Parquet",
        names: leaves.iter().map(|(_, it)| name(it)).collect(),
        sample: Sample::OF_A_FILE
            .take(&mut first, |row| row.iter().map(|it| it.len() + 4).sum())?,
        order: Vec::new(),
        notes: Vec::new(),
        read: Box::new(move |columns| {
            let leaves = columns.into_iter().map(|it| leaves[it].clone());
            Ok(Box::new(Rows::new(file, leaves.collect())))
        }),
    })
}

/// Lists of lists are passed over, and intervals, for which the crate has no value.
fn is_readable(leaf: &ColumnDescPtr) -> bool {
    leaf.max_rep_level() <= 1 && leaf.converted_type() != ConvertedType::INTERVAL
}

/// Such as `tags` for `tags.list.element`, and `user.name`.
fn name(leaf: &ColumnDescPtr) -> String {
    let is_plumbing = |part: &str| ["list", "element", "item", "array", "bag"].contains(&part);
    let parts = leaf.path().parts().iter().enumerate();
    let named =
        parts.filter(|(depth, it)| *depth == 0 || leaf.max_rep_level() == 0 || !is_plumbing(it));
    Vec::from_iter(named.map(|(_, it)| it.as_str())).join(".")
}

struct Rows {
    file: File,
    leaves: Vec<(usize, ColumnDescPtr)>,
    groups: std::ops::Range<usize>,
    readers: Vec<ColumnReader>,
    /// For each leaf, the batch's values that are left.
    batch: Vec<std::vec::IntoIter<Value>>,
    batch_rows: usize,
    count: usize,
}

impl Rows {
    fn new(file: File, leaves: Vec<(usize, ColumnDescPtr)>) -> Self {
        Self {
            groups: 0..file.num_row_groups(),
            file,
            leaves,
            readers: Vec::new(),
            batch: Vec::new(),
            batch_rows: 1,
            count: 0,
        }
    }

    /// Whether there is another row.
    fn fill(&mut self) -> Result<bool, Problem> {
        while self.batch.iter().all(|it| it.len() == 0) {
            let (mut bytes, readers) = (0, self.readers.iter_mut().zip(&self.leaves));
            let batch =
                readers.map(|(reader, (_, leaf))| read(reader, leaf, self.batch_rows, &mut bytes));
            let batch: Vec<_> = batch.collect::<Decoded<_>>().map_err(damaged)?;
            let rows = batch.first().map_or(0, Vec::len);
            if batch.iter().any(|it| it.len() != rows) {
                return Err(damaged(ParquetError::General(
                    "its columns differ in length".into(),
                )));
            }
            RECORD_BYTES.check(bytes / rows.max(1))?;
            self.batch = batch.into_iter().map(Vec::into_iter).collect();
            self.batch_rows =
                (BATCH_BYTES * rows / bytes.max(1)).clamp(1, BATCH_ROWS.min(2 * self.batch_rows));
            if rows == 0 {
                let Some(group) = self.groups.next() else {
                    return Ok(false);
                };
                self.open_group(group)?;
            }
        }
        Ok(true)
    }

    fn open_group(&mut self, group: usize) -> Result<(), Problem> {
        let group = self.file.get_row_group(group).map_err(damaged)?;
        self.readers.clear();
        for (index, _) in &self.leaves {
            let chunk = group.metadata().column(*index);
            RECORD_BYTES.check(chunk.uncompressed_size() / chunk.num_values().max(1))?;
            self.readers
                .push(group.get_column_reader(*index).map_err(damaged)?);
        }
        Ok(())
    }
}

impl Iterator for Rows {
    type Item = Result<Fields, Problem>;

    fn next(&mut self) -> Option<Self::Item> {
        self.count += 1;
        let row = self.fill().map(|has_row| {
            has_row.then(|| Fields {
                place: Place::Row(self.count),
                values: self.batch.iter_mut().filter_map(Iterator::next).collect(),
                flaws: Flaws::default(),
            })
        });
        row.transpose()
    }
}

/// A value for each of the next `rows` rows. It adds their size to `bytes`.
fn read(
    reader: &mut ColumnReader,
    leaf: &ColumnDescPtr,
    rows: usize,
    bytes: &mut usize,
) -> Decoded<Vec<Value>> {
    let is_text = leaf.converted_type() != ConvertedType::DECIMAL
        && leaf.logical_type_ref() != Some(&LogicalType::Float16);
    let mut text_bytes = 0;
    let mut of_bytes = |array: ByteArray| {
        text_bytes += array.len();
        match is_text {
            true => Field::Str(match array.as_utf8() {
                Ok(text) => text.into(),
                Err(_) => String::from_utf8_lossy(array.data()).into(),
            }),
            false => Field::convert_byte_array(leaf, array).unwrap_or(Field::Null),
        }
    };
    let batch = Batch { leaf, rows };
    let (values, items) = match reader {
        ColumnReader::BoolColumnReader(it) => batch.read(it, Field::Bool),
        ColumnReader::Int32ColumnReader(it) => batch.read(it, |it| Field::convert_int32(leaf, it)),
        ColumnReader::Int64ColumnReader(it) => batch.read(it, |it| Field::convert_int64(leaf, it)),
        ColumnReader::Int96ColumnReader(it) => batch.read(it, |it| Field::convert_int96(leaf, it)),
        ColumnReader::FloatColumnReader(it) => batch.read(it, Field::Float),
        ColumnReader::DoubleColumnReader(it) => batch.read(it, Field::Double),
        ColumnReader::ByteArrayColumnReader(it) => batch.read(it, of_bytes),
        ColumnReader::FixedLenByteArrayColumnReader(it) => batch.read(it, |it| of_bytes(it.into())),
    }?;
    *bytes += text_bytes + items * size_of::<Value>();
    Ok(values)
}

struct Batch<'a> {
    leaf: &'a ColumnDescPtr,
    rows: usize,
}

impl Batch<'_> {
    /// Each row's value, and the number of all items. An item is there if its definition level is the
    /// highest, and starts a row if its repetition level is 0. A list that is null has the level 0.
    fn read<T: DataType>(
        &self,
        reader: &mut ColumnReaderImpl<T>,
        mut field: impl FnMut(T::T) -> Field,
    ) -> Decoded<(Vec<Value>, usize)> {
        let (mut definitions, mut repetitions, mut present) = (Vec::new(), Vec::new(), Vec::new());
        let (_, _, items) = reader.read_records(
            self.rows,
            Some(&mut definitions),
            Some(&mut repetitions),
            &mut present,
        )?;
        let (mut present, mut rows) = (present.into_iter(), Vec::with_capacity(self.rows));
        for item in 0..items {
            let definition = definitions.get(item).copied().unwrap_or(0);
            let is_there = definition == self.leaf.max_def_level();
            let value = is_there
                .then(|| present.next())
                .flatten()
                .map(|it| value(field(it)));
            match (repetitions.get(item), rows.last_mut()) {
                (None, _) => rows.push(value.unwrap_or_default()),
                (Some(1..), Some(Value::Array(list))) => list.extend(value),
                _ if definition == 0 && self.leaf.max_def_level() > 1 => rows.push(Value::Null),
                _ => rows.push(Value::Array(Vec::from_iter(value))),
            }
        }
        Ok((rows, items))
    }
}

fn value(field: Field) -> Value {
    match field {
        Field::Null => Value::Null,
        Field::Str(text) => text.into(),
        Field::Bool(it) => it.into(),
        Field::Int(it) => it.into(),
        Field::Long(it) => it.into(),
        Field::Double(it) => it.into(),
        // By its shortest digits, so that 0.1 does not become 0.10000000149.
        Field::Float(it) => it.to_string().parse::<f64>().ok().into(),
        other => {
            let shown = other.to_string();
            shown.parse().map_or(shown.into(), Value::Number)
        }
    }
}

fn damaged(cause: ParquetError) -> Problem {
    if !cfg!(feature = "zstd") && cause.to_string().contains("zstd") {
        return "it is compressed with Zstandard, which this build does not read; save it with Snappy, or as CSV".into();
    }
    format!("this is not a Parquet file that can be read ({cause}); save it again, or as CSV")
}

impl Length for Content {
    fn len(&self) -> u64 {
        self.len
    }
}

impl ChunkReader for Content {
    type T = BufReader<Self>;

    fn get_read(&self, start: u64) -> Decoded<Self::T> {
        let mut content = self.clone();
        content.seek(SeekFrom::Start(start))?;
        Ok(BufReader::new(content))
    }

    fn get_bytes(&self, start: u64, length: usize) -> Decoded<Bytes> {
        let mut bytes = Vec::with_capacity(length.min(self.len as usize));
        match self
            .get_read(start)?
            .take(length as u64)
            .read_to_end(&mut bytes)?
            == length
        {
            true => Ok(bytes.into()),
            false => Err(ParquetError::EOF("it is cut short".into())),
        }
    }
}
