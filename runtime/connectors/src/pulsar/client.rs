//! Finds the broker of each partition, and keeps one connection to each. It is of no more use after an error.

use std::collections::btree_map::{BTreeMap, Entry};
use std::sync::Arc;

use magnetar_proto::pb::command_lookup_topic_response::LookupType;
use rustls::ClientConfig;
use weir_record::{Report, Result};

use super::cluster::{Cluster, parse_url};
use super::topics::{Partition, Topic};
use super::wire::{Wire, command};

const MOST_REDIRECTS: usize = 20;

/// Where to connect, and the broker behind that if it is a proxy.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Route(String, Option<String>);

pub(super) struct Client {
    cluster: Cluster,
    tls: Option<Arc<ClientConfig>>,
    /// The first of the URL's addresses that answered.
    entrance: Route,
    wires: BTreeMap<Route, Wire>,
}

impl Client {
    pub fn connect(cluster: &Cluster) -> Result<Self> {
        let (entrance, wires) = Default::default();
        let tls = cluster.uses_tls.then(|| cluster.tls()).transpose()?;
        let mut client = Self { cluster: cluster.clone(), tls, entrance, wires };
        let mut failure = Report::internal("a URL has no address");
        for address in &cluster.addresses {
            client.entrance = Route(address.clone(), None);
            match client.wire(&client.entrance.clone()) {
                Ok(_) => return Ok(client),
                Err(fault) if fault.is_outage() => failure = fault,
                Err(fault) => return Err(fault),
            }
        }
        Err(failure)
    }

    pub fn wire(&mut self, route: &Route) -> Result<&mut Wire> {
        Ok(match self.wires.entry(route.clone()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                new.insert(Wire::open(&self.cluster, self.tls.as_ref(), &route.0, route.1.as_deref())?)
            }
        })
    }

    pub fn keep_alive(&mut self) -> Result<()> {
        self.wires.values_mut().try_for_each(Wire::keep_alive)
    }

    /// A topic's partitions now. Unless it `may_create`, a missing topic is an error even where brokers would make it.
    pub fn partitions(&mut self, topic: &Topic, may_create: bool) -> Result<Vec<Partition>> {
        let wire = self.wire(&self.entrance.clone())?;
        let request = command!(PartitionedMetadata, partition_metadata: CommandPartitionedTopicMetadata {
            topic: topic.full_name(),
            request_id: wire.id(),
            metadata_auto_creation_enabled: Some(may_create),
        });
        let answer = wire.ask(&request, &format!("use topic `{topic}`"), |it| it.partition_metadata_response)?;
        Ok(topic.partitions(answer.partitions()))
    }

    /// Those of several topics.
    pub fn all_partitions(&mut self, topics: &[Topic]) -> Result<Vec<Partition>> {
        Ok(topics.iter().map(|topic| self.partitions(topic, false)).collect::<Result<Vec<_>>>()?.concat())
    }

    /// The way to the broker that serves a partition.
    pub fn route(&mut self, partition: &Partition) -> Result<Route> {
        let doing = format!("use topic `{}`", partition.topic);
        let (mut route, mut is_authoritative) = (self.entrance.clone(), false);
        for _ in 0..MOST_REDIRECTS {
            let wire = self.wire(&route)?;
            let request = command!(Lookup, lookup_topic: CommandLookupTopic {
                topic: partition.full_name(),
                request_id: wire.id(),
                authoritative: Some(is_authoritative),
            });
            let answer = wire.ask(&request, &doing, |it| it.lookup_topic_response)?;
            let url = if self.cluster.uses_tls { answer.broker_service_url_tls() } else { answer.broker_service_url() };
            let Some(broker) = parse_url(url).and_then(|(_, mut addresses)| addresses.pop()) else {
                return Err(Report::invalid(format!(
                    "cannot {doing}: its broker has no address for this kind of `url`"
                ))
                .help("check which of `pulsar://` and `pulsar+ssl://` the brokers advertise"));
            };
            route = match answer.proxy_through_service_url() {
                true => Route(self.entrance.0.clone(), Some(broker)),
                false => Route(broker, None),
            };
            if answer.response() == LookupType::Connect {
                return Ok(route);
            }
            is_authoritative = answer.authoritative();
        }
        Err(Report::temporary(format!("cannot {doing}: no broker takes it on")))
    }

    /// The connection to that broker.
    pub fn broker(&mut self, partition: &Partition) -> Result<&mut Wire> {
        let route = self.route(partition)?;
        self.wire(&route)
    }

    /// The same, and it closes the others.
    pub fn into_broker(mut self, partition: &Partition) -> Result<Wire> {
        let route = self.route(partition)?;
        self.wire(&route)?;
        self.wires.remove(&route).ok_or_else(|| Report::internal("a connection has gone"))
    }
}
