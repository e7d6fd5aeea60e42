//! Writes records to a topic: in transactions that each end with a marker, or else until each is acknowledged.

use std::collections::BTreeMap;

use rdkafka::error::RDKafkaErrorCode as Code;
use weir_record::{Batch, Result, Schema, now};

use super::faults::{in_words, of_refusal};
use super::ffi::Partitioner;
use super::load::{Limits, Load};
use super::outgoing::Outgoing;
use super::producer::{Compression, Headers, Message, Producer, RecordBatch, Refused};
use super::{KafkaSink, markers};
use crate::service::{Connection, Refusal, Written};

/// So many records are encoded at once, which keeps them in the processor's cache.
const ROWS: usize = 2048;

/// Just within what a broker takes by default in one batch, and some services in one request.
const USUAL_BYTES: usize = 1_000_000;
/// Just within what a broker takes by default in one request.
const MOST_BYTES: usize = 100_000_000;

pub(super) struct Writer {
    sink: KafkaSink,
    lane: Option<String>,
    has_lane: bool,
    producer: Producer,
    partitioner: Partitioner,
    /// For a batch of one message.
    most_bytes: usize,
    limits: Limits,
    is_compacted: bool,
    outgoing: Option<Outgoing>,
}

impl Writer {
    /// `settings` are the topic's, as far as they are known.
    pub fn new(sink: &KafkaSink, lane: Option<&str>, producer: Producer, settings: &BTreeMap<String, String>) -> Self {
        let (cluster, limit) = (&sink.cluster, settings.get("max.message.bytes").and_then(|limit| limit.parse().ok()));
        // Only the broker can tell whether a record fits once it is compressed.
        let plain_limit = limit.filter(|_| matches!(Compression::of(cluster), Compression::None));
        let own_limit = cluster.number("message.max.bytes").map(|own| MOST_BYTES.min(own));
        let batch = cluster.number("batch.size").unwrap_or(USUAL_BYTES).min(limit.unwrap_or(MOST_BYTES));
        Self {
            sink: sink.clone(),
            lane: lane.map(String::from),
            has_lane: false,
            producer,
            partitioner: Partitioner::named(cluster.get("partitioner")),
            most_bytes: own_limit.or(plain_limit).unwrap_or(MOST_BYTES).min(MOST_BYTES),
            limits: Limits { batch, request: own_limit.unwrap_or(USUAL_BYTES) },
            is_compacted: settings.get("cleanup.policy").is_some_and(|policy| policy.contains("compact")),
            outgoing: None,
        }
    }

    /// The message, unless the topic is known to refuse it.
    fn admit<'a>(&self, message: Result<Message<'a>, &str>) -> Result<Message<'a>, String> {
        match message? {
            message if message.least_batch_size() > self.most_bytes => {
                Err(format!("it is too large: the topic takes at most {} bytes", self.most_bytes))
            }
            Message { key: None, .. } if self.is_compacted => {
                Err("it has no key, which a compacted topic needs".into())
            }
            message => Ok(message),
        }
    }

    /// Gives the records that were left out, or the broker's reason for refusing some other.
    fn send_all(&mut self, outgoing: &mut Outgoing, records: &Batch) -> Result<Result<Vec<Refusal>, Code>> {
        let leaders = self.producer.leaders(&self.sink.topic)?;
        let (mut load, partitions) = (Load::new(leaders, self.limits), leaders.len());
        let (mut refusals, mut rest, mut first) = (Vec::new(), Some(records.clone()).filter(|it| it.rows() > 0), 0);
        while let Some((some, later)) = rest.map(|rest| rest.split_at(ROWS)) {
            outgoing.prepare(&some)?;
            for row in 0..some.rows() {
                let admitted = self.admit(outgoing.message(row));
                let Ok(message) = admitted.map_err(|why| refusals.push(Refusal { row: first + row, why })) else {
                    continue;
                };
                let partition = self.partitioner.choose(message.key, partitions);
                while !load.add(partition, &message) {
                    if let Some(code) = self.send(&mut load)? {
                        return Ok(Err(code));
                    }
                }
            }
            (rest, first) = (later, first + some.rows());
        }
        Ok(self.send(&mut load)?.or(self.settle()?).map_or(Ok(refusals), Err))
    }

    /// Sends the load, unless the broker has refused a batch of the last. It then gives the reason.
    fn send(&mut self, load: &mut Load) -> Result<Option<Code>> {
        match self.settle()? {
            None => self.producer.send(&self.sink.topic, load.take()).map(|()| None),
            refusal => Ok(refusal),
        }
    }

    fn settle(&mut self) -> Result<Option<Code>> {
        let refused = self.producer.settle()?;
        // So it learns the topic's limit where it may not ask for that.
        let is_too_large = |it: &&Refused| matches!(it.code, Code::MessageSizeTooLarge | Code::MessageBatchTooLarge);
        let too_large = refused.iter().filter(is_too_large).filter(|batch| batch.count > 1);
        self.limits.batch = too_large.map(|batch| batch.size / 2).fold(self.limits.batch, usize::min);
        Ok(refused.first().map(|batch| batch.code))
    }
}

impl Connection for Writer {
    fn progress(&mut self) -> Result<u64> {
        let KafkaSink { cluster, progress_topic, .. } = &self.sink;
        self.lane.as_ref().map_or(Ok(0), |lane| markers::read(cluster, progress_topic, lane, self.has_lane))
    }

    fn take_over(&mut self) -> Result<()> {
        self.producer.start()?;
        self.has_lane = true;
        Ok(())
    }

    fn write(&mut self, schema: &Schema, records: &Batch) -> Result<Written> {
        let known = self.outgoing.take().filter(|known| known.schema == *schema);
        let mut outgoing = known.map_or_else(|| Outgoing::new(&self.sink, schema), Ok)?;
        let sent = self.send_all(&mut outgoing, records)?;
        self.outgoing = Some(outgoing);
        match sent {
            Ok(refusals) => Ok(Written::AllBut(refusals)),
            Err(code) => {
                self.producer.end(false).map(|()| Written::Spoiled(format!("the broker says: {}", in_words(code))))
            }
        }
    }

    fn commit(&mut self, progress: u64) -> Result<()> {
        let Some(lane) = &self.lane else { return Ok(()) };
        let (topic, digits, mut marker) = (&self.sink.progress_topic, progress.to_string(), RecordBatch::default());
        let (key, value) = (Some(lane.as_bytes()), Some(digits.as_bytes()));
        marker.push(&Message { key, value, headers: &Headers::default(), time: now() });
        self.producer.send(topic, vec![marker])?;
        match self.producer.settle()?.first() {
            Some(marker) => Err(of_refusal(&format!("write to the progress topic `{topic}`"), marker.code)),
            None => self.producer.end(true),
        }
    }
}
