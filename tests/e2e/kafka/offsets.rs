//! Where the source starts and ends, what it passes over, and what it tells its group.

use serde_json::{Value, json};

use super::broker::{Broker, Topic, unique};
use super::jobs::{next_values, numbered, printing_numbers, values};
use crate::support::Running;

/// All that a bounded source with these options reads.
#[track_caller]
fn read(topic: &Topic, options: &str) -> Vec<i64> {
    values(printing_numbers(topic, &format!("end: latest, {options}")).life().run().succeeds().records())
}

fn committed(group: &str) -> Value {
    Broker::shared().ask(json!({ "do": "committed", "group": group }))
}

#[track_caller]
fn wait_for_offsets(running: &mut Running, group: &str, offsets: &Value) {
    running.wait_for("the group's offsets", |_| (committed(group) == *offsets).then_some(()));
}

#[test]
fn each_start_begins_where_it_says() {
    let (topic, group) = (Broker::shared().topic("starts", 2), unique("group"));
    let at_second = |(mut message, second): (Value, i64)| {
        message["timestamp"] = (1_700_000_000_000 + second * 1000).into();
        message
    };
    topic.send(numbered(0, 1..=4).zip(0..).chain(numbered(1, 5..=6).zip(0..)).map(at_second));
    let all = [1, 2, 3, 4, 5, 6];
    assert_eq!(read(&topic, ""), all);
    assert_eq!(read(&topic, &format!("group: {}", unique("new"))), all);
    assert_eq!(read(&topic, "start: latest"), [0; 0]);
    assert_eq!(read(&topic, "start: 2023-11-14T22:13:21Z"), [2, 3, 4, 6]);
    // The second partition has nothing so late.
    assert_eq!(read(&topic, "start: 2023-11-14T22:13:22.500Z"), [4]);
    for (start, expected) in [("", &all[3..]), ("start: committed", &all[3..]), ("start: earliest", &all)] {
        let group = unique(&group);
        topic.ask("commit", json!({ "group": group, "offsets": [3] }));
        assert_eq!(read(&topic, &format!("group: {group}, {start}")), expected);
    }
}

#[test]
fn a_source_that_started_at_the_latest_misses_nothing_that_came_while_it_was_down() {
    let topic = Broker::shared().topic("latest", 2);
    topic.send(numbered(0, 1..=3));
    let folder = printing_numbers(&topic, "start: latest");
    let mut running = folder.life().spawn();
    running.wait_for_manifests(&folder, 3);
    assert_eq!(running.interrupt().stdout, "");

    topic.send(numbered(0, 4..=5).chain(numbered(1, 6..=7)));
    let mut running = folder.life().parallelism(2).spawn();
    assert_eq!(next_values(&mut running, 4), [4, 5, 6, 7]);
    assert_eq!(running.interrupt().stdout, "");
}

#[test]
fn the_committed_offset_is_the_next_to_read_and_a_resume_goes_by_the_checkpoint() {
    let (topic, group) = (Broker::shared().topic("commits", 2), unique("group"));
    let offsets = |first: i64, second: i64| json!({ format!("{topic}/0"): first, format!("{topic}/1"): second });
    topic.send(numbered(0, 1..=3).chain(numbered(1, 4..=5)));
    let folder = printing_numbers(&topic, &format!("group: {group}"));
    let mut running = folder.life().spawn();
    assert_eq!(next_values(&mut running, 5), [1, 2, 3, 4, 5]);
    wait_for_offsets(&mut running, &group, &offsets(3, 2));
    running.interrupt();

    topic.ask("commit", json!({ "group": group, "offsets": [0, 0] }));
    topic.send(numbered(0, 6..=6).chain(numbered(1, 7..=7)));
    assert_eq!(values(folder.life().stop_after(2).run().succeeds().records()), [6, 7]);
    assert_eq!(committed(&group), offsets(4, 3), "after a stop");

    topic.send(numbered(1, 8..=8));
    assert_eq!(read(&topic, &format!("group: {group}")), [8]);
    assert_eq!(committed(&group), offsets(4, 4), "after the end");
}

#[test]
fn nothing_is_committed_ahead_of_a_checkpoint() {
    let (topic, group) = (Broker::shared().topic("early", 1), unique("group"));
    topic.send(numbered(0, 1..=3));
    let folder = printing_numbers(&topic, &format!("group: {group}, end: latest"));
    folder.edit("30ms", "1h");
    folder.life().dies_at("barrier-passed", 1);
    assert_eq!(committed(&group), json!({}));
}

#[test]
fn the_end_stays_where_it_was_when_the_run_began() {
    let topic = Broker::shared().topic("ends", 3);
    topic.send(numbered(0, 1..=50).chain(numbered(1, 51..=100)));
    let folder = printing_numbers(&topic, "end: latest");
    let mut records = folder.life().stop_after(30).run().succeeds().records();
    assert_eq!(records.len(), 30);

    topic.ask("grow", json!({ "partitions": 4 }));
    topic.send((0..4).flat_map(|partition| numbered(partition, 900..=901)));
    records.extend(folder.life().parallelism(2).run().exits(0, &["resuming", "job finished"]).records());
    assert_eq!(values(records), Vec::from_iter(1..=100));
}

#[test]
fn a_bounded_source_ends_on_an_empty_topic_a_marker_or_an_aborted_or_open_transaction() {
    let topic = Broker::shared().topic("tails", 1);
    assert_eq!(read(&topic, ""), [0; 0]);
    topic.transact("commit", numbered(0, 1..=2));
    assert_eq!(read(&topic, ""), [1, 2]);
    topic.transact("abort", numbered(0, 3..=4));
    assert_eq!(read(&topic, ""), [1, 2]);
    topic.send(numbered(0, 5..=5));
    topic.transact("open", numbered(0, 6..=7));
    assert_eq!(read(&topic, ""), [1, 2, 5]);
    topic.end_transaction("commit");
    assert_eq!(read(&topic, ""), [1, 2, 5, 6, 7]);
    topic.ask("trim", json!({ "offset": topic.stable_end() }));
    assert_eq!(read(&topic, ""), [0; 0]);
}

#[test]
fn a_transaction_shows_only_once_it_is_committed() {
    let topic = Broker::shared().topic("transactions", 2);
    let folder = printing_numbers(&topic, "");
    let mut running = folder.life().spawn();
    topic.transact("abort", numbered(0, 1..=3));
    topic.transact("open", numbered(0, 4..=6));
    topic.send(numbered(1, 7..=7));
    assert_eq!(next_values(&mut running, 1), [7]);
    topic.end_transaction("abort");
    topic.transact("commit", numbered(0, 8..=9));
    assert_eq!(next_values(&mut running, 2), [8, 9]);
    assert_eq!(running.interrupt().stdout, "");
}

#[test]
fn an_offset_that_retention_has_removed_fails_the_job_unless_it_may_skip() {
    let topic = Broker::shared().topic("trimmed", 1);
    topic.send(numbered(0, 1..=10));
    let folder = printing_numbers(&topic, "end: latest");
    assert_eq!(values(folder.life().stop_after(3).run().succeeds().records()), [1, 2, 3]);
    topic.ask("trim", json!({ "offset": 6 }));
    let failed = folder.life().run().exits(1, &[&format!("{topic}/0"), "auto.offset.reset"]);
    assert_eq!(failed.stdout, "");

    folder.edit("end: latest", "end: latest, properties: { auto.offset.reset: earliest }");
    assert_eq!(values(folder.life().arg("--resume").run().succeeds().records()), [7, 8, 9, 10]);
    // A new run has lost nothing, unless its group's offset says so.
    assert_eq!(read(&topic, ""), [7, 8, 9, 10]);
    let group = unique("group");
    topic.ask("commit", json!({ "group": group, "offsets": [2] }));
    printing_numbers(&topic, &format!("group: {group}")).life().run().exits(1, &["auto.offset.reset"]);
}
