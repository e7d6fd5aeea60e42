//! Requests about one topic: its settings, this user's rights, and its making.

use std::collections::BTreeMap;
use std::ffi::{CStr, c_char};
use std::ptr::{NonNull, null_mut};

use rdkafka::bindings as c;
use rdkafka::consumer::Consumer as _;
use rdkafka::error::RDKafkaErrorCode as Code;

use super::Queue;
use crate::kafka::client::{Consumer, REQUEST};

pub use c::rd_kafka_AclOperation_t as Right;

/// Sends a request, and reads its answer, which is freed after that. Both closures get pointers that are alive.
fn ask<T>(
    consumer: &Consumer,
    send: impl FnOnce(*mut c::rd_kafka_t, *mut c::rd_kafka_AdminOptions_t, *mut c::rd_kafka_queue_t),
    read: impl FnOnce(*mut c::rd_kafka_event_t) -> Result<T, Code>,
) -> Result<T, Code> {
    let (raw, queue, limit) = (consumer.client().native_ptr(), Queue::new(consumer), REQUEST.as_millis() as i32);
    // SAFETY: a request copies its options, and each object is freed once, after its last use.
    unsafe {
        let options = c::rd_kafka_AdminOptions_new(raw, c::rd_kafka_admin_op_t::RD_KAFKA_ADMIN_OP_ANY);
        c::rd_kafka_AdminOptions_set_request_timeout(options, limit, null_mut(), 0);
        send(raw, options, queue.0);
        c::rd_kafka_AdminOptions_destroy(options);
        let event = NonNull::new(c::rd_kafka_queue_poll(queue.0, limit)).ok_or(Code::OperationTimedOut)?.as_ptr();
        let answer = checked(c::rd_kafka_event_error(event)).and_then(|()| read(event));
        c::rd_kafka_event_destroy(event);
        answer
    }
}

fn checked(code: c::rd_kafka_resp_err_t) -> Result<(), Code> {
    Some(Code::from(code)).filter(|&code| code != Code::NoError).map_or(Ok(()), Err)
}

/// # Safety
/// `list` must give null, or an array of as many items as it writes to its argument, which lives for `'a`.
unsafe fn items<'a, T>(list: impl FnOnce(*mut usize) -> *const T) -> &'a [T] {
    let mut count = 0;
    let start = list(&raw mut count);
    // SAFETY: as the caller promises.
    if start.is_null() { &[] } else { unsafe { std::slice::from_raw_parts(start, count) } }
}

/// A topic's settings, such as `max.message.bytes`.
pub fn settings(consumer: &Consumer, topic: &CStr) -> Result<BTreeMap<String, String>, Code> {
    // SAFETY: the request copies the resource.
    let send = |raw, options: *mut _, queue| unsafe {
        let kind = c::rd_kafka_ResourceType_t::RD_KAFKA_RESOURCE_TOPIC;
        let mut resource = c::rd_kafka_ConfigResource_new(kind, topic.as_ptr());
        c::rd_kafka_DescribeConfigs(raw, &raw mut resource, 1, options, queue);
        c::rd_kafka_ConfigResource_destroy(resource);
    };
    // SAFETY: the event answers that request, and holds all that these pointers lead to.
    ask(consumer, send, |event| unsafe {
        let result = c::rd_kafka_event_DescribeConfigs_result(event);
        let resources = items(|count| c::rd_kafka_DescribeConfigs_result_resources(result, count));
        let &resource = resources.first().ok_or(Code::Unknown)?;
        checked(c::rd_kafka_ConfigResource_error(resource))?;
        let text = |text: *const c_char| (!text.is_null()).then(|| CStr::from_ptr(text).to_string_lossy().into_owned());
        let entry = |&entry| text(c::rd_kafka_ConfigEntry_name(entry)).zip(text(c::rd_kafka_ConfigEntry_value(entry)));
        Ok(items(|count| c::rd_kafka_ConfigResource_configs(resource, count)).iter().filter_map(entry).collect())
    })
}

/// What this user may do with a topic. It is empty if the broker does not say.
pub fn rights(consumer: &Consumer, topic: &CStr) -> Result<Vec<Right>, Code> {
    // SAFETY: the collection copies the name, and the request the collection.
    let send = |raw, options: *mut _, queue| unsafe {
        let topics = c::rd_kafka_TopicCollection_of_topic_names([topic.as_ptr()].as_mut_ptr(), 1);
        c::rd_kafka_error_destroy(c::rd_kafka_AdminOptions_set_include_authorized_operations(options, 1));
        c::rd_kafka_DescribeTopics(raw, topics, options, queue);
        c::rd_kafka_TopicCollection_destroy(topics);
    };
    // SAFETY: as in `settings`.
    ask(consumer, send, |event| unsafe {
        let result = c::rd_kafka_event_DescribeTopics_result(event);
        let &topic =
            items(|count| c::rd_kafka_DescribeTopics_result_topics(result, count)).first().ok_or(Code::Unknown)?;
        // A newer broker may name operations that the enum lacks.
        let numbers = items(|count| c::rd_kafka_TopicDescription_authorized_operations(topic, count).cast::<u32>());
        let known = [
            Right::RD_KAFKA_ACL_OPERATION_DESCRIBE,
            Right::RD_KAFKA_ACL_OPERATION_READ,
            Right::RD_KAFKA_ACL_OPERATION_WRITE,
        ];
        Ok(known.into_iter().filter(|&right| numbers.contains(&(right as u32))).collect())
    })
}

/// Makes a topic of one partition that keeps each key's last value for ever, with the brokers' usual replication.
/// If it `is_trial`, the broker only says whether it would.
pub fn create_compacted(consumer: &Consumer, topic: &CStr, is_trial: bool) -> Result<(), Code> {
    // Only closed segments are compacted, and a job that resumes reads all of the topic.
    let settings = [(c"cleanup.policy", c"compact"), (c"segment.bytes", c"8388608")];
    // SAFETY: these numbers are valid, so there is a topic, which the request copies.
    let send = |raw, options: *mut _, queue| unsafe {
        let mut new = c::rd_kafka_NewTopic_new(topic.as_ptr(), 1, -1, null_mut(), 0);
        for (name, value) in settings {
            c::rd_kafka_NewTopic_set_config(new, name.as_ptr(), value.as_ptr());
        }
        c::rd_kafka_AdminOptions_set_validate_only(options, is_trial.into(), null_mut(), 0);
        c::rd_kafka_CreateTopics(raw, &raw mut new, 1, options, queue);
        c::rd_kafka_NewTopic_destroy(new);
    };
    // SAFETY: as in `settings`.
    ask(consumer, send, |event| unsafe {
        let result = c::rd_kafka_event_CreateTopics_result(event);
        let &topic =
            items(|count| c::rd_kafka_CreateTopics_result_topics(result, count)).first().ok_or(Code::Unknown)?;
        checked(c::rd_kafka_topic_result_error(topic))
    })
}
