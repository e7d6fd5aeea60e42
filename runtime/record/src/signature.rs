//! What a module says about each of its functions.

use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

use crate::{Schema, Type};

/// What a function is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    /// One record to one record.
    Map,
    /// Keeps or drops a record.
    Filter,
    /// One record to any number.
    FlatMap,
    /// A record to its key.
    Key,
    /// Two records to one.
    Reduce,
    /// A key to a subtask.
    Partition,
    /// One record to any number, with state, timers and side outputs.
    Process,
    /// A window's key, bounds and records to any number of records.
    Window,
    /// State of an earlier type to state of the present one.
    Migrate,
    /// A position, which is its input, to the records after it.
    Source,
    /// Takes records out of the job.
    Sink,
}

impl Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Kind::Map => "map",
            Kind::Filter => "filter",
            Kind::FlatMap => "flat_map",
            Kind::Key => "key",
            Kind::Reduce => "reduce",
            Kind::Partition => "partition",
            Kind::Process => "process",
            Kind::Window => "window",
            Kind::Migrate => "migrate",
            Kind::Source => "source",
            Kind::Sink => "sink",
        })
    }
}

/// A type as a function declares it. Unlike a stream's, it says where null is allowed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Declared {
    /// One of [`Type::SCALARS`].
    Scalar(Type),
    /// A list of this item.
    List(Box<Param>),
    /// A struct of these fields.
    Struct(Vec<Param>),
}

/// A field as a function declares it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Param {
    /// The field's name.
    pub name: String,
    /// Whether it may be null.
    pub optional: bool,
    /// Its type.
    pub declared: Declared,
}

impl Param {
    /// A field of a scalar type that may not be null.
    pub fn required(name: &str, ty: Type) -> Self {
        Self { name: name.into(), optional: false, declared: Declared::Scalar(ty) }
    }

    /// A field in which anything may be null, as in a stream.
    pub fn nullable(name: &str, ty: &Type) -> Self {
        let declared = match ty {
            Type::List(item) => Declared::List(Self::nullable("item", item).into()),
            Type::Struct(own) => {
                Declared::Struct(own.fields.iter().map(|it| Self::nullable(&it.name, &it.ty)).collect())
            }
            scalar => Declared::Scalar(scalar.clone()),
        };
        Self { name: name.into(), optional: true, declared }
    }

    /// Its type in a stream.
    pub fn ty(&self) -> Type {
        match &self.declared {
            Declared::Scalar(ty) => ty.clone(),
            Declared::List(item) => Type::List(Box::new(item.ty())),
            Declared::Struct(fields) => Type::Struct(schema_of(fields)),
        }
    }
}

pub(crate) fn schema_of(params: &[Param]) -> Schema {
    Schema::of(params.iter().map(|param| (param.name.as_str(), param.ty())))
}

/// What a function takes or gives. The default is a record of no fields.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shape {
    /// Whether it is a bare value and not a record. It then has the one field `value`, which matches any name.
    pub bare: bool,
    /// The fields.
    pub params: Vec<Param>,
}

impl Shape {
    /// The schema of a stream of it.
    pub fn schema(&self) -> Schema {
        schema_of(&self.params)
    }

    /// It as one field: the bare value, or a struct.
    pub fn as_param(&self, name: &str) -> Param {
        match &self.params[..] {
            [only] if self.bare => Param { name: name.into(), ..only.clone() },
            params => Param { name: name.into(), optional: false, declared: Declared::Struct(params.to_vec()) },
        }
    }
}

/// One function of a module.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Signature {
    /// Its name within the module.
    pub name: String,
    /// What it is for.
    pub kind: Kind,
    /// What it reads.
    pub input: Shape,
    /// What it gives: nothing for a filter or a sink, `input` for a reducer, and a bare `int32` for a partitioner.
    pub output: Shape,
    /// What its `config` holds; no fields if it takes none.
    pub config: Shape,
    /// The key that a process or window function reads, matched by position; no fields if it reads none.
    pub key: Shape,
    /// What else a process function declares; nothing for any other kind.
    pub process: ProcessSignature,
}

/// What a process function declares beside its input, key and output.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ProcessSignature {
    /// What it reads from a second input, if it has one.
    pub right: Option<Shape>,
    /// Its state.
    pub states: Vec<StateSignature>,
    /// Each state's [`StateSignature::value`] as it is declared.
    pub state_values: Vec<Param>,
    /// Its side outputs, each with its name.
    pub side_outputs: Vec<(String, Shape)>,
    /// Whether it can be called for a timer.
    pub has_timers: bool,
}

/// One piece of a process function's state.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StateSignature {
    /// Its name within the function.
    pub name: String,
    /// What it is.
    pub kind: StateKind,
    /// The type of a map's keys.
    pub key: Option<Type>,
    /// The type of its value, its items, or a map's values.
    pub value: Type,
}

impl Display for StateSignature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = match self.kind {
            StateKind::Value => "value",
            StateKind::List => "list",
            StateKind::Map => "map",
            StateKind::Broadcast => "broadcast map",
        };
        let key = self.key.as_ref().map(|key| format!("{key} to ")).unwrap_or_default();
        write!(f, "{}: {kind} of {key}{}", self.name, self.value)
    }
}

/// What a piece of state is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum StateKind {
    /// A value for each key.
    Value,
    /// A list for each key.
    List,
    /// A map for each key.
    Map,
    /// One map for all keys, which only a broadcast input changes.
    Broadcast,
}

impl Signature {
    /// A function without config, key or state.
    pub fn plain(name: &str, kind: Kind, input: Shape, output: Shape) -> Self {
        let (config, key, process) = Default::default();
        Self { name: name.into(), kind, input, output, config, key, process }
    }

    /// What a window function is called with, a row for each window: `key` if it reads one, `window_start` and
    /// `window_end`, which are null for a count window, and the list `records`.
    pub fn window_input(&self) -> Shape {
        let bound = |name| Param { optional: true, ..Param::required(name, Type::Timestamp) };
        let key = (!self.key.params.is_empty()).then(|| self.key.as_param("key"));
        let declared = Declared::List(Box::new(self.input.as_param("item")));
        let rest =
            [bound("window_start"), bound("window_end"), Param { name: "records".into(), optional: false, declared }];
        Shape { bare: false, params: key.into_iter().chain(rest).collect() }
    }
}
