//! Sends whole batches of messages, each once, and in transactions if it has an id.
//!
//! librdkafka's producer takes ten times the CPU time, since it handles each message by itself. This one can be small: it
//! has one batch under way for each partition, and after any trouble that lasts its owner starts over with another.

mod batch;
mod link;
mod round;
mod routes;
mod sasl;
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
use super::client::{Consumer, REQUEST};
use super::cluster::Cluster;
use super::faults::{code_numbered, of_refusal};

/// Readers wait this long for the transaction of a process that was killed, unless another takes over.
const TRANSACTION_TIMEOUT_MS: i32 = 30_000;

/// The shortest and the longest pause before a request is sent again.
const PAUSES: [Duration; 2] = [Duration::from_millis(1), Duration::from_millis(250)];

/// Why a request has had no success.
enum Setback {
    Refused(i16),
    Failed(Report),
}

type Attempt<T> = Result<T, Setback>;

impl From<Report> for Setback {
    fn from(report: Report) -> Self {
        Self::Failed(report)
    }
}

fn succeeded(code: i16) -> Attempt<()> {
    if code == 0 { Ok(()) } else { Err(Setback::Refused(code)) }
}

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
    /// It stays if its answers do not come.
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
        self.author = self.persist(if is_transactional { "start transactions" } else { "start writing" }, |it| {
            let answer = it.ask_coordinator(&request)??;
            succeeded(answer.error_code)?;
            Ok(Author { id: answer.producer_id.0, epoch: answer.producer_epoch, is_transactional })
        })?;
        Ok(())
    }

    /// Whether each of a topic's partitions has a leader now.
    pub fn partitions(&mut self, topic: &str) -> Result<Vec<bool>> {
        Ok(self.routes.look(topic)?.iter().map(Option::is_some).collect())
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
        let settled = self.persist(&writing_to(&round.topic), |it| {
            round.send(&mut it.routes, it.id.as_ref())?;
            round.hear(&mut it.routes)
        });
        if let Err(report) = settled {
            self.under_way = Some(round);
            return Err(report);
        }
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
        self.persist("end a transaction", |it| match it.ask_coordinator(&request)? {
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
        self.persist(&writing_to(topic), |it| {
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

    /// Tries again for some seconds, while leaders change, a connection is lost or the last transaction is still ending.
    fn persist<T>(&mut self, doing: &str, mut attempt: impl FnMut(&mut Self) -> Attempt<T>) -> Result<T> {
        let started = Instant::now();
        loop {
            let (is_busy, may_pass, report) = match attempt(self) {
                Ok(done) => return Ok(done),
                Err(Setback::Failed(report)) => (false, report.is_outage(), report),
                Err(Setback::Refused(code)) => {
                    let is_busy = code == ResponseError::ConcurrentTransactions.code();
                    let may_pass = ResponseError::try_from_code(code).is_some_and(|error| error.is_retriable());
                    (is_busy, is_busy || may_pass, of_refusal(doing, code_numbered(code)))
                }
            };
            if !may_pass || started.elapsed() > REQUEST / 2 {
                return Err(report);
            }
            std::thread::sleep((started.elapsed() / 2).clamp(PAUSES[0], PAUSES[1]));
            if !is_busy {
                self.routes.renew()?;
            }
        }
    }
}

fn writing_to(topic: &TopicName) -> String {
    format!("write to topic `{}`", topic.as_str())
}

impl Drop for Producer {
    /// An open transaction would hold the topic's readers up until it timed out. But a batch that arrived after the abort
    /// would hang for good, whereas a successor or the timeout also fences it.
    fn drop(&mut self) {
        if self.under_way.is_none() {
            _ = self.end(false);
        }
    }
}
