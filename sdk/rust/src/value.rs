//! How a Rust type maps to columns. `#[derive(Record)]` implements these traits; users need not know them.

use crate::wire::{Batch, Column, Columns, Field, Shape};

/// A type that can be a field, or what a function takes or returns.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a type that Weir knows",
    note = "use `bool`, `i32`, `i64`, `f64`, `&str`, `String`, `&[u8]`, `Vec<u8>`, `Timestamp`, `Json`, `Option`, `Vec`, \
            a tuple, or a struct with `#[derive(Record)]`, passed by value"
)]
pub trait Value: Sized {
    /// This type, borrowing for `'a` instead.
    type At<'a>: Value<Writer = Self::Writer>;

    #[doc(hidden)]
    type Writer: Writer;

    /// Adds this type's fields, flattened, the first of them named `name`.
    #[doc(hidden)]
    fn describe(name: &'static str, fields: &mut Vec<Field>);

    #[doc(hidden)]
    fn write(&self, writer: &mut Self::Writer);

    /// Appends its bytes as state.
    #[doc(hidden)]
    fn encode(&self, bytes: &mut Vec<u8>);

    /// `Clone`, without asking users to derive it.
    #[doc(hidden)]
    fn duplicate(&self) -> Self;

    /// Whether it is a struct, whose fields are then the stream's own.
    #[doc(hidden)]
    const IS_RECORD: bool = false;
}

/// A [`Value`] that can be read from columns that live for `'a`.
#[diagnostic::on_unimplemented(message = "a function cannot take `{Self}`", note = "take records by value")]
pub trait Read<'a>: Value {
    #[doc(hidden)]
    type Reader;

    #[doc(hidden)]
    fn reader(columns: &mut Columns<'a>) -> Self::Reader;

    /// A reader of a whole batch, where a record has no column of its own.
    #[doc(hidden)]
    fn batch_reader(columns: &mut Columns<'a>) -> Self::Reader {
        Self::reader(columns)
    }

    #[doc(hidden)]
    fn read(reader: &Self::Reader, row: usize) -> Self;

    /// Takes a value off bytes of state, past the byte that says that it is not null.
    #[doc(hidden)]
    fn decode_present(bytes: &mut &'a [u8]) -> Self;

    /// Takes a value off bytes of state.
    #[doc(hidden)]
    #[inline(always)]
    fn decode(bytes: &mut &'a [u8]) -> Self {
        assert!(take::<1>(bytes) == [1], "the state has a null where its type allows none");
        Self::decode_present(bytes)
    }
}

/// Collects one type's values into columns.
pub trait Writer {
    /// An empty writer with room for about `rows` values.
    fn with_capacity(rows: usize) -> Self;

    /// Fills the place of a null.
    fn skip(&mut self);

    /// Drops all but the first `rows` values.
    fn truncate(&mut self, rows: usize);

    /// About how many bytes it holds.
    fn size(&self) -> usize;

    /// Adds its columns, flattened.
    fn finish(self, columns: &mut Vec<Column>);
}

#[inline(always)]
pub(crate) fn take<const N: usize>(bytes: &mut &[u8]) -> [u8; N] {
    let (taken, rest) = bytes.split_first_chunk().expect("the host checks state against its type");
    *bytes = rest;
    *taken
}

/// Takes the next column.
pub(crate) fn next<'a>(columns: &mut Columns<'a>) -> &'a Column {
    columns.next().expect("the host sends a column for each field")
}

pub(crate) fn shape<T: Value>() -> Shape {
    let mut fields = Vec::new();
    T::describe("value", &mut fields);
    Shape { bare: !T::IS_RECORD, fields: fields.split_off(T::IS_RECORD.into()) }
}

pub(crate) fn batch_reader<'a, T: Read<'a>>(batch: &'a Batch) -> T::Reader {
    T::batch_reader(&mut batch.columns.iter())
}

#[inline(always)]
pub(crate) fn into_batch<T: Value>(writer: T::Writer, rows: usize) -> Batch {
    let mut columns = Vec::new();
    writer.finish(&mut columns);
    Batch { rows, columns: columns.split_off(T::IS_RECORD.into()) }
}
