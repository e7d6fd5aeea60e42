//! One subtask's consumer, and a scout beside it that looks for outages, the partitions' ends and new partitions.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::{Arc, Mutex, Weak};
use std::task::Waker;
use std::time::{Duration, Instant};

use rdkafka::consumer::Consumer as _;
use weir_record::Result;

use super::client::Consumer;
use super::cluster::Cluster;
use super::offsets::{self, Place};
use super::reader::PartitionReader;
use super::source::Options;
use super::topics::Partition;
use crate::stored::of_another_kind;
use crate::threads::{self, lock};
use crate::{Condition, Position, ReadContext, SplitReader, Watcher};

/// How often the scout looks, unless `watch` is shorter.
const ROUND: Duration = Duration::from_secs(1);
const SHORTEST_ROUND: Duration = Duration::from_millis(50);

/// The bytes that all of a source's partitions fetch at once, within these bounds for each.
const FETCHED: usize = 32 << 20;
const FETCHED_EACH: [usize; 2] = [32 << 10, 1 << 20];

/// A consumer for a share of so many partitions, each of which has a queue of its own.
pub(super) fn consumer_for(cluster: &Cluster, partitions: usize) -> Result<Consumer> {
    let each = (FETCHED / partitions.max(1)).clamp(FETCHED_EACH[0], FETCHED_EACH[1]);
    let [bytes, kilobytes, messages] = [each, (2 * each) >> 10, each / 256].map(|number| number.to_string());
    Consumer::new(&cluster.config(&[
        ("isolation.level", "read_committed"),
        ("auto.offset.reset", "error"),
        ("enable.auto.commit", "false"),
        ("enable.auto.offset.store", "false"),
        ("enable.partition.eof", "true"),
        ("check.crcs", "true"),
        ("max.partition.fetch.bytes", &bytes),
        ("fetch.max.bytes", "33554432"),
        ("queued.max.messages.kbytes", &kilobytes),
        ("queued.min.messages", &messages),
        // A broker gets one fetch at a time, so one that waits for quiet partitions holds up the busy ones.
        ("fetch.wait.max.ms", "25"),
        ("fetch.queue.backoff.ms", "2"),
        ("fetch.error.backoff.ms", "100"),
    ]))
}

/// The session of one copy of a source, once it has one. A clone has none.
#[derive(Default)]
pub(super) struct Link(Arc<Mutex<Option<Arc<Session>>>>);

impl Clone for Link {
    fn clone(&self) -> Self {
        Self::default()
    }
}

impl fmt::Debug for Link {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Link")
    }
}

impl Link {
    pub fn share(&self) -> Self {
        Self(self.0.clone())
    }

    pub fn session(&self, options: &Arc<Options>, partitions: usize, context: &ReadContext) -> Result<Arc<Session>> {
        let mut own = lock(&self.0);
        let session = own.take().map_or_else(|| Session::start(options, partitions, &context.waker), Ok)?;
        Ok(own.insert(session).clone())
    }

    pub fn condition(&self) -> Option<Condition> {
        let session = lock(&self.0).clone()?;
        let seen = lock(&session.seen);
        let waiting =
            seen.trouble.clone().or_else(|| seen.readers.values().find_map(|it| lock(&*it.upgrade()?).waiting.clone()));
        Some(Condition { waiting, lag: seen.lag, refused: 0 })
    }
}

/// What a reader and the scout tell each other.
#[derive(Default)]
pub(super) struct Gauge {
    /// The reader's next offset, and its last.
    pub next: Option<i64>,
    pub end: Option<i64>,
    pub waiting: Option<String>,
    /// When a look last began that found nothing more to read.
    pub caught_up_at: Option<Instant>,
    /// Since when the brokers have not listed the partition.
    pub missing_since: Option<Instant>,
}

pub(super) struct Session {
    pub options: Arc<Options>,
    pub consumer: Arc<Consumer>,
    seen: Mutex<Seen>,
}

#[derive(Default)]
struct Seen {
    readers: BTreeMap<Partition, Weak<Mutex<Gauge>>>,
    partitions: Vec<Partition>,
    trouble: Option<String>,
    lag: Option<u64>,
}

impl Session {
    fn start(options: &Arc<Options>, partitions: usize, waker: &Waker) -> Result<Arc<Self>> {
        let (consumer, seen) = (consumer_for(&options.cluster, partitions)?.into(), Mutex::default());
        let session = Arc::new(Self { options: options.clone(), consumer, seen });
        let (own, waker, round) = (Arc::downgrade(&session), waker.clone(), options.watch.clamp(SHORTEST_ROUND, ROUND));
        threads::spawn("kafka-scout", move || {
            let mut next_listing = Instant::now();
            std::thread::sleep(SHORTEST_ROUND);
            while own.upgrade().map(|session| session.scout(&mut next_listing)).is_some() {
                waker.wake_by_ref();
                std::thread::sleep(round);
            }
        })?;
        Ok(session)
    }

    fn scout(&self, next_listing: &mut Instant) {
        let trouble = self.look(next_listing).err().map(|fault| fault.message().into());
        lock(&self.seen).trouble = trouble;
    }

    fn look(&self, next_listing: &mut Instant) -> Result<()> {
        let (Options { topics, watch, is_bounded, .. }, consumer) = (&*self.options, &self.consumer);
        let open = |(partition, gauge): (&Partition, &Weak<_>)| Some((partition.clone(), gauge.upgrade()?));
        let (began, mut readers) = (Instant::now(), Vec::from_iter(lock(&self.seen).readers.iter().filter_map(open)));
        let is_in_doubt = consumer.heard().are_all_down || lock(&self.seen).trouble.is_some();
        if is_in_doubt || (!is_bounded && began >= *next_listing) {
            let partitions = topics.partitions(consumer)?;
            for (partition, gauge) in &readers {
                let Gauge { missing_since, caught_up_at, .. } = &mut *lock(gauge);
                *missing_since = partitions.binary_search(partition).is_err().then(|| missing_since.unwrap_or(began));
                *caught_up_at = missing_since.map(|_| began).or(*caught_up_at);
            }
            if partitions.is_empty() {
                return Err(topics.none_match());
            }
            *next_listing = began + (*watch).min(Duration::from_secs(1 << 20));
            lock(&self.seen).partitions = partitions;
        }
        consumer.forget();
        readers.retain(|(_, gauge)| lock(gauge).missing_since.is_none());
        let ends = offsets::ends(consumer, &Vec::from_iter(readers.iter().map(|(partition, _)| partition.clone())))?;
        let left = |(end, (_, gauge)): (i64, (_, Arc<Mutex<Gauge>>))| {
            let mut gauge = lock(&gauge);
            let left = (gauge.end.unwrap_or(end) - gauge.next?).max(0) as u64;
            gauge.caught_up_at = (left == 0).then_some(began).or(gauge.caught_up_at);
            Some(left)
        };
        let lag = ends.into_iter().zip(readers).filter_map(left).sum();
        lock(&self.seen).lag = Some(lag);
        Ok(())
    }

    pub fn read(
        self: Arc<Self>,
        name: &str,
        context: &ReadContext,
        from: Option<&Position>,
    ) -> Result<Box<dyn SplitReader>> {
        let partition = Partition::of_split(name).ok_or_else(of_another_kind)?;
        let place = from.map(Place::of).transpose()?.unwrap_or_default();
        // Not knowing the partition's leader, the client would look for its beginning only after half a second.
        let is_first = lock(&self.seen).readers.keys().all(|other| other.topic != partition.topic);
        if is_first && place.next.is_none() {
            drop(self.consumer.client().fetch_metadata(Some(&partition.topic), SHORTEST_ROUND));
        }
        let gauge = Arc::new(Mutex::new(Gauge { next: place.next, end: place.end, ..Gauge::default() }));
        lock(&self.seen).readers.insert(partition.clone(), Arc::downgrade(&gauge));
        Ok(Box::new(PartitionReader::open(self, partition, place, gauge, context)?))
    }
}

/// Gives the partitions that the scout has found, beyond those that the attempt started with.
pub(super) struct NewPartitions {
    pub options: Arc<Options>,
    pub known: BTreeSet<String>,
    pub link: Link,
}

impl Watcher for NewPartitions {
    fn interval(&self) -> Duration {
        self.options.watch.clamp(SHORTEST_ROUND, ROUND)
    }

    fn expects_more(&self) -> bool {
        false
    }

    fn look(&mut self, context: &ReadContext) -> Result<Vec<String>> {
        let session = self.link.session(&self.options, self.known.len(), context)?;
        let names = Vec::from_iter(lock(&session.seen).partitions.iter().map(Partition::to_string));
        Ok(names.into_iter().filter(|name| !self.known.contains(name)).collect())
    }

    fn recall(&mut self, _name: &str, _position: &Position) -> Result<()> {
        Ok(())
    }

    fn open(&self, name: &str, context: &ReadContext, from: Option<&Position>) -> Result<Box<dyn SplitReader>> {
        self.link.session(&self.options, self.known.len(), context)?.read(name, context, from)
    }
}
