//! Writes records as CSV. Null is an empty cell, and empty text is `""`.

use weir_record::Schema;

use super::{CsvOptions, formula};
use crate::scan::{Stops, append, has_stop};
use crate::view::{Cells, View};

pub(crate) struct CsvWriter {
    delimiter: u8,
    guard: bool,
}

impl CsvWriter {
    pub fn new(options: &CsvOptions) -> Self {
        Self { delimiter: options.delimiter.unwrap_or(b','), guard: options.escape_formulas }
    }

    /// The header line, or nothing if the options turn it off.
    pub fn header(options: &CsvOptions, schema: &Schema) -> Vec<u8> {
        let (writer, mut out) = (Self::new(options), Vec::new());
        for (at, name) in schema.names().enumerate().filter(|_| options.header) {
            writer.text(name.as_bytes(), name.len(), &mut out);
            out.push(if at + 1 == schema.fields.len() { b'\n' } else { writer.delimiter });
        }
        out
    }

    #[inline(always)]
    pub fn row(&self, views: &[View<'_>], row: usize, out: &mut Vec<u8>) {
        let start = out.len();
        self.cells(views, row, out);
        if out.len() - start == views.len() {
            // Readers pass over an empty row. Quotes keep it, and still mean null in a cell that is not text.
            let cell = views.iter().position(|view| !matches!(view.cells, Cells::String(_) | Cells::Bytes(_)));
            let at = start + cell.unwrap_or(0);
            out.splice(at..at, *b"\"\"");
        }
        out.truncate(out.len() - views.len().min(1));
    }

    /// Writes a row that is a whole message, and so may be empty.
    #[inline(always)]
    pub fn message(&self, views: &[View<'_>], row: usize, out: &mut Vec<u8>) {
        self.cells(views, row, out);
        out.truncate(out.len() - views.len().min(1));
    }

    /// Writes each cell with a delimiter after it.
    #[inline(always)]
    fn cells(&self, views: &[View<'_>], row: usize, out: &mut Vec<u8>) {
        for view in views {
            match &view.cells {
                _ if view.is_null(row) => {}
                Cells::String(texts) => {
                    let (bytes, length) = texts.onwards(row);
                    self.text(bytes, length, out);
                }
                Cells::Bool(_) | Cells::Int32(_) | Cells::Int64(_) | Cells::Float64(_) | Cells::Timestamp(_)
                    if !matches!(self.delimiter, b'+' | b'-' | b'.' | b':') =>
                {
                    view.write_bare(row, out);
                }
                _ => {
                    let mut text = Vec::new();
                    view.write_bare(row, &mut text);
                    self.text(&text, text.len(), out);
                }
            }
            out.push(self.delimiter);
        }
    }

    /// Writes the first `length` of `bytes` as a cell.
    #[inline(always)]
    fn text(&self, bytes: &[u8], length: usize, out: &mut Vec<u8>) {
        let text = &bytes[..length];
        let guarded = self.guard && formula::needs_guard(text);
        // Every usual delimiter is quoted, since a spreadsheet splits at that of its own locale.
        let stops = Stops { among: [self.delimiter, b'"', b',', b';', b'|'], below: b' ' };
        if guarded || matches!(text, [] | [b' ', ..] | [.., b' ']) || has_stop(bytes, length, stops) {
            quote(text, guarded, out);
        } else {
            append::<32>(out, bytes, length);
        }
    }
}

fn quote(text: &[u8], guarded: bool, out: &mut Vec<u8>) {
    out.extend_from_slice(if guarded { b"\"'" } else { b"\"" });
    for piece in text.split_inclusive(|&byte| byte == b'"') {
        out.extend_from_slice(piece);
        if piece.ends_with(b"\"") {
            out.push(b'"');
        }
    }
    out.push(b'"');
}
