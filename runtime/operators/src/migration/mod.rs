//! Carries a table's stored state over to the types that new code keeps.

mod conversion;

use weir_plan::{Contents, Function, Operation, Plan};
use weir_record::{Batch, Param, Report, Result, Schema, StateSignature, Type, Value, encoded};
use weir_state::{Layout, Part, Section};

use self::conversion::Conversion;
use crate::OpenFunction;

/// The way from one layout of a table to another.
pub struct Migration(Kind);

enum Kind {
    /// The rows of this section end in a record, and then so many columns of the operator's own.
    Records(Section, Box<Conversion>, usize),
    /// For each state of a process function: what it was, its index now, and the way for its values.
    States(Vec<(StateSignature, usize, Conversion)>),
}

fn garbled() -> Report {
    Report::failed("the stored state does not have the types that its manifest gives")
}

impl Migration {
    /// How `node` takes over a table that was stored as `old`, and is now `new`. `None` if it can as it is.
    ///
    /// # Errors
    /// With what stands in the way, and as its remedy what would carry the state over.
    pub fn plan(plan: &Plan, node: usize, old: &Layout, new: &Layout) -> Result<Option<Self>> {
        let function = match &plan.nodes[node].operation {
            Operation::Window(windowed) if let Contents::Collect { function, .. } = &windowed.contents => {
                Some(&**function)
            }
            other => other.function(),
        };
        let records = |section, old: &Schema, new: &Schema| {
            let is_reducer = function.is_some_and(|function| function.signature.kind == weir_record::Kind::Reduce);
            let own = usize::from(section == Section::Entries && !is_reducer && end_in_own_column(old, new));
            let [old, new] =
                [old, new].map(|all| Type::Struct(Schema { fields: all.fields[..all.fields.len() - own].into() }));
            let declared = function.map(|function| function.signature.input.params.clone());
            let wanted = declared.map(|params| weir_record::Shape { bare: false, params }.as_param(""));
            let wanted = wanted.filter(|wanted| wanted.ty() == new).unwrap_or_else(|| Param::nullable("", &new));
            Ok(Kind::Records(section, Conversion::plan(plan, function, &old, &wanted)?.into(), own))
        };
        let kind = match (old, new, function) {
            _ if old == new => return Ok(None),
            (Layout::User(old), Layout::User(new), _) if new.starts_with(old) => return Ok(None),
            (Layout::User(old), _, Some(function)) => {
                old.iter().map(|state| plan_state(plan, function, state)).collect::<Result<_>>().map(Kind::States)
            }
            (Layout::Table(old), Layout::Table(new), _) => records(Section::Keys, old, new),
            (Layout::Timelines(old), Layout::Timelines(new), _) => records(Section::Entries, old, new),
            _ => Err(Report::invalid("it is kept in another way")),
        };
        kind.map(|kind| Some(Self(kind)))
    }

    fn conversions(&mut self) -> Vec<&mut Conversion> {
        match &mut self.0 {
            Kind::Records(_, conversion, _) => vec![conversion],
            Kind::States(states) => states.iter_mut().map(|(.., conversion)| conversion).collect(),
        }
    }

    /// Opens its functions, before the first part.
    ///
    /// # Errors
    /// If one cannot be opened.
    pub fn open(&mut self, open: &mut OpenFunction<'_>) -> Result<()> {
        self.conversions().into_iter().try_for_each(|conversion| conversion.open(open))
    }

    /// A stored part in the new layout.
    ///
    /// # Errors
    /// At the first value that a function fails on. No key is ever left out.
    pub fn apply(&mut self, (section, rows): Part) -> Result<Part> {
        let rows = match &mut self.0 {
            Kind::Records(of, conversion, own) if section == *of => convert_records(conversion, *own, &rows)?,
            Kind::States(states) if matches!(section, Section::Entries | Section::Broadcast) => {
                convert_entries(states, &rows)?
            }
            _ => rows,
        };
        Ok((section, rows))
    }
}

/// Windows and joins keep a record's `order` or `time` after its fields, with a number if one of those has that name.
fn end_in_own_column(old: &Schema, new: &Schema) -> bool {
    let stem = |schema: &Schema| {
        let last = schema.fields.last()?;
        let stem = last.name.trim_end_matches(|c: char| c == '_' || c.is_ascii_digit());
        ["order", "time"].into_iter().find(|own| *own == stem).map(|own| (own, last.ty.clone()))
    };
    stem(old).is_some() && stem(old) == stem(new)
}

fn plan_state(plan: &Plan, function: &Function, old: &StateSignature) -> Result<(StateSignature, usize, Conversion)> {
    let declared = &function.signature.process;
    let Some(at) = declared.states.iter().position(|state| state.name == old.name) else {
        return Err(Report::invalid(format!("the state `{}` is gone", old.name)).help("keep it, even if it is unused"));
    };
    if (old.kind, &old.key) != (declared.states[at].kind, &declared.states[at].key) {
        let report = Report::invalid(format!("the state `{old}` is now `{}`", declared.states[at]));
        return Err(report.help("keep it, and add the other under a new name"));
    }
    let conversion = Conversion::plan(plan, Some(function), &old.value, &declared.state_values[at]);
    let in_state = |report: Report| report.reworded(|message| format!("in the state `{}`, {message}", old.name));
    Ok((old.clone(), at, conversion.map_err(in_state)?))
}

fn convert_records(conversion: &mut Conversion, own: usize, rows: &Batch) -> Result<Batch> {
    let [old, new] = conversion.schemas();
    let split = rows.columns().len().checked_sub(old.fields.len() + own).ok_or_else(garbled)?;
    let (lead, rest) = rows.columns().split_at(split);
    let (record, own) = rest.split_at(old.fields.len());
    let records = Batch::new(rows.rows(), record.to_vec()).to_rows().into_iter().map(Value::Struct).collect();
    let converted = Vec::from_iter(conversion.apply(records)?.into_iter().map(|record| record.parts().to_vec()));
    Ok(Batch::new(rows.rows(), [lead, Batch::from_rows(&new, &converted).columns(), own].concat()))
}

/// Each row ends in a state's index and its data: a value, a list's items, or a map's key and value.
fn convert_entries(states: &mut [(StateSignature, usize, Conversion)], rows: &Batch) -> Result<Batch> {
    let (lead, last) = rows.columns().split_at(rows.columns().len().checked_sub(2).ok_or_else(garbled)?);
    let (mut values, mut entries) = (vec![Vec::new(); states.len()], Vec::new());
    for row in Batch::new(rows.rows(), last.to_vec()).to_rows() {
        let [Value::Int(at), Value::Bytes(data)] = &row[..] else { return Err(garbled()) };
        let (at, mut rest) = (*at as usize, &data[..]);
        let (state, ..) = states.get(at).ok_or_else(garbled)?;
        if let Some(key) = state.key.as_ref().filter(|_| !rest.is_empty()) {
            encoded::skip(key, &mut rest).ok_or_else(garbled)?;
        }
        let (key, before) = (data[..data.len() - rest.len()].to_vec(), values[at].len());
        while !rest.is_empty() {
            values[at].push(encoded::read(&state.value, &mut rest).ok_or_else(garbled)?);
        }
        entries.push((at, key, values[at].len() - before));
    }
    let converted = states.iter_mut().zip(values).map(|((.., conversion), values)| conversion.apply(values));
    let mut converted = converted.map(|values| values.map(Vec::into_iter)).collect::<Result<Vec<_>>>()?;
    let entries = entries.into_iter().map(|(at, mut data, count)| {
        converted[at].by_ref().take(count).for_each(|value| encoded::write(&value, &mut data));
        vec![Value::Int(states[at].1 as i64), Value::Bytes(data)]
    });
    let last = Batch::from_rows(&Schema::of([("state", Type::Int64), ("data", Type::Bytes)]), &Vec::from_iter(entries));
    Ok(Batch::new(rows.rows(), [lead, last.columns()].concat()))
}
