//! What a service with transactions must do, so that a sink can write to it exactly once.
//!
//! Output is published in a *lane*: a numbered row of parcels. Each transaction holds some records and the lane's new
//! [`Progress`], so the service alone knows where to go on, however long ago and however the last one ended.

use serde::{Deserialize, Serialize};
use weir_record::{Batch, Report, Result, Schema};

/// How far a lane has been published: all parcels before this one, and so many of its records.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Progress {
    /// The parcel's number.
    pub parcel: u64,
    /// Its records, counting those that were refused.
    pub records: u64,
}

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
/// An error that is `Temporary` or `Unreachable` is waited out on a new connection, and any other fails the job. No
/// [`Report`] shows a password.
pub trait Connection {
    /// The lane's progress, if it has any. It is final only after [`Connection::take_over`].
    fn progress(&mut self) -> Result<Option<Progress>>;

    /// Ends what another process has under way in the lane, even a frozen one, and keeps it from committing any more.
    /// It comes before the first write in a lane.
    fn take_over(&mut self) -> Result<()>;

    /// Starts a transaction with these records, of which there may be none. After a swap they may have other fields
    /// than the sink was planned with, and so may those that an earlier job file has staged.
    fn write(&mut self, schema: &Schema, records: &Batch) -> Result<Written>;

    /// Commits the transaction together with the lane's progress, if there is a lane.
    fn commit(&mut self, progress: Progress) -> Result<()>;
}
