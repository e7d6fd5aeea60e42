//! One step's state as JSON lines: a line for each key's record, window, stored record, state entry or timer.

use arrow_array::ArrayRef;
use weir_formats::{Encoder, Format};
use weir_record::{Batch, MAX_TIME, Report, Result, Schema, StateKind, StateSignature, Type, Value, encoded};
use weir_state::{Layout, Part, Section};
use weir_storage::Storage;

use crate::merge::visit_current;
use crate::{StepState, shift_deadlines};

const MEMORY: u64 = 256 << 20;

type Row = Vec<Value>;

fn garbled() -> Report {
    Report::failed("the stored state does not have the types that its manifest gives")
}

/// Passes the lines to `write`, a batch at a time.
///
/// # Errors
/// If a file is damaged, or `write` fails.
pub fn export(storage: &Storage, step: &StepState, write: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()> {
    for (table, (layout, shares)) in step.layouts.iter().zip(&step.tables).enumerate() {
        let side = (step.layouts.len() > 1).then_some(if table == 0 { "left" } else { "right" });
        let mut lines = Lines { key: &step.meaning.key, side, write };
        for (at, share) in shares.iter().enumerate() {
            visit_current(storage, &share.segments, &share.groups, true, MEMORY, &mut |part| match (layout, part.0) {
                // Every subtask has the same.
                (_, Section::Broadcast) if at > 0 => Ok(()),
                (Layout::Table(schema), Section::Keys) => match step.meaning.ttl {
                    Some(ttl) => lines.records(schema, &shift_deadlines(part, ttl.duration).1, true),
                    None => lines.records(schema, &part.1, false),
                },
                (Layout::Timelines(schema), Section::Entries) => {
                    lines.spans(schema, &part.1, step.meaning.verb.starts_with("count"))
                }
                (Layout::User(_), Section::Timers) => lines.timers(&part.1),
                (Layout::User(states), Section::Entries | Section::Broadcast) => lines.entries(states, &part),
                _ => Ok(()),
            })?;
        }
    }
    Ok(())
}

struct Lines<'a> {
    key: &'a Schema,
    /// Which input of an interval join.
    side: Option<&'static str>,
    write: &'a mut dyn FnMut(&[u8]) -> Result<()>,
}

impl Lines<'_> {
    /// Writes rows that start with a key's bytes, or null, and then have `fields`.
    fn emit(&mut self, fields: Vec<(&str, Type)>, mut rows: Vec<Row>) -> Result<()> {
        for key in rows.iter_mut().filter_map(|row| row.first_mut()) {
            if let Value::Bytes(bytes) = key {
                *key = Value::Struct(encoded::key_values(self.key, bytes).ok_or_else(garbled)?);
            }
        }
        let mut schema = Schema::of([("key", Type::Struct(self.key.clone()))].into_iter().chain(fields));
        if self.key.fields.is_empty() {
            schema.fields.remove(0);
            rows.iter_mut().for_each(|row| drop(row.remove(0)));
        }
        let mut lines = Vec::new();
        Encoder::new(Format::Json, &schema).encode(&Batch::from_rows(&schema, &rows), "", &mut lines);
        (self.write)(&lines)
    }

    /// The rows of a part that has a key, `numbers` integers, and then a record, which becomes one value.
    fn with_record(schema: &Schema, part: &Batch, numbers: usize) -> Result<impl Iterator<Item = Row>> {
        let stored = part.columns().iter().skip(1 + numbers).map(|column: &ArrayRef| column.data_type().clone());
        if part.columns().len() <= numbers || !stored.eq(schema.fields.iter().map(|field| field.ty.arrow())) {
            return Err(garbled());
        }
        Ok(part.to_rows().into_iter().map(move |mut row| {
            let record = row.split_off(1 + numbers);
            row.push(Value::Struct(record));
            row
        }))
    }

    fn records(&mut self, schema: &Schema, part: &Batch, has_ttl: bool) -> Result<()> {
        let mut rows = Vec::from_iter(Self::with_record(schema, part, 1)?);
        let mut fields = vec![("expires", Type::Timestamp), ("value", Type::Struct(schema.clone()))];
        let never = Value::Int(i64::MAX);
        if has_ttl {
            rows.iter_mut().filter(|row| row[1] == never).for_each(|row| row[1] = Value::Null);
        } else {
            fields.remove(0);
            rows.iter_mut().for_each(|row| drop(row.remove(1)));
        }
        self.emit(fields, rows)
    }

    fn spans(&mut self, schema: &Schema, part: &Batch, is_count: bool) -> Result<()> {
        let mut rows = Vec::from_iter(Self::with_record(schema, part, 2)?);
        let Some(side) = self.side else {
            let bound = if is_count { Type::Int64 } else { Type::Timestamp };
            return self
                .emit(vec![("start", bound.clone()), ("end", bound), ("value", Type::Struct(schema.clone()))], rows);
        };
        // A join's records have their time as a last field, which the line has already.
        let own = Schema { fields: schema.fields[..schema.fields.len().saturating_sub(1)].to_vec() };
        for row in &mut rows {
            (row[1], row[3]) = (side.into(), Value::Struct(row[3].parts()[..own.fields.len()].to_vec()));
        }
        self.emit(vec![("side", Type::String), ("time", Type::Timestamp), ("value", Type::Struct(own))], rows)
    }

    fn timers(&mut self, part: &Batch) -> Result<()> {
        let timer = |row: Row| match &row[..] {
            [key, Value::Int(domain), Value::Bytes(time)] => {
                let time = i64::from_le_bytes(*time.first_chunk()?).clamp(-MAX_TIME, MAX_TIME);
                Some(vec![key.clone(), time.into(), if *domain == 0 { "event" } else { "processing" }.into()])
            }
            _ => None,
        };
        let rows = part.to_rows().into_iter().map(timer).collect::<Option<_>>().ok_or_else(garbled)?;
        self.emit(vec![("timer", Type::Timestamp), ("time", Type::String)], rows)
    }

    fn entries(&mut self, states: &[StateSignature], (section, part): &Part) -> Result<()> {
        let mut by_state = vec![Vec::new(); states.len()];
        for mut row in part.to_rows() {
            let (Some(Value::Bytes(data)), Some(Value::Int(at))) = (row.pop(), row.pop()) else {
                return Err(garbled());
            };
            let (state, mut data) = (states.get(at as usize).ok_or_else(garbled)?, &data[..]);
            if *section == Section::Broadcast && data.is_empty() {
                continue;
            }
            let mut line = vec![row.pop().unwrap_or_default(), state.name.as_str().into()];
            let (mut next, is_list) = (|ty| encoded::read(ty, &mut data), state.kind == StateKind::List);
            line.extend(state.key.iter().map(&mut next).collect::<Option<Vec<_>>>().ok_or_else(garbled)?);
            let items = std::iter::from_fn(|| next(&state.value));
            line.push(if is_list { Value::List(items.collect()) } else { items.last().ok_or_else(garbled)? });
            by_state[at as usize].push(line);
        }
        for (state, rows) in states.iter().zip(by_state).filter(|(_, rows)| !rows.is_empty()) {
            let value = if state.kind == StateKind::List {
                Type::List(state.value.clone().into())
            } else {
                state.value.clone()
            };
            let entry = state.key.clone().map(|key| ("entry", key));
            self.emit([("state", Type::String)].into_iter().chain(entry).chain([("value", value)]).collect(), rows)?;
        }
        Ok(())
    }
}
