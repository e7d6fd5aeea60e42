//! What a batch's messages hold: their values, their keys, or one of their headers.

use jiter::Jiter;
use weir_record::{Batch, Schema};

use crate::json::write::Object;
use crate::view::{Cells, View};

/// Some bytes for each row of a batch, in one buffer that is used again for the next.
#[derive(Debug, Default)]
pub struct Payloads {
    bytes: Vec<u8>,
    /// The end of each row in `bytes`.
    ends: Vec<usize>,
    /// The rows that have no bytes, ascending, each with why it cannot be encoded unless it is null.
    gaps: Vec<(usize, Option<String>)>,
}

/// Why a row has no bytes.
pub(crate) enum Gap {
    Null,
    Refused(String),
}

impl Payloads {
    /// A row's bytes, or `None` for a null.
    ///
    /// # Errors
    /// With why the record cannot be encoded.
    #[inline(always)]
    pub fn get(&self, row: usize) -> Result<Option<&[u8]>, &str> {
        match self.gaps.binary_search_by_key(&row, |(row, _)| *row) {
            Ok(gap) => self.gaps[gap].1.as_deref().map_or(Ok(None), Err),
            Err(_) => Ok(Some(&self.bytes[row.checked_sub(1).map_or(0, |row| self.ends[row])..self.ends[row]])),
        }
    }

    /// Replaces the contents with keys or header values. One field of text or bytes is as it is, one of another type is
    /// its JSON without quotes around it, and several are a JSON object.
    pub fn of_fields(&mut self, schema: &Schema, batch: &Batch) {
        let views = View::all(schema, batch.columns());
        let [view] = &views[..] else { return self.of_objects(schema, batch) };
        self.of_view(view, batch.rows(), |row, out| match &view.cells {
            Cells::Bytes(values) => out.extend_from_slice(values.value(row)),
            Cells::Json(values) if let Ok(text) = Jiter::new(values.value(row).as_bytes()).next_str() => {
                out.extend_from_slice(text.as_bytes());
            }
            _ => view.write_bare(row, out),
        });
    }

    pub(crate) fn of_objects(&mut self, schema: &Schema, batch: &Batch) {
        let object = Object::new(schema, batch.columns());
        self.fill(batch.rows(), |row, out| {
            object.write(row, out);
            Ok(())
        });
    }

    /// `write` is called for each row of `view` that is not null.
    #[inline(always)]
    pub(crate) fn of_view(&mut self, view: &View<'_>, rows: usize, write: impl Fn(usize, &mut Vec<u8>)) {
        self.fill(rows, |row, out| (!view.is_null(row)).then(|| write(row, out)).ok_or(Gap::Null));
    }

    #[inline(always)]
    pub(crate) fn fill(&mut self, rows: usize, mut write: impl FnMut(usize, &mut Vec<u8>) -> Result<(), Gap>) {
        self.bytes.clear();
        self.ends.clear();
        self.gaps.clear();
        for row in 0..rows {
            let start = self.bytes.len();
            if let Err(gap) = write(row, &mut self.bytes) {
                self.bytes.truncate(start);
                self.gaps.push((row, if let Gap::Refused(why) = gap { Some(why) } else { None }));
            }
            self.ends.push(self.bytes.len());
        }
    }
}
