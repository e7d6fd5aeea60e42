//! A real Kafka broker on loopback. Java's own clients write to it and manage it, and kcat reads it.

use std::collections::HashMap;
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::nodes::{Node, free_ports};
use crate::real_data::data;
use crate::support::{Folder, json};

/// Of the user `weir`, who may do anything, and of those that [`Broker::add_user`] makes.
pub const PASSWORD: &str = "open-sesame";

/// Less than it takes the broker to time out a transaction that a sink has left open.
const SETTLING: Duration = Duration::from_secs(25);

/// On consecutive ports.
const LISTENERS: [&str; 5] = ["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL", "CONTROLLER"];

fn start(folder: &Folder, port: u16, settings: &[&str]) -> Node {
    Node::start("tests/services/kafka/broker", folder, port, settings)
}

/// A loopback address at which nothing listens.
pub fn closed_address() -> String {
    format!("127.0.0.1:{}", free_ports(1))
}

pub struct Broker {
    node: Mutex<Option<Node>>,
    port: u16,
    folder: Folder,
}

impl Broker {
    /// The one that tests share. None may kill it.
    pub fn shared() -> &'static Self {
        static SHARED: LazyLock<Broker> = LazyLock::new(Broker::new);
        &SHARED
    }

    /// Another, for one test at a time, which may kill it.
    pub fn spare() -> MutexGuard<'static, Self> {
        static SPARE: LazyLock<Mutex<Broker>> = LazyLock::new(|| Mutex::new(Broker::new()));
        let spare = SPARE.lock().unwrap_or_else(PoisonError::into_inner);
        // A test that failed may have left it down.
        if spare.node().is_none() {
            spare.revive();
        }
        spare
    }

    /// A cluster with two copies of each partition. The first broker is its controller, and the second may be killed.
    pub fn pair() -> [Self; 2] {
        let both = [
            "default.replication.factor=2",
            "transaction.state.log.replication.factor=2",
            "transaction.state.log.num.partitions=8",
            "broker.session.timeout.ms=3000",
        ];
        let first = Self::with(|_| both.map(String::from).into());
        let second = Self::with(|port| {
            let controller = format!("controller.quorum.voters=1@{}", first.address_for("CONTROLLER"));
            let own =
                ["process.roles=broker", "node.id=2", &controller, &format!("listeners=PLAINTEXT://127.0.0.1:{port}")];
            both.into_iter().chain(own).map(String::from).collect()
        });
        [first, second]
    }

    fn new() -> Self {
        Self::with(|_| Vec::new())
    }

    /// `settings` is given its port.
    fn with(settings: impl FnOnce(u16) -> Vec<String>) -> Self {
        let (folder, port) = (Folder::new(), free_ports(LISTENERS.len()));
        let node = start(&folder, port, &Vec::from_iter(settings(port).iter().map(String::as_str)));
        Self { node: Mutex::new(Some(node)), port, folder }
    }

    fn node(&self) -> MutexGuard<'_, Option<Node>> {
        self.node.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn kill(&self) {
        self.node().take().unwrap().kill();
    }

    /// Starts it again after [`Broker::kill`].
    pub fn revive(&self) {
        // The controller lets it back in only once the session of its last life has run out.
        *self.node() = Some(start(&self.folder, self.port, &["broker.session.timeout.ms=1500"]));
    }

    /// `HOST:PORT` for plain text, with no login.
    pub fn address(&self) -> String {
        self.address_for("PLAINTEXT")
    }

    /// The address for a `security.protocol`. `kafka-certificates/broker.pem` among the tests' data vouches for it.
    pub fn address_for(&self, protocol: &str) -> String {
        format!("127.0.0.1:{}", usize::from(self.port) + LISTENERS.iter().position(|name| *name == protocol).unwrap())
    }

    /// Makes a request of tests/services/kafka/Requests.java.
    #[track_caller]
    pub fn ask(&self, request: Value) -> Value {
        self.node().as_mut().expect("the broker is down").ask(request)
    }

    /// A new topic, whose name starts with `stem`.
    #[track_caller]
    pub fn topic(&self, stem: &str, partitions: usize) -> Topic<'_> {
        self.topic_with(stem, partitions, json!({}))
    }

    /// The same, with settings such as `max.message.bytes`.
    #[track_caller]
    pub fn topic_with(&self, stem: &str, partitions: usize, config: Value) -> Topic<'_> {
        let topic = Topic { broker: self, name: unique(stem), partitions };
        topic.ask("create", json!({ "partitions": partitions, "config": config }));
        topic
    }

    #[track_caller]
    pub fn has_topic(&self, name: &str) -> bool {
        self.ask(json!({ "do": "topics" })).as_array().unwrap().contains(&name.into())
    }

    /// Makes a user for SCRAM-SHA-256, and gives the name. A right is as `["topic", "orders-*", "read"]`.
    #[track_caller]
    pub fn add_user(&self, rights: &[[&str; 3]]) -> String {
        let user = unique("user");
        self.ask(json!({ "do": "user", "user": user, "password": PASSWORD, "rights": rights }));
        user
    }
}

/// A name that no other test has.
pub fn unique(stem: &str) -> String {
    static MADE: AtomicUsize = AtomicUsize::new(0);
    format!("{stem}-{:03}", MADE.fetch_add(1, Ordering::Relaxed))
}

/// It shows as its name.
pub struct Topic<'a> {
    pub broker: &'a Broker,
    pub name: String,
    /// How many it was made with.
    pub partitions: usize,
}

impl std::fmt::Display for Topic<'_> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(&self.name)
    }
}

impl Topic<'_> {
    /// [`Broker::ask`] about this topic.
    #[track_caller]
    pub fn ask(&self, verb: &str, mut request: Value) -> Value {
        (request["do"], request["topic"]) = (verb.into(), self.name.as_str().into());
        self.broker.ask(request)
    }

    /// A message may have `key` and `value` (text or a list of bytes), `partition`, `timestamp`, and `headers` (pairs).
    #[track_caller]
    pub fn send(&self, messages: impl IntoIterator<Item = Value>) {
        self.ask("send", json!({ "messages": Vec::from_iter(messages) }));
    }

    /// The same in a transaction, whose `outcome` is `commit` or `abort`, or `open` until [`Topic::end_transaction`].
    #[track_caller]
    pub fn transact(&self, outcome: &str, messages: impl IntoIterator<Item = Value>) {
        self.ask("send", json!({ "messages": Vec::from_iter(messages), "transaction": outcome }));
        if outcome != "open" {
            self.settle();
        }
    }

    #[track_caller]
    pub fn end_transaction(&self, outcome: &str) {
        self.ask("end", json!({ "transaction": outcome }));
        self.settle();
    }

    /// The sum of its partitions' end offsets, up to any open transaction.
    #[track_caller]
    pub fn stable_end(&self) -> i64 {
        self.end("READ_COMMITTED")
    }

    #[track_caller]
    pub fn has_open_transaction(&self) -> bool {
        self.stable_end() < self.end("READ_UNCOMMITTED")
    }

    /// Waits until no transaction is open. The broker answers a commit before it has told the partitions.
    #[track_caller]
    pub fn settle(&self) {
        let deadline = Instant::now() + SETTLING;
        while self.has_open_transaction() {
            assert!(Instant::now() < deadline, "a transaction stays open in {self}");
            std::thread::sleep(Duration::from_millis(5));
        }
    }

    #[track_caller]
    fn end(&self, isolation: &str) -> i64 {
        self.ask("ends", json!({ "partitions": self.partitions, "isolation": isolation })).as_i64().unwrap()
    }

    /// What kcat prints with these options, once it has read all that is committed.
    #[track_caller]
    pub fn kcat(&self, options: &[&str]) -> Vec<u8> {
        self.settle();
        let mut kcat = Command::new("timeout");
        kcat.arg("60").arg(data("kcat/bin/kcat")).args(["-C", "-e", "-q", "-b", &self.broker.address()]);
        kcat.args(["-t", &self.name, "-X", "isolation.level=read_committed", "-X", "fetch.wait.max.ms=5"]);
        // Told to find the beginning itself, the client may go back there half a second later.
        let read = kcat.args(["-o", "0", "-X", "queued.min.messages=10000000"]).args(options).output().unwrap();
        assert!(read.status.success(), "kcat, {}: {}", read.status, String::from_utf8_lossy(&read.stderr));
        read.stdout
    }

    /// The committed messages, each partition's in order: `partition`, `offset`, `ts`, `key`, `payload` and `headers`.
    #[track_caller]
    pub fn messages(&self) -> Vec<Value> {
        String::from_utf8(self.kcat(&["-J"])).unwrap().lines().map(json).collect()
    }

    /// Their values, which are JSON.
    #[track_caller]
    pub fn records(&self) -> Vec<Value> {
        let (text, mut offsets) = (String::from_utf8(self.kcat(&["-f", "%p %o %s\n"])).unwrap(), HashMap::new());
        let value = |line: &str| {
            let [partition, offset, value] = Vec::from_iter(line.splitn(3, ' '))[..] else { panic!("{line}") };
            let offset: i64 = offset.parse().unwrap();
            // So a record that shows twice is in the topic twice.
            assert!(offsets.insert(partition.to_owned(), offset) < Some(offset), "kcat has gone back to {line}");
            json(value)
        };
        text.lines().map(value).collect()
    }
}
