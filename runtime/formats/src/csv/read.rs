//! Reads a chunk of CSV rows into columns.

use std::ops::Range;
use std::sync::Arc;

use weir_record::{Result, Type};

use super::cells::Cell;
use super::{CsvOptions, Header};
use crate::columns::Column;
use crate::fault::{Fault, Misfit};
use crate::json::value::Values;
use crate::rows::Rows;
use crate::scalar::number::Decimal;
use crate::scalar::{Scalars, digits};
use crate::scan::block_at;
use crate::{Decoding, lines};

pub(crate) struct CsvReader {
    header: Arc<Header>,
    options: CsvOptions,
    inferred: bool,
    /// For each column, the rules for its values.
    values: Vec<Values>,
    /// For each column, its field and the shortcut for its usual cell.
    plan: Vec<(usize, Shortcut)>,
    /// The fields that this input has no column for.
    missing: Vec<usize>,
}

#[derive(Clone, Copy)]
enum Shortcut {
    Text,
    Integer,
    Float,
    None,
    /// The column is no field.
    Ignore,
}

impl CsvReader {
    pub fn new(decoding: &Decoding, header: Arc<Header>) -> Result<Self> {
        let scalars = decoding.scalars()?;
        let markers = &decoding.csv.null_values;
        let numeric_marker = markers.iter().any(|marker| marker.parse::<f64>().is_ok_and(f64::is_finite));
        let shortcut = |ty: &Type, decimal: Decimal| match ty {
            Type::String if !header.padded => Shortcut::Text,
            _ if numeric_marker || matches!(header.dialect.delimiter, b'-' | b'.') => Shortcut::None,
            Type::Int32 | Type::Int64 => Shortcut::Integer,
            Type::Timestamp if scalars.takes_integer_timestamps() => Shortcut::Integer,
            Type::Float64 if matches!(decimal, Decimal::Point | Decimal::Unknown) => Shortcut::Float,
            _ => Shortcut::None,
        };
        let fields = &decoding.schema.fields;
        let plan =
            header.fields.iter().zip(&header.decimals).map(|(field, &decimal)| {
                field.map_or((0, Shortcut::Ignore), |at| (at, shortcut(&fields[at].ty, decimal)))
            });
        let values =
            header.decimals.iter().map(|&decimal| Values::new(Scalars { decimal, ..scalars.clone() }, false)).collect();
        let (plan, missing) =
            (plan.collect(), (0..fields.len()).filter(|&at| !header.fields.contains(&Some(at))).collect());
        Ok(Self { header, options: decoding.csv.clone(), inferred: decoding.inferred, values, plan, missing })
    }

    pub fn read(&self, text: &str, rows: &mut Rows) {
        let (bytes, mut at, mut cells) = (text.as_bytes(), 0, Vec::new());
        while at < bytes.len() {
            let mut lines = 1;
            if let Some(end) = self.usual_row(text, at, &mut rows.fields.columns, &mut lines) {
                rows.accept();
                (at, rows.line) = (end, rows.line + lines);
                continue;
            }
            rows.undo();
            let Some(row) = self.header.dialect.split(bytes, at, true, &mut cells) else { break };
            let raw = lines::trim_break(&bytes[at..row.end]);
            if row.broken {
                rows.reject(stray_quote(), raw);
            } else if !cells.iter().all(|cell| cell.is_blank(bytes)) {
                match self.any_row(text, &cells, &mut rows.fields.columns) {
                    Ok(()) => rows.accept(),
                    Err(fault) => rows.reject(fault, raw),
                }
            }
            (at, rows.line) = (row.end, rows.line + row.lines);
        }
    }

    /// Adds the values of the message at `place`, which is one row even if it is blank.
    #[inline(always)]
    pub fn read_message(&self, text: &str, place: Range<usize>, rows: &mut Rows) -> Result<(), Fault> {
        if self.usual_row(text, place.start, &mut rows.fields.columns, &mut 0) == Some(place.end + 1) {
            return Ok(());
        }
        rows.undo();
        let (message, mut cells) = (&text[place], Vec::new());
        match self.header.dialect.split(message.as_bytes(), 0, true, &mut cells).filter(|row| !row.broken) {
            Some(row) if message[row.end..].trim_ascii().is_empty() => {
                self.any_row(message, &cells, &mut rows.fields.columns)
            }
            Some(_) => Err(Fault::new("the message has several rows", "send one row a message, with no header")),
            None => Err(stray_quote()),
        }
    }

    /// Splits and reads a good row with a cell for each column in one pass, and gives its end. For any other row, some
    /// values may have been added.
    #[inline(always)]
    fn usual_row(&self, text: &str, mut at: usize, columns: &mut [Column], lines: &mut u64) -> Option<usize> {
        let (bytes, dialect) = (text.as_bytes(), self.header.dialect);
        let (mut filled, mut end) = (false, at);
        for (number, &(field, shortcut)) in self.plan.iter().enumerate() {
            if number > 0 {
                at = (*bytes.get(end)? == dialect.delimiter).then_some(end + 1)?;
            }
            let window: &[u8; 40] = block_at(bytes, at)?;
            let ends = |length| window.get(length).is_some_and(|byte| [dialect.delimiter, b'\n', b'\r'].contains(byte));
            let column = &mut columns[field];
            let (word, length) = match shortcut {
                Shortcut::Integer
                    if let Some((value, length)) = digits::integer(window)
                        && ends(length)
                        && (!matches!(column.ty, Type::Int32) || i32::try_from(value).is_ok()) =>
                {
                    (value, length)
                }
                Shortcut::Float
                    if let Some((value, length)) = digits::float(window)
                        && ends(length) =>
                {
                    (value.to_bits() as i64, length)
                }
                _ => {
                    let cell;
                    (cell, end) = dialect.cell(bytes, at, lines).ok()?;
                    filled = filled || !cell.is_blank(bytes);
                    match shortcut {
                        Shortcut::Text if self.is_plain_text(bytes, &cell) => {
                            column.push_part::<32>(text, cell.start, cell.end - cell.start);
                        }
                        Shortcut::Ignore if !self.inferred || cell.is_blank(bytes) => {}
                        Shortcut::Ignore => return None,
                        _ => self.cell(text, &cell, &self.values[number], column).ok()?,
                    }
                    continue;
                }
            };
            column.push_word(word);
            (filled, end) = (true, at + length);
        }
        self.missing.iter().for_each(|&field| columns[field].push_null());
        (filled && matches!(bytes.get(end)?, b'\n' | b'\r')).then(|| lines::past_break(bytes, end))
    }

    /// Whether a cell is the string that it looks like.
    #[inline(always)]
    fn is_plain_text(&self, bytes: &[u8], cell: &Cell) -> bool {
        match &bytes[cell.start..cell.end] {
            text if cell.quoted => !cell.has_quotes && !text.starts_with(b"'"),
            text => !text.is_empty() && !self.options.is_null_marker(text),
        }
    }

    fn any_row(&self, text: &str, cells: &[Cell], columns: &mut [Column]) -> Result<(), Fault> {
        let (bytes, inferred) = (text.as_bytes(), self.inferred);
        // Without a header, a declared schema names only the first columns.
        if !self.header.fits(cells, bytes, !self.options.header && !inferred) {
            if cells.len() != self.header.cells {
                return Err(self.miscount(cells.len()));
            }
            // The value is in a column without a name, at the header's end.
            if inferred {
                let last = cells.iter().rposition(|cell| !cell.is_blank(bytes)).unwrap_or(0);
                return Err(Fault::new_field(&format!("column_{}", last + 1)));
            }
        }
        for (((cell, field), name), values) in
            cells.iter().zip(&self.header.fields).zip(&self.header.names).zip(&self.values)
        {
            match *field {
                Some(field) => self.cell(text, cell, values, &mut columns[field])?,
                None if inferred && !cell.is_blank(bytes) => return Err(Fault::new_field(name)),
                None => {}
            }
        }
        self.missing.iter().for_each(|&field| columns[field].push_null());
        Ok(())
    }

    /// Reads any cell of `chunk`.
    #[inline(never)]
    fn cell(&self, chunk: &str, cell: &Cell, values: &Values, column: &mut Column) -> Result<(), Fault> {
        let (text, quoted) = (self.header.dialect.unescape(&chunk[cell.start..cell.end], cell), cell.quoted);
        let text = if self.header.padded && !quoted { text.trim_ascii() } else { &text };
        let is_null = match column.ty {
            Type::String | Type::Bytes if quoted => false,
            Type::String => text.is_empty() || self.options.is_null_marker(text.as_bytes()),
            _ => text.trim().is_empty() || self.options.is_null_marker(text.as_bytes()),
        };
        let scalars = &values.strings;
        match column.ty {
            _ if is_null => column.push_null(),
            Type::Json | Type::List(_) | Type::Struct(_) => match values.leading(text, Some(column)) {
                Ok(length) if text[length..].trim_ascii().is_empty() => {}
                Err(fault) if crate::json::value::is_valid(text) => return Err(fault),
                _ => return Err(column.fault(Misfit::Wrong, text, scalars)),
            },
            _ => column.push_parsed(text, scalars).map_err(|fault| match super::infer::looks_null(text) {
                true => Fault { help: super::infer::null_help(text), ..fault },
                false => fault,
            })?,
        }
        Ok(())
    }

    #[cold]
    fn miscount(&self, cells: usize) -> Fault {
        let (delimiter, columns) = (char::from(self.header.dialect.delimiter), self.plan.len());
        let plural = if cells == 1 { "" } else { "s" };
        let message = format!("the row has {cells} cell{plural} instead of {columns}");
        match self.header.names.get(cells) {
            Some(name) => {
                Fault::new(format!("{message}, and ends before `{name}`"), "add the cells, or set `delimiter`")
            }
            None => Fault::new(message, format!("put quotes around a value that has {delimiter:?} in it")),
        }
    }
}

fn stray_quote() -> Fault {
    Fault::new(
        "a quoted cell is not closed, or has text after its closing quote",
        "write a quote inside a cell twice, or set `quotes: false` if quotes are plain text here",
    )
}
