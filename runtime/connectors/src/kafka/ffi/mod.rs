//! The parts of librdkafka that its Rust binding lacks: messages in batches, and requests that need no further client.

#![allow(unsafe_code, reason = "it calls C")]

mod admin;
mod fetch;
mod send;

use std::ffi::CString;

use rdkafka::bindings as c;
use weir_record::{Report, Result};

pub(super) use admin::{Right, create_compacted, rights, settings};
pub(super) use fetch::{Fetcher, Message};
pub(super) use send::Sender;

use super::client::Kind;

pub(super) fn c_string(text: &str) -> Result<CString> {
    CString::new(text).map_err(|_| Report::invalid("a name for Kafka holds a NUL character"))
}

/// A reference to a topic, which must not outlive its client.
struct Topic(*mut c::rd_kafka_topic_t);

impl Topic {
    fn new(client: &impl Kind, name: &str) -> Result<Self> {
        let name = c_string(name)?;
        // SAFETY: the client is alive, and the name is copied.
        let topic = unsafe { c::rd_kafka_topic_new(client.base().native_ptr(), name.as_ptr(), std::ptr::null_mut()) };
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
    fn new(client: &impl Kind) -> Self {
        // SAFETY: the client is alive.
        Self(unsafe { c::rd_kafka_queue_new(client.base().native_ptr()) })
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        // SAFETY: it owns the queue.
        unsafe { c::rd_kafka_queue_destroy(self.0) }
    }
}
