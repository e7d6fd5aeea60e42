//! Reads one partition. The client fetches it in the background, and the worker decodes what has come.

use std::sync::{Arc, Mutex};
use std::task::Poll;
use std::time::{Duration, Instant};

use rdkafka::bindings::RD_KAFKA_OFFSET_BEGINNING;
use rdkafka::error::RDKafkaErrorCode as Code;
use weir_formats::{CHUNK, Decoded};
use weir_record::{Batch, Origin, Report, Result, column};

use super::faults::in_words;
use super::ffi::{Fetcher, Message};
use super::offsets::Place;
use super::session::{Gauge, Session};
use super::topics::Partition;
use crate::message::Unpacker;
use crate::threads::lock;
use crate::{Hush, Position, Read, ReadContext, Rejected, SplitReader};

/// The most bytes of messages in a batch, unless one has more.
const BATCH: usize = 4 * CHUNK;

/// The most messages in a batch. The client has some 450 bytes for each, which are gone through several times.
const MESSAGES: usize = 2048;

/// A partition that is not listed may be back, as after a broker's start, so it counts as deleted only after this long.
const GRACE: Duration = Duration::from_secs(60);

/// The offset that stands for a partition's first.
const BEGINNING: i64 = RD_KAFKA_OFFSET_BEGINNING as i64;

/// How long it waits to fetch again, once the client has given up.
const PAUSE: Duration = Duration::from_millis(500);

pub(super) struct PartitionReader {
    fetcher: Fetcher,
    decoder: Decoder,
    session: Arc<Session>,
    place: Place,
    gauge: Arc<Mutex<Gauge>>,
    is_at_end: bool,
    /// When the client gave the partition up, though retention had removed nothing.
    stopped_at: Option<Instant>,
}

/// Turns a partition's messages into records.
struct Decoder {
    partition: Arc<Partition>,
    unpacker: Unpacker,
    /// For each of the source's `metadata`.
    needed: Vec<bool>,
    tombstones: u64,
}

impl PartitionReader {
    pub fn open(
        session: Arc<Session>,
        partition: Partition,
        place: Place,
        gauge: Arc<Mutex<Gauge>>,
        context: &ReadContext,
    ) -> Result<Self> {
        let (options, from) = (&session.options, place.next.unwrap_or(BEGINNING));
        let fetcher = Fetcher::start(&session.consumer, &partition.topic, partition.number, from, &context.waker)?;
        let values = options.unpacking.schema().fields.len();
        let is_needed = |field: usize| context.needed.get(field).is_none_or(|&needed| needed);
        let decoder = Decoder {
            partition: partition.into(),
            unpacker: options.unpacking.open(&Vec::from_iter((0..values).map(is_needed)), &context.waker)?,
            needed: (values..values + options.metadata.len()).map(is_needed).collect(),
            tombstones: 0,
        };
        Ok(Self { fetcher, decoder, session, place, gauge, is_at_end: false, stopped_at: None })
    }

    fn move_to(&mut self, next: i64) {
        let next = self.place.end.map_or(next, |end| end.min(next));
        (self.place.next, self.place.is_gone, lock(&self.gauge).next) = (Some(next), false, Some(next));
    }

    fn read_some(&mut self, most: usize) -> Result<Read> {
        loop {
            let end = self.place.end.unwrap_or(i64::MAX);
            if self.place.next.is_some_and(|next| next >= end) {
                return Ok(Read::Finished);
            }
            let messages = self.fetcher.messages(most.clamp(1, MESSAGES), Duration::ZERO);
            // A client that has looked the beginning up may do so again from a leftover timer, and go back there.
            let is_behind = |message: &&Message| message.news().is_none() && Some(message.offset()) < self.place.next;
            let repeated = messages.iter().take_while(is_behind).count();
            if repeated > 0 && self.session.options.cluster.get("auto.offset.reset").is_none() {
                self.fetcher.release(repeated);
                continue;
            }
            let (mut bytes, mut least) = (0, 0);
            let is_next = |message: &&Message| {
                let has_room = bytes < BATCH;
                bytes += message.value().map_or(0, <[u8]>::len) + message.key().map_or(0, <[u8]>::len);
                let is_in_order = message.offset() >= std::mem::replace(&mut least, message.offset() + 1);
                has_room && is_in_order && message.news().is_none() && message.offset() < end
            };
            let records = &messages[..messages.iter().take_while(is_next).count()];
            if let Some((count, next)) = records.last().map(|last| (records.len(), last.offset() + 1)) {
                let decoded = self.decoder.decode(&self.session, records)?;
                lock(&self.gauge).waiting = self.decoder.unpacker.waiting();
                self.is_at_end = false;
                let Poll::Ready(read) = decoded else { return Ok(Read::Pending(None)) };
                self.fetcher.release(count);
                self.move_to(next);
                return Ok(read);
            }
            match messages.first().map(|first| (first.news(), first.offset())) {
                None => return self.mind_absence().map(|()| Read::Pending(None)),
                // The offsets in between are of transactions' markers, or were aborted or compacted.
                Some((None | Some(Code::PartitionEOF), offset)) => {
                    self.is_at_end = true;
                    self.move_to(offset);
                }
                // The client says the same if the topic is deleted in the middle of a request.
                Some((Some(Code::AutoOffsetReset), offset)) if offset == BEGINNING || self.is_deleted()? => {
                    self.stopped_at = Some(Instant::now());
                }
                Some((Some(code), _)) => self.mind(code)?,
            }
            self.fetcher.release(1);
        }
    }

    fn is_deleted(&self) -> Result<bool> {
        self.session.consumer.partitions(&self.decoder.partition.topic).map(|found| found.is_none())
    }

    fn mind_absence(&mut self) -> Result<()> {
        if self.stopped_at.take_if(|at| at.elapsed() >= PAUSE).is_some() {
            self.fetcher.restart(self.place.next.unwrap_or(BEGINNING))?;
        }
        self.place.is_gone = lock(&self.gauge).missing_since.is_some_and(|since| since.elapsed() >= GRACE);
        match self.place.is_gone && self.place.end.is_some() {
            true => Err(Report::failed(format!("partition {} was deleted before it was read", self.decoder.partition))
                .help("start over with `--fresh`")),
            false => Ok(()),
        }
    }

    /// Fails unless the client goes on by itself, without skipping anything.
    fn mind(&self, code: Code) -> Result<()> {
        let (partition, next) = (&self.decoder.partition, self.place.next.unwrap_or_default());
        match code {
            // The scout says so if it lasts.
            Code::UnknownTopicOrPartition | Code::UnknownTopic | Code::UnknownPartition | Code::UnknownTopicId => {
                Ok(())
            }
            Code::AutoOffsetReset | Code::OffsetOutOfRange => Err(Report::failed(format!(
                "partition {partition} no longer has offset {next}, the next to read"
            ))
            .detail("retention has removed records before they were read, or the topic has been made anew")
            .help(
                "to go on with what is there, set `properties: { auto.offset.reset: earliest }` and pass `--resume`",
            )),
            Code::BadCompression | Code::BadMessage | Code::NotImplemented => Err(Report::temporary(format!(
                "partition {partition} is damaged from offset {next}: {}",
                in_words(code)
            ))
            .help("see to the broker's disk, or to the producer that wrote it")),
            _ => Err(self.session.consumer.fault(&format!("read topic `{}`", partition.topic), code)),
        }
    }
}

impl Decoder {
    fn decode(&mut self, session: &Session, messages: &[Message]) -> Result<Poll<Read>> {
        let (parts, keeps_tombstones) = (&session.options.metadata, session.options.keeps_tombstones);
        let (mut taken, mut bad) = (Vec::with_capacity(messages.len()), Vec::new());
        for message in messages.iter().filter(|message| keeps_tombstones || message.value().is_some()) {
            match parts.iter().zip(&self.needed).find_map(|(part, needed)| needed.then(|| part.fault(message))?) {
                Some((why, help)) => bad.push((message, why.to_owned(), help.to_owned())),
                None => taken.push(message),
            }
        }
        let payloads = Vec::from_iter(taken.iter().map(|message| message.value()));
        let Poll::Ready(Decoded { batch, row_lines, unreadable, .. }) = self.unpacker.decode(&payloads)? else {
            return Ok(Poll::Pending);
        };
        self.tombstones += (messages.len() - taken.len() - bad.len()) as u64;
        if !unreadable.is_empty() {
            bad.extend(unreadable.into_iter().map(|it| (taken[it.line as usize], it.fault.message, it.fault.help)));
            bad.sort_by_key(|(message, ..)| message.offset());
            taken = (0..batch.rows()).map(|row| taken[row_lines.line(row) as usize]).collect();
        }

        let column = |(part, &needed): (&super::metadata::Part, _)| match needed {
            true => part.column(&self.partition, &taken),
            false => column::skipped(taken.len()),
        };
        let columns = batch.columns().iter().cloned().chain(parts.iter().zip(&self.needed).map(column));
        let mut records = Batch::new(taken.len(), columns.collect());
        let (offsets, partition) = (Vec::from_iter(taken.iter().map(|it| it.offset())), self.partition.clone());
        let rejected = Vec::from_iter(bad.into_iter().map(|(own, message, help)| Rejected {
            after: offsets.partition_point(|&offset| offset < own.offset()),
            position: format!("{partition}@{}", own.offset()),
            message,
            help: Some(help),
            raw: own.value().unwrap_or_default().to_vec(),
        }));
        records.origin = Some(Origin::new(move |row: usize| format!("{partition}@{}", offsets[row])));
        Ok(Poll::Ready(Read::Records(records, rejected)))
    }
}

impl SplitReader for PartitionReader {
    fn read(&mut self) -> Result<Read> {
        self.read_some(MESSAGES)
    }

    /// Compaction may remove records between two reads, so they cannot be skipped by their count.
    fn read_whole(&mut self, records: usize) -> Option<Result<Read>> {
        Some(self.read_some(records))
    }

    fn hush(&self) -> Hush {
        match &*lock(&self.gauge) {
            _ if self.place.is_gone => Hush::Gone,
            gauge if self.is_at_end || gauge.missing_since.is_some() => Hush::CaughtUp(gauge.caught_up_at),
            _ => Hush::Behind,
        }
    }

    fn take_tombstones(&mut self) -> u64 {
        std::mem::take(&mut self.decoder.tombstones)
    }

    fn position(&self) -> Position {
        self.place.position()
    }

    fn progress(&self) -> u64 {
        0
    }
}
