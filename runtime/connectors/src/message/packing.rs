//! How a sink turns its records into the values of messages.

use std::path::Path;

use serde::{Deserialize, Serialize};
use weir_formats::{AvroEncoder, AvroSchema, MessageEncoder, MessageFormat, Payloads, avro_schema};
use weir_options::{Node, Table};
use weir_record::{Batch, Blame, Report, Result, Schema};

use super::client::UNFIT_HELP;
use super::registry::{Registry, subject};
use crate::Fence;

/// A sink's `format`, with its options.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Packing(Writing);

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Writing {
    Plain(MessageEncoder),
    Avro(AvroWriting),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct AvroWriting {
    registry: Registry,
    subject: String,
    /// Whether it registers a schema of its own, rather than taking the subject's latest.
    registers: bool,
    planned: Schema,
}

impl Packing {
    /// The keys that [`Packing::parse`] reads.
    pub fn keys() -> Vec<&'static str> {
        [&MessageEncoder::KEYS[..], &Registry::KEYS, &["register"]].concat()
    }

    /// Reads the options of a sink whose values have the fields of `schema`. It connects to nothing.
    pub fn parse(table: &Table<'_>, topic: &str, schema: &Schema, base: &Path, fence: &Fence) -> Result<Self> {
        let at_format = |report: Report| report.at(&table.get("format").unwrap_or(table.node()).place);
        if let MessageFormat::Plain(format) = MessageFormat::of(table)? {
            let encoder = MessageEncoder::parse(table, format)?;
            encoder.check(schema).map_err(at_format)?;
            return Ok(Self(Writing::Plain(encoder)));
        }
        let registers = table.optional("register", Node::bool)?.unwrap_or(true);
        if registers {
            avro_schema(schema).map_err(at_format)?;
        }
        let (registry, subject) =
            (Registry::parse(table, base, fence)?, subject(table, Some(topic))?.unwrap_or_default());
        Ok(Self(Writing::Avro(AvroWriting { registry, subject, registers, planned: schema.clone() })))
    }

    /// Asks the registry, if there is one, whether the subject takes the records. It changes nothing.
    pub fn check(&self) -> Result<()> {
        let Writing::Avro(avro @ AvroWriting { registry, subject, planned, .. }) = &self.0 else { return Ok(()) };
        if !avro.registers {
            return avro.with_latest(planned).map(drop);
        }
        let Some(objections) = registry.client().objections(subject, &avro_schema(planned)?)? else { return Ok(()) };
        let report = Report::failed(format!("the records are not compatible with the subject `{subject}`"));
        Err(objections.into_iter().take(5).fold(report, Report::detail).help(UNFIT_HELP))
    }

    /// A packer for records of `schema`, which may differ from the planned one. For Avro it blocks, and registers that.
    pub fn open(&self, schema: &Schema) -> Result<Packer> {
        let failed = |report: Report| report.blamed(Blame::Failed);
        Ok(Packer(match &self.0 {
            Writing::Plain(encoder) => {
                encoder.check(schema).map_err(failed)?;
                Encoder::Plain(encoder.clone(), schema.clone())
            }
            Writing::Avro(avro) if !avro.registers => Encoder::Avro(avro.with_latest(schema)?),
            Writing::Avro(avro) => {
                let text = avro_schema(schema).map_err(failed)?;
                let id = avro.registry.client().register(&avro.subject, &text)?;
                Encoder::Avro(AvroEncoder::new(&AvroSchema(vec![text]), id, schema).map_err(Report::failed)?)
            }
        }))
    }
}

impl AvroWriting {
    fn with_latest(&self, fields: &Schema) -> Result<AvroEncoder> {
        let latest = self.registry.client().latest(&self.subject)?;
        latest.and_then(|(id, schema)| AvroEncoder::new(&schema, id, fields)).map_err(|why| {
            Report::failed(format!("cannot write with the latest version of the subject `{}`: {why}", self.subject))
                .detail(format!("the value has {fields}"))
                .help("register a version that fits, choose the fields with `value`, or remove `register: false`")
        })
    }
}

/// Encodes records of one schema.
pub struct Packer(Encoder);

enum Encoder {
    Plain(MessageEncoder, Schema),
    Avro(AvroEncoder),
}

impl Packer {
    /// Replaces the contents of `out` with one payload for each row.
    pub fn encode(&mut self, batch: &Batch, out: &mut Payloads) {
        match &self.0 {
            Encoder::Plain(encoder, schema) => encoder.encode(schema, batch, out),
            Encoder::Avro(encoder) => encoder.encode(batch, out),
        }
    }
}
