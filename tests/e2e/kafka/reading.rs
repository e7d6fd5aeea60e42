//! What the source makes of a message: formats, codecs, metadata, tombstones, and one that it cannot read.

use serde_json::{Value, json};

use super::broker::Broker;
use super::jobs::{numbered, printing, printing_numbers, values, writing};
use crate::support::rows;

#[test]
fn each_format_is_read_and_written() {
    let (pair, record) = ("{ name: string, n: int64 }", json!({ "name": "zoë, \"z\"\nx", "n": 7 }));
    for (format, schema, record, payload) in [
        ("json", pair, record.clone(), r#"{"name":"zoë, \"z\"\nx","n":7}"#.as_bytes()),
        ("csv", pair, record, "\"zoë, \"\"z\"\"\nx\",7".as_bytes()),
        ("text", "{ line: string }", json!({ "line": "two\nlines, ë" }), "two\nlines, ë".as_bytes()),
        ("bytes", "{ data: bytes }", json!({ "data": "AP8K" }), b"\0\xff\n"),
    ] {
        let [input, output] = ["from-java", "to-kcat"].map(|stem| Broker::shared().topic(stem, 1));
        input.send([json!({ "value": payload }), json!({ "value": payload })]);
        let reader = printing(&input, &format!("format: {format}, schema: {schema}, end: latest"));
        assert_eq!(reader.life().run().succeeds().records(), [record.clone(), record.clone()]);

        let collection = format!("schema: {schema}, records: [{record}, {record}]");
        writing(&collection, &output, &format!("format: {format}")).life().run().succeeds();
        assert_eq!(output.kcat(&["-D", "|"]), [payload, b"|"].concat().repeat(2), "as {format}");
    }
}

#[test]
fn what_java_has_compressed_is_read() {
    let topic = Broker::shared().topic("packed", 1);
    for (codec, first) in ["gzip", "snappy", "lz4", "zstd"].into_iter().zip((0..).step_by(500)) {
        let messages = Vec::from_iter(numbered(0, first..=first + 499));
        topic.ask("send", json!({ "messages": messages, "properties": { "compression.type": codec } }));
    }
    // The stop falls within a compressed batch.
    let folder = printing_numbers(&topic, "end: latest");
    let lives = [folder.life().stop_after(777), folder.life()];
    assert_eq!(
        values(lives.into_iter().flat_map(|life| life.run().succeeds().records()).collect()),
        Vec::from_iter(0..2000)
    );
}

#[test]
fn each_kind_of_metadata_becomes_a_field() {
    let topic = Broker::shared().topic("described", 2);
    let (value, headers) = (r#"{"value":1}"#, json!([["trace", "a"], ["none", null], ["trace", "b"]]));
    let time = 1_700_000_000_123_i64;
    topic.send([
        json!({ "partition": 1, "value": value, "timestamp": time, "key": "zoë", "headers": headers }),
        json!({ "partition": 1, "value": value, "timestamp": 0 }),
    ]);
    let all = "[key, key_bytes, headers, headers_bytes, headers.trace, timestamp, topic, partition, offset, tombstone]";
    let trace = |value: &str| json!({ "key": "trace", "value": value });
    let listed = |a: &str, b: &str| json!([trace(a), { "key": "none", "value": null }, trace(b)]);
    let expected = [
        json!({
            "value": 1, "key": "zoë", "key_bytes": "em/Dqw==", "headers": listed("a", "b"),
            "headers_bytes": listed("YQ==", "Yg=="), "trace": "b", "timestamp": "2023-11-14T22:13:20.123Z",
            "topic": topic.name, "partition": 1, "offset": 0, "tombstone": false,
        }),
        json!({
            "value": 1, "key": null, "key_bytes": null, "headers": [], "headers_bytes": [], "trace": null,
            "timestamp": "1970-01-01T00:00:00Z", "topic": topic.name, "partition": 1, "offset": 1, "tombstone": false,
        }),
    ];
    let read = |metadata: &str| {
        printing_numbers(&topic, &format!("end: latest, metadata: {metadata}")).life().run().succeeds().records()
    };
    assert_eq!(read(all), expected);
    assert_eq!(read("{ user: key, id: headers.trace }")[0], json!({ "value": 1, "user": "zoë", "id": "b" }));
}

#[test]
fn a_tombstone_is_counted_and_skipped_or_kept() {
    let topic = Broker::shared().topic("graves", 1);
    topic.send([json!({ "key": "a", "value": r#"{"value":1}"# }), json!({ "key": "a" }), json!({ "key": "b" })]);
    let skipped = printing_numbers(&topic, "end: latest").life().run().exits(0, &["2 records had no value"]);
    assert_eq!(skipped.records(), [json!({ "value": 1 })]);
    let kept = printing_numbers(&topic, "end: latest, tombstones: keep, metadata: [key, tombstone]").life().run();
    assert_eq!(
        rows(kept.succeeds().records(), &["key", "value", "tombstone"]),
        ["a 1 false", "a null true", "b null true"]
    );
}

#[test]
fn a_message_that_cannot_be_read_follows_on_error() {
    let topic = Broker::shared().topic("rough", 1);
    let good = r#"{"value":9}"#;
    let bad = [
        json!({ "value": "{\"value\":" }),
        json!({ "value": "" }),
        json!({ "value": format!("{good}\n{good}") }),
        json!({ "value": good, "key": [255] }),
        json!({ "value": good, "headers": [["trace", [255]]] }),
    ];
    topic.send(numbered(0, 1..=2).chain(bad).chain(numbered(0, 3..=4)));
    let options = "end: latest, metadata: [key, headers, offset]";
    printing_numbers(&topic, options).life().run().exits(1, &[&format!("{topic}/0@2"), "on_error"]);

    let folder = printing_numbers(&topic, options);
    folder.edit("id: in", "id: in, on_error: dead_letter");
    assert_eq!(rows(folder.life().run().succeeds().records(), &["value", "offset"]), ["1 0", "2 1", "3 7", "4 8"]);
    let letters: Vec<Value> = folder.records(".weir/job/dead-letters/in").collect();
    assert_eq!(rows(letters, &["position"]), Vec::from_iter((2..=6).map(|offset| format!("{topic}/0@{offset}"))));
}
