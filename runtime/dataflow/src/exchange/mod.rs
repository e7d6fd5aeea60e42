//! How batches get from one chain to another: partitioned by the sender, in order, and only as far as credit allows.

mod credit;
mod inbox;
mod outbox;
mod range;
mod router;
mod side;
mod watermarks;
mod wire;

pub use credit::DELAY;
pub use inbox::{Arrival, Inbox};
pub use outbox::Outbox;
pub use router::senders_to;
use serde::{Deserialize, Serialize};
pub use side::SideChannel;
use weir_operators::{Quiet, SplitId};
use weir_record::{Outbound, Report};
pub use wire::Wire;

/// What one subtask sends to another. It is serialized only between processes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Envelope {
    sender: usize,
    pub receiver: usize,
    /// Counts from 0 for each edge, sender and receiver, so that a loss or a reordering cannot pass unseen.
    sequence: u64,
    epoch: u64,
    /// The credit that it took.
    cost: usize,
    letter: Letter,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Letter {
    /// Records and watermark marks, and which of the sender's splits they are of, on an edge that keeps splits apart.
    Records(Outbound, Option<SplitId>),
    Split(Silence),
    /// Whether the sender's splits are all idle, so that it must not hold the watermark back.
    Idle(bool),
    /// The sender will send no more.
    End,
}

/// News of a split that bears on whether it holds the watermark back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Silence {
    pub split: SplitId,
    pub kind: Quiet,
}

fn no_channel(subtask: usize) -> Report {
    Report::internal(format!("a message names subtask {subtask}, which has no channel to this one"))
}
