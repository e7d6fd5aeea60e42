//! Columns under construction. A record that turns out to be bad halfway can be taken back.

use std::collections::HashMap;
use std::mem::{replace, take};
use std::sync::Arc;

use arrow_array::{
    ArrayRef, BinaryArray, BooleanArray, Float64Array, Int32Array, Int64Array, ListArray, StringArray, StructArray,
};
use arrow_buffer::{BooleanBufferBuilder, Buffer, NullBuffer, OffsetBuffer};
use weir_record::{Result, Schema, Type, column};

use crate::fault::{Fault, Misfit};
use crate::scalar::{self, Scalars};
use crate::scan::append;

/// The columns of a record or a struct.
#[derive(Default)]
pub(crate) struct Fields {
    pub columns: Vec<Column>,
    pub positions: HashMap<String, usize>,
    /// Which fields the JSON object being read has had so far.
    pub seen: Vec<bool>,
}

impl Fields {
    pub fn new(schema: &Schema, path: &str, needed: impl Fn(usize) -> bool) -> Self {
        let fields = schema.fields.iter().enumerate();
        let columns = fields.map(|(at, field)| Column::new(&field.ty, format!("{path}{}", field.name), needed(at)));
        let positions = schema.names().map(str::to_owned).zip(0..).collect();
        Self { columns: columns.collect(), positions, seen: vec![false; schema.fields.len()] }
    }

    pub fn truncate(&mut self, rows: usize) {
        self.columns.iter_mut().for_each(|column| column.truncate(rows));
    }

    pub fn finish(&mut self, rows: usize) -> Result<Vec<ArrayRef>> {
        self.columns.iter_mut().map(|column| column.finish(rows)).collect()
    }
}

/// One field's values. One that is not `needed` checks what it is given, and keeps nothing.
pub(crate) struct Column {
    pub ty: Type,
    /// The field's path, for messages.
    pub label: String,
    pub needed: bool,
    /// A struct's fields, or a list's items as the only one.
    pub inner: Fields,
    /// A word a row, for a type of fixed width or a struct.
    words: Vec<i64>,
    /// For any other type, a zero and then the end of each row in `bytes` or among the items.
    offsets: Vec<i32>,
    bytes: Vec<u8>,
    /// The null rows, ascending.
    nulls: Vec<usize>,
    /// The size of `bytes` in the previous batch, as a guide for the next.
    expected_bytes: usize,
}

impl Column {
    fn new(ty: &Type, label: String, needed: bool) -> Self {
        let inner = match ty {
            Type::Struct(schema) => Fields::new(schema, &format!("{label}."), |_| needed),
            Type::List(item) => {
                Fields { columns: vec![Column::new(item, format!("{label}[]"), needed)], ..Fields::default() }
            }
            _ => Fields::default(),
        };
        let (words, bytes, nulls) = Default::default();
        Self { ty: ty.clone(), label, needed, inner, words, offsets: vec![0], bytes, nulls, expected_bytes: 0 }
    }

    fn has_offsets(&self) -> bool {
        matches!(self.ty, Type::String | Type::Json | Type::Bytes | Type::List(_))
    }

    fn rows(&self) -> usize {
        self.words.len() + self.offsets.len() - 1
    }

    /// Makes room for a batch.
    pub fn reserve(&mut self, rows: usize) {
        if self.needed && self.has_offsets() {
            self.offsets.reserve(rows);
            self.bytes.reserve(self.expected_bytes + self.expected_bytes / 16);
        } else if self.needed {
            self.words.reserve(rows);
        }
    }

    /// Adds a value of fixed width: a bool as 0 or 1, a float as its bits.
    #[inline(always)]
    pub fn push_word(&mut self, word: i64) {
        if self.needed {
            self.words.push(word);
        }
    }

    /// Adds the `length` bytes of `text` at `start`, which are most often at most `USUAL`.
    #[inline(always)]
    pub fn push_part<const USUAL: usize>(&mut self, text: &str, start: usize, length: usize) {
        if self.needed {
            let source = &text[start..];
            assert!(source.is_char_boundary(length));
            append::<USUAL>(&mut self.bytes, source.as_bytes(), length);
            self.offsets.push(self.bytes.len() as i32);
        }
    }

    pub fn push_text(&mut self, text: &str) {
        self.push_part::<0>(text, 0, text.len());
    }

    /// Adds to a column of bytes.
    #[inline(always)]
    pub fn push_bytes(&mut self, bytes: &[u8]) {
        assert!(matches!(self.ty, Type::Bytes));
        if self.needed {
            self.bytes.extend_from_slice(bytes);
            self.offsets.push(self.bytes.len() as i32);
        }
    }

    /// Adds a list or struct of what has been added to `inner`.
    pub fn close(&mut self) {
        match self.ty {
            Type::List(_) if self.needed => self.offsets.push(self.inner.columns[0].rows() as i32),
            _ => self.push_word(0),
        }
    }

    pub fn push_null(&mut self) {
        if !self.needed {
            return;
        }
        self.nulls.push(self.rows());
        if self.has_offsets() {
            self.offsets.push(self.offsets[self.offsets.len() - 1]);
        } else {
            self.words.push(0);
            self.inner.columns.iter_mut().for_each(Column::push_null);
        }
    }

    /// Adds the scalar that `text` spells.
    pub fn push_parsed(&mut self, text: &str, scalars: &Scalars) -> Result<(), Fault> {
        self.parse(text, scalars).map_err(|misfit| self.fault(misfit, text, scalars))
    }

    fn parse(&mut self, text: &str, scalars: &Scalars) -> Result<(), Misfit> {
        match self.ty {
            Type::String => self.push_text(text),
            Type::Bool => self.push_word(scalars.bool(text)?.into()),
            Type::Int32 => self.push_word(scalars.int32(text)?.into()),
            Type::Int64 => self.push_word(scalars.numbers().integer(text)?),
            Type::Float64 => self.push_word(scalars.numbers().float(text)?.to_bits() as i64),
            Type::Timestamp => self.push_word(scalars.timestamp(text)?),
            Type::Bytes => self.push_bytes(&scalar::bytes(text)?),
            Type::Json | Type::List(_) | Type::Struct(_) => return Err(Misfit::Wrong),
        }
        Ok(())
    }

    pub fn fault(&self, misfit: Misfit, value: &str, scalars: &Scalars) -> Fault {
        Fault::misfit(misfit, &self.label, &self.ty, value, scalars.inferred)
    }

    fn truncate(&mut self, rows: usize) {
        self.words.truncate(rows);
        self.offsets.truncate(rows + 1);
        self.nulls.truncate(self.nulls.partition_point(|&row| row < rows));
        let end = self.offsets[self.offsets.len() - 1] as usize;
        self.bytes.truncate(end);
        self.inner.truncate(if self.has_offsets() { end } else { rows });
    }

    #[allow(unsafe_code)]
    fn finish(&mut self, rows: usize) -> Result<ArrayRef> {
        if !self.needed {
            return Ok(column::skipped(rows));
        }
        assert_eq!(self.rows(), rows, "a column missed a row");
        let nulls = (!self.nulls.is_empty()).then(|| {
            let mut present = BooleanBufferBuilder::new(rows);
            present.append_n(rows, true);
            self.nulls.drain(..).for_each(|row| present.set_bit(row, false));
            NullBuffer::new(present.finish())
        });
        self.expected_bytes = self.bytes.len().min(crate::CHUNK);
        let (words, bytes) = (take(&mut self.words), take(&mut self.bytes));
        let offsets = OffsetBuffer::new(replace(&mut self.offsets, vec![0]).into());
        Ok(match &self.ty {
            Type::Bool => Arc::new(BooleanArray::new(words.iter().map(|&word| word != 0).collect(), nulls)),
            Type::Int32 => Arc::new(Int32Array::new(words.iter().map(|&word| word as i32).collect(), nulls)),
            Type::Int64 | Type::Timestamp => Arc::new(Int64Array::new(words.into(), nulls)),
            Type::Float64 => Arc::new(Float64Array::new(Buffer::from_vec(words).into(), nulls)),
            Type::Bytes => Arc::new(BinaryArray::try_new(offsets, bytes.into(), nulls)?),
            Type::String | Type::Json => {
                // SAFETY: only `push_part` adds bytes to a column of text, each time a whole `str` and its end.
                Arc::new(unsafe { StringArray::new_unchecked(offsets, bytes.into(), nulls) })
            }
            Type::List(item) => {
                let items = self.inner.columns[0].finish(offsets[rows] as usize)?;
                Arc::new(ListArray::try_new(item.arrow_item(), offsets, items, nulls)?)
            }
            Type::Struct(schema) => {
                Arc::new(StructArray::try_new_with_length(schema.arrow(), self.inner.finish(rows)?, nulls, rows)?)
            }
        })
    }
}
