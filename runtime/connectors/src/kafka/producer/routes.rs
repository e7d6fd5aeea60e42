//! Which broker leads each partition or coordinates a producer's transactions, and the connections to them.

use std::collections::BTreeMap;

use kafka_protocol::messages::{FindCoordinatorRequest, TransactionalId};
use kafka_protocol::protocol::Request;
use weir_record::{Blame, Result};

use super::link::Link;
use super::setback::{Attempt, succeeded};
use super::tls::Tls;
use crate::kafka::client::Consumer;
use crate::kafka::cluster::Cluster;

/// What a coordinator is sought for: not a consumer group.
const TRANSACTIONS: i8 = 1;

pub(super) struct Routes {
    cluster: Cluster,
    /// It finds the brokers, and tells why if there are none.
    consumer: Consumer,
    tls: Option<Tls>,
    /// The addresses of those that are up.
    brokers: Vec<String>,
    /// For each topic, by partition.
    leaders: BTreeMap<String, Vec<Option<String>>>,
    coordinator: Option<String>,
    /// Those with no request under way, by address.
    links: BTreeMap<String, Link>,
}

impl Routes {
    pub fn new(cluster: &Cluster, consumer: Consumer) -> Result<Self> {
        let (brokers, leaders, coordinator, links) = Default::default();
        Ok(Self { cluster: cluster.clone(), consumer, tls: Tls::of(cluster)?, brokers, leaders, coordinator, links })
    }

    /// Asks for a topic's leaders anew.
    pub fn look(&mut self, topic: &str) -> Result<&[Option<String>]> {
        // A broker that has just started may not know the topic yet, and one that was deleted may be made again.
        let lack = || self.consumer.lack_of(topic).blamed(Blame::Temporary);
        let metadata = self.consumer.describe(topic)?.ok_or_else(lack)?;
        self.consumer.forget();
        let brokers = metadata.brokers().iter().map(|it| (it.id(), format!("{}:{}", it.host(), it.port())));
        let brokers = BTreeMap::from_iter(brokers);
        let partitions = metadata.topics().iter().flat_map(|topic| topic.partitions());
        let leaders = BTreeMap::from_iter(partitions.map(|it| (it.id(), brokers.get(&it.leader()).cloned())));
        self.brokers = brokers.into_values().collect();
        let known = self.leaders.entry(topic.into()).or_default();
        *known = leaders.into_values().collect();
        known.resize(known.len().max(1), None);
        Ok(known)
    }

    /// The same for all that it knows, since some of it has turned out wrong.
    pub fn renew(&mut self) -> Result<()> {
        self.coordinator = None;
        Vec::from_iter(self.leaders.keys().cloned()).iter().try_for_each(|topic| self.look(topic).map(drop))
    }

    pub fn leader(&mut self, topic: &str, partition: i32) -> Result<Option<String>> {
        let own = |leaders: &[Option<String>]| leaders.get(partition as usize).cloned().flatten();
        self.leaders.get(topic).map(|leaders| own(leaders)).map_or_else(|| self.look(topic).map(own), Ok)
    }

    /// A producer with no id can ask any broker.
    pub fn coordinator(&mut self, id: Option<&TransactionalId>) -> Attempt<String> {
        if let Some(known) = &self.coordinator {
            return Ok(known.clone());
        }
        let any = fastrand::choice(&self.brokers).cloned().ok_or_else(|| self.consumer.silence())?;
        let Some(id) = id else { return Ok(any) };
        let found =
            self.ask(&any, &FindCoordinatorRequest::default().with_key(id.0.clone()).with_key_type(TRANSACTIONS))?;
        succeeded(found.error_code)?;
        Ok(self.coordinator.insert(format!("{}:{}", found.host, found.port)).clone())
    }

    pub fn ask<R: Request>(&mut self, broker: &str, request: &R) -> Result<R::Response> {
        self.send(broker, request).and_then(|link| self.answer::<R>(broker, link))
    }

    /// Gives the connection on which to expect the [answer](Routes::answer).
    pub fn send<R: Request>(&mut self, broker: &str, request: &R) -> Result<Link> {
        self.links.retain(|_, link| link.is_fresh());
        let open = || Link::open(&self.cluster, self.tls.as_ref(), broker);
        let mut link = self.links.remove(broker).map_or_else(open, Ok)?;
        link.send(request).map(|()| link)
    }

    pub fn answer<R: Request>(&mut self, broker: &str, mut link: Link) -> Result<R::Response> {
        let answer = link.answer::<R>()?;
        self.links.insert(broker.into(), link);
        Ok(answer)
    }
}
