//! A column of values as text or bytes, in one buffer.

use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array};
use arrow_buffer::ScalarBuffer;
use weir_formats::{Encoder, Format};
use weir_record::{Batch, Schema, Type, column};

/// What a null row has here means nothing.
#[derive(Default)]
pub struct Texts {
    bytes: Vec<u8>,
    /// Where each value starts, and then where another would.
    starts: Vec<usize>,
    /// The bytes after each value that are not part of it.
    gap: usize,
}

impl Texts {
    pub fn build(rows: usize, mut write: impl FnMut(usize, &mut Vec<u8>)) -> Self {
        let mut bytes = Vec::new();
        let ends = (0..rows).map(|row| {
            write(row, &mut bytes);
            bytes.len()
        });
        let starts = [0].into_iter().chain(ends).collect();
        Self { bytes, starts, gap: 0 }
    }

    /// Text and bytes as they are, and any other value as the text format writes it, which is on one line.
    pub fn of(ty: &Type, column: &ArrayRef) -> Self {
        if let Some((offsets, bytes)) = column::byte_parts(column) {
            let (first, end) = (offsets[0] as usize, offsets[column.len()] as usize);
            let starts = offsets.iter().map(|&offset| offset as usize - first).collect();
            return Self { bytes: bytes[first..end].into(), starts, gap: 0 };
        }
        let (mut bytes, batch) = (Vec::new(), Batch::new(column.len(), vec![column.clone()]));
        Encoder::new(Format::Text, &Schema::of([("", ty.clone())])).encode(&batch, "", &mut bytes);
        let starts = [0].into_iter().chain(memchr::memchr_iter(b'\n', &bytes).map(|end| end + 1)).collect();
        Self { bytes, starts, gap: 1 }
    }

    pub fn of_integers(values: ScalarBuffer<i64>) -> Self {
        Self::of(&Type::Int64, &(Arc::new(Int64Array::new(values, None)) as ArrayRef))
    }

    /// Only a null row may be empty.
    pub fn without_last_bytes(self) -> Self {
        Self { gap: self.gap + 1, ..self }
    }

    /// As PostgreSQL reads bytes.
    pub fn in_hex(&self) -> Self {
        let digit = |nibble: u8| b"0123456789abcdef"[usize::from(nibble)];
        Self::build(self.starts.len() - 1, |row, out| {
            out.extend_from_slice(b"\\x");
            out.extend(self.get(row).iter().flat_map(|byte| [digit(byte >> 4), digit(byte & 15)]));
        })
    }

    #[inline]
    pub fn get(&self, row: usize) -> &[u8] {
        &self.bytes[self.starts[row]..self.starts[row + 1] - self.gap]
    }

    /// Whether some value may have such a byte. It is quick, and spares most columns a look at each value.
    pub fn has_any(&self, test: impl Fn(u8) -> bool) -> bool {
        let found: usize = self.bytes.iter().map(|&byte| usize::from(test(byte))).sum();
        let line_ends = if self.gap > 0 && test(b'\n') { self.starts.len() - 1 } else { 0 };
        found > line_ends
    }
}
