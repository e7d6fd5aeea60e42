//! A client whose complaints are kept instead of logged, and whose requests end in time.

use std::ops::Deref;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use rdkafka::config::FromClientConfigAndContext;
use rdkafka::consumer::{BaseConsumer, Consumer as _, ConsumerContext};
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode as Code};
use rdkafka::metadata::Metadata;
use rdkafka::producer::{BaseProducer, DeliveryResult, Producer as _, ProducerContext};
use rdkafka::{ClientConfig, ClientContext};
use weir_record::{Blame, Report, Result};

use super::faults::{self, code_of};
use crate::threads::{self, lock};

/// How long one request may take, once a broker has answered.
pub(super) const REQUEST: Duration = Duration::from_secs(10);

/// How long each try at a first answer may take. They are short at first, so that a refusal shows soon.
pub(super) const TRIES: [u64; 5] = [250, 500, 1000, 2000, 3000];

pub(super) type Consumer = Client<BaseConsumer<Listener>>;
pub(super) type Producer = Client<BaseProducer<Listener>>;

#[derive(Default)]
pub(super) struct Listener(Mutex<Heard>);

/// What a client has reported in the background.
#[derive(Clone, Default)]
pub(super) struct Heard {
    /// The most telling failure of a connection.
    connection: Option<(Code, String)>,
    pub are_all_down: bool,
    /// Why a message was not delivered.
    pub undelivered: Option<Code>,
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

impl ProducerContext for Listener {
    type DeliveryOpaque = ();

    fn delivery(&self, outcome: &DeliveryResult<'_>, (): ()) {
        if let Err((error, _)) = outcome {
            // One failure makes the client throw the other messages away.
            let cause = Some(code_of(error)).filter(|code| !matches!(code, Code::PurgeQueue | Code::PurgeInflight));
            let mut heard = lock(&self.0);
            heard.undelivered =
                heard.undelivered.filter(|&old| old != Code::PurgeQueue).or(cause).or(Some(Code::PurgeQueue));
        }
    }
}

/// What both kinds of client have.
pub(super) trait Kind: FromClientConfigAndContext<Listener> + Send + 'static {
    fn base(&self) -> &rdkafka::client::Client<Listener>;

    /// Hands one event to the listener.
    fn serve(&self);
}

impl Kind for BaseConsumer<Listener> {
    fn base(&self) -> &rdkafka::client::Client<Listener> {
        self.client()
    }

    fn serve(&self) {
        drop(self.poll(Duration::ZERO));
    }
}

impl Kind for BaseProducer<Listener> {
    fn base(&self) -> &rdkafka::client::Client<Listener> {
        self.client()
    }

    fn serve(&self) {
        self.poll(Duration::ZERO);
    }
}

pub(super) struct Client<K: Kind> {
    /// It is missing only while it is dropped.
    inner: Option<K>,
    brokers: String,
}

impl<K: Kind> Deref for Client<K> {
    type Target = K;

    fn deref(&self) -> &K {
        self.inner.as_ref().unwrap_or_else(|| unreachable!("a client is used while it is dropped"))
    }
}

impl<K: Kind> Drop for Client<K> {
    /// Closing may wait for a broker or a name server.
    fn drop(&mut self) {
        let inner = self.inner.take();
        _ = threads::spawn("kafka-close", move || drop(inner));
    }
}

impl Producer {
    /// Fences the producers that had its transactional id before. `topic` is one that it may use.
    pub fn start_transactions(&self, topic: &str) -> Result<()> {
        // With no connection yet, the client would look for its coordinator only after half a second.
        // The first answer makes it drop the connection that it came by.
        self.metadata(Some(topic)).and_then(|_| self.metadata(Some(topic)))?;
        self.checked("start transactions", self.init_transactions(REQUEST))
    }
}

impl<K: Kind> Client<K> {
    /// It connects only once it is asked something.
    pub fn new(config: &ClientConfig) -> Result<Self> {
        let inner = config.create_with_context(Listener::default()).map_err(|error| {
            // Other errors have the value, which may be a secret.
            let why = if let KafkaError::ClientCreation(why) = error { why } else { "one has a wrong value".into() };
            Report::invalid("Kafka's `properties` cannot be used")
                .detail(why)
                .help("mend or remove the one that it names")
        })?;
        Ok(Self { inner: Some(inner), brokers: config.get("bootstrap.servers").unwrap_or_default().into() })
    }

    /// All that it has reported since it last [forgot](Client::forget).
    pub fn heard(&self) -> Heard {
        // Nothing tells when the queue is empty, and it seldom has more.
        (0..32).for_each(|_| self.serve());
        lock(&self.base().context().0).clone()
    }

    pub fn forget(&self) {
        let is_group_forbidden = self.heard().is_group_forbidden;
        *lock(&self.base().context().0) = Heard { is_group_forbidden, ..Heard::default() };
    }

    /// Why there is no answer.
    pub fn silence(&self) -> Report {
        let (code, reason) = self.heard().connection.unwrap_or((Code::OperationTimedOut, String::new()));
        faults::of_connection(&self.brokers, code, &reason)
    }

    pub fn fault(&self, doing: &str, code: Code) -> Report {
        let code = self.base().fatal_error().map_or(code, |(cause, _)| cause);
        faults::of_request(doing, code).unwrap_or_else(|| self.silence())
    }

    pub fn checked<T>(&self, doing: &str, outcome: KafkaResult<T>) -> Result<T> {
        outcome.map_err(|error| self.fault(doing, code_of(&error)))
    }

    /// What the brokers say of one topic, or of all.
    pub fn metadata(&self, topic: Option<&str>) -> Result<Metadata> {
        let started = Instant::now();
        for limit in TRIES.map(Duration::from_millis) {
            let tried = Instant::now();
            if let Ok(metadata) = self.base().fetch_metadata(topic, limit) {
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

    /// How many partitions a topic has; `None` if there is no such topic.
    pub fn partitions(&self, topic: &str) -> Result<Option<usize>> {
        let metadata = self.metadata(Some(topic))?;
        match metadata.topics().first().map(|found| (found.error().map(Code::from), found.partitions().len())) {
            None | Some((Some(Code::UnknownTopicOrPartition | Code::UnknownTopic), _)) => Ok(None),
            Some((Some(code), _)) => Err(self.fault(&format!("use topic `{topic}`"), code)),
            Some((None, partitions)) => Ok(Some(partitions)),
        }
    }

    /// The same for a topic that must exist.
    pub fn require(&self, topic: &str) -> Result<usize> {
        self.partitions(topic)?.ok_or_else(|| self.lack_of(topic))
    }

    pub fn lack_of(&self, topic: &str) -> Report {
        let all = self.base().fetch_metadata(None, REQUEST / 10).ok();
        let names = all.iter().flat_map(Metadata::topics).map(|found| found.name());
        let near = weir_record::nearest(topic, names).map(|near| format!("did you mean `{near}`? Otherwise, "));
        Report::invalid(format!("Kafka at {} has no topic `{topic}`", self.brokers))
            .help(format!("{}create the topic first", near.unwrap_or_default()))
    }
}
