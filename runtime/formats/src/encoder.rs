//! Turns batches into lines, whatever the format.

use serde::{Deserialize, Serialize};
use weir_options::Table;
use weir_record::{Batch, Result, Schema};

use crate::Format;
use crate::csv::CsvOptions;
use crate::csv::write::CsvWriter;
use crate::format::refuse_keys;
use crate::json::write::Object;
use crate::view::View;

/// How a sink writes its records.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Encoder {
    format: Format,
    schema: Schema,
    csv: CsvOptions,
}

impl Encoder {
    /// The keys that [`Encoder::parse`] reads.
    pub const KEYS: [&str; 4] = ["format", "delimiter", "header", "escape_formulas"];

    /// An encoder with no options set.
    pub fn new(format: Format, schema: &Schema) -> Self {
        Self { format, schema: schema.clone(), csv: CsvOptions::default() }
    }

    /// Reads a sink's options. Without a `format` among them, it is the `usual` one.
    ///
    /// # Errors
    /// At a bad value, or if the format cannot hold records of this schema.
    pub fn parse(table: &Table<'_>, usual: Format, schema: &Schema) -> Result<Self> {
        let format = table.optional("format", Format::parse)?.unwrap_or(usual);
        if format != Format::Csv {
            refuse_keys(table.node(), &Self::KEYS[1..], format.name())?;
        }
        if format == Format::Text && schema.fields.len() != 1 {
            let message = format!("the text format writes one field, but the stream has {}", schema.fields.len());
            let report = table.get("format").unwrap_or(table.node()).error(message);
            return Err(report.detail(format!("the stream has {schema}")).help("`select` one, or set `format: json`"));
        }
        Ok(Self { csv: CsvOptions::parse(table)?, ..Self::new(format, schema) })
    }

    /// The format.
    pub fn format(&self) -> Format {
        self.format
    }

    /// What comes before the first record of an output.
    pub fn header(&self) -> Vec<u8> {
        if self.format == Format::Csv { CsvWriter::header(&self.csv, &self.schema) } else { Vec::new() }
    }

    /// Appends a line for each record, each starting with `prefix`.
    pub fn encode(&self, batch: &Batch, prefix: &str, out: &mut Vec<u8>) {
        let (schema, columns) = (&self.schema, batch.columns());
        match self.format {
            Format::Json => {
                let object = Object::new(schema, columns);
                lines(batch.rows(), prefix, out, |row, out| object.write(row, out));
            }
            Format::Csv => {
                let (writer, views) = (CsvWriter::new(&self.csv), View::all(schema, columns));
                lines(batch.rows(), prefix, out, |row, out| writer.row(&views, row, out));
            }
            Format::Text => {
                let views = View::all(schema, columns);
                lines(batch.rows(), prefix, out, |row, out| {
                    views.iter().filter(|view| !view.is_null(row)).for_each(|view| view.write_bare(row, out));
                });
            }
        }
    }
}

#[inline(always)]
fn lines(rows: usize, prefix: &str, out: &mut Vec<u8>, write: impl Fn(usize, &mut Vec<u8>)) {
    for row in 0..rows {
        if !prefix.is_empty() {
            out.extend_from_slice(prefix.as_bytes());
        }
        write(row, out);
        out.push(b'\n');
    }
}
