//! The forms in which messages come, and the source's splits.

use serde_json::{Value, json};

use super::cluster::{Cluster, numbered};
use crate::kafka::jobs::{BRISK, NUMBERS, job, next_values, values};
use crate::support::rows;

#[test]
fn plain_batched_compressed_and_chunked_messages_are_read_in_order() {
    let (topic, mut sent) = (Cluster::shared().topic("forms", 0), 0);
    for compression in ["NONE", "LZ4", "ZLIB", "ZSTD", "SNAPPY"] {
        for batch in [0, 1, 7] {
            topic.ask(
                "send",
                json!({ "values": numbered(sent + 1..=sent + 10), "batch": batch, "compression": compression }),
            );
            sent += 10;
        }
    }
    // The first takes two chunks of the broker's largest size. The second fits in one only while it is compressed.
    for compression in ["NONE", "ZSTD"] {
        sent += 1;
        let large = json!({ "padding": "x".repeat(6 << 20), "value": sent }).to_string();
        topic.ask("send", json!({ "values": [large], "compression": compression }));
    }
    assert_eq!(topic.backlog(), 5 * (10 + 10 + 2) + 2 + 1);
    assert_eq!(topic.printing("end: latest").life().run().succeeds().values(), Vec::from_iter(1..=sent));
    assert_eq!(topic.backlog(), 0);
}

#[test]
fn an_unreadable_message_follows_on_error_and_one_with_no_value_is_counted() {
    let topic = Cluster::shared().topic("mixed", 0);
    topic.ask("send", json!({ "values": [r#"{"value": 1}"#, null, "{oops", r#"{"value": 2}"#], "batch": 4 }));
    topic.ask("send", json!({ "values": [null] }));
    let source = topic.source(&format!("{NUMBERS}, end: latest"));
    job("", &[&source, "sink: { type: discard }"]).life().run().exits(1, &[&format!("{}@", topic.name), ":0:2"]);

    let folder = job("", &[&source, "sink: { type: file, path: out }", "input: in.errors, sink: { type: print }"]);
    let run = folder.life().run().exits(0, &["2 records had no value"]);
    assert_eq!(rows(run.records(), &["record"]), ["{oops"]);
    assert_eq!(values(folder.published("out")), [1, 2]);
}

#[test]
fn several_topics_and_partitions_that_are_added_later_are_read() {
    let (plain, grown) = (Cluster::shared().topic("plain", 0), Cluster::shared().topic("grown", 1));
    let folder = grown.printing("watch: 50ms");
    folder.edit(&grown.name, &format!("[{}, 'persistent://public/default/{}']", grown.name, plain.name));
    plain.send(1..=1, 0);
    grown.send(2..=2, 0);
    let mut running = folder.life().parallelism(2).spawn();
    assert_eq!(next_values(&mut running, 2), [1, 2]);
    grown.ask("grow", json!({ "partitions": 2 }));
    grown.partition(1).send(3..=3, 0);
    assert_eq!(next_values(&mut running, 1), [3]);
    running.interrupt();

    grown.ask("grow", json!({ "partitions": 3 }));
    (0..3).for_each(|number| grown.partition(number).send(4 + number as i64..=4 + number as i64, 0));
    assert_eq!(values(folder.life().parallelism(3).stop_after(3).run().succeeds().records()), [4, 5, 6]);
}

#[test]
fn each_partition_has_its_own_watermark_and_an_empty_one_steps_aside() {
    let topic = Cluster::shared().topic("timed", 3);
    let at = |seconds: &[i64]| Vec::from_iter(seconds.iter().map(|second| json!({ "at": second * 1000 }).to_string()));
    topic.partition(0).ask("send", json!({ "values": at(&[1, 100]), "batch": 2 }));
    topic.partition(1).ask("send", json!({ "values": at(&[2, 3, 4, 11]) }));
    let time = "event_time: { field: at, max_out_of_orderness: 0s, idle_timeout: 100ms }";
    let count = "id: count, window: { tumbling: 10s }, aggregate: { n: count() }";
    let folder =
        job(BRISK, &[&topic.source(&format!("schema: {{ at: timestamp }}, {time}")), count, "sink: { type: print }"]);
    assert_eq!(folder.life().parallelism(1).spawn().next_record()["n"], Value::from(4));
}
