//! Which field goes to which column or parameter, and by what statement. Making a plan checks all that can be checked.

use weir_record::{Blame, Field, FieldPath, Report, Result, Schema, Type, nearest};

use super::bulk::Method;
use super::catalog::{self, Column, Holds};
use super::dialect::{Dialect, TableName};
use super::link::Link;
use super::statement::Statement;
use super::{Target, fault, values};

/// A field, and what takes its values.
pub struct Slot {
    pub path: FieldPath,
    pub field: Field,
    pub holds: Holds,
    /// Why a null is refused, where the database would not do that itself.
    pub no_null: Option<&'static str>,
}

pub struct Plan {
    pub schema: Schema,
    pub slots: Vec<Slot>,
    /// The fields of an upsert's key.
    pub key: Vec<FieldPath>,
    pub method: Method,
}

fn list(items: impl IntoIterator<Item = String>) -> String {
    Vec::from_iter(items).join(", ")
}

fn resolve(schema: &Schema, name: &str) -> Result<(FieldPath, Field)> {
    let (path, field) = schema.resolve(name).map_err(|report| report.blamed(Blame::Failed))?;
    Ok((path, field.clone()))
}

impl Plan {
    pub fn new(link: &mut Link, target: &Target, schema: &Schema) -> Result<Self> {
        match target {
            Target::Table { name, key } => Self::for_table(link, name, key, schema),
            Target::Statement(statement) => Self::for_statement(link, statement, schema).map_err(|report| {
                fault::explained(report, "the `statement` cannot run", "mend it; `CAST(:field AS TYPE)` sets a type")
            }),
        }
    }

    fn for_table(link: &mut Link, name: &TableName, key: &[String], schema: &Schema) -> Result<Self> {
        let table = catalog::find(link, name)?.ok_or_else(|| {
            Report::failed(format!("there is no table `{name}` in `{}` that this user can see", link.address.database))
                .help("create it, or grant the right to insert into it; letter case counts")
        })?;
        let all = catalog::columns(link, name)?;
        let columns = match_columns(name, &all, schema)?;
        let is_left_out = |column: &&Column| column.is_required && columns.iter().all(|used| used.name != column.name);
        if let Some(column) = all.iter().find(is_left_out).filter(|_| !table.has_triggers) {
            let report =
                Report::failed(format!("`{name}` needs its column `{}`, but no field has that name", column.name));
            return Err(report
                .detail(format!("the stream has {schema}"))
                .help("add the field, or give the column a default"));
        }
        let key = key.iter().map(|name| Ok(resolve(schema, name)?.0)).collect::<Result<Vec<_>>>()?;
        let key_columns = Vec::from_iter(key.iter().map(|path| columns[path.column()]));
        let method = match link.dialect() {
            Dialect::Postgres => postgres_method(link, name, &columns, &key_columns, table.takes_copy)?,
            Dialect::MySql => mysql_method(link, name, &columns, &key_columns)?,
        };
        let slots = schema.fields.iter().zip(columns).enumerate().map(|(at, (field, column))| Slot {
            path: FieldPath::top(at),
            field: field.clone(),
            holds: column.holds.clone(),
            // To a unique index no null equals another, so such a row would be added again and again.
            no_null: match key.contains(&FieldPath::top(at)) {
                true => Some("is null, and is part of the `key`"),
                false => column.replaces_null.then_some("is null, which its column does not allow"),
            },
        });
        let slots = slots.collect();
        Ok(Self { schema: schema.clone(), slots, key, method })
    }

    /// A parameter has its field's type. In PostgreSQL, text and nested values have the type that its place needs.
    fn for_statement(link: &mut Link, statement: &Statement, schema: &Schema) -> Result<Self> {
        let (mut slots, mut casts) = (Vec::new(), Vec::new());
        for (_, name) in &statement.parameters {
            let (path, field) = resolve(schema, name)?;
            let (holds, cast) = match field.ty {
                Type::Bool => (link.dialect().pick(Holds::Bool, Holds::Integer), Some("boolean")),
                Type::Int32 => (Holds::Integer, Some("integer")),
                Type::Int64 => (Holds::Integer, Some("bigint")),
                Type::Float64 => (Holds::Float(f64::MANTISSA_DIGITS), Some("float8")),
                Type::Bytes => (Holds::Bytes(None), Some("bytea")),
                Type::Timestamp => (Holds::Time(1), Some("timestamptz")),
                _ => (Holds::Text(usize::MAX), None),
            };
            slots.push(Slot { path, field, holds, no_null: None });
            casts.push(cast.map(String::from));
        }
        let sql = if link.dialect() == Dialect::MySql {
            statement.spell(|_| "?".into())
        } else {
            let spell = |casts: &[Option<String>]| {
                statement.spell(|at| match &casts[at] {
                    Some(cast) => format!("(${}::text::{cast})", at + 1),
                    None => format!("${}", at + 1),
                })
            };
            let types = link.call(async |wire| wire.prepare(&spell(&casts)).await)?;
            for ((slot, cast), id) in
                slots.iter_mut().zip(&mut casts).zip(types).filter(|((_, cast), _)| cast.is_none())
            {
                let (holds, name) = catalog::postgres_type(link, &id.to_string(), -1)?;
                if !values::fits(&slot.field.ty, &holds) {
                    let Field { name: field, ty } = &slot.field;
                    return Err(Report::failed(format!("`:{field}` is {ty}, but its place needs {name}")));
                }
                (slot.holds, *cast) = (holds, Some(name));
            }
            spell(&casts)
        };
        // PostgreSQL cannot explain a call.
        if !statement.is_call || link.dialect() == Dialect::MySql {
            link.rehearse(&sql, slots.len()).map_err(|error| link.report(&error))?;
        }
        Ok(Self { schema: schema.clone(), slots, key: Vec::new(), method: Method::each(link, sql)? })
    }
}

/// The column of each field.
fn match_columns<'a>(table: &TableName, all: &'a [Column], schema: &Schema) -> Result<Vec<&'a Column>> {
    let mut columns: Vec<&Column> = Vec::new();
    for Field { name, ty } in &schema.fields {
        let lower = name.to_lowercase();
        let mut alike = all.iter().filter(|column| column.name.to_lowercase() == lower);
        let only_alike = || alike.next().filter(|_| alike.next().is_none());
        let Some(column) = all.iter().find(|column| column.name == *name).or_else(only_alike) else {
            let help = match nearest(name, all.iter().map(|column| column.name.as_str())) {
                Some(near) => format!("did you mean `{near}`? `select` renames and drops fields"),
                None => "add the column, or drop the field with `select`".into(),
            };
            let report = Report::failed(format!("`{table}` has no column for the field `{name}`"));
            return Err(report
                .detail(format!("it has {}", list(all.iter().map(|column| column.name.clone()))))
                .help(help));
        };
        let (why, help) = if columns.iter().any(|used| used.name == column.name) {
            ("is also another field's".into(), "drop one of them with `select`")
        } else if column.is_generated {
            ("is generated".into(), "drop the field with `select`")
        } else if !values::fits(ty, &column.holds) {
            (format!("is {}", column.declared), "change either type; docs/sql.md lists those that go together")
        } else {
            columns.push(column);
            continue;
        };
        let message =
            format!("the field `{name}: {ty}` cannot go into `{table}`, whose column `{}` {why}", column.name);
        return Err(Report::failed(message).help(help));
    }
    if columns.is_empty() {
        return Err(Report::failed(format!("the stream has no field to put into `{table}`")));
    }
    Ok(columns)
}

fn names(dialect: Dialect, columns: &[&Column]) -> Vec<String> {
    columns.iter().map(|column| dialect.quote(&column.name)).collect()
}

fn no_index(table: &TableName, key: &[&Column]) -> Report {
    let key = list(key.iter().map(|column| column.name.clone()));
    Report::failed(format!("`{table}` has no unique index on exactly the `key` ({key})"))
        .help("make those columns its primary key, or add a unique index on them")
}

fn postgres_method(
    link: &mut Link,
    table: &TableName,
    columns: &[&Column],
    key: &[&Column],
    takes_copy: bool,
) -> Result<Method> {
    let (quoted, key_names) = (names(Dialect::Postgres, columns), names(Dialect::Postgres, key));
    let into = format!("{} ({})", table.quoted(Dialect::Postgres), quoted.join(", "));
    // In a select list, `unnest` streams its items, where in `FROM` it would store them first.
    let values = columns.iter().zip(1..).map(|(column, at)| format!("unnest(${at}::text[])::{}", column.cast));
    let mut insert = format!("INSERT INTO {into} OVERRIDING SYSTEM VALUE SELECT {}", list(values));
    if !key.is_empty() {
        let others = quoted.iter().filter(|name| !key_names.contains(name));
        let updates = list(others.map(|name| format!("{name} = excluded.{name}")));
        let action = if updates.is_empty() { "NOTHING".into() } else { format!("UPDATE SET {updates}") };
        insert += &format!(" ON CONFLICT ({}) DO {action}", key_names.join(", "));
    }
    link.rehearse(&insert, columns.len()).map_err(|error| match error.as_database_error() {
        Some(error) if error.code().is_some_and(|state| state == "42P10") => no_index(table, key),
        _ => link.report(&error),
    })?;
    Ok(if takes_copy && key.is_empty() {
        Method::Copy(format!("COPY {into} FROM STDIN"))
    } else {
        Method::Arrays(insert)
    })
}

fn mysql_method(link: &mut Link, table: &TableName, columns: &[&Column], key: &[&Column]) -> Result<Method> {
    let (quoted, key_names) = (names(Dialect::MySql, columns), names(Dialect::MySql, key));
    let head = format!("INSERT INTO {} ({}) VALUES ", table.quoted(Dialect::MySql), quoted.join(", "));
    let mut tail = String::new();
    if let Some(first) = key_names.first() {
        let indexes = catalog::mysql_unique_indexes(link, table)?;
        let is_key =
            |index: &Vec<String>| index.len() == key.len() && key.iter().all(|part| index.contains(&part.name));
        if !indexes.iter().any(is_key) {
            return Err(no_index(table, key));
        }
        let others = quoted.iter().filter(|name| !key_names.contains(name));
        let mut updates = Vec::from_iter(others.map(|name| format!("{name} = VALUES({name})")));
        if updates.is_empty() || !indexes.iter().all(is_key) {
            let same_key =
                Vec::from_iter(key_names.iter().map(|name| format!("{name} = VALUES({name})"))).join(" AND ");
            updates.insert(0, format!("{first} = IF({}{same_key}, 0, 1000)) > 0, {first}, NULL)", fault::OVERFLOW));
        }
        tail = format!(" ON DUPLICATE KEY UPDATE {}", updates.join(", "));
    }
    let row = format!("({})", vec!["?"; columns.len()].join(","));
    link.rehearse(&format!("{head}{row}{tail}"), columns.len()).map_err(|error| link.report(&error))?;
    Method::tuples(link, &head, &row, &tail)
}
