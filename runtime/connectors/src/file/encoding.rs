//! How a file sink's records become the bytes of a part, in rows or in columns.

use std::path::Path;

use serde::{Deserialize, Serialize};
#[cfg(feature = "parquet")]
use weir_formats::parquet::{ParquetEncoding, ParquetWriter};
use weir_formats::{Encoder, FileFormat, Format};
use weir_options::Table;
use weir_record::{Batch, Result, Schema};

use super::folders::Folders;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum Encoding {
    Rows(Encoder),
    /// With the columns that it has. Readers take the others from its folders, and refuse to find them in both.
    #[cfg(feature = "parquet")]
    Parquet(ParquetEncoding, Vec<usize>),
}

/// One part in the making.
pub(super) struct Part {
    form: Form,
    /// What is ready to be stored.
    pub bytes: Vec<u8>,
}

enum Form {
    /// With its size so far.
    Rows(Encoder, u64),
    #[cfg(feature = "parquet")]
    Parquet(Box<ParquetWriter>, Vec<usize>),
}

impl Encoding {
    pub fn parse(table: &Table<'_>, folder: &Path, folders: &Folders, schema: &Schema) -> Result<Self> {
        match table.optional("format", FileFormat::parse)?.or(FileFormat::of_file(folder)) {
            #[cfg(feature = "parquet")]
            Some(FileFormat::Parquet) => {
                let kept = Vec::from_iter((0..schema.fields.len()).filter(|&at| !folders.stand_for(at)));
                if kept.is_empty() {
                    let report = table.node().error("its Parquet files would have no column");
                    return Err(report.help("leave a field out of `partition_by`, or set `format: json`"));
                }
                let fields = kept.iter().map(|&at| schema.fields[at].clone()).collect();
                Ok(Self::Parquet(ParquetEncoding::parse(table, &Schema { fields })?, kept))
            }
            #[cfg(not(feature = "parquet"))]
            Some(FileFormat::Parquet) => Err(weir_record::Report::without_feature("parquet").at(&table.node().place)),
            _ if let Some(node) = table.get("compression") => {
                Err(node.error("only Parquet is written compressed").help("remove it, or set `format: parquet`"))
            }
            _ => Encoder::parse(table, Format::of_file(folder).unwrap_or(Format::Json), schema).map(Self::Rows),
        }
    }

    pub fn extension(&self) -> &'static str {
        match self {
            Self::Rows(encoder) => encoder.format().extension(),
            #[cfg(feature = "parquet")]
            Self::Parquet(..) => "parquet",
        }
    }

    /// A part that keeps about `memory` bytes to itself, at most.
    pub fn start(&self, memory: usize) -> Result<Part> {
        Ok(match self {
            Self::Rows(encoder) => {
                let bytes = encoder.header();
                Part { form: Form::Rows(encoder.clone(), bytes.len() as u64), bytes }
            }
            #[cfg(feature = "parquet")]
            Self::Parquet(encoding, kept) => {
                Part { form: Form::Parquet(encoding.writer(memory)?.into(), kept.clone()), bytes: Vec::new() }
            }
        })
    }
}

impl Part {
    pub fn write(&mut self, batch: &Batch) -> Result<()> {
        match &mut self.form {
            Form::Rows(encoder, size) => {
                let before = self.bytes.len();
                encoder.encode(batch, "", &mut self.bytes);
                *size += (self.bytes.len() - before) as u64;
                Ok(())
            }
            #[cfg(feature = "parquet")]
            Form::Parquet(writer, kept) => {
                let columns = kept.iter().map(|&at| batch.columns()[at].clone()).collect();
                writer.write(&Batch::new(batch.rows(), columns), &mut self.bytes)
            }
        }
    }

    /// Whether it has about this size, or more.
    pub fn has_reached(&mut self, wanted: u64) -> Result<bool> {
        match &mut self.form {
            Form::Rows(_, size) => Ok(*size >= wanted),
            #[cfg(feature = "parquet")]
            Form::Parquet(writer, _) => writer.has_reached(wanted),
        }
    }

    /// Its last bytes.
    pub fn finish(mut self) -> Result<Vec<u8>> {
        #[cfg(feature = "parquet")]
        if let Form::Parquet(writer, _) = self.form {
            writer.finish(&mut self.bytes)?;
        }
        Ok(self.bytes)
    }
}
