//! One call of a user's function over a batch: what goes in, and what can come back.

use std::time::Duration;

use arrow_buffer::ScalarBuffer;
use serde::{Deserialize, Serialize};

use crate::{Batch, Blame, ProcessCall, Report, Result};

/// What one instance of a function may use.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Limits {
    /// Bytes of memory.
    pub memory: u64,
    /// Time for one record, and for `open` or `close`.
    pub time: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self { memory: 256 << 20, time: Duration::from_secs(5) }
    }
}

/// What a function is asked to do with each row.
#[derive(Clone, Copy)]
pub enum Call<'a> {
    /// Map it, filter it, flat-map it or select its key, as the function's kind says.
    Apply,
    /// Pick one of this many partitions for it.
    Partition(u32),
    /// Fold it into its accumulator, and give the result.
    Reduce {
        /// The accumulators that exist already.
        accumulators: &'a Batch,
        /// Each row's accumulator. One past the end of `accumulators` is new, and starts as its first row.
        slots: &'a [u32],
    },
    /// Take steps that each fold a row, or another accumulator, into an accumulator. The answer has every accumulator
    /// in order; or else no records and one failure, whose `row` is the first step that failed.
    Accumulate(Steps<'a>),
    /// Deal with events. The answer's `consumed`, parents and failure count events, not rows. After a failure there is
    /// nothing else in it.
    Process(&'a ProcessCall),
    /// Give the records after it, which is a source's position; with no row, the first records. After a failure there is
    /// nothing else in the answer.
    Read,
    /// Take it, to be delivered by the next flush.
    Write,
    /// Deliver what has been written. There are no rows, and at most one failure.
    Flush,
}

/// A program of folds. An accumulator that is still empty becomes what is folded into it.
#[derive(Clone, Copy, Debug)]
pub struct Steps<'a> {
    /// The accumulators that exist already, which come first.
    pub accumulators: &'a Batch,
    /// How many there are with the new ones.
    pub count: usize,
    /// The accumulator that each step changes.
    pub slots: &'a [u32],
    /// What each step folds into it: a row of the input or, counting on from its last row, an accumulator.
    pub sources: &'a [u32],
}

impl Call<'_> {
    /// How many records or timers are at stake, with `input` as its rows.
    pub fn units(&self, input: &Batch) -> usize {
        match self {
            Call::Process(process) => process.events.len(),
            Call::Read | Call::Flush => 1,
            _ => input.rows(),
        }
    }
}

/// A row that a function returned an error for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    /// The row.
    pub row: usize,
    /// The function's own words.
    pub message: String,
    /// Whether the fault lies outside the record, so that a later try may succeed.
    pub temporary: bool,
}

/// What a call gave, checked.
#[derive(Clone, Debug, Default)]
pub struct Answer {
    /// How many rows were dealt with, at least one. A function stops early once its output is large.
    pub consumed: usize,
    /// The output. A filter's has no columns.
    pub records: Batch,
    /// The row that each output stems from, ascending; `None` if each consumed row gave one.
    pub parents: Option<ScalarBuffer<u32>>,
    /// The rows that failed, ascending. None of them has an output.
    pub failures: Vec<Failure>,
    /// A process function's side outputs, each with its parents.
    pub side_outputs: Vec<(Batch, ScalarBuffer<u32>)>,
    /// A process function's [`crate::Change`]s.
    pub changes: Vec<u8>,
    /// A source's position after these records. It has no row if the source has ended.
    pub position: Batch,
}

/// A call that ended without an answer. Its instance is gone, and the next call gets a fresh one.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Crash {
    /// What happened, worded to follow the function's name: `panicked at src/lib.rs:7:5: no comma`.
    pub message: String,
    /// What to do about it.
    pub help: Option<String>,
    /// Whether earlier calls may be to blame: a limit was reached on an instance that was not fresh.
    pub worn: bool,
    /// Whether a service that it needs is to blame, and so no record.
    pub temporary: bool,
}

/// One instance of a user's function. The messages of its errors follow the function's name.
pub trait Function: Send {
    /// Runs it on the rows of `input`.
    ///
    /// # Errors
    /// If it cannot be run at all.
    fn call(&mut self, call: Call<'_>, input: &Batch) -> Result<Result<Answer, Crash>>;

    /// Tells it that its input has ended.
    ///
    /// # Errors
    /// If it fails to close.
    fn close(&mut self) -> Result<()>;

    /// Makes a call that is about no record, so that any failure is the job's.
    ///
    /// # Errors
    /// With that failure. `doing` follows "failed to".
    fn demand(&mut self, call: Call<'_>, input: &Batch, doing: &str) -> Result<Answer> {
        let (message, help, temporary) = match self.call(call, input)? {
            Ok(mut answer) => match answer.failures.pop() {
                Some(Failure { message, temporary, .. }) => (message, None, temporary),
                None => return Ok(answer),
            },
            // A fresh instance of a sink would lack what this one had taken.
            Err(crash) if crash.worn && matches!(call, Call::Read) => return self.demand(call, input, doing),
            Err(Crash { message, help, temporary, .. }) => (format!("it {message}"), help, temporary),
        };
        let blame = if temporary { Blame::Temporary } else { Blame::Failed };
        Err(help.into_iter().fold(Report::new(blame, format!("failed to {doing}: {message}")), Report::help))
    }
}
