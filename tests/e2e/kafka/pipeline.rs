//! A job from Kafka through event-time windows into Kafka, PostgreSQL and MariaDB, with its input and a naive model.

use std::collections::BTreeMap;
use std::time::Duration;

use fastrand::Rng;
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, waitid};
use serde_json::json;

use super::broker::{Broker, Topic};
use super::jobs::{assert_same, job_text, sink, source};
use crate::crashes::setting;
use crate::probes::sorted;
use crate::sql::database::{Database, Kind};
use crate::support::{Folder, Running, Weir, rows};

/// An event's key is its value modulo this.
pub const KEYS: i64 = 20;
const WINDOW: i64 = 100;
const DISORDER: i64 = 20;
const FIRST_TIME: i64 = 1_700_000_000_000;
const FIELDS: [&str; 3] = ["earliest", "n", "total"];

pub struct Pipeline<'a> {
    pub input: Topic<'a>,
    pub output: Topic<'a>,
    /// Their tables have no key, so a row that is written twice shows.
    pub databases: [Database; 2],
    pub random: Rng,
    /// The time of each event so far, by its value.
    times: Vec<i64>,
}

impl Pipeline<'static> {
    pub fn shared(partitions: usize) -> Self {
        Self::on(Broker::shared(), Kind::BOTH.map(Database::shared), partitions)
    }
}

impl<'a> Pipeline<'a> {
    pub fn on(broker: &'a Broker, databases: [Database; 2], partitions: usize) -> Self {
        for database in &databases {
            database.query("CREATE TABLE results (earliest bigint, n bigint, total bigint)");
        }
        let (input, output) = (broker.topic("events", partitions), broker.topic("results", 2));
        let random = Rng::with_seed(setting("WEIR_TEST_SEED", 1) as u64);
        Self { input, output, databases, random, times: Vec::new() }
    }

    /// The job file, with `before` ahead of the windows.
    pub fn text(&self, settings: &str, before: &[&str]) -> String {
        let time = format!("event_time: {{ field: at, max_out_of_orderness: {DISORDER}ms }}");
        let events = source(&self.input, &format!("schema: {{ value: int64, key: int64, at: timestamp }}, {time}"));
        let folds = "aggregate: { earliest: min(value), n: count(), total: sum(value) }";
        let table = |database: &Database| {
            let (name, url) = (database.kind.name(), database.url());
            format!("id: {name}, input: results, sink: {{ type: sql, url: '{url}', table: results }}")
        };
        // In a shared one, this job's open transactions would hold up the recovery of other tests' jobs.
        let options = format!("key: earliest, progress_topic: {}-progress", self.output);
        let after = [
            format!("id: windows, key_by: [key], window: {{ tumbling: {WINDOW}ms }}, {folds}"),
            format!("id: results, select: {FIELDS:?}"),
            table(&self.databases[0]),
            table(&self.databases[1]),
            format!("id: kafka, input: results, {}", sink(&self.output, &options)),
        ];
        let first = format!("id: events, {events}");
        job_text(settings, &[&[first.as_str()], before, &after.each_ref().map(String::as_str)].concat())
    }

    pub fn job(&self, settings: &str) -> Folder {
        Folder::new().with("job.yaml", self.text(settings, &[]))
    }

    /// Sends further events, which are about a millisecond apart and never late.
    pub fn feed(&mut self, count: usize) {
        let event = |_| {
            let value = self.times.len() as i64;
            let at = FIRST_TIME + value - self.random.i64(0..DISORDER);
            self.times.push(at);
            let text = json!({ "value": value, "key": value % KEYS, "at": at }).to_string();
            json!({ "partition": self.random.usize(..self.input.partitions), "value": text })
        };
        let events = Vec::from_iter((0..count).map(event));
        self.input.send(events);
    }

    /// Keeps events coming until a condition holds.
    #[track_caller]
    pub fn feed_until(
        &mut self,
        running: &mut Running,
        what: &str,
        mut holds: impl FnMut(&Self, &mut Running) -> bool,
    ) {
        running.wait_for(what, |running| {
            self.feed(60);
            std::thread::sleep(Duration::from_millis(8));
            holds(self, running).then_some(())
        });
    }

    /// Keeps events coming until the job has committed more results to Kafka.
    #[track_caller]
    pub fn feed_until_published(&mut self, running: &mut Running) {
        // Ending a transaction that an earlier life left open moves the end too, so it must move twice.
        for _ in 0..2 {
            let before = self.output.stable_end();
            self.feed_until(running, "results", |pipeline, _| pipeline.output.stable_end() > before);
        }
    }

    /// Keeps events coming until it can stop the job with SIGSTOP while that has a transaction open in Kafka.
    #[track_caller]
    pub fn freeze_in_transaction(&mut self, running: &mut Running) {
        self.feed_until_published(running);
        self.feed_until(running, "an open transaction", |pipeline, running| {
            if !pipeline.output.has_open_transaction() {
                return false;
            }
            running.signal(Signal::STOP);
            waitid(WaitId::Pid(Pid::from_child(&running.child)), WaitIdOptions::STOPPED).unwrap();
            let is_still_open = pipeline.output.has_open_transaction();
            if !is_still_open {
                running.signal(Signal::CONT);
            }
            is_still_open
        });
    }

    /// Keeps events coming until a life reaches a fail point for the `nth` time.
    #[track_caller]
    pub fn feed_until_death(&mut self, life: Weir, point: &str, nth: usize) {
        let mut running = life.env("WEIR_FAIL_POINT", format!("{point}:{nth}")).spawn();
        self.feed_until(&mut running, point, |_, running| running.child.try_wait().unwrap().is_some());
        let run = running.finish();
        assert_eq!(run.status, None, "it did not reach {point}:{nth}:\n{}", run.stderr);
    }

    /// The results of the windows that end by this time.
    pub fn model(&self, until: i64) -> Vec<String> {
        let mut windows = BTreeMap::<_, Vec<i64>>::new();
        for (value, at) in (0..).zip(&self.times) {
            windows.entry((at - at % WINDOW + WINDOW, value % KEYS)).or_default().push(value);
        }
        windows.retain(|&(end, _), _| end <= until);
        let row = |values: Vec<i64>| format!("{} {} {}", values[0], values.len(), values.iter().sum::<i64>());
        sorted(windows.into_values().map(row).collect())
    }

    /// The results that are due once so many events have been read from a single partition.
    pub fn due_after(&self, events: usize) -> Vec<String> {
        self.model(self.times[..events].iter().max().unwrap() - DISORDER)
    }

    /// Gives the results of all events so far, and moves time on so that their windows close. No more may be fed.
    pub fn close(&self) -> Vec<String> {
        let last = json!({ "value": -1, "key": 0, "at": FIRST_TIME + 10 * WINDOW + self.times.len() as i64 });
        let to_each = |partition| json!({ "partition": partition, "value": last.to_string() });
        self.input.send((0..self.input.partitions).map(to_each));
        self.model(i64::MAX)
    }

    /// What each sink's own client reads.
    fn published(&self) -> [(&'static str, Vec<String>); 3] {
        let [postgres, mariadb] = self.databases.each_ref().map(|database| {
            let rows = database.query(&format!("SELECT {} FROM results", FIELDS.join(", ")));
            (database.kind.name(), sorted(rows.iter().map(|row| row.replace('\t', " ")).collect()))
        });
        [("kafka", rows(self.output.records(), &FIELDS)), postgres, mariadb]
    }

    /// Waits until each sink has at least so many results.
    #[track_caller]
    pub fn wait_for(&self, running: &mut Running, count: usize) {
        let has_all = |_: &mut Running| self.published().iter().all(|(_, rows)| rows.len() >= count).then_some(());
        running.wait_for("all of the results", has_all);
    }

    #[track_caller]
    pub fn assert_published(&self, expected: &[String]) {
        assert!(!expected.is_empty());
        let expected = sorted(expected.to_vec());
        self.published().iter().for_each(|(sink, found)| assert_same(found, &expected, sink));
    }

    /// Lets a running job close all windows, stops it, and asserts that each sink has each result once.
    #[track_caller]
    pub fn assert_ends_exact(&self, mut running: Running) {
        let expected = self.close();
        self.wait_for(&mut running, expected.len());
        running.interrupt();
        self.assert_published(&expected);
    }
}
