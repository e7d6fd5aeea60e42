//! A sink's broker is down for a while.
//!
//! `WEIR_TEST_OUTAGE` keeps it down for at least so many seconds.

use std::time::{Duration, Instant};

use rustix::process::Signal;
use serde_json::Value;

use super::broker::{Broker, Topic};
use super::jobs::{assert_same, job_text, sink, values};
use crate::crashes::setting;
use crate::lives::CHECKPOINTS;
use crate::memory::peak_mib;
use crate::server::harness::{Server, files_under};
use crate::support::Folder;

const MAX_STAGED: u64 = 1 << 20;
/// For the batches that are under way when the sources pause.
const SLACK: u64 = 1 << 20;
const MOST_GROWTH_MIB: u64 = 8;

fn endless(topic: &Topic) -> String {
    let output = format!("id: out, {}", sink(topic, &format!("max_staged: {}KiB", MAX_STAGED >> 10)));
    job_text("checkpoint: { interval: 100ms }", &["id: in, source: { type: sequence, from: 1, rate: 30000 }", &output])
}

/// The size of the job's checkpoints, which hold hardly anything but staged output.
fn stored_bytes(folder: &Folder) -> u64 {
    files_under(&folder.path(CHECKPOINTS)).iter().filter_map(|file| Some(file.metadata().ok()?.len())).sum()
}

#[track_caller]
fn assert_counts_up(topic: &Topic, at_least: i64) {
    let found = values(topic.records());
    assert_same(&found, &Vec::from_iter(1..=at_least.max(found.len() as i64)), &topic.name);
}

#[test]
fn a_job_whose_sinks_broker_is_down_stays_bounded_says_why_and_catches_up() {
    let (broker, mut server) = (Broker::spare(), Server::new(&[]));
    let topics = ["patient", "stopped", "served"].map(|stem| broker.topic(stem, 2));
    let folders = [&topics[0], &topics[1]].map(|topic| Folder::new().with("job.yaml", endless(topic)));
    let [mut patient, mut stopped] = folders.each_ref().map(|folder| folder.life().parallelism(2).spawn());
    server.api.submit(&endless(&topics[2])).is(201);
    patient.wait_for("output", |_| topics.iter().all(|topic| topic.stable_end() > 0).then_some(()));
    let peak_before = peak_mib(&patient).unwrap();

    broker.kill();
    let until = Instant::now() + Duration::from_secs(setting("WEIR_TEST_OUTAGE", 0) as u64);
    stopped.wait_for_manifests(&folders[1], 2);
    stopped.signal(Signal::INT);
    patient.wait_for("the reason", |running| running.stderr().contains("is waiting").then_some(()));
    assert!(patient.stderr().contains(&broker.address()), "{}", patient.stderr());
    server.wait_for("job", "the reason", |job| job["steps"][1]["waiting"].to_string().contains(&broker.address()));

    // Until the sources have stood still for some checkpoints, and the stop has given up.
    let read = |server: &Server| server.api.job()["steps"][0]["records_out"].as_i64().unwrap();
    let (mut most_stored, mut paused_at) = (0, -1);
    while paused_at != read(&server) || stopped.child.try_wait().unwrap().is_none() || Instant::now() < until {
        paused_at = read(&server);
        patient.wait_for_manifests(&folders[0], 5);
        most_stored = most_stored.max(stored_bytes(&folders[0]));
        assert!(most_stored < MAX_STAGED + SLACK, "{most_stored} bytes are stored");
    }
    assert!(most_stored > MAX_STAGED / 4, "only {most_stored} bytes are stored");
    let growth = peak_mib(&patient).unwrap().saturating_sub(peak_before);
    assert!(growth <= MOST_GROWTH_MIB, "the peak of memory has grown by {growth} MiB");
    stopped.finish().exits(1, &["next run"]);
    // A job that has run before waits for its broker at the start too.
    let mut resumed = folders[1].life().parallelism(3).spawn();

    broker.revive();
    let beyond = 2 * paused_at;
    patient.wait_for("the rest", |_| topics.iter().all(|topic| topic.stable_end() > beyond).then_some(()));
    resumed.wait_for_manifests(&folders[1], 1);
    let job = server.wait_for("job", "no reason to wait", |job| job["steps"][1]["waiting"] == Value::Null);
    assert_eq!(job["restarts"], 0);
    server.api.post("stop", serde_json::json!({})).is(200);
    println!("{}{}", patient.interrupt().stderr, resumed.interrupt().stderr);
    topics.iter().for_each(|topic| assert_counts_up(topic, paused_at));
}
