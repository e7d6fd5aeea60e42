//! Reads a value of any Avro type that has no column of its own kind: as JSON, or only to get past it.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::binary::{Input, Read, corrupt};
use super::logical;
use super::schema::{Id, Length, Node, Types};
use crate::Fault;
use crate::json::value::is_valid;
use crate::json::{compact, write::string};
use crate::scalar::{digits, time};
use crate::view::write_float;

/// As deep as JSON is read.
const MAX_DEPTH: usize = 200;

fn descend(input: &mut Input<'_>, depth: usize) -> Read<usize> {
    if depth == MAX_DEPTH {
        return Err(Fault::new(format!("the record nests more than {MAX_DEPTH} deep"), "flatten it").into());
    }
    input.spend(1).map(|()| depth + 1)
}

pub(super) fn skip(types: &Types, id: Id, input: &mut Input<'_>, depth: usize) -> Read<()> {
    let depth = descend(input, depth)?;
    let length = match &types[id] {
        Node::Null => return Ok(()),
        Node::Int | Node::Long | Node::Date | Node::Time(_) | Node::Enum(_) => return input.long().map(drop),
        &Node::Array(item) => return input.items(1, |input| skip(types, item, input, depth)),
        &Node::Map(value) => {
            return input
                .items(1, |input| input.bytes(Length::Prefixed).and_then(|_| skip(types, value, input, depth)));
        }
        Node::Union(branches) => return skip(types, *input.one_of(branches)?, input, depth),
        Node::Record(fields) => return fields.iter().try_for_each(|field| skip(types, field.ty, input, depth)),
        Node::Bool => Length::Fixed(1),
        Node::Float => Length::Fixed(4),
        Node::Double => Length::Fixed(8),
        Node::Uuid => Length::Fixed(16),
        Node::String | Node::JsonText => Length::Prefixed,
        Node::Bytes(length) => *length,
        Node::Decimal(decimal) => decimal.length,
    };
    input.bytes(length).map(drop)
}

/// Turns values into JSON. A scalar is spelled as a JSON sink would spell its own type of column.
#[derive(Default)]
pub(super) struct ToJson {
    out: Vec<u8>,
    scratch: String,
}

impl ToJson {
    pub fn read(&mut self, types: &Types, id: Id, input: &mut Input<'_>) -> Read<&str> {
        self.out.clear();
        self.value(types, id, input, 0)?;
        simdutf8::basic::from_utf8(&self.out).map_err(|_| corrupt("a string is not UTF-8"))
    }

    fn value(&mut self, types: &Types, id: Id, input: &mut Input<'_>, depth: usize) -> Read<()> {
        let (depth, out) = (descend(input, depth)?, &mut self.out);
        match &types[id] {
            Node::Null => out.extend_from_slice(b"null"),
            Node::Bool => out.extend_from_slice(if input.bool()? { b"true" } else { b"false" }),
            Node::Int => digits::write(input.int()?, out),
            Node::Date => time::write(input.int()? * time::DAY, b"\"", out),
            Node::Time(1) => time::write(input.long()?, b"\"", out),
            Node::Long | Node::Time(_) => digits::write(input.long()?, out),
            Node::Float => write_float(input.float()?, b"\"", out),
            Node::Double => write_float(input.double()?, b"\"", out),
            Node::Bytes(length) => string(STANDARD.encode(input.bytes(*length)?).as_bytes(), out),
            node @ (Node::String | Node::Enum(_) | Node::Decimal(_) | Node::Uuid) => {
                string(logical::text(node, input, &mut self.scratch)?.as_bytes(), out);
            }
            Node::JsonText => {
                let json = Some(input.text()?).filter(|json| is_valid(json));
                let json = json.ok_or_else(|| corrupt("a string that is marked as JSON is not"))?;
                compact(json).for_each(|piece| out.extend_from_slice(piece.as_bytes()));
            }
            &Node::Array(item) => self.enclosed(*b"[]", |this| {
                input.items(5, |input| this.value(types, item, input, depth).map(|()| this.out.push(b',')))
            })?,
            &Node::Map(value) => self.enclosed(*b"{}", |this| {
                input.items(1, |input| this.member(input.text()?, types, value, input, depth))
            })?,
            Node::Record(fields) => self.enclosed(*b"{}", |this| {
                fields.iter().try_for_each(|field| this.member(&field.name, types, field.ty, input, depth))
            })?,
            Node::Union(branches) => match *input.one_of(branches)? {
                branch if matches!(types[branch], Node::Null) || types.unless_null(id) == branch => {
                    self.value(types, branch, input, depth)?;
                }
                // The value alone might not tell which type it has.
                branch => self.enclosed(*b"{}", |this| this.member(types.name(branch), types, branch, input, depth))?,
            },
        }
        Ok(())
    }

    fn member(&mut self, name: &str, types: &Types, id: Id, input: &mut Input<'_>, depth: usize) -> Read<()> {
        input.spend(name.len() + 8)?;
        string(name.as_bytes(), &mut self.out);
        self.out.push(b':');
        self.value(types, id, input, depth).map(|()| self.out.push(b','))
    }

    /// `items` writes a comma after each.
    fn enclosed(&mut self, [open, close]: [u8; 2], items: impl FnOnce(&mut Self) -> Read<()>) -> Read<()> {
        self.out.push(open);
        items(self)?;
        self.out.pop_if(|last| *last == b',');
        self.out.push(close);
        Ok(())
    }
}
