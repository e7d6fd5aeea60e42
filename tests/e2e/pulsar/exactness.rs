//! A keyed sum from Pulsar to files is exact whatever befalls the job or the cluster.
//!
//! `WEIR_TEST_KILLS` sets the number of kills.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use serde_json::json;

use super::cluster::{Cluster, Topic};
use crate::crashes::setting;
use crate::kafka::jobs::{BRISK, assert_same, job, values};
use crate::lives::SELDOM;
use crate::probes::{numbers, sorted};
use crate::support::{Folder, Running};

const KEYS: i64 = 7;

/// Deals the numbers from 1 to a topic's partitions. A key stays in one, so its running sums have only one right order.
struct Input<'a> {
    topic: Topic<'a>,
    partitions: usize,
    sent: i64,
}

impl<'a> Input<'a> {
    fn on(cluster: &'a Cluster, partitions: usize) -> Self {
        Self { topic: cluster.topic("summed", partitions), partitions, sent: 0 }
    }

    fn job(&self, settings: &str, more: &[&str]) -> Folder {
        let source = self.topic.source("schema: { key: int64, value: int64 }");
        let sum = "id: sum, key_by: [key], aggregate: { total: sum(value), value: max(value) }";
        job(settings, &[&[&source, sum, "sink: { type: file, path: out }"], more].concat())
    }

    fn feed(&mut self, count: i64, batch: usize) {
        for partition in 0..self.partitions {
            let own = (self.sent + 1..=self.sent + count)
                .filter(|value| (value % KEYS) as usize % self.partitions == partition);
            let own = Vec::from_iter(own.map(|value| json!({ "key": value % KEYS, "value": value }).to_string()));
            self.topic.partition(partition).ask("send", json!({ "values": own, "batch": batch }));
        }
        self.sent += count;
    }

    #[track_caller]
    fn assert_summed(&self, folder: &Folder) {
        let mut totals = BTreeMap::new();
        let add = |value| (value, *totals.entry(value % KEYS).and_modify(|total| *total += value).or_insert(value));
        let (expected, records) = (Vec::from_iter((1..=self.sent).map(add)), folder.published("out"));
        let found = numbers(records.clone(), "value").into_iter().zip(numbers(records, "total"));
        assert_same(&sorted(found.collect()), &expected, "the sums");
    }

    /// One more message makes sure that all before it has been read, however much has been published twice.
    #[track_caller]
    fn assert_ends_exact(&mut self, folder: &Folder, mut running: Running) {
        self.feed(KEYS, 0);
        let has_last = |_: &mut Running| {
            let published = values(folder.published("out"));
            (self.sent - KEYS + 1..=self.sent).all(|last| published.binary_search(&last).is_ok()).then_some(())
        };
        running.wait_for("the last sums", has_last);
        running.interrupt();
        self.assert_summed(folder);
    }
}

#[test]
fn kills_at_random_moments_and_rescales_lose_and_repeat_nothing() {
    let mut input = Input::on(Cluster::shared(), 3);
    let (folder, mut parallelism) = (input.job(BRISK, &[]), 0);
    for life in 0..setting("WEIR_TEST_KILLS", 6) {
        parallelism = (parallelism + fastrand::usize(..3)) % 4 + 1;
        let published = folder.published("out").len();
        input.feed(1000, fastrand::usize(1..300));
        let mut running = folder.life().parallelism(parallelism).spawn();
        // Otherwise the kill comes while it starts.
        if life % 3 != 2 {
            running.wait_for_records(&folder, "out", published + 1);
        }
        // The partition moves to a new ledger, and the broker deletes what has been acknowledged.
        let moved = input.topic.partition(life % 3);
        moved.tell("unload");
        moved.tell("trim");
        input.feed(500, fastrand::usize(1..300));
        let moment = Instant::now() + Duration::from_millis(fastrand::u64(..60));
        running.wait_for("the moment to kill", |_| (Instant::now() > moment).then_some(()));
        running.child.kill().unwrap();
        let run = running.finish();
        assert_eq!(run.status, None, "{}", run.stderr);
    }
    input.assert_ends_exact(&folder, folder.life().spawn());
}

#[test]
fn a_kill_after_a_checkpoint_in_the_middle_of_a_batch_loses_and_repeats_nothing() {
    let mut input = Input::on(Cluster::shared(), 1);
    let (folder, partition) = (input.job(SELDOM, &[]), input.topic.partition(0));
    input.feed(300, 100);
    assert_eq!(partition.backlog(), 3, "each batch is one entry");
    // Each life's only checkpoint is after these records, and it is killed once that is published.
    let mut read = 0;
    for (life, records) in [37, 1, 112, 49].into_iter().enumerate() {
        folder.life().parallelism(life % 3 + 1).stop_after(records).dies_at("published", 1);
        read += records;
        assert_eq!(values(folder.published("out")), Vec::from_iter(1..=read));
        assert!(partition.backlog() >= 3 - read / 100, "a batch was acknowledged before all of it was read");
    }
    folder.life().stop_after(input.sent - read).run().succeeds();
    input.assert_summed(&folder);
}

#[test]
fn a_job_rides_out_a_kill_of_the_cluster_and_says_why_it_waits() {
    let cluster = Cluster::of(1);
    let (mut input, copy) = (Input::on(&cluster, 2), cluster.topic("copy", 2));
    let folder = input.job(BRISK, &[&format!("input: sum, {}", copy.sink("key: key"))]);
    let counting = job(BRISK, &["source: { type: sequence, from: 1, rate: 200 }", &copy.sink("")]);
    counting.edit("- { id: out", "- { select: { n: value } }\n- { id: out");
    let (mut running, mut counter) = (folder.life().parallelism(2).spawn(), counting.life().spawn());
    input.feed(1000, 50);
    running.wait_for_records(&folder, "out", 1);
    counter.wait_for_manifests(&counting, 2);
    input.feed(1000, 50);
    cluster.kill();
    for (job, step) in [(&mut running, "in"), (&mut counter, "out")] {
        let reason = format!("step `{step}` is waiting: cannot reach Pulsar at 127.0.0.1:");
        job.wait_for(&reason, |job| job.stderr().contains(&reason).then_some(()));
    }
    cluster.revive();
    input.assert_ends_exact(&folder, running);
    counter.wait_for_manifests(&counting, 2);
    counter.interrupt();

    let (counted, sums): (Vec<_>, _) = copy.records().into_iter().partition(|record| record["n"].is_i64());
    let [mut counted, mut sums] = [sorted(numbers(counted, "n")), values(sums)];
    counted.dedup();
    sums.dedup();
    assert_same(&counted, &Vec::from_iter(1..=counted.len().max(1) as i64), "the numbers");
    assert_same(&sums, &Vec::from_iter(1..=input.sent), "the copy");
}
