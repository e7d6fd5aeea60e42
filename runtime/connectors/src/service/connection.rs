//! What a service with transactions must do, so that a sink can write to it exactly once.
//!
//! Output is published in a *lane*, whose records are numbered from 0. Each transaction holds some records and the
//! lane's new *progress*: how many have been dealt with. So the service alone knows where to go on, however long ago
//! and however the last transaction ended.

use weir_record::{Batch, Result, Schema};

/// A record that the service will never take.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal {
    /// Its row in the batch.
    pub row: usize,
    /// The reason, in one line.
    pub why: String,
}

/// What came of a write.
#[derive(Debug)]
pub enum Written {
    /// The transaction is open, and holds all records but these. They are in order.
    AllBut(Vec<Refusal>),
    /// As `AllBut`, for only so many of the first records: at least one. Finding more refusals may take long.
    First(usize, Vec<Refusal>),
    /// The service has refused some record for this reason, and has not said which. No transaction is open.
    Spoiled(String),
}

/// Opens connections, on any thread.
pub trait Connect: Send + Sync {
    /// Connects for a lane, whose name is unique, and has at most 64 letters, digits and dashes. With none, records are
    /// written at least once, and no progress is kept. It disturbs no other connection.
    ///
    /// # Errors
    /// Within seconds. See [`Connection`] for what their blame means.
    fn connect(&self, lane: Option<&str>) -> Result<Box<dyn Connection>>;
}

/// Its methods block, so it has a thread of its own. It is dropped after any error, which must undo an open transaction.
///
/// An error that is `Temporary` or `Unreachable` is waited out on a new connection, and any other fails the job. None
/// shows a password.
pub trait Connection {
    /// The lane's progress, or 0. It is final only after [`Connection::take_over`].
    fn progress(&mut self) -> Result<u64>;

    /// Ends what another process has under way in the lane, even a frozen one, and keeps it from committing any more.
    /// It comes before the first write in a lane.
    fn take_over(&mut self) -> Result<()>;

    /// Starts a transaction with these records, of which there may be none. After a swap they may have other fields
    /// than the sink was planned with, and so may those that an earlier job file has staged.
    fn write(&mut self, schema: &Schema, records: &Batch) -> Result<Written>;

    /// Commits the transaction together with the lane's progress, if there is a lane.
    fn commit(&mut self, progress: u64) -> Result<()>;
}
