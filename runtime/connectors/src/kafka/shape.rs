//! Which of a record's fields go where in a message: `key`, `value`, `headers` and `timestamp`.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use weir_options::{Node, Table};
use weir_record::{Batch, FieldPath, Report, Result, Schema, Type, nearest};

use super::metadata::headers_type;

/// Fields by their names, since a swap may move them.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Shape {
    key: Vec<String>,
    value: Option<Vec<String>>,
    /// Each field, with its header's name.
    headers: Vec<(String, String)>,
    timestamp: Option<String>,
}

/// Some of a record's fields.
#[derive(Default)]
pub(super) struct Pick {
    pub paths: Vec<FieldPath>,
    pub schema: Schema,
}

/// A shape for records of one schema.
pub(super) struct Layout {
    pub key: Pick,
    pub value: Pick,
    /// Each with its name, unless its field is a list of headers.
    pub headers: Vec<(Option<String>, Pick)>,
    pub timestamp: Option<FieldPath>,
}

impl Pick {
    fn new(schema: &Schema, names: &[String]) -> Result<Self> {
        let mut pick = Self::default();
        for name in names {
            let (path, field) = schema.resolve(name).map_err(|_| {
                let help = nearest(name, schema.names())
                    .map_or("name one of them".into(), |it| format!("did you mean `{it}`?"));
                Report::invalid(format!("the records have no field `{name}`"))
                    .detail(format!("they are {schema}"))
                    .help(help)
            })?;
            pick.paths.push(path);
            pick.schema.fields.push(field.clone());
        }
        match BTreeSet::from_iter(pick.schema.names()).len() == names.len() {
            true => Ok(pick),
            false => Err(Report::invalid("two of these fields have one name").help("rename one with `select`")),
        }
    }

    pub fn of(&self, records: &Batch) -> Result<Batch> {
        Ok(Batch::new(records.rows(), records.fields(&self.paths)?))
    }
}

impl Shape {
    pub const KEYS: [&str; 4] = ["key", "value", "headers", "timestamp"];

    pub fn parse(table: &Table<'_>, schema: &Schema) -> Result<Self> {
        let name = |node: &Node| {
            let name = node.scalar().ok_or_else(|| node.expected("a field", "`user`"))?.to_owned();
            Pick::new(schema, std::slice::from_ref(&name)).map(|_| name).map_err(|report| report.at(&node.place))
        };
        let names = |node: &Node| match node.one_or_more() {
            [] => Err(node.error("this list names no field").help("name at least one, as in `[user]`")),
            items => items.iter().map(name).collect(),
        };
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
        let whole =
            || Ok(Pick { paths: (0..schema.fields.len()).map(FieldPath::top).collect(), schema: schema.clone() });
        Ok(Layout {
            key: Pick::new(schema, &self.key)?,
            value: self.value.as_ref().map_or_else(whole, |names| Pick::new(schema, names))?,
            headers: self.headers.iter().map(header).collect::<Result<_>>()?,
            timestamp: self.timestamp.as_ref().map(time).transpose()?,
        })
    }
}
