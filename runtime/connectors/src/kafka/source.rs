//! The source's options, and where its partitions start.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use rdkafka::Offset;
use rdkafka::consumer::Consumer as _;
use rdkafka::error::RDKafkaErrorCode as Code;
use serde::{Deserialize, Serialize};
use weir_options::Node;
use weir_record::{Report, Result, Schema};

use super::client::{Consumer, REQUEST};
use super::cluster::Cluster;
use super::ffi::Fetcher;
use super::metadata::{self, Part};
use super::offsets::{self, Group, Place, Start};
use super::session::{Link, NewPartitions, consumer_for};
use super::topics::{Partition, Topics};
use crate::message::Unpacking;
use crate::{
    Bookmarks, Condition, Position, ReadContext, Receipts, Source, SourceContext, Split, SplitReader, Watcher,
};

const KEYS: [&str; 9] = ["type", "topics", "group", "start", "end", "metadata", "tombstones", "watch", "event_time"];
const WATCH: Duration = Duration::from_secs(10);

/// A split for each partition of some topics.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct KafkaSource {
    options: Arc<Options>,
    /// The names of those that an attempt starts with.
    pub(crate) splits: Vec<String>,
    /// Where each partition would start and end, once it has connected.
    #[serde(skip)]
    found: Option<BTreeMap<Partition, Place>>,
    #[serde(skip)]
    link: Link,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Options {
    pub cluster: Cluster,
    pub topics: Topics,
    group: Option<String>,
    start: Start,
    pub is_bounded: bool,
    pub unpacking: Unpacking,
    pub metadata: Vec<Part>,
    schema: Schema,
    pub keeps_tombstones: bool,
    pub watch: Duration,
}

impl KafkaSource {
    pub(crate) fn parse(node: &Node, SourceContext { base, fence, .. }: &SourceContext<'_>) -> Result<Self> {
        let table = node.table("a kafka source", &[&KEYS[..], &Cluster::KEYS, &Unpacking::keys()].concat())?;
        let (cluster, topics) =
            (Cluster::parse(&table, base, fence)?, Topics::parse(table.require("topics", "[orders]")?)?);
        let unpacking = Unpacking::parse(&table, topics.names.first().map(String::as_str), base, fence)?;
        let mut schema = unpacking.schema().clone();
        let name = |node: &Node| {
            let name = node.scalar().filter(|name| !name.is_empty() && !name.contains('\0'));
            name.map(String::from).ok_or_else(|| node.expected("a group's name", "`revenue`"))
        };
        let (group, start) = (table.optional("group", name)?, table.optional("start", Start::parse)?);
        if let Some(node) = table.get("start").filter(|_| start == Some(Start::Committed) && group.is_none()) {
            return Err(node.error("there are committed offsets only in a group").help("add `group`"));
        }
        let keeps = table
            .optional("tombstones", |node| node.choice("use for tombstones", &[("skip", false), ("keep", true)]))?;
        let options = Options {
            is_bounded: table.optional("end", |node| node.choice("end", &[("latest", ())]))?.is_some(),
            metadata: table.optional("metadata", |node| metadata::parse(node, &mut schema))?.unwrap_or_default(),
            watch: table.optional("watch", Node::duration)?.unwrap_or(WATCH),
            keeps_tombstones: keeps.unwrap_or(false),
            start: start.unwrap_or(Start::Committed),
            cluster,
            topics,
            group,
            unpacking,
            schema,
        };
        Ok(Self { options: options.into(), splits: Vec::new(), found: None, link: Link::default() })
    }

    pub(crate) fn connect(&mut self) -> Result<()> {
        let Options { cluster, topics, group, start, is_bounded, unpacking, .. } = &*self.options;
        let consumer = Arc::new(consumer_for(cluster, 1)?);
        let partitions = topics.partitions(&consumer)?;
        if partitions.is_empty() && *is_bounded {
            return Err(topics.none_match());
        }
        let ends = offsets::ends(&consumer, &partitions)?;
        try_fetching(&consumer, &partitions)?;
        let committed = group.as_ref().map(|group| Group::new(cluster, group).committed(&partitions)).transpose()?;
        let starts = committed.filter(|_| *start == Start::Committed);
        let starts = starts.map_or_else(|| start.offsets(&consumer, &partitions, &ends), Ok)?;
        let id = consumer.client().fetch_cluster_id(REQUEST / 10);
        let place = |(next, end)| Place { cluster: id.clone(), next, end: is_bounded.then_some(end), is_gone: false };
        self.found = Some(partitions.into_iter().zip(starts.into_iter().zip(ends).map(place)).collect());
        unpacking.check()
    }

    pub(crate) fn starts_now(&self) -> bool {
        self.options.start == Start::Latest
    }

    pub(crate) fn resume(&self, bookmarks: &mut Bookmarks, is_trusted: bool) -> Result<()> {
        let (is_read, now) =
            (self.options.topics.matcher(), self.found.iter().flatten().find_map(|it| it.1.cluster.clone()));
        for (name, bookmark) in std::mem::take(bookmarks) {
            let partition = Partition::of_split(&name).ok_or_else(crate::stored::of_another_kind)?;
            let mut place = Place::of(&bookmark.position)?;
            if place.cluster.as_ref().zip(now.as_ref()).is_some_and(|(then, now)| then != now) && !is_trusted {
                return Err(Report::failed("its offsets are of another Kafka cluster").help(
                    "change `brokers` back; or pass `--drop-state STEP` to begin at `start`; or, if the offsets are \
                     the same there, `--input-unchanged STEP`",
                ));
            }
            place.cluster = now.clone().or(place.cluster);
            // One that is missing may only be hidden for now, and would be read again if it were forgotten.
            let is_deleted = place.is_gone && self.found.as_ref().is_some_and(|found| !found.contains_key(&partition));
            if is_read(&partition.topic) && !is_deleted {
                bookmarks.insert(name, place.bookmark());
            }
        }
        Ok(())
    }

    pub(crate) fn settle(&self, bookmarks: &mut Bookmarks, is_new_run: bool) -> Result<()> {
        let known = BTreeSet::from_iter(bookmarks.keys().filter_map(|name| Some(Partition::of_split(name)?.topic)));
        for (partition, found) in self.found.iter().flatten() {
            let is_added = !known.contains(&partition.topic)
                && ((is_new_run && known.is_empty()) || self.options.topics.names.contains(&partition.topic));
            let stored = bookmarks.get(&partition.to_string()).map(|it| Place::of(&it.position)).transpose()?;
            let place = match stored {
                // A run keeps its ends, however often it resumes.
                Some(stored) if !is_new_run && stored.end.is_some() == found.end.is_some() => stored,
                Some(stored) => Place { end: found.end, ..stored },
                None if is_added => found.clone(),
                None if self.options.is_bounded && !is_new_run && !known.is_empty() => continue,
                // It has come since the job began, so all that it holds is new.
                None => Place { next: None, ..found.clone() },
            };
            bookmarks.insert(partition.to_string(), place.bookmark());
        }
        // A bounded source has no end for one that is missing.
        bookmarks.retain(|_, it| Place::of(&it.position).is_ok_and(|it| it.end.is_some() || !self.options.is_bounded));
        Ok(())
    }
}

/// Only a fetch needs the right to read.
fn try_fetching(consumer: &Arc<Consumer>, partitions: &[Partition]) -> Result<()> {
    let (firsts, end) = (partitions.iter().filter(|it| it.number == 0), Offset::End.to_raw().unwrap_or_default());
    let fetchers = firsts.map(|it| Ok((it, Fetcher::start(consumer, &it.topic, 0, end, Waker::noop())?)));
    for (Partition { topic, .. }, mut fetcher) in fetchers.collect::<Result<Vec<_>>>()? {
        let doing = format!("read topic `{topic}`");
        match fetcher.messages(1, REQUEST / 2).first().map(|first| first.news()) {
            Some(None | Some(Code::PartitionEOF)) => {}
            Some(Some(code)) => return Err(consumer.fault(&doing, code)),
            None => return Err(consumer.silence()),
        }
    }
    Ok(())
}

impl Source for KafkaSource {
    fn describe(&self) -> String {
        format!("kafka {}", self.options.topics)
    }

    fn schema(&self) -> &Schema {
        &self.options.schema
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
        Some(Box::new(Group::new(&self.options.cluster, self.options.group.as_ref()?)))
    }

    fn condition(&self) -> Option<Condition> {
        self.link.condition()
    }

    fn splits(&self) -> Vec<Split> {
        self.splits.iter().map(|name| Split { name: name.clone(), size: None }).collect()
    }

    fn watcher(&self) -> Option<Box<dyn Watcher>> {
        let (options, known) = (self.options.clone(), self.splits.iter().cloned().collect());
        (!options.is_bounded).then(|| Box::new(NewPartitions { options, known, link: self.link.share() }) as _)
    }

    fn open(&self, split: usize, context: &ReadContext, from: Option<&Position>) -> Result<Box<dyn SplitReader>> {
        self.link.session(&self.options, self.splits.len(), context)?.read(&self.splits[split], context, from)
    }
}
