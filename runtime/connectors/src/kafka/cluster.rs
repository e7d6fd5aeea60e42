//! `brokers` and `properties`: how to reach a cluster.

use std::fmt;
use std::path::Path;
use std::str::FromStr;

use rdkafka::ClientConfig;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::error::KafkaError;
use rdkafka::types::RDKafkaConfRes;
use serde::{Deserialize, Serialize};
use weir_options::{Node, Table};
use weir_record::{Report, Result, nearest};

use crate::Fence;
use crate::socket::is_address;

/// The properties that users may not set, by how their names start, with what to do instead.
const RESERVED: [(&[&str], &str); 7] = [
    (&["bootstrap.servers", "metadata.broker.list"], "use `brokers`"),
    (&["group.id"], "use the source's `group`"),
    (
        &["transactional.id", "enable.idempotence", "acks", "request.required.acks", "retries", "message.send.max."],
        "remove it: the sink's `delivery` rests on it",
    ),
    (
        &["enable.auto.", "auto.commit.", "offset.store.", "enable.partition.eof", "group.", "topic.blacklist"],
        "remove it: Weir assigns partitions, and keeps their offsets in its checkpoints",
    ),
    (&["enabled_events"], "remove it: Weir runs the client's queues"),
    (&["debug", "log", "statistics.", "internal.", "test."], "remove it: the client's log is not shown"),
    (
        &["plugin.", "ssl.engine", "ssl.providers", "sasl.kerberos.", "sasl.oauthbearer.", "enable.sasl.", "https."],
        "use TLS, with SASL's PLAIN or SCRAM",
    ),
];

/// The properties that name a file. Where the client can take the contents, it gets those, so no link can come between.
const FILES: [(&str, Option<&str>); 5] = [
    ("ssl.ca.location", Some("ssl.ca.pem")),
    ("ssl.certificate.location", Some("ssl.certificate.pem")),
    ("ssl.key.location", Some("ssl.key.pem")),
    ("ssl.keystore.location", None),
    ("ssl.crl.location", None),
];

/// What a misspelt property most likely is.
const USUAL: [&str; 10] = [
    "security.protocol",
    "sasl.mechanism",
    "sasl.username",
    "sasl.password",
    "ssl.ca.location",
    "ssl.certificate.location",
    "ssl.key.location",
    "compression.type",
    "auto.offset.reset",
    "client.id",
];

const FOR_ALL: [(&str, &str); 6] = [
    ("allow.auto.create.topics", "false"),
    ("socket.keepalive.enable", "true"),
    ("socket.nagle.disable", "true"),
    ("reconnect.backoff.max.ms", "1000"),
    ("retry.backoff.ms", "20"),
    ("enable.metrics.push", "false"),
];

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Cluster {
    /// With commas between them.
    pub brokers: String,
    properties: Vec<(String, String)>,
}

impl fmt::Debug for Cluster {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Cluster").field("brokers", &self.brokers).finish_non_exhaustive()
    }
}

impl Cluster {
    pub const KEYS: [&str; 2] = ["brokers", "properties"];

    pub fn parse(table: &Table<'_>, base: &Path, fence: &Fence) -> Result<Self> {
        let (node, mut brokers) = (table.require("brokers", "localhost:9092")?, Vec::new());
        let wrong = |node: &Node| node.expected("hosts with their ports", "`localhost:9092`");
        for item in node.one_or_more() {
            let own = item.scalar().unwrap_or_default().split(',').map(str::trim);
            brokers.extend(own.clone().all(is_address).then_some(own).ok_or_else(|| wrong(item))?);
        }
        if brokers.is_empty() {
            return Err(wrong(node));
        }
        let entries = table.optional("properties", Node::entries)?.unwrap_or_default();
        let properties =
            entries.iter().map(|(name, value)| property(name, value, base, fence)).collect::<Result<_>>()?;
        let cluster = Self { brokers: brokers.join(","), properties };
        cluster.check_login().map_err(|report| report.at(&table.get("properties").unwrap_or(node).place))?;
        Ok(cluster)
    }

    /// The client would otherwise try Kerberos, or silently leave a password unused.
    fn check_login(&self) -> Result<()> {
        let uses_sasl = self.get("security.protocol").is_some_and(|it| it.starts_with("sasl"));
        let mechanism = self.get("sasl.mechanism");
        let has_login = [self.get("sasl.username"), self.get("sasl.password")].map(|it| it.is_some());
        let (message, help) = match (uses_sasl, mechanism, has_login) {
            (false, None, [false, false]) => return Ok(()),
            (true, Some("PLAIN" | "SCRAM-SHA-256" | "SCRAM-SHA-512"), [true, true]) => return Ok(()),
            (false, ..) => ("SASL is not turned on", "set `security.protocol` to `SASL_SSL` or `SASL_PLAINTEXT`"),
            (true, _, [true, true]) => {
                ("SASL needs a known mechanism", "set `sasl.mechanism` to `PLAIN`, `SCRAM-SHA-256` or `SCRAM-SHA-512`")
            }
            (true, ..) => ("SASL needs a user and a password", "set `sasl.username` and `sasl.password`"),
        };
        Err(Report::invalid(message).help(help))
    }

    /// A property that the user has set. The last of two spellings counts, as it does for the client.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.properties.iter().rfind(|(own, _)| own == name).map(|(_, value)| value.as_str())
    }

    pub fn number<T: FromStr>(&self, name: &str) -> Option<T> {
        self.get(name)?.parse().ok()
    }

    pub fn client_id(&self) -> &str {
        self.get("client.id").unwrap_or("weir")
    }

    /// A client's settings. The user's come before the `usual` ones.
    pub fn config(&self, usual: &[(&str, &str)]) -> ClientConfig {
        let mut config = ClientConfig::new();
        config
            .set_log_level(RDKafkaLogLevel::Emerg)
            .set("bootstrap.servers", &self.brokers)
            .set("client.id", self.client_id());
        let own = self.properties.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        FOR_ALL
            .into_iter()
            .chain(usual.iter().copied())
            .chain(own)
            .for_each(|(name, value)| _ = config.set(name, value));
        config
    }
}

fn property(key: &Node, node: &Node, base: &Path, fence: &Fence) -> Result<(String, String)> {
    // The client knows a topic's properties by two names, and some others too.
    let name = match key.key() {
        name if name.starts_with("topic.metadata.") || name == "topic.blacklist" => name,
        name => match name.trim_start_matches("topic.") {
            "fetch.message.max.bytes" => "max.partition.fetch.bytes",
            "sasl.mechanisms" => "sasl.mechanism",
            "compression.codec" => "compression.type",
            name => name,
        },
    };
    let is_usual = matches!((name, node.scalar()), ("acks", Some("all" | "-1")) | ("enable.idempotence", Some("true")));
    let reserved = RESERVED.iter().find(|(starts, _)| starts.iter().any(|start| name.starts_with(start)));
    if let Some((_, help)) = reserved.filter(|_| !is_usual) {
        return Err(key.error(format!("the property `{name}` cannot be set")).help(*help));
    } else if let Some((_, contents)) = FILES.iter().find(|(own, _)| *own == name) {
        let path = node.path(base)?;
        fence.check(&path).map_err(|report| report.at(&node.place))?;
        let bytes = fence.read_small(&path).map_err(|error| {
            node.error(format!("cannot read `{}`: {error}", path.display())).help("check the path, and its permissions")
        })?;
        return match (contents, String::from_utf8(bytes)) {
            (None, _) => Ok((name.into(), path.display().to_string())),
            (Some(contents), Ok(text)) if text.contains("-----BEGIN ") => Ok(((*contents).into(), text)),
            _ => Err(node.error(format!("`{}` is not a PEM file", path.display())).help("export it as PEM")),
        };
    }
    let value = node.text()?;
    match ClientConfig::new().set(name, value).create_native_config() {
        // It has one spelling for each value, such as `false` for `F` and `0`.
        Ok(config) => Ok((name.into(), config.get(name).unwrap_or_else(|_| value.into()))),
        Err(KafkaError::ClientConfig(RDKafkaConfRes::RD_KAFKA_CONF_INVALID, ..)) if !name.ends_with(".config") => {
            Err(node
                .error(format!("the property `{name}` cannot be {}", node.shown()))
                .help("see librdkafka's CONFIGURATION.md for its values"))
        }
        Err(_) => Err(key.error(format!("unknown property `{name}`")).help(match nearest(name, USUAL) {
            _ if name == "sasl.jaas.config" => "that is Java's; set `sasl.username` and `sasl.password`".into(),
            _ if name.starts_with("ssl.truststore") => "that is Java's; set `ssl.ca.location` to a PEM file".into(),
            Some(near) => format!("did you mean `{near}`? The names are librdkafka's, not Java's"),
            None => "the names are librdkafka's, not Java's".into(),
        })),
    }
}
