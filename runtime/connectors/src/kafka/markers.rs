//! The progress topic. Each transaction adds a marker to its first partition, with the lane's name as its key and the
//! lane's progress, in digits, as its value.

use std::sync::Arc;
use std::task::Waker;
use std::time::{Duration, Instant};

use rdkafka::Offset;
use rdkafka::error::RDKafkaErrorCode as Code;
use weir_record::{Report, Result};

use super::client::{Consumer, REQUEST};
use super::cluster::Cluster;
use super::ffi::{self, Fetcher, c_string};
use super::offsets;
use super::topics::Partition;

pub(super) const PROGRESS_TOPIC: &str = "weir-progress";

const GLANCE: Duration = Duration::from_millis(5);

/// Asks for the topic. If it `is_trial`, none is made.
pub(super) fn create(consumer: &Consumer, topic: &str, is_trial: bool) -> Result<()> {
    match ffi::create_compacted(consumer, &c_string(topic)?, is_trial) {
        Ok(()) | Err(Code::TopicAlreadyExists) => Ok(()),
        Err(code) => Err(consumer.fault(&format!("create the progress topic `{topic}`"), code)),
    }
}

/// Makes the topic, unless it is there.
pub(super) fn provide(consumer: &Consumer, topic: &str) -> Result<()> {
    if consumer.partitions(topic)?.is_some() {
        return Ok(());
    }
    create(consumer, topic, false)?;
    let started = Instant::now();
    while consumer.partitions(topic)?.is_none() {
        if started.elapsed() > REQUEST {
            return Err(Report::temporary(format!("the progress topic `{topic}` is still being made")));
        }
        std::thread::sleep(GLANCE);
    }
    Ok(())
}

/// Refuses a topic that is known to forget markers.
pub(super) fn require_compacted(consumer: &Consumer, topic: &str) -> Result<()> {
    let settings = ffi::settings(consumer, &c_string(topic)?).unwrap_or_default();
    match settings.get("cleanup.policy").filter(|policy| *policy != "compact") {
        Some(policy) => Err(Report::invalid(format!("the progress topic `{topic}` has `cleanup.policy={policy}`"))
            .detail("it would forget what has been published")
            .help("set that to `compact`, or name another `progress_topic`")),
        None => Ok(()),
    }
}

/// A lane's progress. It `is_final` only if no transaction that was open when this began is still hiding later markers.
pub(super) fn read(cluster: &Cluster, topic: &str, lane: &str, is_final: bool) -> Result<u64> {
    let consumer = |level| {
        let mut config = cluster.config(&[("enable.partition.eof", "true"), ("fetch.wait.max.ms", "10")]);
        Consumer::new(config.set("isolation.level", level).set("auto.offset.reset", "earliest"))
    };
    let partition = [Partition { topic: topic.into(), number: 0 }];
    let end = if is_final { offsets::ends(&consumer("read_uncommitted")?, &partition)?[0] } else { 0 };
    let (consumer, start) = (Arc::new(consumer("read_committed")?), Offset::Beginning.to_raw().unwrap_or_default());
    let mut fetcher = Fetcher::start(&consumer, topic, 0, start, Waker::noop())?;
    let (mut progress, mut last_news, mut is_blocked) = (0, Instant::now(), false);
    while last_news.elapsed() < REQUEST / 2 {
        let messages = fetcher.messages(4096, GLANCE);
        for message in messages {
            match message.news() {
                None if message.key() == Some(lane.as_bytes()) => {
                    let digits = message.value().and_then(|value| std::str::from_utf8(value).ok()?.parse().ok());
                    // The client may go back to the beginning by itself.
                    progress = digits.map(|own: u64| own.max(progress)).ok_or_else(|| {
                        Report::failed(format!("the marker at {topic}/0@{} is damaged", message.offset()))
                            .help("let nothing but Weir write to the progress topic")
                    })?;
                }
                None => {}
                Some(Code::PartitionEOF) if message.offset() >= end => return Ok(progress),
                Some(Code::PartitionEOF) => is_blocked = true,
                Some(code) => return Err(consumer.fault(&format!("read the progress topic `{topic}`"), code)),
            }
        }
        let count = messages.len();
        fetcher.release(count);
        last_news = if count > 0 { Instant::now() } else { last_news };
    }
    Err(match is_blocked {
        true => Report::temporary(format!(
            "a transaction is open in `{topic}`: another job's ends when it times out, and \
             `kafka-transactions.sh find-hanging` shows one that a broker has left hanging"
        )),
        false => consumer.silence(),
    })
}
