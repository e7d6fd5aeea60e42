//! The list of formats.

use std::path::Path;

use serde::{Deserialize, Serialize};
use weir_options::Node;
use weir_record::Result;

/// How records are written down.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Format {
    /// An object a record.
    Json,
    /// A row a record.
    Csv,
    /// A line a record.
    Text,
}

impl Format {
    const ALL: [Self; 3] = [Self::Json, Self::Csv, Self::Text];

    /// The format that a job file names.
    ///
    /// # Errors
    /// If there is no such format.
    pub fn parse(node: &Node) -> Result<Self> {
        if node.scalar() == Some("parquet") {
            return Err(node.error("only stored files can be in `parquet`").help("use `json` or `csv`"));
        }
        node.choice("format", &Self::ALL.map(|format| (format.name(), format)))
    }

    /// The format that a file's extension stands for, in any letter case and under that of a compression.
    pub fn of_file(path: &Path) -> Option<Self> {
        match extension(path.file_name()?.to_str()?)?.as_str() {
            "json" | "jsonl" | "ndjson" => Some(Self::Json),
            "csv" | "tsv" => Some(Self::Csv),
            "txt" | "text" | "log" => Some(Self::Text),
            _ => None,
        }
    }

    /// Its name in a job file.
    pub fn name(self) -> &'static str {
        match self {
            Self::Json => "json",
            Self::Csv => "csv",
            Self::Text => "text",
        }
    }

    /// The extension of the files that a sink writes.
    pub fn extension(self) -> &'static str {
        match self {
            Self::Json => "jsonl",
            Self::Csv => "csv",
            Self::Text => "txt",
        }
    }
}

/// How a stored file holds its records.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileFormat {
    /// One after another.
    Rows(Format),
    /// In columns.
    Parquet,
}

impl FileFormat {
    /// As [`Format::parse`].
    ///
    /// # Errors
    /// As there.
    pub fn parse(node: &Node) -> Result<Self> {
        let rows = Format::ALL.map(|format| (format.name(), Self::Rows(format)));
        node.choice("format", &[&rows[..], &[("parquet", Self::Parquet)]].concat())
    }

    /// As [`Format::of_file`].
    pub fn of_file(path: &Path) -> Option<Self> {
        let is_parquet = matches!(path.extension()?.to_ascii_lowercase().to_str()?, "parquet" | "parq" | "pq");
        if is_parquet { Some(Self::Parquet) } else { Format::of_file(path).map(Self::Rows) }
    }
}

/// A file's extension in lower case, not counting that of a compression.
pub(crate) fn extension(name: &str) -> Option<String> {
    let name = name.to_lowercase();
    let name = name.strip_suffix(".gz").or(name.strip_suffix(".zst")).unwrap_or(&name);
    Some(name.rsplit_once('.')?.1.to_owned())
}

/// Refuses each of the `keys` that `mapping` has, since they mean nothing for its `format`.
pub(crate) fn refuse_keys(mapping: &Node, keys: &[&str], format: &str) -> Result<()> {
    match mapping.entries()?.iter().find(|(key, _)| keys.contains(&key.key())) {
        Some((key, _)) => Err(key
            .error(format!("`{}` does not apply to the {} format", key.key(), format))
            .help("remove it, or set `format: csv`")),
        None => Ok(()),
    }
}
