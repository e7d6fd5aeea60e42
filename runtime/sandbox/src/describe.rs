//! Checks what a module says about its functions.

use std::collections::HashSet;

use weir_record::{
    Declared, Kind, MAX_NESTING, Param, ProcessSignature, Shape, Signature, StateKind, StateSignature, Type,
};

use crate::columns::Malformed;
use crate::wire;

/// A change names its state in one byte.
const MAX_STATES: usize = 256;

/// What each of a module's interfaces describes.
pub struct Described {
    pub plain: Vec<wire::Signature>,
    pub processes: Vec<wire::ProcessSignature>,
    pub sources: Vec<wire::SourceSignature>,
    pub sinks: Vec<wire::SinkSignature>,
}

pub fn signatures(Described { plain, processes, sources, sinks }: Described) -> Result<Vec<Signature>, Malformed> {
    let all = (plain.into_iter().map(|it| (it.name.clone(), signature(it))))
        .chain(processes.into_iter().map(|it| (it.name.clone(), process(it))))
        .chain(sources.into_iter().map(|it| (it.name.clone(), source(it))))
        .chain(sinks.into_iter().map(|it| (it.name.clone(), sink(it))));
    let all = all.map(|(name, checked)| checked.map_err(|fault| format!("in function `{name}`, {fault}")));
    let all: Vec<_> = all.collect::<Result<_, _>>()?;
    distinct("function", all.iter().map(|function| function.name.as_str()))?;
    Ok(all)
}

fn source(
    wire::SourceSignature { name, output, position, config }: wire::SourceSignature,
) -> Result<Signature, Malformed> {
    // Records of no fields could claim billions of rows in no bytes at all.
    if output.fields.is_empty() {
        return Err("a source's records have no fields".into());
    }
    Ok(Signature { config: shape(config)?, ..Signature::plain(&name, Kind::Source, shape(position)?, shape(output)?) })
}

fn sink(wire::SinkSignature { name, input, config }: wire::SinkSignature) -> Result<Signature, Malformed> {
    Ok(Signature { config: shape(config)?, ..Signature::plain(&name, Kind::Sink, shape(input)?, Shape::default()) })
}

fn process(function: wire::ProcessSignature) -> Result<Signature, Malformed> {
    distinct("state", function.states.iter().map(|state| state.name.as_str()))?;
    distinct("side output", function.side_outputs.iter().map(|(name, _)| name.as_str()))?;
    let side_outputs = function.side_outputs.into_iter().map(|(name, side)| shape(side).map(|side| (name, side)));
    let (states, state_values) = function.states.into_iter().map(state).collect::<Result<_, _>>()?;
    let process = ProcessSignature {
        right: function.right.map(shape).transpose()?,
        states,
        state_values,
        side_outputs: side_outputs.collect::<Result<_, _>>()?,
        has_timers: function.has_timers,
    };
    if process.states.len() > MAX_STATES {
        return Err(format!("there are more than {MAX_STATES} states"));
    } else if function.is_window && process != ProcessSignature::default() {
        return Err("a window function has state, timers, a second input or side outputs".into());
    }
    let kind = if function.is_window { Kind::Window } else { Kind::Process };
    let plain = Signature::plain(&function.name, kind, shape(function.input)?, shape(function.output)?);
    Ok(Signature { config: shape(function.config)?, key: shape(function.key)?, process, ..plain })
}

fn state(
    wire::StateSignature { name, kind, types }: wire::StateSignature,
) -> Result<(StateSignature, Param), Malformed> {
    let kind = match kind {
        wire::StateKind::Value => StateKind::Value,
        wire::StateKind::List => StateKind::List,
        wire::StateKind::Map => StateKind::Map,
        wire::StateKind::Broadcast => StateKind::Broadcast,
    };
    let mut types = types.into_iter();
    let key = matches!(kind, StateKind::Map | StateKind::Broadcast).then(|| param(&mut types, 0)).transpose()?;
    let value = param(&mut types, 0)?;
    if types.len() > 0 {
        return Err(format!("the state `{name}` has too many types"));
    }
    Ok((StateSignature { name, kind, key: key.map(|key| key.ty()), value: value.ty() }, value))
}

fn signature(function: wire::Signature) -> Result<Signature, Malformed> {
    let input = shape(function.input)?;
    let (kind, output) = match function.kind {
        wire::FunctionKind::Map => (Kind::Map, shape(function.output)?),
        wire::FunctionKind::FlatMap => (Kind::FlatMap, shape(function.output)?),
        wire::FunctionKind::Key => (Kind::Key, shape(function.output)?),
        wire::FunctionKind::Migrate => (Kind::Migrate, shape(function.output)?),
        wire::FunctionKind::Filter => (Kind::Filter, Shape::default()),
        wire::FunctionKind::Reduce => (Kind::Reduce, input.clone()),
        wire::FunctionKind::Partition => {
            (Kind::Partition, Shape { bare: true, params: vec![Param::required("value", Type::Int32)] })
        }
    };
    Ok(Signature { config: shape(function.config)?, ..Signature::plain(&function.name, kind, input, output) })
}

fn shape(wire::Shape { bare, fields }: wire::Shape) -> Result<Shape, Malformed> {
    let (mut fields, mut params) = (fields.into_iter(), Vec::new());
    while fields.len() > 0 {
        params.push(param(&mut fields, 0)?);
    }
    match &mut params[..] {
        [only] if bare => only.name = "value".into(),
        _ if bare => return Err("a bare value must have exactly one field".into()),
        params => distinct("field", params.iter().map(|param| param.name.as_str()))?,
    }
    Ok(Shape { bare, params })
}

fn param(fields: &mut std::vec::IntoIter<wire::Field>, depth: usize) -> Result<Param, Malformed> {
    let wire::Field { name, kind, optional, children } = fields.next().ok_or("a list or struct lacks its fields")?;
    let declared = match kind {
        wire::Kind::List | wire::Kind::Struct if depth == MAX_NESTING => {
            return Err(format!("types nest more than {MAX_NESTING} deep"));
        }
        wire::Kind::List => Declared::List(Box::new(param(fields, depth + 1)?)),
        // A list of empty structs could claim billions of items in no bytes at all.
        wire::Kind::Struct if children == 0 => return Err(format!("the struct `{name}` has no fields")),
        wire::Kind::Struct => {
            let params = (0..children).map(|_| param(fields, depth + 1)).collect::<Result<Vec<_>, _>>()?;
            distinct("field", params.iter().map(|param| param.name.as_str()))?;
            Declared::Struct(params)
        }
        wire::Kind::Bool => Declared::Scalar(Type::Bool),
        wire::Kind::Int32 => Declared::Scalar(Type::Int32),
        wire::Kind::Int64 => Declared::Scalar(Type::Int64),
        wire::Kind::Float64 => Declared::Scalar(Type::Float64),
        wire::Kind::String => Declared::Scalar(Type::String),
        wire::Kind::Bytes => Declared::Scalar(Type::Bytes),
        wire::Kind::Timestamp => Declared::Scalar(Type::Timestamp),
        wire::Kind::Json => Declared::Scalar(Type::Json),
    };
    Ok(Param { name, optional, declared })
}

fn distinct<'a>(what: &str, mut names: impl Iterator<Item = &'a str>) -> Result<(), Malformed> {
    let mut seen = HashSet::new();
    names.find(|name| !seen.insert(*name)).map_or(Ok(()), |name| Err(format!("there is more than one {what} `{name}`")))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::wire::Kind::{Int64, List, Struct};

    fn described(bare: bool, fields: &[(&str, wire::Kind, u32)]) -> Result<Shape, Malformed> {
        let field =
            |&(name, kind, children): &(&str, _, _)| wire::Field { name: name.into(), kind, optional: false, children };
        shape(wire::Shape { bare, fields: fields.iter().map(field).collect() })
    }

    #[test]
    fn flattened_fields_nest_again() {
        let shape = described(false, &[("a", List, 1), ("", Struct, 1), ("b", Int64, 0), ("c", Int64, 0)]);
        assert_eq!(shape.unwrap().schema().to_string(), "{ a: [{ b: int64 }], c: int64 }");
    }

    #[test]
    fn impossible_shapes_are_refused() {
        assert!(described(true, &[]).is_err());
        assert!(described(false, &[("a", Struct, u32::MAX), ("b", Int64, 0)]).is_err());
        assert!(described(false, &[("a", Struct, 0)]).is_err());
        assert!(described(false, &[("a", Int64, 0), ("a", Int64, 0)]).is_err());
        assert!(described(false, &vec![("a", List, 1); 100_000]).unwrap_err().contains("deep"));
    }
}
