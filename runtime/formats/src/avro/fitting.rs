//! Matches a sink's fields to the schema that it writes with.

use std::collections::HashMap;

use weir_record::{Schema, Type};

use super::Parts;
use super::binary::put_long;
use super::defaults::default_of;
use super::mapping::{map_values, scalar};
use super::schema::{AvroSchema, Decimal, Field, Id, Length, Node, Types};
use crate::fault::quoted;

/// How to write one column's values.
pub(super) struct Slot {
    /// The field's path and its Avro type, for messages.
    pub path: String,
    pub target: String,
    /// The branches of its union for a null and for any other value, where it has them.
    pub null: Option<i64>,
    pub branch: Option<i64>,
    pub put: Put,
}

pub(super) enum Put {
    Bool,
    Int,
    /// A whole number times this.
    Long(i64),
    Date,
    Float,
    Double,
    Bytes(Length),
    Enum(HashMap<Vec<u8>, i64>),
    Decimal(Decimal),
    Uuid,
    List(Box<Slot>),
    Map(Box<Slot>),
    Record(Vec<Source>),
}

/// Where the value of an Avro field comes from.
pub(super) enum Source {
    Column(usize, Slot),
    Constant(Vec<u8>),
}

/// What makes up a message, in order, or why the schema cannot hold such records.
pub(super) fn fit(schema: &AvroSchema, fields: &Schema) -> Result<Vec<Source>, String> {
    let mut types = Types::default();
    let root = types.add(schema)?;
    let mut fitter = Fitter { types: &types, parts: Parts::default() };
    match (&types[root], &fields.fields[..]) {
        (Node::Record(written), _) => fitter.sources(written, fields, ""),
        (_, [only]) => Ok(vec![Source::Column(0, fitter.slot(root, &only.ty, &only.name)?)]),
        _ => Err(format!("it is {}, which holds one field", types.describe(root))),
    }
}

struct Fitter<'a> {
    types: &'a Types,
    parts: Parts,
}

impl Fitter<'_> {
    fn sources(&mut self, written: &[Field], fields: &Schema, prefix: &str) -> Result<Vec<Source>, String> {
        let path = |name: &str| format!("{prefix}{name}");
        if let Some(extra) = fields.names().find(|name| written.iter().all(|field| field.name != *name)) {
            return Err(format!("it has no field {}", quoted(&path(extra))));
        }
        let source = |field: &Field| match fields.position(&field.name) {
            Some(at) => Ok(Source::Column(at, self.slot(field.ty, &fields.fields[at].ty, &path(&field.name))?)),
            None => {
                let default = default_of(field, self.types, &mut self.parts)?;
                let null = || {
                    let mut bytes = Vec::new();
                    put_long(self.null_branch(field.ty)?, &mut bytes);
                    Some(bytes)
                };
                let lacking =
                    || format!("its field {} has no default, and the stream lacks it", quoted(&path(&field.name)));
                default.or_else(null).map(Source::Constant).ok_or_else(lacking)
            }
        };
        written.iter().map(source).collect()
    }

    fn null_branch(&self, id: Id) -> Option<i64> {
        let Node::Union(branches) = &self.types[id] else { return None };
        branches.iter().position(|&branch| matches!(self.types[branch], Node::Null)).map(|at| at as i64)
    }

    fn slot(&mut self, id: Id, ty: &Type, path: &str) -> Result<Slot, String> {
        let types = self.types;
        let mut choices = match &types[id] {
            Node::Union(branches) => Vec::from_iter(branches.iter().copied().zip((0..).map(Some))),
            _ => vec![(id, None)],
        };
        // A branch of the field's own type comes before one that it converts to, and the widest of those first.
        choices.sort_by_key(|&(id, _)| {
            (scalar(&types[id]).as_ref() != Some(ty), !matches!(types[id], Node::String | Node::Double | Node::Time(1)))
        });
        let mut why = None;
        for (choice, branch) in choices {
            self.parts.count()?;
            match self.put(choice, ty, path) {
                Ok(Some(put)) => {
                    let (path, target) = (path.into(), types.describe(choice));
                    return Ok(Slot { path, target, null: self.null_branch(id), branch, put });
                }
                Ok(None) => {}
                Err(inner) => why = why.or(Some(inner)),
            }
        }
        Err(why
            .unwrap_or_else(|| format!("its field {} is {}, which cannot hold {ty}", quoted(path), types.describe(id))))
    }

    /// `None` if the types do not go together, and an error if only some part of them does not.
    fn put(&mut self, id: Id, ty: &Type, path: &str) -> Result<Option<Put>, String> {
        let types = self.types;
        Ok(Some(match (ty, &types[id]) {
            (Type::Bool, Node::Bool) => Put::Bool,
            (Type::Int32 | Type::Int64, Node::Int | Node::Date) => Put::Int,
            (Type::Int32 | Type::Int64 | Type::Timestamp, Node::Long) | (Type::Int64, Node::Time(_)) => Put::Long(1),
            (Type::Timestamp, Node::Time(unit)) => Put::Long(*unit),
            (Type::Timestamp, Node::Date) => Put::Date,
            (_, Node::Float) if ty.is_number() => Put::Float,
            (_, Node::Double) if ty.is_number() => Put::Double,
            (_, Node::Decimal(decimal)) if ty.is_number() || *ty == Type::String => Put::Decimal(*decimal),
            (Type::String | Type::Json, Node::String) | (Type::Json, Node::JsonText) => Put::Bytes(Length::Prefixed),
            (Type::String | Type::Bytes, Node::Bytes(length)) => Put::Bytes(*length),
            (Type::String, Node::Enum(symbols)) => {
                Put::Enum(symbols.iter().map(|symbol| symbol.clone().into_bytes()).zip(0..).collect())
            }
            (Type::String, Node::Uuid) => Put::Uuid,
            (Type::List(item), &Node::Array(id)) => Put::List(self.slot(id, item, &format!("{path}[]"))?.into()),
            (Type::List(item), &Node::Map(id)) if let Some(value) = map_values(item) => {
                Put::Map(self.slot(id, value, &format!("{path}[].value"))?.into())
            }
            (Type::Struct(fields), Node::Record(written)) => {
                Put::Record(self.sources(written, fields, &format!("{path}."))?)
            }
            _ => return Ok(None),
        }))
    }
}
