//! Avro schemas, from their JSON. Types refer to each other by number, since a record may hold itself.

use std::collections::{HashMap, HashSet};
use std::ops::Index;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::fault::quoted;

/// Marks a string that holds JSON. Other readers ignore an attribute that they do not know.
pub(super) const TYPE_MARK: &str = "weir.type";

/// The text of a schema, after the texts of those that it refers to.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct AvroSchema(pub Vec<String>);

pub(super) type Id = usize;

/// How the length of some bytes is known.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Length {
    Prefixed,
    Fixed(usize),
    /// Confluent's clients write no length where the whole schema is `bytes`.
    Rest,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Decimal {
    pub length: Length,
    pub precision: u32,
    pub scale: u32,
}

#[derive(Debug)]
pub(super) enum Node {
    Null,
    Bool,
    Int,
    Long,
    Float,
    Double,
    String,
    Bytes(Length),
    Enum(Vec<String>),
    Array(Id),
    Map(Id),
    Union(Vec<Id>),
    Record(Vec<Field>),
    Date,
    /// A time since 1970, with how many of its units make a millisecond.
    Time(i64),
    Decimal(Decimal),
    /// A UUID in 16 bytes. One in a string is just that string.
    Uuid,
    JsonText,
}

#[derive(Debug)]
pub(super) struct Field {
    pub name: String,
    pub aliases: Vec<String>,
    pub ty: Id,
    pub default: Option<Value>,
}

/// The types of some schemas, each with its name.
#[derive(Debug, Default)]
pub(super) struct Types(Vec<(Node, String)>);

impl Index<Id> for Types {
    type Output = Node;

    fn index(&self, id: Id) -> &Node {
        &self.0[id].0
    }
}

impl Types {
    /// Adds a schema's types, and gives its own or why it is not valid.
    pub fn add(&mut self, schema: &AvroSchema) -> Result<Id, String> {
        let (mut parser, mut root) = (Parser { types: self, named: HashMap::new() }, None);
        for text in &schema.0 {
            let json = serde_json::from_str(text).map_err(|error| format!("it is not JSON: {error}"))?;
            root = Some(parser.ty(&json, "")?);
        }
        let root = root.ok_or("it is empty")?;
        if let Node::Bytes(length @ Length::Prefixed) = &mut self.0[root].0 {
            *length = Length::Rest;
        }
        Ok(root)
    }

    /// A named type's full name, or else its kind.
    pub fn name(&self, id: Id) -> &str {
        &self.0[id].1
    }

    /// A type for a message.
    pub fn describe(&self, id: Id) -> String {
        match &self[id] {
            Node::Union(branches) => Vec::from_iter(branches.iter().map(|&it| self.describe(it))).join(" or "),
            Node::Date => "`date`".into(),
            Node::Time(1) => "`timestamp-millis`".into(),
            Node::Time(1000) => "`timestamp-micros`".into(),
            Node::Time(_) => "`timestamp-nanos`".into(),
            Node::Decimal(_) => "`decimal`".into(),
            _ => quoted(self.name(id)),
        }
    }

    /// The `T` of a union that has no other type but null, or else the type itself.
    pub fn unless_null(&self, id: Id) -> Id {
        let Node::Union(branches) = &self[id] else { return id };
        let mut others = branches.iter().filter(|&&branch| !matches!(self[branch], Node::Null));
        if let (Some(&only), None) = (others.next(), others.next()) { only } else { id }
    }

    fn push(&mut self, node: Node, name: &str) -> Id {
        self.0.push((node, name.into()));
        self.0.len() - 1
    }
}

struct Parser<'a> {
    types: &'a mut Types,
    named: HashMap<String, Id>,
}

impl Parser<'_> {
    fn ty(&mut self, json: &Value, namespace: &str) -> Result<Id, String> {
        let kind = match (json, &json["type"]) {
            (Value::Array(branches), _) => return self.union(branches, namespace),
            (Value::String(kind), _) | (_, Value::String(kind)) => kind.as_str(),
            (_, inner @ (Value::Array(_) | Value::Object(_))) => return self.ty(inner, namespace),
            _ => return Err(format!("{} is no type", quoted(&json.to_string()))),
        };
        let node = match (kind, json["logicalType"].as_str().unwrap_or_default()) {
            ("null", _) => Node::Null,
            ("boolean", _) => Node::Bool,
            ("int", "date") => Node::Date,
            ("int", _) => Node::Int,
            ("long", "timestamp-millis" | "local-timestamp-millis") => Node::Time(1),
            ("long", "timestamp-micros" | "local-timestamp-micros") => Node::Time(1000),
            ("long", "timestamp-nanos" | "local-timestamp-nanos") => Node::Time(1_000_000),
            ("long", _) => Node::Long,
            ("float", _) => Node::Float,
            ("double", _) => Node::Double,
            ("string", _) if json[TYPE_MARK] == "json" => Node::JsonText,
            ("string", _) => Node::String,
            ("bytes", _) => bytes(json, Length::Prefixed),
            ("array", _) if json.is_object() => Node::Array(self.ty(&json["items"], namespace)?),
            ("map", _) if json.is_object() => Node::Map(self.ty(&json["values"], namespace)?),
            ("record" | "error" | "enum" | "fixed", _) if json.is_object() => {
                return self.define(kind, json, namespace);
            }
            _ => {
                let known = self.named.get(&full_name(kind, namespace)).or(self.named.get(kind));
                return known.copied().ok_or_else(|| format!("the type {} is not defined", quoted(kind)));
            }
        };
        Ok(self.types.push(node, kind))
    }

    fn union(&mut self, branches: &[Value], namespace: &str) -> Result<Id, String> {
        let branches: Vec<Id> = branches.iter().map(|branch| self.ty(branch, namespace)).collect::<Result<_, _>>()?;
        if branches.iter().any(|&branch| matches!(self.types[branch], Node::Union(_))) {
            return Err("a union holds another".into());
        }
        Ok(self.types.push(Node::Union(branches), "union"))
    }

    fn define(&mut self, kind: &str, json: &Value, namespace: &str) -> Result<Id, String> {
        let name = json["name"].as_str().ok_or_else(|| format!("a type of the kind `{kind}` has no name"))?;
        let name = full_name(name, json["namespace"].as_str().unwrap_or(namespace));
        let lacks = |key| format!("the type {} has no valid `{key}`", quoted(&name));
        let id = self.types.push(Node::Null, &name);
        self.named.insert(name.clone(), id);
        self.types.0[id].0 = match kind {
            "enum" => Node::Enum(Vec::deserialize(&json["symbols"]).map_err(|_| lacks("symbols"))?),
            "fixed" => bytes(json, Length::Fixed(usize::deserialize(&json["size"]).map_err(|_| lacks("size"))?)),
            _ => {
                let namespace = name.rsplit_once('.').map_or("", |(namespace, _)| namespace);
                let (mut fields, mut names) = (Vec::new(), HashSet::new());
                for field in json["fields"].as_array().ok_or_else(|| lacks("fields"))? {
                    let name = field["name"].as_str().filter(|name| names.insert(*name));
                    fields.push(Field {
                        name: name.ok_or_else(|| lacks("fields"))?.into(),
                        aliases: Vec::deserialize(&field["aliases"]).unwrap_or_default(),
                        ty: self.ty(&field["type"], namespace)?,
                        default: field.get("default").cloned(),
                    });
                }
                Node::Record(fields)
            }
        };
        Ok(id)
    }
}

fn full_name(name: &str, namespace: &str) -> String {
    match name.contains('.') || namespace.is_empty() {
        true => name.trim_start_matches('.').into(),
        false => format!("{namespace}.{name}"),
    }
}

/// Avro's specification has a logical type that is not valid read as the type under it.
fn bytes(json: &Value, length: Length) -> Node {
    let number = |key| u32::deserialize(json.get(key).unwrap_or(&0.into())).ok();
    match (json["logicalType"].as_str(), number("precision"), number("scale")) {
        (Some("decimal"), Some(precision @ 1..), Some(scale)) if scale <= precision => {
            Node::Decimal(Decimal { length, precision, scale })
        }
        (Some("uuid"), ..) if length == Length::Fixed(16) => Node::Uuid,
        _ => Node::Bytes(length),
    }
}
