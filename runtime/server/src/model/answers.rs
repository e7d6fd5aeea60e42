//! What the server answers. Times are RFC 3339, in UTC.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::State;

/// An error, as in RFC 9457.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct ProblemDetails {
    /// What went wrong, in one line.
    pub title: String,
    /// The HTTP status.
    pub status: u16,
    /// The whole report, with where and what to do, as the command line prints it.
    pub detail: String,
    /// Where, such as `job.yaml:4:7`.
    pub place: Option<String>,
}

/// What answers.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct About {
    /// Its version of Weir.
    pub version: String,
    /// Whether it is `weir run --ui`, which shows its one job and changes nothing.
    pub read_only: bool,
}

/// Stands in for the token for a while, as in a link to the console.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Pass {
    /// What to send in its place.
    pub pass: String,
    /// When it ends.
    pub expires: String,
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
    /// The sinks that repeat some of their output: after a rewind, or if a job that had finished runs again.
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
    /// When it was asked for, unless its folder has been renamed.
    pub time: Option<String>,
    /// Its size. Only a list of savepoints has it.
    pub bytes: Option<u64>,
}

/// The latest lines of a job's log, or of a sample.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Logs {
    /// Oldest first.
    pub lines: Vec<LogLine>,
    /// The number that the next line will have.
    pub next: u64,
}

/// What a function or a `print` sink has printed, or the server has noted; or a sampled record, as JSON.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct LogLine {
    /// From 0, since the server started. A gap means that lines were dropped.
    pub number: u64,
    /// When.
    pub time: String,
    /// `STEP SUBTASK` for a function, `output` for the job's process, or `weir` for the server. In a sample, the subtask.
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
