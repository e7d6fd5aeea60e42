//! The types that hold others: `Option`, `Vec` and tuples.
//!
//! A record's writer is its fields' writers in nested pairs, behind a [`Struct`].

use crate::buffers::{Bitmap, Indices, bit, index, span};
use crate::value::{Read, Value, Writer, next, take};
use crate::wire::{Column, Columns, Field, Kind};

pub struct Nullable<W> {
    present: Bitmap,
    values: W,
}

impl<T: Value> Value for Option<T> {
    type At<'a> = Option<T::At<'a>>;
    type Writer = Nullable<T::Writer>;

    fn describe(name: &'static str, fields: &mut Vec<Field>) {
        let own = fields.len();
        T::describe(name, fields);
        fields[own].optional = true;
    }

    #[inline(always)]
    fn write(&self, writer: &mut Self::Writer) {
        writer.present.push(self.is_some());
        match self {
            Some(value) => value.write(&mut writer.values),
            None => writer.values.skip(),
        }
    }

    fn encode(&self, bytes: &mut Vec<u8>) {
        match self {
            Some(value) => value.encode(bytes),
            None => bytes.push(0),
        }
    }

    fn duplicate(&self) -> Self {
        self.as_ref().map(T::duplicate)
    }
}

impl<'a, T: Read<'a>> Read<'a> for Option<T> {
    type Reader = (&'a [u8], T::Reader);

    fn reader(columns: &mut Columns<'a>) -> Self::Reader {
        (&next(&mut columns.clone()).validity, T::reader(columns))
    }

    #[inline(always)]
    fn read((validity, values): &Self::Reader, row: usize) -> Self {
        (validity.is_empty() || bit(validity, row)).then(|| T::read(values, row))
    }

    fn decode_present(bytes: &mut &'a [u8]) -> Self {
        Some(T::decode_present(bytes))
    }

    fn decode(bytes: &mut &'a [u8]) -> Self {
        (take(bytes) == [1]).then(|| T::decode_present(bytes))
    }
}

impl<W: Writer> Writer for Nullable<W> {
    #[inline(always)]
    fn with_capacity(rows: usize) -> Self {
        Self { present: Bitmap::with_capacity(rows), values: W::with_capacity(rows) }
    }

    #[inline(always)]
    fn skip(&mut self) {
        self.present.skip();
        self.values.skip();
    }

    #[inline(always)]
    fn truncate(&mut self, rows: usize) {
        self.present.truncate(rows);
        self.values.truncate(rows);
    }

    #[inline(always)]
    fn size(&self) -> usize {
        self.values.size()
    }

    #[inline(always)]
    fn finish(self, columns: &mut Vec<Column>) {
        let own = columns.len();
        self.values.finish(columns);
        // In an `Option<Option<T>>` the inner writer has already marked every null.
        if columns[own].validity.is_empty() && !self.present.is_all_set() {
            columns[own].validity = self.present.into_bytes();
        }
    }
}

pub struct List<W> {
    offsets: Indices,
    items: W,
}

impl<T: Value> Value for Vec<T> {
    type At<'a> = Vec<T::At<'a>>;
    type Writer = List<T::Writer>;

    fn describe(name: &'static str, fields: &mut Vec<Field>) {
        fields.push(Field::new(name, Kind::List, 1));
        T::describe("item", fields);
    }

    fn write(&self, writer: &mut Self::Writer) {
        self.iter().for_each(|item| item.write(&mut writer.items));
        writer.offsets.push_index(writer.offsets.last() + self.len());
    }

    fn encode(&self, bytes: &mut Vec<u8>) {
        bytes.push(1);
        bytes.extend_from_slice(&(self.len() as u32).to_le_bytes());
        self.iter().for_each(|item| item.encode(bytes));
    }

    fn duplicate(&self) -> Self {
        self.iter().map(T::duplicate).collect()
    }
}

impl<'a, T: Read<'a>> Read<'a> for Vec<T> {
    type Reader = (&'a [[u8; 4]], T::Reader);

    fn reader(columns: &mut Columns<'a>) -> Self::Reader {
        (next(columns).offsets.as_chunks().0, T::reader(columns))
    }

    fn read((offsets, items): &Self::Reader, row: usize) -> Self {
        span(offsets, row).map(|item| T::read(items, item)).collect()
    }

    fn decode_present(bytes: &mut &'a [u8]) -> Self {
        (0..index(take(bytes))).map(|_| T::decode(bytes)).collect()
    }
}

impl<W: Writer> Writer for List<W> {
    #[inline(always)]
    fn with_capacity(rows: usize) -> Self {
        Self { offsets: Indices::offsets(rows), items: W::with_capacity(rows) }
    }

    #[inline(always)]
    fn skip(&mut self) {
        self.offsets.push_index(self.offsets.last());
    }

    #[inline(always)]
    fn truncate(&mut self, rows: usize) {
        self.offsets.truncate(rows + 1);
        self.items.truncate(self.offsets.last());
    }

    #[inline(always)]
    fn size(&self) -> usize {
        self.offsets.size() + self.items.size()
    }

    #[inline(always)]
    fn finish(self, columns: &mut Vec<Column>) {
        columns.push(Column { offsets: self.offsets.into_bytes(), ..Column::default() });
        self.items.finish(columns);
    }
}

/// The writer of no fields.
impl Writer for () {
    #[inline(always)]
    fn with_capacity(_: usize) {}

    #[inline(always)]
    fn skip(&mut self) {}

    #[inline(always)]
    fn truncate(&mut self, _: usize) {}

    #[inline(always)]
    fn size(&self) -> usize {
        0
    }

    #[inline(always)]
    fn finish(self, _: &mut Vec<Column>) {}
}

impl<A: Writer, B: Writer> Writer for (A, B) {
    #[inline(always)]
    fn with_capacity(rows: usize) -> Self {
        (A::with_capacity(rows), B::with_capacity(rows))
    }

    #[inline(always)]
    fn skip(&mut self) {
        self.0.skip();
        self.1.skip();
    }

    #[inline(always)]
    fn truncate(&mut self, rows: usize) {
        self.0.truncate(rows);
        self.1.truncate(rows);
    }

    #[inline(always)]
    fn size(&self) -> usize {
        self.0.size() + self.1.size()
    }

    #[inline(always)]
    fn finish(self, columns: &mut Vec<Column>) {
        self.0.finish(columns);
        self.1.finish(columns);
    }
}

/// The writer of a struct's own column, which holds nothing unless the struct can be null.
pub struct Struct;

impl Writer for Struct {
    #[inline(always)]
    fn with_capacity(_: usize) -> Self {
        Struct
    }

    #[inline(always)]
    fn skip(&mut self) {}

    #[inline(always)]
    fn truncate(&mut self, _: usize) {}

    #[inline(always)]
    fn size(&self) -> usize {
        0
    }

    #[inline(always)]
    fn finish(self, columns: &mut Vec<Column>) {
        columns.push(Column::default());
    }
}

/// A chain of pairs.
macro_rules! chain {
    () => { () };
    ($first:ty $(, $rest:ty)*) => { ($first, chain!($($rest),*)) };
}

/// A tuple is a record with Flink's field names: `f0`, `f1` and so on.
macro_rules! tuple {
    ($($item:ident $at:tt),*) => {
        impl<$($item: Value),*> Value for ($($item,)*) {
            type At<'a> = ($($item::At<'a>,)*);
            type Writer = chain!(Struct $(, $item::Writer)*);
            const IS_RECORD: bool = true;

            fn describe(name: &'static str, fields: &mut Vec<Field>) {
                fields.push(Field::new(name, Kind::Struct, [$($at),*].len() as u32));
                $($item::describe(concat!("f", $at), fields);)*
            }

            #[inline(always)]
            fn write(&self, (_, _rest): &mut Self::Writer) {
                $(
                    let (writer, _rest) = _rest;
                    self.$at.write(writer);
                )*
            }

            fn encode(&self, bytes: &mut Vec<u8>) {
                bytes.push(1);
                $(self.$at.encode(bytes);)*
            }

            fn duplicate(&self) -> Self {
                ($(self.$at.duplicate(),)*)
            }
        }

        impl<'a, $($item: Read<'a>),*> Read<'a> for ($($item,)*) {
            type Reader = ($($item::Reader,)*);

            fn reader(columns: &mut Columns<'a>) -> Self::Reader {
                columns.next();
                Self::batch_reader(columns)
            }

            fn batch_reader(columns: &mut Columns<'a>) -> Self::Reader {
                ($($item::reader(columns),)*)
            }

            #[inline(always)]
            fn read(reader: &Self::Reader, row: usize) -> Self {
                ($($item::read(&reader.$at, row),)*)
            }

            fn decode_present(bytes: &mut &'a [u8]) -> Self {
                ($($item::decode(bytes),)*)
            }
        }
    };
}

tuple!(A 0, B 1);
tuple!(A 0, B 1, C 2);
tuple!(A 0, B 1, C 2, D 3);
