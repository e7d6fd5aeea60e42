//! A batch for each of some partitions of one topic, from their first sending until a broker has answered each.

use std::collections::BTreeMap;

use bytes::Bytes;
use kafka_protocol::ResponseError;
use kafka_protocol::messages::produce_request::{PartitionProduceData, TopicProduceData};
use kafka_protocol::messages::{ProduceRequest, TopicName, TransactionalId};
use rdkafka::error::RDKafkaErrorCode as Code;
use weir_record::Result;

use super::link::Link;
use super::routes::Routes;
use super::setback::{Attempt, Setback};
use crate::kafka::client::REQUEST;
use crate::kafka::faults::code_numbered;

/// A batch counts once each replica that is in sync has it.
const ALL_REPLICAS: i16 = -1;

pub(super) struct Sealed {
    pub bytes: Bytes,
    pub count: i32,
    /// Before compression.
    pub size: usize,
}

/// A batch that a broker has refused for what it holds.
pub struct Refused {
    pub code: Code,
    pub count: i32,
    pub size: usize,
}

#[derive(Default)]
pub(super) struct Round {
    pub topic: TopicName,
    /// The batches that no broker has answered yet, by partition.
    pub pending: BTreeMap<i32, Sealed>,
    /// Each partition that has taken its batch, with the count of messages.
    pub taken: Vec<(i32, i32)>,
    pub refused: Vec<Refused>,
    /// The leaders that are to answer.
    asked: Vec<(String, Result<Link>)>,
}

impl Round {
    pub fn new(topic: TopicName, pending: BTreeMap<i32, Sealed>) -> Self {
        Self { topic, pending, ..Self::default() }
    }

    /// Sends the pending batches to their leaders, unless they are on their way. All leaders then work at the same time.
    pub fn send(&mut self, routes: &mut Routes, id: Option<&TransactionalId>) -> Result<()> {
        let mut shares = BTreeMap::<String, Vec<_>>::new();
        for (&partition, batch) in self.pending.iter().filter(|_| self.asked.is_empty()) {
            let batch = PartitionProduceData::default().with_index(partition).with_records(Some(batch.bytes.clone()));
            if let Some(leader) = routes.leader(&self.topic, partition)? {
                shares.entry(leader).or_default().push(batch);
            }
        }
        for (leader, batches) in shares {
            let topic = TopicProduceData::default().with_name(self.topic.clone()).with_partition_data(batches);
            let request = ProduceRequest::default()
                .with_transactional_id(id.cloned())
                .with_acks(ALL_REPLICAS)
                .with_timeout_ms(REQUEST.as_millis() as i32)
                .with_topic_data(vec![topic]);
            let link = routes.send(&leader, &request);
            self.asked.push((leader, link));
        }
        Ok(())
    }

    /// Waits for the answers. It fails if a batch is still pending.
    pub fn hear(&mut self, routes: &mut Routes) -> Attempt<()> {
        let mut setbacks = Vec::new();
        for (leader, link) in std::mem::take(&mut self.asked) {
            let answer = link.and_then(|link| routes.answer::<ProduceRequest>(&leader, link));
            let topics =
                answer.map_err(|report| setbacks.push(report.into())).map(|it| it.responses).unwrap_or_default();
            for own in topics.into_iter().flat_map(|topic| topic.partition_responses) {
                match code_numbered(own.error_code) {
                    Code::NoError | Code::DuplicateSequenceNumber => {
                        self.taken.extend(self.pending.remove(&own.index).map(|batch| (own.index, batch.count)));
                    }
                    code @ (Code::MessageSizeTooLarge
                    | Code::MessageBatchTooLarge
                    | Code::InvalidRecord
                    | Code::InvalidMessage
                    | Code::InvalidTimestamp) => {
                        let batch = self.pending.remove(&own.index);
                        self.refused.extend(batch.map(|Sealed { count, size, .. }| Refused { code, count, size }));
                    }
                    _ => setbacks.push(Setback::Refused(own.error_code)),
                }
            }
        }
        // A final one counts only once no batch is in doubt.
        let setback = setbacks.into_iter().max_by_key(Setback::may_pass);
        let unled = Setback::Refused(ResponseError::LeaderNotAvailable.code());
        if self.pending.is_empty() { Ok(()) } else { Err(setback.unwrap_or(unled)) }
    }
}
