//! One partition's messages, many to a call, with no consumer group.

use std::ffi::{CStr, c_void};
use std::ptr::{NonNull, null, null_mut};
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use rdkafka::bindings as c;
use rdkafka::error::RDKafkaErrorCode as Code;
use weir_record::{Report, Result};

use super::{Queue, Topic};
use crate::kafka::client::Consumer;

/// A record, or news such as the partition's end. It can only be borrowed, from its fetcher.
#[repr(transparent)]
pub struct Message(NonNull<c::rd_kafka_message_t>);

/// # Safety
/// Unless it is null, `start` must have `length` bytes for `'a`.
unsafe fn bytes<'a>(start: *const c_void, length: usize) -> Option<&'a [u8]> {
    // SAFETY: as the caller promises.
    (!start.is_null()).then(|| unsafe { std::slice::from_raw_parts(start.cast(), length) })
}

impl Message {
    fn raw(&self) -> &c::rd_kafka_message_t {
        // SAFETY: it owns the message, which nothing changes.
        unsafe { self.0.as_ref() }
    }

    /// What it says, if it is no record.
    pub fn news(&self) -> Option<Code> {
        (self.raw().err != c::rd_kafka_resp_err_t::RD_KAFKA_RESP_ERR_NO_ERROR).then(|| self.raw().err.into())
    }

    /// That of the record or, at the end, the next one's.
    pub fn offset(&self) -> i64 {
        self.raw().offset
    }

    pub fn value(&self) -> Option<&[u8]> {
        // SAFETY: the message holds its buffer.
        unsafe { bytes(self.raw().payload, self.raw().len) }
    }

    pub fn key(&self) -> Option<&[u8]> {
        // SAFETY: as above.
        unsafe { bytes(self.raw().key, self.raw().key_len) }
    }

    pub fn timestamp(&self) -> Option<i64> {
        // SAFETY: the message is alive, and the kind of time need not be asked for.
        Some(unsafe { c::rd_kafka_message_timestamp(self.0.as_ptr(), null_mut()) }).filter(|&time| time != -1)
    }

    /// Each header's name and value.
    pub fn headers(&self) -> impl Iterator<Item = (&[u8], Option<&[u8]>)> {
        let mut headers = null_mut();
        // SAFETY: the message keeps the list that this parses. Without one, `headers` stays null.
        unsafe { c::rd_kafka_message_headers(self.0.as_ptr(), &raw mut headers) };
        (0..).map_while(move |at| {
            let (headers, mut name, mut value, mut length) = (NonNull::new(headers)?, null(), null(), 0);
            // SAFETY: the list is alive, and `name` is set if there is such a header.
            unsafe {
                c::rd_kafka_header_get_all(headers.as_ptr(), at, &raw mut name, &raw mut value, &raw mut length);
                (!name.is_null()).then(|| (CStr::from_ptr(name).to_bytes(), bytes(value, length)))
            }
        })
    }
}

impl Drop for Message {
    fn drop(&mut self) {
        // SAFETY: it owns the message, and its fetcher still holds the client.
        unsafe { c::rd_kafka_message_destroy(self.0.as_ptr()) }
    }
}

/// Fetches a partition in the background. A consumer can have only one for each. Its fields are dropped in this order.
pub struct Fetcher {
    held: Vec<Message>,
    queue: Queue,
    topic: Topic,
    partition: i32,
    _waker: Box<Waker>,
    _consumer: Arc<Consumer>,
}

unsafe extern "C" fn wake(_client: *mut c::rd_kafka_t, waker: *mut c_void) {
    // SAFETY: a fetcher turns this callback off before its waker goes.
    unsafe { &*waker.cast::<Waker>() }.wake_by_ref();
}

fn start_at(topic: &Topic, partition: i32, offset: i64, queue: &Queue) -> Result<()> {
    // SAFETY: both are alive.
    match unsafe { c::rd_kafka_consume_start_queue(topic.0, partition, offset, queue.0) } {
        0 => Ok(()),
        _ => Err(Report::failed(format!("there is no offset {offset} in a partition {partition}"))),
    }
}

impl Fetcher {
    /// Starts at an offset, which may be one of the logical ones. It wakes the waker when its queue is no longer empty.
    pub fn start(consumer: &Arc<Consumer>, topic: &str, partition: i32, offset: i64, waker: &Waker) -> Result<Self> {
        let (topic, queue, waker) = (Topic::new(consumer, topic)?, Queue::new(consumer), Box::new(waker.clone()));
        start_at(&topic, partition, offset, &queue)?;
        // SAFETY: the waker stays in its box for as long as the queue lives.
        unsafe {
            c::rd_kafka_queue_cb_event_enable(queue.0, Some(wake), std::ptr::from_ref(&*waker).cast_mut().cast());
        }
        Ok(Self { held: Vec::new(), queue, topic, partition, _waker: waker, _consumer: consumer.clone() })
    }

    /// Forgets what it has fetched, and starts anew.
    pub fn restart(&mut self, offset: i64) -> Result<()> {
        self.held.clear();
        // SAFETY: the topic is alive.
        unsafe { c::rd_kafka_consume_stop(self.topic.0, self.partition) };
        start_at(&self.topic, self.partition, offset, &self.queue)
    }

    /// The messages that have not been released. If there are none, it takes up to `most`, waiting that long for them.
    pub fn messages(&mut self, most: usize, wait: Duration) -> &[Message] {
        if self.held.is_empty() {
            self.held.reserve(most);
            // SAFETY: there is room for `most`, a `Message` is a pointer, and it says how many it has written.
            unsafe {
                let (room, wait) = (self.held.as_mut_ptr().cast(), wait.as_millis() as i32);
                let taken = c::rd_kafka_consume_batch_queue(self.queue.0, wait, room, most);
                self.held.set_len(taken.max(0) as usize);
            }
        }
        &self.held[..self.held.len().min(most)]
    }

    /// Frees the first so many.
    pub fn release(&mut self, count: usize) {
        self.held.drain(..count);
    }
}

impl Drop for Fetcher {
    fn drop(&mut self) {
        // SAFETY: both are alive. A callback that is running holds the queue's lock, so none is after the first call.
        unsafe {
            c::rd_kafka_queue_cb_event_enable(self.queue.0, None, null_mut());
            c::rd_kafka_consume_stop(self.topic.0, self.partition);
        }
    }
}
