//! A source's options for Parquet, and the schema that its files give it.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use weir_options::Table;
use weir_record::{Report, Result, Schema, nearest};

use super::stored::Columns;
use crate::decoding::CSV_KEYS;
use crate::format::refuse_keys;
use crate::{Decoding, Format, MAX_FIELDS};

/// How to read Parquet files. A text that is declared as another type is read as JSON's would be.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ParquetDecoding(pub(super) Decoding);

impl ParquetDecoding {
    /// Reads a source's options.
    ///
    /// # Errors
    /// At a bad value, or an option that Parquet has no use for.
    pub fn parse(table: &Table<'_>) -> Result<Self> {
        refuse_keys(table.node(), &[&CSV_KEYS[..], &["encoding"]].concat(), "parquet")?;
        Decoding::parse(table, Format::Json).map(Self)
    }

    /// The schema of the records.
    pub fn schema(&self) -> &Schema {
        &self.0.schema
    }

    /// Infers the schema from all of the `files`, unless it is declared, and checks each against it.
    ///
    /// # Errors
    /// If a field cannot be read from one of them, or is in none.
    pub fn settle(&mut self, files: &[(Arc<str>, Columns)]) -> Result<()> {
        let Some((first, _)) = files.first() else { return Ok(()) };
        let mut all = Columns::default();
        files.iter().for_each(|(_, columns)| all.merge(columns));
        if self.0.inferred {
            self.0.schema = all.natural().map_err(|(path, why)| {
                Report::invalid(format!("the Parquet column `{path}` {why}"))
                    .help("declare a `schema` that leaves it out")
            })?;
        }
        if !(1..=MAX_FIELDS).contains(&self.0.schema.fields.len()) {
            let report = Report::invalid(format!("`{first}` has {} columns", all.0.len()));
            return Err(report.help(format!("declare a `schema` with from 1 to {MAX_FIELDS} of them")));
        } else if let Some(path) = all.lacks(&self.0.schema) {
            let report = Report::invalid(format!("no file has the column `{path}` of the `schema`"));
            let report =
                all.natural().iter().fold(report, |report, schema| report.detail(format!("they have {schema}")));
            let near = nearest(&path, all.0.iter().map(|(name, _)| &name[..]));
            return Err(report.help(near.map_or("remove it".into(), |near| format!("did you mean `{near}`?"))));
        }
        files.iter().try_for_each(|(name, columns)| self.check(name, columns))?;
        all.check(&self.0.schema, !self.0.inferred).map_err(|(path, why)| {
            Report::invalid(format!("the Parquet column `{path}` {why}")).help("read those files with separate sources")
        })
    }

    /// Refuses a file whose columns do not fit. A field that it lacks is null.
    pub(super) fn check(&self, name: &str, columns: &Columns) -> Result<()> {
        let Decoding { schema, inferred, .. } = &self.0;
        if !columns.0.is_empty() && schema.names().all(|field| columns.find(field, schema.names()).is_none()) {
            let report = Report::failed(format!("`{name}` has none of the source's fields"));
            return Err(report
                .detail(format!("those are {schema}"))
                .help("move it away, or choose files with a pattern"));
        }
        columns.check(schema, !inferred).map_err(|(path, why)| {
            let help = match inferred {
                true => "another file has that type; declare a `schema` with one that holds both, or without the field",
                false => "give it its own type in the `schema`, or leave it out",
            };
            Report::failed(format!("`{name}` does not fit: its column `{path}` {why}")).help(help)
        })
    }
}
