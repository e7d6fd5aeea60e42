//! What the engine asks of an operator.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use weir_plan::{Port, Side};
use weir_record::{Batch, Result, Schema};
use weir_state::{Frozen, Layout, Part};

/// Gives the time in milliseconds since 1970.
pub type Clock = Arc<dyn Fn() -> i64 + Send + Sync>;

/// The system's clock, held still while that is set back.
pub fn system_clock() -> Clock {
    let latest = AtomicI64::new(0);
    Arc::new(move || {
        let now = weir_record::now();
        latest.fetch_max(now, Ordering::Relaxed).max(now)
    })
}

/// The most rows that an operator puts in one batch.
pub const BATCH_ROWS: usize = 32_768;

/// About the most bytes that an operator puts in one batch, where one record can be repeated many times.
pub const BATCH_BYTES: usize = 2 << 20;

/// What an operator could not deal with.
#[derive(Clone, Debug)]
pub enum Subject {
    /// This row of the input.
    Row(usize),
    /// A timer, as a record that describes it.
    Timer(Schema, Batch),
}

/// A failure that has left no trace in the output or the state.
#[derive(Clone, Debug)]
pub struct Rejection {
    /// What failed.
    pub subject: Subject,
    /// What went wrong.
    pub message: String,
    /// What to do about it.
    pub help: Option<String>,
    /// Whether a later try may succeed, so that it must not be set aside.
    pub temporary: bool,
}

impl Rejection {
    pub(crate) fn of_row(row: usize, message: String, help: &str) -> Self {
        Self { subject: Subject::Row(row), message, help: Some(help.into()), temporary: false }
    }

    /// The input row that failed, or for a timer the one that it came before.
    pub fn row(&self) -> usize {
        if let Subject::Row(row) = self.subject { row } else { 0 }
    }
}

/// Records that are no error, but that a user should hear of.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Tally {
    /// Those that came after all their windows had closed, or too late for a join.
    pub late: u64,
    /// Those that came after only some of their windows had closed.
    pub partly_late: u64,
    /// Those that fell between two windows.
    pub between_windows: u64,
    /// Those in count windows that were not full when the input ended.
    pub unfinished: u64,
    /// Not records, but processing-time timers that were still set when the input ended.
    pub unfired_timers: u64,
    /// Those whose event time is in early 1970, where today's epoch seconds land when read as milliseconds.
    pub like_seconds: u64,
    /// Messages with no value, which a source has skipped.
    pub tombstones: u64,
}

impl std::ops::AddAssign for Tally {
    fn add_assign(&mut self, other: Self) {
        self.late += other.late;
        self.partly_late += other.partly_late;
        self.between_windows += other.between_windows;
        self.unfinished += other.unfinished;
        self.unfired_timers += other.unfired_timers;
        self.like_seconds += other.like_seconds;
        self.tombstones += other.tombstones;
    }
}

/// What one turn of an operator gives.
#[derive(Debug, Default)]
pub struct Output {
    /// The results, which may be none, and the watermarks that have been dealt with.
    pub records: Batch,
    /// Late records and side outputs.
    pub others: Vec<(Port, Batch)>,
    /// What failed, in order.
    pub rejections: Vec<Rejection>,
    /// How many timers it has dealt with.
    pub timers: usize,
    /// What it has left out.
    pub tally: Tally,
    /// For each table, the changed keys that it has moved to disk, which no freeze will give. Empty if there are none.
    pub evicted: Vec<Frozen>,
    /// The end of the input, which must be passed to the next turn, even if it is empty.
    pub rest: Option<Batch>,
}

impl Output {
    /// A turn that has dealt with all of its input.
    pub(crate) fn of(records: Batch) -> Self {
        Self { records, ..Self::default() }
    }

    /// Asks for another turn if `is_needed`, even if no input is left.
    pub(crate) fn with_another_turn(self, is_needed: bool) -> Self {
        Self { rest: self.rest.or(is_needed.then(Batch::default)), ..self }
    }

    /// A turn that has dealt with none of it.
    pub(crate) fn again(input: Batch) -> Self {
        Self { rest: Some(input), ..Self::default() }
    }
}

/// One subtask of a step.
pub trait Operator: Any + Send {
    /// Takes one turn, of bounded time and output, so that the engine can stop between turns when it has no credit.
    ///
    /// # Errors
    /// If the step cannot go on. A single bad record is a [`Rejection`] instead.
    fn process(&mut self, side: Side, input: Batch) -> Result<Output>;

    /// The time on its clock at which it needs a turn, even with no input.
    fn wake_at(&self) -> Option<i64> {
        None
    }

    /// About how many bytes of input it likes at once, if that is worth a few milliseconds of delay.
    fn preferred_bytes(&self) -> usize {
        0
    }

    /// How many keys and records it holds.
    fn stored(&self) -> usize {
        0
    }

    /// How many bytes of memory those take.
    fn stored_bytes(&self) -> usize {
        0
    }

    /// Whether it holds back output that a checkpoint must wait for.
    fn needs_flush(&self) -> bool {
        false
    }

    /// Delivers that output.
    ///
    /// # Errors
    /// If it cannot be delivered.
    fn flush(&mut self) -> Result<()> {
        Ok(())
    }

    /// The input has ended.
    ///
    /// # Errors
    /// If a function fails to close.
    fn close(&mut self) -> Result<()> {
        Ok(())
    }

    /// What each of its tables stores.
    fn layouts(&self) -> Vec<Layout> {
        Vec::new()
    }

    /// What has changed in each table since the last freeze, but for what was [evicted](Output::evicted). It is called
    /// at a barrier, when no turn is left to take, and also after [`Operator::close`].
    ///
    /// # Errors
    /// If the state cannot be copied.
    fn freeze(&mut self) -> Result<Vec<Frozen>> {
        Ok(Vec::new())
    }

    /// Takes over the keys in `groups` from a part of any subtask's frozen table, oldest first, before the first turn.
    ///
    /// # Errors
    /// If the state is of another type, or the disk fails.
    fn restore(&mut self, _table: usize, _part: &Part, _groups: Range<u32>) -> Result<()> {
        Ok(())
    }

    /// Ends a restore. All that was due by `watermark` has fired.
    fn resume(&mut self, _watermark: i64) {}

    /// In place of a restore, takes the tables of the operator that it replaces at a barrier. They have its layouts.
    ///
    /// # Errors
    /// If that operator is of another kind.
    fn take_over(&mut self, _predecessor: &mut dyn Operator) -> Result<()> {
        Ok(())
    }
}
