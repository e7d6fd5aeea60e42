//! Parquet, beside pyarrow and DuckDB.

mod reading;
mod writing;

use std::process::Command;

use serde_json::Value;

use crate::real_data::data;
use crate::support::{Folder, json, repo};

/// Runs `tests/services/parquet/peer.py` in a folder, and gives the records that it prints.
#[track_caller]
fn peer(folder: &Folder, arguments: &[&str]) -> Vec<Value> {
    let mut python = Command::new(data("venv/bin/python"));
    let ran = python
        .arg(repo("tests/services/parquet/peer.py"))
        .args(arguments)
        .current_dir(folder.path(""))
        .output()
        .unwrap();
    assert!(ran.status.success(), "{}", String::from_utf8_lossy(&ran.stderr));
    String::from_utf8(ran.stdout).unwrap().lines().filter(|line| !line.is_empty()).map(json).collect()
}
