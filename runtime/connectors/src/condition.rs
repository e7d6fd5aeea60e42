//! What a source or sink has to say about itself while it runs.

use serde::{Deserialize, Serialize};

/// How one subtask of a connector is doing.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Condition {
    /// Why it cannot go on for now.
    pub waiting: Option<String>,
    /// For a source, about how many records it has yet to read.
    pub lag: Option<u64>,
    /// For a sink, how many records its service has refused.
    pub refused: u64,
}
