//! A real Pulsar cluster on loopback. Java's own clients write to it, read it and manage it.

use std::ops::RangeInclusive;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::kafka::broker::unique;
use crate::kafka::jobs::{BRISK, NUMBERS, job};
use crate::nodes::{Node, free_ports};
use crate::support::{Folder, json};

const SCRIPT: &str = "tests/services/pulsar/broker";
const PORTS: usize = 7;

/// Every topic is made with this subscription, and has no retention beyond it.
pub const SUBSCRIPTION: &str = "job";

pub struct Cluster {
    node: Mutex<Option<Node>>,
    /// For plain text. TLS has the next, and HTTP the one after.
    pub port: u16,
    brokers: usize,
    folder: Folder,
}

impl Cluster {
    /// The one that tests share. None may kill it.
    pub fn shared() -> &'static Self {
        static SHARED: LazyLock<Cluster> = LazyLock::new(|| Cluster::of(2));
        &SHARED
    }

    /// With 1 or 2 brokers.
    pub fn of(brokers: usize) -> Self {
        let cluster = Self { node: Mutex::default(), port: free_ports(PORTS), brokers, folder: Folder::new() };
        cluster.revive();
        cluster
    }

    fn node(&self) -> MutexGuard<'_, Option<Node>> {
        self.node.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn kill(&self) {
        self.node().take().unwrap().kill();
    }

    pub fn revive(&self) {
        *self.node() = Some(Node::start(SCRIPT, &self.folder, self.port, &[&self.brokers.to_string()]));
    }

    /// Makes a request of tests/services/pulsar/Requests.java.
    #[track_caller]
    pub fn ask(&self, request: Value) -> Value {
        self.node().as_mut().expect("the cluster is down").ask(request)
    }

    pub fn url(&self) -> String {
        format!("pulsar://127.0.0.1:{}", self.port)
    }

    /// `weir` may read and write, `reader` and `writer` one of them, and any other role nothing.
    pub fn token(&self, role: &str) -> String {
        self.ask(json!({ "do": "token", "role": role })).as_str().unwrap().into()
    }

    /// A new topic, whose name starts with `stem`. With 0 `partitions` it is not partitioned.
    #[track_caller]
    pub fn topic(&self, stem: &str, partitions: usize) -> Topic<'_> {
        let topic = Topic { cluster: self, name: unique(stem), partitions };
        topic.ask("create", json!({ "partitions": partitions }));
        topic
    }
}

pub struct Topic<'a> {
    pub cluster: &'a Cluster,
    pub name: String,
    partitions: usize,
}

impl Topic<'_> {
    /// [`Cluster::ask`] about this topic and, unless the request names another, [`SUBSCRIPTION`].
    #[track_caller]
    pub fn ask(&self, verb: &str, mut request: Value) -> Value {
        (request["do"], request["topic"]) = (verb.into(), self.name.as_str().into());
        request.as_object_mut().unwrap().entry("subscription").or_insert(SUBSCRIPTION.into());
        self.cluster.ask(request)
    }

    #[track_caller]
    pub fn tell(&self, verb: &str) -> Value {
        self.ask(verb, json!({}))
    }

    /// One partition, as a topic of its own.
    pub fn partition(&self, number: usize) -> Self {
        Self { name: format!("{}-partition-{number}", self.name), partitions: 0, ..*self }
    }

    /// Sends a message of [`NUMBERS`] for each, in batches of this size.
    #[track_caller]
    pub fn send(&self, values: RangeInclusive<i64>, batch: usize) {
        self.ask("send", json!({ "values": numbered(values), "batch": batch }));
    }

    /// How many entries the subscription has yet to have acknowledged.
    #[track_caller]
    pub fn backlog(&self) -> i64 {
        self.tell("backlog").as_i64().unwrap()
    }

    /// Starts a new ledger, which closes all consumers and producers, and waits until the older ones are deleted. All
    /// must have been acknowledged.
    #[track_caller]
    pub fn empty(&self) {
        self.tell("unload");
        self.trim();
    }

    /// Waits until all ledgers but the newest are deleted.
    #[track_caller]
    pub fn trim(&self) {
        let deadline = Instant::now() + Duration::from_secs(60);
        while self.tell("trim") != 1 {
            assert!(Instant::now() < deadline, "{} keeps its ledgers", self.name);
            std::thread::sleep(Duration::from_millis(10));
        }
    }

    /// The key and the value of each message, if it is not partitioned.
    #[track_caller]
    pub fn messages(&self) -> Vec<(Option<String>, String)> {
        serde_json::from_value(self.tell("read")).unwrap()
    }

    /// The values of all partitions, which are JSON.
    #[track_caller]
    pub fn records(&self) -> Vec<Value> {
        match self.partitions {
            0 => self.messages().iter().map(|(_, value)| json(value)).collect(),
            count => (0..count).flat_map(|number| self.partition(number).records()).collect(),
        }
    }

    fn access(&self) -> String {
        format!("type: pulsar, url: '{}', token: {}", self.cluster.url(), self.cluster.token("weir"))
    }

    /// The step `in`.
    pub fn source(&self, options: &str) -> String {
        format!(
            "id: in, source: {{ {}, topics: {}, subscription: {SUBSCRIPTION}, {options} }}",
            self.access(),
            self.name
        )
    }

    /// The step `out`.
    pub fn sink(&self, options: &str) -> String {
        format!("id: out, sink: {{ {}, topic: {}, {options} }}", self.access(), self.name)
    }

    /// A job that prints its messages of [`NUMBERS`].
    pub fn printing(&self, options: &str) -> Folder {
        job(BRISK, &[&self.source(&format!("{NUMBERS}, {options}")), "sink: { type: print }"])
    }
}

pub fn numbered(values: RangeInclusive<i64>) -> Vec<String> {
    values.map(|value| json!({ "value": value }).to_string()).collect()
}
