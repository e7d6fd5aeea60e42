//! What whoever starts a job says about its state.

use std::collections::BTreeMap;
use std::path::PathBuf;

/// How to start a job, and how to leave it.
#[derive(Clone, Debug, Default)]
pub struct RunOptions {
    /// What to do about a run that has not finished.
    pub intent: Intent,
    /// A savepoint to start from.
    pub from_savepoint: Option<PathBuf>,
    /// What may differ from the stored state.
    pub consent: Consent,
    /// Where to leave a savepoint when it stops or its input ends.
    pub savepoint: Option<PathBuf>,
    /// It stops once it has read so many records.
    pub stop_after: Option<u64>,
    /// The bytes of its modules by digest, which savepoints hold.
    pub modules: BTreeMap<String, Vec<u8>>,
}

/// What to do about a run that has not finished.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Intent {
    /// Go on with it if the job is the same, and otherwise refuse.
    #[default]
    ResumeIfSame,
    /// Go on with it, even if the job has changed.
    Resume,
    /// Publish what it has checkpointed, and start a new one.
    Fresh,
}

/// Each is a list of steps.
#[derive(Clone, Debug, Default)]
pub struct Consent {
    /// Their stored state is to be dropped.
    pub drop_state: Vec<String>,
    /// They get the same keys as before, though from other fields or other code.
    pub keys_unchanged: Vec<String>,
    /// What these sources have read is still the same, though their input has changed.
    pub input_unchanged: Vec<String>,
}
