//! A client of librdkafka whose complaints are kept instead of logged, and whose requests end in time.

use std::ops::Deref;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use rdkafka::consumer::{BaseConsumer, Consumer as _, ConsumerContext};
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode as Code};
use rdkafka::metadata::Metadata;
use rdkafka::{ClientConfig, ClientContext};
use weir_record::{Blame, Report, Result};

use super::faults::{self, code_of, unusable_properties};
use crate::threads::{self, lock};

/// How long one request may take, once a broker has answered.
pub(super) const REQUEST: Duration = Duration::from_secs(10);

/// How long each try at a first answer may take. They are short at first, so that a refusal shows soon.
pub(super) const TRIES: [u64; 5] = [250, 500, 1000, 2000, 3000];

#[derive(Default)]
pub(super) struct Listener(Mutex<Heard>);

/// What a client has reported in the background.
#[derive(Clone, Default)]
pub(super) struct Heard {
    /// The most telling failure of a connection.
    connection: Option<(Code, String)>,
    pub are_all_down: bool,
    /// The client says so only once, and its requests about the group just time out.
    pub is_group_forbidden: bool,
}

impl ClientContext for Listener {
    fn error(&self, error: KafkaError, reason: &str) {
        let (mut heard, code) = (lock(&self.0), code_of(&error));
        let is_telling = |code: Code| matches!(code, Code::Authentication | Code::SSL);
        match code {
            Code::GroupAuthorizationFailed => heard.is_group_forbidden = true,
            Code::AllBrokersDown => heard.are_all_down = true,
            _ if heard.connection.as_ref().is_some_and(|(old, _)| is_telling(*old)) && !is_telling(code) => {}
            _ => heard.connection = Some((code, reason.into())),
        }
    }
}

impl ConsumerContext for Listener {}

pub(super) struct Consumer {
    /// It is missing only while it is dropped.
    inner: Option<BaseConsumer<Listener>>,
    brokers: String,
}

impl Deref for Consumer {
    type Target = BaseConsumer<Listener>;

    fn deref(&self) -> &Self::Target {
        self.inner.as_ref().unwrap_or_else(|| unreachable!("a client is used while it is dropped"))
    }
}

impl Drop for Consumer {
    /// Closing may wait for a broker or a name server.
    fn drop(&mut self) {
        let inner = self.inner.take();
        _ = threads::spawn("kafka-close", move || drop(inner));
    }
}

impl Consumer {
    /// It connects only once it is asked something.
    pub fn new(config: &ClientConfig) -> Result<Self> {
        let inner = config.create_with_context(Listener::default()).map_err(|error| {
            // Other errors have the value, which may be a secret.
            unusable_properties(if let KafkaError::ClientCreation(why) = error {
                why
            } else {
                "one has a wrong value".into()
            })
        })?;
        Ok(Self { inner: Some(inner), brokers: config.get("bootstrap.servers").unwrap_or_default().into() })
    }

    /// All that it has reported since it last [forgot](Consumer::forget).
    pub fn heard(&self) -> Heard {
        // Nothing tells when the queue is empty, and it seldom has more.
        (0..32).for_each(|_| drop(self.poll(Duration::ZERO)));
        lock(&self.client().context().0).clone()
    }

    pub fn forget(&self) {
        let is_group_forbidden = self.heard().is_group_forbidden;
        *lock(&self.client().context().0) = Heard { is_group_forbidden, ..Heard::default() };
    }

    /// Why there is no answer.
    pub fn silence(&self) -> Report {
        let (code, reason) = self.heard().connection.unwrap_or((Code::OperationTimedOut, String::new()));
        faults::of_connection(&self.brokers, code, &reason)
    }

    pub fn fault(&self, doing: &str, code: Code) -> Report {
        match code {
            Code::OperationTimedOut | Code::BrokerTransportFailure | Code::AllBrokersDown | Code::TimedOutQueue => {
                self.silence()
            }
            _ => faults::of_refusal(doing, code),
        }
    }

    pub fn checked<T>(&self, doing: &str, outcome: KafkaResult<T>) -> Result<T> {
        outcome.map_err(|error| self.fault(doing, code_of(&error)))
    }

    /// What the brokers say of one topic, or of all.
    pub fn metadata(&self, topic: Option<&str>) -> Result<Metadata> {
        let started = Instant::now();
        for limit in TRIES.map(Duration::from_millis) {
            let tried = Instant::now();
            if let Ok(metadata) = self.client().fetch_metadata(topic, limit) {
                return Ok(metadata);
            }
            let (silence, is_hopeless) = (self.silence(), self.heard().are_all_down && started.elapsed() > limit);
            if silence.blame() == Blame::Invalid || (is_hopeless && limit.as_millis() > TRIES[0].into()) {
                return Err(silence);
            }
            std::thread::sleep(limit.saturating_sub(tried.elapsed()));
        }
        Err(self.silence())
    }

    /// The same of one topic; `None` if there is no such topic.
    pub fn describe(&self, topic: &str) -> Result<Option<Metadata>> {
        let metadata = self.metadata(Some(topic))?;
        match metadata.topics().first().map(|found| found.error().map(Code::from)) {
            None | Some(Some(Code::UnknownTopicOrPartition | Code::UnknownTopic)) => Ok(None),
            Some(Some(code)) => Err(self.fault(&format!("use topic `{topic}`"), code)),
            Some(None) => Ok(Some(metadata)),
        }
    }

    /// How many partitions a topic has, if there is one.
    pub fn partitions(&self, topic: &str) -> Result<Option<usize>> {
        Ok(self.describe(topic)?.map(|metadata| metadata.topics()[0].partitions().len()))
    }

    /// The same for a topic that must exist.
    pub fn require(&self, topic: &str) -> Result<usize> {
        self.partitions(topic)?.ok_or_else(|| self.lack_of(topic))
    }

    pub fn lack_of(&self, topic: &str) -> Report {
        let all = self.client().fetch_metadata(None, REQUEST / 10).ok();
        let names = all.iter().flat_map(Metadata::topics).map(|found| found.name());
        let near = weir_record::nearest(topic, names).map(|near| format!("did you mean `{near}`? Otherwise, "));
        Report::invalid(format!("Kafka at {} has no topic `{topic}`", self.brokers))
            .help(format!("{}create the topic first", near.unwrap_or_default()))
    }
}
