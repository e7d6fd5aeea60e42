//! Which of Weir's types holds each of Avro's without loss, and the other way round.

use serde_json::{Value, json};
use weir_record::{MAX_NESTING, Report, Result, Schema, Type};

use super::Parts;
use super::schema::{AvroSchema, Id, Node, TYPE_MARK, Types};
use crate::MAX_FIELDS;
use crate::fault::quoted;

/// The only field of a record whose Avro schema is no record.
pub(super) const WHOLE_VALUE: &str = "value";

/// The fields that hold a schema's records.
///
/// # Errors
/// With why the schema cannot be used.
pub fn avro_fields(schema: &AvroSchema) -> Result<Schema, String> {
    let mut types = Types::default();
    let root = types.add(schema)?;
    let mut unfolding = Unfolding { types: &types, within: Vec::new(), parts: Parts::default() };
    match unfolding.ty(root, "")? {
        Type::Struct(schema) if schema.fields.len() > MAX_FIELDS => Err(format!("it has over {MAX_FIELDS} fields")),
        Type::Struct(schema) => Ok(schema),
        other => Ok(Schema::of([(WHOLE_VALUE, other)])),
    }
}

/// The type for one of Avro's that holds no others.
pub(super) fn scalar(node: &Node) -> Option<Type> {
    Some(match node {
        Node::Bool => Type::Bool,
        Node::Int => Type::Int32,
        Node::Date | Node::Time(1) => Type::Timestamp,
        // A timestamp has only milliseconds.
        Node::Long | Node::Time(_) => Type::Int64,
        Node::Float | Node::Double => Type::Float64,
        Node::String | Node::Enum(_) | Node::Decimal(_) | Node::Uuid => Type::String,
        Node::Bytes(_) => Type::Bytes,
        Node::JsonText => Type::Json,
        Node::Null | Node::Array(_) | Node::Map(_) | Node::Union(_) | Node::Record(_) => return None,
    })
}

/// The type of the values, if a list of `item` is how a map is held.
pub(super) fn map_values(item: &Type) -> Option<&Type> {
    let Type::Struct(Schema { fields }) = item else { return None };
    let [key, value] = &fields[..] else { return None };
    (key.name == "key" && key.ty == Type::String && value.name == "value").then_some(&value.ty)
}

struct Unfolding<'a> {
    types: &'a Types,
    /// The types on the way down, one for each level of nesting.
    within: Vec<Id>,
    parts: Parts,
}

impl Unfolding<'_> {
    fn ty(&mut self, id: Id, name: &str) -> Result<Type, String> {
        self.parts.count_with(name.len())?;
        let (types, depth) = (self.types, self.within.len());
        let id = types.unless_null(id);
        let levels = if matches!(types[id], Node::Map(_)) { 2 } else { 1 };
        let has_room = depth + levels <= MAX_NESTING && !self.within.contains(&id);
        self.within.resize(depth + levels, id);
        let ty = match &types[id] {
            &Node::Array(item) if has_room => Type::List(self.ty(item, "")?.into()),
            &Node::Map(value) if has_room => {
                Type::List(Type::Struct(Schema::of([("key", Type::String), ("value", self.ty(value, "")?)])).into())
            }
            Node::Record(fields) if has_room && !fields.is_empty() => {
                let fields = fields.iter().map(|field| Ok((field.name.as_str(), self.ty(field.ty, &field.name)?)));
                Type::Struct(Schema::of(fields.collect::<Result<Vec<_>, String>>()?))
            }
            other => scalar(other).unwrap_or(Type::Json),
        };
        self.within.truncate(depth);
        Ok(ty)
    }
}

/// The text of the Avro schema for a stream's records.
///
/// # Errors
/// If Avro does not allow a field's name.
pub fn avro_schema(schema: &Schema) -> Result<String> {
    record(schema, "weir").map(|record| record.to_string())
}

/// A record is named by its path, so that it keeps its name while other fields come and go.
fn record(schema: &Schema, namespace: &str) -> Result<Value> {
    let fields = schema.fields.iter().map(|field| {
        let name = &field.name;
        let starts_well = name.starts_with(|c: char| !c.is_ascii_digit());
        if !starts_well || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
            return Err(Report::invalid(format!("Avro does not allow a field to be named {}", quoted(name)))
                .help("rename it with `select`: use only A to Z, a to z, `_` and digits, and start with no digit"));
        }
        Ok(json!({ "name": name, "type": nullable(&field.ty, &format!("{namespace}.{name}"))?, "default": null }))
    });
    let fields = fields.collect::<Result<Value>>()?;
    Ok(json!({ "type": "record", "name": "Value", "namespace": namespace, "fields": fields }))
}

fn nullable(ty: &Type, namespace: &str) -> Result<Value> {
    let ty = match ty {
        Type::Bool => json!("boolean"),
        Type::Int32 => json!("int"),
        Type::Int64 => json!("long"),
        Type::Float64 => json!("double"),
        Type::String => json!("string"),
        Type::Bytes => json!("bytes"),
        Type::Timestamp => json!({ "type": "long", "logicalType": "timestamp-millis" }),
        Type::Json => json!({ "type": "string", TYPE_MARK: "json" }),
        Type::List(item) => json!({ "type": "array", "items": nullable(item, namespace)? }),
        Type::Struct(schema) => record(schema, namespace)?,
    };
    Ok(json!(["null", ty]))
}
