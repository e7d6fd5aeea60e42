//! Text that is stored as keys into a dictionary. Its size tells nothing of what it expands to, so it is read as keys, and
//! expanded for as many rows as is safe.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::UInt32Type;
use arrow_array::{Array, ArrayRef, RecordBatch};
use arrow_schema::{DataType, Schema};
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use parquet::basic::Encoding;
use parquet::file::metadata::ColumnChunkMetaData;
use weir_record::{Result, column};

/// What a batch may expand to, unless one record alone is larger.
const BATCH_BYTES: usize = 16 << 20;

fn is_all_keys(chunk: &ColumnChunkMetaData) -> bool {
    let is_keys = |encoding| matches!(encoding, Encoding::PLAIN_DICTIONARY | Encoding::RLE_DICTIONARY);
    // Without these statistics, the encodings of the levels and of the dictionary itself are listed too.
    let pages = chunk.page_encoding_stats_mask().unwrap_or(chunk.encodings_mask());
    pages.encodings().any(is_keys) && pages.encodings().all(|it| is_keys(it) || it == Encoding::RLE)
}

/// A file's metadata, such that those of a row group's `roots` which are all keys are read as that.
pub(super) fn keeping_keys(
    metadata: &ArrowReaderMetadata,
    group: usize,
    roots: &[usize],
) -> parquet::errors::Result<ArrowReaderMetadata> {
    let (mut fields, mut has_keys) = (metadata.schema().fields().to_vec(), false);
    for (leaf, chunk) in metadata.metadata().row_group(group).columns().iter().enumerate() {
        let root = metadata.parquet_schema().get_column_root_idx(leaf);
        let ty = fields[root].data_type().clone();
        if matches!(ty, DataType::Utf8 | DataType::Binary) && roots.binary_search(&root).is_ok() && is_all_keys(chunk) {
            Arc::make_mut(&mut fields[root]).set_data_type(DataType::Dictionary(DataType::UInt32.into(), ty.into()));
            has_keys = true;
        }
    }
    match has_keys {
        true => ArrowReaderMetadata::try_new(
            metadata.metadata().clone(),
            ArrowReaderOptions::new().with_schema(Schema::new(fields).into()),
        ),
        false => Ok(metadata.clone()),
    }
}

/// The first rows of a batch that may be expanded at once, and the rest if there are any.
pub(super) fn split(batch: RecordBatch) -> (RecordBatch, Option<RecordBatch>) {
    let dictionaries = batch.columns().iter().filter_map(|own| own.as_any_dictionary_opt());
    let rows = (BATCH_BYTES / dictionaries.map(|own| column::widest(own.values())).sum::<usize>().max(1)).max(1);
    match batch.num_rows().checked_sub(rows) {
        Some(rest @ 1..) => (batch.slice(0, rows), Some(batch.slice(rows, rest))),
        _ => (batch, None),
    }
}

/// The values that a column stands for.
pub(super) fn expanded(own: &ArrayRef) -> Result<ArrayRef> {
    match own.as_dictionary_opt::<UInt32Type>() {
        Some(own) if own.null_count() == 0 => column::take(own.values(), own.keys().values()),
        Some(own) => Ok(arrow_select::take::take(own.values(), own.keys(), None)?),
        None => Ok(own.clone()),
    }
}
