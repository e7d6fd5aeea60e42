//! What whoever starts a job says about its state.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use weir_plan::Plan;
use weir_record::Result;

/// Gives a module's bytes, which savepoints hold, by its digest.
pub type ModuleBytes = Arc<dyn Fn(&str) -> Result<Vec<u8>> + Send + Sync>;

/// What a job runs.
#[derive(Clone)]
pub struct Program {
    /// Its plan.
    pub plan: Plan,
    /// Its modules.
    pub modules: ModuleBytes,
    /// A name for it, which its checkpoints carry.
    pub revision: Option<String>,
}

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
    /// If the program replaces another, and is on trial until its first checkpoint. Until then a fault ends the run, and
    /// the stored state stays the other's, even with `from_savepoint`.
    pub trial: Option<Trial>,
}

/// How new code proves itself.
#[derive(Clone, Debug, Default)]
pub struct Trial {
    /// How long it runs before its first checkpoint; `None` for a moment.
    pub length: Option<Duration>,
    /// The nodes whose function or `config` is new.
    pub watched: Vec<usize>,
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

impl Consent {
    /// Whether nothing may differ.
    pub fn is_empty(&self) -> bool {
        self.drop_state.is_empty() && self.keys_unchanged.is_empty() && self.input_unchanged.is_empty()
    }
}
