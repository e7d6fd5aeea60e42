//! Sends whole batches of messages, each once, and in transactions if it has an id.
//!
//! librdkafka's producer takes ten times the CPU time, since it handles each message by itself. This one can be small: it
//! has one batch under way for each partition, and after any trouble that lasts its owner starts over with another.

mod batch;
mod link;
mod routes;
mod sasl;
mod tls;

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use bytes::Bytes;
use kafka_protocol::ResponseError;
use kafka_protocol::messages::add_partitions_to_txn_request::AddPartitionsToTxnTopic;
use kafka_protocol::messages::produce_request::{PartitionProduceData, TopicProduceData};
use kafka_protocol::messages::{
    AddPartitionsToTxnRequest, EndTxnRequest, InitProducerIdRequest, ProduceRequest, TopicName, TransactionalId,
};
use kafka_protocol::protocol::Request;
use rdkafka::error::RDKafkaErrorCode as Code;
use weir_record::{Report, Result};

use self::batch::Author;
pub(super) use self::batch::{Compression, Headers, Message, RecordBatch};
use self::routes::Routes;
use super::client::{Consumer, REQUEST};
use super::cluster::Cluster;
use super::faults::{code_numbered, of_refusal};

/// Readers wait this long for the transaction of a process that was killed, unless another takes over.
const TRANSACTION_TIMEOUT_MS: i32 = 30_000;

/// The shortest and the longest pause before a request is sent again.
const PAUSES: [Duration; 2] = [Duration::from_millis(1), Duration::from_millis(250)];

/// A batch counts once each replica that is in sync has it.
const ALL_REPLICAS: i16 = -1;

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
}

/// The batches that no broker has answered yet, by partition.
type Pending = BTreeMap<i32, Bytes>;

impl Producer {
    /// It disturbs no other producer yet. `topic` is one that it may use.
    pub fn new(cluster: &Cluster, consumer: Consumer, topic: &str, id: Option<&str>) -> Result<Self> {
        let (mut routes, (author, sequences, enlisted)) = (Routes::new(cluster, consumer)?, Default::default());
        routes.look(topic)?;
        let timeout_ms = cluster.number("transaction.timeout.ms").unwrap_or(TRANSACTION_TIMEOUT_MS);
        let (id, compression) = (id.map(|id| TransactionalId(id.to_owned().into())), Compression::of(cluster));
        Ok(Self { routes, id, timeout_ms, compression, author, sequences, enlisted })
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

    /// Writes each batch that has a message to the partition of its index, and so begins a transaction if none is open.
    /// It gives the partitions whose batch is refused for what it holds, and why.
    pub fn send(&mut self, topic: &str, batches: Vec<RecordBatch>) -> Result<Vec<(usize, Code)>> {
        let (doing, topic) = (format!("write to topic `{topic}`"), TopicName(topic.to_owned().into()));
        let (mut pending, mut counts, mut refused) = (Pending::new(), BTreeMap::new(), BTreeMap::new());
        for (partition, batch) in (0..).zip(batches).filter(|(_, batch)| batch.count() > 0) {
            let sequence = self.sequences.get(&(topic.clone(), partition)).copied().unwrap_or(0);
            counts.insert(partition, sequence.wrapping_add(batch.count()) & i32::MAX);
            pending.insert(partition, batch.seal(self.author, sequence, self.compression).map_err(Report::internal)?);
        }
        self.enlist(&doing, &topic, &pending)?;
        // A batch that is still on its way might arrive after an abort, and then hang. A successor or the timeout fences it.
        let enlisted = std::mem::take(&mut self.enlisted);
        self.persist(&doing, |it| it.produce(&topic, &mut pending, &mut refused))?;
        self.enlisted = enlisted;
        let taken = counts.into_iter().filter(|(partition, _)| !refused.contains_key(partition));
        self.sequences.extend(taken.map(|(partition, next)| ((topic.clone(), partition), next)));
        Ok(refused.into_iter().map(|(partition, code)| (partition as usize, code)).collect())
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
    fn enlist(&mut self, doing: &str, topic: &TopicName, pending: &Pending) -> Result<()> {
        let new = Vec::from_iter(pending.keys().copied().filter(|&it| !self.enlisted.contains(&(topic.clone(), it))));
        let Some(id) = self.id.clone().filter(|_| !new.is_empty()) else { return Ok(()) };
        let partitions = AddPartitionsToTxnTopic::default().with_name(topic.clone()).with_partitions(new.clone());
        let request = AddPartitionsToTxnRequest::default()
            .with_v3_and_below_transactional_id(id)
            .with_v3_and_below_producer_id(self.author.id.into())
            .with_v3_and_below_producer_epoch(self.author.epoch)
            .with_v3_and_below_topics(vec![partitions]);
        self.persist(doing, |it| {
            let topics = it.ask_coordinator(&request)??.results_by_topic_v3_and_below;
            let codes = topics.iter().flat_map(|it| &it.results_by_partition).map(|it| it.partition_error_code);
            // That is only the echo of another partition's failure.
            codes.filter(|&code| code != ResponseError::OperationNotAttempted.code()).try_for_each(succeeded)
        })?;
        self.enlisted.extend(new.into_iter().map(|partition| (topic.clone(), partition)));
        Ok(())
    }

    /// Sends each batch to its leader, and keeps those that must be sent again. All leaders work at the same time.
    fn produce(&mut self, topic: &TopicName, pending: &mut Pending, refused: &mut BTreeMap<i32, Code>) -> Attempt<()> {
        let mut shares = BTreeMap::<_, Vec<_>>::new();
        for (&partition, bytes) in &*pending {
            let batch = PartitionProduceData::default().with_index(partition).with_records(Some(bytes.clone()));
            shares.entry(self.routes.leader(topic, partition)?).or_default().push(batch);
        }
        let send = |(leader, batches): (Option<String>, _)| {
            let request = ProduceRequest::default()
                .with_transactional_id(self.id.clone())
                .with_acks(ALL_REPLICAS)
                .with_timeout_ms(REQUEST.as_millis() as i32)
                .with_topic_data(vec![
                    TopicProduceData::default().with_name(topic.clone()).with_partition_data(batches),
                ]);
            leader.map(|leader| (self.routes.send(&leader, &request), leader))
        };
        let mut setback = Setback::Refused(ResponseError::LeaderNotAvailable.code());
        for (link, leader) in Vec::from_iter(shares.into_iter().filter_map(send)) {
            let answer = link.and_then(|link| self.routes.answer::<ProduceRequest>(&leader, link));
            let topics = answer.map_err(|report| setback = report.into()).map(|it| it.responses).unwrap_or_default();
            for own in topics.into_iter().flat_map(|topic| topic.partition_responses) {
                match code_numbered(own.error_code) {
                    Code::NoError | Code::DuplicateSequenceNumber => drop(pending.remove(&own.index)),
                    code @ (Code::MessageSizeTooLarge
                    | Code::MessageBatchTooLarge
                    | Code::InvalidRecord
                    | Code::InvalidMessage
                    | Code::InvalidTimestamp) => refused.extend(pending.remove(&own.index).map(|_| (own.index, code))),
                    _ => setback = Setback::Refused(own.error_code),
                }
            }
        }
        if pending.is_empty() { Ok(()) } else { Err(setback) }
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

impl Drop for Producer {
    /// An open transaction would hold the topic's readers up until it timed out.
    fn drop(&mut self) {
        _ = self.end(false);
    }
}
