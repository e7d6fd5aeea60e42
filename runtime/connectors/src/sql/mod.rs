//! The `sql` sink, for PostgreSQL, MySQL and MariaDB.
//!
//! A [`plan::Plan`] says which field goes where, [`values`] turns the fields into what their columns take, and
//! [`bulk`] sends them. [`writer`] holds the transaction, and [`lane`] the progress that commits with it.

mod address;
mod bulk;
mod catalog;
mod dialect;
mod environment;
mod fault;
mod lane;
mod link;
mod plan;
mod spellings;
mod statement;
mod texts;
mod values;
mod wire;
mod writer;

use std::path::Path;

use serde::{Deserialize, Serialize};
use weir_options::Node;
use weir_record::{Blame, FieldPath, Report, Result, Schema};

use crate::Fence;
use crate::service::{Connect, Connection, Delivery, Service};
use address::Address;
use dialect::TableName;
pub use environment::ignore_postgres_variables;
use link::Link;
use plan::Plan;
use statement::Statement;
use writer::Writer;

const PROGRESS_TABLE: &str = "weir_progress";

/// Inserts or upserts records into a table, or runs a statement for each.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SqlSink {
    address: Address,
    target: Target,
    key: Vec<FieldPath>,
    schema: Schema,
    progress_table: TableName,
    delivery: Delivery,
}

/// It knows fields by name, since a swap may move them.
#[derive(Clone, Debug, Serialize, Deserialize)]
enum Target {
    Table { name: TableName, key: Vec<String> },
    Statement(Statement),
}

impl SqlSink {
    pub(crate) fn parse(node: &Node, base: &Path, fence: &Fence, schema: &Schema) -> Result<Self> {
        let keys = [&["type", "url", "table", "key", "statement", "progress_table"][..], &Delivery::KEYS].concat();
        let table = node.table("a sql sink", &keys)?;
        let url = table.require("url", "postgres://weir:${PASSWORD}@localhost/shop")?;
        let address = Address::parse(url.text()?, base, fence).map_err(|report| report.at(&url.place))?;
        let key = table.optional("key", |node| parse_key(node, schema))?.unwrap_or_default();
        let target = match (table.get("table"), table.get("statement")) {
            (Some(name), None) => {
                if let Some(nested) = table.get("key").filter(|_| key.iter().any(|path| path.0.len() > 1)) {
                    let report = nested.error("a field within a struct has no column, so it cannot be a table's `key`");
                    return Err(report.help("`select` it as a field of its own"));
                }
                let key = key.iter().map(|path| schema.field(path).name.clone()).collect();
                Target::Table { name: TableName::parse(name)?, key }
            }
            (None, Some(text)) => {
                let statement = Statement::parse(text.text()?, address.dialect, schema);
                Target::Statement(statement.map_err(|report| report.at(&text.place))?)
            }
            _ => {
                let report = node.error("a sql sink needs either `table` or `statement`");
                return Err(report.help("give just one of them, as in `table: totals`"));
            }
        };
        let progress_table = table.optional("progress_table", TableName::parse)?;
        let progress_table = progress_table.unwrap_or_else(|| TableName { schema: None, name: PROGRESS_TABLE.into() });
        Ok(Self { address, target, key, schema: schema.clone(), progress_table, delivery: Delivery::parse(&table)? })
    }
}

fn parse_key(node: &Node, schema: &Schema) -> Result<Vec<FieldPath>> {
    let mut key = Vec::new();
    for name in node.one_or_more() {
        let (path, field) = schema.resolve(name.text()?).map_err(|report| report.at(&name.place))?;
        if !field.ty.is_ordered() {
            let report = name.error(format!("`{}` is {}, which cannot be a key", field.name, field.ty));
            return Err(report.help("name fields that hold one plain value each"));
        }
        if !key.contains(&path) {
            key.push(path);
        }
    }
    if key.is_empty() { Err(node.expected("a field or several", "`[user, day]`")) } else { Ok(key) }
}

impl Connect for SqlSink {
    fn connect(&self, lane: Option<&str>) -> Result<Box<dyn Connection>> {
        Ok(Box::new(Writer::connect(self, lane)?))
    }
}

impl Service for SqlSink {
    fn describe(&self) -> String {
        match &self.target {
            Target::Table { name, .. } => format!("sql {name} in {}", self.address.database),
            Target::Statement(_) => format!("sql statement in {}", self.address.database),
        }
    }

    fn delivery(&self) -> &Delivery {
        &self.delivery
    }

    fn key(&self) -> &[FieldPath] {
        &self.key
    }

    fn whereabouts(&self) -> [String; 2] {
        [self.address.to_string(), self.progress_table.to_string()]
    }

    fn check(&self, is_staged: bool) -> Result<()> {
        let checked = Link::open(&self.address).and_then(|mut link| {
            Plan::new(&mut link, &self.target, &self.schema)?;
            if is_staged { lane::check(&mut link, &self.progress_table) } else { Ok(()) }
        });
        checked.map_err(|report: Report| match report.blame() {
            Blame::Failed => report.blamed(Blame::Invalid),
            _ => report,
        })
    }
}
