//! How a source turns its messages into records.

use std::path::Path;
use std::task::{Poll, Waker};

use serde::{Deserialize, Serialize};
use weir_formats::{Decoded, MessageDecoder, MessageDecoding, MessageFormat};
use weir_options::Table;
use weir_record::{Result, Schema};

use crate::Fence;

/// A source's `format`, with its options.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Unpacking(MessageDecoding);

impl Unpacking {
    pub fn keys() -> Vec<&'static str> {
        MessageDecoding::keys()
    }

    pub fn parse(table: &Table<'_>, _topic: Option<&str>, _base: &Path, _fence: &Fence) -> Result<Self> {
        MessageDecoding::parse(table, MessageFormat::of(table)?).map(Self)
    }

    pub fn schema(&self) -> &Schema {
        self.0.schema()
    }

    pub fn check(&self) -> Result<()> {
        Ok(())
    }

    pub fn open(&self, needed: &[bool], _waker: &Waker) -> Result<Unpacker> {
        self.0.decoder(needed).map(Unpacker)
    }
}

/// Decodes the messages of one partition.
pub struct Unpacker(MessageDecoder);

impl Unpacker {
    pub fn decode(&mut self, payloads: &[Option<&[u8]>]) -> Result<Poll<Decoded>> {
        self.0.decode(payloads).map(Poll::Ready)
    }

    pub fn waiting(&self) -> Option<String> {
        None
    }
}
