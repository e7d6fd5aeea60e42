//! Reads any JSON into columns, with jiter. This decides what is valid; the fast path only gets there sooner.

use std::ops::Range;

use jiter::{Jiter, JiterError, JiterErrorType, JsonErrorType, Peek};
use weir_record::Type;

use super::shapes::MAX_STEPS;
use super::{compact, frame};
use crate::columns::{Column, Fields};
use crate::fault::{Fault, Misfit, quoted};
use crate::scalar::Scalars;
use crate::scalar::number::Decimal;

impl From<JiterError> for Fault {
    fn from(error: JiterError) -> Self {
        let (cause, byte) = (&error.error_type, error.index + 1);
        match cause {
            JiterErrorType::JsonError(JsonErrorType::RecursionLimitExceeded) => {
                Self::new("the record nests more than 200 deep", "flatten it")
            }
            _ if frame::is_cut_short(cause) => {
                Self::new("the JSON ends before it is closed", "complete the record, or keep it on one line")
            }
            _ => Self::new(format!("invalid JSON at byte {byte}: {cause}"), "correct the record, or check `format`"),
        }
    }
}

/// A key of a record, as it was found.
pub(crate) struct Member {
    /// The field that it names, if any.
    pub column: Option<usize>,
    /// Where its value is in the record.
    pub value: Range<usize>,
}

/// The rules for one input's JSON values.
pub(crate) struct Values {
    /// For scalars in strings.
    pub strings: Scalars,
    /// For bare numbers, which have a decimal point whatever the options say.
    numbers: Scalars,
    /// Whether a number may stand for a string.
    numbers_as_text: bool,
}

pub(super) fn parser(text: &str) -> Jiter<'_> {
    // Python writes `NaN` and `Infinity` bare.
    Jiter::new(text.as_bytes()).with_allow_inf_nan()
}

impl Values {
    pub fn new(scalars: Scalars, long_numbers: bool) -> Self {
        let numbers = Scalars { decimal: Decimal::Point, ..scalars.clone() };
        Self { numbers_as_text: long_numbers || !scalars.inferred, strings: scalars, numbers }
    }

    /// Reads a whole record, and lists its `members`, or more of them than any shape has.
    pub fn record(&self, text: &str, fields: &mut Fields, members: &mut Vec<Member>) -> Result<(), Fault> {
        let mut jiter = parser(text);
        if jiter.peek()? != Peek::Object {
            let message = format!("expected a JSON object, but found {}", quoted(text));
            return Err(Fault::new(message, "write each record like {\"name\": 1}, or check `format`"));
        }
        members.clear();
        self.object(&mut jiter, text, fields, "", &mut |member| {
            if members.len() <= MAX_STEPS {
                members.push(member);
            }
        })?;
        Ok(jiter.finish()?)
    }

    /// Reads the value that `text` starts with into `column`, if there is one, and gives its length.
    pub fn leading(&self, text: &str, column: Option<&mut Column>) -> Result<usize, Fault> {
        let mut jiter = parser(text);
        match column {
            Some(column) => self.value(&mut jiter, text, column)?,
            None => jiter.next_skip()?,
        }
        Ok(jiter.current_index())
    }

    fn object(
        &self,
        jiter: &mut Jiter<'_>,
        text: &str,
        fields: &mut Fields,
        path: &str,
        found: &mut dyn FnMut(Member),
    ) -> Result<(), Fault> {
        fields.seen.fill(false);
        let mut key = jiter.known_object()?;
        while let Some(name) = key {
            let column = fields.positions.get(name).copied();
            if column.is_none() && self.strings.inferred {
                return Err(Fault::new_field(&[path, name].join(if path.is_empty() { "" } else { "." })));
            }
            jiter.peek()?;
            let start = jiter.current_index();
            match column {
                Some(at) if std::mem::replace(&mut fields.seen[at], true) => {
                    let message = format!("field {} appears twice", quoted(&fields.columns[at].label));
                    return Err(Fault::new(message, "keep one of the values"));
                }
                Some(at) => self.value(jiter, text, &mut fields.columns[at])?,
                None => jiter.next_skip()?,
            }
            found(Member { column, value: start..jiter.current_index() });
            key = jiter.next_key()?;
        }
        let missing = fields.columns.iter_mut().zip(&fields.seen).filter(|(_, seen)| !**seen);
        missing.for_each(|(column, _)| column.push_null());
        Ok(())
    }

    fn value(&self, jiter: &mut Jiter<'_>, text: &str, column: &mut Column) -> Result<(), Fault> {
        let (peek, inferred) = (jiter.peek()?, self.strings.inferred);
        match (peek, &column.ty) {
            (Peek::Null, _) => {
                jiter.known_null()?;
                column.push_null();
            }
            (Peek::Object, Type::Struct(_)) => {
                self.object(jiter, text, &mut column.inner, &column.label, &mut |_| {})?;
                column.close();
            }
            (Peek::Array, Type::List(_)) => {
                let mut item = jiter.known_array()?;
                while item.is_some() {
                    self.value(jiter, text, &mut column.inner.columns[0])?;
                    item = jiter.array_step()?;
                }
                column.close();
            }
            (Peek::String, Type::String | Type::Timestamp) => column.push_parsed(jiter.known_str()?, &self.strings)?,
            (Peek::String, ty) if !inferred && *ty != Type::Json => {
                column.push_parsed(jiter.known_str()?, &self.strings)?;
            }
            _ => {
                let start = jiter.current_index();
                jiter.known_skip(peek)?;
                self.raw(peek, &text[start..jiter.current_index()], column)?;
            }
        }
        Ok(())
    }

    /// Adds a value from the text that it has in the input.
    fn raw(&self, peek: Peek, raw: &str, column: &mut Column) -> Result<(), Fault> {
        let (declared, is_bool) = (!self.strings.inferred, matches!(peek, Peek::True | Peek::False));
        let fits = match column.ty {
            // A bare `NaN` would make the output invalid.
            Type::Json => memchr::memchr2(b'N', b'I', raw.as_bytes()).is_none() || is_valid(raw),
            Type::Bool => is_bool || peek.is_num(),
            Type::String => (is_bool && declared) || (peek.is_num() && self.numbers_as_text),
            Type::Bytes => false,
            _ => peek.is_num(),
        };
        match column.ty {
            _ if !fits => return Err(column.fault(Misfit::Wrong, raw, &self.strings)),
            Type::Json if column.needed => column.push_text(&String::from_iter(compact(raw))),
            Type::Json => {}
            _ => column.push_parsed(raw, &self.numbers)?,
        }
        Ok(())
    }
}

/// Whether `text` is one value of strict JSON.
pub(crate) fn is_valid(text: &str) -> bool {
    let mut jiter = Jiter::new(text.as_bytes());
    jiter.next_skip().and_then(|()| jiter.finish()).is_ok()
}
