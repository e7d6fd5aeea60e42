//! Reads and writes values in their canonical bytes, as `key.rs` lays them out. A process function's state is kept that way too.

use crate::column::append_bytes;
use crate::{Schema, Type, Value};

/// The bytes of a text, or of a `bytes`, which has no length if it is a key's last field.
fn sized<'a>(bytes: &mut &'a [u8], is_last: bool) -> Option<&'a [u8]> {
    let length = if is_last { bytes.len() } else { count(bytes)? };
    bytes.split_off(..length)
}

fn count(bytes: &mut &[u8]) -> Option<usize> {
    Some(u32::from_le_bytes(*bytes.split_off(..4)?.first_chunk()?) as usize)
}

fn eight(bytes: &mut &[u8]) -> Option<i64> {
    Some(i64::from_le_bytes(*bytes.split_off(..8)?.first_chunk()?))
}

fn flag(bytes: &mut &[u8]) -> Option<bool> {
    bytes.split_off_first().filter(|&&byte| byte <= 1).map(|&byte| byte == 1)
}

/// Passes over one value; `None` if the bytes do not start with one of this type.
#[inline(always)]
pub fn skip(ty: &Type, bytes: &mut &[u8]) -> Option<()> {
    match ty {
        _ if !flag(bytes)? => Some(()),
        Type::Int64 | Type::Timestamp | Type::Float64 => eight(bytes).map(drop),
        _ => skip_present(ty, bytes),
    }
}

fn skip_present(ty: &Type, bytes: &mut &[u8]) -> Option<()> {
    match ty {
        Type::Bool => flag(bytes).map(drop),
        Type::Int32 => i32::try_from(eight(bytes)?).ok().map(drop),
        Type::Int64 | Type::Timestamp | Type::Float64 => eight(bytes).map(drop),
        Type::String | Type::Json => std::str::from_utf8(sized(bytes, false)?).ok().map(drop),
        Type::Bytes => sized(bytes, false).map(drop),
        Type::List(item) => (0..count(bytes)?).try_for_each(|_| skip(item, bytes)),
        Type::Struct(schema) => schema.fields.iter().try_for_each(|field| skip(&field.ty, bytes)),
    }
}

/// The fields of a key.
pub fn key_values(schema: &Schema, mut key: &[u8]) -> Option<Vec<Value>> {
    let fields = schema.fields.iter().enumerate();
    fields.map(|(at, field)| value(&field.ty, &mut key, at + 1 == schema.fields.len())).collect()
}

/// Takes one value off the bytes; `None` if they do not start with one of this type.
pub fn read(ty: &Type, bytes: &mut &[u8]) -> Option<Value> {
    value(ty, bytes, false)
}

fn value(ty: &Type, bytes: &mut &[u8], is_last: bool) -> Option<Value> {
    Some(match ty {
        _ if !flag(bytes)? => Value::Null,
        Type::Bool => Value::Bool(flag(bytes)?),
        Type::Int32 | Type::Int64 | Type::Timestamp => Value::Int(eight(bytes)?),
        Type::Float64 => Value::Float(f64::from_bits(eight(bytes)? as u64)),
        Type::String | Type::Json => std::str::from_utf8(sized(bytes, is_last)?).ok()?.into(),
        Type::Bytes => Value::Bytes(sized(bytes, is_last)?.to_vec()),
        Type::List(item) => Value::List((0..count(bytes)?).map(|_| value(item, bytes, false)).collect::<Option<_>>()?),
        Type::Struct(schema) => {
            Value::Struct(schema.fields.iter().map(|field| value(&field.ty, bytes, false)).collect::<Option<_>>()?)
        }
    })
}

/// Appends a value, so that [`read`] gives it back.
pub fn write(value: &Value, out: &mut Vec<u8>) {
    let sized = |bytes: &[u8], out: &mut Vec<u8>| out.extend((bytes.len() as u32).to_le_bytes().iter().chain(bytes));
    out.push(u8::from(*value != Value::Null));
    match value {
        Value::Null => {}
        Value::Bool(value) => out.push(u8::from(*value)),
        Value::Int(value) => out.extend(value.to_le_bytes()),
        Value::Float(value) => out.extend(value.to_le_bytes()),
        Value::Text(text) => sized(text.as_bytes(), out),
        Value::Bytes(bytes) => sized(bytes, out),
        Value::List(items) => out.extend((items.len() as u32).to_le_bytes()),
        Value::Struct(_) => {}
    }
    value.parts().iter().for_each(|part| write(part, out));
}

/// Appends the fields of a key, which are the first `length` bytes of `source`, with the length that its last field may
/// lack. Each then reads like any other value.
#[inline]
pub fn append_key(schema: &Schema, source: &[u8], length: usize, out: &mut Vec<u8>) -> Option<()> {
    let ((last, others), mut rest) = (schema.fields.split_last()?, &source[..length]);
    let mut start = 0;
    if matches!(last.ty, Type::String | Type::Json | Type::Bytes) {
        others.iter().try_for_each(|field| skip(&field.ty, &mut rest))?;
        if flag(&mut rest)? {
            start = length - rest.len();
            append_bytes(out, source, start);
            out.extend_from_slice(&(rest.len() as u32).to_le_bytes());
        }
    }
    append_bytes(out, &source[start..], length - start);
    Some(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Batch, Keys};

    #[test]
    fn a_key_reads_back_and_its_damaged_bytes_do_not() {
        let nested = Type::List(Box::new(Type::Struct(Schema::of([("text", Type::String), ("flag", Type::Bool)]))));
        let schema = Schema::of([("a", Type::Int32), ("b", nested), ("c", Type::Float64), ("d", Type::String)]);
        let item = Value::Struct(vec!["é".into(), Value::Bool(true)]);
        let full = vec![(-7).into(), Value::List(vec![item, Value::Null]), Value::Float(0.5), "end".into()];
        for row in [full, vec![Value::Null; 4]] {
            let mut keys = Keys::default();
            keys.fill(Batch::from_rows(&schema, std::slice::from_ref(&row)).columns(), 1);
            assert_eq!(key_values(&schema, keys.bytes(0)), Some(row));

            let (mut whole, ty) = (vec![1], Type::Struct(schema.clone()));
            append_key(&schema, keys.bytes(0), keys.bytes(0).len(), &mut whole).unwrap();
            let mut rest = &whole[..];
            assert_eq!((skip(&ty, &mut rest), rest.len()), (Some(()), 0));
            assert!((0..whole.len()).all(|length| skip(&ty, &mut &whole[..length]).is_none()));
        }
    }
}
