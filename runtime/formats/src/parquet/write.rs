//! Writes records as one Parquet file, whose bytes can be taken as its row groups end.

use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::basic::{Compression, LogicalType, Repetition, TimeUnit, Type as Physical};
use parquet::errors::ParquetError;
use parquet::file::properties::WriterProperties;
use parquet::schema::types::{SchemaDescriptor, Type as Column, TypePtr};
use serde::{Deserialize, Serialize};
use weir_options::Table;
use weir_record::{Batch, Report, Result, Schema, Type};

use crate::Encoder;
use crate::format::refuse_keys;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
enum Codec {
    Snappy,
    Zstd,
    Gzip,
    None,
}

/// How a sink writes Parquet.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ParquetEncoding {
    schema: Schema,
    codec: Codec,
}

/// One file in the making.
pub struct ParquetWriter {
    writer: ArrowWriter<Vec<u8>>,
    schema: SchemaRef,
}

fn group(
    name: &str,
    repetition: Repetition,
    logical: Option<LogicalType>,
    fields: Vec<TypePtr>,
) -> Result<TypePtr, ParquetError> {
    if fields.is_empty() {
        return Err(ParquetError::General(format!("`{name}` has no fields")));
    }
    let builder = Column::group_type_builder(name).with_repetition(repetition).with_logical_type(logical);
    builder.with_fields(fields).build().map(Arc::new)
}

fn columns(schema: &Schema) -> Result<Vec<TypePtr>, ParquetError> {
    schema.fields.iter().map(|field| column(&field.name, &field.ty)).collect()
}

/// The library could work this out from Arrow's types, but those do not tell timestamps and JSON.
fn column(name: &str, ty: &Type) -> Result<TypePtr, ParquetError> {
    let (physical, logical) = match ty {
        Type::Bool => (Physical::BOOLEAN, None),
        Type::Int32 => (Physical::INT32, None),
        Type::Int64 => (Physical::INT64, None),
        Type::Float64 => (Physical::DOUBLE, None),
        Type::String => (Physical::BYTE_ARRAY, Some(LogicalType::String)),
        Type::Bytes => (Physical::BYTE_ARRAY, None),
        Type::Timestamp => (Physical::INT64, Some(LogicalType::timestamp(true, TimeUnit::MILLIS))),
        Type::Json => (Physical::BYTE_ARRAY, Some(LogicalType::Json)),
        Type::List(item) => {
            let items = group("list", Repetition::REPEATED, None, vec![column("element", item)?])?;
            return group(name, Repetition::OPTIONAL, Some(LogicalType::List), vec![items]);
        }
        Type::Struct(schema) => return group(name, Repetition::OPTIONAL, None, columns(schema)?),
    };
    let builder = Column::primitive_type_builder(name, physical).with_repetition(Repetition::OPTIONAL);
    builder.with_logical_type(logical).build().map(Arc::new)
}

impl ParquetEncoding {
    /// Reads a sink's `compression`.
    ///
    /// # Errors
    /// At a bad value, or if Parquet cannot hold records of this schema.
    pub fn parse(table: &Table<'_>, schema: &Schema) -> Result<Self> {
        refuse_keys(table.node(), &Encoder::KEYS[1..], "parquet")?;
        columns(schema).map_err(|error| {
            table
                .node()
                .error("Parquet cannot hold a struct without fields")
                .detail(error.to_string())
                .help("`select` the others")
        })?;
        let codecs = [("snappy", Codec::Snappy), ("zstd", Codec::Zstd), ("gzip", Codec::Gzip), ("none", Codec::None)];
        let codec = table.optional("compression", |node| node.choice("compression", &codecs))?;
        Ok(Self { schema: schema.clone(), codec: codec.unwrap_or(Codec::Snappy) })
    }

    /// Starts a file whose row groups end at about `group_bytes`, or at a million rows.
    ///
    /// # Errors
    /// Only at a fault of Weir's.
    pub fn writer(&self, group_bytes: usize) -> Result<ParquetWriter> {
        let compression = match self.codec {
            Codec::Snappy => Compression::SNAPPY,
            Codec::Zstd => Compression::ZSTD(Default::default()),
            Codec::Gzip => Compression::GZIP(Default::default()),
            Codec::None => Compression::UNCOMPRESSED,
        };
        let properties =
            WriterProperties::builder().set_compression(compression).set_max_row_group_bytes(Some(group_bytes));
        let schema = Arc::new(arrow_schema::Schema::new(self.schema.arrow()));
        let start = || {
            let root = Column::group_type_builder("schema").with_fields(columns(&self.schema)?).build()?;
            let options = ArrowWriterOptions::new().with_properties(properties.build()).with_skip_arrow_metadata(true);
            let options = options.with_parquet_schema(SchemaDescriptor::new(root.into()));
            ArrowWriter::try_new_with_options(Vec::new(), schema.clone(), options)
        };
        Ok(ParquetWriter { writer: start().map_err(Report::internal)?, schema })
    }
}

impl ParquetWriter {
    /// Adds records, and appends to `out` what is complete.
    ///
    /// # Errors
    /// Only at a fault of Weir's.
    pub fn write(&mut self, batch: &Batch, out: &mut Vec<u8>) -> Result<()> {
        let columns = batch.columns().iter().take(self.schema.fields().len()).cloned().collect();
        self.writer.write(&RecordBatch::try_new(self.schema.clone(), columns)?).map_err(Report::internal)?;
        out.extend(std::mem::take(self.writer.inner_mut()));
        Ok(())
    }

    /// Whether the file has about this size, or more.
    ///
    /// # Errors
    /// Only at a fault of Weir's.
    pub fn has_reached(&mut self, size: u64) -> Result<bool> {
        if ((self.writer.bytes_written() + self.writer.in_progress_size()) as u64) < size {
            return Ok(false);
        }
        // Only ending the row group tells how well it compresses.
        self.writer.flush().map_err(Report::internal)?;
        Ok(self.writer.bytes_written() as u64 >= size - size / 4)
    }

    /// Appends the rest to `out`.
    ///
    /// # Errors
    /// Only at a fault of Weir's.
    pub fn finish(self, out: &mut Vec<u8>) -> Result<()> {
        self.writer.into_inner().map(|rest| out.extend(rest)).map_err(Report::internal)
    }
}
