//! Writes records as JSON, each on one line.

use arrow_array::ArrayRef;
use weir_record::{Batch, Schema};

use super::{STRING_STOPS, compact};
use crate::scalar::{digits, time};
use crate::scan::{append, find, has_stop};
use crate::view::{Cells, View, write_float};

/// A key's text is padded to this length, so that it moves as one block.
const KEY_BLOCK: usize = 32;

/// One record as JSON, without the fields that were skipped.
pub fn record_to_json(schema: &Schema, batch: &Batch, row: usize) -> String {
    let mut out = Vec::new();
    Object::new(schema, batch.columns()).write(row, &mut out);
    String::from_utf8_lossy(&out).into_owned()
}

/// The fields of a record or struct, ready to be written.
pub(crate) struct Object<'a>(Vec<Member<'a>>);

struct Member<'a> {
    /// All that comes between the previous value and this one, and then padding.
    key: Vec<u8>,
    key_length: usize,
    view: View<'a>,
}

impl<'a> Object<'a> {
    pub fn new(schema: &Schema, columns: &'a [ArrayRef]) -> Self {
        let views = schema.names().zip(View::all(schema, columns));
        let kept = views.filter(|(_, view)| !matches!(view.cells, Cells::Skipped));
        let members = kept.enumerate().map(|(at, (name, view))| {
            let mut key = vec![if at == 0 { b'{' } else { b',' }];
            string(name.as_bytes(), &mut key);
            key.push(b':');
            let key_length = key.len();
            key.resize(key_length.max(KEY_BLOCK), 0);
            Member { key, key_length, view }
        });
        Self(members.collect())
    }

    /// The field at this position, in an object that has no skipped one.
    pub fn view(&self, field: usize) -> &View<'a> {
        &self.0[field].view
    }

    #[inline(always)]
    pub fn write(&self, row: usize, out: &mut Vec<u8>) {
        if self.0.is_empty() {
            out.push(b'{');
        }
        for member in &self.0 {
            append::<KEY_BLOCK>(out, &member.key, member.key_length);
            value(&member.view, row, out);
        }
        out.push(b'}');
    }
}

#[inline(always)]
fn value(view: &View<'_>, row: usize, out: &mut Vec<u8>) {
    match &view.cells {
        _ if view.is_null(row) => out.extend_from_slice(b"null"),
        Cells::Int64(values) => digits::write(values[row], out),
        Cells::Float64(values) => write_float(values[row], b"\"", out),
        Cells::String(texts) => match texts.onwards(row) {
            (bytes, length) if has_stop(bytes, length, STRING_STOPS) => string(&bytes[..length], out),
            (bytes, length) => {
                out.push(b'"');
                append::<32>(out, bytes, length);
                out.push(b'"');
            }
        },
        _ => other(view, row, out),
    }
}

/// Writes a value of a less common type that is not null.
#[inline(never)]
pub(crate) fn other(view: &View<'_>, row: usize, out: &mut Vec<u8>) {
    match &view.cells {
        Cells::Skipped => out.extend_from_slice(b"null"),
        Cells::Timestamp(values) => time::write(values[row], b"\"", out),
        Cells::Bytes(_) => {
            out.push(b'"');
            view.write_bare(row, out);
            out.push(b'"');
        }
        Cells::Json(values) => match values.value(row) {
            json if memchr::memchr2(b'\n', b'\r', json.as_bytes()).is_none() => out.extend_from_slice(json.as_bytes()),
            json => compact(json).for_each(|piece| out.extend_from_slice(piece.as_bytes())),
        },
        Cells::List(offsets, items) => {
            out.push(b'[');
            for item in offsets[row]..offsets[row + 1] {
                if item > offsets[row] {
                    out.push(b',');
                }
                value(items, item as usize, out);
            }
            out.push(b']');
        }
        Cells::Struct(object) => object.write(row, out),
        _ => view.write_bare(row, out),
    }
}

/// Writes UTF-8 as a JSON string.
pub(crate) fn string(text: &[u8], out: &mut Vec<u8>) {
    out.push(b'"');
    let mut at = 0;
    loop {
        let stop = find(text, at, STRING_STOPS);
        out.extend_from_slice(&text[at..stop]);
        match text.get(stop) {
            None => return out.push(b'"'),
            Some(b'\n') => out.extend_from_slice(b"\\n"),
            Some(b'\r') => out.extend_from_slice(b"\\r"),
            Some(b'\t') => out.extend_from_slice(b"\\t"),
            Some(&byte @ (b'"' | b'\\')) => out.extend_from_slice(&[b'\\', byte]),
            Some(control) => out.extend_from_slice(format!("\\u{control:04x}").as_bytes()),
        }
        at = stop + 1;
    }
}
