//! Where partitions start and end, and the offsets of a consumer group.

use std::time::Duration;

use rdkafka::consumer::{CommitMode, Consumer as _};
use rdkafka::error::{KafkaResult, RDKafkaErrorCode as Code};
use rdkafka::{Offset, TopicPartitionList};
use serde::{Deserialize, Serialize};
use weir_options::Node;
use weir_record::{Report, Result};

use super::client::{Consumer, REQUEST, TRIES};
use super::cluster::Cluster;
use super::faults::{code_of, not_allowed};
use super::topics::Partition;
use crate::stored::{load, store};
use crate::{Bookmark, Bookmarks, Position, Receipts};

/// What a broker says while a group's coordinator is being chosen, as when a cluster's first group is used.
const MOVING: [Code; 3] = [Code::NotCoordinator, Code::CoordinatorNotAvailable, Code::CoordinatorLoadInProgress];

/// The position of a partition's split.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Place {
    /// The id of the cluster that the offsets are of, if it is known.
    pub cluster: Option<String>,
    /// The next offset to read; `None` for the earliest.
    pub next: Option<i64>,
    /// Where a bounded source ends.
    pub end: Option<i64>,
    /// Whether the partition has long ceased to exist.
    pub is_gone: bool,
}

impl Place {
    pub fn of(position: &Position) -> Result<Self> {
        load(&position.0)
    }

    pub fn position(&self) -> Position {
        Position(store(self))
    }

    pub fn bookmark(&self) -> Bookmark {
        Bookmark { position: self.position(), skip: 0, ended: false }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Start {
    Committed,
    Earliest,
    Latest,
    /// In milliseconds since 1970.
    Time(i64),
}

impl Start {
    pub fn parse(node: &Node) -> Result<Self> {
        let text = node.scalar().unwrap_or_default();
        if !text.starts_with(|first: char| first.is_ascii_digit()) {
            let named = [("committed", Self::Committed), ("earliest", Self::Earliest), ("latest", Self::Latest)];
            return node.choice("start", &named).map_err(|report| report.with_help(|help| help + "; or give a time"));
        }
        let in_utc = || Some(jiff::tz::Offset::UTC.to_timestamp(text.parse().ok()?).ok()?.as_millisecond());
        let written = || text.parse::<jiff::Timestamp>().ok().map(|time| time.as_millisecond()).or_else(in_utc);
        let time = text.parse().ok().or_else(written).filter(|&time| time >= 0);
        time.map(Self::Time).ok_or_else(|| node.expected("a time since 1970", "`2027-01-01T00:00:00Z`"))
    }

    /// The offset of each partition; `None` for its earliest. `ends` are theirs.
    pub fn offsets(self, consumer: &Consumer, partitions: &[Partition], ends: &[i64]) -> Result<Vec<Option<i64>>> {
        Ok(match self {
            Self::Committed | Self::Earliest => vec![None; partitions.len()],
            Self::Latest => ends.iter().copied().map(Some).collect(),
            Self::Time(time) => {
                let found = at(consumer, partitions, Offset::Offset(time))?;
                found.into_iter().zip(ends).map(|(found, &end)| Some(found.unwrap_or(end))).collect()
            }
        })
    }
}

fn list<'a>(offsets: impl Iterator<Item = (&'a Partition, Offset)>) -> KafkaResult<TopicPartitionList> {
    let mut list = TopicPartitionList::new();
    offsets.into_iter().try_for_each(|(it, offset)| list.add_partition(&it.topic, it.number).set_offset(offset))?;
    Ok(list)
}

/// Makes a request about each partition, and gives the offsets of its answer in the same order.
fn ask(
    partitions: &[Partition],
    offset: Offset,
    request: impl FnOnce(TopicPartitionList) -> KafkaResult<TopicPartitionList>,
) -> KafkaResult<Vec<Option<i64>>> {
    if partitions.is_empty() {
        return Ok(Vec::new());
    }
    let answer = request(list(partitions.iter().map(|partition| (partition, offset)))?)?;
    let mut found = std::collections::BTreeMap::new();
    for entry in answer.elements() {
        entry.error()?;
        let offset = entry.offset().to_raw().filter(|&offset| offset >= 0);
        found.insert(Partition { topic: entry.topic().into(), number: entry.partition() }, offset);
    }
    Ok(partitions.iter().map(|partition| found.get(partition).copied().flatten()).collect())
}

fn at(consumer: &Consumer, partitions: &[Partition], time: Offset) -> Result<Vec<Option<i64>>> {
    let found = ask(partitions, time, |list| consumer.offsets_for_times(list, REQUEST / 2));
    consumer.checked("find the partitions' offsets", found)
}

/// The offset after each partition's last record, or before its first open transaction if the consumer waits for those.
pub(super) fn ends(consumer: &Consumer, partitions: &[Partition]) -> Result<Vec<i64>> {
    let ends = at(consumer, partitions, Offset::End)?.into_iter().collect::<Option<_>>();
    ends.ok_or_else(|| Report::temporary("cannot find the partitions' offsets: a broker has given none"))
}

/// A consumer group, which is never joined. It connects when it is first used.
pub(super) struct Group {
    cluster: Cluster,
    name: String,
    consumer: Option<Consumer>,
}

impl Group {
    pub fn new(cluster: &Cluster, name: &str) -> Self {
        Self { cluster: cluster.clone(), name: name.into(), consumer: None }
    }

    fn consumer(&mut self) -> Result<&Consumer> {
        let settings = [("group.id", &self.name[..]), ("enable.auto.commit", "false")];
        let consumer = self.consumer.take().map_or_else(|| Consumer::new(&self.cluster.config(&settings)), Ok)?;
        consumer.forget();
        Ok(self.consumer.insert(consumer))
    }

    pub fn committed(&mut self, partitions: &[Partition]) -> Result<Vec<Option<i64>>> {
        let (doing, consumer) = (format!("read the offsets of group `{}`", self.name), self.consumer()?);
        for limit in TRIES.map(Duration::from_millis) {
            match ask(partitions, Offset::Invalid, |list| consumer.committed_offsets(list, limit)) {
                Err(_) if consumer.heard().is_group_forbidden => return Err(not_allowed(&doing)),
                Err(error) if code_of(&error) == Code::OperationTimedOut => {}
                Err(error) if MOVING.contains(&code_of(&error)) => std::thread::sleep(limit),
                outcome => return consumer.checked(&doing, outcome),
            }
        }
        Err(consumer.silence())
    }
}

impl Receipts for Group {
    fn send(&mut self, bookmarks: &Bookmarks) -> Result<()> {
        let next = |(name, bookmark): (&String, &Bookmark)| {
            let place = Place::of(&bookmark.position).ok().filter(|place| !place.is_gone)?;
            Some((Partition::of_split(name)?, Offset::Offset(place.next?)))
        };
        let offsets = Vec::from_iter(bookmarks.iter().filter_map(next));
        let Some((first, _)) = offsets.first() else { return Ok(()) };
        let (doing, consumer) = (format!("commit offsets to group `{}`", self.name), self.consumer()?);
        // A commit has no time limit of its own.
        consumer.metadata(Some(&first.topic)).map_err(|why| why.reworded(|why| format!("cannot {doing}: {why}")))?;
        let list = list(offsets.iter().map(|(partition, offset)| (partition, *offset)));
        consumer.checked(&doing, list.and_then(|list| consumer.commit(&list, CommitMode::Sync)))
    }
}
