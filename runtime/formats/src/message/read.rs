//! Turns the value of each message into a record, or into that record's error.

use std::borrow::Cow;
use std::ops::Range;

use encoding_rs::Encoding;
use serde::{Deserialize, Serialize};
use weir_options::{Node, Table};
use weir_record::{Report, Result, Schema, Type};

use super::PlainFormat;
use crate::columns::{Column, Fields};
use crate::csv::{CsvReader, Header};
use crate::json::JsonReader;
use crate::layout::Layout;
use crate::rows::{Decoded, Rows};
use crate::{Decoding, Fault, Format, MAX_RECORD, lines};

/// The fast paths look at a block of bytes at a time, so this many follow the last message.
const PADDING: usize = 64;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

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
        let encoding = decoding.encoding.as_ref().and_then(|name| Encoding::for_label(name.as_bytes()));
        Ok(MessageDecoder { reader, encoding, rows: rows_of(&decoding.schema, needed) })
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
        if let Reader::Bytes = self.reader {
            return each_message(payloads, &mut self.rows, |_, payload, rows| {
                rows.fields.columns[0].push_bytes(payload);
                Ok(())
            });
        }
        let (joined, places) = self.join(payloads);
        let text = simdutf8::basic::from_utf8(&joined).ok();
        let (reader, encoding) = (&mut self.reader, self.encoding);
        each_message(payloads, &mut self.rows, |at, payload, rows| {
            let read = match text {
                Some(text) => reader.read(text, places[at].clone(), rows),
                None => as_text(&joined[places[at].clone()], encoding)
                    .and_then(|text| reader.read(text, 0..text.len(), rows)),
            };
            read.map_err(|fault| with_hint(fault, payload))
        })
    }

    /// The messages' text in one buffer, and where each is. It is checked at once, and the fast paths have their blocks
    /// to look at. What parts two messages ends any value.
    fn join(&self, payloads: &[Option<&[u8]>]) -> (Vec<u8>, Vec<Range<usize>>) {
        let size: usize = payloads.iter().flatten().map(|payload| payload.len()).sum();
        let mut joined = Vec::with_capacity(size + payloads.len() + PADDING);
        let places = payloads.iter().map(|payload| {
            let payload = payload.unwrap_or_default();
            let text = self.encoding.map_or(Cow::Borrowed(payload), |encoding| transcode(payload, encoding));
            let unmarked = text.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&text);
            let (text, separator) = match self.reader {
                Reader::Json(_) => (unmarked.trim_ascii(), 0),
                Reader::Csv(_) => (lines::trim_break(unmarked), b'\n'),
                Reader::Text | Reader::Bytes => (&*text, 0),
            };
            let start = joined.len();
            joined.extend_from_slice(text);
            joined.push(separator);
            start..start + text.len()
        });
        let places = places.collect();
        joined.extend_from_slice(&[0; PADDING]);
        (joined, places)
    }
}

impl Reader {
    #[inline(always)]
    fn read(&mut self, text: &str, place: Range<usize>, rows: &mut Rows) -> Result<(), Fault> {
        match self {
            Self::Json(reader) => return reader.read_message(text, place, rows),
            Self::Csv(reader) => return reader.read_message(text, place, rows),
            Self::Text | Self::Bytes => rows.fields.columns[0].push_part::<96>(text, place.start, place.len()),
        }
        Ok(())
    }
}

pub(crate) fn rows_of(schema: &Schema, needed: &[bool]) -> Rows {
    Rows::new(Fields::new(schema, "", |at| needed.get(at).is_none_or(|needed| *needed)))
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

/// `payload` as UTF-8. If it has bytes that mean nothing, it ends before them with one that UTF-8 does not have.
fn transcode<'a>(payload: &'a [u8], encoding: &'static Encoding) -> Cow<'a, [u8]> {
    match encoding.decode(payload) {
        (text, _, true) => [text.split('\u{fffd}').next().unwrap_or_default().as_bytes(), &[0xff]].concat().into(),
        (Cow::Borrowed(text), ..) => text.as_bytes().into(),
        (Cow::Owned(text), ..) => text.into_bytes().into(),
    }
}

fn as_text<'a>(bytes: &'a [u8], encoding: Option<&'static Encoding>) -> Result<&'a str, Fault> {
    let name = encoding.map_or("UTF-8", Encoding::name);
    simdutf8::compat::from_utf8(bytes).map_err(|error| Fault::not_text(&bytes[..error.valid_up_to()], name))
}

#[cold]
fn with_hint(fault: Fault, payload: &[u8]) -> Fault {
    let help = "it starts with a zero byte, as a schema registry's clients write; for Avro, set `format: avro` and \
                `registry`";
    if matches!(payload, [0, _, _, _, _, ..]) { Fault { help: help.into(), ..fault } } else { fault }
}
