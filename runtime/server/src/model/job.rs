//! A job as the server shows it. Rates and shares are of the last three seconds, and are 0 unless it is running.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// Where a job stands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum State {
    /// It is waiting for slots, or restoring its state.
    #[default]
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

    /// Whether it will do no more until it is started.
    pub fn is_at_rest(self) -> bool {
        matches!(self, Self::Finished | Self::Stopped | Self::Failed)
    }
}

impl std::fmt::Display for State {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// A job. Its counts start when it does, and again when it is redeployed.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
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
    /// How many they read each second.
    pub rate: f64,
    /// That rate for each second in which it ran, after the time in seconds since 1970: the last 300, or in a list 60.
    pub rates: Vec<[f64; 2]>,
    /// The share of its input that it has read, if the input's size is known.
    pub done: Option<f64>,
    /// The step that keeps it from going faster, or soon would.
    pub bottleneck: Option<String>,
    /// How often it has been restarted after a fault.
    pub restarts: u64,
    /// Where its steps' files are, by step.
    pub paths: BTreeMap<String, String>,
    /// What its user should know, though it is no error.
    pub notes: Vec<String>,
    /// Its job file, with the variables unfilled. A list of jobs leaves it out, as it does the next four.
    pub job: Option<String>,
    /// The `modules` that a swap back would return to, if its code has changed.
    pub previous_modules: Option<BTreeMap<String, String>>,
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
    /// What it does, such as `source`, `map` or `window`.
    pub verb: String,
    /// The chain that does that. The steps of one hand records to each other without a queue.
    pub chain: usize,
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
    /// The split that holds its watermark back.
    pub held_by: Option<HeldBy>,
    /// The bytes that a sink has checkpointed for its service, and not yet published.
    pub unpublished_bytes: Option<u64>,
    /// Those of all its subtasks, and the greatest of their shares.
    pub pace: Pace,
    /// What it reads. A list of jobs leaves it out, as it does the next three.
    pub inputs: Vec<Input>,
    /// What can be read or sampled of it: its own id, and such as `ID.errors`.
    pub outputs: Vec<String>,
    /// What `weir check` says of it, as pairs of a label and a text.
    pub facts: Vec<[String; 2]>,
    /// In order.
    pub subtasks: Vec<Subtask>,
}

/// How fast a step or a subtask goes. Shares are of the time that has passed, from 0 to 1.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Pace {
    /// Records taken in each second.
    pub rate_in: f64,
    /// Records given out or written each second.
    pub rate_out: f64,
    /// The share in which it was at work or, as a sink, could take no more.
    pub busy: f64,
    /// The share that its functions took.
    pub in_function: f64,
    /// The share in which its chain waited for a later step, a sink, or a step with `concurrency`.
    pub backpressure: f64,
}

/// One subtask's part of what is said of its step.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Subtask {
    /// The records that it took in, good or bad.
    pub records_in: u64,
    /// The records that it gave out or wrote.
    pub records_out: u64,
    /// The records that it set aside.
    pub errors: u64,
    /// The records that came too late.
    pub late: u64,
    /// In milliseconds since 1970.
    pub watermark: Option<i64>,
    /// How many keys and records it holds.
    pub state_entries: u64,
    /// The memory that those take.
    pub state_bytes: u64,
    /// How fast it goes.
    pub pace: Pace,
}

/// An output of one step that another reads.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Input {
    /// The step that it is of.
    pub step: String,
    /// One of that step's `outputs`.
    pub output: String,
    /// How records are dealt to the reader's subtasks, such as `hash by user`. Within a chain there is none.
    pub partitioner: Option<String>,
}

/// The split whose watermark is a step's.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct HeldBy {
    /// The step that reads it.
    pub source: String,
    /// Its name.
    pub split: String,
    /// For how long it has held the watermark in silence, if it is known to be silent.
    pub silent_seconds: Option<f64>,
}

/// A job's checkpoints.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Checkpoints {
    /// Whether the job has `checkpoint: false`.
    pub is_off: bool,
    /// How many it has taken.
    pub completed: u64,
    /// The newest.
    pub last: Option<Checkpoint>,
    /// The last 50, oldest first. A list of jobs leaves them out.
    pub recent: Vec<Checkpoint>,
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
    /// How long a swap or an update held the stream up.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pause_ms: Option<f64>,
}
