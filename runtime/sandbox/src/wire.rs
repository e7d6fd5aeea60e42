//! The types of `wit/functions.wit`. They are written out, not generated, so that input can borrow from Arrow's
//! buffers. Wasmtime checks them against each component.

// The derives expand to `unsafe`, and enum cases are only ever made by lifting.
#![allow(unsafe_code, dead_code)]

use wasmtime::component::{ComponentType, Lift, Lower};

pub const HOST: &str = "weir:functions/host@0.1.0";
pub const MODULE: &str = "weir:functions/module@0.1.0";
pub const TRANSFORM: &str = "weir:functions/transform@0.1.0";
pub const FOLD: &str = "weir:functions/fold@0.1.0";
pub const STATE: &str = "weir:functions/state@0.1.0";
pub const PROCESS: &str = "weir:functions/process@0.1.0";
pub const SOURCE: &str = "weir:functions/source@0.1.0";
pub const SINK: &str = "weir:functions/sink@0.1.0";

#[derive(ComponentType, Lift, Clone, Copy, Debug, PartialEq, Eq)]
#[component(enum)]
#[repr(u8)]
pub enum Kind {
    #[component(name = "bool")]
    Bool,
    #[component(name = "int32")]
    Int32,
    #[component(name = "int64")]
    Int64,
    #[component(name = "float64")]
    Float64,
    #[component(name = "string")]
    String,
    #[component(name = "bytes")]
    Bytes,
    #[component(name = "timestamp")]
    Timestamp,
    #[component(name = "json")]
    Json,
    #[component(name = "list")]
    List,
    #[component(name = "struct")]
    Struct,
}

#[derive(ComponentType, Lift)]
#[component(record)]
pub struct Field {
    pub name: String,
    pub kind: Kind,
    pub optional: bool,
    pub children: u32,
}

#[derive(ComponentType, Lift)]
#[component(record)]
pub struct Shape {
    pub bare: bool,
    pub fields: Vec<Field>,
}

#[derive(ComponentType, Lift, Clone, Copy)]
#[component(enum)]
#[repr(u8)]
pub enum FunctionKind {
    #[component(name = "map")]
    Map,
    #[component(name = "filter")]
    Filter,
    #[component(name = "flat-map")]
    FlatMap,
    #[component(name = "key")]
    Key,
    #[component(name = "reduce")]
    Reduce,
    #[component(name = "partition")]
    Partition,
    #[component(name = "migrate")]
    Migrate,
}

#[derive(ComponentType, Lift)]
#[component(record)]
pub struct Signature {
    pub name: String,
    pub kind: FunctionKind,
    pub input: Shape,
    pub output: Shape,
    pub config: Shape,
}

#[derive(ComponentType, Lower, Clone, Copy)]
#[component(record)]
pub struct Subtask {
    pub index: u32,
    pub count: u32,
}

/// `B` is `&[u8]` on the way in and `Vec<u8>` on the way out.
#[derive(ComponentType, Lift, Lower, Clone, Default)]
#[component(record)]
pub struct Column<B> {
    pub validity: B,
    pub offsets: B,
    pub values: B,
}

#[derive(ComponentType, Lift, Lower, Clone, Default)]
#[component(record)]
pub struct Batch<B> {
    pub rows: u32,
    pub columns: Vec<Column<B>>,
}

#[derive(ComponentType, Lift, Clone)]
#[component(record)]
pub struct Error {
    pub message: String,
    pub temporary: bool,
}

#[derive(ComponentType, Lift, Clone)]
#[component(record)]
pub struct Failure {
    pub row: u32,
    pub error: Error,
}

#[derive(ComponentType, Lift, Clone, Default)]
#[component(record)]
pub struct Outcome {
    pub consumed: u32,
    pub records: Batch<Vec<u8>>,
    pub parents: Vec<u8>,
    pub failures: Vec<Failure>,
}

#[derive(ComponentType, Lift, Clone, Copy)]
#[component(enum)]
#[repr(u8)]
pub enum StateKind {
    #[component(name = "value")]
    Value,
    #[component(name = "list")]
    List,
    #[component(name = "map")]
    Map,
    #[component(name = "broadcast")]
    Broadcast,
}

#[derive(ComponentType, Lift)]
#[component(record)]
pub struct StateSignature {
    pub name: String,
    pub kind: StateKind,
    pub types: Vec<Field>,
}

#[derive(ComponentType, Lift)]
#[component(record)]
pub struct ProcessSignature {
    pub name: String,
    #[component(name = "is-window")]
    pub is_window: bool,
    pub input: Shape,
    pub right: Option<Shape>,
    pub key: Shape,
    pub output: Shape,
    #[component(name = "side-outputs")]
    pub side_outputs: Vec<(String, Shape)>,
    pub config: Shape,
    pub states: Vec<StateSignature>,
    #[component(name = "has-timers")]
    pub has_timers: bool,
}

#[derive(ComponentType, Lift, Clone)]
#[component(record)]
pub struct Effects {
    pub consumed: u32,
    pub outputs: Vec<(Batch<Vec<u8>>, Vec<u8>)>,
    pub changes: Vec<u8>,
}

#[derive(ComponentType, Lift)]
#[component(record)]
pub struct SourceSignature {
    pub name: String,
    pub output: Shape,
    pub position: Shape,
    pub config: Shape,
}

#[derive(ComponentType, Lift)]
#[component(record)]
pub struct Portion {
    pub records: Batch<Vec<u8>>,
    pub position: Batch<Vec<u8>>,
}

#[derive(ComponentType, Lift)]
#[component(record)]
pub struct SinkSignature {
    pub name: String,
    pub input: Shape,
    pub config: Shape,
}
