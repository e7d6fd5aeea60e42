//! What the sinks into a broker or a database share. Each says only how to connect and write one transaction.

mod connection;
mod courier;
mod direct;
mod letters;
mod sink;

use serde::{Deserialize, Serialize};
use weir_options::{Node, Table};
use weir_record::{FieldPath, Result};

pub use connection::{Connect, Connection, Refusal, Written};
pub use courier::{Courier, Tracker};
pub use letters::{Letters, error_columns};
pub use sink::{AnyService, Destination, ServiceSink};

const MAX_STAGED: u64 = 256 << 20;

/// A sink's options that do not depend on its service.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Delivery {
    /// Whether records are staged and published after their checkpoint, rather than written at once.
    pub is_exactly_once: bool,
    /// Sources pause while so many bytes are staged and not yet published.
    pub max_staged: u64,
}

impl Delivery {
    /// For a service that has no other way.
    pub(crate) const AT_LEAST_ONCE: Self = Self { is_exactly_once: false, max_staged: MAX_STAGED };

    pub(crate) const KEYS: [&str; 2] = ["delivery", "max_staged"];

    pub(crate) fn parse(table: &Table<'_>) -> Result<Self> {
        let ways = [("exactly_once", true), ("at_least_once", false)];
        Ok(Self {
            is_exactly_once: table.optional("delivery", |node| node.choice("delivery", &ways))?.unwrap_or(true),
            max_staged: table.optional("max_staged", Node::size)?.unwrap_or(MAX_STAGED).max(1),
        })
    }
}

/// A sink into a service, with its options checked. Its `parse` connects to nothing.
pub trait Service: Connect {
    /// Its type and target, such as `kafka totals`, with no secret in it.
    fn describe(&self) -> String;

    /// How it delivers.
    fn delivery(&self) -> &Delivery;

    /// Its server's address, and the name of what holds its lanes' progress there.
    fn whereabouts(&self) -> [String; 2];

    /// The fields of its `key`, which its input is partitioned by.
    fn key(&self) -> &[FieldPath];

    /// Connects, and checks all that it can of its target without changing anything: also what
    /// keeping progress needs, if it `is_staged`.
    ///
    /// # Errors
    /// Within seconds: `Unreachable` if there is no answer, and otherwise with what is wrong.
    fn check(&self, is_staged: bool) -> Result<()>;
}
