//! Which of a record's fields go where in a message: `key`, `value`, `headers` and `timestamp`.

use serde::{Deserialize, Serialize};
use weir_options::{Node, Table};
use weir_record::{FieldPath, Report, Result, Schema, Type};

use super::metadata::headers_type;
use crate::message::Pick;

/// Fields by their names, since a swap may move them.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Shape {
    key: Vec<String>,
    value: Option<Vec<String>>,
    /// Each field, with its header's name.
    headers: Vec<(String, String)>,
    timestamp: Option<String>,
}

/// A shape for records of one schema.
pub(super) struct Layout {
    pub key: Pick,
    pub value: Pick,
    /// Each with its name, unless its field is a list of headers.
    pub headers: Vec<(Option<String>, Pick)>,
    pub timestamp: Option<FieldPath>,
}

impl Shape {
    pub const KEYS: [&str; 4] = ["key", "value", "headers", "timestamp"];

    pub fn parse(table: &Table<'_>, schema: &Schema) -> Result<Self> {
        let (name, names) = (|node: &Node| Pick::name(node, schema), |node: &Node| Pick::names(node, schema));
        let headers = |node: &Node| match node.entries() {
            Ok(entries) => entries.iter().map(|(header, field)| Ok((name(field)?, header.key().into()))).collect(),
            Err(_) => node.one_or_more().iter().map(|field| name(field).map(|name| (name.clone(), name))).collect(),
        };
        let shape = Self {
            key: table.optional("key", names)?.unwrap_or_default(),
            value: table.optional("value", names)?,
            headers: table.optional("headers", headers)?.unwrap_or_default(),
            timestamp: table.optional("timestamp", name)?,
        };
        shape.layout(schema).map(|_| shape).map_err(|report| report.at(&table.node().place))
    }

    pub fn layout(&self, schema: &Schema) -> Result<Layout> {
        let one = |name: &String| Pick::new(schema, std::slice::from_ref(name));
        let header = |(field, name): &(String, String)| {
            let pick = one(field)?;
            let is_list = [true, false].map(headers_type).contains(&pick.schema.fields[0].ty) && field == name;
            Ok((Some(name.clone()).filter(|_| !is_list), pick))
        };
        let time = |name: &String| match one(name)? {
            mut pick if matches!(pick.schema.fields[0].ty, Type::Timestamp | Type::Int64) => Ok(pick.paths.remove(0)),
            pick => Err(Report::invalid(format!(
                "`timestamp` needs a time, but `{name}` is `{}`",
                pick.schema.fields[0].ty
            ))
            .help("name a `timestamp`, or an `int64` of epoch milliseconds")),
        };
        Ok(Layout {
            key: Pick::new(schema, &self.key)?,
            value: Pick::or_all(schema, self.value.as_deref())?,
            headers: self.headers.iter().map(header).collect::<Result<_>>()?,
            timestamp: self.timestamp.as_ref().map(time).transpose()?,
        })
    }
}
