//! What crosses to and from the host. `wit/functions.wit` defines each part; these twins also exist outside
//! WebAssembly, where tests run.

#![allow(missing_docs)]

use crate::Error;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Bool,
    Int32,
    Int64,
    Float64,
    String,
    Bytes,
    Timestamp,
    Json,
    List,
    Struct,
}

#[derive(Debug)]
pub struct Field {
    pub name: &'static str,
    pub kind: Kind,
    pub optional: bool,
    pub children: u32,
}

impl Field {
    pub fn new(name: &'static str, kind: Kind, children: u32) -> Self {
        Self { name, kind, optional: false, children }
    }
}

#[derive(Debug, Default)]
pub struct Shape {
    pub bare: bool,
    pub fields: Vec<Field>,
}

#[derive(Clone, Copy, Debug)]
pub enum FunctionKind {
    Map,
    Filter,
    FlatMap,
    Key,
    Reduce,
    Partition,
    Migrate,
    Process,
    Window,
    Source,
    Sink,
}

#[derive(Clone, Copy, Debug)]
pub enum StateKind {
    Value,
    List,
    Map,
    Broadcast,
}

/// All that a function declares but its config.
#[derive(Debug, Default)]
pub struct Description {
    pub input: Shape,
    pub right: Option<Shape>,
    pub key: Shape,
    pub output: Shape,
    pub side_outputs: Vec<(&'static str, Shape)>,
    pub states: Vec<(&'static str, StateKind, Vec<Field>)>,
    pub has_timers: bool,
    pub position: Shape,
}

#[derive(Clone, Copy, Debug)]
pub enum Edit {
    Clear,
    Put,
    Remove,
    SetTimer,
    DeleteTimer,
}

/// Where a process function's changes go, with the state and event that they are next put down to.
#[derive(Debug, Default)]
pub struct Changes {
    pub bytes: Vec<u8>,
    pub state: u8,
    pub event: u32,
}

impl Changes {
    #[inline(always)]
    pub fn add(&mut self, edit: Edit, data: impl FnOnce(&mut Vec<u8>)) {
        let [e0, e1, e2, e3] = self.event.to_le_bytes();
        self.bytes.extend_from_slice(&[edit as u8, self.state, e0, e1, e2, e3, 0, 0, 0, 0]);
        let start = self.bytes.len();
        data(&mut self.bytes);
        let length = (self.bytes.len() - start) as u32;
        self.bytes[start - 4..start].copy_from_slice(&length.to_le_bytes());
    }
}

#[derive(Debug, Default)]
pub struct Column {
    pub validity: Vec<u8>,
    pub offsets: Vec<u8>,
    pub values: Vec<u8>,
}

/// The columns not yet claimed by a reader.
pub type Columns<'a> = std::slice::Iter<'a, Column>;

#[derive(Debug, Default)]
pub struct Batch {
    pub rows: usize,
    pub columns: Vec<Column>,
}

/// The arguments of any call; those that it lacks are empty.
#[derive(Debug, Default)]
pub struct Call {
    pub input: Batch,
    pub partitions: u32,
    /// A reducer's accumulators, or a process function's keys.
    pub stored: Batch,
    pub slots: Vec<u8>,
    /// For `accumulate`: how many accumulators there are, and each step's source.
    pub steps: Option<(usize, Vec<u8>)>,
    pub events: Vec<u8>,
    pub now: i64,
}

#[derive(Debug, Default)]
pub struct Outcome {
    pub consumed: usize,
    pub records: Batch,
    pub parents: Vec<u8>,
    pub failures: Vec<(usize, Error)>,
    pub side_outputs: Vec<(Batch, Vec<u8>)>,
    pub changes: Vec<u8>,
    /// A source's next position, with no row once it has ended.
    pub position: Batch,
}
