//! A table as it was at a barrier.

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use serde::{Deserialize, Serialize};
use weir_record::{Batch, Report, Result};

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

impl Frozen {
    /// How many rows it holds.
    pub fn rows(&self) -> usize {
        self.parts.iter().map(|(_, part)| part.rows()).sum()
    }
}

pub(crate) fn other_type() -> Report {
    Report::failed("the state has another type than the step keeps")
}

pub(crate) fn integers(part: &Batch, column: usize) -> Result<&[i64]> {
    let column = part.columns().get(column).and_then(|column| column.as_primitive_opt::<Int64Type>());
    column.map(|column| &column.values()[..]).ok_or_else(other_type)
}

pub(crate) fn bytes(part: &Batch, column: usize) -> Result<&arrow_array::BinaryArray> {
    part.columns().get(column).and_then(|column| column.as_binary_opt()).ok_or_else(other_type)
}

pub(crate) fn integer_column(values: impl Iterator<Item = i64>) -> arrow_array::ArrayRef {
    std::sync::Arc::new(arrow_array::Int64Array::from_iter_values(values))
}

pub(crate) fn bytes_column<B: AsRef<[u8]>>(values: impl Iterator<Item = B>) -> arrow_array::ArrayRef {
    std::sync::Arc::new(arrow_array::BinaryArray::from_iter_values(Vec::from_iter(values)))
}
