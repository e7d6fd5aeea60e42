//! Turns the value of each message into a record, or into that record's error.

use encoding_rs::Encoding;
use serde::{Deserialize, Serialize};
use weir_options::{Node, Table};
use weir_record::{Report, Result, Schema, Type};

use super::PlainFormat;
use super::joined::Joined;
use crate::columns::Column;
use crate::csv::{CsvReader, Header};
use crate::json::JsonReader;
use crate::layout::Layout;
use crate::rows::{Decoded, Rows};
use crate::{Decoding, Fault, Format, MAX_RECORD, lines};

/// How a source reads its messages.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MessageDecoding {
    format: PlainFormat,
    decoding: Decoding,
}

impl MessageDecoding {
    /// The keys that [`MessageDecoding::parse`] reads, and `format`.
    pub fn keys() -> Vec<&'static str> {
        Decoding::keys().into_iter().filter(|key| *key != "header").collect()
    }

    /// Reads a source's options.
    ///
    /// # Errors
    /// At a bad value, or if the format needs a `schema` and there is none.
    pub fn parse(table: &Table<'_>, format: PlainFormat) -> Result<Self> {
        let like = match format {
            PlainFormat::Text => Format::Text,
            PlainFormat::Csv => Format::Csv,
            _ => Format::Json,
        };
        let mut decoding = Decoding::parse(table, like)?;
        decoding.csv = decoding.csv.for_messages(table);
        if format == PlainFormat::Bytes {
            decoding.schema = table.optional("schema", bytes_schema)?.unwrap_or(Schema::of([("value", Type::Bytes)]));
        } else {
            decoding.require_schema(table.node(), "a topic")?;
        }
        Ok(Self { format, decoding })
    }

    /// The schema of the records.
    pub fn schema(&self) -> &Schema {
        &self.decoding.schema
    }

    /// A decoder that may skip the fields that are not `needed`.
    ///
    /// # Errors
    /// If this machine lacks the time zone.
    pub fn decoder(&self, needed: &[bool]) -> Result<MessageDecoder> {
        let decoding = &self.decoding;
        let reader = match self.format {
            PlainFormat::Json => Reader::Json(JsonReader::new(decoding, &Layout::JsonLines)?),
            PlainFormat::Csv => Reader::Csv(CsvReader::new(decoding, Header::of_schema(decoding).into())?),
            PlainFormat::Text => Reader::Text,
            PlainFormat::Bytes => Reader::Bytes,
        };
        Ok(MessageDecoder { reader, encoding: decoding.other_encoding(), rows: Rows::new(&decoding.schema, needed) })
    }
}

fn bytes_schema(node: &Node) -> Result<Schema> {
    let schema = Some(node.schema()?).filter(|it| matches!(&it.fields[..], [field] if field.ty == Type::Bytes));
    schema.ok_or_else(|| node.error("the bytes format gives one bytes field").help("remove `schema`, or set `format`"))
}

/// Decodes the messages of one split.
pub struct MessageDecoder {
    reader: Reader,
    encoding: Option<&'static Encoding>,
    rows: Rows,
}

enum Reader {
    Json(JsonReader),
    Csv(CsvReader),
    Text,
    Bytes,
}

impl MessageDecoder {
    /// A row or an unreadable record for each payload, whose index is its line. `None` gives a row of nulls.
    ///
    /// # Errors
    /// Only on a fault in Weir.
    pub fn decode(&mut self, payloads: &[Option<&[u8]>]) -> Result<Decoded> {
        let (rows, encoding) = (&mut self.rows, self.encoding);
        match &mut self.reader {
            Reader::Json(reader) => {
                let joined = Joined::new(payloads, encoding, 0, |text| unmarked(text).trim_ascii());
                joined.read(rows, |text, place, rows| reader.read_message(text, place, rows))
            }
            Reader::Csv(reader) => {
                let joined = Joined::new(payloads, encoding, b'\n', |text| lines::trim_break(unmarked(text)));
                joined.read(rows, |text, place, rows| reader.read_message(text, place, rows))
            }
            Reader::Text => Joined::new(payloads, encoding, 0, |text| text).read(rows, |text, place, rows| {
                rows.fields.columns[0].push_part::<96>(text, place.start, place.len());
                Ok(())
            }),
            Reader::Bytes => each_message(payloads, rows, |_, payload, rows| {
                rows.fields.columns[0].push_bytes(payload);
                Ok(())
            }),
        }
    }
}

#[inline(always)]
fn unmarked(text: &[u8]) -> &[u8] {
    text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text)
}

/// Has `read` add a value to each column for each payload that there is, given its index.
#[inline(always)]
pub(crate) fn each_message(
    payloads: &[Option<&[u8]>],
    rows: &mut Rows,
    mut read: impl FnMut(usize, &[u8], &mut Rows) -> Result<(), Fault>,
) -> Result<Decoded> {
    // A column's offsets have 31 bits, and transcoding may triple the bytes.
    if payloads.iter().flatten().map(|payload| payload.len().min(MAX_RECORD)).sum::<usize>() > 512 << 20 {
        return Err(Report::internal("a batch of messages is larger than 512 MiB"));
    }
    rows.fields.columns.iter_mut().for_each(|column| column.reserve(payloads.len()));
    for (at, payload) in payloads.iter().enumerate() {
        let outcome = match *payload {
            Some(payload) if payload.len() > MAX_RECORD => Err(Fault::too_large()),
            Some(payload) => read(at, payload, rows),
            None => {
                rows.fields.columns.iter_mut().for_each(Column::push_null);
                Ok(())
            }
        };
        match outcome {
            Ok(()) => rows.accept(),
            Err(fault) => rows.reject(fault, payload.unwrap_or_default()),
        }
        rows.line += 1;
    }
    rows.finish()
}
