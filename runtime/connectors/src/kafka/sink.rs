//! The sink's options, and what it checks of its topic.

use std::path::Path;

use serde::{Deserialize, Serialize};
use weir_options::Node;
use weir_record::{Blame, FieldPath, Result, Schema};

use super::client::Consumer;
use super::cluster::Cluster;
use super::faults::not_allowed;
use super::ffi::{self, Right, c_string};
use super::markers::{self, PROGRESS_TOPIC};
use super::producer::Producer;
use super::shape::Shape;
use super::topics::topic_name;
use super::writer::Writer;
use crate::Fence;
use crate::message::Packing;
use crate::service::{Connect, Connection, Delivery, Service};

/// Writes a message for each record to one topic.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct KafkaSink {
    pub(super) cluster: Cluster,
    pub(super) topic: String,
    pub(super) progress_topic: String,
    pub(super) shape: Shape,
    pub(super) packing: Packing,
    key: Vec<FieldPath>,
    delivery: Delivery,
}

impl KafkaSink {
    pub(crate) fn parse(node: &Node, base: &Path, fence: &Fence, schema: &Schema) -> Result<Self> {
        let own = ["type", "topic", "progress_topic"];
        let keys = [&own[..], &Cluster::KEYS, &Shape::KEYS, &Delivery::KEYS, &Packing::keys()].concat();
        let table = node.table("a kafka sink", &keys)?;
        let (cluster, topic) = (Cluster::parse(&table, base, fence)?, topic_name(table.require("topic", "totals")?)?);
        let progress_topic = table.optional("progress_topic", topic_name)?.unwrap_or_else(|| PROGRESS_TOPIC.into());
        if progress_topic == topic {
            return Err(node.error("the progress topic holds only markers").help("name another `topic`"));
        }
        let shape = Shape::parse(&table, schema)?;
        let layout = shape.layout(schema)?;
        let packing = Packing::parse(&table, &topic, &layout.value.schema, base, fence)?;
        Ok(Self {
            cluster,
            topic,
            progress_topic,
            shape,
            packing,
            key: layout.key.paths,
            delivery: Delivery::parse(&table)?,
        })
    }
}

/// Refuses a topic that the broker says this user may not write to, or read if it `is_read`.
fn require_rights(consumer: &Consumer, topic: &str, is_read: bool) -> Result<()> {
    let rights = ffi::rights(consumer, &c_string(topic)?).unwrap_or_default();
    let wanted = [(Right::RD_KAFKA_ACL_OPERATION_WRITE, "write to"), (Right::RD_KAFKA_ACL_OPERATION_READ, "read")];
    let lacking =
        wanted[..=usize::from(is_read)].iter().find(|(right, _)| !rights.is_empty() && !rights.contains(right));
    lacking.map_or(Ok(()), |(_, verb)| Err(not_allowed(&format!("{verb} topic `{topic}`"))))
}

impl Service for KafkaSink {
    fn describe(&self) -> String {
        format!("kafka {}", self.topic)
    }

    fn delivery(&self) -> &Delivery {
        &self.delivery
    }

    fn key(&self) -> &[FieldPath] {
        &self.key
    }

    fn whereabouts(&self) -> [String; 2] {
        [self.cluster.brokers.clone(), self.progress_topic.clone()]
    }

    fn check(&self, is_staged: bool) -> Result<()> {
        let consumer = Consumer::new(&self.cluster.config(&[]))?;
        consumer.require(&self.topic)?;
        require_rights(&consumer, &self.topic, false)?;
        if is_staged {
            if consumer.partitions(&self.progress_topic)?.is_some() {
                require_rights(&consumer, &self.progress_topic, true)?;
                markers::require_compacted(&consumer, &self.progress_topic)?;
            } else {
                markers::create(&consumer, &self.progress_topic, true)?;
            }
        }
        // Nothing else shows whether transactions are allowed, and whether the cluster can hold them.
        let id = is_staged.then(|| format!("weir-check-{:016x}", fastrand::u64(..)));
        Producer::new(&self.cluster, consumer, &self.topic, id.as_deref())?.start().map_err(|report| {
            let few = "with fewer than three brokers, `transaction.state.log.replication.factor` must be lowered";
            if is_staged && report.blame() == Blame::Temporary { report.detail(few) } else { report }
        })?;
        self.packing.check()
    }
}

impl Connect for KafkaSink {
    fn connect(&self, lane: Option<&str>) -> Result<Box<dyn Connection>> {
        let consumer = Consumer::new(&self.cluster.config(&[]))?;
        // The request for its settings would not tell why there is no answer.
        consumer.metadata(Some(&self.topic))?;
        lane.map_or(Ok(()), |_| markers::provide(&consumer, &self.progress_topic))?;
        let settings = ffi::settings(&consumer, &c_string(&self.topic)?).unwrap_or_default();
        let mut producer = Producer::new(&self.cluster, consumer, &self.topic, lane)?;
        // A lane's producer starts at the take-over.
        if lane.is_none() {
            producer.start()?;
        }
        Ok(Box::new(Writer::new(self, lane, producer, &settings)))
    }
}
