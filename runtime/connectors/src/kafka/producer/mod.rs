//! Sends whole batches of messages, each once, and in transactions if it has an id.
//!
//! librdkafka's producer takes ten times the CPU time, since it handles each message by itself. This one can be small: it
//! has one batch under way for each partition, and after any trouble that lasts its owner starts over with another.

mod batch;
mod link;
mod round;
mod routes;
mod sasl;
mod setback;
mod tls;

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use kafka_protocol::ResponseError;
use kafka_protocol::messages::add_partitions_to_txn_request::AddPartitionsToTxnTopic;
use kafka_protocol::messages::{
    AddPartitionsToTxnRequest, EndTxnRequest, InitProducerIdRequest, TopicName, TransactionalId,
};
use kafka_protocol::protocol::Request;
use weir_record::{Report, Result};

use self::batch::Author;
pub(super) use self::batch::{Compression, Headers, Message, RecordBatch};
pub(super) use self::round::Refused;
use self::round::{Round, Sealed};
use self::routes::Routes;
use self::setback::{Attempt, succeeded};
use super::client::{Consumer, REQUEST};
use super::cluster::Cluster;

/// Readers wait this long for the transaction of a process that was killed, unless another takes over.
const TRANSACTION_TIMEOUT_MS: i32 = 30_000;

/// How long a cluster may take to replace a leader that has died.
const ELECTION: Duration = Duration::from_secs(30);

/// The shortest and the longest pause before a request is sent again.
const PAUSES: [Duration; 2] = [Duration::from_millis(1), Duration::from_millis(250)];

pub(super) struct Producer {
    routes: Routes,
    id: Option<TransactionalId>,
    timeout_ms: i32,
    compression: Compression,
    author: Author,
    /// The next message's number, by topic and partition.
    sequences: BTreeMap<(TopicName, i32), i32>,
    /// The partitions of the open transaction.
    enlisted: BTreeSet<(TopicName, i32)>,
    under_way: Option<Round>,
}

impl Producer {
    /// It disturbs no other producer yet. `topic` is one that it may use.
    pub fn new(cluster: &Cluster, consumer: Consumer, topic: &str, id: Option<&str>) -> Result<Self> {
        let (mut routes, (author, sequences, enlisted)) = (Routes::new(cluster, consumer)?, Default::default());
        routes.look(topic)?;
        let timeout_ms = cluster.number("transaction.timeout.ms").unwrap_or(TRANSACTION_TIMEOUT_MS);
        let (id, compression) = (id.map(|id| TransactionalId(id.to_owned().into())), Compression::of(cluster));
        Ok(Self { routes, id, timeout_ms, compression, author, sequences, enlisted, under_way: None })
    }

    /// Comes before the first batch. It fences the producers that had its id before, and aborts their transaction.
    pub fn start(&mut self) -> Result<()> {
        let request = InitProducerIdRequest::default()
            .with_transactional_id(self.id.clone())
            .with_transaction_timeout_ms(self.timeout_ms);
        let is_transactional = self.id.is_some();
        self.author =
            self.persist(if is_transactional { "start transactions" } else { "start writing" }, REQUEST, |it| {
                let answer = it.ask_coordinator(&request)??;
                succeeded(answer.error_code)?;
                Ok(Author { id: answer.producer_id.0, epoch: answer.producer_epoch, is_transactional })
            })?;
        Ok(())
    }

    /// The address of each partition's leader, as it is now. There is at least one partition.
    pub fn leaders(&mut self, topic: &str) -> Result<&[Option<String>]> {
        self.routes.look(topic)
    }

    /// Sends each batch that has a message to the partition of its index, and so begins a transaction if none is open.
    /// They must be [settled](Producer::settle) before any other call.
    pub fn send(&mut self, topic: &str, batches: Vec<RecordBatch>) -> Result<()> {
        let (topic, mut pending) = (TopicName(topic.to_owned().into()), BTreeMap::new());
        for (partition, batch) in (0..).zip(batches).filter(|(_, batch)| batch.count() > 0) {
            let sequence = self.sequences.get(&(topic.clone(), partition)).copied().unwrap_or(0);
            let (count, size) = (batch.count(), batch.size());
            let bytes = batch.seal(self.author, sequence, self.compression).map_err(Report::internal)?;
            pending.insert(partition, Sealed { bytes, count, size });
        }
        self.enlist(&topic, pending.keys().copied())?;
        self.under_way.insert(Round::new(topic, pending)).send(&mut self.routes, self.id.as_ref())
    }

    /// Waits until each batch that was sent is either written or refused, and gives the latter.
    pub fn settle(&mut self) -> Result<Vec<Refused>> {
        let Some(mut round) = self.under_way.take() else { return Ok(Vec::new()) };
        // With no transaction, starting over would repeat what has been written.
        let patience = if self.id.is_some() { REQUEST } else { ELECTION };
        self.persist(&writing_to(&round.topic), patience, |it| {
            round.send(&mut it.routes, it.id.as_ref())?;
            round.hear(&mut it.routes)
        })?;
        for (partition, count) in round.taken {
            let next = self.sequences.entry((round.topic.clone(), partition)).or_default();
            *next = next.wrapping_add(count) & i32::MAX;
        }
        Ok(round.refused)
    }

    /// Commits or aborts the open transaction, if there is one.
    pub fn end(&mut self, commits: bool) -> Result<()> {
        let is_open = !std::mem::take(&mut self.enlisted).is_empty();
        let Some(id) = self.id.clone().filter(|_| is_open) else { return Ok(()) };
        let request = EndTxnRequest::default()
            .with_transactional_id(id)
            .with_producer_id(self.author.id.into())
            .with_producer_epoch(self.author.epoch)
            .with_committed(commits);
        // One that gets no answer is not sent again: it might still arrive, and would then end the next transaction.
        self.persist("end a transaction", REQUEST, |it| match it.ask_coordinator(&request)? {
            Ok(answer) => succeeded(answer.error_code).map(Ok),
            Err(report) => Ok(Err(report)),
        })?
    }

    /// Adds partitions to the transaction.
    fn enlist(&mut self, topic: &TopicName, partitions: impl Iterator<Item = i32>) -> Result<()> {
        let new = Vec::from_iter(partitions.filter(|&it| !self.enlisted.contains(&(topic.clone(), it))));
        let Some(id) = self.id.clone().filter(|_| !new.is_empty()) else { return Ok(()) };
        let partitions = AddPartitionsToTxnTopic::default().with_name(topic.clone()).with_partitions(new.clone());
        let request = AddPartitionsToTxnRequest::default()
            .with_v3_and_below_transactional_id(id)
            .with_v3_and_below_producer_id(self.author.id.into())
            .with_v3_and_below_producer_epoch(self.author.epoch)
            .with_v3_and_below_topics(vec![partitions]);
        self.persist(&writing_to(topic), REQUEST, |it| {
            let topics = it.ask_coordinator(&request)??.results_by_topic_v3_and_below;
            let codes = topics.iter().flat_map(|it| &it.results_by_partition).map(|it| it.partition_error_code);
            // That is only the echo of another partition's failure.
            codes.filter(|&code| code != ResponseError::OperationNotAttempted.code()).try_for_each(succeeded)
        })?;
        self.enlisted.extend(new.into_iter().map(|partition| (topic.clone(), partition)));
        Ok(())
    }

    /// The inner error is that of a request which may have reached the coordinator.
    fn ask_coordinator<R: Request>(&mut self, request: &R) -> Attempt<Result<R::Response>> {
        let coordinator = self.routes.coordinator(self.id.as_ref())?;
        Ok(self.routes.ask(&coordinator, request))
    }

    /// Tries again while leaders change, a connection is lost or the last transaction is still ending.
    fn persist<T>(
        &mut self,
        doing: &str,
        patience: Duration,
        mut attempt: impl FnMut(&mut Self) -> Attempt<T>,
    ) -> Result<T> {
        let started = Instant::now();
        loop {
            let setback = match attempt(self) {
                Ok(done) => return Ok(done),
                Err(setback) if !setback.may_pass() => return Err(setback.report(doing)),
                Err(setback) => setback,
            };
            std::thread::sleep((started.elapsed() / 2).clamp(PAUSES[0], PAUSES[1]));
            let ready = match setback {
                _ if started.elapsed() > patience => Err(setback.report(doing)),
                _ if setback.is_busy() => Ok(()),
                _ => self.routes.renew(),
            };
            // A batch that arrived after an abort would hang for good. A successor or the timeout also fences it.
            ready.inspect_err(|_| self.enlisted.clear())?;
        }
    }
}

fn writing_to(topic: &TopicName) -> String {
    format!("write to topic `{}`", topic.as_str())
}

impl Drop for Producer {
    /// An open transaction would hold the topic's readers up until it timed out.
    fn drop(&mut self) {
        if self.under_way.is_none() {
            _ = self.end(false);
        }
    }
}
