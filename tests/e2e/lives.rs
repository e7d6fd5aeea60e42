//! A job over several lives, each a `weir run`: ending one, and looking at what it has stored.

use std::collections::BTreeMap;
use std::fs;
use std::ops::RangeInclusive;
use std::path::PathBuf;

use rustix::process::Signal;
use serde_json::Value;

use crate::probes::{job_text, numbers, sorted};
use crate::support::{Finished, Folder, Running, Weir, json, module};

/// Where `job.yaml` keeps its state, and its checkpoints.
pub const STATE: &str = ".weir/job";
pub const CHECKPOINTS: &str = ".weir/job/checkpoints";

/// The fail points that every checkpoint passes, in order.
pub const CHECKPOINT_STEPS: [&str; 9] = [
    "data-half-written",
    "data-written",
    "part-staged",
    "barrier-passed",
    "manifest-hidden",
    "manifest-written",
    "part-published",
    "published",
    "manifest-deleted",
];

/// Checkpoints one after another, or only at a stop.
pub const OFTEN: &str = "checkpoint: { interval: 5ms }";
pub const SELDOM: &str = "checkpoint: { interval: 1h }";

/// Sources for [`counting`].
pub const THOUSAND: &str = "{ type: sequence, from: 1, to: 1000 }";
pub const ENDLESS: &str = "{ type: sequence, from: 1, rate: 5000 }";

/// A job file of these top-level keys and steps, with the probes as the module `m`.
pub fn text_with(settings: &str, steps: &str) -> String {
    format!("name: job\n{settings}\n{}\n", job_text(steps))
}

/// A folder whose `job.yaml` is [`text_with`].
pub fn job_with(settings: &str, steps: &str) -> Folder {
    Folder::new().with("job.yaml", text_with(settings, steps))
}

/// A job that counts the numbers from 1 by their last digit, so that its output shows any lost or repeated record or state.
pub fn counting(settings: &str, source: &str) -> Folder {
    let steps = format!(
        "
- {{ id: numbers, source: {source} }}
- {{ id: totals, key_by: {{ function: m.last_digit }}, aggregate: {{ n: count(), last: max(value) }} }}
- sink: {{ type: file, path: out }}"
    );
    job_with(settings, &steps)
}

/// Asserts that these records of [`counting`] are exact up to some number, and gives that number.
#[track_caller]
pub fn counted(records: impl Iterator<Item = Value>) -> i64 {
    let records = Vec::from_iter(records);
    let found = sorted(numbers(records.clone(), "last").into_iter().zip(numbers(records, "n")).collect());
    let expected = (1..).map(|value| (value, (value + 9) / 10));
    assert_eq!(found.iter().zip(expected).find(|(found, expected)| *found != expected), None);
    found.len() as i64
}

/// A JSON line for each number.
pub fn number_lines(values: RangeInclusive<i64>) -> String {
    values.map(|value| format!("{{\"value\":{value}}}\n")).collect()
}

/// The probes with an empty custom section added: the same functions under another digest.
pub fn rebuilt_probes() -> Vec<u8> {
    [&fs::read(module("tests/guests/probes")).unwrap()[..], b"\0\x02\x01x"].concat()
}

impl Folder {
    /// `weir run job.yaml`.
    pub fn life(&self) -> Weir {
        self.weir(["run", "job.yaml"])
    }

    /// Replaces a text that `job.yaml` must have.
    #[track_caller]
    pub fn edit(&self, old: &str, new: &str) {
        let text = fs::read_to_string(self.path("job.yaml")).unwrap();
        assert!(text.contains(old), "no {old:?} in:\n{text}");
        self.write("job.yaml", text.replace(old, new));
    }

    /// What `weir savepoint show` says of a path, unless it has no checkpoint or a running job has just deleted that.
    pub fn show(&self, path: &str) -> Option<Value> {
        let shown = self.weir(["savepoint", "show", "--json", path]).run();
        (shown.status == Some(0)).then(|| json(&shown.stdout))
    }

    /// The names in a folder, which may be missing.
    pub fn names(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(folder)).into_iter().flatten();
        sorted(entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect())
    }

    /// The numbers of the job's manifests, rising.
    pub fn manifests(&self) -> Vec<u64> {
        let names = self.names(CHECKPOINTS);
        sorted(names.iter().filter_map(|name| name.strip_prefix("checkpoint-")?.parse().ok()).collect())
    }

    /// The number of the job's newest manifest, or 0.
    pub fn newest(&self) -> u64 {
        self.manifests().pop().unwrap_or(0)
    }

    /// Every file under a folder, by its path from here. No job may be running.
    pub fn contents(&self, folder: &str) -> BTreeMap<PathBuf, Vec<u8>> {
        let mut files = BTreeMap::new();
        for path in self.names(folder).into_iter().map(|name| PathBuf::from(folder).join(name)) {
            match path.to_str().unwrap() {
                name if self.path(name).is_dir() => files.extend(self.contents(name)),
                name => drop(files.insert(path.clone(), fs::read(self.path(name)).unwrap())),
            }
        }
        files
    }

    /// The records that a file sink has published so far. It need not have made its folder yet.
    pub fn published(&self, sink: &str) -> Vec<Value> {
        if self.path(sink).exists() { self.records(sink).collect() } else { Vec::new() }
    }

    #[track_caller]
    pub fn assert_nothing_hidden(&self, folder: &str) {
        let is_hidden = |path: &PathBuf| path.file_name().unwrap().to_str().unwrap().starts_with('.');
        assert_eq!(self.contents(folder).into_keys().find(is_hidden), None);
    }

    /// Asserts that [`counting`] has published exactly its first `count` results, and has left nothing else.
    #[track_caller]
    pub fn assert_counted(&self, count: i64) {
        assert_eq!(counted(self.records("out")), count);
        self.assert_nothing_hidden("out");
    }

    /// Asserts that a call fails with this status and these texts, and changes no file here.
    #[track_caller]
    pub fn assert_refuses(&self, call: Weir, status: i32, texts: &[&str]) {
        let before = self.contents("");
        let refusal = call.run().exits(status, texts);
        let after = self.contents("");
        let changed = before.keys().chain(after.keys()).find(|path| before.get(*path) != after.get(*path));
        assert_eq!(changed, None, "stderr:\n{}", refusal.stderr);
    }
}

impl Weir {
    pub fn stop_after(self, records: i64) -> Self {
        self.arg("--stop-after").arg(records.to_string())
    }

    /// Runs until it reaches a fail point for the `nth` time, which it must.
    #[track_caller]
    pub fn dies_at(self, point: &str, nth: usize) {
        let run = self.env("WEIR_FAIL_POINT", format!("{point}:{nth}")).run();
        assert_eq!(run.status, None, "it did not reach {point}:{nth}:\n{}", run.stderr);
    }

    /// A run's first life, with [`SELDOM`]: it stops after so many records, and dies having published only one part.
    #[track_caller]
    pub fn dies_publishing_after(self, records: i64) {
        self.stop_after(records).dies_at("part-published", 1);
    }
}

impl Running {
    /// Waits until the job has written so many more manifests.
    #[track_caller]
    pub fn wait_for_manifests(&mut self, folder: &Folder, count: u64) {
        let wanted = folder.newest() + count;
        self.wait_for("checkpoints", |_| (folder.newest() >= wanted).then_some(()));
    }

    /// Waits until a file sink has published at least so many records.
    #[track_caller]
    pub fn wait_for_records(&mut self, folder: &Folder, sink: &str, count: usize) {
        self.wait_for("published records", |_| (folder.published(sink).len() >= count).then_some(()));
    }

    /// Stops it as Ctrl-C does.
    #[track_caller]
    pub fn interrupt(self) -> Finished {
        self.signal(Signal::INT);
        self.finish().exits(0, &["the same command resumes from checkpoint"])
    }
}
