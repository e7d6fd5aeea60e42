//! Formats for a broker's messages, each of which is one record.

mod payloads;
mod read;
mod write;

use weir_options::{Node, Table};
use weir_record::Result;

pub use payloads::Payloads;
pub use read::{MessageDecoder, MessageDecoding};
pub use write::MessageEncoder;

use crate::decoding::{CSV_KEYS, VALUE_KEYS};

/// How a message holds its record.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum MessageFormat {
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
    const ALL: [Self; 4] = [Self::Json, Self::Csv, Self::Text, Self::Bytes];

    /// The `format` of a source or sink.
    ///
    /// # Errors
    /// If there is no such format, or at an option that only another one has.
    pub fn of(table: &Table<'_>) -> Result<Self> {
        let format = table.optional("format", Self::parse)?.unwrap_or(Self::Json);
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
            Some("raw") => Ok(Self::Bytes),
            _ => node.choice("format", &Self::ALL.map(|format| (format.name(), format))),
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Json => "json",
            Self::Csv => "csv",
            Self::Text => "text",
            Self::Bytes => "bytes",
        }
    }

    fn has_option(self, key: &str) -> bool {
        match self {
            Self::Json => Self::Text.has_option(key) || VALUE_KEYS.contains(&key),
            Self::Csv => Self::Json.has_option(key) || CSV_KEYS.contains(&key),
            Self::Text => key == "encoding",
            Self::Bytes => false,
        }
    }
}
