//! A [`Service`] as the engine sees it.

use std::ops::Deref;

use serde::{Deserialize, Serialize};
use weir_record::Result;

use super::direct::DirectWriter;
use super::{Letters, Service};
#[cfg(feature = "kafka")]
use crate::kafka::KafkaSink;
#[cfg(feature = "pulsar")]
use crate::pulsar::PulsarSink;
#[cfg(feature = "sql")]
use crate::sql::SqlSink;
use crate::{Sink, SinkWriter, WriteContext};

/// The list of services.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum AnyService {
    /// A Kafka topic.
    #[cfg(feature = "kafka")]
    Kafka(KafkaSink),
    /// A Pulsar topic.
    #[cfg(feature = "pulsar")]
    Pulsar(PulsarSink),
    /// A database.
    #[cfg(feature = "sql")]
    Sql(SqlSink),
}

impl Deref for AnyService {
    type Target = dyn Service;

    fn deref(&self) -> &Self::Target {
        match *self {
            #[cfg(feature = "kafka")]
            Self::Kafka(ref service) => service,
            #[cfg(feature = "pulsar")]
            Self::Pulsar(ref service) => service,
            #[cfg(feature = "sql")]
            Self::Sql(ref service) => service,
        }
    }
}

/// A sink into a broker or a database.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ServiceSink {
    /// Where it writes.
    pub service: AnyService,
    /// Whether the job takes checkpoints, without which nothing can be staged.
    pub has_checkpoints: bool,
    /// Where refused records go. With none, they fail the job.
    pub letters: Option<Letters>,
}

/// Where staged records are to go.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Destination {
    /// The sink's target and server.
    pub target: String,
    /// The topic or table that knows which of them have arrived.
    pub progress: String,
}

impl ServiceSink {
    /// Where it publishes.
    pub fn destination(&self) -> Destination {
        let [server, progress] = self.service.whereabouts();
        Destination { target: format!("{} ({server})", self.service.describe()), progress }
    }

    /// Whether the engine stages its records, and has a [`Courier`](super::Courier) publish them. If not, it has writers.
    pub fn is_staged(&self) -> bool {
        self.has_checkpoints && self.service.delivery().is_exactly_once
    }
}

impl Sink for ServiceSink {
    fn describe(&self) -> String {
        self.service.describe()
    }

    fn guarantee(&self) -> &'static str {
        match (self.is_staged(), self.has_checkpoints) {
            (true, _) => "exactly once, shown after the next checkpoint",
            (_, true) => "at least once: written at once, and again after a restart",
            (_, false) => "written at once, and again by the next run, since the job has `checkpoint: false`",
        }
    }

    fn check(&self) -> Result<()> {
        self.service.check(self.is_staged())
    }

    fn open(&self, context: &WriteContext<'_>) -> Result<Box<dyn SinkWriter>> {
        Ok(Box::new(DirectWriter::start(self, context)?))
    }
}
