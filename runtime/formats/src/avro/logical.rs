//! Avro's values that Weir holds as text.

use std::fmt::Write;

use arrow_buffer::i256;

use super::binary::{Input, Read, put_bytes};
use super::schema::{Decimal, Length, Node};
use crate::Fault;
use crate::scalar::number::Digits;
use crate::scalar::spell_uuid;

/// Any number of so many digits fits 256 bits.
const MAX_DIGITS: u32 = 76;

/// The text of a string, enum, decimal or UUID, which may be put together in `scratch`.
pub(super) fn text<'a, 'b: 'a>(node: &'a Node, input: &mut Input<'b>, scratch: &'a mut String) -> Read<&'a str> {
    scratch.clear();
    let text = match node {
        Node::Enum(symbols) => input.one_of(symbols)?,
        Node::Decimal(decimal) => {
            spell_decimal(input.bytes(decimal.length)?, decimal.scale, scratch)?;
            &*scratch
        }
        Node::Uuid => {
            spell_uuid(input.array()?, scratch);
            &*scratch
        }
        _ => return input.text(),
    };
    input.spend(text.len())?;
    Ok(text)
}

/// A number in two's complement, without the bytes in front that only repeat its sign.
fn shortest(mut bytes: &[u8]) -> &[u8] {
    while let [0, 0..0x80, ..] | [0xff, 0x80..=0xff, ..] = bytes {
        bytes = &bytes[1..];
    }
    bytes
}

fn sign_byte(bytes: &[u8]) -> u8 {
    if bytes.first().is_some_and(|&first| first >= 0x80) { 0xff } else { 0 }
}

fn spell_decimal(bytes: &[u8], scale: u32, out: &mut String) -> Read<()> {
    let (bytes, mut wide) = (shortest(bytes), [sign_byte(bytes); 32]);
    let too_long = || Fault::new(format!("a decimal has over {MAX_DIGITS} digits"), "declare its field as `bytes`");
    wide[32_usize.checked_sub(bytes.len()).ok_or_else(too_long)?..].copy_from_slice(bytes);
    let value = i256::from_be_bytes(wide);
    let _ = match value.to_i128() {
        Some(narrow) => write!(out, "{narrow}"),
        None => write!(out, "{value}"),
    };
    if scale > MAX_DIGITS {
        let _ = write!(out, "e-{scale}");
    } else if scale > 0 {
        let start = usize::from(value.is_negative());
        (out.len() - start..=scale as usize).for_each(|_| out.insert(start, '0'));
        out.insert(out.len() - scale as usize, '.');
    }
    Ok(())
}

/// Gives `None` unless `text` is a number that the decimal holds exactly.
pub(super) fn put_decimal(text: &str, decimal: Decimal, out: &mut Vec<u8>) -> Option<()> {
    let Digits { negative, digits, exponent } = Digits::of(text)?;
    let zeros = if digits.is_empty() { 0 } else { usize::try_from(exponent + i64::from(decimal.scale)).ok()? };
    if digits.len() + zeros > decimal.precision.min(MAX_DIGITS) as usize {
        return None;
    }
    let digits = digits.bytes().map(|digit| digit - b'0').chain(std::iter::repeat_n(0, zeros));
    let value = digits.fold(i256::ZERO, |value, digit| value * i256::from(10) + i256::from(i32::from(digit)));
    let wide = if negative { -value } else { value }.to_be_bytes();
    let bytes = shortest(&wide);
    match decimal.length {
        Length::Fixed(size) => {
            let padding = size.checked_sub(bytes.len()).filter(|_| size <= 1024)?;
            out.resize(out.len() + padding, sign_byte(bytes));
            put_bytes(bytes, Length::Rest, out)
        }
        length => put_bytes(bytes, length, out),
    }
}

/// Gives `None` unless `text` is a UUID in its usual form.
pub(super) fn put_uuid(text: &[u8], out: &mut Vec<u8>) -> Option<()> {
    let groups = || text.split(|&byte| byte == b'-');
    let mut digits = groups().map(<[u8]>::len).eq([8, 4, 4, 4, 12]).then(|| groups().flatten())?;
    let value =
        digits.try_fold(0, |value: u128, &digit| Some(value << 4 | u128::from(char::from(digit).to_digit(16)?)))?;
    put_bytes(&value.to_be_bytes(), Length::Rest, out)
}
