//! The parts of librdkafka that its Rust binding lacks: messages in batches, requests that need no further client,
//! and partitioners.

#![allow(unsafe_code, reason = "it calls C")]

mod admin;
mod fetch;
mod partitioner;

use std::ffi::CString;

use rdkafka::bindings as c;
use rdkafka::consumer::Consumer as _;
use weir_record::{Report, Result};

pub(super) use admin::{Right, create_compacted, rights, settings};
pub(super) use fetch::{Fetcher, Message};
pub(super) use partitioner::Partitioner;

use super::client::Consumer;

pub(super) fn c_string(text: &str) -> Result<CString> {
    CString::new(text).map_err(|_| Report::invalid("a name for Kafka holds a NUL character"))
}

/// A reference to a topic, which must not outlive its client.
struct Topic(*mut c::rd_kafka_topic_t);

impl Topic {
    fn new(consumer: &Consumer, name: &str) -> Result<Self> {
        let name = c_string(name)?;
        // SAFETY: the client is alive, and the name is copied.
        let topic =
            unsafe { c::rd_kafka_topic_new(consumer.client().native_ptr(), name.as_ptr(), std::ptr::null_mut()) };
        match topic.is_null() {
            true => Err(Report::invalid("Kafka's client refuses the topic's `properties`").help("check them")),
            false => Ok(Self(topic)),
        }
    }
}

impl Drop for Topic {
    fn drop(&mut self) {
        // SAFETY: it owns this reference.
        unsafe { c::rd_kafka_topic_destroy(self.0) }
    }
}

/// A queue of messages or events, which must not outlive its client.
struct Queue(*mut c::rd_kafka_queue_t);

impl Queue {
    fn new(consumer: &Consumer) -> Self {
        // SAFETY: the client is alive.
        Self(unsafe { c::rd_kafka_queue_new(consumer.client().native_ptr()) })
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        // SAFETY: it owns the queue.
        unsafe { c::rd_kafka_queue_destroy(self.0) }
    }
}
