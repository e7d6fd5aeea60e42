//! Partitions as splits: how many there are, new ones, their watermarks and their lag.

use serde_json::{Value, json};

use super::broker::{Broker, Topic, unique};
use super::jobs::{BRISK, NUMBERS, job, job_text, next_values, numbered, printing_numbers, source, values};
use crate::probes::numbers;
use crate::server::harness::Server;

#[test]
fn any_number_of_partitions_is_read_in_order_at_any_parallelism() {
    for (partitions, subtasks) in [(2, [5, 3]), (70, [1, 4])] {
        let topic = Broker::shared().topic("wide", partitions);
        let own = |partition: usize| partition as i64 * 20..=partition as i64 * 20 + 19;
        topic.send((0..partitions).flat_map(|partition| numbered(partition, own(partition))));
        let folder = printing_numbers(&topic, "end: latest, metadata: [partition]");
        let mut records = folder.life().parallelism(subtasks[0]).stop_after(25).run().succeeds().records();
        records.extend(folder.life().parallelism(subtasks[1]).run().succeeds().records());
        for partition in 0..partitions {
            let read = records.iter().filter(|record| record["partition"] == partition).cloned();
            assert_eq!(numbers(read, "value"), Vec::from_iter(own(partition)));
        }
    }
}

#[test]
fn new_partitions_and_topics_that_match_are_read_from_their_beginning() {
    let (broker, stem) = (Broker::shared(), unique("family"));
    let (first, stranger) = (broker.topic(&stem, 1), broker.topic(&format!("no-{stem}"), 1));
    first.send(numbered(0, 0..=0));
    let folder = printing_numbers(&first, "start: latest, watch: 50ms");
    folder.edit(&first.name, &format!("'{stem}-[0-9]+'"));
    let mut running = folder.life().parallelism(2).spawn();
    running.wait_for_manifests(&folder, 3);

    stranger.send(numbered(0, 99..=99));
    first.ask("grow", json!({ "partitions": 3 }));
    first.send((0..3).flat_map(|partition| numbered(partition, partition as i64 + 1..=partition as i64 + 1)));
    broker.topic(&stem, 1).send(numbered(0, 4..=5));
    assert_eq!(next_values(&mut running, 5), [1, 2, 3, 4, 5]);
    assert_eq!(running.interrupt().stdout, "");

    // So are those that came while it was down.
    first.ask("grow", json!({ "partitions": 4 }));
    first.send(numbered(3, 6..=6));
    broker.topic(&stem, 1).send(numbered(0, 7..=7));
    let mut running = folder.life().parallelism(3).spawn();
    assert_eq!(next_values(&mut running, 2), [6, 7]);
    assert_eq!(running.interrupt().stdout, "");
}

#[test]
fn a_list_of_topics_is_read_as_one_stream() {
    let [first, second] = ["first", "second"].map(|stem| Broker::shared().topic(stem, 1));
    first.send(numbered(0, 1..=2));
    second.send(numbered(0, 3..=4));
    let folder = printing_numbers(&first, "end: latest");
    folder.edit(&first.name, &format!("[{first}, {second}]"));
    assert_eq!(values(folder.life().run().succeeds().records()), [1, 2, 3, 4]);
}

/// Counts numbers in windows of ten, taking them for times.
pub fn windows(topic: &Topic, time_options: &str) -> String {
    let time = format!("event_time: {{ field: value, max_out_of_orderness: 0s, {time_options} }}");
    let count = "id: tens, window: { tumbling: 10ms }, aggregate: { value: count() }";
    job_text(
        BRISK,
        &[&format!("id: in, {}", source(topic, &format!("{NUMBERS}, {time}"))), count, "sink: { type: print }"],
    )
}

#[test]
fn an_empty_partition_holds_every_window_back_and_the_job_names_it() {
    let topic = Broker::shared().topic("stalled", 2);
    topic.send(numbered(0, 0..=25));
    let (folder, split) = (job("", &[]).with("job.yaml", windows(&topic, "")), format!("{topic}/1"));
    let mut running = folder.life().spawn();

    let mut server = Server::new(&[]);
    server.api.submit(&windows(&topic, "")).is(201);
    let held = server.wait_for("job", "the split that holds it", |job| {
        let held_by = &job["steps"][0]["held_by"];
        job["steps"][0]["records_out"] == 26 && held_by["split"] == split && held_by["silent_seconds"].is_f64()
    });
    assert_eq!(held["steps"][2]["records_in"], 0);

    let patient = job("", &[]).with("job.yaml", windows(&topic, "idle_timeout: 1s"));
    assert_eq!(next_values(&mut patient.life().spawn(), 2), [10, 10]);

    running.wait_for("a note that names the split", |running| running.stderr().contains(&split).then_some(()));
    // With a watermark of its own, it is not late for being behind the other.
    topic.send(numbered(1, 5..=20));
    assert_eq!(next_values(&mut running, 2), [15, 20]);
    assert_eq!(running.interrupt().stdout, "");
}

#[test]
fn lag_counts_the_offsets_that_are_yet_to_be_read() {
    let topic = Broker::shared().topic("lagging", 2);
    let (listener, address) = crate::support::listen();
    let (count, padding) = (3000, "x".repeat(10_000));
    let message = |at: usize| json!({ "partition": at % 2, "value": padding });
    topic.ask("send", json!({ "messages": Vec::from_iter((0..count).map(message)), "transaction": "commit" }));
    let mut server = Server::new(&[]);
    // A peer that does not read holds the source back.
    let steps = [
        &format!("id: in, {}", source(&topic, "format: text")),
        &format!("sink: {{ type: socket, address: '{address}' }}"),
    ];
    server.api.submit(&job_text("checkpoint: { interval: 1h }", &steps.map(String::as_str))).is(201);
    let mut peer = server.running.accept(&listener);

    let step = |job: &Value, field: &str| job["steps"][0][field].as_u64();
    server.wait_for("job", "the lag", |job| match (step(job, "records_out"), step(job, "lag")) {
        // Each partition ends with the transaction's marker.
        (Some(read @ 1..), Some(lag @ 100..)) => (count..=count + 2).contains(&((read + lag) as usize)),
        _ => false,
    });
    let metric = |server: &Server| {
        let text = server.api.send("GET", "/metrics", "").text;
        let line = text.lines().find(|line| line.starts_with("weir_step_lag") && line.contains("step=\"in\""));
        line.unwrap_or_else(|| panic!("no lag in:\n{text}")).rsplit(' ').next().unwrap().parse::<f64>().unwrap()
    };
    assert!(metric(&server) > 0.0);

    std::thread::spawn(move || std::io::copy(&mut peer, &mut std::io::sink()));
    server
        .wait_for("job", "no lag", |job| step(job, "records_out") == Some(count as u64) && step(job, "lag") == Some(0));
    assert_eq!(metric(&server), 0.0);
}
