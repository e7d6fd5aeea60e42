//! What comes of one chunk of input: a batch, the records that could not be read, and the line of each.

use std::mem::take;

use weir_record::{Batch, Result, Schema};

use crate::columns::Fields;
use crate::fault::Fault;

/// A decoded chunk. Its lines count from 0 at its start.
#[derive(Debug)]
pub struct Decoded {
    /// The good records.
    pub batch: Batch,
    /// The line on which each of them starts.
    pub row_lines: RowLines,
    /// The bad records, in order.
    pub unreadable: Vec<Unreadable>,
    /// How many lines the chunk spans.
    pub lines: u64,
}

/// A record that could not be read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unreadable {
    /// How many good records came before it.
    pub after: usize,
    /// The line on which it starts.
    pub line: u64,
    /// What is wrong with it.
    pub fault: Fault,
    /// Its bytes.
    pub raw: Vec<u8>,
}

/// The line of each row. Only a row that is not on the line after the previous row's takes up space.
#[derive(Clone, Debug, Default)]
pub struct RowLines(Vec<(usize, u64)>);

impl RowLines {
    /// For rows that are on these lines.
    #[cfg(feature = "parquet")]
    pub(crate) fn of(lines: &[u32]) -> Self {
        Self(lines.iter().map(|&line| line.into()).enumerate().collect())
    }

    /// The line on which `row` starts.
    pub fn line(&self, row: usize) -> u64 {
        let known = self.0[..self.0.partition_point(|&(known, _)| known <= row)].last();
        known.map_or(row as u64, |&(known, line)| line + (row - known) as u64)
    }
}

/// A [`Decoded`] in the making. A format adds one value to each column, and then accepts or rejects the record.
#[derive(Default)]
pub(crate) struct Rows {
    pub fields: Fields,
    /// The line of the record being read. The format moves it on.
    pub line: u64,
    count: usize,
    expected_line: u64,
    row_lines: RowLines,
    unreadable: Vec<Unreadable>,
}

impl Rows {
    /// Rows that keep no values of the fields that are not `needed`. Those past its end are needed.
    pub fn new(schema: &Schema, needed: &[bool]) -> Self {
        let fields = Fields::new(schema, "", |at| needed.get(at).is_none_or(|needed| *needed));
        Self { fields, ..Self::default() }
    }

    #[inline(always)]
    pub fn accept(&mut self) {
        if self.line != self.expected_line {
            self.row_lines.0.push((self.count, self.line));
        }
        self.expected_line = self.line + 1;
        self.count += 1;
    }

    /// Accepts a record for each of the next `lines`, and moves past them.
    pub fn accept_lines(&mut self, lines: usize) {
        if lines > 0 {
            self.accept();
            self.count += lines - 1;
            self.line += lines as u64;
            self.expected_line = self.line;
        }
    }

    /// Takes back the values added since the last accepted record.
    pub fn undo(&mut self) {
        self.fields.truncate(self.count);
    }

    #[cold]
    pub fn reject(&mut self, fault: Fault, raw: &[u8]) {
        self.undo();
        self.unreadable.push(Unreadable { after: self.count, line: self.line, fault, raw: raw.to_vec() });
    }

    pub fn finish(&mut self) -> Result<Decoded> {
        let Self { mut fields, line, count, row_lines, unreadable, .. } = take(self);
        let batch = Batch::new(count, fields.finish(count)?);
        self.fields = fields;
        Ok(Decoded { batch, row_lines, unreadable, lines: line })
    }
}
