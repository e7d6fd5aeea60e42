//! Single values from their text. JSON, CSV and the job file all spell them by these rules.

pub(crate) mod digits;
pub(crate) mod number;
pub(crate) mod time;

use std::fmt::Write;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use crate::fault::Misfit;
use number::{Decimal, Numbers};
use time::Clock;

/// How one input spells its values.
#[derive(Clone, Debug, Default)]
pub(crate) struct Scalars {
    /// Whether the types were inferred. A value must then fit without any loss, since nobody asked for a conversion.
    pub inferred: bool,
    pub decimal: Decimal,
    pub clock: Clock,
}

impl Scalars {
    pub fn numbers(&self) -> Numbers {
        Numbers { exact: self.inferred, decimal: self.decimal }
    }

    pub fn int32(&self, text: &str) -> Result<i32, Misfit> {
        self.numbers().integer(text)?.try_into().map_err(|_| Misfit::OutOfRange)
    }

    /// Whether an integer is a timestamp as it stands.
    pub fn takes_integer_timestamps(&self) -> bool {
        !self.inferred && self.clock.counts_milliseconds()
    }

    pub fn timestamp(&self, text: &str) -> Result<i64, Misfit> {
        self.clock.parse(text.trim(), self.inferred)
    }

    pub fn bool(&self, text: &str) -> Result<bool, Misfit> {
        let spellings = [("true", "false"), ("1", "0"), ("yes", "no"), ("t", "f"), ("y", "n")];
        let is = |word: &str| text.trim().eq_ignore_ascii_case(word);
        let mut known = spellings.iter().take(if self.inferred { 1 } else { spellings.len() });
        known.find(|(yes, no)| is(yes) || is(no)).map(|(yes, _)| is(yes)).ok_or(Misfit::Wrong)
    }
}

pub(crate) fn bytes(text: &str) -> Result<Vec<u8>, Misfit> {
    STANDARD.decode(text.split_ascii_whitespace().collect::<String>()).map_err(|_| Misfit::Wrong)
}

/// Appends a UUID in its usual form.
pub(crate) fn spell_uuid(bytes: [u8; 16], out: &mut String) {
    let start = out.len();
    let _ = write!(out, "{:032x}", u128::from_be_bytes(bytes));
    [8, 13, 18, 23].into_iter().for_each(|at| out.insert(start + at, '-'));
}
