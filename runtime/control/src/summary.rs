//! What a job has done so far, by step.

use serde::Serialize;
use weir_dataflow::{Counts, Levels, Tally};

use crate::standings::HeldBy;

/// A job's totals at one moment.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Summary {
    /// How long it has run.
    pub seconds: f64,
    /// How many records its sources have read.
    pub records: u64,
    /// The share of its input that it has read, from 0 to 1, if the input's size is known.
    pub done: Option<f64>,
    /// How many checkpoints it has taken on the way, leaving out any at the end.
    pub checkpoints: u64,
    /// The longest that one of them took to pass through the job and be written.
    pub slowest_checkpoint_seconds: f64,
    /// The newest of them.
    pub last_checkpoint: Option<CheckpointSummary>,
    /// The last few, oldest first.
    #[serde(skip)]
    pub recent_checkpoints: Vec<CheckpointSummary>,
    /// Each step, in the job file's order.
    pub steps: Vec<StepSummary>,
}

/// One checkpoint.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct CheckpointSummary {
    /// Its number.
    pub number: u64,
    /// When it was taken, in milliseconds since 1970.
    pub time: i64,
    /// How long it took to pass through the job and be written.
    pub seconds: f64,
    /// The size of the files that it needs, including those that it shares with earlier ones.
    pub bytes: u64,
}

/// One step's totals.
#[derive(Clone, Debug, Default, Serialize)]
pub struct StepSummary {
    /// Its name.
    pub name: String,
    /// The node that does its verb.
    #[serde(skip)]
    pub node: usize,
    /// How many subtasks it has.
    pub parallelism: usize,
    /// The records that it took in, good or bad.
    pub records_in: u64,
    /// The records that it gave out or wrote.
    pub records_out: u64,
    /// The records that it could not deal with.
    pub errors: u64,
    /// Where those are written, if it has any and no step reads them.
    pub dead_letters: Option<String>,
    /// Late records and the like.
    #[serde(flatten)]
    pub tally: Tally,
    /// Where its late records are written, if it has any and no step reads them.
    pub late_letters: Option<String>,
    /// The time that it has worked, over all subtasks.
    pub busy_seconds: f64,
    /// How much of that its functions took.
    pub function_seconds: f64,
    /// The time that it has waited for later steps or a sink, over all subtasks.
    pub blocked_seconds: f64,
    /// The least watermark of its subtasks, in milliseconds since 1970, while they have one.
    pub watermark: Option<i64>,
    /// How many keys and records it holds.
    pub state_entries: u64,
    /// The memory that those take.
    pub state_bytes: u64,
    /// Why it cannot go on for now.
    pub waiting: Option<String>,
    /// For a source that knows, about how many records it has yet to read.
    pub lag: Option<u64>,
    /// The split that holds its watermark back.
    pub held_by: Option<HeldBy>,
    /// For a sink that stages records for a service, the bytes of those that are checkpointed and not yet published.
    pub unpublished_bytes: Option<u64>,
    /// Whether it works on threads of its own, and not on its workers'.
    #[serde(skip)]
    pub is_offloaded: bool,
    /// By worker. A key selector may run on more than the step has subtasks.
    #[serde(skip)]
    pub subtasks: Vec<SubtaskSummary>,
}

/// One subtask's share of a step's totals.
#[derive(Clone, Copy, Debug, Default)]
pub struct SubtaskSummary {
    /// Over all of the step's nodes.
    pub counts: Counts,
    /// Its watermark is `None` before time begins and after it ends.
    pub levels: Levels,
}
