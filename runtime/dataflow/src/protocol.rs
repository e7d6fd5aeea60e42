//! All that passes between an attempt and whoever controls it. Each part is serializable, so the two may be in
//! different processes.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use weir_checkpoint::{Contents, Parcel, Share, Undelivered};
use weir_connectors::{Bookmarks, Condition, RunMark, Staged};
use weir_operators::Tally;
use weir_plan::{Plan, Port, Succession};
use weir_record::{Report, Result};
use weir_storage::Storage;

/// What an attempt starts from.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Deployment {
    /// The job.
    pub plan: Plan,
    /// Marks its staged output and its files.
    pub mark: RunMark,
    /// Where its checkpoints go, if it takes any.
    pub storage: Option<Storage>,
    /// What it goes on from. It has an entry for each sink, with nothing staged.
    pub contents: Contents,
    /// How many records the sources of each process may read before they report [`Event::ReadEnough`].
    pub most_records: Option<u64>,
    /// The bytes that may be under way from one subtask to another; `None` to suit each edge's width.
    pub credit: Option<usize>,
}

/// A step, and one of its ways out. A sink's main one is what it is given to write.
pub type Output = (usize, Port);

/// What an attempt is told.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Command {
    /// Sources end this epoch, and every subtask answers with [`Event::Passed`]. Epochs count from 0.
    Barrier {
        /// The epoch.
        epoch: u64,
        /// Whether keyed state is to be written.
        stores_state: bool,
        /// Whether it is the cut: each subtask changes to the prepared plan once it has passed.
        is_cut: bool,
    },
    /// Opens the new functions of a plan beside the running ones. It is answered by [`Event::Prepared`].
    Prepare(Box<Succession>),
    /// This epoch's barrier has waited long enough for sinks that cannot stage; the checkpoint is to hold their backlog.
    Hurry(u64),
    /// Whether sources are to wait, because a sink has a backlog. Barriers still pass.
    Pause(bool),
    /// The sources that go first have been read to their current end, so the others may start.
    Release,
    /// The least watermark among the sources of an alignment group. Their splits that are far ahead of it pause.
    Slowest {
        /// The group.
        group: usize,
        /// The watermark.
        watermark: i64,
    },
    /// The answer to [`Event::RunDry`], unless the job is stopping.
    MayEnd(usize),
    /// Sources read no more, and steps finish what has been read.
    EndInput {
        /// Whether time ends too, so that every window and timer fires.
        ends_time: bool,
    },
    /// Each subtask is to report its next few records on this output, as [`Event::Sample`].
    Sample(Output),
    /// End now, whatever is under way.
    Shutdown,
}

/// What an attempt reports.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Event {
    /// One subtask of a chain is at work: at the start of the attempt, or after it was held for so long at the cut.
    Started(Duration),
    /// One process, of so many workers, has its new functions ready or cannot open one of them.
    Prepared(usize, Result<()>),
    /// Why a node has set a record aside. Each subtask says so for the first on its present code.
    Rejected(usize, String),
    /// One subtask of this chain has dealt with all of its input, closed its functions and delivered its output.
    Ended(usize),
    /// The peer of this source has left, and time would end with that.
    RunDry(usize),
    /// See [`Deployment::most_records`].
    ReadEnough,
    /// Whether one subtask of a sink has taken more for a checkpoint than it likes. It says so when that changes.
    Congested(bool),
    /// A sink has staged so many more bytes for its service.
    Staged {
        /// In this epoch.
        epoch: u64,
        /// Its node.
        node: usize,
        /// The bytes.
        bytes: u64,
    },
    /// One subtask of a connector is doing otherwise than it last said.
    Standing {
        /// Its node.
        node: usize,
        /// The subtask.
        subtask: usize,
        /// How it is doing.
        standing: Standing,
    },
    /// One subtask of a source that goes first has read all that there is for now.
    CaughtUp,
    /// One subtask of an aligned source has got this far.
    Reached {
        /// Its node.
        node: usize,
        /// The subtask.
        subtask: usize,
        /// The least watermark of its splits, leaving out those that have ended or are idle.
        watermark: i64,
    },
    /// One subtask of one chain has dealt with all of an epoch, and its part of the checkpoint is durable.
    Passed(Box<Passed>),
    /// What one subtask's nodes have done in an epoch since it last said. It says so several times a second, and before
    /// it passes a barrier.
    Worked {
        /// The epoch.
        epoch: u64,
        /// The subtask.
        subtask: usize,
        /// By node.
        nodes: Vec<(usize, Counts, Levels)>,
    },
    /// A function has printed.
    Log {
        /// Its node.
        node: usize,
        /// Its subtask.
        subtask: usize,
        /// What it printed.
        lines: Vec<String>,
    },
    /// See [`Command::Sample`].
    Sample {
        /// Where they have left.
        output: Output,
        /// The subtask.
        subtask: usize,
        /// Each as JSON.
        records: Vec<String>,
    },
    /// The attempt cannot go on.
    Failed(Report),
    /// Nor can it after this, but the fault came after the cut, so that checkpoint can still be completed.
    FailedAfterCut(Report),
}

/// How one subtask of a connector is doing.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Standing {
    /// What the connector says.
    pub condition: Condition,
    /// For a source with event time.
    pub slowest: Option<SlowestSplit>,
}

/// The split that holds a watermark back. The least of several holds them all back.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct SlowestSplit {
    /// Its watermark.
    pub watermark: i64,
    /// Whether it is known to have nothing to give.
    pub is_silent: bool,
    /// Its name.
    pub name: String,
}

/// One subtask's part of a barrier.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Passed {
    /// The epoch that has ended.
    pub epoch: u64,
    /// The output to publish, by node.
    pub staged: Vec<(usize, Staged)>,
    /// How far its splits are read, by node.
    pub bookmarks: Vec<(usize, Bookmarks)>,
    /// The splits' watermarks, by node and [origin](crate::origin).
    pub watermarks: Vec<(usize, u64, i64)>,
    /// Its own watermarks, by node and subtask.
    pub subtask_watermarks: Vec<(usize, usize, i64)>,
    /// Its keyed state, by node and table.
    pub shares: Vec<(usize, usize, Share)>,
    /// News of what sinks have yet to deliver, by node and queue.
    pub undelivered: Vec<(usize, usize, Undelivered)>,
    /// The records that services are to get, by node.
    pub parcels: Vec<(usize, Parcel)>,
}

/// What a node has done.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts {
    /// Records taken in, good or bad.
    pub records_in: u64,
    /// Records given out or written.
    pub records_out: u64,
    /// Records that it could not deal with.
    pub errors: u64,
    /// Late records and the like.
    pub tally: Tally,
    /// Nanoseconds of work.
    pub busy: u64,
    /// Those of them that its function took.
    pub in_function: u64,
    /// Nanoseconds for which its chain had to wait for a later step or a sink.
    pub blocked: u64,
    /// For a sink, nanoseconds for which it could take no more.
    pub stalled: u64,
    /// For a source, how much of its splits' sizes it has read.
    pub progress: u64,
}

/// Where one subtask of a node stands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Levels {
    /// The last watermark that it has seen or made.
    pub watermark: Option<i64>,
    /// How many keys and records it holds.
    pub stored: u64,
    /// The memory that those take.
    pub stored_bytes: u64,
}

impl std::ops::AddAssign for Counts {
    fn add_assign(&mut self, other: Self) {
        self.records_in += other.records_in;
        self.records_out += other.records_out;
        self.errors += other.errors;
        self.tally += other.tally;
        self.busy += other.busy;
        self.in_function += other.in_function;
        self.blocked += other.blocked;
        self.stalled += other.stalled;
        self.progress += other.progress;
    }
}
