//! Small jobs that read or write a topic.

use std::ops::RangeInclusive;

use serde_json::{Value, json};

use super::broker::Topic;
use crate::probes::{numbers, sorted};
use crate::support::{Folder, Running};

/// The schema of [`numbered`] messages.
pub const NUMBERS: &str = "schema: { value: int64 }";

/// Checkpoints that leave time for a transaction between them.
pub const BRISK: &str = "checkpoint: { interval: 30ms }";

/// A message for each number, in this partition.
pub fn numbered(partition: usize, values: RangeInclusive<i64>) -> impl Iterator<Item = Value> {
    values.map(move |value| json!({ "partition": partition, "value": json!({ "value": value }).to_string() }))
}

pub fn source(topic: &Topic, options: &str) -> String {
    format!("source: {{ type: kafka, brokers: '{}', topics: {topic}, {options} }}", topic.broker.address())
}

pub fn sink(topic: &Topic, options: &str) -> String {
    format!("sink: {{ type: kafka, brokers: '{}', topic: {topic}, {options} }}", topic.broker.address())
}

/// The job `job`, with these top-level keys. Each step is the inside of a mapping.
pub fn job_text(settings: &str, steps: &[&str]) -> String {
    let steps = String::from_iter(steps.iter().map(|step| format!("- {{ {step} }}\n")));
    format!("name: job\n{settings}\nsteps:\n{steps}")
}

pub fn job(settings: &str, steps: &[&str]) -> Folder {
    Folder::new().with("job.yaml", job_text(settings, steps))
}

/// A job whose step `in` reads a topic with these options, and that prints the records.
pub fn printing(topic: &Topic, options: &str) -> Folder {
    job(BRISK, &[&format!("id: in, {}", source(topic, options)), "sink: { type: print }"])
}

/// The same for [`numbered`] messages.
pub fn printing_numbers(topic: &Topic, options: &str) -> Folder {
    printing(topic, &format!("{NUMBERS}, {options}"))
}

/// A job whose step `out` writes a collection, given by its keys, to a topic with these options.
pub fn writing(collection: &str, topic: &Topic, options: &str) -> Folder {
    job("", &[&format!("source: {{ type: collection, {collection} }}"), &format!("id: out, {}", sink(topic, options))])
}

/// The `value` of each record, sorted.
pub fn values(records: Vec<Value>) -> Vec<i64> {
    sorted(numbers(records, "value"))
}

/// Those of the next records that a job prints.
#[track_caller]
pub fn next_values(running: &mut Running, count: usize) -> Vec<i64> {
    values((0..count).map(|_| running.next_record()).collect())
}

/// Asserts that long lists are equal, and shows only their first difference.
#[track_caller]
pub fn assert_same<T: PartialEq + std::fmt::Debug>(found: &[T], expected: &[T], place: &str) {
    let difference = found.iter().zip(expected).find(|(found, expected)| found != expected);
    assert_eq!((difference, found.len()), (None, expected.len()), "in {place}");
}
