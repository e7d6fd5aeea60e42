//! A table as it was at a barrier.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{ArrayRef, BinaryArray, Int64Array};
use arrow_buffer::OffsetBuffer;
use serde::{Deserialize, Serialize};
use weir_record::{Batch, Packed, Report, Result, Type, column};

/// All that some keys held. Restoring it replaces whatever a table has for those keys.
///
/// [`Section::Removed`] comes first, and a key's row in [`Section::Keys`] comes before its entries and timers.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Frozen {
    /// The watermark of the table's operator.
    pub watermark: i64,
    /// Whether it has all of the table, so that no earlier copy is needed.
    pub is_whole: bool,
    /// In the order to restore them.
    pub parts: Vec<Part>,
    /// How large the whole table is, which tells how much of the earlier copies is out of date.
    pub table: Extent,
}

/// The size of a table, with the keys on disk counted as if they were in memory.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Extent {
    /// How many keys it has.
    pub keys: u64,
    /// About how many bytes they take.
    pub bytes: u64,
}

/// Rows of one section. But for [`Section::Broadcast`], the first column has keys' canonical bytes.
pub type Part = (Section, Batch);

/// What the rows of a part are. Each table says which columns they have.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Section {
    /// Keys that hold nothing any more.
    Removed,
    /// A row for each key.
    Keys,
    /// Any number of rows for each key.
    Entries,
    /// Any number of timers for each key.
    Timers,
    /// Entries that every subtask has, whatever its keys. A copy has all of them or none.
    Broadcast,
}

/// How many rows go into one part.
pub(crate) const PART_ROWS: usize = 4096;

/// About how many bytes of records are copied out at once.
pub(crate) const PART_BYTES: usize = 4 << 20;

/// A part whose keys are still, or already, the numbers that they have in a table.
pub(crate) struct Rows {
    pub section: Section,
    pub keys: Vec<u32>,
    pub columns: Vec<ArrayRef>,
}

impl Rows {
    /// How many of them are entries.
    pub fn entries(&self) -> usize {
        if self.section == Section::Entries { self.keys.len() } else { 0 }
    }
}

impl Frozen {
    /// How many rows it holds.
    pub fn rows(&self) -> usize {
        self.parts.iter().map(|(_, part)| part.rows()).sum()
    }
}

pub(crate) fn other_type() -> Report {
    Report::failed("the state has another type than the step keeps")
}

pub(crate) fn integers(columns: &[ArrayRef], at: usize) -> Result<&[i64]> {
    let column = columns.get(at).and_then(|column| column.as_primitive_opt::<Int64Type>());
    column.map(|column| &column.values()[..]).ok_or_else(other_type)
}

pub(crate) fn bytes(columns: &[ArrayRef], at: usize) -> Result<&BinaryArray> {
    columns.get(at).and_then(|column| column.as_binary_opt()).ok_or_else(other_type)
}

pub(crate) fn integer_column(values: impl IntoIterator<Item = i64>) -> ArrayRef {
    Arc::new(Int64Array::from(Vec::from_iter(values)))
}

pub(crate) fn offset_column(offsets: Vec<i32>, bytes: Vec<u8>) -> ArrayRef {
    Arc::new(BinaryArray::new(OffsetBuffer::new(offsets.into()), bytes.into(), None))
}

/// Each value is given as bytes that start with it, and its length.
#[allow(unsafe_code)]
pub(crate) fn bytes_column<'a>(values: impl ExactSizeIterator<Item = (&'a [u8], usize)>) -> Result<ArrayRef> {
    let expected = values.len() * Packed::CAPACITY;
    // SAFETY: the column is not of text.
    unsafe { column::collect_bytes(values, expected, &Type::Bytes.arrow(), None) }
}
