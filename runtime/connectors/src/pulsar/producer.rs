//! Writes records as batches of messages. All of a write is sent before any receipt is waited for.

use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use magnetar_proto::pb::{MessageMetadata, ServerError, SingleMessageMetadata};
use prost::Message;
use weir_record::{Batch, Blame, Report, Result, Schema, Type};

use super::PulsarSink;
use super::client::{Client, Route};
use super::faults::Refused;
use super::topics::Partition;
use super::wire::{SILENCE, command};
use crate::message::{Packer, Payloads, Pick};
use crate::service::{Connection, Refusal, Written};

/// The most bytes and messages in a batch, unless one message has more. They are those of Java's client.
const BATCH_BYTES: usize = 128 << 10;
const BATCH_MESSAGES: i32 = 1000;

/// So many batches may wait for their receipts. More could fill the connection with receipts that nobody reads.
const MOST_UNDER_WAY: usize = 512;

/// How often it looks for new partitions.
const LISTING: Duration = Duration::from_secs(60);

/// Brokers close a connection that has been silent for 30 s, and a write that found one closed would be repeated on all.
/// So each hears from a writer this often, and a writer that has been idle for longer than the second connects anew.
const SIGNS_OF_LIFE: [Duration; 2] = [Duration::from_secs(5), Duration::from_secs(25)];

/// For one partition. It ends with its client.
pub(super) struct Producer {
    route: Route,
    id: u64,
    /// The broker makes it up, so that a broker which deduplicates takes no message for another producer's.
    name: String,
    most_bytes: usize,
    sent: u64,
    batch: Vec<u8>,
    messages: i32,
}

impl Producer {
    pub fn open(client: &mut Client, partition: &Partition) -> Result<Self> {
        let route = client.route(partition)?;
        let wire = client.wire(&route)?;
        let id = wire.id();
        let request = command!(Producer, producer: CommandProducer {
            topic: partition.full_name(),
            producer_id: id,
            request_id: wire.id(),
            user_provided_producer_name: Some(false),
        });
        let name = wire.ask(&request, &writing(&partition.topic), |it| it.producer_success)?.producer_name;
        Ok(Self { most_bytes: wire.most_bytes, route, id, name, sent: 0, batch: Vec::new(), messages: 0 })
    }

    fn has_room(&self, bytes: usize) -> bool {
        self.messages < BATCH_MESSAGES && self.batch.len() + bytes <= BATCH_BYTES.min(self.most_bytes)
    }

    fn add(&mut self, metadata: &SingleMessageMetadata, value: &[u8]) -> Result<()> {
        self.batch.extend((metadata.encoded_len() as u32).to_be_bytes());
        metadata.encode(&mut self.batch).map_err(Report::internal)?;
        self.batch.extend_from_slice(value);
        self.messages += 1;
        Ok(())
    }

    fn send(&mut self, client: &mut Client) -> Result<()> {
        let (first, count) = (self.sent, std::mem::take(&mut self.messages));
        self.sent += count as u64;
        let (highest_sequence_id, num_messages_in_batch) = (Some(self.sent - 1), Some(count));
        let command = command!(Send, send: CommandSend {
            producer_id: self.id,
            sequence_id: first,
            highest_sequence_id: highest_sequence_id,
            num_messages: num_messages_in_batch,
        });
        let metadata = MessageMetadata {
            producer_name: self.name.clone(),
            sequence_id: first,
            highest_sequence_id,
            publish_time: weir_record::now() as u64,
            num_messages_in_batch,
            uncompressed_size: Some(self.batch.len() as u32),
            ..Default::default()
        };
        client.wire(&self.route)?.send_message(&command, &metadata, &std::mem::take(&mut self.batch))
    }
}

fn writing(topic: &impl std::fmt::Display) -> String {
    format!("write to topic `{topic}`")
}

/// A topic that was deleted may be made again.
fn absence_as_outage(report: Report) -> Report {
    if report.message().ends_with("it does not exist") { report.blamed(Blame::Temporary) } else { report }
}

/// The partition that Java's client chooses for a key by default.
fn partition_of(key: &str, partitions: usize) -> usize {
    let hash = key.encode_utf16().fold(0_i32, |hash, unit| hash.wrapping_mul(31).wrapping_add(unit.into()));
    (hash & i32::MAX) as usize % partitions
}

/// For records of one schema.
struct Encoding {
    schema: Schema,
    key: Pick,
    value: Pick,
    packer: Packer,
}

pub(super) struct Writer {
    sink: PulsarSink,
    client: Client,
    /// One for each partition, and at least one.
    producers: Vec<Producer>,
    listed_at: Instant,
    kept_alive_at: Instant,
    encoding: Option<Encoding>,
    /// Where the next records with no key go.
    turn: usize,
    /// For each batch that has no receipt yet, the way to its broker.
    under_way: Vec<Route>,
    /// Why the broker will never take one of the write's batches.
    spoiled: Option<String>,
}

impl Writer {
    pub fn new(sink: &PulsarSink) -> Result<Self> {
        let (client, listed_at, turn) = (Client::connect(&sink.cluster)?, Instant::now(), fastrand::usize(..1 << 16));
        let (producers, encoding, under_way, spoiled) = Default::default();
        let mut writer = Self {
            sink: sink.clone(),
            client,
            producers,
            listed_at,
            kept_alive_at: listed_at,
            encoding,
            turn,
            under_way,
            spoiled,
        };
        writer.open_producers().map(|()| writer)
    }

    fn open_producers(&mut self) -> Result<()> {
        // It was there when the job began. Brokers delete an idle topic that has no subscription, and may make it again.
        let partitions = self.client.partitions(&self.sink.topic, true).map_err(absence_as_outage)?;
        for partition in partitions.iter().skip(self.producers.len()) {
            self.producers.push(Producer::open(&mut self.client, partition).map_err(absence_as_outage)?);
        }
        self.listed_at = Instant::now();
        Ok(())
    }

    fn keep_alive(&mut self) -> Result<()> {
        match SIGNS_OF_LIFE.map(|longest| self.kept_alive_at.elapsed() > longest) {
            [_, true] => *self = Self::new(&self.sink)?,
            [true, _] => self.kept_alive_at = self.client.keep_alive().map(|()| Instant::now())?,
            _ => {}
        }
        Ok(())
    }

    /// The records' keys and values, and whether the keys are bytes rather than text.
    fn encode(&mut self, schema: &Schema, records: &Batch) -> Result<(Option<Payloads>, Payloads, bool)> {
        let new = || {
            let (key, value) = (Pick::new(schema, &self.sink.key)?, Pick::or_all(schema, self.sink.value.as_deref())?);
            Ok(Encoding { schema: schema.clone(), packer: self.sink.packing.open(&value.schema)?, key, value })
        };
        let encoding: Result<_> = self.encoding.take().filter(|it| it.schema == *schema).map_or_else(new, Ok);
        let Encoding { key, value, packer, .. } = self.encoding.insert(encoding?);
        let (mut keys, mut values) = ((!key.paths.is_empty()).then(Payloads::default), Payloads::default());
        packer.encode(&value.of(records)?, &mut values);
        if let Some(keys) = &mut keys {
            keys.of_fields(&key.schema, &key.of(records)?);
        }
        Ok((keys, values, matches!(&key.schema.fields[..], [only] if only.ty == Type::Bytes)))
    }

    /// Adds a message to its partition's batch, or gives why it cannot be sent.
    fn queue(&mut self, key: Option<&[u8]>, is_binary: bool, value: Option<&[u8]>) -> Result<Option<String>> {
        let text = |key| if is_binary { BASE64_STANDARD.encode(key) } else { String::from_utf8_lossy(key).into() };
        let (key, partitions, bytes) = (key.map(text), self.producers.len(), value.unwrap_or_default());
        let at = key.as_ref().map_or(self.turn % partitions, |key| partition_of(key, partitions));
        let Producer { sent, messages, most_bytes, .. } = self.producers[at];
        let metadata = SingleMessageMetadata {
            partition_key_b64_encoded: (is_binary && key.is_some()).then_some(true),
            partition_key: key,
            payload_size: bytes.len().try_into().unwrap_or(i32::MAX),
            null_value: value.is_none().then_some(true),
            sequence_id: Some(sent + messages as u64),
            ..Default::default()
        };
        let size = 4 + metadata.encoded_len() + bytes.len();
        if size > most_bytes {
            return Ok(Some(format!("it is too large: the broker takes at most {most_bytes} bytes")));
        }
        if !self.producers[at].has_room(size) {
            self.send(at)?;
        }
        self.producers[at].add(&metadata, bytes).map(|()| None)
    }

    fn send(&mut self, at: usize) -> Result<()> {
        let producer = &mut self.producers[at];
        if producer.messages > 0 {
            producer.send(&mut self.client)?;
            self.under_way.push(producer.route.clone());
        }
        if self.under_way.len() >= MOST_UNDER_WAY { self.await_receipts() } else { Ok(()) }
    }

    /// A broker answers each batch once.
    fn await_receipts(&mut self) -> Result<()> {
        let doing = writing(&self.sink.topic);
        for route in std::mem::take(&mut self.under_way) {
            let wire = self.client.wire(&route)?;
            let (answer, _) = wire.receive(Instant::now() + SILENCE)?.ok_or_else(|| wire.silent())?;
            match Refused::within(&answer) {
                // As for a topic with a smaller limit than its broker's.
                Some(refused) if refused.code == ServerError::NotAllowedError => self.spoiled = Some(refused.reason()),
                _ => drop(wire.accept(answer, &doing, |it| it.send_receipt)?),
            }
        }
        Ok(())
    }
}

/// It has no lane and no transactions, so a write is final.
impl Connection for Writer {
    fn progress(&mut self) -> Result<u64> {
        Ok(0)
    }

    fn take_over(&mut self) -> Result<()> {
        Ok(())
    }

    fn write(&mut self, schema: &Schema, records: &Batch) -> Result<Written> {
        self.keep_alive()?;
        if self.listed_at.elapsed() >= LISTING {
            self.open_producers()?;
        }
        let ((keys, values, is_binary), mut refusals) = (self.encode(schema, records)?, Vec::new());
        for row in 0..records.rows() {
            let why = match (keys.as_ref().map_or(Ok(None), |keys| keys.get(row)), values.get(row)) {
                (Ok(key), Ok(value)) => self.queue(key, is_binary, value)?,
                (Err(why), _) | (_, Err(why)) => Some(why.into()),
            };
            refusals.extend(why.map(|why| Refusal { row, why }));
        }
        (0..self.producers.len()).try_for_each(|at| self.send(at))?;
        self.await_receipts()?;
        self.turn += 1;
        Ok(self.spoiled.take().map_or(Written::AllBut(refusals), Written::Spoiled))
    }

    fn commit(&mut self, _progress: u64) -> Result<()> {
        Ok(())
    }
}
