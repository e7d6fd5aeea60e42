//! What the database says of a table, its columns and their types.

use std::collections::BTreeMap;

use weir_record::{Report, Result};

use super::dialect::{Dialect, TableName};
use super::link::Link;

/// What a column holds, as far as that decides how a value is written, and which values would be changed on the way.
#[derive(Clone, Debug, PartialEq)]
pub enum Holds {
    Bool,
    /// Also a decimal with no places.
    Integer,
    /// MySQL's, which takes a number below 100 for a year near 2000.
    Year,
    /// MySQL's, which takes the codes of a text's characters.
    Bits,
    Decimal,
    /// With so many bits of precision.
    Float(u32),
    /// Up to so many characters.
    Text(usize),
    /// Perhaps exactly so many.
    Bytes(Option<usize>),
    Json,
    /// In steps of so many microseconds.
    Time(i64),
    /// A time of day, likewise.
    Clock(i64),
    /// MySQL's enum or set, with its declaration.
    Choice(String),
    Array(Box<Holds>),
    /// Something that the database reads from text, such as a UUID.
    Other,
}

pub const DAY: i64 = 86_400_000_000;

impl Holds {
    pub fn is_whole(&self) -> bool {
        matches!(self, Self::Integer | Self::Year | Self::Bits)
    }

    pub fn is_number(&self) -> bool {
        self.is_whole() || matches!(self, Self::Decimal | Self::Float(_))
    }
}

fn step(fraction_digits: u32) -> i64 {
    10_i64.pow(6 - fraction_digits.min(6))
}

pub struct Column {
    pub name: String,
    /// Its type as it was declared.
    pub declared: String,
    pub holds: Holds,
    /// PostgreSQL's name for its type, with no length: a cast to that would cut a value short, where storing it fails.
    pub cast: String,
    pub is_required: bool,
    pub is_generated: bool,
    /// MySQL stores the present time for a null in a `timestamp NOT NULL`.
    pub replaces_null: bool,
}

pub struct Table {
    /// One may fill a required column.
    pub has_triggers: bool,
    /// Whether PostgreSQL's `COPY` treats it as `INSERT` does.
    pub takes_copy: bool,
}

const POSTGRES_TABLE: &str = "SELECT
    EXISTS (SELECT FROM pg_trigger WHERE NOT tgisinternal
        AND (tgrelid = c.oid OR tgrelid IN (SELECT relid FROM pg_partition_tree(c.oid))))::text,
    (relkind IN ('r', 'p') AND NOT relrowsecurity AND NOT relhasrules)::text
    FROM pg_class c WHERE c.oid = to_regclass($1) AND relkind IN ('r', 'p', 'v', 'f')";
const POSTGRES_COLUMNS: &str =
    "SELECT attname::text, format_type(atttypid, atttypmod), atttypid::text, atttypmod::text,
    ((attnotnull OR typnotnull) AND NOT atthasdef AND attidentity = '' AND typdefault IS NULL)::text,
    (attgenerated <> '')::text
    FROM pg_attribute JOIN pg_type t ON t.oid = atttypid
    WHERE attrelid = to_regclass($1) AND attnum > 0 AND NOT attisdropped ORDER BY attnum";
const POSTGRES_TYPE: &str = "SELECT typname::text, format_type(oid, -1), typbasetype::text, typtypmod::text,
    CASE WHEN typcategory = 'A' THEN typelem ELSE 0::oid END::text FROM pg_type WHERE oid = $1::oid";

/// Takes a schema, which is empty for the URL's database, and a table.
const MYSQL_WHICH: &str = "table_schema = COALESCE(NULLIF(?, ''), DATABASE()) AND table_name = ?";

fn mysql_which(table: &TableName) -> [&str; 2] {
    [table.schema.as_deref().unwrap_or_default(), &table.name]
}

/// # Errors
/// Also if the table has no transactions.
pub fn find(link: &mut Link, table: &TableName) -> Result<Option<Table>> {
    if link.dialect() == Dialect::Postgres {
        let found = link.ask(POSTGRES_TABLE, &[&table.quoted(Dialect::Postgres)])?.pop();
        // While `COPY` sends, nothing reads what a trigger prints, and both sides could wait for ever.
        return Ok(found.map(|row| Table { has_triggers: row[0] == "true", takes_copy: row == ["false", "true"] }));
    }
    let sql = format!(
        "SELECT COALESCE(t.engine, 'a view'), e.transactions
        FROM information_schema.tables t LEFT JOIN information_schema.engines e ON e.engine = t.engine
        WHERE {MYSQL_WHICH}"
    );
    let Some(row) = link.ask(&sql, &mysql_which(table))?.pop() else { return Ok(None) };
    if row[1] != "YES" {
        let report = Report::failed(format!("`{table}` is {}, not a table with transactions", row[0]));
        return Err(report.help("use a table with `ENGINE = InnoDB`"));
    }
    let which = MYSQL_WHICH.replace("table_schema", "event_object_schema").replace("table_name", "event_object_table");
    let sql = format!("SELECT trigger_name FROM information_schema.triggers WHERE {which}");
    Ok(Some(Table { has_triggers: !link.ask(&sql, &mysql_which(table))?.is_empty(), takes_copy: false }))
}

pub fn columns(link: &mut Link, table: &TableName) -> Result<Vec<Column>> {
    if link.dialect() == Dialect::MySql {
        let sql = format!(
            "SELECT column_name, column_type, data_type, extra,
            CAST(COALESCE(numeric_scale, datetime_precision, character_maximum_length) AS CHAR),
            CAST(is_nullable = 'NO' AND column_default IS NULL AS CHAR), is_nullable
            FROM information_schema.columns WHERE {MYSQL_WHICH} ORDER BY ordinal_position"
        );
        return Ok(link.ask(&sql, &mysql_which(table))?.iter().map(|row| mysql_column(row)).collect());
    }
    let (mut columns, mut types) = (Vec::new(), BTreeMap::new());
    for row in link.ask(POSTGRES_COLUMNS, &[&table.quoted(Dialect::Postgres)])? {
        let ty = (row[2].clone(), row[3].parse().unwrap_or(-1));
        let (holds, cast) = match types.get(&ty) {
            Some(known) => Clone::clone(known),
            None => postgres_type(link, &ty.0, ty.1)?,
        };
        types.insert(ty, (holds.clone(), cast.clone()));
        let (is_required, is_generated) = (row[4] == "true", row[5] == "true");
        columns.push(Column {
            name: row[0].clone(),
            declared: row[1].clone(),
            holds,
            cast,
            is_required,
            is_generated,
            replaces_null: false,
        });
    }
    Ok(columns)
}

fn mysql_column(row: &[String]) -> Column {
    let (extra, size) = (row[3].to_ascii_lowercase(), row[4].parse::<u32>().unwrap_or(0));
    let holds = match row[2].as_str() {
        "tinyint" | "smallint" | "mediumint" | "int" | "bigint" => Holds::Integer,
        "year" => Holds::Year,
        "bit" => Holds::Bits,
        "enum" | "set" => Holds::Choice(row[1].clone()),
        "decimal" if size == 0 => Holds::Integer,
        "decimal" => Holds::Decimal,
        "float" => Holds::Float(f32::MANTISSA_DIGITS),
        "double" => Holds::Float(f64::MANTISSA_DIGITS),
        "char" | "varchar" | "tinytext" | "text" | "mediumtext" | "longtext" => Holds::Text(size as usize),
        "binary" => Holds::Bytes(Some(size as usize)),
        "varbinary" | "tinyblob" | "blob" | "mediumblob" | "longblob" => Holds::Bytes(None),
        "json" => Holds::Json,
        "date" => Holds::Time(DAY),
        "datetime" | "timestamp" => Holds::Time(step(size)),
        "time" => Holds::Clock(step(size)),
        _ => Holds::Other,
    };
    let is_generated = extra.contains("virtual") || extra.contains("stored");
    let is_required = row[5] == "1" && !is_generated && !extra.contains("auto_increment");
    let (name, declared, replaces_null) = (row[0].clone(), row[1].clone(), row[2] == "timestamp" && row[6] == "NO");
    Column { name, declared, holds, cast: String::new(), is_required, is_generated, replaces_null }
}

/// What a type holds, and its [`Column::cast`]. The `modifier` encodes a length or precision, or is -1.
pub fn postgres_type(link: &mut Link, id: &str, modifier: i32) -> Result<(Holds, String)> {
    let row = link.ask(POSTGRES_TYPE, &[id])?.pop();
    let Some([name, cast, base, base_modifier, item]) = row.and_then(|row| <[String; 5]>::try_from(row).ok()) else {
        return Err(Report::temporary("a column's type was dropped while it was looked up"));
    };
    if base != "0" {
        return postgres_type(link, &base, base_modifier.parse().unwrap_or(-1));
    }
    if item != "0" {
        let (holds, cast) = postgres_type(link, &item, modifier)?;
        return Ok((Holds::Array(holds.into()), cast + "[]"));
    }
    // Lengths and scales are stored with 4 added. A scale is the low 11 bits, of which the highest is its sign.
    let size = usize::try_from(modifier - 4).ok();
    let holds = match name.as_str() {
        "bool" => Holds::Bool,
        "int2" | "int4" | "int8" => Holds::Integer,
        "numeric" if size.is_some_and(|size| !(1..0x400).contains(&(size & 0x7ff))) => Holds::Integer,
        "numeric" => Holds::Decimal,
        "float4" => Holds::Float(f32::MANTISSA_DIGITS),
        "float8" => Holds::Float(f64::MANTISSA_DIGITS),
        "text" | "varchar" | "bpchar" | "citext" => Holds::Text(size.unwrap_or(usize::MAX)),
        "bytea" => Holds::Bytes(None),
        "json" | "jsonb" => Holds::Json,
        "date" => Holds::Time(DAY),
        "timestamp" | "timestamptz" => Holds::Time(step(modifier.try_into().unwrap_or(6))),
        "time" => Holds::Clock(step(modifier.try_into().unwrap_or(6))),
        _ => Holds::Other,
    };
    Ok((holds, cast))
}

/// The columns of each unique index of a MySQL table. One that covers only part of a value has an empty name.
pub fn mysql_unique_indexes(link: &mut Link, table: &TableName) -> Result<Vec<Vec<String>>> {
    let sql = format!(
        "SELECT index_name, IF(sub_part IS NULL, column_name, '')
        FROM information_schema.statistics WHERE {MYSQL_WHICH} AND non_unique = 0"
    );
    let mut indexes = BTreeMap::<String, Vec<String>>::new();
    for row in link.ask(&sql, &mysql_which(table))? {
        indexes.entry(row[0].clone()).or_default().push(row[1].clone());
    }
    Ok(indexes.into_values().collect())
}
