//! What the server answers. Times are RFC 3339, in UTC.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// An error, as in RFC 9457.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct ProblemDetails {
    /// What went wrong, in one line.
    pub title: String,
    /// The HTTP status.
    pub status: u16,
    /// The whole report, with where and what to do, as the command line prints it.
    pub detail: String,
}

/// One version of a module.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Module {
    /// Its name.
    pub name: String,
    /// From 1.
    pub version: u32,
    /// The SHA-256 of its bytes, in hex.
    pub digest: String,
    /// Its size.
    pub bytes: u64,
    /// When it was first uploaded.
    pub uploaded: String,
    /// Its functions.
    pub functions: Vec<Function>,
    /// The jobs that need it, to run or to swap back.
    pub jobs: Vec<String>,
}

/// One function of a module.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Function {
    /// Its name.
    pub name: String,
    /// Such as `map` or `reduce`.
    pub kind: String,
    /// The type that it reads.
    pub input: Option<String>,
    /// The type that it gives.
    pub output: Option<String>,
    /// The type of its `config`.
    pub config: Option<String>,
    /// A process function's states.
    pub state: Vec<String>,
}

/// Where a job stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum State {
    /// It is waiting for slots, or restoring its state.
    Starting,
    /// It is at work.
    Running,
    /// It has failed, and is being restarted.
    Recovering,
    /// Its input has ended, and all its output is published.
    Finished,
    /// It was asked to stop.
    Stopped,
    /// No restart could cure its fault.
    Failed,
}

impl State {
    pub(crate) const ALL: [Self; 6] =
        [Self::Starting, Self::Running, Self::Recovering, Self::Finished, Self::Stopped, Self::Failed];
}

impl std::fmt::Display for State {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// A job. Its counts start when it does, and again when it is redeployed.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Job {
    /// Its name.
    pub name: String,
    /// Where it stands.
    pub state: State,
    /// What it is waiting for, if it cannot start yet.
    pub waiting: Option<String>,
    /// `NAME@VERSION` by alias, or by `ALIAS in STEP` if only one step has it.
    pub modules: BTreeMap<String, String>,
    /// Its steps, once this server process has planned it.
    pub steps: Vec<Step>,
    /// Its checkpoints.
    pub checkpoints: Checkpoints,
    /// Why it has failed, or is recovering.
    pub error: Option<String>,
    /// How many records its sources have read.
    pub records: u64,
    /// How often it has been restarted after a fault.
    pub restarts: u64,
    /// Where its steps' files are, by step.
    pub paths: BTreeMap<String, String>,
    /// What its user should know, though it is no error.
    pub notes: Vec<String>,
    /// Its job file, with the variables unfilled. A list of jobs leaves it out, as it does the next three.
    pub job: Option<String>,
    /// The variables whose values a rebuilt server lacks. A start or an update must give them.
    pub lost_variables: Vec<String>,
    /// What swaps have changed in each step's `config`, also unfilled.
    pub config: BTreeMap<String, serde_json::Value>,
    /// What ran when, oldest first: the last 1,000 entries.
    pub history: Vec<HistoryEntry>,
}

/// One step of a job.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Step {
    /// Its `id`, or a name made from what it does.
    pub id: String,
    /// How many subtasks it has.
    pub parallelism: usize,
    /// The records that it took in, good or bad.
    pub records_in: u64,
    /// The records that it gave out or wrote.
    pub records_out: u64,
    /// The records that it set aside.
    pub errors: u64,
    /// The records that came too late.
    pub late: u64,
    /// The folder of those that it set aside, if there are any and no step reads them.
    pub dead_letters: Option<String>,
    /// The time that it has worked, over all subtasks.
    pub busy_seconds: f64,
    /// How much of that its functions took.
    pub function_seconds: f64,
    /// The time that it has waited for later steps or a sink, over all subtasks.
    pub backpressure_seconds: f64,
    /// The least watermark of its subtasks, in milliseconds since 1970.
    pub watermark: Option<i64>,
    /// How many keys and records it holds.
    pub state_entries: u64,
    /// The memory that those take.
    pub state_bytes: u64,
    /// Why it cannot go on for now, such as a service that is down.
    pub waiting: Option<String>,
    /// For a source that knows, about how many records it has yet to read.
    pub lag: Option<u64>,
    /// The messages with no value that a source has skipped.
    pub tombstones: u64,
    /// The silent split that holds a source's watermark back.
    pub held_by: Option<HeldBy>,
    /// The bytes that a sink has checkpointed for its service, and not yet published.
    pub unpublished_bytes: Option<u64>,
}

/// A silent split whose watermark is its source's.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct HeldBy {
    /// Its name.
    pub split: String,
    /// For how long.
    pub seconds: f64,
}

/// A job's checkpoints.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Checkpoints {
    /// How many it has taken.
    pub completed: u64,
    /// The newest.
    pub last: Option<Checkpoint>,
}

/// One checkpoint.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Checkpoint {
    /// Its number.
    pub number: u64,
    /// When it was taken.
    pub time: String,
    /// How long it took.
    pub seconds: f64,
    /// The size of its files, including those that it shares with earlier ones.
    pub bytes: u64,
}

/// One thing that happened to a job.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct HistoryEntry {
    /// When.
    pub time: String,
    /// `submitted`, `started`, `swapped`, `updated`, `rolled_back`, `stopped`, `finished` or `failed`.
    pub event: String,
    /// The modules that it had from then on; after `rolled_back`, those that it had tried.
    pub modules: BTreeMap<String, String>,
    /// The savepoint that was taken then.
    pub savepoint: Option<String>,
    /// What else changed, or went wrong.
    pub detail: Option<String>,
}

/// A swap, an update or a start that has held, or would.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Changed {
    /// The job.
    pub name: String,
    /// Where it stands now.
    pub state: State,
    /// The id of the savepoint with the state before the change.
    pub savepoint: Option<String>,
    /// How long the change held the stream up.
    pub pause_ms: f64,
    /// How many records the new code had seen by its first checkpoint.
    pub records: u64,
    /// Whether the job went on in the same process, with its state in memory and its connections open.
    pub in_place: bool,
    /// Whether it was only checked.
    pub dry_run: bool,
    /// As in the job.
    pub modules: BTreeMap<String, String>,
    /// As in the job.
    pub paths: BTreeMap<String, String>,
    /// After a rewind, the sinks that repeat what they have written since that savepoint.
    pub repeats: Vec<String>,
    /// What else its user should know, such as why the job was redeployed.
    pub notes: Vec<String>,
}

/// A job that has stopped.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Stopped {
    /// The job.
    pub name: String,
    /// `stopped`, unless its input ended first.
    pub state: State,
    /// The id of its savepoint, unless it has no state.
    pub savepoint: Option<String>,
    /// The fault for which it took no last checkpoint. The savepoint is then of the one before.
    pub error: Option<String>,
}

/// A savepoint.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Savepoint {
    /// Its id, which is the time when it was asked for.
    pub id: String,
    /// Its folder, on the server.
    pub path: String,
}

/// The latest lines of a job's log.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Logs {
    /// Oldest first.
    pub lines: Vec<LogLine>,
    /// The number that the next line will have.
    pub next: u64,
}

/// What a function or a `print` sink has printed, or the server has noted.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct LogLine {
    /// From 0, since the server started. A gap means that lines were dropped.
    pub number: u64,
    /// When.
    pub time: String,
    /// `STEP SUBTASK` for a function, `output` for the job's process, or `weir` for the server.
    pub from: String,
    /// The line.
    pub text: String,
}

/// A process that offers slots.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Worker {
    /// Its `HOST:PORT`. The server's own is `local`.
    pub name: String,
    /// How many slots it has.
    pub slots: usize,
    /// How many of them are free.
    pub free: usize,
    /// How many each job holds.
    pub jobs: BTreeMap<String, usize>,
    /// Whether it is handing its jobs over, and takes no more.
    pub leaving: bool,
}

/// The answer to a worker's heartbeat.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Joined {
    /// It changes if the worker was given up meanwhile.
    pub session: u32,
    /// Whether any job holds slots of it.
    pub has_jobs: bool,
}
