//! What the top of a CSV input says: its delimiter, its columns, and how it writes numbers.

use std::collections::{HashMap, HashSet};

use weir_record::{Report, Result, Schema, nearest};

use super::can_delimit;
use super::cells::{Cell, Dialect};
use super::marks::{self, Marks};
use super::preamble::{Line, Preamble, ROWS};
use crate::fault::{Fault, quoted};
use crate::layout::Head;
use crate::scalar::number::Decimal;
use crate::{Decoding, MAX_FIELDS, format, lines};

/// The most columns that an input may have, whether or not they are fields.
pub(super) const MAX_COLUMNS: usize = 4 * MAX_FIELDS;

/// One input's columns.
#[derive(Debug)]
pub(crate) struct Header {
    pub dialect: Dialect,
    /// The bytes before the first record.
    pub length: usize,
    /// Each column's name, trimmed and unique.
    pub names: Vec<String>,
    /// Each column's field, if it has one.
    pub fields: Vec<Option<usize>>,
    /// Each column's decimal mark.
    pub decimals: Vec<Decimal>,
    /// The columns whose values were taken to have decimal commas, without the `decimal` option.
    pub comma_columns: Vec<String>,
    /// The number of cells in the header's row, with any empty ones at its end.
    pub cells: usize,
    /// Whether a space follows each delimiter, and so is no part of the text.
    pub padded: bool,
    /// The header's line, if rows above it were passed over.
    pub below_titles: Option<u64>,
    /// A later line that could be the header too, though the first was taken.
    pub rival: Option<u64>,
}

impl Header {
    /// The header, or `None` if it takes more bytes to tell.
    pub fn find(decoding: &Decoding, head: Head<'_>) -> Result<Option<Self>> {
        let (start, readings) = readings(decoding, head);
        let seen = readings.iter().map(|reading| reading.lines.len()).max().unwrap_or(0);
        let named = by_name(decoding, &readings);
        let settled = named.is_some() || decoding.inferred || !decoding.csv.header || seen == ROWS;
        if !head.last && (seen == 0 || (head.live && !settled)) {
            return Ok(None);
        }
        let (reading, row) = named.unwrap_or_else(|| by_looks(decoding, &readings));
        let mut header = Self {
            dialect: reading.dialect,
            length: start,
            names: Vec::new(),
            fields: Vec::new(),
            decimals: Vec::new(),
            comma_columns: Vec::new(),
            cells: 0,
            rival: None,
            padded: false,
            below_titles: None,
        };
        match reading.lines.get(row) {
            Some(line) if decoding.csv.header => {
                let number_of = |line: &Line| lines::count(&head.bytes[..line.start]) + 1;
                let number = number_of(line);
                if row == 0 && named.is_none() {
                    header.rival = rival(reading, &readings).map(number_of);
                }
                let report = |Fault { message, help }| Report::failed(message).help(help);
                let named = header.name_columns(line, decoding, head);
                named.map_err(|fault| report(fault).at(format_args!("{}:{number}", head.name)))?;
                header.below_titles = (row > 0).then_some(number);
            }
            _ => header.number_columns(reading, decoding),
        }
        match decoding.decimal {
            Some(decimal) => header.decimals = vec![decimal; header.names.len()],
            None => header.find_decimals(decoding, head),
        }
        Ok(Some(header))
    }

    /// The columns of rows that come with nothing to go by: one for each field, in order.
    pub fn of_schema(decoding: &Decoding) -> Self {
        let (options, columns) = (&decoding.csv, decoding.schema.fields.len());
        let delimiter = options.delimiter.unwrap_or(b',');
        let unproven = || marks::decimals(&vec![Marks::default(); columns], delimiter);
        Self {
            dialect: options.dialect(delimiter),
            length: 0,
            names: decoding.schema.names().map(str::to_owned).collect(),
            fields: (0..columns).map(Some).collect(),
            decimals: decoding.decimal.map_or_else(unproven, |decimal| vec![decimal; columns]),
            comma_columns: Vec::new(),
            cells: 0,
            rival: None,
            padded: false,
            below_titles: None,
        }
    }

    /// Whether a row has a cell for each column, and beyond those only empty ones unless it `may_have_more`.
    pub fn fits(&self, cells: &[Cell], bytes: &[u8], may_have_more: bool) -> bool {
        let is_empty = |cell: &Cell| bytes[cell.start..cell.end].trim_ascii().is_empty();
        cells.get(self.names.len()..).is_some_and(|more| may_have_more || more.iter().all(is_empty))
    }

    fn number_columns(&mut self, reading: &Preamble, decoding: &Decoding) {
        self.names = match decoding.schema.fields.len() {
            0 => (1..=reading.usual_cells()).map(|number| format!("column_{number}")).collect(),
            _ => decoding.schema.names().map(str::to_owned).collect(),
        };
        self.fields = (0..self.names.len()).map(|at| (at < decoding.schema.fields.len()).then_some(at)).collect();
    }

    /// Calls `visit` with the cells of each of the first records. A live input has no fixed first records to go by.
    fn visit_rows(&self, head: Head<'_>, mut visit: impl FnMut(&[Cell])) {
        let (mut at, mut cells) = (self.length, Vec::new());
        while !head.live && at < head.bytes.len() {
            let Some(row) = self.dialect.split(head.bytes, at, head.last, &mut cells) else { break };
            if !row.broken {
                visit(&cells);
            }
            at = row.end;
        }
    }

    /// The number of columns. Empty cells at the header's end count if they have values below them, or are declared.
    fn count_columns(&self, line: &Line, decoding: &Decoding, head: Head<'_>) -> usize {
        let mut last = None;
        if line.width() < self.cells && decoding.inferred {
            // In a longer row, it is a stray delimiter that has pushed a value there.
            self.visit_rows(head, |cells| {
                if cells.len() == self.cells {
                    last = last
                        .max(cells.iter().rposition(|cell| !head.bytes[cell.start..cell.end].trim_ascii().is_empty()));
                }
            });
        } else if line.width() < self.cells {
            last = match_fields(&unique_names(&line.cells), &decoding.schema).iter().rposition(Option::is_some);
        }
        line.width().max(last.map_or(0, |at| at + 1))
    }

    fn name_columns(&mut self, line: &Line, decoding: &Decoding, head: Head<'_>) -> Result<(), Fault> {
        (self.length, self.cells) = (line.end, line.cells.len());
        let cells = &line.cells[..self.count_columns(line, decoding, head)];
        let named = &cells[..line.width()];
        if !line.is_utf8 || cells.iter().any(|cell| cell.contains('\0')) {
            let help =
                "name the input's `encoding`, such as `windows-1252` or `utf-16le`; save a workbook as CSV first";
            return Err(Fault::new("the header is not UTF-8 text", help));
        }
        if cells.len() > MAX_COLUMNS {
            return Err(Fault::new(format!("the header has more than {MAX_COLUMNS} columns"), "check `delimiter`"));
        }
        self.padded = named.len() > 1 && named[1..].iter().all(|cell| cell.starts_with(' '));
        self.names = unique_names(cells);
        self.fields = match_fields(&self.names, &decoding.schema);
        if decoding.inferred {
            return Ok(());
        }
        for (at, name) in decoding.schema.names().enumerate() {
            let Some(column) = self.fields.iter().position(|field| *field == Some(at)) else {
                let help = match nearest(name, self.names.iter().map(String::as_str)) {
                    Some(near) => format!("did you mean {}? If so, use that name in `schema`", quoted(near)),
                    None => "correct `schema` or `delimiter`, or set `header: false` if there is no header".into(),
                };
                let message = format!("the header has no column `{name}`, only {}", quoted(&self.names.join(", ")));
                return Err(Fault::new(message, help));
            };
            if cells[column + 1..].iter().any(|cell| !cell.trim().is_empty() && cell.trim() == cells[column].trim()) {
                return Err(Fault::new(format!("the header has the column `{name}` twice"), "rename one of them"));
            }
        }
        Ok(())
    }

    /// Finds the decimal marks that the first rows prove.
    fn find_decimals(&mut self, decoding: &Decoding, head: Head<'_>) {
        let is_number = |field: &Option<usize>| field.is_some_and(|at| decoding.schema.fields[at].ty.is_number());
        let commas_count = !decoding.inferred || self.dialect.delimiter != b',';
        let mut columns = vec![Marks::default(); self.names.len()];
        self.visit_rows(head, |cells| {
            for ((cell, marks), field) in cells.iter().zip(&mut columns).zip(&self.fields) {
                if decoding.inferred || is_number(field) {
                    marks.add(&head.bytes[cell.start..cell.end], commas_count);
                }
            }
        });
        self.decimals = marks::decimals(&columns, self.dialect.delimiter);
        let with_commas = self.names.iter().zip(&columns).filter(|(_, marks)| marks.comma);
        self.comma_columns = with_commas.map(|(name, _)| name.clone()).collect();
    }

    /// The [`Header::comma_columns`] that are numbers in `schema`.
    pub fn numbers_with_commas(&self, schema: &Schema) -> Vec<String> {
        let columns = self.comma_columns.iter().zip(match_fields(&self.comma_columns, schema));
        let numbers = columns.filter(|(_, field)| field.is_some_and(|at| schema.fields[at].ty.is_number()));
        numbers.map(|(name, _)| quoted(name)).collect()
    }
}

/// A later row that would be the header if the first row of the `chosen` reading were a title.
fn rival<'a>(chosen: &Preamble, readings: &'a [Preamble]) -> Option<&'a Line> {
    let is_one_column = chosen.lines.first()?.cells.len() == 1;
    let open = readings.iter().filter(|reading| {
        reading.dialect.delimiter == chosen.dialect.delimiter || (is_one_column && reading.usual_cells() > 1)
    });
    open.flat_map(|reading| reading.candidates().map(|at| &reading.lines[at])).next()
}

/// Where the rows start, and the first of them under each delimiter that the input may have, the likeliest first.
fn readings(decoding: &Decoding, head: Head<'_>) -> (usize, Vec<Preamble>) {
    let options = &decoding.csv;
    let first_line = &head.bytes[..lines::end(head.bytes, 0)];
    let announced = match first_line.strip_prefix(b"\"").unwrap_or(first_line).split_at_checked(4) {
        Some((word, &[delimiter, ref rest @ ..])) if word.eq_ignore_ascii_case(b"sep=") && can_delimit(delimiter) => {
            rest.iter().all(|byte| [delimiter, b'"', b' '].contains(byte)).then_some(delimiter)
        }
        _ => None,
    };
    let start = announced.map_or(0, |_| lines::past_break(head.bytes, first_line.len()));
    let delimiters = match options.delimiter.or(announced) {
        Some(delimiter) => vec![delimiter],
        None if format::extension(head.name).as_deref() == Some("tsv") => b"\t,;|".to_vec(),
        None => b",;\t|".to_vec(),
    };
    let possible = delimiters.iter().filter(|&&byte| byte == delimiters[0] || head.bytes.contains(&byte));
    (start, possible.map(|&delimiter| Preamble::read(head, start, options.dialect(delimiter))).collect())
}

/// The first row that names every field.
fn by_name<'a>(decoding: &Decoding, readings: &'a [Preamble]) -> Option<(&'a Preamble, usize)> {
    let wanted = decoding.schema.fields.len();
    // An inferred schema came from the rows' looks, so the same looks find the same header again.
    if decoding.inferred || !decoding.csv.header {
        return None;
    }
    let mut rows = (0..ROWS).flat_map(|row| readings.iter().map(move |reading| (reading, row)));
    rows.find(|(reading, row)| reading.lines.get(*row).is_some_and(|line| fields_named(line, decoding) == wanted))
}

/// The delimiter and row that look best.
fn by_looks<'a>(decoding: &Decoding, readings: &'a [Preamble]) -> (&'a Preamble, usize) {
    let guesses = readings
        .iter()
        .enumerate()
        .map(|(rank, reading)| (reading, if decoding.csv.header { reading.guess_header(rank == 0) } else { 0 }));
    let best = guesses.rev().max_by_key(|&(reading, row)| {
        let line = reading.lines.get(row);
        let fits_schema = match decoding.csv.header {
            true => line.is_some_and(|line| fields_named(line, decoding) > 0),
            false => line.is_some_and(|line| line.cells.len() == decoding.schema.fields.len()),
        };
        (fits_schema && !decoding.inferred, reading.merit(row))
    });
    best.unwrap_or((&readings[0], 0))
}

fn fields_named(line: &Line, decoding: &Decoding) -> usize {
    match_fields(&unique_names(&line.cells), &decoding.schema).iter().flatten().count()
}

fn unique_names(cells: &[String]) -> Vec<String> {
    let mut taken = HashSet::new();
    let name = |(at, cell): (usize, &String)| {
        let mut name = cell.trim().to_owned();
        if name.is_empty() {
            name = format!("column_{}", at + 1);
        }
        while !taken.insert(name.clone()) {
            name = format!("{name}_{}", at + 1);
        }
        name
    };
    cells.iter().enumerate().map(name).collect()
}

/// Each column's field: the one of its name, or else one whose name differs only in case, spaces, `_` and `-`.
pub(super) fn match_fields(names: &[String], schema: &Schema) -> Vec<Option<usize>> {
    let fold = |name: &str| name.to_lowercase().replace(|c: char| c.is_whitespace() || c == '_' || c == '-', "");
    let mut free: HashMap<&str, usize> = schema.names().zip(0..).collect();
    let mut fields: Vec<_> = names.iter().map(|name| free.remove(name.as_str())).collect();
    let free = schema.names().filter_map(|name| Some((fold(name), *free.get(name)?)));
    let mut free: HashMap<String, usize> = free.collect();
    for (field, name) in fields.iter_mut().zip(names).filter(|(field, _)| field.is_none()) {
        *field = free.remove(&fold(name));
    }
    fields
}
