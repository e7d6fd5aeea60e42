//! The environment's variables for S3 and HDFS. A job's process has no environment, and is handed these.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

static SETTINGS: OnceLock<Settings> = OnceLock::new();

/// A process's `AWS_` and `HADOOP_` variables.
#[derive(Serialize, Deserialize)]
pub struct Settings(pub(super) BTreeMap<String, String>);

impl Settings {
    /// Those that it has adopted, or else those of its environment.
    pub fn own() -> &'static Self {
        let text = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
            name.into_string().ok().zip(value.into_string().ok())
        };
        let is_setting = |(name, value): &(String, String)| {
            ["AWS_", "HADOOP_"].iter().any(|start| name.starts_with(start)) && !value.is_empty()
        };
        SETTINGS.get_or_init(|| Self(std::env::vars_os().filter_map(text).filter(is_setting).collect()))
    }

    /// Makes them this process's, before its first request.
    pub fn adopt(self) {
        SETTINGS.get_or_init(|| self);
    }

    pub(super) fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }
}
