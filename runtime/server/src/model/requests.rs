//! What a client sends.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, Serialize, de};
use utoipa::{IntoParams, ToSchema};

/// A job file with what goes with it.
#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Submission {
    /// The job file's text. An update without one keeps the job's.
    #[schema(
        example = "{ name: count, steps: [source: { type: sequence, from: 1, rate: 5 }, sink: { type: discard }] }"
    )]
    pub job: Option<String>,
    /// What messages call the job file. A job without a `name` is named after it.
    pub file: Option<String>,
    /// The values of its variables, which are never shown again. In an update, the others keep theirs.
    pub vars: BTreeMap<String, Variable>,
    /// Modules in place of those that the job file names, by alias.
    pub modules: BTreeMap<String, String>,
    /// In place of the job file's.
    #[schema(minimum = 1, maximum = 256)]
    pub parallelism: Option<usize>,
    /// A savepoint to start from: its id, or its path in an allowed folder.
    pub from_savepoint: Option<String>,
    /// The steps that are to go on without their state.
    pub drop_state: Vec<String>,
    /// The steps that get the same keys as before, though from other fields or other code.
    pub keys_unchanged: Vec<String>,
    /// The sources whose input has changed, but not in what has been read of it.
    pub input_unchanged: Vec<String>,
    /// Only check an update.
    pub dry_run: bool,
}

/// The value of a variable.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(untagged, expecting = "the value of a variable must be text, a number of up to 18 whole digits, true or false")]
pub enum Variable {
    /// Text.
    Text(String),
    /// A whole number.
    Integer(i64),
    /// Any other number.
    Float(#[serde(deserialize_with = "unrounded")] f64),
    /// True or false.
    Bool(bool),
}

/// A whole number that is too large for an integer arrives rounded.
fn unrounded<'de, D: Deserializer<'de>>(deserializer: D) -> Result<f64, D::Error> {
    let number = f64::deserialize(deserializer)?;
    if number.abs() < i64::MAX as f64 { Ok(number) } else { Err(de::Error::custom("it is too large")) }
}

impl Variable {
    pub(crate) fn text(&self) -> String {
        match self {
            Self::Text(text) => text.clone(),
            Self::Integer(value) => value.to_string(),
            Self::Float(value) => value.to_string(),
            Self::Bool(value) => value.to_string(),
        }
    }
}

/// New code for a job.
#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SwapRequest {
    /// `NAME`, `NAME@VERSION` or `sha256:DIGEST`, by the alias that the job file uses.
    pub modules: BTreeMap<String, String>,
    /// Only these steps get those modules.
    pub steps: Vec<String>,
    /// By step, the keys of its function's `config` that change. One that is null is removed.
    pub config: BTreeMap<String, serde_json::Value>,
    /// The values of new variables that `config` uses.
    pub vars: BTreeMap<String, Variable>,
    /// Return to the modules and `config` from before the last change.
    pub back: bool,
    /// Rewind to this savepoint, and replay on the new code.
    pub from_savepoint: Option<String>,
    /// The steps that are to go on without their state.
    pub drop_state: Vec<String>,
    /// The steps whose key function gives each record the same key as before.
    pub keys_unchanged: Vec<String>,
    /// The sources whose input has changed, but not in what has been read of it.
    pub input_unchanged: Vec<String>,
    /// How long the new code runs before its first checkpoint, up to `10m`. Until then a fault rolls it back.
    #[schema(example = "1s")]
    pub trial: Option<String>,
    /// Only check it.
    pub dry_run: bool,
}

/// How to stop a job.
#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct StopRequest {
    /// Fire every open window and timer first.
    pub drain: bool,
}

/// How to start a job.
#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct StartRequest {
    /// A savepoint to start from, in place of its latest state.
    pub from_savepoint: Option<String>,
    /// The values of its `lost_variables`, as they were.
    pub vars: BTreeMap<String, Variable>,
    /// The steps that are to go on without their state.
    pub drop_state: Vec<String>,
    /// The steps that get the same keys as in the savepoint, though from other fields or other code.
    pub keys_unchanged: Vec<String>,
    /// The sources whose input has changed, but not in what has been read of it.
    pub input_unchanged: Vec<String>,
}

/// Which lines of a log.
#[derive(Clone, Copy, Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct LogQuery {
    /// Only those with this number or a higher one, such as an earlier answer's `next`.
    pub from: Option<u64>,
}

/// Which records of a job.
#[derive(Clone, Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct SampleQuery {
    /// One of a step's `outputs`, such as its id. By default, what the last step gives or writes.
    pub step: Option<String>,
    /// Only those with this number or a higher one, such as an earlier answer's `next`.
    pub from: Option<u64>,
}

/// A worker's offer of slots.
#[derive(Default, Serialize, Deserialize, ToSchema)]
pub struct Heartbeat {
    /// Its version, and the digest of its binary.
    pub build: String,
    /// The `HOST:PORT` at which the server and other workers reach it.
    pub address: String,
    /// The certificate that it shows there, in PEM.
    pub certificate: String,
    /// What the server is to prove itself by.
    pub secret: String,
    /// How many slots it has.
    pub slots: usize,
    /// Whether it wants its jobs moved elsewhere.
    pub leaving: bool,
}
