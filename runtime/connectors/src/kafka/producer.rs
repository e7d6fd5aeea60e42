//! Writes records to a topic: in transactions that each end with a marker, or else until each is acknowledged.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use arrow_array::Array;
use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use rdkafka::error::RDKafkaErrorCode as Code;
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::{BaseRecord, Producer as _};
use weir_record::{Batch, Report, Result, Schema, Value};

use super::KafkaSink;
use super::client::{Producer, REQUEST};
use super::faults::{code_of, in_words};
use super::ffi::Sender;
use super::markers;
use super::shape::Layout;
use crate::message::{Packer, Payloads};
use crate::service::{Connection, Refusal, Written};

/// How many records are encoded at once, and how many may be on their way.
const ROWS: usize = 4096;
const IN_FLIGHT: i32 = 65_536;

/// Just within what a broker takes by default: in one batch, and in one request.
const BATCH_BYTES: usize = 1_000_000;
const REQUEST_BYTES: usize = 100_000_000;

/// How often to look for failures while it waits.
const GLANCE: Duration = Duration::from_millis(20);

pub(super) struct Writer {
    sink: KafkaSink,
    lane: Option<String>,
    sender: Sender,
    producer: Arc<Producer>,
    most_bytes: usize,
    is_compacted: bool,
    has_lane: bool,
    is_in_transaction: bool,
    encoding: Option<(Schema, Layout, Packer)>,
    keys: Payloads,
    values: Payloads,
}

impl Writer {
    /// `settings` are the topic's, as far as they are known.
    pub fn new(sink: &KafkaSink, lane: Option<&str>, settings: &BTreeMap<String, String>) -> Result<Self> {
        let limit = settings.get("max.message.bytes").and_then(|limit| limit.parse::<usize>().ok());
        // Only the broker can tell whether a record fits once it is compressed.
        let is_compressed = sink.cluster.get("compression.type").is_some_and(|codec| codec != "none");
        let most_bytes = limit.filter(|_| !is_compressed).unwrap_or(REQUEST_BYTES).clamp(1000, REQUEST_BYTES);
        let most_bytes = sink.cluster.get("message.max.bytes").and_then(|own| own.parse().ok()).unwrap_or(most_bytes);
        let [most, batch] = [most_bytes, limit.unwrap_or(BATCH_BYTES).clamp(1, BATCH_BYTES)].map(|it| it.to_string());
        let mut config = sink.cluster.config(&[
            ("enable.idempotence", "true"),
            ("partitioner", "murmur2_random"),
            ("delivery.report.only.error", "true"),
            ("queue.buffering.max.messages", "0"),
            ("queue.buffering.max.kbytes", "2147483647"),
            ("message.max.bytes", &most),
            ("batch.size", &batch),
            // A flush does not wait for it.
            ("linger.ms", "50"),
            ("batch.num.messages", "8192"),
            // Readers wait this long for the transaction of a process that was killed, unless another takes over.
            ("transaction.timeout.ms", "30000"),
        ]);
        lane.into_iter().for_each(|lane| _ = config.set("transactional.id", lane));
        let producer = Arc::new(Producer::new(&config)?);
        Ok(Self {
            sender: Sender::new(&producer, &sink.topic)?,
            sink: sink.clone(),
            lane: lane.map(String::from),
            producer,
            most_bytes,
            is_compacted: settings.get("cleanup.policy").is_some_and(|policy| policy.contains("compact")),
            has_lane: false,
            is_in_transaction: false,
            encoding: None,
            keys: Payloads::default(),
            values: Payloads::default(),
        })
    }

    fn fault(&self, code: Code) -> Report {
        self.producer.fault(&format!("write to topic `{}`", self.sink.topic), code)
    }

    /// Queues some records, and gives those that cannot be sent. A failure of the client's is the inner error.
    fn send(&mut self, records: &Batch) -> Result<Result<Vec<Refusal>, Code>> {
        let Some((_, layout, packer)) = &mut self.encoding else { return Err(Report::internal("nothing can encode")) };
        packer.encode(&layout.value.of(records)?, &mut self.values);
        let has_key = !layout.key.paths.is_empty();
        if has_key {
            self.keys.of_fields(&layout.key.schema, &layout.key.of(records)?);
        }
        let (keys, values, mut refusals) = (&self.keys, &self.values, Vec::new());
        let parts = |row| match [if has_key { keys.get(row)? } else { None }, values.get(row)?] {
            [None, _] if self.is_compacted => Err("it has no key, which a compacted topic needs"),
            parts => Ok(parts),
        };
        let mut rows = Vec::with_capacity(records.rows());
        let messages = (0..records.rows()).filter_map(|row| {
            parts(row).inspect(|_| rows.push(row)).map_err(|why| refusals.push(Refusal { row, why: why.into() })).ok()
        });
        let failed = if layout.headers.is_empty() && layout.timestamp.is_none() {
            self.sender.send(messages)
        } else {
            let messages = Vec::from_iter(messages);
            send_singly(&self.producer, &self.sink.topic, layout, records, rows.iter().copied().zip(messages))?
        };
        for (at, code) in failed {
            let why = match code {
                Code::MessageSizeTooLarge => {
                    format!("it is too large: the topic takes at most {} bytes", self.most_bytes)
                }
                Code::InvalidTimestamp => "its `timestamp` is not after 1970".into(),
                Code::InvalidRecord => "one of its headers has no name".into(),
                _ => return Ok(Err(code)),
            };
            refusals.push(Refusal { row: rows[at], why });
        }
        refusals.sort_by_key(|refusal| refusal.row);
        Ok(Ok(refusals))
    }

    /// Waits until `is_done`, unless a message fails first, or every broker is lost.
    fn wait(&self, mut is_done: impl FnMut() -> bool) -> Result<(), Code> {
        loop {
            let (is_done, heard) = (is_done(), self.producer.heard());
            match heard.undelivered {
                Some(Code::PurgeQueue) if !self.sender.flush(GLANCE) && !heard.are_all_down => {}
                Some(code) => return Err(self.producer.heard().undelivered.unwrap_or(code)),
                None if is_done => return Ok(()),
                None if heard.are_all_down => return Err(Code::AllBrokersDown),
                None => {}
            }
        }
    }

    fn send_all(&mut self, records: &Batch) -> Result<Result<Vec<Refusal>, Code>> {
        let (mut refusals, mut rest, mut first) = (Vec::new(), Some(records.clone()).filter(|it| it.rows() > 0), 0);
        while let Some((some, later)) = rest.map(|rest| rest.split_at(ROWS)) {
            let has_room = || {
                let has_room = self.producer.in_flight_count() < IN_FLIGHT;
                std::thread::sleep(if has_room { Duration::ZERO } else { Duration::from_millis(2) });
                has_room
            };
            match self.wait(has_room).map_or_else(|code| Ok(Err(code)), |()| self.send(&some))? {
                Ok(own) => refusals.extend(own.into_iter().map(|it| Refusal { row: first + it.row, ..it })),
                // The client's state is only the echo of a message that has failed.
                Err(code) => {
                    return Ok(Err(self
                        .wait(|| code != Code::State || self.sender.flush(GLANCE))
                        .err()
                        .unwrap_or(code)));
                }
            }
            (rest, first) = (later, first + some.rows());
        }
        Ok(self.wait(|| self.sender.flush(GLANCE)).map(|()| refusals))
    }

    /// Throws away all that is under way.
    fn abort(&mut self, limit: Duration) -> Result<()> {
        self.producer.purge(rdkafka::producer::PurgeConfig::default().queue());
        let started = std::time::Instant::now();
        while !self.sender.flush(GLANCE / 10) {
            if self.producer.heard().are_all_down || started.elapsed() > limit {
                return Err(self.producer.silence());
            }
        }
        match std::mem::take(&mut self.is_in_transaction) {
            true => self.producer.checked("abort a transaction", self.producer.abort_transaction(limit)),
            false => Ok(()),
        }
    }
}

/// The way for messages with headers or a time. It gives the index of each that is not taken, and why.
fn send_singly<'a>(
    producer: &Producer,
    topic: &str,
    layout: &Layout,
    records: &Batch,
    messages: impl Iterator<Item = (usize, [Option<&'a [u8]>; 2])>,
) -> Result<Vec<(usize, Code)>> {
    let (mut named, mut lists) = (Vec::new(), Vec::new());
    for (name, pick) in &layout.headers {
        let (field, mut values) = (pick.of(records)?, Payloads::default());
        match name {
            Some(name) => {
                values.of_fields(&pick.schema, &field);
                named.push((name, values));
            }
            None => lists.push(field.columns()[0].clone()),
        }
    }
    let times = layout.timestamp.as_ref().map(|path| records.field(path)).transpose()?;
    let times = times.as_ref().map(|times| times.as_primitive::<Int64Type>());
    let send = |row: usize, [key, payload]: [Option<&[u8]>; 2]| {
        let mut headers = OwnedHeaders::new();
        for (key, values) in &named {
            headers = headers.insert(Header { key, value: values.get(row).unwrap_or_default() });
        }
        for list in lists.iter().map(|list| Value::at(list, row)) {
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
        // The client takes 0 to mean now.
        let timestamp = times.filter(|times| times.is_valid(row)).map(|times| times.value(row));
        if timestamp.is_some_and(|time| time <= 0) {
            return Err(Code::InvalidTimestamp);
        }
        let record = BaseRecord { key, payload, timestamp, headers: Some(headers), ..BaseRecord::to(topic) };
        producer.send(record).map_err(|(error, _)| code_of(&error))
    };
    Ok(messages.enumerate().filter_map(|(at, (row, parts))| Some((at, send(row, parts).err()?))).collect())
}

impl Connection for Writer {
    fn progress(&mut self) -> Result<u64> {
        let KafkaSink { cluster, progress_topic, .. } = &self.sink;
        self.lane.as_ref().map_or(Ok(0), |lane| markers::read(cluster, progress_topic, lane, self.has_lane))
    }

    fn take_over(&mut self) -> Result<()> {
        self.producer.start_transactions(&self.sink.topic)?;
        self.has_lane = true;
        Ok(())
    }

    fn write(&mut self, schema: &Schema, records: &Batch) -> Result<Written> {
        if self.encoding.as_ref().is_none_or(|(known, ..)| known != schema) {
            let layout = self.sink.shape.layout(schema)?;
            let packer = self.sink.packing.open(&layout.value.schema)?;
            self.encoding = Some((schema.clone(), layout, packer));
        }
        self.producer.forget();
        if self.lane.is_some() {
            self.producer.checked("begin a transaction", self.producer.begin_transaction())?;
            self.is_in_transaction = true;
        }
        match self.send_all(records)? {
            Ok(refusals) => Ok(Written::AllBut(refusals)),
            Err(
                code @ (Code::MessageSizeTooLarge
                | Code::MessageBatchTooLarge
                | Code::InvalidRecord
                | Code::InvalidMessage
                | Code::InvalidTimestamp),
            ) => self.abort(REQUEST).map(|()| Written::Spoiled(format!("the broker says: {}", in_words(code)))),
            // A transaction that has failed as a whole tells why to any call that would go on with it.
            Err(Code::PurgeQueue | Code::State) if self.is_in_transaction => {
                let cause = self.producer.begin_transaction().err();
                Err(self.fault(cause.map_or(Code::State, |error| code_of(&error))))
            }
            Err(code) => Err(self.fault(code)),
        }
    }

    fn commit(&mut self, progress: u64) -> Result<()> {
        let Some(lane) = &self.lane else { return Ok(()) };
        let (topic, digits) = (&self.sink.progress_topic, progress.to_string());
        let fault = |code| self.producer.fault(&format!("write to the progress topic `{topic}`"), code);
        let marker = BaseRecord::to(topic).partition(0).key(lane).payload(&digits);
        self.producer.send(marker).map_err(|(error, _)| fault(code_of(&error)))?;
        match self.wait(|| self.sender.flush(GLANCE)) {
            Ok(()) | Err(Code::PurgeQueue) => {}
            Err(code) => return Err(fault(code)),
        }
        self.producer.commit_transaction(REQUEST).map_err(|error| fault(code_of(&error)))?;
        self.is_in_transaction = false;
        Ok(())
    }
}

impl Drop for Writer {
    /// An open transaction would hold the topic's readers up until it timed out.
    fn drop(&mut self) {
        if self.is_in_transaction {
            _ = self.abort(REQUEST / 5);
        }
    }
}
