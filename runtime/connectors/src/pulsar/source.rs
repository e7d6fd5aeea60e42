//! The source's options, and where its partitions start.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use weir_options::Node;
use weir_record::{Result, Schema};

use super::client::Client;
use super::cluster::Cluster;
use super::faults::patiently;
use super::place::{Id, Place};
use super::reader::PartitionReader;
use super::subscription::{Acknowledger, Extent, Subscription, gap};
use super::topics::{Partition, Topic};
use super::watcher::{Board, NewPartitions};
use crate::message::Unpacking;
use crate::stored::of_another_kind;
use crate::{
    Bookmarks, Condition, Position, ReadContext, Receipts, Source, SourceContext, Split, SplitReader, Watcher,
};

const KEYS: [&str; 7] = ["type", "topics", "subscription", "start", "end", "watch", "event_time"];
const WATCH: Duration = Duration::from_secs(10);

/// A split for each partition of some topics.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PulsarSource {
    options: Arc<Options>,
    /// The names of those that an attempt starts with.
    pub(crate) splits: Vec<String>,
    #[serde(skip)]
    pub(crate) is_from_savepoint: bool,
    /// What each partition held when it connected. It is empty during an outage.
    #[serde(skip)]
    found: BTreeMap<Partition, Extent>,
    #[serde(skip)]
    board: Board,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Options {
    pub cluster: Cluster,
    pub topics: Vec<Topic>,
    pub subscription: String,
    start: Start,
    is_bounded: bool,
    pub unpacking: Unpacking,
    pub watch: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
enum Start {
    Subscription,
    Earliest,
    Latest,
}

impl PulsarSource {
    pub(crate) fn parse(node: &Node, SourceContext { base, fence, .. }: &SourceContext<'_>) -> Result<Self> {
        let table = node.table("a pulsar source", &[&KEYS[..], &Cluster::KEYS, &Unpacking::keys()].concat())?;
        let (cluster, topics) =
            (Cluster::parse(&table, base, fence)?, Topic::parse_all(table.require("topics", "[orders]")?)?);
        let subscription = table.require("subscription", "revenue")?;
        let name = subscription.scalar().filter(|name| !name.trim().is_empty() && !name.contains(['/', '\0']));
        let starts = [("subscription", Start::Subscription), ("earliest", Start::Earliest), ("latest", Start::Latest)];
        let options = Options {
            subscription: name.ok_or_else(|| subscription.expected("a subscription's name", "`revenue`"))?.into(),
            start: table.optional("start", |node| node.choice("start", &starts))?.unwrap_or(Start::Subscription),
            is_bounded: table.optional("end", |node| node.choice("end", &[("latest", ())]))?.is_some(),
            watch: table.optional("watch", Node::duration)?.unwrap_or(WATCH),
            unpacking: Unpacking::parse(&table, topics.first().map(Topic::local_name), base, fence)?,
            cluster,
            topics,
        };
        let (splits, is_from_savepoint, found, board) = Default::default();
        Ok(Self { options: options.into(), splits, is_from_savepoint, found, board })
    }

    /// Does something with the subscription on each of these partitions.
    fn on_each<'a, T>(
        &self,
        partitions: impl Iterator<Item = &'a Partition>,
        mut work: impl FnMut(&Partition, Subscription<'_>) -> Result<T>,
    ) -> Result<Vec<T>> {
        let Options { cluster, subscription, .. } = &*self.options;
        let mut kept = None;
        let mut once = |partition| {
            let mut client = kept.take().map_or_else(|| Client::connect(cluster), Ok)?;
            let outcome = work(partition, Subscription::on(&mut client, partition, subscription)?)?;
            kept = Some(client);
            Ok(outcome)
        };
        partitions.map(|partition| patiently(|| once(partition))).collect()
    }

    pub(crate) fn connect(&mut self) -> Result<()> {
        let Options { cluster, topics, unpacking, .. } = &*self.options;
        let partitions = patiently(|| Client::connect(cluster)?.all_partitions(topics))?;
        let extents = self.on_each(partitions.iter(), |_, mut subscription| subscription.extent())?;
        self.found = partitions.into_iter().zip(extents).collect();
        unpacking.check()
    }

    pub(crate) fn starts_now(&self) -> bool {
        self.options.start == Start::Latest
    }

    pub(crate) fn resume(&self, bookmarks: &mut Bookmarks, is_trusted: bool) -> Result<()> {
        let mut places = BTreeMap::new();
        for (name, bookmark) in std::mem::take(bookmarks) {
            let partition = Partition::of_split(&name).ok_or_else(of_another_kind)?;
            places.insert(partition, Place::of(&bookmark.position)?);
        }
        places.retain(|partition, _| self.options.topics.contains(&partition.topic));
        // In an outage it is left to the readers to find gaps.
        let reachable = Vec::from_iter(places.keys().filter(|_| !self.found.is_empty()).cloned());
        let gaps = self.on_each(reachable.iter(), |partition, mut subscription| match self.found.get(partition) {
            Some(_) => subscription.verify(&places[partition], self.is_from_savepoint).map(Result::err),
            None => Ok(Some(gap(partition, &places[partition], "the topic has been made anew"))),
        })?;
        for (partition, gap) in reachable.into_iter().zip(gaps) {
            match gap {
                Some(gap) if !is_trusted => return Err(gap),
                Some(_) => {
                    let end = places.remove(&partition).and_then(|place| place.end);
                    let anew =
                        |now: &Extent| Place { end: end.map(|end| end.min(now.last)), ..Place::after(now.floor) };
                    places.extend(self.found.get(&partition).map(|now| (partition, anew(now))));
                }
                None => {}
            }
        }
        bookmarks.extend(places.iter().map(|(partition, place)| (partition.to_string(), place.bookmark())));
        Ok(())
    }

    pub(crate) fn settle(&self, bookmarks: &mut Bookmarks, is_new_run: bool) -> Result<()> {
        let Options { start, is_bounded, .. } = *self.options;
        let known = BTreeSet::from_iter(bookmarks.keys().filter_map(|name| Some(Partition::of_split(name)?.topic)));
        let settled = self.on_each(self.found.keys(), |partition, mut subscription| {
            let (name, extent) = (partition.to_string(), &self.found[partition]);
            let end = is_bounded.then_some(extent.last);
            let from = |done: Id| Place { end, known: extent.last, ..Place::after(done) };
            let place = match bookmarks.get(&name).map(|it| Place::of(&it.position)).transpose()? {
                // A run keeps its ends, however often it resumes.
                Some(stored) if !is_new_run && stored.end.is_some() == is_bounded => stored,
                Some(stored) => Place { end, ..stored },
                None if !known.contains(&partition.topic) => from(match start {
                    Start::Subscription => subscription.acknowledged()?,
                    Start::Earliest => extent.floor,
                    Start::Latest => extent.floor.max(extent.last),
                }),
                None if is_bounded && !is_new_run => return Ok(()),
                // It has come since the job began, so all that it holds is new.
                None => from(extent.floor),
            };
            subscription.hold_after(place.done, extent)?;
            bookmarks.insert(name, place.bookmark());
            Ok(())
        });
        let has_all_topics = self.options.topics.iter().all(|topic| known.contains(topic));
        match settled {
            // The subscription has been there since the run began.
            Err(fault) if fault.is_outage() && !is_new_run && has_all_topics => Ok(()),
            settled => settled.map(drop),
        }
    }
}

impl Source for PulsarSource {
    fn describe(&self) -> String {
        format!("pulsar {}", Vec::from_iter(self.options.topics.iter().map(Topic::to_string)).join(", "))
    }

    fn schema(&self) -> &Schema {
        self.options.unpacking.schema()
    }

    fn is_bounded(&self) -> bool {
        self.options.is_bounded
    }

    fn can_reject(&self) -> bool {
        true
    }

    fn is_partitioned(&self) -> bool {
        true
    }

    fn receipts(&self) -> Option<Box<dyn Receipts>> {
        Some(Box::new(Acknowledger::new(&self.options)))
    }

    fn condition(&self) -> Option<Condition> {
        self.board.condition()
    }

    fn splits(&self) -> Vec<Split> {
        self.splits.iter().map(|name| Split { name: name.clone(), size: None }).collect()
    }

    fn watcher(&self) -> Option<Box<dyn Watcher>> {
        let (options, known, board) = (self.options.clone(), self.splits.iter().cloned().collect(), self.board.share());
        (!options.is_bounded).then(|| Box::new(NewPartitions { options, known, board, listed: None }) as _)
    }

    fn open(&self, split: usize, context: &ReadContext, from: Option<&Position>) -> Result<Box<dyn SplitReader>> {
        PartitionReader::open(&self.options, &self.board, (&self.splits[split], self.splits.len()), context, from)
    }
}
