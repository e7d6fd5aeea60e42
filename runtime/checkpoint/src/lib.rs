//! The stored form of checkpoints and savepoints, as `docs/stored-format.md` describes it.
//!
//! A [`Manifest`] says what a checkpoint holds, and the [`Log`] is their sequence. Keyed state lies in [`Segment`]s,
//! which each subtask's [`Journal`] writes and merges.

mod backlog;
mod blocks;
mod deadlines;
mod export;
mod journal;
mod log;
mod manifest;
mod merge;
mod parcel;
mod savepoint;
mod segment;

pub use backlog::Undelivered;
pub use blocks::{FileRef, Namer};
pub use deadlines::shift_deadlines;
pub use export::export;
pub use journal::Journal;
pub use log::{Claim, Log};
pub use manifest::{Contents, FORMAT, Manifest, Phase, Share, SinkState, StepState, salted};
pub use parcel::{Parcel, ParcelWriter, Unpublished};
pub use savepoint::Snapshot;
pub use segment::Segment;
