//! How a source turns its messages into records.

use std::path::Path;
use std::sync::{Arc, Mutex, Weak};
use std::task::{Poll, Waker};

use serde::{Deserialize, Serialize};
use weir_formats::{
    AvroDecoder, Decoded, MessageDecoder, MessageDecoding, MessageFormat, avro_fields, declared_schema,
};
use weir_options::Table;
use weir_record::{Result, Schema};

use super::registry::{Registry, subject};
use super::schemas::{AvroReading, Schemas};
use crate::Fence;
use crate::threads::lock;

/// A source's `format`, with its options.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Unpacking(Reading);

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Reading {
    Plain(MessageDecoding),
    /// With what its unpackers in this process share, for as long as there is one.
    Avro(AvroReading, #[serde(skip)] Arc<Mutex<Weak<Schemas>>>),
}

impl Unpacking {
    /// The keys that [`Unpacking::parse`] reads.
    pub fn keys() -> Vec<&'static str> {
        [&MessageDecoding::keys()[..], &Registry::KEYS].concat()
    }

    /// Reads a source's options. `topic` gives the default subject. Only Avro without a `schema` asks anyone.
    pub fn parse(table: &Table<'_>, topic: Option<&str>, base: &Path, fence: &Fence) -> Result<Self> {
        Ok(Self(match MessageFormat::of(table)? {
            MessageFormat::Avro => Reading::Avro(avro(table, topic, base, fence)?, Arc::default()),
            MessageFormat::Plain(format) => Reading::Plain(MessageDecoding::parse(table, format)?),
        }))
    }

    /// The schema of the records.
    pub fn schema(&self) -> &Schema {
        match &self.0 {
            Reading::Plain(decoding) => decoding.schema(),
            Reading::Avro(reading, _) => &reading.fields,
        }
    }

    /// Tries the registry, if there is one. It need not have the subject yet.
    pub fn check(&self) -> Result<()> {
        let Reading::Avro(AvroReading { registry, subject, .. }, _) = &self.0 else { return Ok(()) };
        let client = registry.client();
        subject.as_ref().map_or_else(|| client.greet(), |subject| client.latest(subject).map(drop))
    }

    /// An unpacker that may skip the fields that are not `needed`.
    pub fn open(&self, needed: &[bool], waker: &Waker) -> Result<Unpacker> {
        Ok(Unpacker(match &self.0 {
            Reading::Plain(decoding) => Decoder::Plain(decoding.decoder(needed)?.into()),
            Reading::Avro(reading, shared) => {
                let mut shared = lock(shared);
                let schemas = shared.upgrade().unwrap_or_else(|| Schemas::new(reading.clone()));
                *shared = Arc::downgrade(&schemas);
                Decoder::Avro(AvroDecoder::new(&reading.fields, needed).into(), schemas, waker.clone())
            }
        }))
    }
}

fn avro(table: &Table<'_>, topic: Option<&str>, base: &Path, fence: &Fence) -> Result<AvroReading> {
    let (registry, subject) = (Registry::parse(table, base, fence)?, subject(table, topic)?);
    if let Some(fields) = table.optional("schema", declared_schema)? {
        return Ok(AvroReading { registry, subject, fields, reader: None });
    }
    let node = table.get("subject").or(table.get("registry")).unwrap_or(table.node());
    let Some(name) = &subject else {
        return Err(node.error("a pattern of topics has no default subject").help("add a `subject` or a `schema`"));
    };
    let latest = registry.client().latest(name).map_err(|report| report.at(&node.place))?;
    let (fields, reader) = latest.and_then(|(_, reader)| Ok((avro_fields(&reader)?, reader))).map_err(|why| {
        node.error(format!("cannot take the fields from the subject `{name}`: {why}"))
            .help("name the right `subject`, or declare a `schema`")
    })?;
    Ok(AvroReading { registry, subject, fields, reader: Some(reader) })
}

/// Decodes the messages of one partition.
pub struct Unpacker(Decoder);

enum Decoder {
    Plain(Box<MessageDecoder>),
    Avro(Box<AvroDecoder>, Arc<Schemas>, Waker),
}

impl Unpacker {
    /// A row or an unreadable record for each payload, whose index is its line. `None` gives a row of nulls.
    ///
    /// It never blocks. While a schema is being fetched it is pending, and must be given the same payloads again.
    ///
    /// # Errors
    /// If the registry refuses to answer, or the payloads have over 512 MiB in all.
    pub fn decode(&mut self, payloads: &[Option<&[u8]>]) -> Result<Poll<Decoded>> {
        match &mut self.0 {
            Decoder::Plain(decoder) => decoder.decode(payloads).map(Poll::Ready),
            Decoder::Avro(decoder, schemas, waker) => {
                let unknown = decoder.unknown(payloads);
                match schemas.teach(decoder, unknown, waker)? {
                    Poll::Ready(()) => decoder.decode(payloads).map(Poll::Ready),
                    Poll::Pending => Ok(Poll::Pending),
                }
            }
        }
    }

    /// Why it is pending, during an outage of the registry.
    pub fn waiting(&self) -> Option<String> {
        if let Decoder::Avro(_, schemas, _) = &self.0 { schemas.outage() } else { None }
    }
}
