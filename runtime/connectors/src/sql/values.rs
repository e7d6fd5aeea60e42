//! Turns a field's values into those that its column takes, and refuses each that the database would silently change.
//!
//! PostgreSQL reads every type from text. MySQL gets numbers and bytes as they are.

use std::io::Write;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int32Type, Int64Type};
use arrow_array::{Array, ArrayRef};
use arrow_buffer::{NullBuffer, ScalarBuffer};
use jiff::civil::DateTime;
use weir_record::{Type, column};

use super::catalog::{DAY, Holds};
use super::dialect::Dialect;
use super::spellings::{clock_fraction, is_position, utc_time};
use super::texts::Texts;

/// The years 1 to 9999, in milliseconds.
const YEARS: std::ops::Range<i64> = -62_135_596_800_000..253_402_300_800_000;
const NOT_WHOLE: &str = "is not a whole number, as its column needs";
const NOT_A_YEAR: &str = "is not a year of four digits";

/// Whether a column can take a field of this type at all.
pub fn fits(ty: &Type, holds: &Holds) -> bool {
    let is_number = holds.is_number();
    match (ty, holds) {
        (Type::String | Type::Float64, Holds::Bits) => false,
        (Type::String, _) | (Type::Bytes, Holds::Bytes(_)) => true,
        (Type::Bytes, _) => false,
        (_, Holds::Text(_)) => true,
        (Type::Timestamp, _) => matches!(holds, Holds::Time(_) | Holds::Integer),
        (_, Holds::Json) => true,
        (Type::Bool, _) => is_number || *holds == Holds::Bool,
        (Type::List(item), Holds::Array(inner)) => fits(item, item_holds(item, holds, inner)),
        _ => ty.is_number() && is_number,
    }
}

/// A list of lists is an array of more dimensions, unless its items are JSON.
fn item_holds<'a>(item: &Type, array: &'a Holds, inner: &'a Holds) -> &'a Holds {
    if matches!(item, Type::List(_)) && *inner != Holds::Json { array } else { inner }
}

pub enum Cells {
    Integers(ScalarBuffer<i64>),
    Floats(ScalarBuffer<f64>),
    Texts(Texts),
    Bytes(Texts),
}

/// A column, ready to be sent.
pub struct Values {
    pub cells: Cells,
    nulls: Option<NullBuffer>,
    /// Whether it is text with nothing that `COPY` needs escaped.
    pub is_plain: bool,
    /// The rows that cannot be, each with the end of a sentence about its value.
    pub unfit: Vec<(usize, &'static str)>,
}

impl Values {
    /// The field must [`fit`](fits).
    pub fn new(ty: &Type, column: &ArrayRef, holds: &Holds, dialect: Dialect) -> Self {
        let mut work = Conversion { column, nulls: column.logical_nulls(), dialect, unfit: Vec::new() };
        let cells = if column::is_skipped(column) { Cells::Texts(Texts::default()) } else { work.cells(ty, holds) };
        let is_special = |byte: u8| byte == b'\\' || (b'\t'..=b'\r').contains(&byte);
        let is_plain =
            dialect == Dialect::Postgres && matches!(&cells, Cells::Texts(texts) if !texts.has_any(is_special));
        Self { cells, is_plain, nulls: work.nulls, unfit: work.unfit }
    }

    #[inline]
    pub fn is_null(&self, row: usize) -> bool {
        self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row))
    }

    /// A value of text or bytes, unless it is null.
    #[inline]
    pub fn text(&self, row: usize) -> Option<&[u8]> {
        match &self.cells {
            Cells::Texts(texts) | Cells::Bytes(texts) if !self.is_null(row) => Some(texts.get(row)),
            _ => None,
        }
    }
}

struct Conversion<'a> {
    column: &'a ArrayRef,
    nulls: Option<NullBuffer>,
    dialect: Dialect,
    unfit: Vec<(usize, &'static str)>,
}

impl Conversion<'_> {
    /// Refuses the values that fail a test.
    fn require(&mut self, why: &'static str, test: impl Fn(usize) -> bool) {
        let is_valid = |row: &usize| self.nulls.as_ref().is_none_or(|nulls| nulls.is_valid(*row));
        self.unfit.extend((0..self.column.len()).filter(|row| is_valid(row) && !test(*row)).map(|row| (row, why)));
    }

    fn cells(&mut self, ty: &Type, holds: &Holds) -> Cells {
        let column = self.column;
        let is_number = holds.is_number();
        match (ty, holds) {
            (Type::Float64, _) if is_number => self.floats(holds),
            (Type::Bool, _) if is_number => {
                self.integers(column.as_boolean().values().iter().map(i64::from).collect(), holds)
            }
            (Type::Int32, _) if is_number => self
                .integers(column.as_primitive::<Int32Type>().values().iter().map(|&n| i64::from(n)).collect(), holds),
            (Type::Int64 | Type::Timestamp, _) if is_number => {
                self.integers(column.as_primitive::<Int64Type>().values().clone(), holds)
            }
            (Type::Timestamp, Holds::Time(step)) => self.times(*step),
            (Type::String, Holds::Time(step)) => self.written_times(*step),
            (Type::List(item), Holds::Array(inner)) => self.arrays(item, item_holds(item, holds, inner)),
            (_, Holds::Bytes(length)) => self.bytes(Texts::of(ty, column), *length),
            _ => self.texts(Texts::of(ty, column), holds),
        }
    }

    fn integers(&mut self, values: ScalarBuffer<i64>, holds: &Holds) -> Cells {
        if let Holds::Float(bits) = *holds {
            let span = |n: u64| u64::BITS.saturating_sub(n.leading_zeros() + n.trailing_zeros());
            self.require("has more digits than its column's floats", |row| span(values[row].unsigned_abs()) <= bits);
        }
        if *holds == Holds::Year {
            self.require(NOT_A_YEAR, |row| values[row] >= 1000);
        } else if *holds == Holds::Bits {
            self.require("is negative, which its column cannot be", |row| values[row] >= 0);
        }
        match self.dialect {
            Dialect::Postgres => Cells::Texts(Texts::of_integers(values)),
            Dialect::MySql => Cells::Integers(values),
        }
    }

    fn floats(&mut self, holds: &Holds) -> Cells {
        let values = self.column.as_primitive::<Float64Type>().values();
        if holds.is_whole() {
            return self.texts(Texts::build(values.len(), |row, out| _ = write!(out, "{}", values[row] + 0.0)), holds);
        }
        if self.dialect == Dialect::Postgres {
            return Cells::Texts(Texts::of(&Type::Float64, self.column));
        }
        self.require("is NaN or infinite, which MySQL cannot store", |row| values[row].is_finite());
        Cells::Floats(values.clone())
    }

    fn require_steps(&mut self, step: i64, is_whole: impl Fn(usize) -> bool) {
        let finer = "has a finer fraction of a second than its column keeps";
        self.require(if step == DAY { "has a time of day, but its column is a date" } else { finer }, is_whole);
    }

    /// Times are written in UTC, which is the session's zone, and with no `Z`, which MariaDB would refuse.
    fn times(&mut self, step: i64) -> Cells {
        let values = self.column.as_primitive::<Int64Type>().values();
        self.require("is not within the years 1 to 9999", |row| YEARS.contains(&values[row]));
        if step > 1000 {
            self.require_steps(step, |row| values[row] % (step / 1000) == 0);
        }
        let texts = Texts::of(&Type::Timestamp, self.column);
        Cells::Texts(texts.without_last_bytes())
    }

    /// The databases would drop an offset, or a time of day, that the column has no room for.
    fn written_times(&mut self, step: i64) -> Cells {
        let times = Vec::from_iter(self.column.as_string::<i32>().iter().map(|text| utc_time(text?)));
        self.require("is not a date or time such as 2027-01-31T12:00:00Z", |row| times[row].is_some());
        if step > 1 {
            let of_day = |time: DateTime| time.duration_since(time.start_of_day()).as_nanos();
            self.require_steps(step, |row| times[row].is_none_or(|time| of_day(time) % (i128::from(step) * 1000) == 0));
        }
        Cells::Texts(Texts::build(times.len(), |row, out| _ = write!(out, "{}", times[row].unwrap_or_default())))
    }

    fn bytes(&mut self, bytes: Texts, length: Option<usize>) -> Cells {
        if let Some(length) = length {
            self.require("is not as long as its column, which would pad it", |row| bytes.get(row).len() >= length);
        }
        match self.dialect {
            Dialect::Postgres => Cells::Texts(bytes.in_hex()),
            Dialect::MySql => Cells::Bytes(bytes),
        }
    }

    fn texts(&mut self, texts: Texts, holds: &Holds) -> Cells {
        if self.dialect == Dialect::Postgres && texts.has_any(|byte| byte == 0) {
            self.require("has a NUL character, which PostgreSQL cannot store", |row| !texts.get(row).contains(&0));
        }
        match *holds {
            // Both databases would cut off spaces without a word.
            Holds::Text(most) if most < usize::MAX => self.require("is too long for its column", |row| {
                let text = texts.get(row);
                text.len() <= most || text.iter().filter(|&&byte| byte & 0xc0 != 0x80).count() <= most
            }),
            Holds::Integer => self.require(NOT_WHOLE, |row| {
                let text = texts.get(row).trim_ascii();
                text.strip_prefix(b"-").or(text.strip_prefix(b"+")).unwrap_or(text).iter().all(u8::is_ascii_digit)
            }),
            Holds::Year => self.require(NOT_A_YEAR, |row| {
                matches!(texts.get(row), [b'1'..=b'9', b'0'..=b'9', b'0'..=b'9', b'0'..=b'9'])
            }),
            Holds::Clock(step) => {
                self.require("is not a time such as 12:00:00", |row| clock_fraction(texts.get(row)).is_some());
                let is_whole = |row| clock_fraction(texts.get(row)).is_none_or(|nanos| nanos % (step * 1000) == 0);
                self.require_steps(step, |row| step == 1 || is_whole(row));
            }
            Holds::Choice(ref declared) => {
                self.require("is not a member of its column's type", |row| !is_position(texts.get(row), declared));
            }
            _ => {}
        }
        Cells::Texts(texts)
    }

    /// PostgreSQL's text for an array, such as `{"a",NULL}`.
    fn arrays(&mut self, item: &Type, holds: &Holds) -> Cells {
        let lists = self.column.as_list::<i32>();
        let (offsets, first) = (lists.value_offsets(), lists.value_offsets()[0] as usize);
        let span = |row: usize| offsets[row] as usize - first..offsets[row + 1] as usize - first;
        let items = lists.values().slice(first, offsets[lists.len()] as usize - first);
        let items = Values::new(item, &items, holds, self.dialect);
        let row_of = |item: usize| offsets.partition_point(|&offset| offset as usize <= first + item) - 1;
        let unfit = items.unfit.iter().map(|&(item, why)| (row_of(item), why));
        self.unfit.extend(unfit.filter(|(row, _)| lists.is_valid(*row)));
        let is_nested = matches!((item, holds), (Type::List(_), Holds::Array(_)));
        Cells::Texts(Texts::build(lists.len(), |row, out| {
            out.push(b'{');
            for at in span(row) {
                if at > span(row).start {
                    out.push(b',');
                }
                match items.text(at) {
                    None => out.extend_from_slice(b"NULL"),
                    Some(text) if is_nested => out.extend_from_slice(text),
                    Some(text) => quote_item(text, out),
                }
            }
            out.push(b'}');
        }))
    }
}

fn quote_item(text: &[u8], out: &mut Vec<u8>) {
    out.push(b'"');
    for &byte in text {
        if byte == b'"' || byte == b'\\' {
            out.push(b'\\');
        }
        out.push(byte);
    }
    out.push(b'"');
}
