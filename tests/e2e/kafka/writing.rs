//! What the sink makes of a record, and when it shows.

use std::collections::BTreeMap;
use std::io::Write;

use serde_json::{Value, json};

use super::broker::{Broker, Topic, unique};
use super::jobs::{BRISK, assert_same, job, sink, source, values, writing};
use crate::lives::SELDOM;
use crate::probes::numbers;

const ORDER: &str = "schema: { user: string, raw: bytes, n: int64, at: timestamp, note: string }, \
    records: [{ user: zoë, raw: aGk=, n: 7, at: 1700000000123 }]";

#[test]
fn key_value_headers_and_time_come_from_fields() {
    let topic = Broker::shared().topic("shaped", 1);
    let whole = r#"{"user":"zoë","raw":"aGk=","n":7,"at":"2023-11-14T22:13:20.123Z","note":null}"#;
    let cases = [
        ("", json!({ "key": null, "payload": whole, "headers": null })),
        (
            "key: user, value: [n], timestamp: at",
            json!({ "key": "zoë", "payload": r#"{"n":7}"#, "ts": 1_700_000_000_123_i64 }),
        ),
        ("key: raw, value: [user], format: text", json!({ "key": "hi", "payload": "zoë" })),
        ("key: n, headers: [user, n]", json!({ "key": "7", "payload": whole, "headers": ["user", "zoë", "n", "7"] })),
        (
            "key: [user, n], headers: { greeting: raw }",
            json!({ "key": r#"{"user":"zoë","n":7}"#, "headers": ["greeting", "hi"] }),
        ),
        ("key: note, headers: [note]", json!({ "key": null, "headers": ["note", null] })),
    ];
    let before = jiff::Timestamp::now().as_millisecond();
    cases.iter().for_each(|(options, _)| drop(writing(ORDER, &topic, options).life().run().succeeds()));
    let messages = topic.messages();
    assert_eq!(messages.len(), cases.len());
    assert!(messages[0]["ts"].as_i64() >= Some(before));
    for (message, (options, expected)) in messages.iter().zip(&cases) {
        for (part, expected) in expected.as_object().unwrap() {
            assert_eq!(message[part], *expected, "the {part} with `{options}`");
        }
    }
}

#[test]
fn a_copy_of_a_topic_has_its_keys_headers_and_times_and_its_keys_where_java_put_them() {
    let [original, copy] = ["original", "copy"].map(|stem| Broker::shared().topic(stem, 7));
    // The hash takes four bytes at a time, so keys have every length, down to none.
    let message = |at: usize| {
        let (key, headers) =
            (format!("{}{at}", "é".repeat(at % 5)), json!([["a", at.to_string()], ["b", null], ["a", ""]]));
        let key = if at == 0 { "" } else { &key };
        json!({ "key": key, "value": format!("v{at}"), "headers": headers, "timestamp": at + 1 })
    };
    original.send((0..300).map(message));
    let reader = source(&original, "format: text, end: latest, metadata: [key, headers, timestamp]");
    let writer = sink(&copy, "format: text, value: [line], key: key, headers: headers, timestamp: timestamp");
    job("", &[&reader, &writer]).life().parallelism(3).run().succeeds();

    let by_key = |topic: &Topic| {
        let parts = |message: &Value| ["partition", "payload", "headers", "ts"].map(|part| message[part].clone());
        BTreeMap::from_iter(topic.messages().iter().map(|message| (message["key"].to_string(), parts(message))))
    };
    assert_eq!((by_key(&copy), copy.messages().len()), (by_key(&original), 300));
}

#[test]
fn the_partitioner_is_the_one_that_a_property_names() {
    // The CRC-32 and the FNV-1a of "a".
    for (name, hash) in [("consistent_random", 0xe8b7_be43), ("fnv1a", 0xe40c_292c_u32.cast_signed().unsigned_abs())] {
        let topic = Broker::shared().topic("hashed", 11);
        let options = format!("key: user, properties: {{ partitioner: {name} }}");
        writing("records: [{ user: a }]", &topic, &options).life().run().succeeds();
        assert_eq!(topic.messages()[0]["partition"], hash % 11, "{name}");
    }
}

#[test]
fn each_codec_fits_a_record_into_a_topic_that_would_not_take_it_plain() {
    let topic = Broker::shared().topic_with("packed", 1, json!({ "max.message.bytes": 20_000 }));
    let codecs = ["gzip", "snappy", "LZ4", "zstd", "zstd, compression.level: 9"];
    let lines = ["first".into(), "again ".repeat(30_000), "last".into()].map(|line: String| json!({ "line": line }));
    for codec in codecs {
        let writer = sink(&topic, &format!("properties: {{ compression.type: {codec} }}"));
        let folder = job("", &["source: { type: file, path: in.jsonl }", &writer]);
        folder.write("in.jsonl", String::from_iter(lines.iter().map(|line| format!("{line}\n"))));
        folder.life().parallelism(1).run().succeeds();
    }
    assert!(topic.records() == vec![lines; codecs.len()].concat());
}

#[test]
fn times_may_go_back_as_far_as_1970() {
    let topic = Broker::shared().topic("timed", 1);
    let records = "records: [{ at: 1700000000123 }, { at: 0 }, { at: -1 }, { at: 5 }]";
    let folder = writing(records, &topic, "timestamp: at");
    folder.life().parallelism(1).run().exits(1, &["before 1970", "\"at\":-1"]);
    folder.edit("id: out", "id: out, on_error: dead_letter");
    folder.life().parallelism(1).arg("--resume").run().succeeds();
    assert_eq!(numbers(topic.messages(), "ts"), [1_700_000_000_123, 0, 5]);
}

#[test]
fn writing_goes_on_exactly_when_a_leader_and_coordinator_dies() {
    let [first, second] = Broker::pair();
    let topics = ["exact", "prompt"].map(|stem| first.topic(stem, 4));
    let steps = [
        "id: in, source: { type: sequence, from: 1, rate: 5000 }",
        &sink(&topics[0], "key: value"),
        &format!("input: in, {}", sink(&topics[1], "key: value, delivery: at_least_once")),
    ];
    let folder = job(BRISK, &steps);
    let mut running = folder.life().parallelism(4).spawn();
    running.wait_for("output", |_| topics.iter().all(|topic| topic.stable_end() > 2000).then_some(()));
    second.kill();
    let ends = topics.each_ref().map(|topic| (topic, topic.stable_end() + 5000));
    running.wait_for("more output", |_| ends.iter().all(|(topic, end)| topic.stable_end() > *end).then_some(()));
    running.interrupt();
    let [exact, prompt] = topics.each_ref().map(|topic| values(topic.records()));
    assert_same(&exact, &Vec::from_iter(1..=exact.len().max(5000) as i64), "exactly once");
    assert_same(&prompt, &exact, "at least once, which a new leader gives no cause to repeat");
}

#[test]
fn a_keys_records_stay_in_order() {
    let topic = Broker::shared().topic("ordered", 3);
    let folder = job(
        "checkpoint: { interval: 5ms }",
        &[
            "source: { type: file, path: in.csv }",
            "id: counts, key_by: [user], aggregate: { n: count() }",
            &sink(&topic, "key: user"),
        ],
    );
    folder.write("in.csv", format!("user\n{}", "ann\nbob\ncem\ndan\neve\n".repeat(4000)));
    folder.life().parallelism(3).stop_after(7000).dies_at("service-written", 1);
    folder.life().parallelism(4).dies_at("service-committed", 1);
    folder.life().parallelism(2).run().succeeds();
    let records = topic.records();
    for user in ["ann", "bob", "cem", "dan", "eve"] {
        let counts = numbers(records.iter().filter(|record| record["user"] == user).cloned(), "n");
        assert_same(&counts, &Vec::from_iter(1..=4000), user);
    }
}

#[test]
fn at_least_once_shows_at_once_and_exactly_once_after_the_checkpoint() {
    let broker = Broker::shared();
    let ([prompt, exact], progress) = (["prompt", "exact"].map(|stem| broker.topic(stem, 1)), unique("progress"));
    let folder = job(
        SELDOM,
        &[
            "id: lines, source: { type: socket, address: '${ADDRESS}' }",
            &sink(&exact, &format!("progress_topic: {progress}")),
            &format!("input: lines, {}", sink(&prompt, "delivery: at_least_once")),
        ],
    );
    let (mut running, mut peer) = folder.life().parallelism(1).connected();
    peer.write_all(b"first\n").unwrap();
    running.wait_for("the record", |_| (prompt.stable_end() > 0).then_some(()));
    assert!(exact.stable_end() == 0 && !exact.has_open_transaction());
    running.interrupt();
    assert_eq!([prompt.records(), exact.records()], [[json!({ "line": "first" })], [json!({ "line": "first" })]]);

    let progress = Topic { broker, name: progress, partitions: 1 };
    assert_eq!(progress.ask("config", json!({ "name": "cleanup.policy" })), "compact");
    assert!(!progress.messages().is_empty());
}

#[test]
fn at_least_once_loses_nothing_in_a_crash() {
    let topic = Broker::shared().topic("repeated", 2);
    let numbers = "source: { type: sequence, from: 1, to: 20000, rate: 40000 }";
    let folder = job("checkpoint: { interval: 5ms }", &[numbers, &sink(&topic, "delivery: at_least_once")]);
    folder.life().dies_at("manifest-written", 4);
    folder.life().dies_at("barrier-passed", 2);
    folder.life().run().exits(0, &["resuming"]);
    let mut values = values(topic.records());
    values.dedup();
    assert_same(&values, &Vec::from_iter(1..=20000), &topic.name);
}

#[test]
fn a_marker_behind_another_jobs_open_transaction_is_waited_for() {
    let topic = Broker::shared().topic("behind", 1);
    let progress = Broker::shared().topic_with("progress", 1, json!({ "cleanup.policy": "compact" }));
    progress.transact("open", [json!({ "key": "another-lane", "value": "1" })]);
    let folder = writing("records: [1, 2]", &topic, &format!("progress_topic: {progress}"));
    folder.life().dies_at("service-committed", 1);
    let mut running = folder.life().spawn();
    running.wait_for("the reason", |running| running.stderr().contains("a transaction is open").then_some(()));
    progress.end_transaction("abort");
    running.finish().succeeds();
    assert_eq!(values(topic.records()), [1, 2]);
}
