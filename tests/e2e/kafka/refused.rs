//! Records that a topic will never take, with and without the right to ask for its settings.

use std::collections::BTreeSet;

use serde_json::json;

use super::access::{login, sink_rights};
use super::broker::{Broker, Topic};
use super::jobs::{assert_same, job, printing_numbers, sink};
use crate::probes::numbers;
use crate::support::Folder;

const COUNT: i64 = 12;
const LARGE: [i64; 3] = [5, 6, COUNT];
const LETTERS: &str = ".weir/job/dead-letters/out";

fn narrow_topic() -> Topic<'static> {
    Broker::shared().topic_with("narrow", 1, json!({ "max.message.bytes": 2000 }))
}

/// A job that writes records with these lengths of text, which no codec shrinks much.
fn writer(topic: &Topic, may_describe: bool, lengths: impl Iterator<Item = usize>) -> Folder {
    let mut rights = sink_rights(&topic.name, "weir-progress");
    rights.extend(may_describe.then_some(["topic", &topic.name, "describe_configs"]));
    let properties = format!("properties: {{ {} }}", login(&topic.broker.add_user(&rights)));
    let reader = "source: { type: file, path: in.csv, schema: { value: int64, text: string } }";
    let folder = job("", &[reader, &format!("id: out, {}", sink(topic, &properties))]);
    folder.edit(&topic.broker.address(), &topic.broker.address_for("SASL_PLAINTEXT"));
    let mut random = fastrand::Rng::with_seed(1);
    let mut text = |length: usize| String::from_iter((0..length).map(|_| random.alphanumeric()));
    let rows = String::from_iter((1..).zip(lengths).map(|(value, length)| format!("{value},{}\n", text(length))));
    folder.with("in.csv", format!("value,text\n{rows}"))
}

fn some_large() -> impl Iterator<Item = usize> {
    (1..=COUNT).map(|value| if LARGE.contains(&value) { 5000 } else { 10 })
}

#[track_caller]
fn assert_holds(topic: &Topic, expected: impl Iterator<Item = i64>) {
    assert_same(&numbers(topic.records(), "value"), &Vec::from_iter(expected), &topic.name);
}

#[track_caller]
fn assert_set_aside_once(folder: &Folder, topic: &Topic) {
    assert_holds(topic, (1..=COUNT).filter(|value| !LARGE.contains(value)));
    let letters = Vec::from_iter(folder.records(LETTERS));
    assert_eq!(letters.len(), LARGE.len());
    for (letter, value) in letters.iter().zip(LARGE) {
        assert!(letter["record"].as_str().unwrap().contains(&format!("\"value\":{value},")), "{letter}");
        assert!(letter["error"].as_str().unwrap().contains("too large"), "{letter}");
    }
}

#[test]
fn a_record_that_is_too_large_stops_the_job_until_the_cause_is_mended() {
    for may_describe in [true, false] {
        let topic = narrow_topic();
        let folder = writer(&topic, may_describe, some_large());
        for _ in 0..2 {
            folder.life().run().exits(1, &["step `out`", "too large", "\"value\":5,", "dead_letter"]);
        }
        topic.settle();
        if may_describe {
            topic.ask("configure", json!({ "config": { "max.message.bytes": 10_000 } }));
            folder.life().run().succeeds();
            assert_holds(&topic, 1..=COUNT);
        } else {
            folder.edit("id: out", "id: out, on_error: dead_letter");
            folder.life().arg("--resume").run().succeeds();
            assert_set_aside_once(&folder, &topic);
        }
    }
}

#[test]
fn a_record_that_is_too_large_becomes_one_dead_letter_whenever_the_job_dies() {
    for may_describe in [true, false] {
        let topic = narrow_topic();
        let folder = writer(&topic, may_describe, some_large());
        folder.edit("id: out", "id: out, on_error: dead_letter");
        folder.life().dies_at("service-written", 1);
        folder.life().dies_at("service-committed", 1);
        folder.life().run().succeeds();
        assert_set_aside_once(&folder, &topic);
    }
}

#[test]
fn many_small_records_all_fit_into_a_topic_that_takes_only_small_batches() {
    for (may_describe, delivery) in [(true, "exactly_once"), (false, "exactly_once"), (false, "at_least_once")] {
        let topic = narrow_topic();
        let folder = writer(&topic, may_describe, (0..3000).map(|at| if at % 500 == 0 { 1800 } else { 30 }));
        folder.edit("properties", &format!("delivery: {delivery}, properties"));
        folder.life().parallelism(1).run().succeeds();
        let mut found = numbers(topic.records(), "value");
        if delivery == "at_least_once" {
            found = Vec::from_iter(BTreeSet::from_iter(found));
        }
        assert_same(&found, &Vec::from_iter(1..=3000), delivery);
    }
}

#[test]
fn a_record_beyond_a_megabyte_goes_through_a_topic_that_takes_it() {
    let topic = Broker::shared().topic_with("roomy", 1, json!({ "max.message.bytes": 4_000_000 }));
    writer(&topic, true, [10, 3_000_000, 10].into_iter()).life().run().succeeds();
    assert_holds(&topic, 1..=3);
    let reader = printing_numbers(&topic, "end: latest");
    assert_eq!(reader.life().run().succeeds().values(), [1, 2, 3]);
}

#[test]
fn a_compacted_topic_refuses_a_record_without_a_key() {
    for may_describe in [true, false] {
        let topic = Broker::shared().topic_with("compacted", 1, json!({ "cleanup.policy": "compact" }));
        let folder = writer(&topic, may_describe, [5, 0, 5].into_iter());
        folder.edit("properties", "key: text, properties");
        folder.edit("id: out", "id: out, on_error: dead_letter");
        folder.life().parallelism(1).run().succeeds();
        assert_holds(&topic, [1, 3].into_iter());
        assert_eq!(folder.records(LETTERS).count(), 1);
    }
}
