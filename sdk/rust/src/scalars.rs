//! The types that hold no others.

use std::borrow::Cow;
use std::ops::Add;
use std::time::Duration;

use crate::buffers::{Bitmap, Fixed, Variable, bit, index};
use crate::value::{Read, Value, next, take};
use crate::wire::{Columns, Field, Kind};

/// A point in time, in milliseconds since 1970 in UTC.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Timestamp(pub i64);

/// It stops at the greatest time, so that it can be used on any watermark.
impl Add<Duration> for Timestamp {
    type Output = Self;

    #[inline]
    fn add(self, duration: Duration) -> Self {
        Self(self.0.saturating_add_unsigned(duration.as_millis().try_into().unwrap_or(u64::MAX)))
    }
}

/// Any JSON value, as its text: `Json<String>` or `Json<&str>`. Returning text that is not JSON is an error.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Json<T = String>(pub T);

/// Implements [`Value`] and [`Read`] from a type's kind, its writer and reader, and how it converts each way.
macro_rules! scalar {
    ($ty:ty, $at:ty, $kind:ident, $writer:ty, $reader:ty, |$value:ident| $write:expr, |$read:ident| $convert:expr) => {
        #[allow(clippy::extra_unused_lifetimes)]
        impl<'a> Value for $ty {
            type At<'b> = $at;
            type Writer = $writer;

            fn describe(name: &'static str, fields: &mut Vec<Field>) {
                fields.push(Field::new(name, Kind::$kind, 0));
            }

            #[inline(always)]
            fn write(&self, writer: &mut $writer) {
                let $value = self;
                writer.push($write);
            }

            #[inline(always)]
            fn encode(&self, bytes: &mut Vec<u8>) {
                let $value = self;
                bytes.push(1);
                <$reader>::encode($write, bytes);
            }

            #[inline(always)]
            fn duplicate(&self) -> Self {
                Clone::clone(self)
            }
        }

        impl<'a> Read<'a> for $ty {
            type Reader = $reader;

            fn reader(columns: &mut Columns<'a>) -> $reader {
                <$reader>::new(columns)
            }

            #[inline(always)]
            fn read(reader: &$reader, row: usize) -> Self {
                let $read = reader.get(row);
                $convert
            }

            #[inline(always)]
            fn decode_present(bytes: &mut &'a [u8]) -> Self {
                let $read = <$reader>::decode(bytes);
                $convert
            }
        }
    };
}

scalar!(bool, bool, Bool, Bitmap, Bits<'a>, |value| *value, |bit| bit);
scalar!(i32, i32, Int32, Fixed<4>, Numbers<'a, 4>, |value| value.to_le_bytes(), |bytes| i32::from_le_bytes(bytes));
scalar!(i64, i64, Int64, Fixed<8>, Numbers<'a, 8>, |value| value.to_le_bytes(), |bytes| i64::from_le_bytes(bytes));
scalar!(f64, f64, Float64, Fixed<8>, Numbers<'a, 8>, |value| value.to_le_bytes(), |bytes| f64::from_le_bytes(bytes));
scalar!(Timestamp, Timestamp, Timestamp, Fixed<8>, Numbers<'a, 8>, |time| time.0.to_le_bytes(), |bytes| Timestamp(
    i64::from_le_bytes(bytes)
));
scalar!(&'a str, &'b str, String, Variable, Texts<'a>, |text| text.as_bytes(), |text| text);
scalar!(String, String, String, Variable, Texts<'a>, |text| text.as_bytes(), |text| text.to_owned());
scalar!(Cow<'a, str>, Cow<'b, str>, String, Variable, Texts<'a>, |text| text.as_bytes(), |text| text.into());
scalar!(Json<&'a str>, Json<&'b str>, Json, Variable, Texts<'a>, |json| json.0.as_bytes(), |text| Json(text));
scalar!(Json<String>, Json<String>, Json, Variable, Texts<'a>, |json| json.0.as_bytes(), |text| Json(text.to_owned()));
scalar!(&'a [u8], &'b [u8], Bytes, Variable, Slices<'a>, |bytes| bytes, |bytes| bytes);
scalar!(Vec<u8>, Vec<u8>, Bytes, Variable, Slices<'a>, |bytes| bytes, |bytes| bytes.to_vec());

pub struct Bits<'a>(&'a [u8]);

impl<'a> Bits<'a> {
    fn new(columns: &mut Columns<'a>) -> Self {
        Self(&next(columns).values)
    }

    #[inline(always)]
    fn get(&self, row: usize) -> bool {
        bit(self.0, row)
    }

    fn encode(value: bool, bytes: &mut Vec<u8>) {
        bytes.push(value.into());
    }

    fn decode(bytes: &mut &[u8]) -> bool {
        take(bytes) == [1]
    }
}

pub struct Numbers<'a, const N: usize>(&'a [[u8; N]]);

impl<'a, const N: usize> Numbers<'a, N> {
    fn new(columns: &mut Columns<'a>) -> Self {
        Self(next(columns).values.as_chunks().0)
    }

    #[inline(always)]
    fn get(&self, row: usize) -> [u8; N] {
        self.0[row]
    }

    /// State has 8 bytes for every number, so a shorter one repeats its sign.
    #[inline(always)]
    fn encode(value: [u8; N], bytes: &mut Vec<u8>) {
        let mut wide = [if value[N - 1] < 0x80 { 0 } else { 0xff }; 8];
        wide[..N].copy_from_slice(&value);
        bytes.extend_from_slice(&wide);
    }

    #[inline(always)]
    fn decode(bytes: &mut &[u8]) -> [u8; N] {
        take(&mut &take::<8>(bytes)[..])
    }
}

pub struct Slices<'a> {
    rows: usize,
    offsets: &'a [[u8; 4]],
    values: &'a [u8],
}

impl<'a> Slices<'a> {
    fn new(columns: &mut Columns<'a>) -> Self {
        let column = next(columns);
        let offsets = column.offsets.as_chunks().0;
        Self { rows: offsets.len().saturating_sub(1), offsets, values: &column.values }
    }

    #[inline(always)]
    fn get(&self, row: usize) -> &'a [u8] {
        assert!(row < self.rows);
        // SAFETY: a row has two offsets. Those of the host, and those that were written here, rise within the values.
        unsafe {
            let [start, end] = [row, row + 1].map(|at| index(*self.offsets.get_unchecked(at)));
            self.values.get_unchecked(start..end)
        }
    }

    fn encode(value: &[u8], bytes: &mut Vec<u8>) {
        bytes.extend_from_slice(&(value.len() as u32).to_le_bytes());
        bytes.extend_from_slice(value);
    }

    #[inline(always)]
    fn decode(bytes: &mut &'a [u8]) -> &'a [u8] {
        let length = index(take(bytes));
        let (value, rest) = bytes.split_at(length);
        *bytes = rest;
        value
    }
}

pub struct Texts<'a>(Slices<'a>);

impl<'a> Texts<'a> {
    fn new(columns: &mut Columns<'a>) -> Self {
        Self(Slices::new(columns))
    }

    #[inline(always)]
    fn get(&self, row: usize) -> &'a str {
        // SAFETY: a text column comes from the host, which checks all text, or was written from `str`s.
        unsafe { std::str::from_utf8_unchecked(self.0.get(row)) }
    }

    fn encode(value: &[u8], bytes: &mut Vec<u8>) {
        Slices::encode(value, bytes);
    }

    #[inline(always)]
    fn decode(bytes: &mut &'a [u8]) -> &'a str {
        // SAFETY: keys and state come from the host, which checks their text too.
        unsafe { std::str::from_utf8_unchecked(Slices::decode(bytes)) }
    }
}
