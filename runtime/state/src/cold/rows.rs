//! A table's columns as the rows of each key's entry, and back.
//!
//! A row is the number of its section, then its values. A value is an integer: itself, a float's bits, or the length
//! of a text or a list, which then follows. A struct is 0, then its fields.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int32Type, Int64Type};
use arrow_array::{Array, ArrayRef, BinaryArray, BooleanArray, ListArray, PrimitiveArray, StringArray, StructArray};
use arrow_buffer::{BooleanBuffer, NullBuffer, NullBufferBuilder, OffsetBuffer};
use weir_record::Type;
use weir_record::column::{append_bytes, byte_parts};

use super::entry::{NULL, read_integer, write_integer};
use crate::frozen::{Rows, Section};
use crate::layout::Layout;

const SECTIONS: [Section; 3] = [Section::Keys, Section::Entries, Section::Timers];

struct Source<'a> {
    nulls: Option<&'a NullBuffer>,
    values: Values<'a>,
}

enum Values<'a> {
    Bool(&'a BooleanBuffer),
    Int32(&'a [i32]),
    Int64(&'a [i64]),
    Float64(&'a [f64]),
    Bytes(&'a [i32], &'a [u8]),
    List(&'a [i32], Box<Source<'a>>),
    Struct(Vec<Source<'a>>),
}

impl<'a> Source<'a> {
    fn of(column: &'a ArrayRef) -> Self {
        let list = |list: &'a ListArray| Values::List(list.value_offsets(), Box::new(Self::of(list.values())));
        let values = (byte_parts(column).map(|(offsets, bytes)| Values::Bytes(offsets, bytes)))
            .or_else(|| column.as_boolean_opt().map(|it| Values::Bool(it.values())))
            .or_else(|| column.as_primitive_opt::<Int32Type>().map(|it| Values::Int32(it.values())))
            .or_else(|| column.as_primitive_opt::<Int64Type>().map(|it| Values::Int64(it.values())))
            .or_else(|| column.as_primitive_opt::<Float64Type>().map(|it| Values::Float64(it.values())))
            .or_else(|| column.as_list_opt().map(list))
            .unwrap_or_else(|| Values::Struct(column.as_struct().columns().iter().map(Self::of).collect()));
        Self { nulls: column.nulls(), values }
    }

    #[inline(always)]
    fn write(&self, row: usize, out: &mut Vec<u8>) {
        match &self.values {
            _ if self.nulls.is_some_and(|nulls| nulls.is_null(row)) => out.push(NULL),
            Values::Int64(values) => write_integer(out, values[row]),
            Values::Bytes(offsets, bytes) => {
                let length = offsets[row + 1] - offsets[row];
                write_integer(out, length.into());
                append_bytes(out, &bytes[offsets[row] as usize..], length as usize);
            }
            Values::Bool(values) => write_integer(out, values.value(row).into()),
            Values::Int32(values) => write_integer(out, values[row].into()),
            Values::Float64(values) => write_integer(out, values[row].to_bits() as i64),
            Values::List(offsets, items) => items.write_list(offsets[row], offsets[row + 1], out),
            Values::Struct(fields) => Self::write_struct(fields, row, out),
        }
    }

    fn write_list(&self, start: i32, end: i32, out: &mut Vec<u8>) {
        write_integer(out, (end - start).into());
        (start..end).for_each(|item| self.write(item as usize, out));
    }

    fn write_struct(fields: &[Self], row: usize, out: &mut Vec<u8>) {
        write_integer(out, 0);
        fields.iter().for_each(|field| field.write(row, out));
    }
}

/// Hands out the rows of one piece of a table, key by key.
pub struct Writer<'a> {
    section: u8,
    keys: &'a [u32],
    columns: Vec<Source<'a>>,
    next: usize,
}

impl<'a> Writer<'a> {
    pub fn new(rows: &'a Rows) -> Self {
        let section = SECTIONS.iter().take_while(|&&section| section != rows.section).count() as u8;
        Self { section, keys: &rows.keys, columns: rows.columns.iter().map(Source::of).collect(), next: 0 }
    }

    /// Appends the next rows, as long as they are this key's.
    #[inline]
    pub fn write(&mut self, key: u32, out: &mut Vec<u8>) {
        while self.keys.get(self.next) == Some(&key) {
            out.push(self.section);
            self.columns.iter().for_each(|column| column.write(self.next, out));
            self.next += 1;
        }
    }
}

/// One column as it is read.
struct Builder {
    ty: Type,
    integers: Vec<i64>,
    nulls: NullBufferBuilder,
    bytes: Vec<u8>,
    /// A list's items, or a struct's fields.
    inner: Vec<Builder>,
}

impl Builder {
    fn new(ty: &Type) -> Self {
        let inner = match ty {
            Type::List(item) => vec![Self::new(item)],
            Type::Struct(schema) => schema.fields.iter().map(|field| Self::new(&field.ty)).collect(),
            _ => Vec::new(),
        };
        Self { ty: ty.clone(), integers: Vec::new(), nulls: NullBufferBuilder::new(0), bytes: Vec::new(), inner }
    }

    #[inline(always)]
    fn read(&mut self, bytes: &mut &[u8]) -> Option<()> {
        if *bytes.first()? == NULL {
            return bytes.split_off_first().map(|_| self.add_null());
        }
        let integer = read_integer(bytes)?;
        self.integers.push(integer);
        self.nulls.append_non_null();
        match self.ty {
            Type::String | Type::Json | Type::Bytes => self.bytes.extend(bytes.split_off(..integer as usize)?),
            Type::List(_) => self.read_inner(integer, bytes)?,
            Type::Struct(_) => self.read_inner(1, bytes)?,
            _ => {}
        }
        Some(())
    }

    fn read_inner(&mut self, count: i64, bytes: &mut &[u8]) -> Option<()> {
        (0..count).try_for_each(|_| self.inner.iter_mut().try_for_each(|inner| inner.read(bytes)))
    }

    fn add_null(&mut self) {
        self.integers.push(0);
        self.nulls.append_null();
        if let Type::Struct(_) = self.ty {
            self.inner.iter_mut().for_each(Self::add_null);
        }
    }

    fn finish(mut self) -> Option<ArrayRef> {
        let (nulls, integers) = (self.nulls.finish(), self.integers.iter().copied());
        let mut inner = self.inner.into_iter().map(Self::finish).collect::<Option<Vec<_>>>()?;
        let offsets = || OffsetBuffer::try_from_lengths(integers.clone().map(|length| length as usize)).ok();
        Some(match &self.ty {
            Type::Bool => Arc::new(BooleanArray::new(integers.map(|it| it != 0).collect(), nulls)),
            Type::Int32 => Arc::new(PrimitiveArray::<Int32Type>::new(integers.map(|it| it as i32).collect(), nulls)),
            Type::Int64 | Type::Timestamp => Arc::new(PrimitiveArray::<Int64Type>::new(self.integers.into(), nulls)),
            Type::Float64 => {
                let floats = integers.map(|bits| f64::from_bits(bits as u64));
                Arc::new(PrimitiveArray::<Float64Type>::new(floats.collect(), nulls))
            }
            Type::String | Type::Json => Arc::new(StringArray::try_new(offsets()?, self.bytes.into(), nulls).ok()?),
            Type::Bytes => Arc::new(BinaryArray::try_new(offsets()?, self.bytes.into(), nulls).ok()?),
            Type::List(item) => Arc::new(ListArray::try_new(item.arrow_item(), offsets()?, inner.pop()?, nulls).ok()?),
            Type::Struct(schema) => {
                Arc::new(StructArray::try_new_with_length(schema.arrow(), inner, nulls, integers.len()).ok()?)
            }
        })
    }
}

/// Gathers the rows of entries into columns. Its methods give `None` for bytes that no [`Writer`] wrote.
pub struct Reader([(Vec<u32>, Vec<Builder>); SECTIONS.len()]);

impl Reader {
    pub fn new(layout: &Layout) -> Self {
        Self(SECTIONS.map(|section| (Vec::new(), layout.columns(section).iter().map(Builder::new).collect())))
    }

    /// Adds the rows of one key.
    pub fn read(&mut self, key: u32, mut rows: &[u8]) -> Option<()> {
        while let Some(&section) = rows.split_off_first() {
            let (keys, columns) = self.0.get_mut(usize::from(section))?;
            keys.push(key);
            columns.iter_mut().try_for_each(|column| column.read(&mut rows))?;
        }
        Some(())
    }

    pub fn finish(self) -> Option<Vec<Rows>> {
        let filled = SECTIONS.into_iter().zip(self.0).filter(|(_, (keys, _))| !keys.is_empty());
        let rows = filled.map(|(section, (keys, columns))| {
            Some(Rows { section, keys, columns: columns.into_iter().map(Builder::finish).collect::<Option<_>>()? })
        });
        rows.collect()
    }
}
