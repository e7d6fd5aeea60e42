//! The fields that make up a part of a message, such as its key.

use std::collections::BTreeSet;

use weir_options::Node;
use weir_record::{Batch, FieldPath, Report, Result, Schema, nearest};

/// Some of a record's fields.
#[derive(Default)]
pub(crate) struct Pick {
    pub paths: Vec<FieldPath>,
    pub schema: Schema,
}

impl Pick {
    pub fn new(schema: &Schema, names: &[String]) -> Result<Self> {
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

    /// As [`Pick::new`], or else every field.
    pub fn or_all(schema: &Schema, names: Option<&[String]>) -> Result<Self> {
        let all = || Ok(Self { paths: (0..schema.fields.len()).map(FieldPath::top).collect(), schema: schema.clone() });
        names.map_or_else(all, |names| Self::new(schema, names))
    }

    /// Reads an option that names one of the fields.
    pub fn name(node: &Node, schema: &Schema) -> Result<String> {
        let name = node.scalar().ok_or_else(|| node.expected("a field", "`user`"))?.to_owned();
        Self::new(schema, std::slice::from_ref(&name)).map(|_| name).map_err(|report| report.at(&node.place))
    }

    /// Reads an option that names one or more.
    pub fn names(node: &Node, schema: &Schema) -> Result<Vec<String>> {
        match node.one_or_more() {
            [] => Err(node.error("this list names no field").help("name at least one, as in `[user]`")),
            items => items.iter().map(|item| Self::name(item, schema)).collect(),
        }
    }

    pub fn of(&self, records: &Batch) -> Result<Batch> {
        Ok(Batch::new(records.rows(), records.fields(&self.paths)?))
    }
}
