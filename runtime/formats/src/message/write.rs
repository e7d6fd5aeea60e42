//! Turns each record into the value of a message.

use serde::{Deserialize, Serialize};
use weir_options::Table;
use weir_record::{Batch, Report, Result, Schema, Type};

use super::{MessageFormat, Payloads, PlainFormat};
use crate::csv::CsvOptions;
use crate::csv::write::CsvWriter;
use crate::view::View;

/// How a sink writes its messages.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MessageEncoder {
    format: PlainFormat,
    csv: CsvOptions,
}

impl MessageEncoder {
    /// The keys that [`MessageEncoder::parse`] reads.
    pub const KEYS: [&str; 3] = ["format", "delimiter", "escape_formulas"];

    /// Reads a sink's options.
    ///
    /// # Errors
    /// At a bad value.
    pub fn parse(table: &Table<'_>, format: PlainFormat) -> Result<Self> {
        Ok(Self { format, csv: CsvOptions::parse(table)?.for_messages(table) })
    }

    /// Refuses records that the format cannot hold.
    ///
    /// # Errors
    /// With no place.
    pub fn check(&self, schema: &Schema) -> Result<()> {
        let holds = match (self.format, &schema.fields[..]) {
            (PlainFormat::Json | PlainFormat::Csv, _) | (PlainFormat::Text, [_]) => return Ok(()),
            (PlainFormat::Bytes, [field]) if matches!(field.ty, Type::Bytes | Type::String) => return Ok(()),
            (PlainFormat::Text, _) => "one field",
            (PlainFormat::Bytes, _) => "one field of bytes or text",
        };
        Err(Report::invalid(format!("the {} format writes {holds}", MessageFormat::Plain(self.format).name()))
            .detail(format!("the value has {schema}"))
            .help("name one with `value`, or set `format: json`"))
    }

    /// Replaces the contents of `out` with a value for each record. `schema` has passed [`MessageEncoder::check`].
    pub fn encode(&self, schema: &Schema, batch: &Batch, out: &mut Payloads) {
        match self.format {
            PlainFormat::Json => out.of_objects(schema, batch),
            PlainFormat::Bytes => out.of_fields(schema, batch),
            PlainFormat::Text => {
                let views = View::all(schema, batch.columns());
                out.of_view(&views[0], batch.rows(), |row, out| views[0].write_bare(row, out));
            }
            PlainFormat::Csv => {
                let (writer, views) = (CsvWriter::new(&self.csv), View::all(schema, batch.columns()));
                out.fill(batch.rows(), |row, out| {
                    writer.message(&views, row, out);
                    Ok(())
                });
            }
        }
    }
}
