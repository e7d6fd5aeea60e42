//! Turns records into messages, and queues them with a producer.
//!
//! They go in partition by partition. The client walks each partition's messages several times, which is cheap only if
//! they lie together in memory.

use std::sync::Arc;

use arrow_array::Array;
use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use rdkafka::error::RDKafkaErrorCode as Code;
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::BaseRecord;
use weir_record::{Batch, Result, Schema, Value};

use super::KafkaSink;
use super::client::Producer;
use super::faults::code_of;
use super::ffi::Sender;
use super::shape::Layout;
use crate::message::{Packer, Payloads};
use crate::service::Refusal;

/// What is known of the topic.
#[derive(Clone, Default)]
pub(super) struct Target {
    pub most_bytes: usize,
    pub is_compacted: bool,
    /// How many partitions it has; 0 if the client is to choose among them.
    pub partitions: usize,
    /// Those that have a leader.
    pub led: Vec<usize>,
}

/// For records of one schema.
pub(super) struct Outgoing {
    pub schema: Schema,
    topic: String,
    layout: Layout,
    packer: Packer,
    sender: Sender,
    producer: Arc<Producer>,
    keys: Payloads,
    values: Payloads,
    /// The rows for each partition.
    shares: Vec<Vec<usize>>,
}

impl Outgoing {
    pub fn new(sink: &KafkaSink, producer: &Arc<Producer>, schema: &Schema) -> Result<Self> {
        let (layout, (keys, values, shares)) = (sink.shape.layout(schema)?, Default::default());
        let (packer, sender) = (sink.packing.open(&layout.value.schema)?, Sender::new(producer, &sink.topic)?);
        let (schema, topic, producer) = (schema.clone(), sink.topic.clone(), producer.clone());
        Ok(Self { schema, topic, layout, packer, sender, producer, keys, values, shares })
    }

    /// Encodes some records and finds their partitions. It gives those that cannot be sent.
    pub fn prepare(&mut self, records: &Batch, target: &Target) -> Result<Vec<Refusal>> {
        let Self { layout, keys, values, shares, .. } = self;
        self.packer.encode(&layout.value.of(records)?, values);
        let has_key = !layout.key.paths.is_empty();
        if has_key {
            keys.of_fields(&layout.key.schema, &layout.key.of(records)?);
        }
        shares.resize_with(target.partitions.max(1), Vec::new);
        shares.iter_mut().for_each(Vec::clear);
        let any = fastrand::choice(&target.led).copied().filter(|&any| any < shares.len()).unwrap_or(0);
        let mut refusals = Vec::new();
        for row in 0..records.rows() {
            let mut refuse = |why: &str| refusals.push(Refusal { row, why: why.into() });
            match values.get(row).and(if has_key { keys.get(row) } else { Ok(None) }) {
                Ok(Some(key)) => shares[self.sender.partition_of(key, target.partitions)].push(row),
                Ok(None) if target.is_compacted => refuse("it has no key, which a compacted topic needs"),
                Ok(None) => shares[any].push(row),
                Err(why) => refuse(why),
            }
        }
        Ok(refusals)
    }

    /// Queues the records that were last prepared, and gives those that the client refuses. Its own failure is the inner
    /// error.
    pub fn send(&mut self, records: &Batch, target: &Target) -> Result<Result<Vec<Refusal>, Code>> {
        let (extras, has_key) = (Extras::of(&self.layout, records)?, !self.layout.key.paths.is_empty());
        let parts = |&row: &usize| {
            [has_key.then(|| self.keys.get(row).ok()).flatten(), self.values.get(row).ok()].map(Option::flatten)
        };
        let mut refusals = Vec::new();
        for (partition, rows) in self.shares.iter().enumerate().filter(|(_, rows)| !rows.is_empty()) {
            let partition = (target.partitions > 0).then_some(partition as i32);
            let failed = match &extras {
                None => self.sender.send(partition, rows.iter().map(parts)),
                Some(extras) => {
                    let send = |row| {
                        let ([key, payload], (headers, timestamp)) = (parts(row), extras.at(*row)?);
                        let record = BaseRecord { key, payload, partition, timestamp, ..BaseRecord::to(&self.topic) };
                        self.producer.send(record.headers(headers)).map_err(|(error, _)| code_of(&error))
                    };
                    rows.iter().enumerate().filter_map(|(at, row)| Some((at, send(row).err()?))).collect()
                }
            };
            for (at, code) in failed {
                let why = match code {
                    Code::MessageSizeTooLarge => {
                        format!("it is too large: the topic takes at most {} bytes", target.most_bytes)
                    }
                    Code::InvalidTimestamp => "its `timestamp` is not after 1970".into(),
                    Code::InvalidRecord => "one of its headers has no name".into(),
                    _ => return Ok(Err(code)),
                };
                refusals.push(Refusal { row: rows[at], why });
            }
        }
        Ok(Ok(refusals))
    }
}

/// Headers and times, with which the client takes messages only one by one.
struct Extras<'a> {
    named: Vec<(&'a str, Payloads)>,
    lists: Vec<Arc<dyn Array>>,
    times: Option<Arc<dyn Array>>,
}

impl<'a> Extras<'a> {
    fn of(layout: &'a Layout, records: &Batch) -> Result<Option<Self>> {
        let times = layout.timestamp.as_ref().map(|path| records.field(path)).transpose()?;
        let mut extras = Self { named: Vec::new(), lists: Vec::new(), times };
        for (name, pick) in &layout.headers {
            let (field, mut values) = (pick.of(records)?, Payloads::default());
            match name {
                Some(name) => {
                    values.of_fields(&pick.schema, &field);
                    extras.named.push((name, values));
                }
                None => extras.lists.extend_from_slice(field.columns()),
            }
        }
        Ok(Some(extras).filter(|it| it.times.is_some() || !layout.headers.is_empty()))
    }

    fn at(&self, row: usize) -> Result<(OwnedHeaders, Option<i64>), Code> {
        let mut headers = OwnedHeaders::new();
        for (key, values) in &self.named {
            headers = headers.insert(Header { key, value: values.get(row).unwrap_or_default() });
        }
        for list in self.lists.iter().map(|list| Value::at(list, row)) {
            for entry in list.parts() {
                let [Value::Text(key), value] = entry.parts() else { return Err(Code::InvalidRecord) };
                let value = match value {
                    Value::Text(text) => Some(text.as_bytes()),
                    Value::Bytes(bytes) => Some(&bytes[..]),
                    _ => None,
                };
                headers = headers.insert(Header { key, value });
            }
        }
        let times = self.times.as_ref().filter(|times| times.is_valid(row));
        match times.map(|times| times.as_primitive::<Int64Type>().value(row)) {
            // The client takes 0 to mean now.
            Some(..=0) => Err(Code::InvalidTimestamp),
            time => Ok((headers, time)),
        }
    }
}
