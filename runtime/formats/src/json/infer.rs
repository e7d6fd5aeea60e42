//! The narrowest types that hold a sample of JSON records without loss.

use std::collections::HashMap;

use jiter::{Jiter, JiterResult, Peek};
use weir_record::{MAX_NESTING, Schema, Type};

use super::value::parser;
use crate::MAX_FIELDS;
use crate::guess::Guess;
use crate::scalar::Scalars;
use crate::scalar::number::Decimal;

/// An inner object with more keys than this is taken for a map, whose keys are data.
const MAX_INNER_FIELDS: usize = 256;

/// What one place in the records has held so far.
#[derive(Default)]
enum Seen {
    #[default]
    Nothing,
    Bools,
    Numbers(Guess),
    Strings(Guess),
    Lists(Box<Seen>),
    Objects(Members),
    Mixed,
}

#[derive(Default)]
struct Members {
    fields: Vec<(String, Seen)>,
    positions: HashMap<String, usize>,
}

pub(crate) struct JsonInference {
    scalars: Scalars,
    records: Members,
}

impl JsonInference {
    pub fn new(scalars: Scalars) -> Self {
        Self { scalars: Scalars { inferred: true, decimal: Decimal::Point, ..scalars }, records: Members::default() }
    }

    /// Takes a record into account, unless it is no valid object.
    pub fn add(&mut self, record: &str) {
        let record = record.trim_ascii().trim_end_matches(',');
        if record.starts_with('{') && parser(record).next_skip().is_ok() {
            let mut jiter = parser(record);
            // A string that fails only now, when it is decoded, ends this record's part in the sample.
            let _ = jiter.peek().and_then(|_| self.records.add(&mut jiter, record, &self.scalars, 0));
        }
    }

    /// The schema, and whether it has numbers as strings.
    pub fn finish(&self) -> (Schema, bool) {
        let mut long_numbers = false;
        (self.records.schema(&mut long_numbers), long_numbers)
    }
}

impl Members {
    fn add(&mut self, jiter: &mut Jiter<'_>, text: &str, scalars: &Scalars, depth: usize) -> JiterResult<()> {
        let mut key = jiter.known_object()?;
        while let Some(name) = key {
            // One field past the limit shows that there are too many.
            if self.fields.len() <= MAX_FIELDS && !self.positions.contains_key(name) {
                self.positions.insert(name.to_owned(), self.fields.len());
                self.fields.push((name.to_owned(), Seen::Nothing));
            }
            match self.positions.get(name) {
                Some(&at) => self.fields[at].1.add(jiter, text, scalars, depth)?,
                None => jiter.next_skip()?,
            }
            key = jiter.next_key()?;
        }
        Ok(())
    }

    fn schema(&self, long_numbers: &mut bool) -> Schema {
        Schema::of(self.fields.iter().map(|(name, seen)| (name, seen.ty(long_numbers))))
    }
}

impl Seen {
    fn add(&mut self, jiter: &mut Jiter<'_>, text: &str, scalars: &Scalars, depth: usize) -> JiterResult<()> {
        let peek = jiter.peek()?;
        if matches!(self, Self::Nothing) {
            *self = match peek {
                Peek::Null => Self::Nothing,
                Peek::True | Peek::False => Self::Bools,
                Peek::String => Self::Strings(Guess::among(&[Type::Timestamp])),
                Peek::Array | Peek::Object if depth == MAX_NESTING => Self::Mixed,
                Peek::Array => Self::Lists(Box::default()),
                Peek::Object => Self::Objects(Members::default()),
                _ => Self::Numbers(Guess::among(&[Type::Int64, Type::Float64])),
            };
        }
        match (&mut *self, peek) {
            (_, Peek::Null) | (Self::Bools, Peek::True | Peek::False) => jiter.known_skip(peek)?,
            (Self::Strings(guess), Peek::String) => guess.add(jiter.known_str()?, scalars),
            (Self::Numbers(guess), _) if peek.is_num() => {
                let start = jiter.current_index();
                jiter.known_skip(peek)?;
                guess.add(&text[start..jiter.current_index()], scalars);
            }
            (Self::Objects(members), Peek::Object) => members.add(jiter, text, scalars, depth + 1)?,
            (Self::Lists(items), Peek::Array) => {
                let mut item = jiter.known_array()?;
                while item.is_some() {
                    items.add(jiter, text, scalars, depth + 1)?;
                    item = jiter.array_step()?;
                }
            }
            _ => {
                *self = Self::Mixed;
                jiter.known_skip(peek)?;
            }
        }
        Ok(())
    }

    fn ty(&self, long_numbers: &mut bool) -> Type {
        match self {
            Self::Bools => Type::Bool,
            Self::Strings(guess) => guess.ty(),
            Self::Numbers(guess) => {
                *long_numbers |= guess.ty() == Type::String;
                guess.ty()
            }
            Self::Lists(items) => Type::List(Box::new(items.ty(long_numbers))),
            Self::Objects(members) if (1..=MAX_INNER_FIELDS).contains(&members.fields.len()) => {
                Type::Struct(members.schema(long_numbers))
            }
            Self::Nothing | Self::Objects(_) | Self::Mixed => Type::Json,
        }
    }
}
