//! What the engine asks of a source. A source is a list of splits; the engine deals them out to subtasks and decides
//! which to read next.

use std::collections::BTreeMap;
use std::task::Waker;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use weir_record::{Batch, Result, Schema};

use crate::Condition;

/// How far a split has been read. Opening the split there gives exactly the records not yet returned.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Position(#[serde(with = "crate::stored::as_base64")] pub Vec<u8>);

/// How far the engine has got in a split.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Bookmark {
    /// Where to open the split.
    pub position: Position,
    /// How many of the records from there on, good or bad, have been dealt with.
    pub skip: u64,
    /// Whether the split has ended.
    pub ended: bool,
}

/// By [`Split::name`], for the splits that have been opened.
pub type Bookmarks = BTreeMap<String, Bookmark>;

/// A part of a source that one subtask reads in order.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Split {
    /// Unique within its source, and the same whatever folder the job is run from.
    pub name: String,
    /// How much there is to read, if known, in the unit of [`SplitReader::progress`].
    pub size: Option<u64>,
}

/// A source with its options checked.
pub trait Source {
    /// Its type and target, such as `file orders.csv`.
    fn describe(&self) -> String;

    /// The same, but whatever folder the job is run from.
    fn identity(&self) -> String {
        self.describe()
    }

    /// The schema of its records, declared or inferred.
    fn schema(&self) -> &Schema;

    /// Whether its end is certain.
    fn is_bounded(&self) -> bool;

    /// Whether what it has given can be read again. If not, a job that resumes takes whatever comes as new.
    fn can_replay(&self) -> bool {
        true
    }

    /// Whether it can meet records that it cannot read.
    fn can_reject(&self) -> bool;

    /// What `weir check` and `weir run` should point out about it.
    fn notes(&self) -> Vec<String> {
        Vec::new()
    }

    /// Whether it can be opened again after a fault, unlike a pipe.
    fn can_reopen(&self) -> bool {
        true
    }

    /// Whether it reads the process's standard input.
    fn reads_stdin(&self) -> bool {
        false
    }

    /// The local files that it reads.
    fn files(&self) -> Vec<&std::path::Path> {
        Vec::new()
    }

    /// The local folder or glob in which it finds its files.
    fn searched_path(&self) -> Option<std::path::PathBuf> {
        None
    }

    /// Whether it knows its splits only once it has [connected](crate::SourceConfig::connect). They are all open at once,
    /// and a subtask that has none does not hold the watermark back.
    fn is_partitioned(&self) -> bool {
        false
    }

    /// What tells its service how far checkpoints have got, if that wants to know.
    fn receipts(&self) -> Option<Box<dyn Receipts>> {
        None
    }

    /// How the readers of this copy of it are doing, if it has anything to say. They then wake their worker every second.
    fn condition(&self) -> Option<Condition> {
        None
    }

    /// Its splits, in order.
    fn splits(&self) -> Vec<Split>;

    /// What finds its other splits, if it has more than it knows of now.
    fn watcher(&self) -> Option<Box<dyn Watcher>> {
        None
    }

    /// Starts to read a split, by its index.
    ///
    /// # Errors
    /// If the split cannot be opened.
    fn open(&self, split: usize, context: &ReadContext, from: Option<&Position>) -> Result<Box<dyn SplitReader>>;
}

/// Tells a source's service what has been read for good. It may block.
pub trait Receipts: Send {
    /// These bookmarks are in a durable checkpoint.
    ///
    /// # Errors
    /// Within seconds. The job goes on, since no guarantee rests on it.
    fn send(&mut self, bookmarks: &Bookmarks) -> Result<()>;
}

/// Finds the splits of a source as they come into being.
pub trait Watcher {
    /// How long to wait before the next look.
    fn interval(&self) -> Duration;

    /// Whether the last look found splits that cannot be read yet.
    fn expects_more(&self) -> bool;

    /// The names of all its splits but the [`Source::splits`], in order. One that is missing from an answer is gone for good.
    ///
    /// # Errors
    /// If they cannot be listed, or one that was given before has changed.
    fn look(&mut self, context: &ReadContext) -> Result<Vec<String>>;

    /// Before the first look, learns of a split that has been read to its end.
    ///
    /// # Errors
    /// If the position is of another kind of source.
    fn recall(&mut self, name: &str, position: &Position) -> Result<()>;

    /// As [`Source::open`].
    ///
    /// # Errors
    /// As there.
    fn open(&self, name: &str, context: &ReadContext, from: Option<&Position>) -> Result<Box<dyn SplitReader>>;
}

/// What the engine gives a reader.
#[derive(Clone)]
pub struct ReadContext {
    /// For each field, whether any step reads it. The others may be skipped columns.
    pub needed: Vec<bool>,
    /// How many threads of its own the reader may keep busy parsing, because their cores would otherwise idle.
    pub spare_cores: usize,
    /// Call this after [`Read::Pending`], once there is more to read.
    pub waker: Waker,
    /// Opens the user's function, if the source is one.
    pub function: Option<crate::OpenFunction>,
}

/// Reads one split, on a worker's thread.
pub trait SplitReader {
    /// The next records. It never waits for a peer or the clock, and returns what it has when input runs dry.
    ///
    /// # Errors
    /// If reading cannot go on. A single bad record is a [`Rejected`] instead.
    fn read(&mut self) -> Result<Read>;

    /// For a split whose batches cannot be cut, since it need not give the same ones again: about so many `records`.
    fn read_whole(&mut self, _records: usize) -> Option<Result<Read>> {
        None
    }

    /// For a split that cannot be read again: takes in nothing new. True once `read` has given all that was taken in.
    fn wind_down(&mut self) -> bool {
        true
    }

    /// After [`Read::Pending`], why there is nothing.
    fn hush(&self) -> Hush {
        Hush::CaughtUp(Some(Instant::now()))
    }

    /// How many tombstones it has skipped since the last call.
    fn take_tombstones(&mut self) -> u64 {
        0
    }

    /// The position after all that `read` has returned.
    fn position(&self) -> Position;

    /// How much of [`Split::size`] has been read.
    fn progress(&self) -> u64;
}

/// The outcome of one read.
#[derive(Debug)]
pub enum Read {
    /// Records with their origin, and those among them that could not be read, in order.
    Records(Batch, Vec<Rejected>),
    /// Nothing yet. Ask again when woken, or after this long.
    Pending(Option<Duration>),
    /// The split has ended.
    Finished,
}

/// Why a split has nothing to read.
#[derive(Clone, Copy, Debug)]
pub enum Hush {
    /// Records may be on their way.
    Behind,
    /// It has given all that it knows of, with the last time at which it was certain that there was no more.
    CaughtUp(Option<Instant>),
    /// It has long ceased to exist, and so is idle with no `idle_timeout`.
    Gone,
}

/// A record that a source could not read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rejected {
    /// How many of the batch's good records came before it.
    pub after: usize,
    /// Where it is, such as `orders.csv:17`.
    pub position: String,
    /// What is wrong with it.
    pub message: String,
    /// What would make it readable, if an option could.
    pub help: Option<String>,
    /// The record as it was read.
    pub raw: Vec<u8>,
}
