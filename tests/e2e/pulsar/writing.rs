//! What the sink writes, and that it loses nothing.

use std::collections::BTreeMap;

use serde_json::json;

use super::cluster::Cluster;
use crate::kafka::jobs::{BRISK, assert_same, job, values};
use crate::lives::SELDOM;
use crate::probes::{numbers, sorted};

#[test]
fn a_key_lands_where_javas_client_puts_it() {
    let [ours, javas] = ["ours", "javas"].map(|stem| Cluster::shared().topic(stem, 3));
    let keys = ["a", "b", "c", "a much longer key", "ключ", "🔑"];
    javas.ask("send", json!({ "keys": keys, "values": keys }));
    let records = json!(keys.map(|key| json!({ "key": key, "other": 1 })));
    let source = format!("source: {{ type: collection, records: {records} }}");
    let folder = job("", &[&source, &ours.sink("key: key, value: key, format: text")]);
    let checked = folder.weir(["check", "--connect", "job.yaml"]).run().succeeds();
    assert!(checked.stdout.contains("at least once: written at once, and again after a restart"), "{}", checked.stdout);
    folder.life().run().succeeds();
    for number in 0..3 {
        assert_eq!(sorted(ours.partition(number).messages()), sorted(javas.partition(number).messages()));
    }
}

#[test]
fn after_kills_every_record_is_there_and_only_what_followed_a_checkpoint_is_repeated() {
    let topic = Cluster::shared().topic("written", 2);
    let lines = String::from_iter((1..=6000).map(|value| format!("{}\n", json!({ "key": value % 5, "value": value }))));
    let folder =
        job(SELDOM, &["source: { type: file, path: in.jsonl }", &topic.sink("key: key")]).with("in.jsonl", lines);
    // Once a checkpoint is durable, all before it must be in the topic.
    folder.life().parallelism(2).stop_after(2500).dies_at("published", 1);
    assert_same(&values(topic.records()), &Vec::from_iter(1..=2500), "the first life");
    folder.life().parallelism(3).dies_at("service-written", 1);
    folder.life().parallelism(1).stop_after(1000).dies_at("barrier-passed", 1);
    folder.life().parallelism(2).run().succeeds();

    let (records, mut newest) = (topic.records(), BTreeMap::new());
    let mut found = values(records.clone());
    assert_same(&found[..2501], &Vec::from_iter(1..=2501), "what the checkpoint held");
    assert!(found.len() >= 7000, "the killed lives have written too");
    found.dedup();
    assert_same(&found, &Vec::from_iter(1..=6000), "the topic");
    for value in numbers(records, "value") {
        let before = newest.insert(value % 5, value).unwrap_or(0);
        assert!(value <= before + 5, "{value} has overtaken a record of its key");
    }
    assert_eq!(sorted(newest.into_values().collect()), Vec::from_iter(5996..=6000));
}

#[test]
fn a_record_that_is_too_large_for_the_broker_or_the_topic_is_refused() {
    let topic = Cluster::shared().topic("narrow", 0);
    topic.ask("limit", json!({ "bytes": 1000 }));
    let lines = ["a".into(), "x".repeat(6 << 20), "b".into(), "y".repeat(2000), "c".into()].join("\n");
    let steps = ["source: { type: file, path: in.txt, format: text }", &topic.sink("format: text")];
    let folder = job(&format!("{BRISK}\ndead_letters: letters"), &steps).with("in.txt", lines);
    folder.life().run().exits(1, &["has refused a record", "it is too large"]);
    folder.edit("id: out", "id: out, on_error: dead_letter");
    folder.life().arg("--fresh").run().succeeds();
    let mut written = sorted(topic.messages().into_iter().map(|(_, value)| value).collect());
    written.dedup();
    assert_eq!(written, ["a", "b", "c"]);
    assert_eq!(folder.published("letters/out").len(), 2);
}
