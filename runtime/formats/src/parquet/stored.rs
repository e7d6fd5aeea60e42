//! The types of Parquet's columns, and those of Weir that each can be read as.

use std::collections::HashMap;
use std::slice::Iter;
use std::sync::Arc;

use arrow_schema::{DataType, Field, FieldRef, TimeUnit};
use parquet::basic::{ConvertedType, LogicalType, Type as Physical};
use parquet::schema::types::ColumnDescPtr;
use weir_record::{Schema, Type};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Stored {
    /// Every value is null.
    Null,
    Bool,
    /// It fits 32 bits, or 64 with a sign.
    Integer {
        is_wide: bool,
        /// If it is a time of day.
        unit: Option<TimeUnit>,
    },
    Unsigned64,
    Float,
    Decimal,
    Text,
    Json,
    Uuid,
    Bytes,
    Date,
    /// In so many parts of a millisecond.
    Time {
        parts: i64,
    },
    /// Spark's and Impala's old timestamp. It is read in microseconds, since in nanoseconds the year 9999 would overflow.
    Int96,
    /// The value in a folder's name, such as `year=2026`.
    Label {
        is_integer: bool,
    },
    List(Box<Stored>),
    Struct(Columns),
    /// Timestamps whose unit differs from file to file.
    MixedTimes,
    /// With why, as the rest of a sentence.
    Unusable(String),
}

/// The columns of a file, or of a struct in one.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Columns(pub(super) Vec<(String, Stored)>);

/// Why a field cannot be read: its path, and the rest of a sentence about it.
pub(super) type Objection = (String, String);

fn within(name: &str) -> impl FnOnce(Objection) -> Objection {
    move |(path, why)| (if path.is_empty() { name.into() } else { format!("{name}.{path}") }, why)
}

impl Columns {
    /// Those of `fields`, whose leaves are the next ones; and the fields to read them as.
    pub(super) fn of<'a>(
        fields: impl IntoIterator<Item = &'a FieldRef>,
        leaves: &mut Iter<'_, ColumnDescPtr>,
    ) -> (Self, Vec<FieldRef>) {
        let column = |field: &FieldRef| {
            let (stored, read_as) = Stored::of(field, leaves);
            ((field.name().clone(), stored), read_as)
        };
        let (mut columns, fields): (Vec<_>, _) = fields.into_iter().map(column).unzip();
        let mut seen = HashMap::new();
        for at in 0..columns.len() {
            if let Some(first) = seen.insert(columns[at].0.clone(), at) {
                [first, at].into_iter().for_each(|at| columns[at].1 = Stored::Unusable("is there twice".into()));
            }
        }
        (Self(columns), fields)
    }

    /// The column of this name or, failing that, the only one that differs from it just in letter case and that
    /// none of the `others` names.
    pub(super) fn find<'a>(&self, name: &str, mut others: impl Iterator<Item = &'a str>) -> Option<(usize, &Stored)> {
        let all = || self.0.iter().enumerate();
        let found = all().find(|(_, (own, _))| own == name).or_else(|| {
            let mut alike = all().filter(|(_, (own, _))| own.to_lowercase() == name.to_lowercase());
            alike.next().filter(|(_, (own, _))| alike.next().is_none() && others.all(|other| other != own))
        });
        found.map(|(at, (_, stored))| (at, stored))
    }

    /// Adds what another file has. Where the two disagree it keeps its own, which the other then does not fit.
    pub(super) fn merge(&mut self, other: &Self) {
        for (name, stored) in &other.0 {
            match self.find(name, other.0.iter().map(|(name, _)| &name[..])).map(|(at, _)| at) {
                Some(at) => self.0[at].1.merge(stored),
                None => self.0.push((name.clone(), stored.clone())),
            }
        }
    }

    /// The schema that loses nothing of them.
    pub(super) fn natural(&self) -> Result<Schema, Objection> {
        let field =
            |(name, stored): &(String, Stored)| stored.natural().map(|ty| (name.clone(), ty)).map_err(within(name));
        Ok(Schema::of(self.0.iter().map(field).collect::<Result<Vec<_>, _>>()?))
    }

    /// Checks the fields of `schema` that they have. One that `is_declared` may be converted.
    pub(super) fn check(&self, schema: &Schema, is_declared: bool) -> Result<(), Objection> {
        let mut found =
            schema.fields.iter().filter_map(|field| Some((field, self.find(&field.name, schema.names())?.1)));
        found.try_for_each(|(field, stored)| stored.check(&field.ty, is_declared).map_err(within(&field.name)))
    }

    /// The path of a field of `schema` that they lack.
    pub(super) fn lacks(&self, schema: &Schema) -> Option<String> {
        schema.fields.iter().find_map(|field| {
            let Some((_, mut stored)) = self.find(&field.name, schema.names()) else { return Some(field.name.clone()) };
            let mut ty = &field.ty;
            while let (Stored::List(inner), Type::List(item)) = (stored, ty) {
                (stored, ty) = (inner, item);
            }
            let (Stored::Struct(columns), Type::Struct(schema)) = (stored, ty) else { return None };
            columns.lacks(schema).map(|path| format!("{}.{path}", field.name))
        })
    }
}

impl Stored {
    fn of(field: &FieldRef, leaves: &mut Iter<'_, ColumnDescPtr>) -> (Self, FieldRef) {
        let (stored, read_as) = match field.data_type() {
            DataType::List(item) => {
                let (stored, item) = Self::of(item, leaves);
                (Self::List(stored.into()), DataType::List(item))
            }
            DataType::Map(entry, is_sorted) => {
                let (mut stored, entry) = Self::of(entry, leaves);
                // Writers name a map's two parts as they like.
                if let Self::Struct(Columns(parts)) = &mut stored {
                    parts.iter_mut().zip(["key", "value"]).for_each(|((name, _), usual)| *name = usual.into());
                }
                (Self::List(stored.into()), DataType::Map(entry, *is_sorted))
            }
            DataType::Struct(fields) => {
                let (columns, fields) = Columns::of(fields, leaves);
                (Self::Struct(columns), DataType::Struct(fields.into()))
            }
            ty => match leaves.next() {
                Some(leaf) if leaf.physical_type() == Physical::INT96 => {
                    (Self::Int96, DataType::Timestamp(TimeUnit::Microsecond, None))
                }
                leaf => (leaf.map_or(Self::Null, |leaf| Self::of_leaf(ty, leaf)), ty.clone()),
            },
        };
        (stored, Arc::new(Field::clone(field).with_data_type(read_as)))
    }

    fn of_leaf(ty: &DataType, leaf: &ColumnDescPtr) -> Self {
        use DataType::*;
        match ty {
            Null => Self::Null,
            Boolean => Self::Bool,
            Int8 | Int16 | Int32 | UInt8 | UInt16 => Self::Integer { is_wide: false, unit: None },
            Int64 | UInt32 => Self::Integer { is_wide: true, unit: None },
            Time32(unit) | Time64(unit) => Self::Integer { is_wide: matches!(ty, Time64(_)), unit: Some(*unit) },
            UInt64 => Self::Unsigned64,
            Float16 | Float32 | Float64 => Self::Float,
            Decimal128(..) | Decimal256(..) => Self::Decimal,
            Utf8 if leaf.converted_type() == ConvertedType::JSON => Self::Json,
            Utf8 => Self::Text,
            Binary if leaf.converted_type() == ConvertedType::ENUM => Self::Text,
            FixedSizeBinary(16) if leaf.logical_type_ref() == Some(&LogicalType::Uuid) => Self::Uuid,
            Binary | FixedSizeBinary(_) => Self::Bytes,
            Date32 => Self::Date,
            Timestamp(TimeUnit::Millisecond, _) => Self::Time { parts: 1 },
            Timestamp(TimeUnit::Microsecond, _) => Self::Time { parts: 1000 },
            Timestamp(TimeUnit::Nanosecond, _) => Self::Time { parts: 1_000_000 },
            Interval(_) => Self::Unusable("has the type interval, which Weir lacks".into()),
            other => Self::Unusable(format!("has the type {other}, which Weir lacks")),
        }
    }

    fn merge(&mut self, other: &Self) {
        match (&mut *self, other) {
            (_, Self::Null) => {}
            (Self::Label { is_integer }, Self::Label { is_integer: other }) => *is_integer &= other,
            (Self::Null | Self::Label { .. }, _) => *self = other.clone(),
            (Self::Integer { unit, .. }, Self::Integer { unit: other, .. }) if unit != other => {
                *self = Self::Unusable("has different units of time in different files".into());
            }
            (Self::Integer { is_wide, .. }, Self::Integer { is_wide: other, .. }) => *is_wide |= other,
            (own @ (Self::Date | Self::Time { .. }), Self::Date | Self::Time { .. }) if own != other => {
                *own = Self::MixedTimes
            }
            (Self::List(own), Self::List(other)) => own.merge(other),
            (Self::Struct(own), Self::Struct(other)) => own.merge(other),
            _ => {}
        }
    }

    fn natural(&self) -> Result<Type, Objection> {
        Ok(match self {
            Self::Bool => Type::Bool,
            Self::Integer { is_wide: false, .. } => Type::Int32,
            Self::Integer { .. } | Self::Unsigned64 | Self::Label { is_integer: true } => Type::Int64,
            Self::Float => Type::Float64,
            Self::Null | Self::Decimal | Self::Text | Self::Uuid | Self::Label { .. } => Type::String,
            Self::Json => Type::Json,
            Self::Bytes => Type::Bytes,
            Self::Date | Self::Time { .. } | Self::Int96 | Self::MixedTimes => Type::Timestamp,
            Self::List(item) => Type::List(item.natural()?.into()),
            Self::Struct(columns) => Type::Struct(columns.natural()?),
            Self::Unusable(why) => return Err((String::new(), why.clone())),
        })
    }

    fn check(&self, ty: &Type, is_declared: bool) -> Result<(), Objection> {
        let is_convertible = match (self, ty) {
            (Self::Null, _) | (Self::Integer { .. }, Type::Int64) => return Ok(()),
            (Self::List(item), Type::List(ty)) => return item.check(ty, is_declared),
            (Self::Struct(columns), Type::Struct(schema)) => return columns.check(schema, is_declared),
            (Self::List(_) | Self::Struct(_) | Self::Unusable(_), _) | (_, Type::List(_) | Type::Struct(_)) => false,
            (Self::Label { .. }, _) => return Ok(()),
            (Self::MixedTimes, ty) if *ty != Type::Timestamp => {
                return Err((String::new(), "has different units of time in different files".into()));
            }
            (Self::Text, _) | (Self::Integer { .. }, Type::Timestamp) => true,
            (Self::Integer { .. } | Self::Unsigned64 | Self::Decimal, ty) => ty.is_number() || *ty == Type::String,
            (Self::Json | Self::Bytes, Type::String) | (Self::Uuid, Type::Bytes) => true,
            (Self::Date, Type::Int32) | (Self::Date | Self::Time { .. }, Type::Int64) => true,
            _ => false,
        };
        match self.natural()? {
            natural if natural == *ty || (is_declared && is_convertible) => Ok(()),
            natural => Err((String::new(), format!("is `{natural}` there, and cannot be read as `{ty}`"))),
        }
    }
}
