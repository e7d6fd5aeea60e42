//! CSV as RFC 4180 has it, and as spreadsheets save it.

mod cells;
mod formula;
mod header;
pub(crate) mod infer;
mod marks;
mod preamble;
mod read;
pub(crate) mod write;

use serde::{Deserialize, Serialize};
use weir_options::{Node, Table, Tree};
use weir_record::Result;

use cells::Dialect;
pub(crate) use cells::cut;
pub(crate) use header::Header;
pub(crate) use read::CsvReader;

/// The options that only CSV has.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct CsvOptions {
    delimiter: Option<u8>,
    header: bool,
    quotes: bool,
    null_values: Vec<String>,
    escape_formulas: bool,
}

impl Default for CsvOptions {
    fn default() -> Self {
        Self { delimiter: None, header: true, quotes: true, null_values: Vec::new(), escape_formulas: true }
    }
}

impl CsvOptions {
    pub fn parse(table: &Table<'_>) -> Result<Self> {
        let flag = |key| table.optional(key, Node::bool).map(|flag| flag.unwrap_or(true));
        // `NULL` without quotes is YAML's null, but here it means its letters.
        let marker = |node: &Node| match &node.tree {
            Tree::Scalar(scalar) => Ok(scalar.text.trim().to_owned()),
            _ => Err(node.expected("text", "`[NA, \"-\"]`")),
        };
        let null_values = table.get("null_values").map_or(&[][..], Node::one_or_more);
        Ok(Self {
            delimiter: table.optional("delimiter", delimiter)?,
            header: flag("header")?,
            quotes: flag("quotes")?,
            null_values: null_values.iter().map(marker).collect::<Result<_>>()?,
            escape_formulas: flag("escape_formulas")?,
        })
    }

    /// A message has no header, and no spreadsheet opens it.
    pub fn for_messages(self, table: &Table<'_>) -> Self {
        Self { header: false, escape_formulas: self.escape_formulas && table.get("escape_formulas").is_some(), ..self }
    }

    fn dialect(&self, delimiter: u8) -> Dialect {
        Dialect { delimiter, quotes: self.quotes, unguard: self.escape_formulas }
    }

    #[inline(always)]
    fn is_null_marker(&self, text: &[u8]) -> bool {
        self.null_values.iter().any(|marker| marker.as_bytes() == text.trim_ascii())
    }
}

fn delimiter(node: &Node) -> Result<u8> {
    match node.scalar().unwrap_or_default().as_bytes() {
        b"tab" | b"\\t" => Ok(b'\t'),
        &[byte] if can_delimit(byte) => Ok(byte),
        _ => Err(node.expected("one ASCII character that is no letter, digit or quote", "\";\", \"|\" or `tab`")),
    }
}

fn can_delimit(byte: u8) -> bool {
    byte.is_ascii() && !byte.is_ascii_alphanumeric() && !b"\"\r\n".contains(&byte)
}
