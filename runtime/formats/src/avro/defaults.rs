//! A field's default, which a schema gives as JSON, in the bytes that a message would have for it.

use serde_json::Value;

use super::Parts;
use super::binary::{put_bytes, put_items, put_long};
use super::schema::{Field, Id, Length, Node, Types};

/// A record's default may leave out fields that have their own, and those may lead back to it.
const MAX_DEPTH: usize = 100;

/// The bytes of a field's default, if it has one that is of its type.
///
/// # Errors
/// If the schema unfolds too far with it.
pub(super) fn default_of(field: &Field, types: &Types, parts: &mut Parts) -> Result<Option<Vec<u8>>, String> {
    let mut out = Vec::new();
    let put = field.default.as_ref().and_then(|json| Defaults { types, parts }.put(field.ty, json, 0, &mut out));
    parts.count().map(|()| put.map(|()| out))
}

struct Defaults<'a> {
    types: &'a Types,
    parts: &'a mut Parts,
}

impl Defaults<'_> {
    fn put(&mut self, id: Id, json: &Value, depth: usize, out: &mut Vec<u8>) -> Option<()> {
        self.parts.count_with(json.as_str().map_or(0, str::len)).ok().filter(|()| depth < MAX_DEPTH)?;
        let (types, depth) = (self.types, depth + 1);
        let float = || json.as_f64().or_else(|| json.as_str()?.parse().ok());
        // Each character stands for the byte of its number.
        let bytes = || json.as_str()?.chars().map(|c| u8::try_from(c).ok()).collect::<Option<Vec<u8>>>();
        match &types[id] {
            Node::Null => json.as_null()?,
            Node::Bool => out.push(json.as_bool()?.into()),
            Node::Int | Node::Date => put_long(i32::try_from(json.as_i64()?).ok()?.into(), out),
            Node::Long | Node::Time(_) => put_long(json.as_i64()?, out),
            Node::Float => out.extend((float()? as f32).to_le_bytes()),
            Node::Double => out.extend(float()?.to_le_bytes()),
            Node::String | Node::JsonText => put_bytes(json.as_str()?.as_bytes(), Length::Prefixed, out)?,
            Node::Bytes(length) => put_bytes(&bytes()?, *length, out)?,
            Node::Decimal(decimal) => put_bytes(&bytes()?, decimal.length, out)?,
            Node::Uuid => put_bytes(&bytes()?, Length::Fixed(16), out)?,
            Node::Enum(symbols) => put_long(symbols.iter().position(|symbol| json == symbol)? as i64, out),
            &Node::Array(item) => {
                put_items(json.as_array()?.iter(), out, |json, out| self.put(item, json, depth, out).ok_or(())).ok()?;
            }
            &Node::Map(value) => {
                let entry = |(key, json): (&String, _), out: &mut Vec<u8>| {
                    self.parts.count_with(key.len()).map_err(drop)?;
                    put_bytes(key.as_bytes(), Length::Prefixed, out).and(self.put(value, json, depth, out)).ok_or(())
                };
                put_items(json.as_object()?.iter(), out, entry).ok()?;
            }
            Node::Union(branches) => {
                let start = out.len();
                branches.iter().zip(0..).find_map(|(&branch, number)| {
                    out.truncate(start);
                    put_long(number, out);
                    self.put(branch, json, depth, out)
                })?;
            }
            Node::Record(fields) => {
                for field in fields {
                    self.put(field.ty, json.as_object()?.get(&field.name).or(field.default.as_ref())?, depth, out)?;
                }
            }
        }
        Some(())
    }
}
