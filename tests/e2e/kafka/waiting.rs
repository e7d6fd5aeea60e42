//! A sink's broker is down for a while.

use rustix::process::Signal;
use serde_json::Value;

use super::broker::{Broker, Topic};
use super::jobs::{assert_same, job_text, sink, values};
use crate::backlogs::{LIMIT, Outage, PACE};
use crate::server::harness::Server;
use crate::support::Folder;

fn endless(topic: &Topic) -> String {
    job_text(
        PACE,
        &["id: in, source: { type: sequence, from: 1, rate: 30000 }", &format!("id: out, {}", sink(topic, LIMIT))],
    )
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

    let outage = Outage::begin(&patient);
    broker.kill();
    stopped.wait_for_manifests(&folders[1], 2);
    stopped.signal(Signal::INT);
    patient.wait_for("the reason", |running| running.stderr().contains("is waiting").then_some(()));
    assert!(patient.stderr().contains(&broker.address()), "{}", patient.stderr());
    server.wait_for("job", "the reason", |job| job["steps"][1]["waiting"].to_string().contains(&broker.address()));

    // Until the sources have stood still for some checkpoints, and the stop has given up.
    let read = |server: &Server| server.api.job()["steps"][0]["records_out"].as_i64().unwrap();
    let mut paused_at = -1;
    outage.assert_bounded(&mut patient, &folders[0], || {
        let now = read(&server);
        std::mem::replace(&mut paused_at, now) == now && stopped.child.try_wait().unwrap().is_some()
    });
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
