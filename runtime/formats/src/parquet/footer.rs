//! What a file's footer says: its columns and its row groups.

use std::sync::Arc;

use arrow_schema::Schema;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use parquet::errors::ParquetError;
use parquet::file::metadata::{ParquetMetaDataOptions, ParquetMetaDataReader, ParquetStatisticsPolicy};
use parquet::schema::types::Type;
use weir_record::{MAX_NESTING, Report, Result};

use super::stored::{Columns, Stored};
use super::{Ranges, damaged};
use crate::unreadable_input;

const MAX_FOOTER: u64 = 128 << 20;

/// One read from the end gets all of most footers.
const TAIL: u64 = 64 << 10;

/// A folder such as `year=2026`, which stands for a column that has this value throughout.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Label {
    /// The column.
    pub name: String,
    /// `None` is null.
    pub value: Option<String>,
}

/// A row group.
#[derive(Clone, Copy, Debug)]
pub struct Group {
    /// How many records it has.
    pub rows: u64,
    /// How much of the file it takes up.
    pub bytes: u64,
}

/// All that is known of a file before any of its records is read.
#[derive(Debug)]
pub struct Footer {
    /// What messages call the file.
    pub name: Arc<str>,
    /// Its own, and then one for each of `labels`.
    pub columns: Columns,
    /// In order.
    pub groups: Vec<Group>,
    pub(super) labels: Vec<Label>,
    pub(super) metadata: ArrowReaderMetadata,
}

/// A list takes two of Parquet's levels.
fn is_too_deep(ty: &Type, levels: usize) -> bool {
    ty.is_group() && (levels == 0 || ty.get_fields().iter().any(|field| is_too_deep(field, levels - 1)))
}

fn nesting(stored: &Stored) -> usize {
    match stored {
        Stored::List(item) => 1 + nesting(item),
        Stored::Struct(columns) => 1 + columns.0.iter().map(|(_, inner)| nesting(inner)).max().unwrap_or(0),
        _ => 0,
    }
}

fn decode(bytes: &[u8]) -> Result<(ArrowReaderMetadata, Columns), ParquetError> {
    let too_deep = || ParquetError::General(format!("its lists and structs nest more than {MAX_NESTING} deep"));
    let options = ParquetMetaDataOptions::new().with_column_stats_policy(ParquetStatisticsPolicy::SkipAll);
    let metadata = Arc::new(ParquetMetaDataReader::decode_metadata_with_options(bytes, Some(&options))?);
    if is_too_deep(metadata.file_metadata().schema(), 2 * MAX_NESTING + 1) {
        return Err(too_deep());
    }
    // Arrow's own notes would only bring more forms of the same values, such as dictionaries.
    let plain =
        ArrowReaderMetadata::try_new(metadata.clone(), ArrowReaderOptions::new().with_skip_arrow_metadata(true))?;
    let (columns, fields) = Columns::of(plain.schema().fields(), &mut plain.parquet_schema().columns().iter());
    if columns.0.iter().any(|(_, stored)| nesting(stored) > MAX_NESTING) {
        return Err(too_deep());
    } else if fields.len() != metadata.file_metadata().schema().get_fields().len() {
        return Err(ParquetError::General("it has a struct without fields".into()));
    }
    let as_wanted = || ArrowReaderOptions::new().with_schema(Schema::new(fields.clone()).into());
    let is_plain = plain.schema().fields()[..] == fields;
    Ok((if is_plain { plain } else { ArrowReaderMetadata::try_new(metadata, as_wanted())? }, columns))
}

/// The library follows a schema's nesting by recursion, with no limit, and a level takes only a few bytes to write.
fn decode_on_own_stack(name: &str, bytes: &[u8]) -> Result<(ArrowReaderMetadata, Columns)> {
    let thread =
        std::thread::Builder::new().name("footer".into()).stack_size((1 << 20) + 200 * bytes.len().min(4 << 20));
    let decoded = std::thread::scope(|scope| thread.spawn_scoped(scope, || decode(bytes)).map(|thread| thread.join()));
    let decoded = decoded.map_err(|error| Report::temporary(format!("cannot read `{name}`: {error}")))?;
    decoded.map_err(|_| damaged(name, "its footer is not valid"))?.map_err(|error| damaged(name, error))
}

impl Footer {
    /// Reads a file's. Of the `labels`, those count that name no column of its own.
    ///
    /// # Errors
    /// If it is no Parquet file, or cannot be read.
    pub fn read(name: Arc<str>, file: &dyn Ranges, mut labels: Vec<Label>) -> Result<Self> {
        let (size, read) = (file.size(), |range| file.read(range).map_err(|error| unreadable_input(&name, &error)));
        let tail = read(size.saturating_sub(TAIL)..size)?;
        let (before, length) = match tail.split_last_chunk::<8>() {
            Some((before, &[a, b, c, d, b'P', b'A', b'R', b'1'])) => {
                (before, u64::from(u32::from_le_bytes([a, b, c, d])))
            }
            Some((_, [.., b'P', b'A', b'R', b'E'])) => {
                return Err(Report::failed(format!("`{name}` is encrypted")).help("write it without encryption"));
            }
            _ => return Err(damaged(&name, "it does not end as a Parquet file does")),
        };
        let bytes = match before.len().checked_sub(length as usize) {
            Some(start) => tail.slice(start..before.len()),
            None if length > size - 8 => return Err(damaged(&name, "its footer is longer than itself")),
            None if length > MAX_FOOTER => {
                let report = Report::failed(format!("the footer of `{name}` is larger than {} MiB", MAX_FOOTER >> 20));
                return Err(report.help("write it with fewer row groups, or as several files"));
            }
            None => read(size - 8 - length..size - 8)?,
        };
        let (metadata, mut columns) = decode_on_own_stack(&name, &bytes)?;
        let groups = metadata.metadata().row_groups().iter().map(|group| {
            let chunks = group.columns().iter().map(|chunk| {
                let start = chunk.dictionary_page_offset().unwrap_or(chunk.data_page_offset());
                u64::try_from(chunk.compressed_size()).ok().filter(|&bytes| start >= 0 && bytes <= size)
            });
            Some(Group {
                rows: u32::try_from(group.num_rows()).ok()?.into(),
                bytes: chunks.sum::<Option<u64>>()?.max(1),
            })
        });
        let groups =
            groups.collect::<Option<_>>().ok_or_else(|| damaged(&name, "a row group has an impossible size"))?;
        labels.retain(|Label { name, value }| {
            let is_integer = |text: &String| text.parse::<i64>().is_ok_and(|number| number.to_string() == *text);
            let stored = value.as_ref().map_or(Stored::Null, |text| Stored::Label { is_integer: is_integer(text) });
            let is_new = columns.find(name, std::iter::empty()).is_none();
            columns.0.extend(is_new.then(|| (name.clone(), stored)));
            is_new
        });
        Ok(Self { name, columns, groups, labels, metadata })
    }
}
