//! How a sink turns its records into the values of messages.

use std::path::Path;

use serde::{Deserialize, Serialize};
use weir_formats::{MessageEncoder, MessageFormat, Payloads};
use weir_options::Table;
use weir_record::{Batch, Blame, Result, Schema};

use crate::Fence;

/// A sink's `format`, with its options.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Packing(MessageEncoder);

impl Packing {
    pub fn keys() -> Vec<&'static str> {
        MessageEncoder::KEYS.into()
    }

    pub fn parse(table: &Table<'_>, _topic: &str, schema: &Schema, _base: &Path, _fence: &Fence) -> Result<Self> {
        let encoder = MessageEncoder::parse(table, MessageFormat::of(table)?)?;
        encoder.check(schema).map_err(|report| report.at(&table.get("format").unwrap_or(table.node()).place))?;
        Ok(Self(encoder))
    }

    pub fn check(&self) -> Result<()> {
        Ok(())
    }

    pub fn open(&self, schema: &Schema) -> Result<Packer> {
        self.0.check(schema).map_err(|report| report.blamed(Blame::Failed))?;
        Ok(Packer(self.0.clone(), schema.clone()))
    }
}

/// Encodes records of one schema.
pub struct Packer(MessageEncoder, Schema);

impl Packer {
    pub fn encode(&mut self, batch: &Batch, out: &mut Payloads) {
        self.0.encode(&self.1, batch, out);
    }
}
