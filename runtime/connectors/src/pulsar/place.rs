//! Positions in a partition.
//!
//! A partition is a row of *ledgers*, whose numbers rise with gaps, and which a broker deletes whole. A ledger's *entries*
//! are numbered from 0. Each is one message, a batch of them, or a chunk of one.

use std::fmt;

use magnetar_proto::pb::MessageIdData;
use serde::{Deserialize, Serialize};
use weir_record::Result;

use crate::stored::{load, of_another_kind, store};
use crate::{Bookmark, Position};

/// What a stored position starts with: its kind and its version.
const FORMAT: [u8; 2] = [b'P', 1];

/// An entry's. With an `entry` of -1 it stands just before its ledger.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Id {
    pub ledger: i64,
    pub entry: i64,
}

impl Id {
    /// It comes before all others.
    pub const NONE: Self = Self { ledger: -1, entry: -1 };

    pub fn is_entry(self) -> bool {
        self.entry >= 0
    }

    /// The least one that is greater.
    pub fn following(self) -> Self {
        Self { entry: self.entry.saturating_add(1), ..self }
    }
}

// The protocol's numbers are unsigned, and brokers read them as signed.
impl From<&MessageIdData> for Id {
    fn from(id: &MessageIdData) -> Self {
        Self { ledger: id.ledger_id as i64, entry: id.entry_id as i64 }
    }
}

impl From<Id> for MessageIdData {
    fn from(id: Id) -> Self {
        Self { ledger_id: id.ledger as u64, entry_id: id.entry as u64, ..Self::default() }
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.ledger, self.entry)
    }
}

/// A message's entry, and its index there. A message in chunks goes by its last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Mark(pub Id, pub usize);

impl Mark {
    pub fn after(entry: Id) -> Self {
        Self(entry.following(), 0)
    }
}

impl fmt::Display for Mark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.0, self.1)
    }
}

/// The position of a partition's split.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Place {
    /// No entry up to this is needed any more, so it may be acknowledged, and reading goes on after it. [`Id::NONE`] is
    /// for whatever is earliest.
    pub done: Id,
    /// The messages before this have been read. It is further on than `done` within a batch, or among chunks.
    pub next: Mark,
    /// An entry that is known to exist. If it is beyond `done`, it can show that the broker has deleted too much.
    pub known: Id,
    /// The last entry that a bounded source reads.
    pub end: Option<Id>,
}

impl Place {
    pub fn after(done: Id) -> Self {
        Self { done, next: Mark::after(done), known: Id::NONE, end: None }
    }

    /// Takes note that an entry exists, unless it knows of one to come, which would be deleted no later.
    pub fn learn_of(&mut self, entry: Id) {
        if self.known <= self.done {
            self.known = entry;
        }
    }

    pub fn has_ended(&self) -> bool {
        self.end.is_some_and(|end| self.next >= Mark::after(end))
    }

    pub fn of(position: &Position) -> Result<Self> {
        load(position.0.strip_prefix(&FORMAT).ok_or_else(of_another_kind)?)
    }

    pub fn position(&self) -> Position {
        Position(store(&(FORMAT, self)))
    }

    pub fn bookmark(&self) -> Bookmark {
        Bookmark { position: self.position(), skip: 0, ended: false }
    }
}
