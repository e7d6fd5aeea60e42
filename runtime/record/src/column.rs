//! Work on single columns.

use std::cmp::Ordering;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int32Type, Int64Type};
use arrow_array::{Array, ArrayRef, BinaryArray, NullArray, StringArray, StructArray, UInt32Array};
use arrow_buffer::{NullBuffer, OffsetBuffer, ScalarBuffer};
use arrow_schema::DataType;

use crate::Result;

/// Short values move as one block of this size, which spares a branch on their length.
const BLOCK: usize = 16;

/// Stands for a field that no later step reads. It takes no memory.
pub fn skipped(rows: usize) -> ArrayRef {
    Arc::new(NullArray::new(rows))
}

/// Whether a column came from [`skipped`].
pub fn is_skipped(column: &dyn Array) -> bool {
    column.data_type() == &DataType::Null
}

/// The offsets and bytes of a text or bytes column.
pub fn byte_parts(column: &dyn Array) -> Option<(&[i32], &[u8])> {
    match column.data_type() {
        DataType::Utf8 => Some((column.as_string::<i32>().value_offsets(), column.as_string::<i32>().value_data())),
        DataType::Binary => Some((column.as_binary::<i32>().value_offsets(), column.as_binary::<i32>().value_data())),
        _ => None,
    }
}

/// Appends the first `length` bytes of `source`. If it goes on past them, a short value moves as one block.
#[inline(always)]
pub fn append_bytes(bytes: &mut Vec<u8>, source: &[u8], length: usize) {
    let end = bytes.len() + length;
    match (source.first_chunk::<{ 2 * BLOCK }>(), source.first_chunk::<BLOCK>()) {
        (Some(block), _) if length <= 2 * BLOCK => bytes.extend_from_slice(block),
        (_, Some(block)) if length <= BLOCK => bytes.extend_from_slice(block),
        _ => bytes.extend_from_slice(&source[..length]),
    }
    bytes.truncate(end);
}

/// A column of type `Utf8` or `Binary`. Each value is given as bytes that start with it, and its length.
///
/// # Errors
/// If the values exceed 2 GiB in all.
///
/// # Safety
/// For `Utf8`, every value must be valid UTF-8.
#[allow(unsafe_code)]
#[inline(always)]
pub unsafe fn collect_bytes<'a>(
    values: impl ExactSizeIterator<Item = (&'a [u8], usize)>,
    expected_bytes: usize,
    ty: &DataType,
    nulls: Option<NullBuffer>,
) -> Result<ArrayRef> {
    // Unlike `append_bytes`, this keeps its place in registers, so that one value need not wait for the last.
    let (mut offsets, mut bytes) = (vec![0; values.len() + 1], Vec::<u8>::with_capacity(expected_bytes + BLOCK));
    for (offset, (source, length)) in offsets[1..].iter_mut().zip(values) {
        match source.first_chunk::<BLOCK>() {
            // SAFETY: there is room for the block, which covers all that the bytes grow by.
            Some(block) if length <= BLOCK && bytes.capacity() - bytes.len() >= BLOCK => unsafe {
                bytes.as_mut_ptr().add(bytes.len()).cast::<[u8; BLOCK]>().write(*block);
                bytes.set_len(bytes.len() + length);
            },
            _ => bytes = append(bytes, &source[..length]),
        }
        *offset = bytes.len() as i32;
    }
    // SAFETY: each offset is the end of a value in `bytes`, and the caller vouches for the text.
    unsafe { assemble(offsets, bytes, ty, nulls) }
}

/// # Safety
/// Unless there are over 2 GiB of bytes, the offsets must rise from 0 to their end, and for `Utf8` part valid texts.
#[allow(unsafe_code)]
unsafe fn assemble(offsets: Vec<i32>, bytes: Vec<u8>, ty: &DataType, nulls: Option<NullBuffer>) -> Result<ArrayRef> {
    if i32::try_from(bytes.len()).is_err() {
        return Err(arrow_schema::ArrowError::OffsetOverflowError(bytes.len()).into());
    }
    assert!(nulls.as_ref().is_none_or(|nulls| nulls.len() + 1 == offsets.len()));
    // SAFETY: the caller vouches for the offsets and the text.
    unsafe {
        let offsets = OffsetBuffer::new_unchecked(offsets.into());
        Ok(match ty {
            DataType::Utf8 => Arc::new(StringArray::new_unchecked(offsets, bytes.into(), nulls)),
            _ => Arc::new(BinaryArray::new_unchecked(offsets, bytes.into(), nulls)),
        })
    }
}

/// Appends `value`, and leaves room after it.
#[inline(never)]
fn append(mut bytes: Vec<u8>, value: &[u8]) -> Vec<u8> {
    if bytes.capacity() - bytes.len() < value.len() + BLOCK {
        bytes.reserve_exact(value.len() + (bytes.len() + value.len()) / 4 + BLOCK);
    }
    bytes.extend_from_slice(value);
    bytes
}

/// The values in `rows`, which may repeat and come in any order.
///
/// # Errors
/// If the result would exceed 2 GiB; [`widest`] tells how many rows are safe.
#[allow(unsafe_code)]
pub fn take(column: &dyn Array, rows: &ScalarBuffer<u32>) -> Result<ArrayRef> {
    let Some((offsets, bytes)) = byte_parts(column).filter(|_| column.null_count() == 0) else {
        return Ok(arrow_select::take::take(column, &UInt32Array::new(rows.clone(), None), None)?);
    };
    // Arrow calls `memcpy` for each value, which is most of the cost of an exchange when values are words.
    let expected = (offsets[column.len()] - offsets[0]) as usize * rows.len() / column.len().max(1);
    let values = rows.iter().map(|&row| {
        let (end, start) = (offsets[row as usize + 1] as u32, offsets[row as usize] as u32);
        // SAFETY: a column's offsets lie within its bytes.
        (unsafe { bytes.get_unchecked(start as usize..) }, (end - start) as usize)
    });
    // SAFETY: each value is a whole value of a column of the same type.
    unsafe { collect_bytes(values, expected + expected / 16, column.data_type(), None) }
}

/// The bytes that `rows` of a column take up, leaving out any buffer space that they share with other rows.
pub fn size(column: &dyn Array, rows: Range<usize>) -> usize {
    let span = |offsets: &[i32]| offsets[rows.start] as usize..offsets[rows.end] as usize;
    match (column.data_type(), byte_parts(column)) {
        (_, Some((offsets, _))) => 4 * rows.len() + span(offsets).len(),
        (DataType::List(_), _) => {
            let list = column.as_list::<i32>();
            4 * rows.len() + size(list.values(), span(list.value_offsets()))
        }
        (DataType::Struct(_), _) => column.as_struct().columns().iter().map(|field| size(field, rows.clone())).sum(),
        (DataType::Null, _) => 0,
        (other, _) => other.primitive_width().unwrap_or(1) * rows.len(),
    }
}

/// The [`size`] of a column's largest row.
pub fn widest(column: &dyn Array) -> usize {
    match byte_parts(column) {
        Some((offsets, _)) => 4 + offsets.windows(2).fold(0, |most, pair| most.max(pair[1] - pair[0])) as usize,
        None if column.data_type().is_nested() => {
            (0..column.len()).map(|row| size(column, row..row + 1)).max().unwrap_or(0)
        }
        None => size(column, 0..1),
    }
}

/// The field at `path` inside a column of structs. It is null wherever a struct on the way is.
///
/// # Errors
/// If the path does not fit the column.
pub fn nested(column: &ArrayRef, path: &[usize]) -> Result<ArrayRef> {
    let (Some((&at, deeper)), Some(parent)) = (path.split_first(), column.as_struct_opt()) else {
        return Ok(column.clone());
    };
    let field = parent.column(at);
    match parent.nulls() {
        None => nested(field, deeper),
        Some(present) => nested(&arrow_select::nullif::nullif(field, &(!present.inner()).into())?, deeper),
    }
}

/// A column of structs with the field at `path` replaced. A null struct on the way appears where `field` has a value.
///
/// # Errors
/// If the path or the field's type does not fit the column.
pub fn replace_nested(column: &ArrayRef, path: &[usize], field: ArrayRef) -> Result<ArrayRef> {
    let (Some((&at, deeper)), Some(parent)) = (path.split_first(), column.as_struct_opt()) else { return Ok(field) };
    let mut fields = (0..parent.num_columns()).map(|at| nested(column, &[at])).collect::<Result<Vec<_>>>()?;
    fields[at] = replace_nested(&fields[at], deeper, field)?;
    let present = parent.nulls().zip(fields[at].nulls()).map(|(old, new)| NullBuffer::new(old.inner() | new.inner()));
    Ok(Arc::new(StructArray::try_new(parent.fields().clone(), fields, present)?))
}

/// The order of floats: `-0.0` is below `0.0`, and every NaN is above all numbers.
pub(crate) fn order_floats(a: f64, b: f64) -> Ordering {
    if a.is_nan() || b.is_nan() { a.is_nan().cmp(&b.is_nan()) } else { a.total_cmp(&b) }
}

/// Work that needs to compare rows, and is compiled once for each type.
pub trait Comparing {
    /// What the work gives.
    type Output;

    /// Does the work. `order` compares a row of the left column with one of the right, and ignores nulls.
    fn run(self, order: impl Fn(usize, usize) -> Ordering) -> Self::Output;
}

/// Runs `work` on two columns of one [ordered](crate::Type::is_ordered) type.
pub fn compare<W: Comparing>(left: &dyn Array, right: &dyn Array, work: W) -> W::Output {
    macro_rules! by {
        ($order:expr, $($cast:tt)*) => {{
            let (left, right) = (left.$($cast)*, right.$($cast)*);
            work.run(|a, b| $order(&left.value(a), &right.value(b)))
        }};
    }
    match left.data_type() {
        DataType::Boolean => by!(Ord::cmp, as_boolean()),
        DataType::Int32 => by!(Ord::cmp, as_primitive::<Int32Type>()),
        DataType::Int64 => by!(Ord::cmp, as_primitive::<Int64Type>()),
        DataType::Float64 => by!(|a: &f64, b: &f64| order_floats(*a, *b), as_primitive::<Float64Type>()),
        DataType::Utf8 => by!(Ord::cmp, as_string::<i32>()),
        DataType::Binary => by!(Ord::cmp, as_binary::<i32>()),
        _ => work.run(|_, _| Ordering::Equal),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Schema, Type, Value};

    #[test]
    fn take_copies_text_of_every_length() {
        let mut random = fastrand::Rng::with_seed(1);
        let texts: Vec<String> = (0..200).map(|_| "é".repeat(random.usize(0..20))).collect();
        let column = StringArray::from(texts.clone()).slice(3, 197);
        let rows: Vec<u32> = (0..500).map(|_| random.u32(0..197)).chain([196]).collect();
        let expected = StringArray::from_iter_values(rows.iter().map(|&row| &texts[row as usize + 3]));
        assert_eq!(take(&column, &rows.into()).unwrap().as_string::<i32>(), &expected);
    }

    #[test]
    fn a_field_of_a_null_struct_is_null_until_it_is_replaced() {
        let ty = Type::Struct(Schema::of([("a", Type::Int64), ("b", Type::Int64)]));
        let column = Value::column(&ty, &[&Value::Null, &Value::Null, &Value::Struct(vec![1.into(), 2.into()])]);
        assert_eq!(nested(&column, &[1]).unwrap().null_count(), 2);

        let field = Value::column(&Type::Int64, &[&7.into(), &Value::Null, &9.into()]);
        let replaced = replace_nested(&column, &[1], field).unwrap();
        let values: Vec<_> = (0..3).map(|row| Value::at(&replaced, row)).collect();
        assert_eq!(
            values,
            [Value::Struct(vec![Value::Null, 7.into()]), Value::Null, Value::Struct(vec![1.into(), 9.into()])]
        );
    }
}
