//! The catalog's values, as JSON. They are a stored format, which `docs/stored-format.md` describes.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use weir_record::Signature;

use crate::model::HistoryEntry;

/// How many entries of a job's history are kept. Each change writes them all.
const HISTORY: usize = 100;

/// One version of a module.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pin {
    pub name: String,
    pub version: u32,
    pub digest: String,
}

impl fmt::Display for Pin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}@{}", self.name, self.version)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ModuleRecord {
    pub pin: Pin,
    pub bytes: u64,
    pub uploaded: String,
    pub functions: Vec<Signature>,
    /// Its record stays, so that its number never stands for other bytes.
    pub is_deleted: bool,
}

/// All that a swap can change.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Code {
    /// By alias.
    pub modules: BTreeMap<String, Pin>,
    pub steps: BTreeMap<String, StepCode>,
}

/// How one step differs from the rest of the job, and from the job file.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct StepCode {
    pub modules: BTreeMap<String, Pin>,
    pub config: Option<serde_json::Value>,
}

impl Code {
    pub fn pins(&self) -> impl Iterator<Item = &Pin> {
        self.modules.values().chain(self.steps.values().flat_map(|step| step.modules.values()))
    }

    /// By alias, and then those of single steps.
    pub fn shown(&self) -> BTreeMap<String, String> {
        let of_steps = self.steps.iter().flat_map(|(step, own)| {
            own.modules.iter().map(move |(alias, pin)| (alias_in_step(alias, step), pin.to_string()))
        });
        self.modules.iter().map(|(alias, pin)| (alias.clone(), pin.to_string())).chain(of_steps).collect()
    }
}

pub fn alias_in_step(alias: &str, step: &str) -> String {
    format!("{alias} in {step}")
}

/// All that a job is planned from, but for the values of its variables.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Revision {
    /// The job's id and then some. Each start and each change has another, and its checkpoints carry that.
    pub label: String,
    /// What messages call the job file.
    pub file: String,
    pub text: String,
    pub has_variables: bool,
    /// Their names, by which a server that has lost the values asks for them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub variables: Vec<String>,
    /// On a server with storage, the folder under its `checkpoint.url`, if it has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub checkpoints: Option<PathBuf>,
    /// In place of the job file's.
    pub parallelism: Option<usize>,
    pub code: Code,
}

impl Revision {
    pub fn job_id(&self) -> &str {
        self.label.split('-').next().unwrap_or_default()
    }
}

/// Whether a job is meant to run, and if not, why.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Course {
    Running,
    Stopped,
    Finished,
    Failed,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct JobRecord {
    pub name: String,
    /// Tells it from an earlier job of its name.
    pub id: String,
    pub course: Course,
    pub error: Option<String>,
    pub current: Revision,
    /// What it ran before its code last changed.
    pub previous: Option<Code>,
    /// A change that is under way. It has held if the job's newest manifest has its label.
    pub pending: Option<(Revision, HistoryEntry)>,
    pub history: Vec<HistoryEntry>,
}

impl JobRecord {
    pub fn revisions(&self) -> impl Iterator<Item = &Revision> {
        [&self.current].into_iter().chain(self.pending.as_ref().map(|(revision, _)| revision))
    }

    /// The modules that it needs, to run or to go back.
    pub fn pins(&self) -> impl Iterator<Item = &Pin> {
        self.revisions().map(|revision| &revision.code).chain(&self.previous).flat_map(Code::pins)
    }

    pub fn add_to_history(&mut self, entry: HistoryEntry) {
        self.history.drain(..(self.history.len() + 1).saturating_sub(HISTORY));
        self.history.push(entry);
    }
}
