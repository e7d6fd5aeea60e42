//! Numbers as people and spreadsheets write them: padded, with decimal commas, or with marks between the thousands.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use crate::fault::Misfit;

/// What is known of an input's decimal mark.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Decimal {
    /// Nothing. `1.234` has decimals, as programs write it, and `1,234` is ambiguous.
    #[default]
    Unknown,
    /// There are signs of decimal commas, but no proof. `1.234` is ambiguous too.
    Doubtful,
    Point,
    Comma,
}

/// The rules for one input's numbers.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Numbers {
    /// Whether to refuse what the number would not keep: leading zeros, a plus sign, or more digits than fit.
    pub exact: bool,
    pub decimal: Decimal,
}

impl Numbers {
    pub fn integer(self, text: &str) -> Result<i64, Misfit> {
        // `1.000` would pass as one, but is more likely a thousand.
        let decimal = if self.decimal == Decimal::Unknown { Decimal::Doubtful } else { self.decimal };
        let text = Self { decimal, ..self }.respell(text)?;
        text.parse().or_else(|_| match Digits::of(&text).ok_or(Misfit::Wrong)?.scaled(0)? {
            (value, true) => Ok(value),
            (_, false) => Err(Misfit::Wrong),
        })
    }

    pub fn float(self, text: &str) -> Result<f64, Misfit> {
        let text = text.trim();
        if text.ends_with(|c: char| c.is_ascii_alphabetic()) {
            let known = !self.exact || matches!(text, "NaN" | "Infinity" | "-Infinity" | "inf" | "-inf");
            return text.parse().ok().filter(|_| known).ok_or(Misfit::Wrong);
        }
        let text = self.respell(text)?;
        match text.parse::<f64>().map_err(|_| Misfit::Wrong)? {
            value if value.is_infinite() => Err(Misfit::OutOfRange),
            value if self.exact && !keeps_digits(&text, value) => Err(Misfit::Lossy),
            value => Ok(value),
        }
    }

    /// Whether a number is written with decimals or an exponent.
    pub fn has_fraction(self, text: &str) -> bool {
        text.contains(['e', 'E', if self.decimal == Decimal::Comma { ',' } else { '.' }])
    }

    /// The number with a decimal point and no other marks.
    fn respell(self, text: &str) -> Result<Cow<'_, str>, Misfit> {
        let text = text.trim();
        if matches!(self.decimal, Decimal::Point | Decimal::Unknown) && is_plain(text.as_bytes()) {
            return Ok(text.into());
        }
        let (sign, mantissa, exponent) = parts(text);
        let mark = match (self.decimal, own_mark(mantissa)) {
            (Decimal::Point, _) => '.',
            (Decimal::Comma, _) => ',',
            (_, Some(mark)) => mark,
            (Decimal::Unknown, None) if mantissa.contains('.') => '.',
            (_, None) => return Err(Misfit::AmbiguousNumber),
        };
        let (whole, fraction) = mantissa.split_once(mark).unwrap_or((mantissa, ""));
        let grouped = !all_digits(whole);
        if !all_digits(fraction) || whole.len() + fraction.len() == 0 || (grouped && !is_grouped(whole)) {
            return Err(Misfit::Wrong);
        }
        let plain = !grouped && !mantissa.contains(',') && sign.is_ascii();
        if self.exact {
            // Codes and telephone numbers look like this.
            if sign == "+" || (whole.len() > 1 && whole.starts_with('0')) || whole.contains(' ') {
                return Err(Misfit::Lossy);
            }
            if !plain && !matches!(self.decimal, Decimal::Point | Decimal::Comma) {
                return Err(Misfit::AmbiguousNumber);
            }
        }
        if plain {
            return Ok(text.into());
        }
        let sign = if matches!(sign, "" | "+") { "" } else { "-" };
        let whole: String = whole.chars().filter(char::is_ascii_digit).collect();
        Ok(format!("{sign}{whole}.{fraction}{exponent}").into())
    }
}

/// The float that is exactly `value`, if there is one.
pub(crate) fn exact_float(value: i64) -> Option<f64> {
    Some(value as f64).filter(|&float| float as i128 == i128::from(value))
}

/// The decimal mark that a value proves its input to use, if it does.
pub(crate) fn proven_mark(text: &str) -> Option<Decimal> {
    let (_, mantissa, _) = parts(text.trim());
    let mark = own_mark(mantissa).filter(|&mark| mantissa.contains(mark))?;
    let decimal = if mark == '.' { Decimal::Point } else { Decimal::Comma };
    Numbers { exact: false, decimal }.float(text).is_ok().then_some(decimal)
}

/// Whether it is digits with at most one point, and no leading zero: by far the most usual spelling.
fn is_plain(text: &[u8]) -> bool {
    let digits = text.strip_prefix(b"-").unwrap_or(text);
    let mut marks = digits.iter().filter(|byte| !byte.is_ascii_digit());
    matches!(digits, [b'1'..=b'9', ..] | [b'0', b'.', ..])
        && matches!((marks.next(), marks.next()), (None | Some(b'.'), None))
}

/// A number's sign, mantissa and exponent.
fn parts(text: &str) -> (&str, &str, &str) {
    let unsigned = text.strip_prefix(['-', '+', '\u{2212}']).unwrap_or(text);
    let (mantissa, exponent) = unsigned.split_at(unsigned.find(['e', 'E']).unwrap_or(unsigned.len()));
    (&text[..text.len() - unsigned.len()], mantissa, exponent)
}

/// The decimal mark as far as the number alone tells.
fn own_mark(mantissa: &str) -> Option<char> {
    let Some(at) = mantissa.rfind(['.', ',']) else { return Some('.') };
    let (mark, other) = if mantissa[at..].starts_with('.') { ('.', ',') } else { (',', '.') };
    match &mantissa[..at] {
        before if before.contains(mark) => Some(other),
        before if all_digits(before) && is_grouped(mantissa) => None,
        _ => Some(mark),
    }
}

fn all_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Whether it is digits in groups of three, such as `12,345,678`.
fn is_grouped(text: &str) -> bool {
    let Some(mark) = text.chars().find(|c| ".,'\u{2019} \u{a0}\u{202f}".contains(*c)) else { return false };
    let mut groups = text.split(mark);
    let leads = |group: &str| (1..=3).contains(&group.len()) && all_digits(group) && !group.starts_with('0');
    groups.next().is_some_and(leads) && groups.all(|group| group.len() == 3 && all_digits(group))
}

/// Whether `value` prints back as the digits of `text`, from which it was read.
fn keeps_digits(text: &str, value: f64) -> bool {
    if (text.len() <= 15 && value.is_normal()) || zmij::Buffer::new().format(value) == text {
        return true;
    }
    let is_integer = all_digits(text.trim_start_matches('-'));
    Digits::of(text).is_some_and(|written| {
        let places = written.digits.len().saturating_sub(1);
        let printed = |text: &str| Digits::of(text).is_some_and(|printed| printed == written);
        (!is_integer || value.abs() < (1u64 << 53) as f64)
            && places < 40
            && (printed(zmij::Buffer::new().format(value)) || printed(&format!("{value:.places$e}")))
    })
}

/// A decimal number, exactly: its digits times ten to the `exponent`.
#[derive(PartialEq)]
pub(crate) struct Digits {
    pub negative: bool,
    /// Without zeros at either end.
    pub digits: String,
    pub exponent: i64,
}

impl Digits {
    pub fn of(text: &str) -> Option<Self> {
        let (sign, mantissa, exponent) = parts(text);
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        if !all_digits(whole) || !all_digits(fraction) || whole.len() + fraction.len() == 0 {
            return None;
        }
        let exponent = exponent.get(1..).map_or(Some(0), |exponent| exponent.parse::<i32>().ok())?;
        let all = [whole, fraction].concat();
        let kept = all.trim_end_matches('0');
        let exponent = if kept.is_empty() { 0 } else { i64::from(exponent) + whole.len() as i64 - kept.len() as i64 };
        Some(Self { negative: !matches!(sign, "" | "+"), digits: kept.trim_start_matches('0').into(), exponent })
    }

    /// The number times ten to the `power`, rounded down, and whether that is exact.
    pub fn scaled(&self, power: i64) -> Result<(i64, bool), Misfit> {
        let length = if self.digits.is_empty() { 0 } else { self.digits.len() as i64 + self.exponent + power };
        if length > 19 {
            return Err(Misfit::OutOfRange);
        }
        let digits = self.digits.bytes().chain(std::iter::repeat(b'0')).take(length.max(0) as usize);
        let size = digits.fold(0, |size, digit| size * 10 + i128::from(digit - b'0'));
        let exact = length >= self.digits.len() as i64;
        let value = if self.negative { -size - i128::from(!exact) } else { size };
        Ok((value.try_into().map_err(|_| Misfit::OutOfRange)?, exact))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const DECLARED: Numbers = Numbers { exact: false, decimal: Decimal::Unknown };
    const INFERRED: Numbers = Numbers { exact: true, decimal: Decimal::Unknown };

    #[test]
    fn integers_may_be_padded_or_written_with_decimals() {
        for (text, value) in [(" 42 ", 42), ("3.0", 3), ("007", 7), ("+5", 5), ("1.5E+3", 1500), ("1,234,567", 1234567)]
        {
            assert_eq!(DECLARED.integer(text), Ok(value), "{text}");
        }
        assert_eq!(DECLARED.integer("9007199254740993.0"), Ok(9007199254740993));
        assert_eq!(DECLARED.integer("-9223372036854775808"), Ok(i64::MIN));
        assert_eq!(DECLARED.integer("9223372036854775808"), Err(Misfit::OutOfRange));
        assert_eq!(DECLARED.integer("1e999999999"), Err(Misfit::OutOfRange));
        for text in ["3.5", "", "-", ".", "1e", "12a", "1,23,4"] {
            assert_eq!(DECLARED.integer(text), Err(Misfit::Wrong), "{text}");
        }
    }

    #[test]
    fn a_decimal_comma_is_read_only_where_it_is_certain() {
        for (text, value) in
            [("1,5", 1.5), ("0,123", 0.123), ("1.234,5", 1234.5), ("-1,234.5", -1234.5), ("1.234", 1.234)]
        {
            assert_eq!(DECLARED.float(text), Ok(value), "{text}");
        }
        assert_eq!(DECLARED.float("1,234"), Err(Misfit::AmbiguousNumber));
        assert_eq!(DECLARED.integer("1.000"), Err(Misfit::AmbiguousNumber));
        assert_eq!(Numbers { decimal: Decimal::Doubtful, ..DECLARED }.float("1.234"), Err(Misfit::AmbiguousNumber));
        assert_eq!(Numbers { decimal: Decimal::Comma, ..DECLARED }.float("1.234"), Ok(1234.0));
        assert_eq!(Numbers { decimal: Decimal::Point, ..DECLARED }.float("1,234"), Ok(1234.0));
    }

    #[test]
    fn an_inferred_type_takes_nothing_that_it_would_change() {
        for text in ["007", "+4930", "9007199254740993", "0.12345678901234567890123", "1e-999"] {
            assert_eq!(INFERRED.float(text), Err(Misfit::Lossy), "{text}");
        }
        for text in ["0", "3.50", "0.30000000000000004", "1.000000000000000056e-01", "1e+300"] {
            assert_eq!(INFERRED.float(text), Ok(text.parse().unwrap()), "{text}");
        }
    }
}
