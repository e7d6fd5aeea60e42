//! `partition_by`: folders such as `country=DE/date=2026-03-01`, as Hive names them.

use std::collections::HashMap;
use std::fmt::Write;

use jiff::Timestamp;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, Serialize};
use weir_options::Node;
use weir_record::{Batch, FieldPath, Report, Result, Schema, Type, Value, shortened};

pub(super) const NULL: &str = "__HIVE_DEFAULT_PARTITION__";

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

/// What file systems allow a name, and what S3 leaves for the folders of a key.
const MAX_NAME: usize = 255;
const MAX_PATH: usize = 700;

const HOUR: i64 = 3_600_000;

/// The levels of a sink's folders, outermost first.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Folders(Vec<Level>);

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Level {
    name: String,
    /// `None` for event time.
    field: Option<FieldPath>,
    /// How a time is written, if it is one.
    pattern: Option<String>,
}

/// Whether a folder's name is of the kind that a level has.
pub(super) fn is_level(name: &str) -> bool {
    name.contains('=') && !name.starts_with(['.', '_', '='])
}

impl Level {
    fn of_field(node: &Node, schema: &Schema) -> Result<Self> {
        let (path, field) = schema.resolve(node.text()?).map_err(|report| report.at(&node.place))?;
        let refuse =
            |help: String| Err(node.error(format!("`{}: {}` cannot name folders", field.name, field.ty)).help(help));
        match field.ty {
            _ if !is_level(&format!("{}=", field.name)) => refuse("readers skip such folders; rename the field".into()),
            Type::String | Type::Int32 | Type::Int64 | Type::Bool => {
                Ok(Self { name: field.name.clone(), field: Some(path), pattern: None })
            }
            Type::Timestamp => refuse(format!("give a unit, as in `{{ time: day, field: {} }}`", field.name)),
            _ => refuse("use a string, an integer or a bool".into()),
        }
    }

    fn of_time(node: &Node, schema: &Schema) -> Result<Vec<Self>> {
        let table = node.table("a time in `partition_by`", &["time", "field"])?;
        let (date, hour, month) = (("date", "%Y-%m-%d"), ("hour", "%H"), ("month", "%Y-%m"));
        let units = [("hour", vec![date, hour]), ("day", vec![date]), ("month", vec![month])];
        let levels = table.require("time", "day")?.choice("unit of time", &units)?;
        let field =
            table.optional("field", |node| match schema.resolve(node.text()?).map_err(|it| it.at(&node.place))? {
                (path, field) if field.ty == Type::Timestamp => Ok(path),
                (_, field) => Err(node.error(format!("`{}` is no timestamp", field.name)).help("declare it as one")),
            })?;
        let level = |(name, pattern): (&str, &str)| Self {
            name: name.into(),
            field: field.clone(),
            pattern: Some(pattern.into()),
        };
        Ok(levels.into_iter().map(level).collect())
    }

    /// The column that its folders stand for.
    fn column(&self) -> Option<usize> {
        self.field.as_ref().filter(|path| self.pattern.is_none() && path.0.len() == 1).map(FieldPath::column)
    }

    fn write(&self, value: &Value, out: &mut String) -> Result<()> {
        let (start, unfit) = (out.len(), |what: String, help: &str| {
            Err(Report::failed(format!("{what}, which cannot name a folder"))
                .help(format!("{help} in an earlier step")))
        });
        let _ = write!(out, "{}=", utf8_percent_encode(&self.name, ESCAPED));
        let _ = match (value, &self.pattern) {
            (&Value::Int(time), Some(pattern)) => match Timestamp::from_millisecond(time) {
                Ok(time) => write!(out, "{}", time.strftime(pattern)),
                Err(_) => return unfit(format!("a record's time is {time} ms, beyond the calendar"), "filter it out"),
            },
            (Value::Int(number), None) => write!(out, "{number}"),
            (Value::Bool(flag), _) => write!(out, "{flag}"),
            (Value::Text(text), _) if text == NULL => write!(out, "%5F{}", &NULL[1..]),
            (Value::Text(text), _) => write!(out, "{}", utf8_percent_encode(text, ESCAPED)),
            _ => out.write_str(NULL),
        };
        if out.len() - start > MAX_NAME || out.len() > MAX_PATH {
            return unfit(format!("a record has the long value `{}`", shortened(&out[start..])), "shorten it");
        }
        out.push('/');
        Ok(())
    }
}

impl Folders {
    pub fn parse(node: &Node, schema: &Schema) -> Result<Self> {
        let mut levels = Vec::<Level>::new();
        for entry in node.one_or_more() {
            for level in
                if entry.is_map() { Level::of_time(entry, schema)? } else { vec![Level::of_field(entry, schema)?] }
            {
                // A reader would take the folder for that field.
                let fields =
                    schema.names().enumerate().filter(|(at, _)| level.column() != Some(*at)).map(|(_, name)| name);
                let mut taken = fields.chain(levels.iter().map(|other| &other.name[..]));
                if taken.any(|name| name.to_lowercase() == level.name.to_lowercase()) {
                    let report = entry
                        .error(format!("its folders would be named `{}=`, as a field or another level is", level.name));
                    return Err(report.help("rename that field with `select`, or take one level out"));
                }
                levels.push(level);
            }
        }
        Ok(Self(levels))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn uses_event_time(&self) -> bool {
        self.0.iter().any(|level| level.field.is_none())
    }

    /// Whether the folders hold all there is to know of a column.
    pub fn stand_for(&self, column: usize) -> bool {
        self.0.iter().any(|level| level.column() == Some(column))
    }

    /// A batch's records by their folder, which is empty or ends in `/`.
    pub fn deal(&self, batch: &Batch) -> Result<Vec<(String, Batch)>> {
        if self.is_empty() {
            return Ok(vec![(String::new(), batch.clone())]);
        }
        let columns = self.0.iter().map(|level| level.field.as_ref().map(|path| batch.field(path)).transpose());
        let (columns, times) = (columns.collect::<Result<Vec<_>>>()?, batch.times.as_deref().unwrap_or_default());
        let (mut rows, mut folder, mut values) = (HashMap::<String, Vec<u32>>::new(), String::new(), Vec::new());
        for row in 0..batch.rows() {
            let mut is_same = row > 0;
            values.resize(self.0.len(), Value::Null);
            for ((level, column), last) in self.0.iter().zip(&columns).zip(&mut values) {
                let time = || times.get(row).map_or(Value::Null, |&time| Value::Int(time));
                let value = match column.as_ref().map_or_else(time, |column| Value::at(column, row)) {
                    Value::Int(time) if level.pattern.is_some() => {
                        Value::Int(time.saturating_sub(time.rem_euclid(HOUR)))
                    }
                    value => value,
                };
                is_same &= *last == value;
                *last = value;
            }
            if !is_same {
                folder.clear();
                self.0.iter().zip(&values).try_for_each(|(level, value)| level.write(value, &mut folder))?;
            }
            match rows.get_mut(&folder) {
                Some(own) => own.push(row as u32),
                None => drop(rows.insert(folder.clone(), vec![row as u32])),
            }
        }
        let plain = Batch::new(batch.rows(), batch.columns().to_vec());
        rows.into_iter().map(|(folder, rows)| Ok((folder, plain.take(&rows.into())?))).collect()
    }
}
