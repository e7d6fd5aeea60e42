//! One column of a table: a value for each slot, read and written a batch at a time.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int32Type, Int64Type};
use arrow_array::{Array, ArrayRef, ArrowPrimitiveType, BooleanArray, PrimitiveArray};
use arrow_buffer::{BooleanBuffer, NullBuffer};
use weir_record::column::{byte_parts, collect_bytes};
use weir_record::{Result, Type, Value};

use crate::cells::Cells;
use crate::prefetch::{ahead, prefetch};
use crate::usage::Bytes;

/// A record's number, and the row to write to it.
pub type Move = (u32, u32);

pub struct Store {
    ty: Type,
    values: Values,
    /// Which slots are null. It is empty until one is.
    nulls: Vec<bool>,
}

enum Values {
    Bool(Vec<bool>),
    Int32(Vec<i32>),
    Int64(Vec<i64>),
    Float64(Vec<f64>),
    Bytes(Cells),
    /// Each with the bytes that it points to, and their sum.
    Nested(Vec<(Value, usize)>, usize),
}

/// The bytes that a value points to.
fn heap(value: &Value) -> usize {
    match value {
        Value::Text(text) => text.len().next_multiple_of(8),
        Value::Bytes(bytes) => bytes.len().next_multiple_of(8),
        other => size_of_val(other.parts()) + other.parts().iter().map(heap).sum::<usize>(),
    }
}

impl Store {
    pub fn new(ty: &Type) -> Self {
        let values = match ty {
            Type::Bool => Values::Bool(Vec::new()),
            Type::Int32 => Values::Int32(Vec::new()),
            Type::Int64 | Type::Timestamp => Values::Int64(Vec::new()),
            Type::Float64 => Values::Float64(Vec::new()),
            Type::String | Type::Json | Type::Bytes => Values::Bytes(Cells::default()),
            Type::List(_) | Type::Struct(_) => Values::Nested(Vec::new(), 0),
        };
        Self { ty: ty.clone(), values, nulls: Vec::new() }
    }

    pub fn accepts(&self, column: &dyn Array) -> bool {
        column.data_type() == &self.ty.arrow()
    }

    pub fn bytes(&self) -> Bytes {
        let values = match &self.values {
            Values::Bool(values) => Bytes::of(values),
            Values::Int32(values) => Bytes::of(values),
            Values::Int64(values) => Bytes::of(values),
            Values::Float64(values) => Bytes::of(values),
            Values::Bytes(cells) => cells.bytes(),
            Values::Nested(values, heap) => Bytes::of(values).and_heap(*heap),
        };
        values + Bytes::of(&self.nulls)
    }

    /// Whether any value may be large.
    pub fn is_bulky(&self) -> bool {
        match &self.values {
            Values::Bytes(cells) => cells.has_large(),
            Values::Nested(..) => true,
            _ => false,
        }
    }

    /// About how many bytes a slot's value takes.
    pub fn size(&self, slot: usize) -> usize {
        match &self.values {
            Values::Bytes(cells) => cells.get(slot).len(),
            Values::Nested(values, _) => 8 + values[slot].1,
            _ => 8,
        }
    }

    /// Brings into the cache what clearing a slot looks at.
    #[inline]
    pub fn fetch_to_clear(&self, slot: usize) {
        match &self.values {
            Values::Bytes(cells) if cells.has_long() => prefetch(cells.packed(), slot),
            _ => {}
        }
    }

    /// Gives back the memory of a slot's value.
    pub fn clear(&mut self, slot: usize) {
        match &mut self.values {
            Values::Bytes(cells) if cells.has_long() => cells.clear(slot),
            Values::Nested(values, bytes) => *bytes -= std::mem::take(&mut values[slot]).1,
            _ => {}
        }
    }

    /// The values of an `int64` column, by slot.
    pub fn integers(&self) -> &[i64] {
        if let Values::Int64(values) = &self.values { values } else { &[] }
    }

    /// The values of slots that have been written.
    #[allow(unsafe_code)]
    pub fn gather(&self, slots: &[u32]) -> Result<ArrayRef> {
        fn numbers<T: ArrowPrimitiveType>(values: &[T::Native], slots: &[u32], nulls: Option<NullBuffer>) -> ArrayRef {
            Arc::new(PrimitiveArray::<T>::new(
                Vec::from_iter(slots.iter().map(|&slot| values[slot as usize])).into(),
                nulls,
            ))
        }
        let bits = |values: &[bool]| BooleanBuffer::collect_bool(slots.len(), |at| values[slots[at] as usize]);
        let nulls = (!self.nulls.is_empty()).then(|| NullBuffer::new(!&bits(&self.nulls)));
        Ok(match &self.values {
            Values::Bool(values) => Arc::new(BooleanArray::new(bits(values), nulls)),
            Values::Int32(values) => numbers::<Int32Type>(values, slots, nulls),
            Values::Int64(values) => numbers::<Int64Type>(values, slots, nulls),
            Values::Float64(values) => numbers::<Float64Type>(values, slots, nulls),
            Values::Bytes(cells) => {
                let values = slots.iter().enumerate().map(|(at, &slot)| {
                    prefetch(cells.packed(), ahead(slots, at) as usize);
                    cells.read(slot as usize)
                });
                // SAFETY: each cell holds a whole value of a column that `accepts` found to be of this type.
                unsafe { collect_bytes(values, cells.fetch(slots), &self.ty.arrow(), nulls)? }
            }
            Values::Nested(values, _) => {
                Value::column(&self.ty, &Vec::from_iter(slots.iter().map(|&slot| &values[slot as usize].0)))
            }
        })
    }

    /// Writes rows of a column that this store [accepts](Store::accepts), in a table of `slots` slots.
    pub fn write(&mut self, moves: &[Move], column: &dyn Array, slots: usize) {
        fn each<T: Copy + Default>(values: &mut Vec<T>, moves: &[Move], slots: usize, value: impl Fn(usize) -> T) {
            values.resize(slots, T::default());
            let values = &mut values[..];
            for (at, &(slot, row)) in moves.iter().enumerate() {
                prefetch(values, ahead(moves, at).0 as usize);
                values[slot as usize] = value(row as usize);
            }
        }
        fn numbers<T: ArrowPrimitiveType>(values: &mut Vec<T::Native>, moves: &[Move], slots: usize, from: &dyn Array) {
            let source: &[T::Native] = from.as_primitive::<T>().values();
            each(values, moves, slots, |row| source[row]);
        }
        if column.null_count() > 0 || !self.nulls.is_empty() {
            each(&mut self.nulls, moves, slots, |row| column.is_null(row));
        }
        match &mut self.values {
            Values::Bool(values) => each(values, moves, slots, |row| column.as_boolean().value(row)),
            Values::Int32(values) => numbers::<Int32Type>(values, moves, slots, column),
            Values::Int64(values) => numbers::<Int64Type>(values, moves, slots, column),
            Values::Float64(values) => numbers::<Float64Type>(values, moves, slots, column),
            Values::Nested(values, bytes) => {
                values.resize(slots, (Value::Null, 0));
                for &(slot, row) in moves {
                    let value = Value::at(column, row as usize);
                    let size = heap(&value);
                    *bytes += size;
                    *bytes -= std::mem::replace(&mut values[slot as usize], (value, size)).1;
                }
            }
            Values::Bytes(cells) => {
                cells.grow_to(slots);
                let (offsets, bytes) = byte_parts(column).unwrap_or_default();
                for (at, &(slot, row)) in moves.iter().enumerate() {
                    prefetch(cells.packed(), ahead(moves, at).0 as usize);
                    let (start, end) = (offsets[row as usize] as usize, offsets[row as usize + 1] as usize);
                    cells.write(slot as usize, &bytes[start..], end - start);
                }
            }
        }
    }
}
