//! A source's options for turning bytes into records.

use std::io::{BufRead, Read};

use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;
use serde::{Deserialize, Serialize};
use weir_options::{Node, Table};
use weir_record::{Result, Schema, Type};

use crate::csv::CsvOptions;
use crate::format::refuse_keys;
use crate::scalar::Scalars;
use crate::scalar::number::Decimal;
use crate::scalar::time::TimeOptions;
use crate::{Format, MAX_FIELDS};

/// The options of the formats that have typed values, and those of CSV alone.
pub(crate) const VALUE_KEYS: [&str; 4] = ["decimal", "timestamp_unit", "timestamp_format", "time_zone"];
pub(crate) const CSV_KEYS: [&str; 5] = ["delimiter", "header", "quotes", "null_values", "escape_formulas"];

/// How to read an input.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Decoding {
    pub(crate) format: Format,
    /// Empty until it has been inferred.
    pub(crate) schema: Schema,
    pub(crate) inferred: bool,
    /// Whether inference gave JSON numbers the type `string`, because no number type holds them.
    pub(crate) long_numbers: bool,
    /// The name of the encoding, unless it is UTF-8.
    pub(crate) encoding: Option<String>,
    pub(crate) decimal: Option<Decimal>,
    pub(crate) time: TimeOptions,
    pub(crate) csv: CsvOptions,
}

impl Decoding {
    /// The keys that [`Decoding::parse`] reads, and `format`.
    pub fn keys() -> Vec<&'static str> {
        [&["format", "schema", "encoding"][..], &VALUE_KEYS, &CSV_KEYS].concat()
    }

    /// Reads a source's options.
    ///
    /// # Errors
    /// At a bad value, or an option that the format has no use for.
    pub fn parse(table: &Table<'_>, format: Format) -> Result<Self> {
        if format == Format::Text {
            refuse_keys(table.node(), &VALUE_KEYS, format.name())?;
        }
        if format != Format::Csv {
            refuse_keys(table.node(), &CSV_KEYS, format.name())?;
        }
        let schema = table.optional("schema", |node| schema(node, format))?;
        let schema = schema.or_else(|| (format == Format::Text).then(|| Schema::of([("line", Type::String)])));
        let marks = [(".", Decimal::Point), (",", Decimal::Comma)];
        Ok(Self {
            format,
            inferred: schema.is_none(),
            schema: schema.unwrap_or_default(),
            long_numbers: false,
            encoding: table.optional("encoding", encoding)?.filter(|&found| found != UTF_8).map(|e| e.name().into()),
            decimal: table.optional("decimal", |node| node.choice("decimal mark", &marks))?,
            time: TimeOptions::parse(table)?,
            csv: CsvOptions::parse(table)?,
        })
    }

    /// The schema of the records.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// Refuses an input that cannot be sampled, such as `a socket`, unless the schema is known.
    ///
    /// # Errors
    /// At the `source`.
    pub fn require_schema(&self, source: &Node, input: &str) -> Result<()> {
        if !self.inferred {
            return Ok(());
        }
        let message = format!("{} from {input} needs a `schema`", self.format.name().to_uppercase());
        Err(source.error(message).help("declare it, as in `schema: { user: string, amount: int64 }`"))
    }

    /// An input's text as UTF-8. Input that should be UTF-8 already passes unchecked, so that each record can be.
    ///
    /// # Errors
    /// If the input cannot be read.
    pub fn to_utf8(&self, mut input: impl BufRead + Send + 'static) -> std::io::Result<Box<dyn Read + Send>> {
        let encoding = self.other_encoding();
        // The decoder waits for three bytes that might be a byte order mark, which would hold back a short typed line.
        if encoding.is_none() && input.fill_buf()?.first().is_none_or(u8::is_ascii) {
            return Ok(Box::new(input));
        }
        let mut decoder = DecodeReaderBytesBuilder::new();
        decoder.encoding(encoding).utf8_passthru(encoding.is_none()).bom_override(true).strip_bom(true);
        Ok(Box::new(decoder.build(input)))
    }

    /// Where in an input that starts with `head` the bytes of [`Decoding::to_utf8`] begin, if they are the input's own.
    pub fn text_start(&self, head: &[u8]) -> Option<u64> {
        let (encoding, start) = Encoding::for_bom(head).unwrap_or((UTF_8, 0));
        (self.encoding.is_none() && encoding == UTF_8).then_some(start as u64)
    }

    /// The encoding, unless it is UTF-8.
    pub(crate) fn other_encoding(&self) -> Option<&'static Encoding> {
        self.encoding.as_ref().and_then(|name| Encoding::for_label(name.as_bytes()))
    }

    pub(crate) fn scalars(&self) -> Result<Scalars> {
        Ok(Scalars { inferred: self.inferred, decimal: self.decimal.unwrap_or_default(), clock: self.time.clock()? })
    }
}

fn schema(node: &Node, format: Format) -> Result<Schema> {
    let schema = declared_schema(node)?;
    if format == Format::Text && !matches!(&schema.fields[..], [field] if field.ty == Type::String) {
        return Err(node.error("the text format gives one string field").help("remove `schema`, or set `format`"));
    }
    Ok(schema)
}

/// A source's `schema`.
///
/// # Errors
/// At a bad type, or if it has too many fields.
pub fn declared_schema(node: &Node) -> Result<Schema> {
    let schema = node.schema()?;
    if schema.fields.len() > MAX_FIELDS {
        return Err(node.error(format!("a schema has at most {MAX_FIELDS} fields")).help("leave out unused fields"));
    }
    Ok(schema)
}

fn encoding(node: &Node) -> Result<&'static Encoding> {
    let label = node.text()?;
    let find = |label: &str| Encoding::for_label_no_replacement(label.as_bytes());
    let found = find(label).or_else(|| find(&label.replace('-', "")));
    found.ok_or_else(|| node.expected("an encoding", "`utf-8`, `windows-1252`, `latin1`, `utf-16le` or `shift_jis`"))
}
