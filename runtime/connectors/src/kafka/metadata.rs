//! `metadata`: the fields that come from outside a message's value.

use std::sync::Arc;

use arrow_array::{ArrayRef, BinaryArray, BooleanArray, Int32Array, Int64Array, StringArray};
use serde::{Deserialize, Serialize};
use weir_options::Node;
use weir_record::{Field, Result, Schema, Type, Value};

use super::ffi::Message;
use super::topics::Partition;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Part {
    Key { is_text: bool },
    Headers { is_text: bool },
    Header(String),
    Timestamp,
    Topic,
    Partition,
    Offset,
    Tombstone,
}

const NAMED: [(&str, Part); 10] = [
    ("key", Part::Key { is_text: true }),
    ("key_bytes", Part::Key { is_text: false }),
    ("headers", Part::Headers { is_text: true }),
    ("headers_bytes", Part::Headers { is_text: false }),
    ("timestamp", Part::Timestamp),
    ("time", Part::Timestamp),
    ("topic", Part::Topic),
    ("partition", Part::Partition),
    ("offset", Part::Offset),
    ("tombstone", Part::Tombstone),
];

pub(super) fn headers_type(is_text: bool) -> Type {
    let value = if is_text { Type::String } else { Type::Bytes };
    Type::List(Type::Struct(Schema::of([("key", Type::String), ("value", value)])).into())
}

/// Reads the option, and adds its fields to the value's.
pub(super) fn parse(node: &Node, schema: &mut Schema) -> Result<Vec<Part>> {
    let wanted = match node.entries() {
        Ok(entries) => Vec::from_iter(entries.iter().map(|(name, part)| (Some(name), part))),
        Err(_) => Vec::from_iter(node.one_or_more().iter().map(|part| (None, part))),
    };
    let read = |(name, node): (Option<&Node>, &Node)| {
        let header = node.scalar().and_then(|text| text.strip_prefix("headers."));
        let part = header.map_or_else(|| node.choice("metadata", &NAMED), |name| Ok(Part::Header(name.into())))?;
        let own = name.map(Node::key).or(header).unwrap_or(node.key());
        if schema.position(own).is_some() {
            let report = name.unwrap_or(node).error(format!("two fields would be named `{own}`"));
            return Err(report.help(format!("name this one, as in `metadata: {{ kafka_{own}: {} }}`", node.key())));
        }
        schema.fields.push(Field { name: own.into(), ty: part.ty() });
        Ok(part)
    };
    wanted.into_iter().map(read).collect()
}

fn text(bytes: Option<&[u8]>) -> Option<&str> {
    std::str::from_utf8(bytes?).ok()
}

fn header<'a>(message: &'a Message, name: &str) -> Option<&'a [u8]> {
    message.headers().filter(|(own, _)| *own == name.as_bytes()).last()?.1
}

impl Part {
    fn ty(&self) -> Type {
        match self {
            Self::Key { is_text: true } | Self::Header(_) | Self::Topic => Type::String,
            Self::Key { is_text: false } => Type::Bytes,
            Self::Headers { is_text } => headers_type(*is_text),
            Self::Timestamp => Type::Timestamp,
            Self::Partition => Type::Int32,
            Self::Offset => Type::Int64,
            Self::Tombstone => Type::Bool,
        }
    }

    /// What keeps a message from giving it, and what to do.
    pub fn fault(&self, message: &Message) -> Option<(&'static str, &'static str)> {
        let is_garbled = |bytes: Option<&[u8]>| bytes.is_some() && text(bytes).is_none();
        let in_header = ("a header is not UTF-8", "ask for `headers_bytes` in `metadata`");
        match self {
            Self::Key { is_text: true } => {
                is_garbled(message.key()).then_some(("its key is not UTF-8", "ask for `key_bytes` in `metadata`"))
            }
            Self::Header(name) => is_garbled(header(message, name)).then_some(in_header),
            Self::Headers { is_text } => {
                let is_bad = |(name, value)| is_garbled(Some(name)) || (*is_text && is_garbled(value));
                message.headers().any(is_bad).then_some(in_header)
            }
            _ => None,
        }
    }

    /// Its column, for messages that have no [fault](Part::fault).
    pub fn column(&self, partition: &Partition, messages: &[&Message]) -> ArrayRef {
        let all = || messages.iter().copied();
        match self {
            Self::Key { is_text: true } => Arc::new(StringArray::from_iter(all().map(|it| text(it.key())))),
            Self::Key { is_text: false } => Arc::new(BinaryArray::from_iter(all().map(Message::key))),
            Self::Header(name) => Arc::new(StringArray::from_iter(all().map(|it| text(header(it, name))))),
            Self::Headers { is_text } => {
                let as_text = |bytes| text(bytes).map_or(Value::Null, Value::from);
                let as_bytes = |bytes: Option<&[u8]>| bytes.map_or(Value::Null, |it| Value::Bytes(it.into()));
                let entry = |(name, value)| {
                    Value::Struct(vec![as_text(Some(name)), if *is_text { as_text(value) } else { as_bytes(value) }])
                };
                let lists = Vec::from_iter(all().map(|it| Value::List(it.headers().map(entry).collect())));
                Value::column(&self.ty(), &Vec::from_iter(&lists))
            }
            Self::Timestamp => Arc::new(Int64Array::from_iter(all().map(Message::timestamp))),
            Self::Topic => Arc::new(StringArray::from_iter_values(all().map(|_| &partition.topic))),
            Self::Partition => Arc::new(Int32Array::from_value(partition.number, messages.len())),
            Self::Offset => Arc::new(Int64Array::from_iter_values(all().map(Message::offset))),
            Self::Tombstone => Arc::new(BooleanArray::from_iter(all().map(|it| Some(it.value().is_none())))),
        }
    }
}
