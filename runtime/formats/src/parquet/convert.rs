//! Turns a column as the library reads it into one of Weir's. A value that this would change is its record's fault.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{
    Array, ArrayRef, BinaryArray, BooleanArray, Float64Array, Int32Array, Int64Array, ListArray, StringArray,
    StructArray, new_null_array,
};
use arrow_schema::{DataType, TimeUnit};
use weir_record::{Report, Result, Type};

use super::stored::Stored;
use crate::Fault;
use crate::fault::{Misfit, quoted};
use crate::json::value::is_valid;
use crate::scalar::number::{Decimal, exact_float};
use crate::scalar::time::DAY;
use crate::scalar::{Scalars, spell_uuid};

/// Converts one field, and gathers its faults by row. A value that has one becomes null.
pub(super) struct Conversion<'a> {
    pub scalars: &'a Scalars,
    pub field: &'a str,
    pub faults: Vec<(usize, Fault)>,
}

/// The numbers that a column of whole numbers, dates or times holds.
fn integers(array: &dyn Array) -> Option<Int64Array> {
    fn widened<T: ArrowPrimitiveType<Native: Into<i64>>>(array: &dyn Array) -> Int64Array {
        array.as_primitive::<T>().unary(Into::into)
    }
    fn same<T: ArrowPrimitiveType<Native = i64>>(array: &dyn Array) -> Int64Array {
        array.as_primitive::<T>().reinterpret_cast()
    }
    Some(match array.data_type() {
        DataType::Int8 => widened::<Int8Type>(array),
        DataType::Int16 => widened::<Int16Type>(array),
        DataType::Int32 => widened::<Int32Type>(array),
        DataType::UInt8 => widened::<UInt8Type>(array),
        DataType::UInt16 => widened::<UInt16Type>(array),
        DataType::UInt32 => widened::<UInt32Type>(array),
        DataType::Date32 => widened::<Date32Type>(array),
        DataType::Time32(TimeUnit::Millisecond) => widened::<Time32MillisecondType>(array),
        DataType::Int64 => same::<Int64Type>(array),
        DataType::Time64(TimeUnit::Microsecond) => same::<Time64MicrosecondType>(array),
        DataType::Time64(TimeUnit::Nanosecond) => same::<Time64NanosecondType>(array),
        DataType::Timestamp(TimeUnit::Millisecond, _) => same::<TimestampMillisecondType>(array),
        DataType::Timestamp(TimeUnit::Microsecond, _) => same::<TimestampMicrosecondType>(array),
        DataType::Timestamp(TimeUnit::Nanosecond, _) => same::<TimestampNanosecondType>(array),
        _ => return None,
    })
}

/// A column of numbers or UUIDs, written out in full.
fn spelled(array: &dyn Array) -> Option<StringArray> {
    let each =
        |spell: &dyn Fn(usize) -> String| (0..array.len()).map(|row| array.is_valid(row).then(|| spell(row))).collect();
    Some(match array.data_type() {
        DataType::Decimal128(..) => each(&|row| array.as_primitive::<Decimal128Type>().value_as_string(row)),
        DataType::Decimal256(..) => each(&|row| array.as_primitive::<Decimal256Type>().value_as_string(row)),
        DataType::UInt64 => each(&|row| array.as_primitive::<UInt64Type>().value(row).to_string()),
        DataType::FixedSizeBinary(16) => each(&|row| {
            let mut text = String::new();
            if let Some(bytes) = array.as_fixed_size_binary().value(row).first_chunk() {
                spell_uuid(*bytes, &mut text);
            }
            text
        }),
        _ => integers(array)?.iter().map(|value| value.map(|value| value.to_string())).collect(),
    })
}

impl Conversion<'_> {
    /// `stored` must have been checked against `ty`.
    pub fn column(&mut self, array: &ArrayRef, stored: &Stored, ty: &Type) -> Result<ArrayRef> {
        let unchecked = || Report::internal(format!("a column of {} is read as {ty}", array.data_type()));
        let whole = || integers(array).ok_or_else(unchecked);
        Ok(match (stored, ty, array.data_type()) {
            (Stored::Null, ..) => new_null_array(&ty.arrow(), array.len()),
            (Stored::List(item), Type::List(ty), _) => self.list(array, item, ty)?,
            (Stored::Struct(columns), Type::Struct(schema), _) => {
                let (own, known) = (array.as_struct(), self.faults.len());
                let children = schema.fields.iter().map(|field| match columns.find(&field.name, schema.names()) {
                    Some((at, stored)) => self.column(own.column(at), stored, &field.ty),
                    None => Ok(new_null_array(&field.ty.arrow(), own.len())),
                });
                let children = children.collect::<Result<_>>()?;
                let hidden = self.faults.split_off(known);
                self.faults.extend(hidden.into_iter().filter(|(row, _)| own.is_valid(*row)));
                Arc::new(StructArray::try_new_with_length(schema.arrow(), children, own.nulls().cloned(), own.len())?)
            }
            (_, Type::Bool, DataType::Boolean)
            | (_, Type::Int32, DataType::Int32)
            | (_, Type::Float64, DataType::Float64)
            | (_, Type::String, DataType::Utf8)
            | (_, Type::Bytes, DataType::Binary) => array.clone(),
            (_, Type::Bytes, DataType::Utf8) => Arc::new(BinaryArray::from(array.as_string::<i32>().clone())),
            (_, Type::Bytes, _) => Arc::new(BinaryArray::from_iter(array.as_fixed_size_binary())),
            (Stored::Float, _, DataType::Float32) => {
                Arc::new(array.as_primitive::<Float32Type>().unary::<_, Float64Type>(f64::from))
            }
            (Stored::Float, ..) => Arc::new(array.as_primitive::<Float16Type>().unary::<_, Float64Type>(f64::from)),
            (Stored::Date, Type::Timestamp, _) => {
                Arc::new(whole()?.unary::<_, Int64Type>(|days| days.wrapping_mul(DAY)))
            }
            (&Stored::Time { parts }, Type::Timestamp, _) => self.milliseconds(&whole()?, parts),
            (Stored::Int96, ..) => self.milliseconds(&whole()?, 1000),
            (Stored::Integer { .. } | Stored::Date | Stored::Time { .. }, Type::Int64, _) => Arc::new(whole()?),
            (Stored::Integer { .. }, Type::Timestamp, _) if self.scalars.takes_integer_timestamps() => {
                Arc::new(whole()?)
            }
            (Stored::Integer { .. } | Stored::Date, Type::Int32, _) => {
                let narrow = |value: i64| i32::try_from(value).map_err(|_| Misfit::OutOfRange);
                Arc::new(self.each::<_, _, Int32Array>(&whole()?, ty, narrow))
            }
            (Stored::Integer { .. }, Type::Float64, _) => {
                let exact = |value: i64| exact_float(value).ok_or(Misfit::Lossy);
                Arc::new(self.each::<_, _, Float64Array>(&whole()?, ty, exact))
            }
            (Stored::Bytes | Stored::Text, _, DataType::Binary | DataType::FixedSizeBinary(_)) => {
                let bytes = self.column(array, stored, &Type::Bytes)?;
                let texts = self.texts(bytes.as_binary());
                self.parsed(&texts, ty)
            }
            (_, _, DataType::Utf8) => self.parsed(array.as_string(), ty),
            _ => {
                // However the job's own texts spell numbers, these are as Rust does.
                let scalars = Scalars { inferred: false, decimal: Decimal::Point, ..self.scalars.clone() };
                let mut own = Conversion { scalars: &scalars, field: self.field, faults: Vec::new() };
                let parsed = own.parsed(&spelled(array).ok_or_else(unchecked)?, ty);
                self.faults.append(&mut own.faults);
                parsed
            }
        })
    }

    fn list(&mut self, array: &ArrayRef, item: &Stored, ty: &Type) -> Result<ArrayRef> {
        let (offsets, items) = match array.as_map_opt() {
            Some(map) => (map.offsets(), Arc::new(map.entries().clone()) as ArrayRef),
            None => (array.as_list::<i32>().offsets(), array.as_list::<i32>().values().clone()),
        };
        let known = self.faults.len();
        let items = self.column(&items, item, ty)?;
        for (row, _) in &mut self.faults[known..] {
            *row = offsets.partition_point(|&start| start as usize <= *row).saturating_sub(1);
        }
        Ok(Arc::new(ListArray::try_new(ty.arrow_item(), offsets.clone(), items, array.nulls().cloned())?))
    }

    /// Only a declared `timestamp` drops what is below a millisecond.
    fn milliseconds(&mut self, times: &Int64Array, parts: i64) -> ArrayRef {
        let (remainders, milliseconds) = match parts {
            1 => return Arc::new(times.clone()),
            // A constant divisor is several times as fast.
            1000 => split::<1000>(times),
            _ => split::<1_000_000>(times),
        };
        for (row, time) in times.iter().enumerate().filter(|_| remainders && self.scalars.inferred) {
            if let Some(time) = time.filter(|time| time % parts != 0) {
                let unit = if parts == 1000 { "microseconds" } else { "nanoseconds" };
                let message =
                    format!("field {} has {time} {unit}, but a timestamp holds whole milliseconds", quoted(self.field));
                let help =
                    "declare it in a `schema`: as `timestamp` to drop the rest, or as `int64` to keep that number";
                self.faults.push((row, Fault::new(message, help)));
            }
        }
        Arc::new(milliseconds)
    }

    fn texts(&mut self, bytes: &BinaryArray) -> StringArray {
        let text = |(row, bytes): (usize, Option<_>)| {
            let message = || format!("field {} is not UTF-8", quoted(self.field));
            let fault = |_| self.faults.push((row, Fault::new(message(), "declare it as `bytes`")));
            str::from_utf8(bytes?).map_err(fault).ok()
        };
        bytes.iter().enumerate().map(text).collect()
    }

    fn parsed(&mut self, texts: &StringArray, ty: &Type) -> ArrayRef {
        let scalars = self.scalars;
        match ty {
            Type::Bool => Arc::new(self.each::<_, _, BooleanArray>(texts, ty, |text| scalars.bool(text))),
            Type::Int32 => Arc::new(self.each::<_, _, Int32Array>(texts, ty, |text| scalars.int32(text))),
            Type::Int64 => Arc::new(self.each::<_, _, Int64Array>(texts, ty, |text| scalars.numbers().integer(text))),
            Type::Float64 => Arc::new(self.each::<_, _, Float64Array>(texts, ty, |text| scalars.numbers().float(text))),
            Type::Timestamp => Arc::new(self.each::<_, _, Int64Array>(texts, ty, |text| scalars.timestamp(text))),
            Type::Json => Arc::new(
                self.each::<_, _, StringArray>(texts, ty, |text| is_valid(text).then_some(text).ok_or(Misfit::Wrong)),
            ),
            _ => Arc::new(texts.clone()),
        }
    }

    fn each<V: Copy + ToString, R, A: FromIterator<Option<R>>>(
        &mut self,
        values: impl IntoIterator<Item = Option<V>>,
        ty: &Type,
        convert: impl Fn(V) -> Result<R, Misfit>,
    ) -> A {
        let converted = values.into_iter().enumerate().map(|(row, value)| {
            let value = value?;
            let fault =
                |misfit| self.faults.push((row, Fault::misfit(misfit, self.field, ty, &value.to_string(), false)));
            convert(value).map_err(fault).ok()
        });
        converted.collect()
    }
}

/// Whether any of the times has a remainder, and each rounded down.
fn split<const PARTS: i64>(times: &Int64Array) -> (bool, Int64Array) {
    let whole: Int64Array = times.unary(|time| time.div_euclid(PARTS));
    (times.values().iter().zip(whole.values()).any(|(time, whole)| whole.wrapping_mul(PARTS) != *time), whole)
}
