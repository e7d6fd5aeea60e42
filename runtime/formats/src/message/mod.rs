//! Formats for a broker's messages, each of which is one record.

mod joined;
mod payloads;
mod read;
mod write;

use serde::{Deserialize, Serialize};
use weir_options::{Node, Table};
use weir_record::Result;

pub(crate) use payloads::Gap;
pub use payloads::Payloads;
pub(crate) use read::each_message;
pub use read::{MessageDecoder, MessageDecoding};
pub use write::MessageEncoder;

use self::PlainFormat::{Bytes, Csv, Json, Text};
use crate::decoding::{CSV_KEYS, VALUE_KEYS};

/// How a message holds its record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MessageFormat {
    /// With nothing else to go by.
    Plain(PlainFormat),
    /// After the id of its schema, which a registry holds.
    Avro,
}

/// A format whose messages stand alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum PlainFormat {
    /// One object.
    Json,
    /// One row, with no header.
    Csv,
    /// The text of one field.
    Text,
    /// The bytes of one field.
    Bytes,
}

impl MessageFormat {
    const ALL: [Self; 5] = [Self::Plain(Json), Self::Plain(Csv), Self::Plain(Text), Self::Plain(Bytes), Self::Avro];

    /// The `format` of a source or sink.
    ///
    /// # Errors
    /// If there is no such format, or at an option that only another one has.
    pub fn of(table: &Table<'_>) -> Result<Self> {
        let format = table.optional("format", Self::parse)?.unwrap_or(Self::Plain(Json));
        for (key, _) in table.node().entries()? {
            let others = Self::ALL.into_iter().filter(|other| other.has_option(key.key()));
            let others = Vec::from_iter(others.map(Self::name));
            if !others.is_empty() && !format.has_option(key.key()) {
                let message = format!("`{}` does not apply to the {} format", key.key(), format.name());
                return Err(key.error(message).help(format!("remove it, or set `format: {}`", others.join("` or `"))));
            }
        }
        Ok(format)
    }

    fn parse(node: &Node) -> Result<Self> {
        match node.scalar() {
            Some("raw") => Ok(Self::Plain(Bytes)),
            _ => node.choice("format", &Self::ALL.map(|format| (format.name(), format))),
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Plain(Json) => "json",
            Self::Plain(Csv) => "csv",
            Self::Plain(Text) => "text",
            Self::Plain(Bytes) => "bytes",
            Self::Avro => "avro",
        }
    }

    fn has_option(self, key: &str) -> bool {
        match self {
            Self::Plain(Json) => Self::Plain(Text).has_option(key) || VALUE_KEYS.contains(&key),
            Self::Plain(Csv) => Self::Plain(Json).has_option(key) || CSV_KEYS.contains(&key),
            Self::Plain(Text) => key == "encoding",
            Self::Plain(Bytes) => false,
            Self::Avro => matches!(key, "registry" | "subject" | "register"),
        }
    }
}
