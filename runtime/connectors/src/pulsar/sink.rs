//! The sink's options, and what it checks of its topic.
//!
//! It writes at least once. Brokers deduplicate only if they are set to, which no client can ask them, and by default they
//! forget a producer after six hours. So that cannot keep the promise of exactly once, however long a job was down.

use std::path::Path;

use serde::{Deserialize, Serialize};
use weir_options::Node;
use weir_record::{FieldPath, Result, Schema};

use super::client::Client;
use super::cluster::Cluster;
use super::faults::patiently;
use super::producer::{Producer, Writer};
use super::topics::Topic;
use crate::Fence;
use crate::message::{Packing, Pick};
use crate::service::{Connect, Connection, Delivery, Service};

const KEYS: [&str; 5] = ["type", "topic", "key", "value", "delivery"];

/// Writes a message for each record to one topic.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PulsarSink {
    pub(super) cluster: Cluster,
    pub(super) topic: Topic,
    /// Fields by their names, since a swap may move them.
    pub(super) key: Vec<String>,
    pub(super) value: Option<Vec<String>>,
    pub(super) packing: Packing,
    key_paths: Vec<FieldPath>,
}

impl PulsarSink {
    pub(crate) fn parse(node: &Node, base: &Path, fence: &Fence, schema: &Schema) -> Result<Self> {
        let table = node.table("a pulsar sink", &[&KEYS[..], &Cluster::KEYS, &Packing::keys()].concat())?;
        let (cluster, topic) = (Cluster::parse(&table, base, fence)?, Topic::parse(table.require("topic", "totals")?)?);
        if let Some(delivery) = table.get("delivery").filter(|node| node.scalar() != Some("at_least_once")) {
            return Err(delivery.error("a pulsar sink delivers only `at_least_once`").help("remove `delivery`"));
        }
        let names = |node: &Node| Pick::names(node, schema);
        let (key, value) = (table.optional("key", names)?.unwrap_or_default(), table.optional("value", names)?);
        let picks = Pick::new(schema, &key).and_then(|key| Ok((key, Pick::or_all(schema, value.as_deref())?)));
        let (key_pick, value_pick) = picks.map_err(|report| report.at(&node.place))?;
        let packing = Packing::parse(&table, topic.local_name(), &value_pick.schema, base, fence)?;
        Ok(Self { cluster, topic, key, value, packing, key_paths: key_pick.paths })
    }
}

impl Service for PulsarSink {
    fn describe(&self) -> String {
        format!("pulsar {}", self.topic)
    }

    fn delivery(&self) -> &Delivery {
        &Delivery::AT_LEAST_ONCE
    }

    fn key(&self) -> &[FieldPath] {
        &self.key_paths
    }

    fn whereabouts(&self) -> [String; 2] {
        [self.cluster.addresses.join(","), String::new()]
    }

    fn check(&self, _is_staged: bool) -> Result<()> {
        patiently(|| {
            let mut client = Client::connect(&self.cluster)?;
            // Only a producer needs the right to write.
            let first = client.partitions(&self.topic, false)?.into_iter().next();
            first.map(|first| Producer::open(&mut client, &first)).transpose()
        })?;
        self.packing.check()
    }
}

impl Connect for PulsarSink {
    fn connect(&self, _lane: Option<&str>) -> Result<Box<dyn Connection>> {
        Ok(Box::new(Writer::new(self)?))
    }
}
