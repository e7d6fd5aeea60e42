//! Matches the schema that a message was written with to the fields that a source reads.

use weir_record::{Schema, Type};

use super::Parts;
use super::defaults::default_of;
use super::mapping::{WHOLE_VALUE, map_values};
use super::schema::{AvroSchema, Field, Id, Length, Node, Types};
use crate::Fault;
use crate::fault::quoted;

/// How to read the messages of one schema.
#[derive(Debug)]
pub struct AvroPlan {
    pub(super) types: Types,
    /// A record, or a union of records.
    pub(super) root: Step,
    /// Whether the source's types came from the registry, so that nobody has asked for a value to be rounded.
    pub(super) is_inferred: bool,
}

/// How to read one value into its column.
#[derive(Debug)]
pub(super) enum Step {
    Null,
    Bool,
    Int,
    Long,
    Float,
    Double,
    Text,
    Bytes(Length),
    Union(Vec<Step>),
    Date,
    /// A time finer than a timestamp, with how many of its units make a millisecond.
    Time(i64),
    WholeAsFloat,
    /// A value that is read from its text.
    Spelled(Id),
    Json(Id),
    /// Each with the bytes that an item takes up in its columns.
    List(Box<Step>, usize),
    Map(Box<Step>, usize),
    Record(Vec<Member>),
    /// Only a message that has such a value is bad, since it may be one branch of a union.
    Misfit(Box<Fault>),
}

#[derive(Debug)]
pub(super) enum Member {
    /// A value for the column of this number.
    Read(usize, Step),
    Skip(Id),
    /// A column that the writer has no field for, with the bytes that stand in for the message's.
    Absent(usize, Step, Vec<u8>),
}

impl AvroPlan {
    /// `reader` is the schema that `fields` came from, if any. It gives defaults and aliases.
    ///
    /// # Errors
    /// With why the writer's schema cannot be used.
    pub fn new(writer: &AvroSchema, fields: &Schema, reader: Option<&AvroSchema>) -> Result<Self, String> {
        let mut types = Types::default();
        let (writer, reader) = (types.add(writer)?, reader.map(|reader| types.add(reader)).transpose()?);
        let mut planner = Planner { types: &types, parts: Parts::default() };
        let is_record = matches!(&types[types.unless_null(writer)], Node::Record(fields) if !fields.is_empty());
        let root = match &fields.fields[..] {
            [only] if only.name == WHOLE_VALUE && !is_record => {
                Step::Record(vec![Member::Read(0, planner.step(writer, &only.ty, reader, WHOLE_VALUE)?)])
            }
            _ => planner.step(writer, &Type::Struct(fields.clone()), reader, "")?,
        };
        Ok(Self { types, root, is_inferred: reader.is_some() })
    }
}

struct Planner<'a> {
    types: &'a Types,
    parts: Parts,
}

impl Planner<'_> {
    fn step(&mut self, writer: Id, ty: &Type, reader: Option<Id>, path: &str) -> Result<Step, String> {
        self.parts.count()?;
        let types = self.types;
        let read_as = reader.map(|reader| &types[types.unless_null(reader)]);
        let reader_item = if let Some(&(Node::Array(item) | Node::Map(item))) = read_as { Some(item) } else { None };
        Ok(match (&types[writer], ty) {
            (Node::Null, _) => Step::Null,
            (_, Type::Json) => Step::Json(writer),
            (Node::Union(branches), _) => {
                Step::Union(branches.iter().map(|&it| self.step(it, ty, reader, path)).collect::<Result<_, _>>()?)
            }
            // The column counts in the reader's unit.
            (Node::Time(unit), Type::Int64) if matches!(read_as, Some(Node::Time(other)) if other != unit) => {
                self.misfit(writer, ty, path)
            }
            (Node::Bool, Type::Bool) => Step::Bool,
            (Node::Int | Node::Date, Type::Int32 | Type::Int64) => Step::Int,
            (Node::Long | Node::Time(_), Type::Int64) | (Node::Long | Node::Time(1), Type::Timestamp) => Step::Long,
            (Node::Date, Type::Timestamp) => Step::Date,
            (Node::Time(unit), Type::Timestamp) => Step::Time(*unit),
            (Node::Int | Node::Long, Type::Float64) => Step::WholeAsFloat,
            (Node::Float, Type::Float64) => Step::Float,
            (Node::Double, Type::Float64) => Step::Double,
            (Node::String | Node::JsonText | Node::Bytes(Length::Prefixed), Type::String) => Step::Text,
            (Node::String | Node::JsonText, Type::Bytes) => Step::Bytes(Length::Prefixed),
            (Node::Bytes(length), Type::Bytes) => Step::Bytes(*length),
            (Node::Decimal(decimal), Type::Bytes) => Step::Bytes(decimal.length),
            (Node::Uuid, Type::Bytes) => Step::Bytes(Length::Fixed(16)),
            (Node::Enum(_) | Node::Uuid | Node::Decimal(_), Type::String)
            | (Node::Decimal(_), Type::Int32 | Type::Int64 | Type::Float64)
            | (Node::String, Type::Timestamp) => Step::Spelled(writer),
            (&Node::Array(writer), Type::List(item)) => {
                Step::List(self.step(writer, item, reader_item, &format!("{path}[]"))?.into(), width(item))
            }
            (&Node::Map(writer), Type::List(item)) if let Some(value) = map_values(item) => {
                Step::Map(self.step(writer, value, reader_item, &format!("{path}[].value"))?.into(), width(item))
            }
            (Node::Record(written), Type::Struct(schema)) => {
                let read = if let Some(Node::Record(fields)) = read_as { &fields[..] } else { &[] };
                Step::Record(self.members(written, schema, read, path)?)
            }
            _ => self.misfit(writer, ty, path),
        })
    }

    /// `read` has the reader's field for each of `schema`, or is empty.
    fn members(
        &mut self,
        written: &[Field],
        schema: &Schema,
        read: &[Field],
        path: &str,
    ) -> Result<Vec<Member>, String> {
        let mut members = Vec::from_iter(written.iter().map(|field| Member::Skip(field.ty)));
        written.iter().try_for_each(|_| self.parts.count())?;
        for (column, field) in schema.fields.iter().enumerate() {
            let path = if path.is_empty() { field.name.clone() } else { format!("{path}.{}", field.name) };
            let reader = read.get(column);
            let aliases = reader.iter().flat_map(|reader| &reader.aliases).filter(|it| schema.position(it).is_none());
            let source = [&field.name].into_iter().chain(aliases).find_map(|name| {
                written.iter().position(|it| it.name == *name).filter(|&at| matches!(members[at], Member::Skip(_)))
            });
            let default = match (source, reader) {
                (None, Some(reader)) => default_of(reader, self.types, &mut self.parts)?.map(|it| (reader.ty, it)),
                _ => None,
            };
            let mut step = |writer| self.step(writer, &field.ty, reader.map(|reader| reader.ty), &path);
            match (source, default) {
                (Some(at), _) => members[at] = Member::Read(column, step(written[at].ty)?),
                (None, Some((ty, bytes))) => members.push(Member::Absent(column, step(ty)?, bytes)),
                (None, None) => {
                    self.parts.count()?;
                    members.push(Member::Absent(column, Step::Null, Vec::new()));
                }
            }
        }
        Ok(members)
    }

    fn misfit(&self, writer: Id, ty: &Type, path: &str) -> Step {
        let written = self.types.describe(writer);
        let fault = match path {
            "" => Fault::new(
                format!("the message is Avro's {written}, not a record"),
                format!("declare a `schema` whose only field is `{WHOLE_VALUE}`"),
            ),
            _ => Fault::new(
                format!("field {} was written as Avro's {written}, which does not fit its type, {ty}", quoted(path)),
                "give the field a type in `schema` that holds it; `json` holds any",
            ),
        };
        Step::Misfit(fault.into())
    }
}

/// The bytes that a null of this type takes up while its columns are built.
fn width(ty: &Type) -> usize {
    16 + if let Type::Struct(schema) = ty { schema.fields.iter().map(|field| width(&field.ty)).sum() } else { 0 }
}
