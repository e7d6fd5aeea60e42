//! A checked plan: all that an attempt needs to run a job, in a form that can be sent to another process.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};
use weir_connectors::{SinkConfig, SourceConfig};
use weir_record::{Binding, FieldPath, Limits, Schema, Signature, Value};

use crate::timed::{EventTime, IntervalJoin, Process, Reading, Ttl, Windowed};
use crate::{Allow, Makeup, Recovery};

/// A job as a graph of nodes. Steps, nodes, edges and modules refer to each other by index.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Plan {
    /// The job's name.
    pub name: String,
    /// The modules that its functions come from.
    pub modules: Vec<Module>,
    /// The steps of the job file, in its order.
    pub steps: Vec<Step>,
    /// What runs. Every edge leads from an earlier node to a later one.
    pub nodes: Vec<Node>,
    /// What connects the nodes, in the order of the receivers.
    pub edges: Vec<Edge>,
    /// How each source is read, by node.
    pub readings: BTreeMap<usize, Reading>,
    /// How it keeps its state.
    pub recovery: Recovery,
    /// What it is made of.
    pub makeup: Makeup,
    /// What a user should know before the job runs, though it is no error.
    pub notes: Vec<String>,
}

/// A compiled module.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Module {
    /// Its name in the job file.
    pub alias: String,
    /// The SHA-256 of its bytes, in hex.
    pub digest: String,
    /// Its functions.
    pub functions: Vec<Signature>,
}

/// A step of the job file. One node does its verb; others may select its keys, partition its input or write its dead
/// letters.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Step {
    /// Its `id`, or a name made from what it does. Unique within the job.
    pub name: String,
    /// Names it in checkpoints: the same, but whatever folder the job is run from.
    pub identity: String,
    /// Its place in the job file, such as `job.yaml:14:5`. Empty if no user wrote the job, who could then change it.
    pub place: String,
    /// The node that does its verb.
    pub node: usize,
    /// What happens to a record that it cannot deal with.
    pub on_error: OnError,
    /// The folder that its late records are written to, if it can have any and no step reads them.
    pub late_folder: Option<String>,
}

/// What happens to a record that a step cannot deal with.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum OnError {
    /// The job fails.
    Fail,
    /// It leaves the node by [`Port::Errors`], as `step`, `error`, `record`, `position` (strings) and `raw` (bytes).
    SetAside {
        /// So many errors in a row fail the job anyway.
        max_errors: u64,
        /// The dead-letter folder, unless a step reads the errors.
        folder: Option<String>,
    },
}

/// One operator, run by `parallelism` subtasks. Subtask `i` runs on worker `i`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Node {
    /// The step that it works for.
    pub step: usize,
    /// What it does.
    pub operation: Operation,
    /// How many subtasks it has.
    pub parallelism: usize,
    /// Its chain. Chains count from 0 in the order of their first nodes. Every other node of a chain has one incoming
    /// edge, [`Route::Forward`] from a node of that chain; edges into a first node never come from its own chain.
    pub chain: usize,
    /// The columns that reach it, with any that a key selector added at the end. Empty for a source.
    pub input: Schema,
    /// How many of those columns are the record's own fields.
    pub visible: usize,
    /// The same two for its [`Side::Right`], if it has two inputs; `input` and `visible` are then of its left.
    pub right: Option<(Schema, usize)>,
    /// The columns that leave it by [`Port::Main`]. Empty for a sink.
    pub output: Schema,
    /// For each column of `output`, whether anything downstream reads it.
    pub needed: Vec<bool>,
}

/// What a node does.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Operation {
    /// Reads, perhaps through a function.
    Source(SourceConfig, Option<Box<Function>>),
    /// Writes.
    Sink(SinkConfig),
    /// Gives records to a sink function.
    Deliver(Function),
    /// Calls a `map`, `flat_map`, key selector or partitioner, and lays out each result beside input columns.
    Transform {
        /// The function.
        function: Function,
        /// Where each output column comes from.
        layout: Vec<Column>,
        /// For a partitioner, how many subtasks it picks among.
        partitions: Option<u32>,
    },
    /// Passes the whole records that a function accepts.
    Filter(Function),
    /// Picks fields.
    Select(Vec<FieldPath>),
    /// Folds each key's records, and emits the result after each.
    Fold {
        /// The key's fields; none if the fold spans the whole stream.
        key: Vec<FieldPath>,
        /// How records fold.
        fold: Fold,
        /// When a key's state is dropped.
        ttl: Option<Ttl>,
    },
    /// Gives records their event time, and makes watermarks. The columns pass unchanged.
    AssignTime(EventTime),
    /// Gathers each key's records into windows, and emits what each holds when it fires.
    Window(Box<Windowed>),
    /// Pairs the records of two inputs that are close in time. Emits the structs `left` and `right` of the inputs'
    /// visible columns.
    IntervalJoin(IntervalJoin),
    /// Calls a process function.
    Process(Box<Process>),
    /// Turns late records that no step reads into entries like those of [`Port::Errors`], for a dead-letter sink.
    LateLetters,
}

/// Where a column of a [`Operation::Transform`] comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Column {
    /// This column of the input, which need not enter the sandbox.
    Kept(usize),
    /// This field of the function's result.
    Result(usize),
}

/// A user's function in its place in a job.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Function {
    /// Its name in the job file, such as `shop.is_paid`.
    pub name: String,
    /// Its module.
    pub module: usize,
    /// What the module says about it.
    pub signature: Signature,
    /// The input fields that make up the stream that it sees: a partitioner's key. `None` means the visible columns.
    pub reads: Option<Vec<FieldPath>>,
    /// How its input comes from that stream.
    pub binding: Binding,
    /// A value for each field of `signature.config`. Never shown, since it may hold secrets.
    pub config: Vec<Value>,
    /// The texts in `config` that came from variables, which are kept out of what the function says.
    pub secrets: Vec<String>,
    /// What each instance may use.
    pub limits: Limits,
    /// What it may reach.
    pub allow: Allow,
    /// How many instances each subtask has.
    pub concurrency: usize,
}

/// Which end of an order wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Extreme {
    /// The least.
    Min,
    /// The greatest.
    Max,
}

/// How a key's records fold into one.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Fold {
    /// `reduce`: emits the function's record.
    Reduce(Box<Function>),
    /// `sum`: the first record's visible columns, with this field summed.
    Sum(FieldPath),
    /// `min`, `max`: the first record's visible columns, with this field at its extreme.
    Extreme(Extreme, FieldPath),
    /// `min_by`, `max_by`: the visible columns of the first record in which this field is at its extreme.
    ExtremeBy(Extreme, FieldPath),
    /// `aggregate`: the key's fields, then these.
    Aggregate(Vec<Aggregate>),
}

/// One result of `aggregate`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Aggregate {
    /// The number of records, or of those in which the field is not null: `int64`.
    Count(Option<FieldPath>),
    /// The sum: `int64` of integers, `float64` of floats.
    Sum(FieldPath),
    /// The least or greatest value, of the field's type.
    Extreme(Extreme, FieldPath),
    /// The mean: `float64`.
    Average(FieldPath),
}

/// A way out of a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Port {
    /// Its results.
    Main,
    /// The records that it set aside.
    Errors,
    /// The records that came too late: their visible columns. A join gives the structs `left` and `right`, of which one
    /// is null.
    Late,
    /// A process function's side output, by its index in the signature.
    Side(usize),
}

/// Which input of a node an edge leads to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Side {
    /// The only one, or the first of two.
    #[default]
    Left,
    /// The second.
    Right,
}

/// A connection between two nodes. Several into one node are a union.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Edge {
    /// The sending node.
    pub from: usize,
    /// Which of its outputs.
    pub port: Port,
    /// The receiving node.
    pub to: usize,
    /// Which of its inputs.
    pub side: Side,
    /// Whether records keep their event times, and watermarks pass. It is so if the stream has event time, and the
    /// receiver or anything downstream of it uses that. An untimed edge never holds back a timed one's watermark.
    pub timed: bool,
    /// Whether an [`Operation::AssignTime`] lies downstream, which must be able to tell the sources' splits apart.
    pub keeps_splits: bool,
    /// Which subtask gets each record.
    pub route: Route,
    /// For each column of the receiver's `input`, whether it or anything downstream reads it. Columns that the sender
    /// has beyond these, such as a partition number, serve only the route and are dropped.
    pub needed: Vec<bool>,
}

/// Which subtask gets each record. Fields are those of the sender's output.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Route {
    /// The one with the sender's index.
    Forward,
    /// Each in turn, record by record.
    Rebalance,
    /// Each in turn, within the sender's own share of the receivers.
    Rescale,
    /// One at random.
    Shuffle,
    /// All.
    Broadcast,
    /// The first.
    Global,
    /// The owner of the key group of these fields.
    Hash(Vec<FieldPath>),
    /// The one whose range holds the field. Nulls go to the first.
    Range {
        /// The field.
        field: FieldPath,
        /// The greatest value of each subtask but the last, ascending; `None` to find them from all of the input.
        bounds: Option<Vec<Value>>,
    },
    /// The one that this `int32` column names.
    Column(usize),
}

impl Route {
    /// The receivers that a sender has a channel to.
    pub fn reach(&self, sender: usize, senders: usize, receivers: usize) -> Range<usize> {
        match self {
            Self::Forward => sender..sender + 1,
            Self::Rescale if senders >= receivers => sender * receivers / senders..sender * receivers / senders + 1,
            Self::Rescale => (sender * receivers).div_ceil(senders)..((sender + 1) * receivers).div_ceil(senders),
            _ => 0..receivers,
        }
    }
}
