//! The `sql` sink, against a real PostgreSQL and a real MariaDB.

pub mod database;
mod exactness;
mod mistakes;
mod recovery;
mod rejected;
mod transactions;
mod writing;

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Stdio};

use database::{Database, Kind};

use crate::support::{Folder, Running};

/// Runs a test on an empty database of each kind.
fn on_both(test: impl Fn(&Database)) {
    for kind in Kind::BOTH {
        println!("on {kind:?}");
        test(&Database::shared(kind));
    }
}

impl Database {
    /// A folder with a job of these steps, in which `SINK` stands for the sink's type and URL.
    fn job(&self, settings: &str, steps: &str) -> Folder {
        let steps = steps.replace("SINK", &format!("type: sql, url: '{}'", self.url()));
        Folder::new().with("job.yaml", format!("name: job\n{settings}\nsteps:\n{steps}\n"))
    }

    /// A job that writes JSON lines of this schema, and sets aside those that are refused.
    fn loading(&self, schema: &str, sink: &str, lines: &str) -> Folder {
        let steps = format!(
            "- source: {{ type: file, path: in.jsonl, schema: {schema} }}
- {{ id: out, sink: {{ SINK, {sink} }}, on_error: dead_letter }}"
        );
        self.job("dead_letters: dead", &steps).with("in.jsonl", lines)
    }

    /// Asserts that the table `numbers` has each `value` from 1 to `last`, so many times.
    #[track_caller]
    fn assert_numbers(&self, last: i64, times: i64) {
        let counts = "SELECT value, count(*) AS n FROM numbers GROUP BY value";
        let found = self.query(&format!("SELECT min(value), max(value), count(*), min(n), max(n) FROM ({counts}) c"));
        assert_eq!(found, [format!("1\t{last}\t{last}\t{times}\t{times}")]);
    }

    fn count(&self) -> i64 {
        self.number("SELECT count(*) FROM numbers")
    }

    /// Inserts a value into `numbers` and does not commit, so that a job which comes to that key has to wait.
    fn hold(&self, value: i64) -> Hold {
        let mut client = self.client();
        client.args(self.kind.pick(None, Some("--unbuffered"))).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut client = client.spawn().unwrap();
        writeln!(client.stdin.as_ref().unwrap(), "BEGIN; INSERT INTO numbers VALUES ({value}); SELECT 1;").unwrap();
        assert_eq!(BufReader::new(client.stdout.take().unwrap()).lines().next().unwrap().unwrap(), "1");
        Hold(client)
    }

    /// Waits until a job's transaction has come to the key that is held.
    #[track_caller]
    fn wait_until_held_up(&self, running: &mut Running) {
        let waiting = self.kind.pick(
            "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'transactionid'",
            "SELECT count(*) FROM information_schema.processlist
            WHERE db = DATABASE() AND info LIKE 'INSERT INTO `numbers`%' AND time_ms > 300",
        );
        running.wait_for("a wait for a lock", |_| (self.number(waiting) > 0).then_some(()));
    }
}

/// A transaction that is rolled back when dropped.
struct Hold(Child);

impl Drop for Hold {
    fn drop(&mut self) {
        let _ = self.0.wait();
    }
}

/// Each dead letter of the step `out`, as one field of its record and its error.
fn letters(folder: &Folder, field: &str) -> Vec<(i64, String)> {
    let letter = |letter: serde_json::Value| {
        let record = crate::support::json(letter["record"].as_str().unwrap());
        (record[field].as_i64().unwrap(), letter["error"].as_str().unwrap().to_owned())
    };
    crate::probes::sorted(folder.published("dead/out").into_iter().map(letter).collect())
}
