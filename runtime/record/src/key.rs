//! Keys as canonical bytes, and the key groups that subtasks own.
//!
//! Both are part of the stored format. A key's bytes are its fields in order:
//!
//! ```text
//! null                00
//! bool                01, then 00 or 01
//! integer, timestamp  01, then 8 bytes, little-endian
//! float64             01, then its 8 bytes, with one NaN for all
//! text, bytes         01, a 4-byte length (not in a key's last field), then the bytes
//! list                01, a 4-byte count, then the items
//! struct              01, then the fields
//! ```

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int32Type, Int64Type};
use arrow_array::{Array, ArrayRef};
use arrow_schema::DataType;

use crate::column::{append_bytes, byte_parts};

/// How many groups keys fall into, and so the most subtasks that can share them.
pub const KEY_GROUPS: u32 = 1024;

/// The subtask that owns a key group.
#[inline]
pub fn group_owner(group: u32, subtasks: u32) -> u32 {
    group * subtasks / KEY_GROUPS
}

/// The key groups that a subtask owns.
pub fn owned_groups(subtask: u32, subtasks: u32) -> Range<u32> {
    let first = |subtask: u32| (subtask * KEY_GROUPS).div_ceil(subtasks);
    first(subtask)..first(subtask + 1)
}

/// Up to 15 bytes with their length in one number, so that they compare, hash and move without a loop. Longer bytes
/// are kept elsewhere, and this holds their index.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(align(16))]
pub struct Packed([u8; 16]);

impl Packed {
    /// The most bytes that fit.
    pub const CAPACITY: usize = 15;
    const ELSEWHERE: u8 = 0xff;
    /// For each length, the bits of so many bytes.
    const MASKS: [u128; 16] = {
        let mut masks = [0; 16];
        let mut length = 0;
        while length < 16 {
            masks[length] = (1 << (8 * length)) - 1;
            length += 1;
        }
        masks
    };
    /// For each length of a tagged value, its bits, and the tag and length around them.
    const FRAMES: [[Self; 2]; Self::CAPACITY] = {
        let mut frames = [[Self([0; 16]); 2]; Self::CAPACITY];
        let mut length = 0;
        while length < Self::CAPACITY {
            frames[length] = [Self::of(Self::MASKS[length] << 8, 0), Self::of(1, length as u8 + 1)];
            length += 1;
        }
        frames
    };

    #[inline(always)]
    const fn of(bits: u128, last: u8) -> Self {
        Self((bits | (last as u128) << 120).to_le_bytes())
    }

    /// The first `length` bytes of `source`, if they fit. It is fastest when `source` goes on for 16 bytes.
    #[inline(always)]
    pub fn new(source: &[u8], length: usize) -> Option<Self> {
        #[cold]
        fn padded(source: &[u8]) -> u128 {
            source.iter().rev().fold(0, |bits, &byte| bits << 8 | u128::from(byte))
        }
        let mask = Self::MASKS.get(length)?;
        let bits = source.first_chunk().map_or_else(|| padded(source), |block| u128::from_le_bytes(*block));
        Some(Self::of(bits & mask, length as u8))
    }

    /// A `01` in place of the first byte of `block`, and as many bytes after that as one of [`Self::FRAMES`] keeps.
    /// It goes byte by byte so that it compiles to two vector instructions.
    #[inline(always)]
    fn tagged(block: &[u8; 16], [kept, added]: &[Self; 2]) -> Self {
        Self(std::array::from_fn(|at| block[at] & kept.0[at] | added.0[at]))
    }

    /// Stands for bytes that are kept elsewhere, under `index`.
    pub fn elsewhere(index: usize) -> Self {
        Self::of(index as u128, Self::ELSEWHERE)
    }

    /// The index given to [`Packed::elsewhere`].
    #[inline(always)]
    pub fn index(&self) -> Option<usize> {
        (self.0[15] == Self::ELSEWHERE).then(|| u128::from_le_bytes(self.0) as usize)
    }

    /// A block that starts with the bytes, and their length.
    #[inline(always)]
    pub fn unpack(&self) -> (&[u8; 16], usize) {
        (&self.0, self.0[15].into())
    }

    /// A hash of the bytes under two seeds.
    #[inline(always)]
    pub fn hash(&self, seeds: [u64; 2]) -> u64 {
        let fold = |a: u64, b: u64| {
            let product = u128::from(a) * u128::from(b);
            product as u64 ^ (product >> 64) as u64
        };
        let bits = u128::from_le_bytes(self.0);
        fold(fold(bits as u64 ^ seeds[0], (bits >> 64) as u64 ^ seeds[1]), 0x9e37_79b9_7f4a_7c15)
    }

    /// The key group of a key. If it is kept elsewhere, `long` gives its bytes from its index.
    #[inline(always)]
    pub fn group<'a>(&self, long: impl FnOnce(usize) -> &'a [u8]) -> u32 {
        let hash = match self.index() {
            None => self.hash([0x243f_6a88_85a3_08d3, 0x1319_8a2e_0370_7344]),
            Some(index) => xxhash_rust::xxh3::xxh3_64(long(index)),
        };
        (hash >> (u64::BITS - KEY_GROUPS.ilog2())) as u32
    }
}

/// The key of each row of a batch.
#[derive(Debug, Default)]
pub struct Keys {
    packed: Vec<Packed>,
    long: Vec<Range<usize>>,
    bytes: Vec<u8>,
}

impl Keys {
    /// Replaces the keys by those whose fields are `columns`. With no columns, all rows have one key.
    pub fn fill(&mut self, columns: &[ArrayRef], rows: usize) {
        self.long.clear();
        self.bytes.clear();
        let Self { packed, long, bytes } = self;
        let only = columns.first().filter(|only| columns.len() == 1 && only.null_count() == 0);
        let integer = |value: i64| Packed::of(u128::from(value as u64) << 8 | 1, 9);
        if let Some((offsets, text)) = only.and_then(|only| byte_parts(only)) {
            // If the compiler sees that some bytes are alike in all frames, it moves the others piece by piece.
            let frames = std::hint::black_box(&Packed::FRAMES);
            packed.resize(rows, Packed::default());
            for (key, span) in packed.iter_mut().zip(offsets.windows(2)) {
                let (before, length) = ((span[0] as u32).wrapping_sub(1) as usize, (span[1] - span[0]) as u32 as usize);
                match text.get(before..before + 16).and_then(<[u8]>::first_chunk) {
                    Some(block) if length < Packed::CAPACITY => *key = Packed::tagged(block, &frames[length]),
                    _ => text_key(key, long, bytes, &text[span[0] as usize..][..length]),
                }
            }
        } else if let Some(values) = only.and_then(|only| only.as_primitive_opt::<Int64Type>()) {
            packed.clear();
            packed.extend(values.values().iter().map(|&value| integer(value)));
        } else if let Some(values) = only.and_then(|only| only.as_primitive_opt::<Int32Type>()) {
            packed.clear();
            packed.extend(values.values().iter().map(|&value| integer(value.into())));
        } else {
            let last = columns.len().wrapping_sub(1);
            let fields: Vec<_> = columns.iter().enumerate().map(|(at, column)| Part::of(column, at == last)).collect();
            let key = |row| finish_key(long, bytes, |bytes| fields.iter().for_each(|field| field.write(row, bytes)));
            packed.clear();
            packed.extend((0..rows).map(key));
        }
    }

    /// Adds a key from its canonical bytes.
    pub fn push(&mut self, key: &[u8]) {
        self.packed.push(finish_key(&mut self.long, &mut self.bytes, |bytes| bytes.extend_from_slice(key)));
    }

    /// Adds the key whose canonical bytes are the first `length` of `source`, if it is in `groups`, and says whether.
    #[inline]
    pub fn push_if_in(&mut self, source: &[u8], length: usize, groups: &Range<u32>) -> bool {
        let short = Packed::new(source, length);
        let is_in = groups.contains(&short.unwrap_or(Packed::elsewhere(0)).group(|_| &source[..length]));
        match short {
            _ if !is_in => {}
            Some(short) => self.packed.push(short),
            None => self.push(&source[..length]),
        }
        is_in
    }

    /// The canonical bytes of a row's key.
    #[inline]
    pub fn bytes(&self, row: usize) -> &[u8] {
        let (block, length) = self.packed[row].unpack();
        match self.packed[row].index() {
            Some(index) => &self.bytes[self.long[index].clone()],
            None => &block[..length],
        }
    }

    /// Each row's key. The bytes of one that has an [index](Packed::index) are at [`Keys::long`].
    pub fn packed(&self) -> &[Packed] {
        &self.packed
    }

    /// The bytes of a key too long to pack.
    pub fn long(&self, index: usize) -> &[u8] {
        &self.bytes[self.long[index].clone()]
    }

    /// Whether any key is too long to pack.
    pub fn has_long(&self) -> bool {
        !self.long.is_empty()
    }

    /// Each row's key group.
    pub fn groups(&self) -> impl ExactSizeIterator<Item = u32> {
        self.packed.iter().map(|key| key.group(|index| self.long(index)))
    }

    /// The bytes that they take.
    pub fn size(&self) -> usize {
        size_of_val(&self.packed[..]) + size_of_val(&self.long[..]) + self.bytes.len()
    }
}

/// It writes the key itself: returning it would send the caller's short keys through the stack too.
#[inline(never)]
fn text_key(key: &mut Packed, long: &mut Vec<Range<usize>>, bytes: &mut Vec<u8>, text: &[u8]) {
    *key = finish_key(long, bytes, |bytes| {
        bytes.push(1);
        bytes.extend_from_slice(text);
    });
}

/// Packs the key that `write` appends to `bytes`, or leaves it there if it is long.
#[inline]
fn finish_key(long: &mut Vec<Range<usize>>, bytes: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>)) -> Packed {
    let start = bytes.len();
    write(bytes);
    let end = bytes.len();
    if end - start <= Packed::CAPACITY {
        bytes.extend_from_slice(&[0; 16]);
    }
    let short = Packed::new(&bytes[start..], end - start);
    bytes.truncate(if short.is_some() { start } else { end });
    short.unwrap_or_else(|| {
        long.push(start..end);
        Packed::elsewhere(long.len() - 1)
    })
}

/// One field of a key. The commonest kinds are written without a call.
enum Part<'a> {
    Integers(&'a [i64]),
    Text { offsets: &'a [i32], text: &'a [u8], is_last: bool },
    Other(Encoder<'a>),
}

impl<'a> Part<'a> {
    fn of(column: &'a dyn Array, is_last: bool) -> Self {
        match (column.null_count(), byte_parts(column), column.as_primitive_opt::<Int64Type>()) {
            (0, Some((offsets, text)), _) => Self::Text { offsets, text, is_last },
            (0, _, Some(integers)) => Self::Integers(integers.values()),
            _ => Self::Other(encoder(column, is_last)),
        }
    }

    #[inline(always)]
    fn write(&self, row: usize, out: &mut Vec<u8>) {
        match self {
            Self::Integers(values) => {
                out.extend_from_slice(&(u128::from(values[row] as u64) << 8 | 1).to_le_bytes()[..9])
            }
            Self::Text { offsets, text, is_last } => {
                let (start, length) = (offsets[row] as usize, (offsets[row + 1] - offsets[row]) as usize);
                append_bytes(out, &(u128::from(length as u32) << 8 | 1).to_le_bytes(), if *is_last { 1 } else { 5 });
                append_bytes(out, &text[start..], length);
            }
            Self::Other(encoder) => encoder(row, out),
        }
    }
}

type Encoder<'a> = Box<dyn Fn(usize, &mut Vec<u8>) + 'a>;

fn encoder(column: &dyn Array, is_last: bool) -> Encoder<'_> {
    fn tagged<'a>(column: &'a dyn Array, value: impl Fn(usize, &mut Vec<u8>) + 'a) -> Encoder<'a> {
        let nulls = column.nulls();
        Box::new(move |row, out| {
            let present = nulls.is_none_or(|nulls| nulls.is_valid(row));
            out.push(present.into());
            if present {
                value(row, out);
            }
        })
    }
    fn eight<'a>(column: &'a dyn Array, value: impl Fn(usize) -> i64 + 'a) -> Encoder<'a> {
        tagged(column, move |row, out| out.extend_from_slice(&value(row).to_le_bytes()))
    }
    if let Some((offsets, bytes)) = byte_parts(column) {
        return tagged(column, move |row, out| {
            let value = &bytes[offsets[row] as usize..offsets[row + 1] as usize];
            if !is_last {
                out.extend_from_slice(&(value.len() as u32).to_le_bytes());
            }
            out.extend_from_slice(value);
        });
    }
    match column.data_type() {
        DataType::Boolean => {
            let values = column.as_boolean();
            tagged(column, |row, out| out.push(values.value(row).into()))
        }
        DataType::Int32 => {
            let values = column.as_primitive::<Int32Type>().values();
            eight(column, |row| values[row].into())
        }
        DataType::Int64 => {
            let values = column.as_primitive::<Int64Type>().values();
            eight(column, |row| values[row])
        }
        DataType::Float64 => {
            let values = column.as_primitive::<Float64Type>().values();
            eight(column, |row| if values[row].is_nan() { 0x7ff8 << 48 } else { values[row].to_bits() as i64 })
        }
        DataType::List(_) => {
            let list = column.as_list::<i32>();
            let (offsets, item) = (list.value_offsets(), encoder(list.values(), false));
            tagged(column, move |row, out| {
                out.extend_from_slice(&(offsets[row + 1] - offsets[row]).to_le_bytes());
                (offsets[row]..offsets[row + 1]).for_each(|at| item(at as usize, out));
            })
        }
        DataType::Struct(_) => {
            let fields: Vec<_> = column.as_struct().columns().iter().map(|field| encoder(field, false)).collect();
            tagged(column, move |row, out| fields.iter().for_each(|field| field(row, out)))
        }
        _ => Box::new(|_, out| out.push(0)),
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;
    use crate::{Batch, Schema, Type, Value};

    fn keys(types: &[Type], rows: &[Vec<Value>]) -> Keys {
        let mut keys = Keys::default();
        keys.fill(Batch::from_rows(&Schema::of(types.iter().map(|ty| ("", ty.clone()))), rows).columns(), rows.len());
        keys
    }

    fn canonical(keys: &Keys) -> Vec<Vec<u8>> {
        (0..keys.packed().len()).map(|row| keys.bytes(row).to_vec()).collect()
    }

    #[test]
    fn a_key_is_the_same_whether_or_not_its_batch_has_nulls() {
        let words = Vec::from_iter((0..40).map(|length| vec![Value::Text("x".repeat(length))]));
        let numbers = Vec::from_iter([-1, 0, 7].map(|n| vec![Value::Int(n)]));
        for (ty, mut rows) in [(Type::String, words), (Type::Int32, numbers.clone()), (Type::Int64, numbers)] {
            let fast = keys(std::slice::from_ref(&ty), &rows);
            rows.push(vec![Value::Null]);
            let general = keys(&[ty], &rows);
            assert_eq!(canonical(&fast), canonical(&general)[..rows.len() - 1]);
            assert!(fast.groups().zip(general.groups()).all(|(a, b)| a == b));
        }
    }

    #[test]
    fn a_key_of_several_fields_is_the_same_whether_or_not_its_batch_has_nulls() {
        let types = [Type::String, Type::Int64, Type::String];
        let mut rows =
            Vec::from_iter((0..40).map(|n| vec![Value::Text("x".repeat(n)), Value::Int(-(n as i64)), "end".into()]));
        let fast = keys(&types, &rows);
        rows.push(vec![Value::Null; 3]);
        assert_eq!(canonical(&fast), canonical(&keys(&types, &rows))[..40]);
    }

    /// Checkpoints hold these bytes and are divided by these groups, so a change here is a new stored format.
    #[test]
    fn the_bytes_and_groups_of_keys_never_change() {
        let (list, text) = (Type::List(Box::new(Type::Bool)), |text: &str| vec![Value::from(text)]);
        let pair = Type::Struct(Schema::of([("a", Type::String), ("b", Type::Bool)]));
        let pinned: [(&[Type], _, &[u8], _); 14] = [
            (&[], vec![], b"", 163),
            (&[Type::String], vec![Value::Null], b"\0", 121),
            (&[Type::Bool], vec![Value::Bool(true)], b"\x01\x01", 977),
            (&[Type::Int32], vec![(-2).into()], b"\x01\xfe\xff\xff\xff\xff\xff\xff\xff", 174),
            (&[Type::Int64], vec![258.into()], b"\x01\x02\x01\0\0\0\0\0\0", 686),
            (&[Type::Float64], vec![Value::Float(1.0)], b"\x01\0\0\0\0\0\0\xf0\x3f", 526),
            (&[Type::Float64], vec![Value::Float(-f64::NAN)], b"\x01\0\0\0\0\0\0\xf8\x7f", 870),
            (&[Type::String], text(""), b"\x01", 865),
            (&[Type::String], text("fourteen bytes"), b"\x01fourteen bytes", 41),
            (&[Type::String], text("fifteen letters"), b"\x01fifteen letters", 902),
            (&[Type::Bytes], vec![Value::Bytes(vec![1; 299])], &[1; 300], 492),
            (
                &[Type::String, Type::Timestamp],
                vec!["abc".into(), 5.into()],
                b"\x01\x03\0\0\0abc\x01\x05\0\0\0\0\0\0\0",
                711,
            ),
            (&[list], vec![Value::List(vec![Value::Bool(false), Value::Null])], b"\x01\x02\0\0\0\x01\0\0", 736),
            (&[pair], vec![Value::Struct(vec!["x".into(), Value::Null])], b"\x01\x01\x01\0\0\0x\0", 286),
        ];
        for (types, values, bytes, group) in pinned {
            let keys = keys(types, &[values]);
            assert_eq!((keys.bytes(0), keys.groups().next()), (bytes, Some(group)));
        }
    }

    #[test]
    fn fields_do_not_run_together() {
        let parts = [Value::Null, "".into(), "a".into(), "ab".into(), "b".into(), "\0".into()];
        let rows = Vec::from_iter(parts.iter().flat_map(|a| parts.iter().map(|b| vec![a.clone(), b.clone()])));
        let distinct: HashSet<_> = canonical(&keys(&[Type::String, Type::String], &rows)).into_iter().collect();
        assert_eq!(distinct.len(), rows.len());
    }

    #[test]
    fn keys_in_sequence_spread_evenly() {
        let numbers = Vec::from_iter((0..40_000).map(|n| vec![Value::Int(n * 1024)]));
        let names = Vec::from_iter((0..40_000).map(|n| vec![Value::Text(format!("user-{n}"))]));
        for keys in [keys(&[Type::Int64], &numbers), keys(&[Type::String], &names)] {
            let mut counts = [0; 5];
            keys.groups().for_each(|group| counts[group_owner(group, 5) as usize] += 1);
            assert!(counts.iter().all(|count| (7_600..8_400).contains(count)), "{counts:?}");
        }
    }

    #[test]
    fn each_group_lies_in_its_owner_s_range() {
        for subtasks in [1, 3, 7, 256] {
            let owners = (0..subtasks).flat_map(|subtask| owned_groups(subtask, subtasks).map(move |_| subtask));
            assert!(owners.eq((0..KEY_GROUPS).map(|group| group_owner(group, subtasks))));
        }
    }
}
