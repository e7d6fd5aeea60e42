//! What changes while a job is not looking: topics go or are hidden, the process is frozen, the sink is moved.

use std::time::{Duration, Instant};

use rustix::process::Signal;
use serde_json::json;

use super::access::login;
use super::broker::{Broker, Topic, unique};
use super::jobs::{BRISK, job, job_text, next_values, numbered, printing_numbers, sink, values};
use super::splits::windows;
use crate::lives::{SELDOM, STATE};
use crate::server::harness::Server;
use crate::support::Folder;

#[test]
fn a_topic_that_is_hidden_at_a_resume_is_not_read_again_when_it_is_back() {
    let (broker, stem) = (Broker::shared(), unique("hidden"));
    let [open, hidden] = [(); 2].map(|()| broker.topic(&stem, 1));
    open.send(numbered(0, 1..=1));
    hidden.send(numbered(0, 2..=3));
    let [all, one] = [format!("{stem}*"), open.name.clone()].map(|name| broker.add_user(&[["topic", &name, "read"]]));
    let folder = printing_numbers(&open, &format!("properties: {{ {} }}", login("'${LOGIN}'")));
    folder.edit(&open.name, &format!("'{stem}-[0-9]+'"));
    folder.edit(&broker.address(), &broker.address_for("SASL_PLAINTEXT"));
    let read = |user: &str, count| {
        values(folder.life().var("LOGIN", user).arg("--resume").stop_after(count).run().succeeds().records())
    };
    assert_eq!(read(&all, 3), [1, 2, 3]);
    open.send(numbered(0, 4..=4));
    assert_eq!(read(&one, 1), [4]);
    hidden.send(numbered(0, 5..=5));
    assert_eq!(read(&all, 1), [5]);
}

#[test]
fn a_deleted_topic_does_not_keep_windows_open() {
    let (broker, stem) = (Broker::shared(), unique("daily"));
    let [today, yesterday] = [(); 2].map(|()| broker.topic(&stem, 1));
    let text = windows(&today, "idle_timeout: 2s").replace(&today.name, &format!("'{stem}-[0-9]+', watch: 100ms"));
    let folder = Folder::new().with("job.yaml", text);
    let mut running = folder.life().parallelism(1).spawn();
    running.wait_for_manifests(&folder, 2);
    yesterday.ask("delete", json!({}));
    today.send(numbered(0, 0..=25));
    assert_eq!(next_values(&mut running, 2), [10, 10]);
}

#[test]
fn empty_topics_that_are_deleted_at_the_start_are_read_once_they_are_back() {
    let (broker, stem) = (Broker::shared(), unique("fleeting"));
    let topics = [(); 8].map(|()| broker.topic(&stem, 2));
    let folder = printing_numbers(&topics[0], "watch: 1h");
    folder.edit(&topics[0].name, &format!("'{stem}-[0-9]+'"));
    let mut running = folder.life().parallelism(1).spawn();
    running.wait_for_manifests(&folder, 2);
    topics[1..].iter().for_each(|topic| drop(topic.ask("delete", json!({}))));
    running.wait_for_manifests(&folder, 20);
    for topic in &topics[1..] {
        topic.ask("create", json!({ "partitions": 2, "config": {} }));
        topic.send(numbered(1, 7..=7));
    }
    assert_eq!(next_values(&mut running, 7), [7; 7]);
}

#[test]
fn a_freeze_longer_than_the_idle_timeout_makes_no_record_late() {
    let (topic, timeout) = (Broker::shared().topic("frozen", 2), Duration::from_secs(4));
    topic.send(numbered(0, 0..=25).chain(numbered(1, 0..=15)));
    let folder = Folder::new().with("job.yaml", windows(&topic, &format!("idle_timeout: {timeout:?}")));
    let mut running = folder.life().parallelism(1).spawn();
    assert_eq!(next_values(&mut running, 1), [20]);
    running.wait_for_manifests(&folder, 2);
    running.signal(Signal::STOP);
    let frozen = Instant::now();
    topic.send(numbered(0, 26..=40).chain(numbered(1, 16..=40)));
    running.wait_for("the timeout to pass", |_| (frozen.elapsed() > timeout).then_some(()));
    running.signal(Signal::CONT);
    assert_eq!(next_values(&mut running, 3), [20, 20, 20]);
}

#[test]
fn a_crash_before_the_first_checkpoint_does_not_move_the_latest_start() {
    let topic = Broker::shared().topic("early", 1);
    topic.send(numbered(0, 1..=2));
    let folder = printing_numbers(&topic, "start: latest");
    folder.life().dies_at("claimed", 1);
    topic.send(numbered(0, 3..=4));
    assert_eq!(values(folder.life().stop_after(2).run().succeeds().records()), [3, 4]);
}

fn counting(settings: &str, topic: &Topic) -> String {
    let output = format!("id: out, {}", sink(topic, "format: json"));
    job_text(settings, &["id: in, source: { type: sequence, from: 1, rate: 200 }", &output])
}

/// A job whose checkpoint holds the numbers up to 5, none of which it has published.
fn died_before_publishing(topic: &Topic) -> Folder {
    let folder = job("", &[]).with("job.yaml", counting(SELDOM, topic));
    folder.life().stop_after(5).dies_at("manifest-written", 2);
    folder
}

#[test]
fn staged_output_goes_neither_elsewhere_nor_by_another_record_of_progress_unasked() {
    let [topic, other] = ["meant", "other"].map(|stem| Broker::shared().topic(stem, 1));
    let (folder, refusal) = (died_before_publishing(&topic), ["may not have yet", "`--drop-state out`"]);
    folder.edit("format: json", "format: json, progress_topic: moved");
    folder.assert_refuses(folder.life().arg("--resume"), 2, &refusal);
    folder.write("job.yaml", counting(SELDOM, &other));
    folder.assert_refuses(folder.life().arg("--fresh"), 2, &refusal);
    folder.write("job.yaml", counting(SELDOM, &topic).replace("127.0.0.1", "localhost"));
    folder.assert_refuses(folder.life().arg("--fresh"), 2, &refusal);

    folder.life().arg("--resume").stop_after(1).run().succeeds();
    assert_eq!((values(topic.records()), other.records()), (vec![1, 2, 3, 4, 5, 6], vec![]));
}

#[test]
fn a_rewind_publishes_what_its_savepoint_had_not() {
    let (topic, mut server) = (Broker::shared().topic("rewound", 1), Server::new(&[]));
    let saved = server.folder.path("files/saved");
    died_before_publishing(&topic).weir(["savepoint", "create", STATE]).arg(&saved).run().succeeds();
    server.api.submit(&counting(BRISK, &topic)).is(201);
    server.wait_for("job", "its own numbers", |job| job["steps"][1]["records_out"].as_i64() > Some(5));
    server.api.post("stop", json!({})).is(200);
    server.api.post("start", json!({ "from_savepoint": saved })).is(200);
    server.api.post("stop", json!({})).is(200);
    assert_eq!(values(topic.records())[..11], [1, 1, 2, 2, 3, 3, 4, 4, 5, 5, 6]);
}
