//! Writes records to a topic: in transactions that each end with a marker, or else until each is acknowledged.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use rdkafka::error::RDKafkaErrorCode as Code;
use rdkafka::producer::{BaseRecord, Producer as _};
use weir_record::{Batch, Report, Result, Schema};

use super::KafkaSink;
use super::bursts::Bursts;
use super::client::{Producer, REQUEST};
use super::faults::{code_of, in_words};
use super::ffi::Sender;
use super::markers;
use super::outgoing::{Outgoing, Target};
use crate::service::{Connection, Refusal, Written};

/// How many records are encoded at once: so many for each partition, within these bounds.
const ROWS_EACH: usize = 512;
const ROWS: [usize; 2] = [2048, 32_768];
/// How many may be on their way. With much fewer it would wait for answers; more would only outgrow the processor's cache.
const IN_FLIGHT: usize = 65_536;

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
    target: Target,
    has_lane: bool,
    is_in_transaction: bool,
    /// Whether a batch has been refused, so that the broker misses its sequence numbers.
    has_gap: bool,
    bursts: Bursts,
    outgoing: Option<Outgoing>,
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
            ("linger.ms", "2"),
            ("batch.num.messages", "100000"),
            // Readers wait this long for the transaction of a process that was killed, unless another takes over.
            ("transaction.timeout.ms", "30000"),
        ]);
        lane.into_iter().for_each(|lane| _ = config.set("transactional.id", lane));
        let producer = Arc::new(Producer::new(&config)?);
        let is_compacted = settings.get("cleanup.policy").is_some_and(|policy| policy.contains("compact"));
        Ok(Self {
            sender: Sender::new(&producer, &sink.topic)?,
            sink: sink.clone(),
            lane: lane.map(String::from),
            producer,
            target: Target { most_bytes, is_compacted, ..Target::default() },
            has_lane: false,
            is_in_transaction: false,
            has_gap: false,
            bursts: Bursts::default(),
            outgoing: None,
        })
    }

    fn fault(&self, code: Code) -> Report {
        self.producer.fault(&format!("write to topic `{}`", self.sink.topic), code)
    }

    /// Learns the topic's partitions, which may have grown.
    fn look(&mut self) -> Result<()> {
        let metadata = self.producer.metadata(Some(&self.sink.topic))?;
        let partitions = metadata.topics().first().map_or(&[][..], |topic| topic.partitions());
        self.target.led = partitions.iter().filter(|it| it.leader() >= 0).map(|it| it.id() as usize).collect();
        self.target.partitions = if self.sink.cluster.get("partitioner").is_some() { 0 } else { partitions.len() };
        Ok(())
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

    fn send_all(&self, outgoing: &mut Outgoing, records: &Batch) -> Result<Result<Vec<Refusal>, Code>> {
        let (mut refusals, mut rest, mut first) = (Vec::new(), Some(records.clone()).filter(|it| it.rows() > 0), 0);
        let rows = (ROWS_EACH * self.target.partitions).clamp(ROWS[0], ROWS[1]);
        while let Some((some, later)) = rest.map(|rest| rest.split_at(rows)) {
            let unfit = outgoing.prepare(&some, &self.target)?;
            let has_room = || {
                let has_room = (self.producer.in_flight_count() as usize) < IN_FLIGHT;
                std::thread::sleep(if has_room { Duration::ZERO } else { Duration::from_micros(500) });
                has_room
            };
            match self.wait(has_room).map_or_else(|code| Ok(Err(code)), |()| outgoing.send(&some, &self.target))? {
                Ok(own) => {
                    refusals.extend(unfit.into_iter().chain(own).map(|it| Refusal { row: first + it.row, ..it }))
                }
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
        refusals.sort_by_key(|refusal| refusal.row);
        Ok(self.wait(|| self.sender.flush(GLANCE)).map(|()| refusals))
    }

    fn send_bursts(&mut self, outgoing: &mut Outgoing, records: &Batch) -> Result<Result<Vec<Refusal>, Code>> {
        let (mut refusals, mut rest, mut first) = (Vec::new(), Some(records.clone()), 0);
        while let Some((burst, later)) = rest.map(|rest| self.bursts.split(&outgoing.schema, rest)) {
            match self.send_all(outgoing, &burst)? {
                Ok(own) => refusals.extend(own.into_iter().map(|it| Refusal { row: first + it.row, ..it })),
                Err(code) => {
                    if matches!(code, Code::MessageSizeTooLarge | Code::MessageBatchTooLarge) {
                        self.bursts.shrink_below(&outgoing.schema, &burst);
                    }
                    return Ok(Err(code));
                }
            }
            (rest, first) = (later, first + burst.rows());
        }
        Ok(Ok(refusals))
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
        let known = self.outgoing.take().filter(|known| known.schema == *schema);
        let mut outgoing = known.map_or_else(|| Outgoing::new(&self.sink, &self.producer, schema), Ok)?;
        self.look()?;
        self.producer.forget();
        if self.lane.is_some() {
            self.producer.checked("begin a transaction", self.producer.begin_transaction())?;
            self.is_in_transaction = true;
        }
        let sent = self.send_bursts(&mut outgoing, records)?;
        self.outgoing = Some(outgoing);
        match sent {
            Ok(refusals) => Ok(Written::AllBut(refusals)),
            Err(
                code @ (Code::MessageSizeTooLarge
                | Code::MessageBatchTooLarge
                | Code::InvalidRecord
                | Code::InvalidMessage
                | Code::InvalidTimestamp),
            ) => {
                self.has_gap = self.is_in_transaction;
                self.abort(REQUEST).map(|()| Written::Spoiled(format!("the broker says: {}", in_words(code))))
            }
            // The client learns of the gap only now. This abort renews its numbers, unless it has been fenced.
            Err(Code::OutOfOrderSequenceNumber | Code::PurgeQueue | Code::State) if self.has_gap => {
                self.has_gap = false;
                self.abort(REQUEST).and_then(|()| self.write(schema, records))
            }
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
