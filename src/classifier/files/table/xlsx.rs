//! One sheet of an Excel workbook.

use std::io::BufReader;

use calamine::{Cell, Data, DataRef, Reader, SheetType, SheetVisible, Xlsx, XlsxError};
use zip::ZipArchive;

use super::Table;
use super::grid::{Row, of_rows};
use crate::classifier::files::limits::{COLUMNS, LABELLED_BYTES, Sample};
use crate::classifier::files::origin::Content;
use crate::classifier::files::source::Place;
use crate::classifier::files::wording::{NO_EXAMPLES, listed, quoted};
use crate::classifier::files::{Problem, Request};

type Workbook = Xlsx<BufReader<Content>>;

pub fn open(content: Content, request: Request) -> Result<Table, Problem> {
    let archive = ZipArchive::new(content.clone()).map_err(damaged)?;
    LABELLED_BYTES.check(archive.decompressed_size().unwrap_or(0))?;
    let mut workbook = Workbook::new(BufReader::new(content)).map_err(damaged)?;
    let sheet = choose_sheet(&mut workbook, request.options.sheet.as_deref())?;

    // Cells share their strings, so a small file can stand for much text. They are measured first.
    let (mut cells, mut bytes) = (Vec::new(), 0_u64);
    let mut reader = workbook.worksheet_cells_reader(&sheet).map_err(damaged)?;
    while let Some(cell) = reader.next_cell().map_err(damaged)? {
        if let DataRef::SharedString(text) = cell.get_value() {
            bytes += text.len() as u64;
        }
        LABELLED_BYTES.check(bytes)?;
        COLUMNS.check(u64::from(cell.get_position().1) + 1)?;
        cells.extend((*cell.get_value() != DataRef::Empty).then_some(cell));
    }
    let cells = Vec::from_iter(cells.iter().map(|it| (it.get_position(), shown(it))));

    let mut cells = cells.into_iter().peekable();
    let rows = std::iter::from_fn(move || {
        let number = cells.peek()?.0.0;
        let mut row = Vec::new();
        while let Some(((_, column), text)) = cells.next_if(|it| it.0.0 == number) {
            row.resize(row.len().max(column as usize + 1), String::new());
            row[column as usize] = text;
        }
        Some(Ok(Row {
            place: Place::Row(number as usize + 1),
            cells: row,
            is_garbled: false,
        }))
    });
    of_rows("an Excel sheet", rows, Sample::OF_A_FILE, request)
}

/// The one that is named, or else the only one that can be seen and has cells.
fn choose_sheet(workbook: &mut Workbook, choice: Option<&str>) -> Result<String, Problem> {
    let mut sheets = workbook.sheets_metadata().to_vec();
    if let Some(sheet) = sheets.iter().find(|it| Some(&*it.name) == choice) {
        return Ok(sheet.name.clone());
    }
    let mut has_cells = |name: &str| -> Result<bool, XlsxError> {
        let mut reader = workbook.worksheet_cells_reader(name)?;
        while let Some(cell) = reader.next_cell()? {
            if *cell.get_value() != DataRef::Empty {
                return Ok(true);
            }
        }
        Ok(false)
    };
    sheets.retain(|it| {
        (it.typ, it.visible) == (SheetType::WorkSheet, SheetVisible::Visible)
            && has_cells(&it.name).unwrap_or(true)
    });
    match (&sheets[..], choice) {
        ([], _) => Err(NO_EXAMPLES.into()),
        ([only], None) => Ok(only.name.clone()),
        _ => Err(format!(
            "its sheets are {}; choose one with `sheet`",
            listed(sheets.iter().map(|it| quoted(&it.name)))
        )),
    }
}

fn shown(cell: &Cell<DataRef>) -> String {
    match Data::from(cell.get_value().clone()) {
        Data::Error(_) => String::new(),
        Data::DateTime(time) if time.is_datetime() => {
            let (year, month, day, hour, minute, second, _) = time.to_ymd_hms_milli();
            let time = format!("{year}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}");
            time.trim_end_matches(" 00:00:00").into()
        }
        other => other.to_string().trim().replace("\r\n", "\n"),
    }
}

fn damaged(cause: impl std::fmt::Display) -> Problem {
    format!(
        "this is not a whole .xlsx file, or it has a password ({cause}); save it again, or as CSV"
    )
}
