//! Many messages to a call, and a flush that ends as soon as they have arrived.

use std::ptr::null_mut;
use std::sync::Arc;
use std::time::Duration;

use rdkafka::bindings as c;
use rdkafka::error::RDKafkaErrorCode as Code;
use weir_record::Result;

use super::Topic;
use crate::kafka::client::{Kind, Producer};

const NO_ERROR: c::rd_kafka_resp_err_t = c::rd_kafka_resp_err_t::RD_KAFKA_RESP_ERR_NO_ERROR;

/// Sends to one topic. Its fields are dropped in this order.
pub struct Sender {
    topic: Topic,
    messages: Vec<c::rd_kafka_message_t>,
    producer: Arc<Producer>,
}

impl Sender {
    pub fn new(producer: &Arc<Producer>, topic: &str) -> Result<Self> {
        Ok(Self { topic: Topic::new(&***producer, topic)?, messages: Vec::new(), producer: producer.clone() })
    }

    /// Where Java's client would put a key.
    pub fn partition_of(&self, key: &[u8], partitions: usize) -> usize {
        let (start, count) = (key.as_ptr().cast(), partitions.max(1) as i32);
        // SAFETY: it only reads the key.
        unsafe {
            c::rd_kafka_msg_partitioner_murmur2(self.topic.0, start, key.len(), count, null_mut(), null_mut()) as usize
        }
    }

    /// Queues copies of these keys and values for one partition, or with none for the client to choose. It gives the index
    /// of each that the client does not take, and why.
    pub fn send<'a>(
        &mut self,
        partition: Option<i32>,
        all: impl Iterator<Item = [Option<&'a [u8]>; 2]>,
    ) -> Vec<(usize, Code)> {
        let parts =
            |bytes: Option<&[u8]>| bytes.map_or((null_mut(), 0), |it| (it.as_ptr().cast_mut().cast(), it.len()));
        let partition = partition.unwrap_or(-1);
        self.messages.clear();
        self.messages.extend(all.map(|pair| {
            let ([(key, key_len), (payload, len)], rkt, _private) = (pair.map(parts), null_mut(), null_mut());
            c::rd_kafka_message_t { err: NO_ERROR, rkt, partition, payload, len, key, key_len, offset: 0, _private }
        }));
        let (start, count) = (self.messages.as_mut_ptr(), self.messages.len() as i32);
        // SAFETY: the keys and values outlive this call, which only reads and copies them.
        let taken = unsafe { c::rd_kafka_produce_batch(self.topic.0, partition, c::RD_KAFKA_MSG_F_COPY, start, count) };
        let failed = self.messages.iter().enumerate().filter(|(_, message)| message.err != NO_ERROR);
        failed.take((count - taken) as usize).map(|(at, message)| (at, message.err.into())).collect()
    }

    /// Whether all that its producer has queued is delivered within that time. A failure must be served to count.
    pub fn flush(&self, wait: Duration) -> bool {
        // SAFETY: the client is alive.
        unsafe { c::rd_kafka_flush(self.producer.base().native_ptr(), wait.as_millis() as i32) == NO_ERROR }
    }
}
