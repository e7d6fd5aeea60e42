//! What the engine asks of a sink. Subtasks stage output during an epoch; once every subtask has passed the barrier,
//! the job publishes it.

use std::sync::Arc;
use std::task::{Poll, Waker};

use serde::{Deserialize, Serialize};
use weir_formats::Encoder;
use weir_record::{Batch, Result, Schema};

use crate::Condition;
use crate::file::FileSink;

/// What a sink knows of its target, in a form that only it reads.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Prepared(#[serde(with = "crate::stored::as_base64")] pub Vec<u8>);

/// Output that is durable but not yet visible, in a form that only its sink reads.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Staged(#[serde(with = "crate::stored::as_base64")] pub Vec<u8>);

/// Marks staged output.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct RunMark {
    /// Letters only. A fresh start or a rewind makes a new one.
    pub run: String,
    /// Rises with each attempt, so that one which was replaced leaves its successor's output alone.
    pub attempt: u64,
}

impl RunMark {
    /// The length of a run's name.
    pub const LETTERS: usize = 12;
}

/// What a sink that cannot stage has yet to deliver. It is in numbered pieces of whole records.
#[derive(Clone, Debug, Default)]
pub struct Backlog {
    /// Tells the sink's queues apart, of which each process has one.
    pub queue: usize,
    /// How many pieces have been delivered.
    pub delivered: u64,
    /// The number of the first of `pieces`.
    pub first: u64,
    /// The undelivered pieces that were in no earlier backlog.
    pub pieces: Vec<Arc<Vec<u8>>>,
}

/// A sink with its options checked.
pub trait Sink {
    /// Its type and target, such as `file out/main`.
    fn describe(&self) -> String;

    /// The same, but whatever folder the job is run from.
    fn identity(&self) -> String {
        self.describe()
    }

    /// What it promises about delivery, and when output shows.
    fn guarantee(&self) -> &'static str;

    /// Whether it deletes what its target held when the run began.
    fn overwrites(&self) -> bool {
        false
    }

    /// How it turns records into a stream of lines, if it does.
    fn encoder(&self) -> Option<&Encoder> {
        None
    }

    /// Itself, if it writes files.
    fn as_files(&self) -> Option<&FileSink> {
        None
    }

    /// Whether it needs its records' event time.
    fn uses_event_time(&self) -> bool {
        false
    }

    /// Whether its writers can go on with other fields after a barrier. A stream that began with a header cannot.
    fn can_change_fields(&self) -> bool {
        self.encoder().is_none_or(|encoder| encoder.header().is_empty())
    }

    /// Tries its connection, if it has one that can be tried without a trace.
    ///
    /// # Errors
    /// Within seconds, with what is wrong.
    fn check(&self) -> Result<()> {
        Ok(())
    }

    /// Checks the target without changing it, once a run and before any input is read.
    ///
    /// # Errors
    /// If the run must not start.
    fn prepare(&self) -> Result<Prepared> {
        Ok(Prepared::default())
    }

    /// Whether its target has output that was published after `prepared` was given.
    fn has_output_since(&self, _prepared: &Prepared) -> bool {
        false
    }

    /// Starts one subtask's writer.
    ///
    /// # Errors
    /// If the target cannot be opened.
    fn open(&self, context: &WriteContext<'_>) -> Result<Box<dyn SinkWriter>>;

    /// Makes what all subtasks staged in an epoch visible, and gives what takes the place of `prepared`. Doing so twice
    /// changes nothing.
    ///
    /// # Errors
    /// If the target refuses.
    fn publish(&self, prepared: &Prepared, _staged: &[Staged]) -> Result<Prepared> {
        Ok(prepared.clone())
    }

    /// Removes what this attempt, and the earlier ones of its run, left unpublished.
    fn discard(&self, _mark: &RunMark) {}
}

/// What the engine gives a writer.
#[derive(Clone, Debug)]
pub struct WriteContext<'a> {
    /// Marks this attempt's staged output.
    pub mark: &'a RunMark,
    /// What [`Sink::prepare`] or [`Sink::publish`] last gave.
    pub prepared: &'a Prepared,
    /// The pieces of the last checkpoint's [`Backlog`], which go out before anything new.
    pub undelivered: &'a [Arc<Vec<u8>>],
    /// The fields of its records.
    pub schema: &'a Schema,
    /// This subtask, from 0.
    pub subtask: usize,
    /// How many subtasks the sink has.
    pub subtasks: usize,
    /// Call this after a `Poll::Pending`, once the writer can go on, and when it fails in the background.
    pub waker: Waker,
}

/// Writes one subtask's records, on a worker's thread. No method waits for a peer, and dropping it only briefly.
pub trait SinkWriter {
    /// Whether it can take another batch. While it is pending, backpressure builds up behind it.
    ///
    /// # Errors
    /// This and the methods below report a target that has failed.
    fn ready(&mut self) -> Result<Poll<()>>;

    /// Takes a batch, after [`SinkWriter::ready`].
    fn write(&mut self, batch: &Batch) -> Result<()>;

    /// Between two epochs, learns the fields that records have from now on, and the sink as it is planned for them.
    fn change_fields(&mut self, _sink: &dyn Sink, _schema: &Schema) {}

    /// Ends an epoch. It is pending until all that was written is staged or, for a sink that cannot stage, delivered.
    fn stage(&mut self) -> Result<Poll<Vec<Staged>>>;

    /// While it is hurried, a checkpoint is waiting. A sink that cannot stage then takes more than it likes, and ends
    /// the epoch with a [`SinkWriter::backlog`].
    fn hurry(&mut self, _is_hurried: bool) {}

    /// After [`SinkWriter::stage`], what the checkpoint must hold for it.
    fn backlog(&mut self) -> Option<Backlog> {
        None
    }

    /// It is pending while some of what was written is waiting for the peer.
    fn delivered(&mut self) -> Result<Poll<()>> {
        Ok(Poll::Ready(()))
    }

    /// How it is doing, if it has anything to say.
    fn condition(&self) -> Option<Condition> {
        None
    }
}
