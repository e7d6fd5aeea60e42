//! Reads the needed columns of some row groups, a batch at a time.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, StringArray, new_null_array};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder};
use weir_record::{Batch, Blame, Report, Result, Schema, column, threads};

use super::blocks::Blocks;
use super::convert::Conversion;
use super::{Footer, ParquetDecoding, Ranges, damaged, dictionaries};
use crate::framer::{MAX_VALUES, width};
use crate::scalar::Scalars;
use crate::{CHUNK, Decoded, MAX_ROWS, RowLines, Unreadable, record_to_json, unreadable_input};

/// Only the needed columns are decoded, so more rows stay in the cache than with text.
const MOST_ROWS: usize = 2 * MAX_ROWS;

/// Gives the records of some row groups of one file. A record's line is its row.
pub struct ParquetReader {
    file: Arc<dyn Ranges>,
    footer: Arc<Footer>,
    schema: Schema,
    scalars: Scalars,
    /// For each field, whether it is needed, and its column if the file has one.
    sources: Vec<(bool, Option<usize>)>,
    /// The file's own columns that are read, in its order.
    roots: Vec<usize>,
    /// Those yet to start, and how many of their rows are to be skipped.
    groups: Range<usize>,
    skip: u64,
    /// With how many rows it has yet to give.
    current: Option<(ParquetRecordBatchReader, Blocks, u64)>,
    /// What has been read, and is too much for one batch.
    rest: Option<RecordBatch>,
}

impl ParquetReader {
    /// It starts after `skip` rows of the `groups`.
    ///
    /// # Errors
    /// If the file does not fit the schema.
    pub fn new(
        decoding: &ParquetDecoding,
        (file, footer): (Arc<dyn Ranges>, Arc<Footer>),
        (groups, skip): (Range<usize>, u64),
        needed: &[bool],
    ) -> Result<Self> {
        decoding.check(&footer.name, &footer.columns)?;
        let (schema, scalars) = (decoding.schema().clone(), decoding.0.scalars()?);
        let source =
            |(name, &needed)| (needed, footer.columns.find(name, schema.names()).filter(|_| needed).map(|it| it.0));
        let sources = Vec::from_iter(schema.names().zip(needed).map(source));
        let own = footer.columns.0.len() - footer.labels.len();
        let mut roots = Vec::from_iter(sources.iter().filter_map(|(_, at)| *at).filter(|&at| at < own));
        roots.sort_unstable();
        roots.dedup();
        Ok(Self { file, footer, schema, scalars, sources, roots, groups, skip, current: None, rest: None })
    }

    /// `None` at the end.
    ///
    /// # Errors
    /// If the file is damaged, or cannot be read.
    pub fn read(&mut self) -> Result<Option<Decoded>> {
        // The library trusts some of what a page says.
        let read = threads::guarded(|| self.next_batch()).map_err(|fault| match fault.blame() {
            Blame::Internal => damaged(&self.footer.name, "a page is not valid"),
            _ => fault,
        });
        let Some((batch, rest)) = read?.map(dictionaries::split) else { return Ok(None) };
        self.rest = rest;
        self.convert(&batch).map(Some)
    }

    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        loop {
            if self.rest.is_some() {
                return Ok(self.rest.take());
            } else if let Some((reader, blocks, left @ 1..)) = &mut self.current {
                let name = &self.footer.name;
                let failed = |error| {
                    blocks.take_failure().map_or_else(|| damaged(name, error), |it| unreadable_input(name, &it))
                };
                let batch = reader.next().transpose().map_err(failed)?;
                let batch = batch.filter(|batch| (1..=*left).contains(&(batch.num_rows() as u64)));
                let batch =
                    batch.ok_or_else(|| damaged(name, "a row group has another number of rows than it says"))?;
                *left -= batch.num_rows() as u64;
                return Ok(Some(batch));
            }
            let Some(group) = self.groups.next() else { return Ok(None) };
            let rows = self.footer.groups[group].rows;
            let skipped = self.skip.min(rows);
            self.skip -= skipped;
            self.current = (skipped < rows).then(|| self.open(group, skipped)).transpose()?;
        }
    }

    fn open(&self, group: usize, skipped: u64) -> Result<(ParquetRecordBatchReader, Blocks, u64)> {
        let (metadata, rows) = (&self.footer.metadata, self.footer.groups[group].rows);
        let mask = ProjectionMask::roots(metadata.parquet_schema(), self.roots.iter().copied());
        let chunks = metadata.metadata().row_group(group).columns().iter().enumerate();
        let chunks = Vec::from_iter(chunks.filter(|(leaf, _)| mask.leaf_included(*leaf)).map(|(_, chunk)| chunk));
        let blocks =
            Blocks::new(&self.file, &Vec::from_iter(chunks.iter().map(|it| it.byte_range().0 + it.byte_range().1)));
        let sizes =
            chunks.iter().map(|it| it.unencoded_byte_array_data_bytes().unwrap_or(0).max(it.uncompressed_size()));
        let row_bytes = sizes.fold(0_i64, i64::saturating_add).max(0) as u64 / rows;
        // Nulls and repeated values take next to no bytes in the file.
        let needed = self.schema.fields.iter().zip(&self.sources).filter(|(_, (needed, _))| *needed);
        let most_rows = (MAX_VALUES / width(needed.map(|(field, _)| field)).max(1)).clamp(1, MOST_ROWS);
        let metadata =
            dictionaries::keeping_keys(metadata, group, &self.roots).map_err(|it| damaged(&self.footer.name, it))?;
        let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(blocks.clone(), metadata)
            .with_row_groups(vec![group])
            .with_projection(mask)
            .with_batch_size((4 * CHUNK as u64 / row_bytes.max(1)).clamp(1, most_rows as u64) as usize);
        let reader = if skipped > 0 { builder.with_offset(skipped as usize) } else { builder }.build();
        Ok((reader.map_err(|error| damaged(&self.footer.name, error))?, blocks, rows - skipped))
    }

    fn convert(&self, read: &RecordBatch) -> Result<Decoded> {
        let (rows, Footer { columns, labels, .. }, mut faults) = (read.num_rows(), &*self.footer, Vec::new());
        let stored_column = |at: usize| match self.roots.binary_search(&at) {
            Ok(root) => dictionaries::expanded(read.column(root)),
            Err(_) => {
                let value = labels[at + labels.len() - columns.0.len()].value.as_deref();
                Ok(Arc::new(StringArray::from_iter(std::iter::repeat_n(value, rows))) as ArrayRef)
            }
        };
        let converted = self.schema.fields.iter().zip(&self.sources).map(|(field, &(needed, at))| {
            let Some(at) = at else {
                return Ok(if needed { new_null_array(&field.ty.arrow(), rows) } else { column::skipped(rows) });
            };
            let mut conversion = Conversion { scalars: &self.scalars, field: &field.name, faults: Vec::new() };
            conversion
                .column(&stored_column(at)?, &columns.0[at].1, &field.ty)
                .inspect(|_| faults.append(&mut conversion.faults))
        });
        let batch = Batch::new(rows, converted.collect::<Result<_, Report>>()?);
        if faults.is_empty() {
            return Ok(Decoded { batch, row_lines: RowLines::default(), unreadable: Vec::new(), lines: rows as u64 });
        }
        faults.sort_by_key(|(row, _)| *row);
        faults.dedup_by_key(|(row, _)| *row);
        let is_good = |row: &u32| faults.binary_search_by_key(&(*row as usize), |(row, _)| *row).is_err();
        let good = Vec::from_iter((0..rows as u32).filter(is_good));
        let unreadable = faults.into_iter().enumerate().map(|(earlier, (row, fault))| Unreadable {
            after: row - earlier,
            line: row as u64,
            fault,
            raw: record_to_json(&self.schema, &batch, row).into_bytes(),
        });
        let (unreadable, row_lines) = (unreadable.collect(), RowLines::of(&good));
        Ok(Decoded { batch: batch.take(&good.into())?, row_lines, unreadable, lines: rows as u64 })
    }
}
