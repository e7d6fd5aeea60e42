//! Avro's primitive values in bytes. No length or count in a message is trusted.

use super::schema::Length;
use crate::{Fault, MAX_RECORD};

/// The fault is boxed to keep the usual result small.
pub(super) type Read<T> = Result<T, Box<Fault>>;

/// A value can take up no bytes at all, so a short message can stand for any amount of work and memory. It is allowed
/// this many bytes of those for each of its own, and some to start with.
const GROWTH: usize = 128;
const FIRST_ALLOWANCE: usize = 64 << 10;

/// What is left of a message.
pub(super) struct Input<'a> {
    pub rest: &'a [u8],
    pub allowance: usize,
}

#[cold]
pub(super) fn corrupt(how: &str) -> Box<Fault> {
    let help = "check that its producer uses the same `registry`";
    Fault::new(format!("the message does not match its Avro schema: {how}"), help).into()
}

#[cold]
fn too_many_values() -> Box<Fault> {
    let message = format!("the message unfolds to over {GROWTH} times its size, or over {} MiB", MAX_RECORD >> 20);
    Fault::new(message, "it is most likely corrupt; if not, send fewer items in each").into()
}

impl<'a> Input<'a> {
    pub fn new(rest: &'a [u8]) -> Self {
        Self { rest, allowance: (FIRST_ALLOWANCE + GROWTH * rest.len()).min(MAX_RECORD) }
    }

    /// Accounts for bytes of output that no bytes of the message need stand for.
    #[inline(always)]
    pub fn spend(&mut self, bytes: usize) -> Read<()> {
        self.allowance = self.allowance.checked_sub(bytes).ok_or_else(too_many_values)?;
        Ok(())
    }

    #[inline(always)]
    pub fn long(&mut self) -> Read<i64> {
        let mut bits = 0;
        for (at, &byte) in self.rest.iter().take(10).enumerate() {
            bits |= u64::from(byte & 0x7f) << (7 * at);
            if byte < 0x80 && (at < 9 || byte < 2) {
                self.rest = &self.rest[at + 1..];
                return Ok((bits >> 1) as i64 ^ -((bits & 1) as i64));
            }
        }
        Err(corrupt(if self.rest.len() < 10 { "it ends too soon" } else { "a number has over 64 bits" }))
    }

    #[inline(always)]
    pub fn int(&mut self) -> Read<i64> {
        let value = self.long()?;
        i32::try_from(value).map(|_| value).map_err(|_| corrupt("an int has over 32 bits"))
    }

    #[inline(always)]
    pub fn bool(&mut self) -> Read<bool> {
        match self.array()? {
            [byte @ (0 | 1)] => Ok(byte == 1),
            _ => Err(corrupt("a boolean is neither true nor false")),
        }
    }

    #[inline(always)]
    pub fn float(&mut self) -> Read<f64> {
        self.array().map(|bytes| f32::from_le_bytes(bytes).into())
    }

    #[inline(always)]
    pub fn double(&mut self) -> Read<f64> {
        self.array().map(f64::from_le_bytes)
    }

    #[inline(always)]
    pub fn array<const N: usize>(&mut self) -> Read<[u8; N]> {
        let (bytes, rest) = self.rest.split_first_chunk().ok_or_else(|| corrupt("it ends too soon"))?;
        self.rest = rest;
        Ok(*bytes)
    }

    #[inline(always)]
    pub fn bytes(&mut self, length: Length) -> Read<&'a [u8]> {
        let length = match length {
            // A negative length becomes one that no message has.
            Length::Prefixed => self.long()? as usize,
            Length::Fixed(length) => length,
            Length::Rest => self.rest.len(),
        };
        self.rest.split_off(..length).ok_or_else(|| corrupt("a value is longer than the message"))
    }

    #[inline(always)]
    pub fn text(&mut self) -> Read<&'a str> {
        simdutf8::basic::from_utf8(self.bytes(Length::Prefixed)?).map_err(|_| corrupt("a string is not UTF-8"))
    }

    /// The branch of a union or the symbol of an enum.
    #[inline(always)]
    pub fn one_of<'b, T>(&mut self, choices: &'b [T]) -> Read<&'b T> {
        choices.get(self.long()? as usize).ok_or_else(|| corrupt("a union or enum has no such choice"))
    }

    /// Calls `item` for each of an array or map, at `cost` bytes of the allowance each.
    pub fn items(&mut self, cost: usize, mut item: impl FnMut(&mut Self) -> Read<()>) -> Read<()> {
        loop {
            let count = self.long()?;
            if count == 0 {
                return Ok(());
            } else if count < 0 {
                // The block's size in bytes.
                self.long()?;
            }
            self.spend((count.unsigned_abs() as usize).saturating_mul(cost))?;
            (0..count.unsigned_abs()).try_for_each(|_| item(self))?;
        }
    }
}

#[inline(always)]
pub(super) fn put_long(value: i64, out: &mut Vec<u8>) {
    let mut bits = (value << 1 ^ value >> 63) as u64;
    while bits >= 0x80 {
        out.push(bits as u8 | 0x80);
        bits >>= 7;
    }
    out.push(bits as u8);
}

/// Gives `None` if there must be another number of bytes.
#[inline(always)]
pub(super) fn put_bytes(bytes: &[u8], length: Length, out: &mut Vec<u8>) -> Option<()> {
    match length {
        Length::Prefixed => put_long(bytes.len() as i64, out),
        Length::Fixed(length) if length != bytes.len() => return None,
        Length::Fixed(_) | Length::Rest => {}
    }
    out.extend_from_slice(bytes);
    Some(())
}

/// Writes an array or map as one block.
#[inline(always)]
pub(super) fn put_items<T, E>(
    items: impl ExactSizeIterator<Item = T>,
    out: &mut Vec<u8>,
    mut put: impl FnMut(T, &mut Vec<u8>) -> Result<(), E>,
) -> Result<(), E> {
    if items.len() > 0 {
        put_long(items.len() as i64, out);
    }
    for item in items {
        put(item, out)?;
    }
    out.push(0);
    Ok(())
}
